//! A store that counts what passes through it.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;

use crate::{
    ByteRange, Capabilities, Condition, Disk, Fetched, Listable, Listing, LockOptions, Lockable,
    Page, Pending, Result, Store, Upload, Version, Writable,
};

/// The calls that a [`CountingStore`] has passed on, and their bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Requests for bytes.
    pub reads: u64,
    /// Requests for only a size or a version.
    pub checks: u64,
    /// Attempts to store an object, whole or in parts.
    pub writes: u64,
    /// Attempts to delete one.
    pub deletes: u64,
    /// Listings.
    pub lists: u64,
    /// The bytes that reads gave.
    pub bytes_read: u64,
    /// The bytes that writes offered.
    pub bytes_written: u64,
}

/// Wraps a store and counts its requests and bytes. Clones share the counts.
#[derive(Debug, Clone)]
pub struct CountingStore {
    inner: Arc<dyn Store>,
    counts: Arc<Mutex<Counts>>,
}

impl CountingStore {
    /// Starts at zero.
    pub fn new(inner: Arc<dyn Store>) -> Self {
        Self { inner, counts: Arc::default() }
    }

    /// The counts so far, which start again at zero.
    pub fn take_counts(&self) -> Counts {
        self.count(std::mem::take)
    }

    fn sharing_counts(&self, inner: Arc<dyn Store>) -> Arc<dyn Store> {
        Arc::new(Self { inner, counts: self.counts.clone() })
    }

