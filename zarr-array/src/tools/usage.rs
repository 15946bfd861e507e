//! What an array takes in its store.

use std::ops::Range;

use zarr_index::Part;
use zarr_shard::Start;

use crate::data::element_count;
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
    let chunks =
        super::stored_chunks(array)?.ok_or(zarr_store::Error::Unsupported("list its keys"))?;
    Ok(Usage {
        objects: chunks.len() as u64,
        possible_objects: element_count(&array.grid().chunk_counts()),
        stored_bytes: chunks.iter().map(|(_, size)| size).sum(),
        decoded_bytes: array.data_type().size().map(|_| super::size_of(array)),
    })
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
    let chunk = super::chunk_at(array, name).ok_or_else(|| {
        Error::Invalid(format!("{key:?} is not the key of a chunk of this array"))
    })?;
    let (shape, failed) = (array.grid().chunk(&chunk).shape, |cause| Error::chunk(&key, cause));
    let Start::Index(step) =
        array.state.layout.start(&shape, &Part::whole(&shape)).map_err(failed)?
    else {
        return Err(Error::Invalid("the array has no shards whose index can be read alone".into()));
    };
    let fetched = array.location().store().get(&key, crate::read::index_range(&step), None)?;
    let fetched = fetched.ok_or_else(|| failed(zarr_shard::Error::Missing))?;
    let index = step.decode(&fetched.bytes, fetched.size).map_err(failed)?;
    Ok(index.entries().map(|(chunk, bytes)| ShardEntry { chunk: chunk.to_vec(), bytes }).collect())
}
