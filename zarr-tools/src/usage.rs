//! What an array takes in its store.

use std::ops::Range;

use zarr_array::values::element_count;
use zarr_array::{Array, Error, Parallel, Result, raw, shard};
use zarr_view::View;

use crate::contents::{Listing, chunk_at};
use crate::{damaged, size_of};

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

/// Lists the objects of each array, side by side, and adds them up. Those of a view are all objects
/// of the arrays that it is made of.
///
/// # Errors
///
/// [`Unlistable`](zarr_array::store::Error::Unlistable) in a store that cannot list.
pub fn usage(arrays: &[&Array]) -> Result<Vec<Usage>> {
    let locations = Vec::from_iter(arrays.iter().map(|array| array.location()));
    Parallel::on(&locations).map(arrays, |_| 0, |array| add_up(array))
}

fn add_up(array: &Array) -> Result<Usage> {
    if array.location().computed().is_some() {
        return add_up_view(array);
    }
    let listing = Listing::begin(array)?;
    let mut listing = listing.ok_or(zarr_array::store::Error::Unlistable)?;
    let mut usage = Usage {
        objects: 0,
        possible_objects: element_count(&array.grid().chunk_counts()),
        stored_bytes: 0,
        decoded_bytes: array.data_type().size().map(|_| size_of(array)),
    };
    while let Some(chunks) = listing.next_chunks()? {
        usage.objects += chunks.len() as u64;
        usage.stored_bytes =
            chunks.iter().fold(usage.stored_bytes, |sum, (_, size)| sum.saturating_add(*size));
    }
    Ok(usage)
}

fn add_up_view(array: &Array) -> Result<Usage> {
    let view = View::of(array);
    let parts = usage(&Vec::from_iter(view.sources()?.into_iter().map(|(source, _)| source)))?;
    let sum = |of: fn(&Usage) -> u64| parts.iter().map(of).fold(0, u64::saturating_add);
    Ok(Usage {
        objects: sum(|part| part.objects),
        possible_objects: sum(|part| part.possible_objects),
        stored_bytes: sum(|part| part.stored_bytes),
        decoded_bytes: array.data_type().size().map(|_| size_of(array)),
    })
}

/// One entry of a shard's index.
#[derive(Debug)]
#[non_exhaustive]
pub struct ShardEntry {
    /// The inner chunk's coordinates in the shard.
    pub chunk: Vec<u64>,
    /// Its bytes in the shard, `None` if it is absent, or what is wrong with the entry.
    pub bytes: Result<Option<Range<u64>>, zarr_array::shard::Error>,
}

/// The outermost index of the shard at `key`, which is relative to the array, such as `c/0/1`.
///
/// # Errors
///
/// [`Error::Invalid`] for any other key, [`Error::Unsupported`] unless the array has shards with no
/// codec around them, and [`Error::Chunk`] if the shard is absent or its index damaged.
pub fn shard_entries(array: &Array, key: &str) -> Result<Vec<ShardEntry>> {
    let name = key.trim_matches('/');
    let key = array.location().key(name);
    let chunk = chunk_at(array, name).ok_or_else(|| {
        Error::Invalid(format!("{key:?} is not the key of a chunk of this array"))
    })?;
    if raw::layout(array).index_step(&array.grid().chunk(&chunk).shape).is_err() {
        let problem = "the array has no shards whose index can be read alone";
        return Err(Error::Unsupported(problem.into()));
    }
    let shard = raw::open_shard(array, &chunk)?;
    let shard = shard.ok_or_else(|| damaged(array, &chunk, shard::Error::Missing))?;
    let entries = shard.index.entries();
    Ok(entries.map(|(chunk, bytes)| ShardEntry { chunk: chunk.to_vec(), bytes }).collect())
}
