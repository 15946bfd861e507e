//! The array of a history. It has rows and columns of cells, and each cell is one or many elements.

use fastrand::Rng;
use zarr_store::MemoryStore;

use crate::{
    Array, ChunkCache, CodecSpec, DataType, Group, IndexCache, Location, Threads, ZarrFormat,
};

pub const PATH: &str = "a";

/// With one thread and no caches.
pub fn plainly(location: Location) -> Location {
    location.with_options(|options| {
        options.threads = Threads::new(1);
        options.cache = IndexCache::new(0, 0);
        options.chunk_cache = ChunkCache::new(0);
    })
}

pub fn create_array(rng: &mut Rng) -> MemoryStore {
    let store = MemoryStore::default();
    let root = plainly(Location::new(store.clone()));
    let kind = rng.u8(..10);
    // Smaller chunks are not cached.
    let depth = if kind == 0 { 256 } else { 1 };
    let shape = [rng.u64(..6), rng.u64(1..5), depth];
    let plain = Array::builder(shape, DataType::UInt32).chunks([2, 2, depth]).compressors([]);
    let builder = match kind {
        0 => plain.compressors([CodecSpec::new("crc32c")]),
        1 | 2 => plain.zarr_format(ZarrFormat::V2),
        3..=5 => plain.shards([4, 4, 1]),
        #[cfg(feature = "rectilinear")]
        6 => plain.chunks_along(0, crate::VaryingDimension::new([shape[0] + 1]).unwrap()),
        _ => plain.chunks([rng.u64(1..4), 3, 1]),
    };
    let array = builder.create(root.join(PATH).unwrap()).unwrap();
    array.write(.., rng.u32(..2)).unwrap();
    if rng.u8(..3) == 0 {
        Group::open(root).unwrap().consolidate().unwrap();
    }
    store
}
