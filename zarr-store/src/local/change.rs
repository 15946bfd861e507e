//! Changes one file under its lock.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;

use super::lock_file::LockFile;
use super::{LocalStore, OpenFile, is_overtaken, sys, unless_missing};
use crate::{Condition, Error, Pending, Result, Upload, Version};

/// The lock on a key whose condition holds.
pub(super) struct Change {
    lock: LockFile,
    key: String,
    path: PathBuf,
    /// Whether the new file must be on the disk before it gets its name.
    syncs_file: bool,
    /// The store, if its folders are synced afterwards.
    durable: Option<LocalStore>,
}

/// A file that is copied from can be replaced by another machine meanwhile.
fn write_error(key: &str, cause: io::Error) -> Error {
    if is_overtaken(&cause) { Error::conflict(key) } else { Error::io("write", key, cause) }
}

impl Change {
    /// `action` is for messages.
    pub fn begin(
        store: &LocalStore,
        action: &'static str,
        key: &str,
        condition: Condition,
    ) -> Result<Self> {
        let failed = |cause| Error::io(action, key, cause);
        let path = store.path(key)?;
        let lock = LockFile::acquire(store, action, key, &path, store.lock_options)?;
        if !LocalStore::holds(&path, condition).map_err(failed)? {
            return Err(Error::conflict(key));
        }
        let syncs_file = match condition {
            _ if store.durable || store.no_sync => store.durable,
            Condition::Unchanged(_) => true,
            Condition::Absent => false,
            Condition::Always => unless_missing(path.symlink_metadata()).map_err(failed)?.is_some(),
        };
        let durable = store.durable.then(|| store.clone());
        Ok(Self { lock, key: key.to_owned(), path, syncs_file, durable })
    }

    pub fn put(mut self, pieces: &[&[u8]]) -> Result<()> {
        self.lock.append(pieces).map_err(|cause| Error::io("write", &self.key, cause))?;
        self.commit()
    }

    /// Makes what has been written to the lock file the object.
    fn commit(mut self) -> Result<()> {
        let committed = self.lock.commit(&self.path, self.syncs_file);
        committed.map_err(|cause| Error::io("write", &self.key, cause))?;
        self.end()
    }

    pub fn remove(self) -> Result<()> {
        let removed = sys::patiently(sys::WAIT_TO_CHANGE, || std::fs::remove_file(&self.path));
        unless_missing(removed).map_err(|cause| Error::io("delete", &self.key, cause))?;
        self.end()
    }

    fn end(self) -> Result<()> {
        drop(self.lock);
        self.durable.map_or(Ok(()), |store| store.sync_folders([&*self.key]))
    }
}

/// It holds the key's lock, so the condition is checked only at the start.
pub(super) struct FileUpload {
    key: String,
    /// `None` once it has ended.
    change: Arc<Mutex<Option<Change>>>,
}

impl FileUpload {
    pub fn new(change: Change) -> Self {
        Self { key: change.key.clone(), change: Arc::new(Mutex::new(Some(change))) }
    }

    fn step(
        &self,
        step: impl FnOnce(Change) -> Result<Option<Change>> + Send + 'static,
    ) -> Pending<()> {
        let key = self.key.clone();
        let shared = self.change.clone();
        Box::pin(async move {
            let mut slot = shared.lock().unwrap_or_else(PoisonError::into_inner);
            let ended = || Error::io("write", &key, io::Error::other("its upload has ended"));
            *slot = step(slot.take().ok_or_else(ended)?)?;
            Ok(())
        })
    }

    /// The disk works on each part while the next is written, so little is left for the sync.
    fn add_part(
        &self,
        write: impl FnOnce(&mut LockFile) -> io::Result<()> + Send + 'static,
    ) -> Pending<()> {
        self.step(|mut change| {
            write(&mut change.lock).map_err(|cause| write_error(&change.key, cause))?;
            if change.syncs_file {
                sys::start_write_back(&change.lock.file);
            }
            Ok(Some(change))
        })
    }
}

impl Upload for FileUpload {
    fn append(&self, pieces: Vec<Bytes>) -> Pending<()> {
        self.add_part(move |lock| lock.append(&pieces))
    }

    fn can_copy(&self, source: &Version) -> bool {
        source.token::<OpenFile>().is_some()
    }

    fn append_from(&self, source: &Version, range: Range<u64>) -> Pending<()> {
        let source = source.clone();
        self.add_part(move |lock| {
            let open = source.token::<OpenFile>().ok_or(ErrorKind::InvalidInput)?;
            open.with_file(|file| lock.append_from(file, range))
        })
    }

    fn finish(&self) -> Pending<()> {
        self.step(|change| change.commit().map(|()| None))
    }

    fn abort(&self) -> Pending<()> {
        self.change.lock().unwrap_or_else(PoisonError::into_inner).take();
        Box::pin(async { Ok(()) })
    }
}
