//! Jobs on whole Zarr arrays and hierarchies: copy, compare, verify and measure.
//!
//! ```
//! use zarr_array::{Array, DataType, Location, store::MemoryStore};
//! use zarr_tools::{CopyOptions, CopyPlan, diff, verify};
//!
//! let [maps, series] = [(); 2].map(|()| Location::new(MemoryStore::default()));
//! let builder = Array::builder([3, 2], DataType::UInt8).chunks([1, 2]).compressors([]);
//! builder.create_from(&maps, [1_u8, 2, 3, 4, 5, 6])?;
//!
//! let mut plan = CopyPlan::new(&maps, &series, &CopyOptions::default())?;
//! plan.lay_out(|_, builder| builder.chunks([3, 1]))?;
//! plan.run()?;
//! assert_eq!(diff(&maps, &series)?, []);
//! assert!(verify(&series)?.is_empty());
//! # Ok::<(), zarr_array::Error>(())
//! ```
//!
//! A [view](zarr_view::View) goes where a location goes. Each job keeps within [`Options::memory`](zarr_array::Options::memory). A
//! [`Monitor`] shows its progress, or ends it with [`Error::Cancelled`]. Each
//! ends with [`Error::Store`] if a request fails, and says when else it does.
//! This crate uses only the public API of `zarr-array`.

#[cfg(feature = "zip")]
mod archive;
mod assign;
mod blocks;
mod contents;
mod copy;
mod diff;
mod extras;
mod members;
mod names;
mod occupied;
mod overlap;
mod sparse;
mod usage;
mod verify;

#[cfg(feature = "zip")]
pub use archive::{archive_for_copy, is_archive};
pub use assign::assign;
pub use copy::{CopyOptions, CopyPlan, copy};
pub use diff::{Difference, diff, diff_bytes};
pub use names::check_name;
pub use overlap::check_apart;
pub use sparse::{for_each_stored, stored_boxes};
pub use usage::{ShardEntry, Usage, shard_entries, usage};
pub use verify::{Finding, Problem, verify, verify_with};
use zarr_array::meta::{OddPart, Oddity};
pub use zarr_array::raw::{Member, members};
use zarr_array::{Array, Error, Location, Monitor, Result, raw, shard};

/// Runs a job that tells its own progress, in place of the calls that it makes.
fn with_progress<T>(job: impl FnOnce(&Monitor) -> Result<T>) -> Result<T> {
    let progress = Monitor::current().unwrap_or_default();
    progress.uncounted(|| job(&progress))
}

/// Divides `bytes` of progress among `count` tasks. What does not divide counts as done.
fn share_out(progress: &Monitor, bytes: u64, count: u64) -> u64 {
    let share = bytes / count.max(1);
    progress.advance(bytes - share * count);
    share
}

/// The bytes in memory of `shape` elements of `array`.
fn bytes_of(array: &Array, shape: &[u64]) -> u64 {
    raw::layout(array).decoded_size(shape)
}

fn size_of(array: &Array) -> u64 {
    bytes_of(array, array.shape())
}

fn odd(location: &Location, oddity: &Oddity) -> Error {
    Error::Odd { location: location.to_string(), oddity: oddity.clone() }
}

/// Fails if the array's metadata is odd in `part`.
fn require(array: &Array, part: OddPart) -> Result<()> {
    array.metadata().oddity(part).map_or(Ok(()), |oddity| Err(odd(array.location(), oddity)))
}

fn damaged(array: &Array, object: &[u64], cause: shard::Error) -> Error {
    Error::Chunk { key: raw::object_key(array, object), cause }
}

/// For a key that a listing gave, and that a read does not find.
fn unreadable(key: &str) -> Error {
    Error::Invalid(format!(
        "{key:?} is listed and cannot be read: it is gone, or its name is not UTF-8"
    ))
}