    fn count<T>(&self, change: impl FnOnce(&mut Counts) -> T) -> T {
        change(&mut self.counts.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn count_write(&self, pieces: &[impl AsRef<[u8]>]) {
        self.count(|counts| {
            counts.writes += 1;
            counts.bytes_written += total_len(pieces);
        });
    }

    fn count_get(&self, range: &ByteRange, result: &Result<Option<Fetched>>) {
        self.count(|counts| {
            *if *range == ByteRange::NONE { &mut counts.checks } else { &mut counts.reads } += 1;
            if let Ok(Some(fetched)) = result {
                counts.bytes_read += fetched.bytes.len() as u64;
            }
        });
    }
}

impl Store for CountingStore {
    fn capabilities(&self) -> Capabilities {
        self.inner.capabilities()
    }

    fn get(
        &self,
        key: &str,
        range: ByteRange,
        version: Option<&Version>,
    ) -> Result<Option<Fetched>> {
        let result = self.inner.get(key, range.clone(), version);
        self.count_get(&range, &result);
        result
    }

    fn get_async(
        self: Arc<Self>,
        key: String,
        range: ByteRange,
        version: Option<Version>,
    ) -> Pending<Option<Fetched>> {
        Box::pin(async move {
            let result = self.inner.clone().get_async(key, range.clone(), version).await;
            self.count_get(&range, &result);
            result
        })
    }

    fn read_at(
        &self,
        key: &str,
        version: Option<&Version>,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<()> {
        self.count(|counts| {
            counts.reads += 1;
            counts.bytes_read += buffer.len() as u64;
        });
        self.inner.read_at(key, version, offset, buffer)
    }

    fn is_current(&self, key: &str, version: &Version) -> Result<bool> {
        self.count(|counts| counts.checks += 1);
        self.inner.is_current(key, version)
    }

    fn fingerprint(&self, version: &Version) -> Option<Vec<u8>> {
        self.inner.fingerprint(version)
    }

    fn current_fingerprint(&self, key: &str) -> Option<Vec<u8>> {
        self.inner.current_fingerprint(key)
    }

    fn address(&self) -> Option<String> {
        self.inner.address()
    }

    fn parent(&self) -> Option<(Arc<dyn Store>, String)> {
        self.inner.parent().map(|(inner, name)| (self.sharing_counts(inner), name))
    }

    fn resolved(&self) -> Option<Arc<dyn Store>> {
        self.inner.resolved().map(|inner| self.sharing_counts(inner))
    }

    fn as_listable(&self) -> Option<&dyn Listable> {
        self.inner.as_listable().and(Some(self))
    }

    fn as_writable(&self) -> Option<&dyn Writable> {
        self.inner.as_writable().and(Some(self))
    }

    fn as_lockable(&self) -> Option<&dyn Lockable> {
        self.inner.as_lockable()
    }

    fn as_disk(&self) -> Option<&dyn Disk> {
        self.inner.as_disk()
    }
}

impl Listable for CountingStore {
    fn list(&self, folder: &str) -> Result<Listing> {
        self.count(|counts| counts.lists += 1);
        self.inner.list(folder)
    }

    fn walk(&self, folder: &str) -> Result<Vec<(String, u64)>> {
        self.count(|counts| counts.lists += 1);
        self.inner.walk(folder)
    }

    fn list_async(&self, folder: String) -> Option<Pending<Listing>> {
        self.count(|counts| counts.lists += 1);
        Some(self.inner.clone().list_async(folder))
    }

    fn walk_async(&self, folder: String) -> Option<Pending<Page>> {
        self.count(|counts| counts.lists += 1);
        Some(self.inner.clone().walk_async(folder))
    }
}

impl Writable for CountingStore {
    fn put(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<()> {
        self.count_write(pieces);
        self.inner.put(key, pieces, condition)
    }

    fn delete(&self, key: &str, condition: Condition) -> Result<()> {
        self.count(|counts| counts.deletes += 1);
        self.inner.delete(key, condition)
    }

    fn put_async(
        &self,
        key: String,
        pieces: Vec<Bytes>,
        condition: Condition,
    ) -> Option<Pending<()>> {
        self.count_write(&pieces);
        Some(self.inner.clone().put_async(key, pieces, condition))
    }

    fn delete_async(&self, key: String, condition: Condition) -> Option<Pending<()>> {
        self.count(|counts| counts.deletes += 1);
        Some(self.inner.clone().delete_async(key, condition))
    }

    fn upload(&self, key: String, condition: Condition) -> Pending<Option<Box<dyn Upload>>> {
        let begun = self.inner.writable().map(|inner| inner.upload(key, condition));
        let store = self.clone();
        Box::pin(async move {
            let Some(inner) = begun?.await? else { return Ok(None) };
            store.count(|counts| counts.writes += 1);
            Ok(Some(Box::new(CountingUpload { inner, store }) as _))
        })
    }

    fn put_synced(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<()> {
        self.count_write(pieces);
        self.inner.writable()?.put_synced(key, pieces, condition)
    }

    fn unanswered_writes(&self, key: &str) -> usize {
        self.inner.as_writable().map_or(0, |inner| inner.unanswered_writes(key))
    }

    fn with_lock_options(&self, options: LockOptions) -> Option<Arc<dyn Store>> {
        self.inner.as_writable()?.with_lock_options(options).map(|inner| self.sharing_counts(inner))
    }
}

fn total_len(pieces: &[impl AsRef<[u8]>]) -> u64 {
    pieces.iter().map(|piece| piece.as_ref().len() as u64).sum()
}

struct CountingUpload {
    inner: Box<dyn Upload>,
    store: CountingStore,
}

impl Upload for CountingUpload {
    fn append(&self, pieces: Vec<Bytes>) -> Pending<()> {
        self.store.count(|counts| counts.bytes_written += total_len(&pieces));
        self.inner.append(pieces)
    }

    fn can_copy(&self, source: &Version) -> bool {
        self.inner.can_copy(source)
    }

    fn append_from(&self, source: &Version, range: Range<u64>) -> Pending<()> {
        self.store.count(|counts| counts.bytes_written += range.end.saturating_sub(range.start));
        self.inner.append_from(source, range)
    }

    fn finish(&self) -> Pending<()> {
        self.inner.finish()
    }

    fn abort(&self) -> Pending<()> {
        self.inner.abort()
    }
}
