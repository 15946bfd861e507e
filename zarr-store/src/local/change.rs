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
    pub lock: LockFile,
    path: PathBuf,
    /// In a durable store: the highest folder that may have gained an entry.
    sync_up_to: Option<PathBuf>,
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
        // Any folder below the root may be new, perhaps made by a writer that does not sync.
        let existing = || store.root.ancestors().skip(1).find(|folder| folder.exists());
        let sync_up_to = store.durable.then(|| existing().unwrap_or(&store.root).to_owned());
        let lock = LockFile::acquire(&path, store.needs_locks).map_err(failed)?;
        if !LocalStore::holds(&path, condition).map_err(failed)? {
            return Err(Error::conflict(key));
        }
        Ok(Self { lock, path, sync_up_to })
    }

    /// Makes what has been written to the lock file the object.
    pub fn commit(mut self) -> io::Result<()> {
        self.lock.commit(&self.path, self.sync_up_to.is_some())?;
        self.end()
    }

    pub fn remove(self) -> io::Result<()> {
        unless_missing(sys::patiently(sys::WAIT_TO_CHANGE, || std::fs::remove_file(&self.path)))?;
        self.end()
    }

    fn end(self) -> io::Result<()> {
        drop(self.lock);
        let Some(top) = self.sync_up_to else { return Ok(()) };
        let folders = self.path.ancestors().skip(1);
        folders.take_while(|folder| folder.starts_with(&top)).try_for_each(sys::sync_folder)
    }
}

/// It holds the key's lock, so the condition is checked only at the start.
pub(super) struct FileUpload {
    key: String,
    /// `None` once it has ended.
    change: Arc<Mutex<Option<Change>>>,
}

impl FileUpload {
    pub fn new(key: String, change: Change) -> Self {
        Self { key, change: Arc::new(Mutex::new(Some(change))) }
    }

    fn step(
        &self,
        step: impl FnOnce(Change) -> io::Result<Option<Change>> + Send + 'static,
    ) -> Pending<()> {
        let key = self.key.clone();
        let shared = self.change.clone();
        Box::pin(async move {
            let mut slot = shared.lock().unwrap_or_else(PoisonError::into_inner);
            let change = slot.take().ok_or_else(|| io::Error::other("its upload has ended"));
            *slot = change.and_then(step).map_err(|cause| match is_overtaken(&cause) {
                true => Error::conflict(&key),
                false => Error::io("write", &key, cause),
            })?;
            Ok(())
        })
    }
}

impl Upload for FileUpload {
    fn append(&self, pieces: Vec<Bytes>) -> Pending<()> {
        self.step(move |mut change| change.lock.append(&pieces).map(|()| Some(change)))
    }

    fn can_copy(&self, source: &Version) -> bool {
        source.token::<OpenFile>().is_some()
    }

    fn append_from(&self, source: &Version, range: Range<u64>) -> Pending<()> {
        let source = source.clone();
        self.step(move |mut change| {
            let open = source.token::<OpenFile>().ok_or(ErrorKind::InvalidInput)?;
            open.with_file(|file| change.lock.append_from(file, range))?;
            Ok(Some(change))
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
