//! Where in the array each frame goes.

use std::ops::Range;

use zarr_grid::Coordinates;
use zarr_grid::order::unravel;
use zarr_index::{Resolved, Selection, Split};

use crate::state::State;
use crate::values::element_count;
use crate::{Error, Result};

/// A box of frames: a range on each leading axis.
pub(super) type Block = Vec<Range<u64>>;

pub(super) fn extents(block: &Block) -> Vec<u64> {
    block.iter().map(|range| range.end - range.start).collect()
}

pub(super) fn origin(block: &Block) -> Coordinates {
    block.iter().map(|range| range.start).collect()
}

/// Frames are numbered in C order over the leading axes. A step is all frames at one index of the axis
/// that grows, such as a time point.
#[derive(Clone)]
pub(super) struct FrameOrder {
    /// The axes that a frame lacks. The first of them grows.
    pub leading: Range<usize>,
    pub frame_shape: Vec<u64>,
    /// The lengths of the leading axes that do not grow.
    pub step_shape: Vec<u64>,
    /// The frames in one step along the axis that grows.
    pub per_step: u64,
}

impl FrameOrder {
    /// With no `frame_ndim`, a frame has all axes but the one that grows.
    pub fn new(shape: &[u64], axis: usize, frame_ndim: Option<usize>) -> Result<Self> {
        let (rank, frame_ndim) = (shape.len(), frame_ndim.unwrap_or(shape.len() - 1));
        if frame_ndim >= rank {
            return Err(Error::WrongShape(format!(
                "frames of {frame_ndim} axes leave no axis to grow in an array of {rank}"
            )));
        }
        let leading = axis..axis + rank - frame_ndim;
        let frame_shape = [&shape[..axis], &shape[leading.end..]].concat();
        let step_shape = shape[axis + 1..leading.end].to_vec();
        let per_step = element_count(&step_shape);
        if per_step == 0 || per_step == u64::MAX {
            return Err(Error::WrongShape(format!(
                "frames cannot fill an array of shape {shape:?}: only its first axis grows, and \
                 the others before a frame's must have from 1 to 2^64-2 places"
            )));
        }
        Ok(Self { leading, frame_shape, step_shape, per_step })
    }

    /// The axis that grows.
    pub fn axis(&self) -> usize {
        self.leading.start
    }

    /// The length of that axis once it has so many frames.
    pub fn length_with(&self, frames: u64) -> u64 {
        frames.div_ceil(self.per_step)
    }

    /// How many frames the array has.
    pub fn frames_in(&self, state: &State) -> u64 {
        state.metadata.shape[self.axis()].saturating_mul(self.per_step)
    }

    /// The indices of a frame on the leading axes.
    pub fn indices(&self, frame: u64) -> Coordinates {
        let within = unravel(frame % self.per_step, &self.step_shape);
        std::iter::once(frame / self.per_step).chain(within).collect()
    }

    /// The number that follows the last frame of `block`.
    pub fn end_of(&self, block: &Block) -> u64 {
        let add = |number: u64, (range, length): (&Range<u64>, &u64)| {
            number.saturating_mul(*length).saturating_add(range.end - 1)
        };
        block[1..].iter().zip(&self.step_shape).fold(block[0].end - 1, add).saturating_add(1)
    }

    /// The frames of the stored objects at `indices`.
    pub fn shard_row_at(&self, state: &State, indices: &[u64]) -> Block {
        let along = |(axis, &index): (usize, &u64)| {
            let dimension = &state.grid.dimensions()[axis];
            let chunk = dimension.chunk_at(index);
            let start = dimension.chunk_start(chunk);
            let end = start.saturating_add(dimension.chunk_size(chunk));
            start..if axis == self.axis() { end } else { end.min(state.grid.shape()[axis]) }
        };
        self.leading.clone().zip(indices).map(along).collect()
    }

    /// The objects that the frame at `indices` goes to.
    pub fn objects_at(&self, state: &State, indices: &[u64]) -> Result<Split> {
        let frame = self.select(state, indices.iter().map(|&index| index..index + 1))?;
        Ok(frame.into_part().split(state.grid.dimensions())?)
    }

    /// The cells of a box of frames.
    pub fn select(
        &self,
        state: &State,
        block: impl IntoIterator<Item = Range<u64>>,
    ) -> Result<Resolved> {
        let mut ranges = Vec::from_iter(state.grid.shape().iter().map(|&length| 0..length));
        ranges.splice(self.leading.clone(), block);
        Ok(Selection::axes(ranges).resolve(&state.grid)?)
    }

    /// The frames of the chunks at `indices`, within their `row`.
    pub fn chunk_row_at(&self, state: &State, indices: &[u64], row: &Block) -> Block {
        let Some(inner) = state.layout.inner_shape() else { return row.clone() };
        let along = |((axis, &index), row): ((usize, &u64), &Range<u64>)| {
            let start = index - (index - row.start) % inner[axis];
            start..start.saturating_add(inner[axis]).min(row.end)
        };
        self.leading.clone().zip(indices).zip(row).map(along).collect()
    }
}
