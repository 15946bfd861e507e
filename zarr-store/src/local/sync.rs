//! Makes changes outlast a power cut.
//!
//! A file's bytes and its name reach the disk separately, and in either order. So a file is synced
//! before it takes the name of older data, and its folder is synced before anything announces it.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

use super::{LocalStore, sys, unless_missing};
use crate::{Error, Result};

impl LocalStore {
    /// Syncs each folder on the way to `keys` once. Any of them may be new, the root too.
    pub(super) fn sync_folders<'a>(&self, keys: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let folders = keys.into_iter().flat_map(|key| Path::new(key).ancestors().skip(1));
        let folders = BTreeSet::from_iter(folders).into_iter().map(|it| self.root.join(it));
        for folder in folders.rev().chain(self.root.parent().map(Path::to_owned)) {
            match unless_missing(sys::sync_folder(&folder)) {
                // The root may be in a folder that we can pass through and not open.
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
                Err(cause) => return Err(Error::io("sync", &folder.to_string_lossy(), cause)),
                Ok(_) => {}
            }
        }
        Ok(())
    }
}
