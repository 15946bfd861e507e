//! How long a chunk holds the locks that all threads share. All of each operation is timed, on one
//! thread, which is more than the time under its lock.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use zarr_array::grid::Coordinates;
use zarr_array::shard::DecodedChunks;
use zarr_array::store::{ByteRange, MemoryStore, Store};
use zarr_array::{Array, DataType, raw};
use zarr_memory::{Budget, CacheScope, Caching, ChunkCache, IndexCache, ObjectCache, OpenShard};

use crate::Result;

const CALLS: u32 = 4096;

/// The least of several rounds, since other programs only add to it.
fn time<T>(operation: impl Fn(u64) -> T) -> Duration {
    let round = |_| {
        let start = Instant::now();
        (0..CALLS).for_each(|nth| _ = black_box(operation(nth.into())));
        start.elapsed() / CALLS
    };
    (0..20).map(round).fold(Duration::MAX, Duration::min)
}

/// Each operation's name and time. It fails if a cache does not keep what it is given.
pub fn measure() -> Result<[(&'static str, Duration); 5]> {
    let store = &MemoryStore::default();
    let builder = Array::builder([2], DataType::UInt8).chunks([1]).shards([2]).compressors([]);
    let array = builder.create_from(store, 1_u8)?;
    let stored = store.get("c/0", ByteRange::ALL, None)?.ok_or("the shard is absent")?;
    let object = &Coordinates::from(&[0][..]);

    let step = raw::layout(&array).index_step(&[2])?;
    let index = step.parse_index(&stored.bytes[2..], stored.size)?;
    let (version, size) = (stored.version.clone(), stored.size);
    let indexes = CacheScope::new(&IndexCache::default(), false);
    indexes.insert(object, &Arc::new(OpenShard { version, may_change_unseen: false, size, index }));
    indexes.get(object).ok_or("the index was not kept")?;

    let (cache, caching) = (&ChunkCache::new(256 << 20), Caching::OnReuse);
    let chunks =
        ObjectCache { cache, store, array: 0, object, shape: &[2], caching, fingerprint: None };
    let chunks = chunks.at(stored.version.as_ref()).ok_or("the shard has no fingerprint")?;
    let missed = time(|nth| (chunks.get(&(0..nth)), chunks.note_use(&(0..nth), 64)));
    let kept = time(|nth| chunks.keep(&(0..nth), &[0; 64]));
    chunks.get(&(0..1)).ok_or("the chunk was not kept")?;

    let share = Budget::new(1 << 30).share();
    Ok([
        ("Find a shard's index, beside other readers", time(|_| indexes.get(object))),
        ("Find a decoded chunk, beside other readers", time(|nth| chunks.get(&(0..nth)))),
        ("Miss a decoded chunk", missed),
        ("Keep a decoded chunk", kept),
        ("Take from a budget and give back", time(|_| pollster::block_on(share.take(1)))),
    ])
}
