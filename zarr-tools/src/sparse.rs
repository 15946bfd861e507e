//! Lets work on an array's values cost what is stored.

use zarr_array::grid::{Bounds, ChunkGrid};
use zarr_array::meta::OddPart;
use zarr_array::{Array, Error, Parallel, Result, Selection, Values, raw};

use crate::blocks::{chunk_shape, volume};
use crate::contents::contents;
use crate::{bytes_of, occupied, require, with_progress};

/// Boxes that do not overlap, and outside which `array` reads as its fill value. Where that cannot
/// be known, as in a store that cannot list, the one box is the whole array.
///
/// # Errors
///
/// [`Error::Stale`] if the array is no longer the one that was opened, and [`Error::Chunk`] for a
/// damaged shard index.
pub fn stored_boxes(array: &Array) -> Result<Vec<Bounds>> {
    let whole = || Ok(vec![array.shape().iter().map(|&length| 0..length).collect()]);
    // Reading an absent chunk is then an error, which must not be skipped.
    if array.location().options().require_chunks || require(array, OddPart::FillValue).is_err() {
        return whole();
    }
    let Some(stored) = contents(array)?.chunks else { return whole() };
    // Nor may the chunks of an array that was deleted, shrunk or replaced count as absent.
    raw::check_current(array)?;
    occupied::boxes(array, &stored)
}

/// Calls `function` with the values of each chunk within the [`stored_boxes`], on several threads.
/// Returns the number of all other elements, which are the fill value.
///
/// # Errors
///
/// Those of `stored_boxes` and of [`Array::read`], and [`Error::Limit`] if that number may not fit.
pub fn for_each_stored(array: &Array, function: impl Fn(Values) + Sync) -> Result<u64> {
    let Some(elements) = array.shape().iter().try_fold(1_u64, |all, &more| all.checked_mul(more))
    else {
        return Err(Error::Limit("the array has more than 2^64-1 elements".into()));
    };
    let chunks = ChunkGrid::from_edges(array.shape(), &array.chunk_shape())?;
    let boxes = stored_boxes(array)?;
    let present = boxes.iter().map(volume).sum::<u64>();
    let parts = boxes.into_iter().map(|bounds| chunks.chunks_in(bounds));
    let parts = parts.collect::<Result<Vec<_>, _>>()?.into_iter().flatten();
    let location = array.location();
    let chunk_size = bytes_of(array, &chunk_shape(array));
    with_progress(|progress| {
        progress.expect(bytes_of(array, &[present]));
        Parallel::on(&[location]).for_each(
            parts,
            |_| chunk_size,
            |chunk| {
                let bytes = bytes_of(array, &[volume(&chunk.bounds)]);
                let selection = Selection::axes(chunk.bounds);
                function(raw::read_uncached(array, &selection, &location.options().threads, None)?);
                progress.advance(bytes);
                Ok(())
            },
        )
    })?;
    Ok(elements - present)
}
