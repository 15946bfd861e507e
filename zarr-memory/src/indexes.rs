//! Keeps shard indexes between reads.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, RwLock};

use lru::LruCache;
use zarr_grid::Coordinates;
use zarr_shard::{IndexKey, ShardIndex};
use zarr_store::{PerProcess, Version};

use super::{with_locked, with_shared};
use crate::open_files_allowed;

/// The memory that an entry takes beside its index.
const ENTRY_OVERHEAD: usize = 256;

/// Shard indexes, each tied to the version of the shard that it came from. A read checks that
/// version, so the cache never makes a result stale.
///
/// The default is one cache for the whole process, of 64 MiB and 128 open files, or an eighth of
/// the process's limit on those if that is fewer.
#[derive(Debug, Clone)]
pub struct IndexCache(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    max_bytes: usize,
    max_files: usize,
    entries: PerProcess<RwLock<Entries>>,
}

/// The number of a [`CacheScope`], and a shard's coordinates.
type Key = (u64, Coordinates);

#[derive(Debug)]
struct Entries {
    by_use: LruCache<Key, Entry>,
    /// Counts the insertions. Uses between two of them are equally recent, so most change nothing.
    clock: u64,
    bytes: usize,
    files: usize,
    /// They are dropped once no lock is held, since that may close files.
    removed: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    shard: Arc<OpenShard>,
    nested: HashMap<IndexKey, Arc<ShardIndex>>,
    last_use: u64,
    bytes: usize,
    files: usize,
}

/// One version of a stored shard, with its outermost index.
#[derive(Debug)]
pub struct OpenShard {
    /// That of the shard, if the store has versions.
    pub version: Option<Version>,
    /// The version may be made from the present second, and so would hide another change in it.
    pub may_change_unseen: bool,
    /// The length of the shard.
    pub size: u64,
    /// Where its inner chunks are.
    pub index: ShardIndex,
}

impl Default for IndexCache {
    fn default() -> Self {
        static SHARED: LazyLock<IndexCache> =
            LazyLock::new(|| IndexCache::new(64 << 20, open_files_allowed().min(128)));
        SHARED.clone()
    }
}

impl IndexCache {
    /// A cache of at most `max_bytes`. An entry for a local shard keeps its file open, and
    /// `max_files` bounds those. With 0 bytes nothing is kept.
    pub fn new(max_bytes: usize, max_files: usize) -> Self {
        Self(Arc::new(Shared { max_bytes, max_files, entries: PerProcess::new() }))
    }

    /// Evicts what is beyond the limits after the `change`.
    fn with<T>(&self, change: impl FnOnce(&mut Entries) -> T) -> T {
        let (result, _removed) = with_locked(&self.0.entries, |entries| {
            let result = change(entries);
            while (entries.bytes > self.0.max_bytes || entries.files > self.0.max_files)
                && let Some(oldest) = entries.by_use.peek_lru().map(|(key, _)| key.clone())
            {
                entries.remove(&oldest);
            }
            (result, std::mem::take(&mut entries.removed))
        });
        result
    }
}

impl Default for Entries {
    fn default() -> Self {
        Self { by_use: LruCache::unbounded(), clock: 0, bytes: 0, files: 0, removed: Vec::new() }
    }
}

impl Entries {
    fn remove(&mut self, key: &Key) {
        if let Some(entry) = self.by_use.pop(key) {
            self.bytes -= entry.bytes;
            self.files -= entry.files;
            self.removed.push(entry);
        }
    }

    /// The entry, unless it is for another version by now.
    fn of(&mut self, key: &Key, shard: &Arc<OpenShard>) -> Option<&mut Entry> {
        self.by_use.peek_mut(key).filter(|entry| Arc::ptr_eq(&entry.shard, shard))
    }
}

/// One array's share of a cache. Dropping it closes that array's files.
#[derive(Debug)]
pub struct CacheScope {
    cache: IndexCache,
    id: u64,
    is_local: bool,
    is_used: AtomicBool,
}

impl CacheScope {
    /// An entry for a shard that `is_local` counts as an open file.
    pub fn new(cache: &IndexCache, is_local: bool) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self { cache: cache.clone(), id, is_local, is_used: false.into() }
    }

    /// The shard at `chunk`, in the version that was last inserted.
    pub fn get(&self, chunk: &Coordinates) -> Option<Arc<OpenShard>> {
        let key = (self.id, chunk.clone());
        let (shard, is_recent) = with_shared(&self.cache.0.entries, |entries| {
            let entry = entries.by_use.peek(&key)?;
            Some((entry.shard.clone(), entry.last_use == entries.clock))
        })?;
        if !is_recent {
            self.cache.with(|Entries { by_use, clock, .. }| {
                by_use.get_mut(&key).map(|entry| entry.last_use = *clock)
            });
        }
        Some(shard)
    }

    /// Keeps a shard, unless its version could hide a change.
    pub fn insert(&self, chunk: &Coordinates, shard: &Arc<OpenShard>) {
        let bytes = ENTRY_OVERHEAD + shard.index.size_in_memory();
        let is_strong = shard.version.as_ref().is_some_and(Version::is_strong);
        if bytes > self.cache.0.max_bytes || !is_strong {
            return self.forget(chunk);
        }
        self.is_used.store(true, Ordering::Relaxed);
        let (key, files) = ((self.id, chunk.clone()), usize::from(self.is_local));
        let (shard, nested) = (shard.clone(), HashMap::new());
        self.cache.with(|entries| {
            entries.remove(&key);
            entries.by_use.put(key, Entry { shard, nested, last_use: entries.clock, bytes, files });
            entries.clock += 1;
            entries.bytes += bytes;
            entries.files += files;
        });
    }

    /// Drops the shard at `chunk`.
    pub fn forget(&self, chunk: &Coordinates) {
        if self.is_used.load(Ordering::Relaxed) {
            self.cache.with(|entries| entries.remove(&(self.id, chunk.clone())));
        }
    }

    /// An index within that version of a shard.
    pub fn get_nested(
        &self,
        chunk: &Coordinates,
        shard: &Arc<OpenShard>,
        key: &IndexKey,
    ) -> Option<Arc<ShardIndex>> {
        let outer = (self.id, chunk.clone());
        with_shared(&self.cache.0.entries, |entries| {
            let entry = entries.by_use.peek(&outer).filter(|it| Arc::ptr_eq(&it.shard, shard))?;
            entry.nested.get(key).cloned()
        })
    }

    /// Keeps such an index for as long as its shard.
    pub fn insert_nested(
        &self,
        chunk: &Coordinates,
        shard: &Arc<OpenShard>,
        key: IndexKey,
        index: &Arc<ShardIndex>,
    ) {
        self.cache.with(|entries| {
            if let Some(entry) = entries.of(&(self.id, chunk.clone()), shard)
                && entry.nested.insert(key, index.clone()).is_none()
            {
                let bytes = ENTRY_OVERHEAD + index.size_in_memory();
                entry.bytes += bytes;
                entries.bytes += bytes;
            }
        });
    }
}

impl Drop for CacheScope {
    fn drop(&mut self) {
        if *self.is_used.get_mut() {
            self.cache.with(|entries| {
                let keys = entries.by_use.iter().map(|(key, _)| key);
                let ours = Vec::from_iter(keys.filter(|key| key.0 == self.id).cloned());
                ours.iter().for_each(|key| entries.remove(key));
            });
        }
    }
}
