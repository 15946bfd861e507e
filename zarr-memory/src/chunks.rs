//! Keeps decoded chunks between reads.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use bytes::Bytes;
use lru::LruCache;
use zarr_grid::Coordinates;
use zarr_shard::{DecodedChunks, Keep};
use zarr_store::{PerProcess, Store, Version};

use super::segments::Segments;
use super::uses::Uses;
use super::with_locked;

/// Of how many arrays a new handle finds the chunks that an earlier one has left.
const NAMED_ARRAYS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// Decoded chunks of which a read has used only a part, for the reads that come back to them.
///
/// Each belongs to one version of its stored object, and a read checks that version with the store.
/// The default is one cache of 256 MiB for the whole process. Clones share their entries.
///
/// ```
/// use zarr_memory::ChunkCache;
///
/// ChunkCache::default().set_max_bytes(1 << 30);
/// assert_eq!(ChunkCache::default().max_bytes(), 1 << 30);
/// ```
#[derive(Clone)]
pub struct ChunkCache(Arc<Shared>);

struct Shared {
    max_bytes: AtomicUsize,
    hasher: RandomState,
    contents: PerProcess<Mutex<Contents>>,
}

struct Contents {
    segments: Segments<Key, Entry>,
    uses: Uses,
    /// Handles that decode the same objects in the same way share an array's number.
    arrays: LruCache<String, u64>,
}

impl Default for Contents {
    fn default() -> Self {
        Self {
            segments: Segments::new(),
            uses: Uses::default(),
            arrays: LruCache::sparse(NAMED_ARRAYS),
        }
    }
}

impl std::fmt::Debug for ChunkCache {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "ChunkCache({})", self.max_bytes())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Key {
    array: u64,
    object: Coordinates,
    stored: Range<u64>,
}

#[derive(Debug, Clone)]
struct Entry {
    fingerprint: Arc<[u8]>,
    decoded: Bytes,
}

impl Default for ChunkCache {
    fn default() -> Self {
        static SHARED: LazyLock<ChunkCache> = LazyLock::new(|| ChunkCache::new(256 << 20));
        SHARED.clone()
    }
}

impl ChunkCache {
    /// A cache of its own. With 0 bytes nothing is kept.
    pub fn new(max_bytes: usize) -> Self {
        let (hasher, contents) = (RandomState::new(), PerProcess::new());
        Self(Arc::new(Shared { max_bytes: max_bytes.into(), hasher, contents }))
    }

    /// The most memory that it takes.
    pub fn max_bytes(&self) -> usize {
        self.0.max_bytes.load(Ordering::Relaxed)
    }

    /// Changes that, and at once frees what is beyond it.
    pub fn set_max_bytes(&self, max_bytes: usize) {
        self.0.max_bytes.store(max_bytes, Ordering::Relaxed);
        self.with(|contents| contents.segments.trim(max_bytes));
    }

    fn with<T>(&self, change: impl FnOnce(&mut Contents) -> T) -> T {
        with_locked(&self.0.contents, change)
    }

    /// How a call may use the cache, if its objects have so many decoded `bytes` in all.
    pub fn for_call(&self, bytes: u64) -> Caching {
        let used = || self.with(|contents| contents.segments.bytes as u64);
        match self.capacity() {
            0 => Caching::Off,
            capacity if bytes.saturating_add(used()) <= capacity => Caching::AtOnce,
            _ => Caching::OnReuse,
        }
    }

    /// An array's number in the cache. Handles that give the same `name` share one.
    pub fn number(&self, name: Option<String>) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let fresh = NEXT.fetch_add(1, Ordering::Relaxed);
        name.map_or(fresh, |name| self.with(|all| *all.arrays.get_or_insert(name, || fresh)))
    }

    /// The bytes that surely fit. They are less than the limit, since segments come and go whole.
    fn capacity(&self) -> u64 {
        self.max_bytes() as u64 / 8 * 7
    }
}

/// When a call keeps the chunks that it uses in part.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Caching {
    /// Never, and it looks for none.
    Off,
    /// If they were used lately too. So a scan pushes nothing out.
    OnReuse,
    /// There is room for them all.
    AtOnce,
}

/// The cache, as the read of one stored object sees it.
#[derive(Clone)]
pub struct ObjectCache<'a> {
    /// Where the chunks are kept.
    pub cache: &'a ChunkCache,
    /// It gives the fingerprints of versions.
    pub store: &'a dyn Store,
    /// The array's [number](ChunkCache::number).
    pub array: u64,
    /// Its coordinates in the grid.
    pub object: &'a Coordinates,
    /// That of the object.
    pub shape: &'a [u64],
    /// How the call uses the cache.
    pub caching: Caching,
    /// `None` until the version is known. Nothing is found or kept before.
    pub fingerprint: Option<Arc<[u8]>>,
}

impl ObjectCache<'_> {
    /// `None` if the store cannot tell that version from others.
    pub fn at(&self, version: Option<&Version>) -> Option<Self> {
        let mut fingerprint = self.store.fingerprint(version?)?;
        fingerprint.extend(self.shape.iter().flat_map(|length| length.to_le_bytes()));
        Some(Self { fingerprint: Some(fingerprint.into()), ..*self })
    }

    /// Whether some version of an object that is a single chunk is there.
    pub fn has_any_version(&self) -> bool {
        self.entry(&(0..0)).is_some()
    }

    /// Drops an object that is a single chunk.
    pub fn forget(&self) {
        let key = self.key(&(0..0));
        self.cache.with(|contents| contents.segments.remove(&key));
    }

    fn key(&self, stored: &Range<u64>) -> Key {
        Key { array: self.array, object: self.object.clone(), stored: stored.clone() }
    }

    fn entry(&self, stored: &Range<u64>) -> Option<Entry> {
        let key = self.key(stored);
        self.cache.with(|contents| contents.segments.get(&key).cloned())
    }
}

impl DecodedChunks for ObjectCache<'_> {
    fn get(&self, stored: &Range<u64>) -> Option<Bytes> {
        let fingerprint = self.fingerprint.as_ref()?;
        Some(self.entry(stored).filter(|entry| entry.fingerprint == *fingerprint)?.decoded)
    }

    fn note_use(&self, stored: &Range<u64>, len: u64) -> Keep {
        let cache = self.cache;
        let hash = cache.0.hasher.hash_one(self.key(stored));
        let is_reused = cache.with(|contents| contents.uses.note(hash, len, cache.capacity()));
        match self.caching {
            _ if is_reused => Keep::Yes,
            // Bytes that have come so far are worth more than the time to decode them all.
            Caching::AtOnce if self.fingerprint.is_some() && self.store.capabilities().remote => {
                Keep::Yes
            }
            Caching::AtOnce => Keep::IfDecoded,
            Caching::OnReuse | Caching::Off => Keep::No,
        }
    }

    fn keep(&self, stored: &Range<u64>, decoded: &[u8]) {
        let Some(fingerprint) = self.fingerprint.clone() else { return };
        let cache = self.cache;
        let max_bytes = cache.max_bytes();
        let reserved = cache.with(|contents| contents.segments.reserve(decoded.len(), max_bytes));
        let Some((mut memory, segment)) = reserved else { return };
        memory.copy_from_slice(decoded);
        let (key, entry) = (self.key(stored), Entry { fingerprint, decoded: memory.freeze() });
        cache.with(|contents| contents.segments.insert(key, entry, segment, max_bytes));
    }
}
