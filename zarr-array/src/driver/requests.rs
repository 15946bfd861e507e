//! The requests that a plan can make of a store.

use std::pin::pin;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt, stream};
use zarr_store::{
    ByteRange, Condition, Fetched, Listing, Lock, LockOptions, Page, Pending, Store, Version,
};

use super::remote::StoreShare;
use super::{Deadline, Io, Permit, block_on};
use crate::{Error, Location, Result};

/// A store waits this long for a lock. The call then sees whether it is cancelled or out of time,
/// and asks again.
const LOCK_WAIT: Duration = Duration::from_millis(50);

fn lock_options(location: &Location) -> LockOptions {
    LockOptions { timeout: LOCK_WAIT, single_writer: location.options().single_writer }
}

impl<'a> Io<'a> {
    fn share(self, location: &Location) -> Option<&'a StoreShare> {
        self.call.remote.as_ref()?.share(location)
    }

    /// Makes a request of a local store.
    pub(super) async fn blocking<T: Send>(
        self,
        request: impl FnOnce() -> Result<T, zarr_store::Error> + Send,
    ) -> Result<T> {
        self.check()?;
        Ok(if self.is_remote() { self.off_the_polling_thread(request).await } else { request() }?)
    }

    /// One request, in the two forms that a store has.
    async fn request<T: Send>(
        self,
        location: &Location,
        blocking: impl FnOnce() -> Result<T, zarr_store::Error> + Send,
        pending: impl FnOnce(Arc<dyn Store>) -> Pending<T>,
    ) -> Result<T> {
        let Some(share) = self.share(location) else { return self.blocking(blocking).await };
        let _slot = share.requests.take(1).await;
        self.check()?;
        Ok(pending(location.store().clone()).await?)
    }

    /// Repeats `attempt` while another writer holds the lock on `key`, for up to `conflict_timeout`.
    /// It is given the store to write to.
    pub(super) async fn when_unlocked<T, F: Future<Output = Result<T>>>(
        self,
        location: &Location,
        key: &str,
        attempt: impl Fn(Arc<dyn Store>) -> F,
    ) -> Result<T> {
        let store = location.store();
        let hurried = store.writable()?.with_lock_options(lock_options(location));
        let deadline = Deadline::begin(self, location);
        loop {
            match attempt(hurried.as_ref().unwrap_or(store).clone()).await {
                Err(Error::Store(zarr_store::Error::Busy { .. })) => deadline.check(self, key)?,
                outcome => return outcome,
            }
            // The holder may be another task on this thread.
            self.sleep(Duration::from_millis(1)).await?;
        }
    }

    /// Makes a request that the store has prepared.
    pub async fn send<T: Send>(
        self,
        location: &Location,
        request: impl Future<Output = Result<T, zarr_store::Error>> + Send,
    ) -> Result<T> {
        let Some(share) = self.share(location) else {
            return self.blocking(|| block_on(request)).await;
        };
        self.check()?;
        let _slot = share.requests.take(1).await;
        Ok(request.await?)
    }

    /// For a destructor: a remote call waits a little for this request before it ends.
    pub fn await_before_the_end(self, request: impl FnOnce() -> Pending<()>) {
        if let Some(remote) = &self.call.remote {
            remote.clean_up.lock().unwrap_or_else(PoisonError::into_inner).push(request());
        }
    }

    pub async fn get(
        self,
        location: &Location,
        key: &str,
        range: ByteRange,
        version: Option<&Version>,
    ) -> Result<Option<Fetched>> {
        let blocking = || location.store().get(key, range.clone(), version);
        let pending =
            |store: Arc<dyn Store>| store.get_async(key.into(), range.clone(), version.cloned());
        let timed = self.share(location).map(|share| (share, self.now()));
        let fetched = self.request(location, blocking, pending).await?;
        if let (Some((share, start)), Some(fetched)) = (timed, &fetched) {
            let (bytes, workers) = (fetched.bytes.len() as u64, self.call.threads.count());
            share.downloads.note_arrival(bytes, self.since(start), workers);
        }
        Ok(fetched)
    }

    /// Fills `buffer` from a local store.
    pub async fn read_at(
        self,
        location: &Location,
        key: &str,
        version: Option<&Version>,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<()> {
        self.blocking(|| location.store().read_at(key, version, offset, buffer)).await
    }

    pub async fn put(
        self,
        location: &Location,
        key: &str,
        pieces: &[Bytes],
        condition: Condition<'_>,
    ) -> Result<()> {
        let attempt = |store: Arc<dyn Store>| {
            let blocking = move || {
                let pieces: Vec<&[u8]> = pieces.iter().map(|piece| &piece[..]).collect();
                store.put(key, &pieces, condition)
            };
            self.request(location, blocking, move |store| {
                store.put_async(key.into(), pieces.to_vec(), condition)
            })
        };
        self.when_unlocked(location, key, attempt).await?;
        self.note_stored(location, key);
        Ok(())
    }

    pub async fn delete(
        self,
        location: &Location,
        key: &str,
        condition: Condition<'_>,
    ) -> Result<()> {
        let attempt = |store: Arc<dyn Store>| {
            let blocking = move || store.delete(key, condition);
            self.request(location, blocking, move |store| store.delete_async(key.into(), condition))
        };
        self.when_unlocked(location, key, attempt).await
    }

    pub async fn list(self, location: &Location, folder: &str) -> Result<Listing> {
        let blocking = || location.store().list(folder);
        self.request(location, blocking, |store| store.list_async(folder.into())).await
    }

    /// The first page of the objects under `folder`. [`send`](Self::send) fetches the next.
    pub async fn walk(self, location: &Location, folder: &str) -> Result<Page> {
        self.send(location, location.store().clone().walk_async(folder.into())).await
    }

    /// The key and size of every object under `folder`, a page at a time.
    pub fn pages(
        self,
        location: &Location,
        folder: &str,
    ) -> impl Stream<Item = Result<Vec<(String, u64)>>> {
        let first = location.store().clone().walk_async(folder.into());
        stream::try_unfold(Some(first), move |request| async move {
            let Some(request) = request else { return Ok(None) };
            let page = self.send(location, request).await?;
            Ok(Some((page.objects, page.next)))
        })
    }

    /// Visits the key and size of every object under `folder`.
    pub async fn walk_all(
        self,
        location: &Location,
        folder: &str,
        mut visit: impl FnMut(String, u64) -> Result<()>,
    ) -> Result<()> {
        let mut pages = pin!(self.pages(location, folder));
        while let Some(objects) = pages.try_next().await? {
            objects.into_iter().try_for_each(|(key, size)| visit(key, size))?;
        }
        Ok(())
    }

    pub fn tidy(self, location: &Location) -> Result<()> {
        let Some(disk) = location.store().as_disk() else { return Ok(()) };
        Ok(disk.tidy(location.path(), lock_options(location))?)
    }

    pub fn leftover_locks(self, location: &Location) -> Result<Vec<String>> {
        let Some(disk) = location.store().as_disk() else { return Ok(Vec::new()) };
        Ok(disk.leftover_locks(location.path())?)
    }

    /// `None` if the store has no locks.
    pub async fn lock(self, location: &Location, name: &str) -> Result<Option<Lock>> {
        let Some(store) = location.store().as_lockable() else { return Ok(None) };
        let attempt = |_| async move {
            self.check()?;
            Ok(Some(store.lock(name, lock_options(location))?))
        };
        self.when_unlocked(location, name, attempt).await
    }

    pub fn is_locked(self, location: &Location, name: &str) -> Result<bool> {
        let Some(store) = location.store().as_lockable() else { return Ok(false) };
        Ok(store.is_locked(name)?)
    }

    /// Room for bytes from their request until they are decoded. `None` in a local store.
    ///
    /// A task never waits for room while it holds some, since then all could be waiting.
    pub async fn room_to_fetch(self, location: &Location, bytes: u64) -> Option<Permit> {
        Some(self.share(location)?.downloads.take(bytes).await)
    }

    /// The same for bytes from their encoding until they are stored.
    pub async fn room_to_store(self, location: &Location, bytes: u64) -> Option<Permit> {
        Some(self.share(location)?.uploads.take(bytes).await)
    }
}
