//! The arrays of a history. They have rows and columns of cells, and each cell is one or many elements.

use std::iter::repeat_n;

use fastrand::Rng;
use zarr_store::MemoryStore;

use crate::{
    Array, ArrayBuilder, ChunkCache, CodecSpec, DataType, Group, GroupMetadata, IndexCache,
    Location, Result, Threads, Values, ZarrFormat, s,
};

/// With one thread and no caches.
pub fn plainly(location: Location) -> Location {
    location.with_options(|options| {
        options.threads = Threads::new(1);
        options.cache = IndexCache::new(0, 0);
        options.chunk_cache = ChunkCache::new(0);
    })
}

pub fn create_root(rng: &mut Rng, contents: &MemoryStore) -> Group {
    let format = if rng.u8(..5) == 0 { ZarrFormat::V2 } else { ZarrFormat::V3 };
    let root = plainly(Location::new(contents.clone()));
    let mut root = Group::create_with(root, GroupMetadata::new(format)).unwrap();
    if rng.u8(..3) == 0 {
        root.consolidate().unwrap();
    }
    root
}

/// A member of `root`, in one of several layouts.
pub fn builder(rng: &mut Rng, root: &Group, rows: u64) -> ArrayBuilder {
    let kind = if root.metadata().zarr_format == ZarrFormat::V2 { 1 } else { rng.u8(..8) };
    // Smaller chunks are not cached.
    let depth = if kind == 0 { 256 } else { 1 };
    let shape = [rows, rng.u64(1..5), depth];
    let plain = Array::builder(shape, DataType::UInt32).chunks([2, 2, depth]).compressors([]);
    match kind {
        0 => plain.compressors([CodecSpec::new("crc32c")]),
        1 => plain,
        2..=4 => plain.shards([4, 4, 1]),
        #[cfg(feature = "rectilinear")]
        5 => plain.chunks_along(0, crate::VaryingDimension::new([rows + 1]).unwrap()),
        _ => plain.chunks([rng.u64(1..4), 3, 1]),
    }
}

/// The shape in the group's consolidated metadata, if there is any.
pub fn consolidated_shape(root: &Location, name: &str) -> Result<Option<[u64; 2]>> {
    let group = Group::open(root.clone().with_options(|it| it.use_consolidated = Some(true)))?;
    let copy = group.is_consolidated().then(|| group.array(name)).transpose()?;
    Ok(copy.map(|copy| [copy.shape()[0], copy.shape()[1]]))
}

/// Whole rows for `array`, each with one value throughout.
pub fn rows_for(array: &Array, rows: &[u32]) -> Values {
    let &[_, columns, depth] = array.shape() else { unreachable!("it has three axes") };
    let elements = rows.iter().flat_map(|&row| repeat_n(row, (columns * depth) as usize));
    let shape = [rows.len() as u64, columns, depth];
    Values::new(DataType::UInt32, &shape, Vec::from_iter(elements)).unwrap()
}

/// The value of each row, or 0 for one that has several.
pub fn rows_of(array: &Array) -> Result<Vec<u32>> {
    let cells: Vec<u32> = array.read(s![.., .., 0])?;
    let value = |row: &[u32]| if row.iter().all(|&cell| cell == row[0]) { row[0] } else { 0 };
    Ok(cells.chunks(array.shape()[1] as usize).map(value).collect())
}
