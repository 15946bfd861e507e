//! Cuts an array into blocks that fit in memory and follow its chunks.

use std::collections::BTreeSet;
use std::ops::Range;

use zarr_grid::{ChunkGrid, Coordinates, Edges, Run};
use zarr_index::Selection;

use super::stored_chunks;
use crate::data::element_count;
use crate::{Array, Result};

pub(super) fn ranges(grid: &ChunkGrid, chunk: &[u64]) -> Vec<Range<u64>> {
    let spec = grid.chunk(chunk);
    spec.origin.iter().zip(&spec.visible).map(|(&start, length)| start..start + length).collect()
}

pub(super) fn is_within(grid: &ChunkGrid, chunk: &[u64], region: &[Range<u64>]) -> bool {
    let mut axes = ranges(grid, chunk).into_iter().zip(region);
    axes.all(|(ours, theirs)| theirs.start <= ours.start && ours.end <= theirs.end)
}

/// The chunks of `grid` that hold part of `region`.
pub(super) fn touched(
    grid: &ChunkGrid,
    region: Vec<Range<u64>>,
) -> Result<impl Iterator<Item = Coordinates> + use<>> {
    let split = Selection::axes(region).resolve(grid)?.into_part().split(grid.dimensions())?;
    Ok((0..split.len()).map(move |nth| split.chunk(nth)))
}

/// The chunks of `grid` that can hold anything but the fill value of one of `arrays`.
pub(super) fn occupied(grid: &ChunkGrid, arrays: &[&Array]) -> Result<Vec<Coordinates>> {
    let mut found = BTreeSet::new();
    for array in arrays {
        match stored_chunks(array)? {
            Some(stored) => stored.iter().try_for_each(|(chunk, _)| {
                touched(grid, ranges(array.grid(), chunk)).map(|chunks| found.extend(chunks))
            })?,
            None => return every(grid),
        }
    }
    Ok(found.into_iter().collect())
}

pub(super) fn every(grid: &ChunkGrid) -> Result<Vec<Coordinates>> {
    Ok(touched(grid, Vec::new())?.collect())
}

fn clipped(shape: impl IntoIterator<Item = u64>, array: &Array) -> Vec<u64> {
    shape
        .into_iter()
        .zip(array.shape())
        .map(|(length, &extent)| length.min(extent).max(1))
        .collect()
}

/// The largest stored object.
pub(super) fn object_shape(array: &Array) -> Vec<u64> {
    clipped(array.metadata().grid.axes.iter().map(|edges| edges.sizes().max().unwrap_or(1)), array)
}

/// The largest piece that is decoded at once.
pub(super) fn chunk_shape(array: &Array) -> Vec<u64> {
    array
        .state
        .layout
        .inner_shape()
        .map_or_else(|| object_shape(array), |inner| clipped(inner, array))
}

/// A multiple of `unit` with at most `elements`, or `unit` itself. It grows first to span `other`,
/// so that those chunks are read seldom, and then along the last axes.
pub(super) fn block_shape(unit: &[u64], other: &[u64], extent: &[u64], elements: u64) -> Vec<u64> {
    let mut block = unit.to_vec();
    for goal in [other, extent] {
        for axis in (0..block.len()).rev() {
            let room = elements / (element_count(&block) / block[axis]).max(1);
            block[axis] = block[axis]
                .max(goal[axis].div_ceil(unit[axis]).min(room / unit[axis]) * unit[axis]);
        }
    }
    block
}

/// A grid of blocks of at most `block`, whose edges are edges of the array's objects, or of their
/// inner chunks where a block is smaller than an object.
pub(super) fn aligned(array: &Array, block: &[u64]) -> Result<ChunkGrid> {
    let inner = chunk_shape(array);
    let axes = array.metadata().grid.axes.iter().enumerate().map(|(axis, edges)| {
        let (dimension, extent, most) =
            (&array.grid().dimensions()[axis], array.shape()[axis], block[axis]);
        if !matches!(edges, Edges::Runs(_)) || most >= extent {
            return Edges::Fixed(most);
        }
        let ends = std::iter::successors(Some(0), |&start| {
            let edge = dimension.chunk_start(dimension.chunk_at(extent.min(start + most)));
            (start < extent).then_some(if start + most >= extent {
                extent
            } else if edge > start {
                edge
            } else {
                start + most / inner[axis] * inner[axis]
            })
        });
        let ends: Vec<u64> = ends.collect();
        Edges::Runs(Run::merge(
            ends.windows(2).map(|pair| Run { size: pair[1] - pair[0], count: 1 }),
        ))
    });
    Ok(ChunkGrid::from_edges(array.shape(), &axes.collect::<Vec<_>>())?)
}
