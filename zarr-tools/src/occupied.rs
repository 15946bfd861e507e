//! Finds the regions of an array that can hold anything but the fill value, so that work on a
//! sparse array costs what is stored.

use std::collections::{BTreeMap, BTreeSet};

use zarr_array::grid::{Bounds, ChunkGrid, Coordinates};
use zarr_array::values::element_count;
use zarr_array::{Array, Parallel, Result, raw};

use crate::blocks::volume;
use crate::contents::Stored;

/// A region is dense if at least one element in so many may be stored.
const DENSE: u64 = 4;
/// A region of this many elements is not worth cutting further.
const FEW_ELEMENTS: u64 = 1 << 16;
/// The index of a shard of more elements than this is read, if the shard is far too small for them.
const LARGE_SHARD: u64 = 1 << 22;

/// Regions to work through, each within one block.
pub(crate) struct Regions<'a> {
    pub count: u64,
    pub all: Box<dyn Iterator<Item = Bounds> + Send + 'a>,
}

impl<'a> Regions<'a> {
    pub fn every(blocks: &'a ChunkGrid) -> Self {
        let all = Box::new(blocks.chunks().map(|block| block.bounds));
        Self { count: element_count(&blocks.chunk_counts()), all }
    }

    pub fn of(regions: Vec<Bounds>) -> Self {
        Self { count: regions.len() as u64, all: Box::new(regions.into_iter()) }
    }

    /// Regions that hold all of `boxes`, and are made of whole chunks of `units` as far as their
    /// block allows.
    pub fn around(boxes: &[Bounds], blocks: &ChunkGrid, units: &ChunkGrid) -> Result<Self> {
        let stored = boxes.iter().map(volume).fold(0, u64::saturating_add);
        if stored.saturating_mul(DENSE) >= element_count(blocks.shape()) {
            let mut touched = BTreeSet::new();
            for bounds in boxes {
                touched.extend(blocks.chunks_in(bounds.clone())?.map(|block| block.coordinates));
            }
            return Ok(Self::of(touched.iter().map(|block| blocks.bounds_of(block)).collect()));
        }
        let mut by_block = BTreeMap::<Coordinates, Vec<Bounds>>::new();
        for bounds in boxes {
            for block in blocks.chunks_in(rounded_out(bounds, units))? {
                by_block.entry(block.coordinates).or_default().push(block.bounds);
            }
        }
        let mut regions = Vec::new();
        for mut boxes in by_block.into_values() {
            boxes.sort_unstable_by(|a, b| corners(a).cmp(corners(b)));
            boxes.dedup();
            cover(boxes, units, &mut regions);
        }
        Ok(Self::of(regions))
    }
}

fn corners(bounds: &Bounds) -> impl Iterator<Item = (u64, u64)> {
    bounds.iter().map(|range| (range.start, range.end))
}

fn rounded_out(bounds: &Bounds, units: &ChunkGrid) -> Bounds {
    let axes = bounds.iter().zip(units.dimensions()).zip(units.shape());
    let round = axes.map(|((range, dimension), &length)| {
        let start = dimension.chunk_start(dimension.chunk_at(range.start));
        start..dimension.chunk_start(dimension.chunk_count(range.end)).min(length)
    });
    round.collect()
}

/// Halves the hull of `boxes` until its parts are dense.
fn cover(boxes: Vec<Bounds>, units: &ChunkGrid, regions: &mut Vec<Bounds>) {
    let Some(mut hull) = boxes.first().cloned() else { return };
    for (axis, range) in boxes.iter().flat_map(|bounds| bounds.iter().enumerate()) {
        hull[axis] = hull[axis].start.min(range.start)..hull[axis].end.max(range.end);
    }
    let unit_numbers = |axis: usize| {
        let dimension = &units.dimensions()[axis];
        dimension.chunk_at(hull[axis].start)..dimension.chunk_count(hull[axis].end)
    };
    let widths =
        (0..hull.len()).map(|axis| (unit_numbers(axis).end - unit_numbers(axis).start, axis));
    let stored = boxes.iter().map(volume).fold(0, u64::saturating_add);
    let is_dense = volume(&hull) <= FEW_ELEMENTS.max(stored.saturating_mul(DENSE));
    let Some((width @ 2.., axis)) = widths.max().filter(|_| !is_dense) else {
        return regions.push(hull);
    };

    let middle = units.dimensions()[axis].chunk_start(unit_numbers(axis).start + width / 2);
    for half in [hull[axis].start..middle, middle..hull[axis].end] {
        let clipped = boxes.iter().cloned().filter_map(|mut bounds| {
            bounds[axis] = bounds[axis].start.max(half.start)..bounds[axis].end.min(half.end);
            (!bounds[axis].is_empty()).then_some(bounds)
        });
        cover(clipped.collect(), units, regions);
    }
}

/// The bounds of the `stored` objects of `array`, or of the inner chunks in a nearly empty shard.
pub(crate) fn boxes(array: &Array, stored: &[Stored]) -> Result<Vec<Bounds>> {
    let mut boxes = Vec::new();
    let mut sparse_shards = Vec::new();
    for (chunk, size) in stored {
        let bounds = array.grid().bounds_of(chunk);
        if raw::layout(array).is_bare_shard()
            && volume(&bounds) > LARGE_SHARD.max(size.saturating_mul(16))
        {
            sparse_shards.push(chunk);
        } else {
            boxes.push(bounds);
        }
    }
    let tasks = Parallel::on(&[array.location()]);
    boxes.extend(
        tasks.map(sparse_shards, |_| 0, |at| inner_boxes(array, at))?.into_iter().flatten(),
    );
    Ok(boxes)
}

/// The same for those objects that reach into `wanted`.
pub(crate) fn boxes_within(
    array: &Array,
    stored: &[Stored],
    wanted: &Bounds,
) -> Result<Vec<Bounds>> {
    let is_wanted = |(chunk, _): &&Stored| {
        let mut axes = array.grid().bounds_of(chunk).into_iter().zip(wanted);
        axes.all(|(ours, theirs)| ours.start < theirs.end && theirs.start < ours.end)
    };
    boxes(array, &Vec::from_iter(stored.iter().filter(is_wanted).cloned()))
}

fn inner_boxes(array: &Array, object: &[u64]) -> Result<Vec<Bounds>> {
    let Some(shard) = raw::open_shard(array, object)? else { return Ok(Vec::new()) };
    let inner = raw::layout(array).inner_shape().unwrap_or_default();
    let whole = array.grid().bounds_of(object);
    let mut boxes = Vec::new();
    // A damaged entry counts as stored, so that reading it reports the damage.
    for (chunk, _) in shard.index.entries().filter(|(_, entry)| !matches!(entry, Ok(None))) {
        let mut bounds = whole.clone();
        for (axis, range) in bounds.iter_mut().enumerate() {
            range.start += chunk[axis] * inner[axis];
            range.end = range.end.min(range.start + inner[axis]);
        }
        if !bounds.iter().any(|range| range.is_empty()) {
            boxes.push(bounds);
        }
    }
    Ok(boxes)
}
