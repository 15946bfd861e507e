//! What an array takes in its store.

use std::ops::Range;

use super::contents::{Listing, chunk_at};
use crate::driver::{self, Io, Tasks};
use crate::read::byte_range;
use crate::values::element_count;
use crate::{Array, Error, Result};

/// The stored objects of an array, beside what it could hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The chunks, or the shards, that are stored.
    pub objects: u64,
    /// How many there would be with none left out.
    pub possible_objects: u64,
    /// Their bytes.
    pub stored_bytes: u64,
    /// The bytes of the array's elements in memory, unless they vary in length.
    pub decoded_bytes: Option<u64>,
}

/// Lists the array's objects and adds them up.
pub fn usage(array: &Array) -> Result<Usage> {
    driver::run(array.location(), async |io| add_up(io, array).await)
}

/// The [`usage`] of each of several arrays, whose listings are under way together.
pub fn usages(arrays: &[&Array]) -> Result<Vec<Usage>> {
    if arrays.is_empty() {
        return Ok(Vec::new());
    }
    let locations = Vec::from_iter(arrays.iter().map(|array| array.location()));
    driver::run_with(&locations, async |io| {
        io.map(Tasks::of_requests(arrays.len()), |io, nth| add_up(io, arrays[nth])).await
    })
}

async fn add_up(io: Io<'_>, array: &Array) -> Result<Usage> {
    let listing = Listing::begin(io, array).await?;
    let mut listing = listing.ok_or(zarr_store::Error::Unsupported("list its keys"))?;
    let mut usage = Usage {
        objects: 0,
        possible_objects: element_count(&array.grid().chunk_counts()),
        stored_bytes: 0,
        decoded_bytes: array.data_type().size().map(|_| super::size_of(array)),
    };
    while let Some(chunks) = listing.next_chunks(io).await? {
        usage.objects += chunks.len() as u64;
        usage.stored_bytes =
            chunks.iter().fold(usage.stored_bytes, |sum, (_, size)| sum.saturating_add(*size));
    }
    Ok(usage)
}

/// One entry of a shard's index.
#[derive(Debug)]
#[non_exhaustive]
pub struct ShardEntry {
    /// The inner chunk's coordinates in the shard.
    pub chunk: Vec<u64>,
    /// Its bytes in the shard, `None` if it is absent, or what is wrong with the entry.
    pub bytes: Result<Option<Range<u64>>, zarr_shard::Error>,
}

/// The outermost index of the shard at `key`, which is relative to the array, such as `c/0/1`.
pub fn shard_entries(array: &Array, key: &str) -> Result<Vec<ShardEntry>> {
    let name = key.trim_matches('/');
    let key = array.location().key(name);
    let chunk = chunk_at(array, name).ok_or_else(|| {
        Error::Invalid(format!("{key:?} is not the key of a chunk of this array"))
    })?;
    let failed = |cause| Error::chunk(&key, cause);
    let step = array.state.layout.index_step(&array.grid().chunk(&chunk).shape);
    let step = step.map_err(|_| {
        Error::Invalid("the array has no shards whose index can be read alone".into())
    })?;
    let location = array.location();
    let fetched = driver::run(location, async |io| {
        io.get(location, &key, byte_range(step.need()), None).await
    })?;
    let fetched = fetched.ok_or_else(|| failed(zarr_shard::Error::Missing))?;
    let index = step.parse_index(&fetched.bytes, fetched.size).map_err(failed)?;
    Ok(index.entries().map(|(chunk, bytes)| ShardEntry { chunk: chunk.to_vec(), bytes }).collect())
}
