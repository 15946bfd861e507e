//! Cuts a box of an array into blocks that fit into memory, and that end with its stored objects
//! where they can, so that each of those is written once.

use std::ops::Range;

use zarr_array::Array;
use zarr_array::grid::Edges;
use zarr_array::values::element_count;

pub(super) type Block = Vec<Range<u64>>;

pub(super) fn shape_of(block: &[Range<u64>]) -> Vec<u64> {
    block.iter().map(|range| range.end - range.start).collect()
}

/// The cells in one step along `axis`.
pub(super) fn cells_across(lengths: &[u64], axis: usize) -> u64 {
    element_count(&lengths[..axis]).saturating_mul(element_count(&lengths[axis + 1..])).max(1)
}

/// Blocks of up to `cells`, or of one chunk, since that is encoded whole anyway.
pub(super) fn cut(array: &Array, region: &[Range<u64>], cells: u64) -> Vec<Block> {
    let whole = shape_of(region);
    let first = |edges: &[Edges]| {
        let lengths = edges.iter().map(|edges| edges.sizes().next().unwrap_or(1));
        Vec::from_iter(lengths.zip(&whole).map(|(length, &most)| length.min(most)))
    };
    let object = first(&array.metadata().grid.axes);
    let mut lengths =
        if element_count(&object) <= cells { object } else { first(&array.chunk_shape()) };
    for axis in (0..whole.len()).rev() {
        lengths[axis] = (cells / cells_across(&lengths, axis)).max(lengths[axis]).min(whole[axis]);
    }
    with_lengths(array, region, &lengths)
}

/// Blocks of up to `cells` that are cut along `axis` alone.
pub(super) fn slabs(array: &Array, region: &[Range<u64>], axis: usize, cells: u64) -> Vec<Block> {
    let mut lengths = shape_of(region);
    lengths[axis] = cells / cells_across(&lengths, axis);
    with_lengths(array, region, &lengths)
}

fn with_lengths(array: &Array, region: &[Range<u64>], lengths: &[u64]) -> Vec<Block> {
    let mut blocks = vec![Block::new()];
    for (axis, (range, &most)) in region.iter().zip(lengths).enumerate() {
        let pieces = pieces(array, axis, range.clone(), most.max(1));
        let longer = |block: &Block| {
            Vec::from_iter(
                pieces.iter().map(|piece| [&block[..], std::slice::from_ref(piece)].concat()),
            )
        };
        blocks = blocks.iter().flat_map(longer).collect();
    }
    blocks
}

fn pieces(array: &Array, axis: usize, mut rest: Range<u64>, most: u64) -> Vec<Range<u64>> {
    let remembered = array.remembered_dimension(axis).ok().flatten();
    let dimension = remembered.as_ref().unwrap_or(&array.grid().dimensions()[axis]);
    let mut pieces = Vec::new();
    while !rest.is_empty() {
        let mut end = rest.start.saturating_add(most).min(rest.end);
        if end < rest.end && dimension.end().is_none_or(|last| end < last) {
            let edge = dimension.chunk_start(dimension.chunk_at(end));
            end = if edge > rest.start { edge } else { end };
        }
        pieces.push(rest.start..end);
        rest.start = end;
    }
    pieces
}
