//! Makes what a plan has stored outlast a power cut, before a document announces it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use futures_util::TryStreamExt;
use zarr_store::{Condition, Store};

use super::{Io, Tasks};
use crate::{Location, Result};

/// One task syncs so many objects, and then their folders.
const KEYS_OF_A_TASK: usize = 64;
/// So many keys are held at a time.
const KEYS_AT_ONCE: usize = 4096;

impl Io<'_> {
    /// Says that what this call stores from now on will be synced. The disk then starts on each
    /// object at once, and little is left to wait for.
    pub fn expect_sync(self) {
        self.call.expects_sync.store(true, Ordering::Relaxed);
    }

    pub(super) fn note_stored(self, location: &Location, key: &str) {
        if self.call.expects_sync.load(Ordering::Relaxed)
            && let Some(disk) = location.store().as_disk()
        {
            disk.start_sync(key);
        }
    }

    /// Waits until the objects at `keys`, or their absence, are on the disk.
    pub async fn sync(
        self,
        location: &Location,
        keys: impl IntoIterator<Item = String>,
    ) -> Result<()> {
        let Some(disk) = location.store().as_disk().filter(|disk| disk.needs_sync()) else {
            return Ok(());
        };
        let mut keys = keys.into_iter().peekable();
        while keys.peek().is_some() {
            let some = Vec::from_iter(keys.by_ref().take(KEYS_AT_ONCE));
            let shares = &Vec::from_iter(some.chunks(KEYS_OF_A_TASK));
            self.for_each(Tasks::of_requests(shares.len()), |io, nth| async move {
                Ok(io.off_the_polling_thread(|| disk.sync(shares[nth])).await?)
            })
            .await?;
        }
        Ok(())
    }

    /// The same for every object under `folder`, whichever process has stored it.
    pub async fn sync_all(self, location: &Location, folder: &str) -> Result<()> {
        if !location.needs_sync() {
            return Ok(());
        }
        let sync = |page: Vec<_>| self.sync(location, page.into_iter().map(|(key, _)| key));
        self.pages(location, folder).try_for_each(sync).await
    }

    /// Stores an object that a power cut leaves whole, and cannot undo once this has returned.
    pub async fn put_synced(
        self,
        location: &Location,
        key: &str,
        bytes: Bytes,
        condition: Condition<'_>,
    ) -> Result<()> {
        if !location.needs_sync() {
            return self.put(location, key, &[bytes], condition).await;
        }
        let bytes = &bytes[..];
        let attempt = |store: Arc<dyn Store>| {
            self.blocking(move || store.writable()?.put_synced(key, &[bytes], condition))
        };
        self.when_unlocked(location, key, attempt).await
    }
}
