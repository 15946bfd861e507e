//! Compares the values of two arrays of one shape and type.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use zarr_array::grid::order::unravel;
use zarr_array::grid::{Bounds, ChunkGrid, Edges};
use zarr_array::values::element_count;
use zarr_array::{Array, DataType, Json, Monitor, Result};
use zarr_view::View;

use super::bytes::diff_keys;
use super::metadata::has_unclear_fill;
use super::{both, memory_of_a_side, tasks};
use crate::blocks::{self, block_shape, chunk_shape};
use crate::contents::Stored;
use crate::occupied::{self, Regions};
use crate::{bytes_of, share_out, size_of, stored_boxes};

/// The values that differ.
#[derive(Default)]
struct Unequal {
    count: u64,
    /// The index and the two values of the first in C order.
    first: Option<(Vec<u64>, [Json; 2])>,
}

impl Unequal {
    fn add(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        let both = [self.first.take(), other.first].into_iter().flatten();
        self.first = both.min_by(|a, b| a.0.cmp(&b.0));
    }
}

/// `stored` has each side's objects, if they could be listed.
pub(super) fn difference(
    [a, b]: [&Array; 2],
    stored: [Option<&[Stored]>; 2],
    progress: &Monitor,
) -> Result<Option<String>> {
    if has_unclear_fill(a) && have_the_same_chunks([a, b], stored)? {
        return Ok(None);
    }
    let elements = memory_of_a_side(a.location()) / bytes_of(a, &[]);
    let blocks =
        blocks::aligned(a, &block_shape(&chunk_shape(a), &chunk_shape(b), a.shape(), elements))?;
    let mut unequal = Unequal::default();
    let has_clear_fills = !has_unclear_fill(a) && !has_unclear_fill(b);
    let views = [a, b].map(View::of);
    let boxes = |array: &Array, view, stored: Option<&[Stored]>| match stored {
        _ if !has_clear_fills && !a.metadata().fills_like(b.metadata()) => Ok(None),
        Some(stored) => occupied::boxes(array, stored).map(Some),
        None => array.location().computed().map(|_| stored_boxes(view)).transpose(),
    };
    let regions = match (boxes(a, &views[0], stored[0])?, boxes(b, &views[1], stored[1])?) {
        (Some(ours), Some(theirs)) => {
            let boxes = [ours, theirs].concat();
            let cells = ChunkGrid::from_edges(a.shape(), &vec![Edges::Fixed(1); a.shape().len()])?;
            let regions = Vec::from_iter(Regions::around(&boxes, &blocks, &cells)?.all);
            unequal = compare_fills([a, b], &regions);
            Regions::of(regions)
        }
        _ => Regions::every(&blocks),
    };
    let share = share_out(progress, size_of(a), regions.count);
    let unequal = Mutex::new(unequal);
    let needs = |region: &Bounds| bytes_of(a, &[blocks::volume(region)]);
    tasks([a.location(), b.location()]).for_each(regions.all, needs, |region| -> Result<()> {
        let found = compare_region([a, b], &views, &region)?;
        unequal.lock().unwrap_or_else(PoisonError::into_inner).add(found);
        progress.advance(share);
        Ok(())
    })?;
    let unequal = unequal.into_inner().unwrap_or_else(PoisonError::into_inner);
    let Some((at, [x, y])) = unequal.first else { return Ok(None) };
    Ok(Some(format!(
        "{} of the values, first at {at:?}: {} and {}",
        unequal.count,
        x.excerpt(),
        y.excerpt()
    )))
}

/// Compares the cells outside `regions`, which neither side has stored.
fn compare_fills(arrays: [&Array; 2], regions: &[Bounds]) -> Unequal {
    let [a, b] = arrays;
    let values =
        arrays.map(|array| a.data_type().element_to_json(&array.metadata().fill_element()));
    if a.metadata().fills_like(b.metadata()) || values[0] == values[1] {
        return Unequal::default();
    }
    let inside = regions.iter().map(blocks::volume).fold(0, u64::saturating_add);
    let first = first_outside(&Vec::from_iter(regions.iter().map(|it| &it[..])), a.shape());
    Unequal { count: element_count(a.shape()) - inside, first: first.map(|at| (at, values)) }
}

/// The first cell in C order that is in none of `regions`, which do not overlap.
fn first_outside(regions: &[&[Range<u64>]], shape: &[u64]) -> Option<Vec<u64>> {
    let Some((&length, rest)) = shape.split_first() else {
        return regions.is_empty().then(Vec::new);
    };
    // A gap can begin only at the start, or where a region ends.
    let starts = BTreeSet::from_iter(regions.iter().map(|region| region[0].end).chain([0]));
    starts.range(..length).find_map(|index| {
        let crossed = regions.iter().filter(|region| region[0].contains(index));
        let within = first_outside(&Vec::from_iter(crossed.map(|region| &region[1..])), rest)?;
        Some([vec![*index], within].concat())
    })
}

fn compare_region([a, b]: [&Array; 2], views: &[View; 2], region: &Bounds) -> Result<Unequal> {
    let read = |view: &View| view.read_box(region, &a.location().options().threads, None);
    let [ours, theirs] = both([a.location(), b.location()], views.each_ref(), read)?;

    let mut unequal = Unequal::default();
    if ours == theirs {
        return Ok(unequal);
    }
    let data_type = ours.data_type();
    for (nth, (x, y)) in
        (0..).zip(ours.elements().zip(theirs.elements())).filter(|(_, (x, y))| x != y)
    {
        let values = [x, y].map(|element| data_type.element_to_json(element));
        // Code points that are no characters all show alike.
        if values[0] == values[1] && !matches!(data_type, DataType::Utf32(_)) {
            continue;
        }
        unequal.count += 1;
        unequal.first.get_or_insert_with(|| {
            let within = unravel(nth, ours.shape());
            (within.iter().zip(region).map(|(at, range)| at + range.start).collect(), values)
        });
    }
    Ok(unequal)
}

/// Whether the two have the same stored objects, which says all where absent ones cannot be read.
fn have_the_same_chunks([a, b]: [&Array; 2], stored: [Option<&[Stored]>; 2]) -> Result<bool> {
    let [Some(ours), Some(theirs)] = stored else { return Ok(false) };
    if !a.metadata().encodes_like(b.metadata()) || a.metadata().grid != b.metadata().grid {
        return Ok(false);
    }
    let encoding = a.metadata().key_encoding;
    let keys =
        [ours, theirs].map(|chunks| chunks.iter().map(|(chunk, _)| encoding.key(chunk)).collect());
    Ok(diff_keys([a.location(), b.location()], keys.each_ref(), None)?.is_empty())
}
