//! Keeps decoded chunks between reads.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, RwLock};

use bytes::Bytes;
use lru::LruCache;
use zarr_grid::Coordinates;
use zarr_shard::{DecodedChunks, Keep};
use zarr_store::{PerProcess, Store, Version};

use super::admission::{Admission, Usage};
use super::segments::Segments;
use super::uses::Uses;
use super::{parse_size, with_locked, with_shared};

/// How many arrays are remembered, so that a new handle goes on where an earlier one has stopped.
pub(super) const ARRAYS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();
const SIZE_VARIABLE: &str = "ZARRKIT_CACHE_SIZE";

/// Decoded chunks of which a read has used only a part, for the reads that come back to them.
///
/// Each belongs to one version of its stored object, and a read checks that version with the store.
/// It grows only while chunks are used again. Clones share their entries.
///
/// The default is one cache for the whole process. It has 256 MiB, or the [size](parse_size) in the
/// environment variable `ZARRKIT_CACHE_SIZE`.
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
    /// What the environment has in place of a size.
    bad_size: Option<String>,
    hasher: RandomState,
    segments: PerProcess<RwLock<Segments<Key, Entry>>>,
    history: PerProcess<Mutex<History>>,
}

/// What decides whether a chunk is kept.
struct History {
    uses: Uses,
    admission: Admission,
    /// Handles that decode the same objects in the same way share an array's number.
    arrays: LruCache<String, u64>,
}

