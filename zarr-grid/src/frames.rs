//! Where in an array the frames of a stream go.

use std::ops::Range;

use crate::order::{element_count, unravel};
use crate::{Bounds, ChunkGrid, Coordinates};

/// A box of frames: a range on each leading axis.
pub type Block = Vec<Range<u64>>;

/// Its length along each of those.
pub fn extents(block: &Block) -> Vec<u64> {
    block.iter().map(|range| range.end - range.start).collect()
}

/// The indices of its first frame.
pub fn origin(block: &Block) -> Coordinates {
    block.iter().map(|range| range.start).collect()
}

/// Frames are numbered in C order over the leading axes. A step is all frames at one index of the axis
/// that grows, such as a time point.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FrameOrder {
    /// The axes that a frame lacks. The first of them grows.
    pub leading: Range<usize>,
    /// The lengths of the other axes.
    pub frame_shape: Vec<u64>,
    /// The lengths of the leading axes that do not grow.
    pub step_shape: Vec<u64>,
    /// The frames in one step along the axis that grows.
    pub per_step: u64,
}

impl FrameOrder {
    /// With no `frame_ndim`, a frame has all axes but the one that grows. The error says why such
    /// frames cannot fill `shape`.
    ///
    /// # Panics
    ///
    /// If `shape` lacks `axis`, or the leading axes would end past its last one.
    pub fn new(shape: &[u64], axis: usize, frame_ndim: Option<usize>) -> Result<Self, String> {
        let (rank, frame_ndim) = (shape.len(), frame_ndim.unwrap_or(shape.len() - 1));
        if frame_ndim >= rank {
            return Err(format!(
                "frames of {frame_ndim} axes leave no axis to grow in an array of {rank}"
            ));
        }
        let leading = axis..axis + rank - frame_ndim;
        let frame_shape = [&shape[..axis], &shape[leading.end..]].concat();
        let step_shape = shape[axis + 1..leading.end].to_vec();
        let per_step = element_count(&step_shape);
        if per_step == 0 || per_step == u64::MAX {
            return Err(format!(
                "frames cannot fill an array of shape {shape:?}: only its first axis grows, and \
                 the others before a frame's must have from 1 to 2^64-2 places"
            ));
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
    pub fn frames_in(&self, grid: &ChunkGrid) -> u64 {
        grid.shape()[self.axis()].saturating_mul(self.per_step)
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
    pub fn shard_row_at(&self, grid: &ChunkGrid, indices: &[u64]) -> Block {
        let along = |(axis, &index): (usize, &u64)| {
            let dimension = &grid.dimensions()[axis];
            let chunk = dimension.chunk_at(index);
            let start = dimension.chunk_start(chunk);
            let end = start.saturating_add(dimension.chunk_size(chunk));
            start..if axis == self.axis() { end } else { end.min(grid.shape()[axis]) }
        };
        self.leading.clone().zip(indices).map(along).collect()
    }

    /// The frames of the chunks at `indices`, within their `row`. A sharded array has `inner` chunks.
    pub fn chunk_row_at(&self, inner: Option<&[u64]>, indices: &[u64], row: &Block) -> Block {
        let Some(inner) = inner else { return row.clone() };
        let along = |((axis, &index), row): ((usize, &u64), &Range<u64>)| {
            let start = index - (index - row.start) % inner[axis];
            start..start.saturating_add(inner[axis]).min(row.end)
        };
        self.leading.clone().zip(indices).zip(row).map(along).collect()
    }

    /// The frames that wait for their chunks at one time, if chunks are `depth(axis)` frames deep. From
    /// the first axis on which that is more than one, all that follow fill side by side.
    pub fn frames_waiting(&self, depth: impl Fn(usize) -> u64) -> u64 {
        for (nth, axis) in self.leading.clone().enumerate() {
            let depth =
                if nth == 0 { depth(axis) } else { depth(axis).min(self.step_shape[nth - 1]) };
            if depth > 1 {
                return depth.saturating_mul(element_count(&self.step_shape[nth..]));
            }
        }
        1
    }

    /// Boxes that hold just those cells of `bounds` that are in the frame `first` or a later one.
    pub fn cells_from(&self, first: u64, mut bounds: Bounds) -> Vec<Bounds> {
        let mut boxes = Vec::new();
        // The frames that follow `first` on one axis and agree with it on those before, and itself.
        for (axis, index) in self.leading.clone().zip(self.indices(first)) {
            let mut later = bounds.clone();
            later[axis].start = later[axis].start.max(index.saturating_add(1));
            boxes.extend((!later[axis].is_empty()).then_some(later));
            if !bounds[axis].contains(&index) {
                return boxes;
            }
            bounds[axis] = index..index + 1;
        }
        boxes.push(bounds);
        boxes
    }
}

/// The largest box that begins with the first of `slots` and stays within them. They number the
/// frames of `block` in C order.
pub fn largest_box(block: &Block, slots: Range<u64>) -> Block {
    let (shape, slot) = (extents(block), slots.start);
    let offsets = unravel(slot, &shape);
    let left = slots.end - slot;
    let mut block = block.clone();
    for (axis, range) in block.iter_mut().enumerate() {
        range.start += offsets[axis];
        let stride = element_count(&shape[axis + 1..]);
        if slot.is_multiple_of(stride) && stride <= left {
            range.end = range.end.min(range.start + left / stride);
            break;
        }
        range.end = range.start + 1;
    }
    block
}
