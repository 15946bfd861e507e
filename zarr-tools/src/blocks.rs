//! Cuts an array into blocks that fit in memory and follow its chunks.

use zarr_array::grid::{Bounds, ChunkGrid, Edges, Run};
use zarr_array::values::element_count;
use zarr_array::{Array, Result, raw};

pub(crate) fn volume(region: &Bounds) -> u64 {
    region.iter().map(|range| range.end - range.start).fold(1, u64::saturating_mul)
}

pub(crate) fn is_within(grid: &ChunkGrid, chunk: &[u64], region: &Bounds) -> bool {
    let mut axes = grid.bounds_of(chunk).into_iter().zip(region);
    axes.all(|(ours, theirs)| theirs.start <= ours.start && ours.end <= theirs.end)
}

pub(crate) fn clipped(shape: impl IntoIterator<Item = u64>, array: &Array) -> Vec<u64> {
    let axes = shape.into_iter().zip(array.shape());
    axes.map(|(length, &extent)| length.min(extent).max(1)).collect()
}

/// The largest stored object.
pub(crate) fn object_shape(array: &Array) -> Vec<u64> {
    clipped(array.metadata().grid.axes.iter().map(|edges| edges.sizes().max().unwrap_or(1)), array)
}

/// The largest piece that is decoded at once.
pub(crate) fn chunk_shape(array: &Array) -> Vec<u64> {
    raw::layout(array)
        .inner_shape()
        .map_or_else(|| object_shape(array), |inner| clipped(inner, array))
}

/// A multiple of `unit` with at most `elements`, or `unit` itself. It grows first to span `other`,
/// so that those chunks are read seldom, and then along the last axes.
pub(crate) fn block_shape(unit: &[u64], other: &[u64], extent: &[u64], elements: u64) -> Vec<u64> {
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

/// About how often each chunk of `source` is decoded, if an array of `extent` is read in blocks.
pub(crate) fn reads_of_a_chunk(source: &Array, extent: &[u64], block: &[u64]) -> f64 {
    fn gcd(a: u64, b: u64) -> u64 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    let chunk = chunk_shape(source);
    let along = |axis: usize| {
        // A selection may begin anywhere in a chunk.
        let is_regular = source.shape()[axis] == extent[axis]
            && matches!(source.metadata().grid.axes[axis], Edges::Fixed(_));
        let common = if is_regular { gcd(chunk[axis], block[axis]) } else { 1 };
        1.0 + (chunk[axis] - common) as f64 / block[axis] as f64
    };
    (0..block.len()).filter(|&axis| block[axis] < extent[axis]).map(along).product()
}

/// Cuts `shape` into equal pieces of at most `elements`, as far as its lengths have small factors.
/// The last axes stay whole the longest.
pub(crate) fn divided(mut shape: Vec<u64>, elements: u64) -> Vec<u64> {
    for axis in 0..shape.len() {
        while element_count(&shape) > elements.max(1)
            && let Some(factor) = (2..32).find(|&factor| shape[axis].is_multiple_of(factor))
        {
            shape[axis] /= factor;
        }
    }
    shape
}

/// A grid of blocks of at most `block`, whose edges are edges of the array's objects, or of their
/// inner chunks where a block is smaller than an object.
pub(crate) fn aligned(array: &Array, block: &[u64]) -> Result<ChunkGrid> {
    let inner = chunk_shape(array);
    let axes = (0..block.len()).map(|axis| aligned_edges(array, axis, block[axis], inner[axis]));
    Ok(ChunkGrid::from_edges(array.shape(), &Vec::from_iter(axes))?)
}

fn aligned_edges(array: &Array, axis: usize, most: u64, inner: u64) -> Edges {
    let extent = array.shape()[axis];
    if matches!(array.metadata().grid.axes[axis], Edges::Fixed(_)) || most >= extent {
        return Edges::Fixed(most);
    }
    let dimension = &array.grid().dimensions()[axis];
    let mut start = 0;
    let next_block = || {
        let left = Some(extent - start).filter(|&left| left > 0)?;
        let size = match dimension.chunk_start(dimension.chunk_at(start + most.min(left))) {
            _ if left <= most => left,
            edge if edge > start => edge - start,
            _ => most / inner * inner,
        };
        start += size;
        Some(Run { size, count: 1 })
    };
    Edges::Runs(Run::merge(std::iter::from_fn(next_block)))
}