impl Default for History {
    fn default() -> Self {
        Self {
            uses: Uses::default(),
            admission: Admission::default(),
            arrays: LruCache::sparse(ARRAYS),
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

#[derive(Debug)]
struct Entry {
    fingerprint: Arc<[u8]>,
    decoded: Bytes,
}

impl Default for ChunkCache {
    fn default() -> Self {
        static SHARED: LazyLock<ChunkCache> = LazyLock::new(|| {
            let text = std::env::var_os(SIZE_VARIABLE).filter(|text| !text.is_empty());
            let text = text.map(|text| text.to_string_lossy().into_owned());
            match text.as_deref().map_or(Some(256 << 20), parse_size) {
                Some(bytes) => ChunkCache::new(bytes.try_into().unwrap_or(usize::MAX)),
                None => ChunkCache::with_size(0, text),
            }
        });
        SHARED.clone()
    }
}

impl ChunkCache {
    /// A cache of its own. With 0 bytes nothing is kept.
    pub fn new(max_bytes: usize) -> Self {
        Self::with_size(max_bytes, None)
    }

    fn with_size(max_bytes: usize, bad_size: Option<String>) -> Self {
        let (hasher, segments, history) =
            (RandomState::new(), PerProcess::new(), PerProcess::new());
        Self(Arc::new(Shared { max_bytes: max_bytes.into(), bad_size, hasher, segments, history }))
    }

    /// Fails, with a message for the user, if this is the default cache and `ZARRKIT_CACHE_SIZE`
    /// holds no size.
    pub fn check_size(&self) -> Result<(), String> {
        let problem =
            |text| format!("{SIZE_VARIABLE} is {text:?}, which is not a size such as 512MiB");
        self.0.bad_size.as_ref().map(problem).map_or(Ok(()), Err)
    }

    /// The memory that it takes now.
    pub fn bytes(&self) -> usize {
        with_shared(&self.0.segments, |segments| segments.bytes)
    }

    /// The most memory that it takes.
    pub fn max_bytes(&self) -> usize {
        self.0.max_bytes.load(Ordering::Relaxed)
    }

    /// Changes that, and at once frees what is beyond it.
    pub fn set_max_bytes(&self, max_bytes: usize) {
        self.0.max_bytes.store(max_bytes, Ordering::Relaxed);
        self.change(|segments| segments.trim(max_bytes));
    }

    fn change<T>(&self, change: impl FnOnce(&mut Segments<Key, Entry>) -> T) -> T {
        let (result, _evicted) = with_locked(&self.0.segments, |segments| {
            (change(segments), std::mem::take(&mut segments.evicted))
        });
        result
    }

    fn with_history<T>(&self, work: impl FnOnce(&mut History) -> T) -> T {
        let history = self.0.history.get_or_default();
        work(&mut history.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// How a call may use the cache, if its objects have so many decoded `bytes` in all.
    pub fn for_call(&self, bytes: u64) -> Caching {
        static CALLS: AtomicU64 = AtomicU64::new(0);
        match self.capacity() {
            0 => Caching::Off,
            capacity if bytes.saturating_add(self.bytes() as u64) <= capacity => {
                Caching::AtOnce { call: CALLS.fetch_add(1, Ordering::Relaxed) }
            }
            _ => Caching::OnReuse,
        }
    }

    /// An array's number in the cache. Handles that give the same `name` share one.
    pub fn number(&self, name: Option<String>) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let fresh = NEXT.fetch_add(1, Ordering::Relaxed);
        name.map_or(fresh, |name| {
            self.with_history(|all| *all.arrays.get_or_insert(name, || fresh))
        })
    }

    /// The bytes that surely fit. They are less than the limit, since segments come and go whole.
    fn capacity(&self) -> u64 {
        self.max_bytes() as u64 / 8 * 7
    }
}

/// When a call keeps the chunks that it uses in part, as long as that pays for their array.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Caching {
    /// Never, and it looks for none.
    Off,
    /// If they were used lately too. So a scan pushes nothing out.
    OnReuse,
    /// There is room for them all.
    AtOnce {
        /// Tells this call from others.
        call: u64,
    },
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
        let key = self.key(&(0..0));
        with_shared(&self.cache.0.segments, |segments| segments.get(&key).is_some())
    }

    /// Drops an object that is a single chunk.
    pub fn forget(&self) {
        let key = self.key(&(0..0));
        self.cache.change(|segments| segments.remove(&key));
    }

    fn usage(&self, is_reuse: bool) -> Usage {
        Usage { is_reuse, is_remote: self.store.capabilities().remote }
    }

    fn key(&self, stored: &Range<u64>) -> Key {
        Key { array: self.array, object: self.object.clone(), stored: stored.clone() }
    }
}

impl DecodedChunks for ObjectCache<'_> {
    fn get(&self, stored: &Range<u64>) -> Option<Bytes> {
        let (key, fingerprint) = (self.key(stored), self.fingerprint.as_ref()?);
        let decoded = with_shared(&self.cache.0.segments, |segments| {
            Some(segments.get(&key).filter(|it| it.fingerprint == *fingerprint)?.decoded.clone())
        })?;
        let (len, usage, max_bytes) =
            (decoded.len() as u64, self.usage(true), self.cache.max_bytes());
        // A hit waits for no other. One that goes uncounted only makes the cache a little more wary.
        if let Ok(mut history) = self.cache.0.history.get_or_default().try_lock() {
            history.admission.note_use(self.array, len, usage, max_bytes as u64);
        }
        Some(decoded)
    }

    fn note_use(&self, stored: &Range<u64>, len: u64) -> Keep {
        let cache = self.cache;
        let hash = cache.0.hasher.hash_one(self.key(stored));
        let call = if let Caching::AtOnce { call } = self.caching { Some(call) } else { None };
        let (mut usage, max_bytes) = (self.usage(false), cache.max_bytes() as u64);
        let is_admitted = cache.with_history(|History { uses, admission, .. }| {
            usage.is_reuse = uses.note(hash, len, cache.capacity());
            admission.note_use(self.array, len, usage, max_bytes);
            admission.admits(self.array, call, max_bytes)
        });
        match self.caching {
            _ if !is_admitted => Keep::No,
            _ if usage.is_reuse => Keep::Yes,
            // Bytes that have come so far are worth more than the time to decode them all.
            Caching::AtOnce { .. } if self.fingerprint.is_some() && usage.is_remote => Keep::Yes,
            Caching::AtOnce { .. } => Keep::IfDecoded,
            Caching::OnReuse | Caching::Off => Keep::No,
        }
    }

    fn keep(&self, stored: &Range<u64>, decoded: &[u8]) {
        let Some(fingerprint) = self.fingerprint.clone() else { return };
        let cache = self.cache;
        let max_bytes = cache.max_bytes();
        let reserved = cache.change(|segments| segments.reserve(decoded.len(), max_bytes));
        let Some((mut memory, segment)) = reserved else { return };
        memory.copy_from_slice(decoded);
        let (key, entry) = (self.key(stored), Entry { fingerprint, decoded: memory.freeze() });
        cache.change(|segments| segments.insert(key, entry, segment, max_bytes));
        cache.with_history(|all| all.admission.note_kept(self.array, decoded.len() as u64));
    }
}
