//! Lets work on the values of a view cost what is stored.

use std::collections::BTreeSet;

use zarr_array::grid::{Bounds, ChunkGrid, Coordinates};
use zarr_array::meta::OddPart;
use zarr_array::{Array, IntoLocation, Parallel, Result, Values, raw};
use zarr_view::View;

use crate::blocks::volume;
use crate::contents::contents;
use crate::{occupied, require, with_progress};

/// Boxes outside which `view` reads as its fill value. Those of a stored array do not overlap. Where
/// that cannot be known, as in a store that cannot list, a box is the whole array.
///
/// # Errors
///
/// [`Error::Stale`](zarr_array::Error::Stale) if an array is no longer the one that was opened, and
/// [`Error::Chunk`](zarr_array::Error::Chunk) for a damaged shard index.
pub fn stored_boxes(view: &View) -> Result<Vec<Bounds>> {
    view.occupied(boxes_within)
}

fn boxes_within(array: &Array, wanted: &Bounds) -> Result<Vec<Bounds>> {
    // Reading an absent chunk is then an error, which must not be skipped.
    if array.location().options().require_chunks || require(array, OddPart::FillValue).is_err() {
        return Ok(vec![wanted.clone()]);
    }
    let Some(stored) = contents(array)?.chunks else { return Ok(vec![wanted.clone()]) };
    // Nor may the chunks of an array that was deleted, shrunk or replaced count as absent.
    raw::check_current(array)?;
    occupied::boxes_within(array, &stored, wanted)
}

/// The chunks of `grid` that `boxes` reach into, each once.
pub(crate) fn chunks_around<'a>(
    grid: &'a ChunkGrid,
    boxes: &[Bounds],
    may_overlap: bool,
) -> Result<Box<dyn Iterator<Item = Coordinates> + Send + 'a>> {
    let chunks = boxes.iter().map(|bounds| grid.chunks_in(bounds.clone()));
    let chunks = chunks.collect::<Result<Vec<_>, _>>()?.into_iter().flatten();
    let chunks = chunks.map(|chunk| chunk.coordinates);
    Ok(match may_overlap && boxes.len() > 1 {
        true => Box::new(BTreeSet::from_iter(chunks).into_iter()),
        false => Box::new(chunks),
    })
}

/// Calls `function` with the bounds and the values of each of the view's [blocks](View::chunk_shape)
/// that the [`stored_boxes`] reach into, on several threads. All other elements are the fill value.
/// `extra` is the memory that `function` takes for one block.
///
/// # Errors
///
/// Those of `stored_boxes`, of [`View::read`] and of `function`.
pub fn for_each_stored(
    view: &View,
    extra: u64,
    function: impl Fn(&Bounds, Values) -> Result<()> + Sync,
) -> Result<()> {
    let grid = ChunkGrid::from_edges(view.shape(), view.chunk_shape())?;
    let boxes = stored_boxes(view)?;
    let chunks = || chunks_around(&grid, &boxes, view.as_stored().is_none());
    let bytes = |chunk: &Coordinates| view.bytes_of(&[volume(&grid.bounds_of(chunk))]);
    let location = view.into_location()?;
    with_progress(|progress| {
        progress.expect(chunks()?.map(|chunk| bytes(&chunk)).fold(0, u64::saturating_add));
        let visit = |chunk: Coordinates| {
            let bounds = grid.bounds_of(&chunk);
            function(&bounds, view.read_box(&bounds, &location.options().threads, None)?)?;
            progress.advance(bytes(&chunk));
            Ok(())
        };
        Parallel::on(&[&location]).for_each(chunks()?, |it| bytes(it).saturating_add(extra), visit)
    })
}
