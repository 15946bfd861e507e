//! Where the stored parts of an array lie in a selection of it.

use std::ops::Range;

use zarr_array::grid::Bounds;
use zarr_array::grid::order::unravel;
use zarr_array::index::{AxisPart, AxisSlice, Resolved};
use zarr_array::values::element_count;
use zarr_array::{Array, Result};

use crate::contents::Stored;
use crate::occupied;

/// A box that a selection scatters into more pieces than this is taken as one box around them.
const MOST_PIECES: u64 = 256;

/// For each axis, the places of the selected indices.
pub(super) struct Places(Vec<Axis>);

enum Axis {
    Slice(AxisSlice),
    /// Each index with its place, sorted.
    List(Vec<(u64, u64)>),
}

impl Places {
    /// The window keeps every axis.
    pub fn of(window: &Resolved) -> Self {
        let along = |axis: AxisPart| match axis.as_slice() {
            Some(slice) => Axis::Slice(slice),
            None => {
                let mut pairs = Vec::from_iter(axis.indices());
                pairs.sort_unstable();
                Axis::List(pairs)
            }
        };
        Self(window.clone().into_part().axes().into_iter().flatten().map(along).collect())
    }

    /// Boxes in the window that hold all that it takes from the `stored` objects of `array`.
    pub fn of_objects(&self, array: &Array, stored: &[Stored]) -> Result<Vec<Bounds>> {
        let is_selected =
            |(chunk, _): &&Stored| !self.of_box(&array.grid().bounds_of(chunk)).is_empty();
        let selected = Vec::from_iter(stored.iter().filter(is_selected).cloned());
        let boxes = occupied::boxes(array, &selected)?;
        Ok(boxes.iter().flat_map(|bounds| self.of_box(bounds)).collect())
    }

    fn of_box(&self, bounds: &Bounds) -> Vec<Bounds> {
        let runs = Vec::from_iter(self.0.iter().zip(bounds).map(|(axis, range)| axis.runs(range)));
        let counts = Vec::from_iter(runs.iter().map(|runs| runs.len() as u64));
        if element_count(&counts) > MOST_PIECES {
            return vec![runs.iter().map(|runs| runs[0].start..runs[runs.len() - 1].end).collect()];
        }
        let piece = |nth| {
            let axes = runs.iter().zip(unravel(nth, &counts));
            axes.map(|(runs, at)| runs[at as usize].clone()).collect()
        };
        (0..element_count(&counts)).map(piece).collect()
    }
}

impl Axis {
    /// The places of the indices in `range`, in ascending order.
    fn runs(&self, range: &Range<u64>) -> Vec<Range<u64>> {
        match self {
            Self::Slice(slice) => {
                let [start, low, high] = [slice.start, range.start, range.end].map(i128::from);
                // How far the slice goes before it enters the range, and before it has left it.
                let distances = if slice.step > 0 {
                    [low - start, high - start]
                } else {
                    [start - high + 1, start - low + 1]
                };
                let [first, end] = distances.map(|distance| {
                    let steps =
                        distance.max(0).unsigned_abs().div_ceil(slice.step.unsigned_abs().max(1));
                    slice.place + steps.min(slice.count.into()) as u64
                });
                Vec::from_iter((first < end).then_some(first..end))
            }
            Self::List(pairs) => {
                let [first, end] = [range.start, range.end]
                    .map(|bound| pairs.partition_point(|&(index, _)| index < bound));
                let mut places = Vec::from_iter(pairs[first..end].iter().map(|&(_, place)| place));
                places.sort_unstable();
                places
                    .chunk_by(|a, b| a + 1 == *b)
                    .map(|run| run[0]..run[run.len() - 1] + 1)
                    .collect()
            }
        }
    }
}
