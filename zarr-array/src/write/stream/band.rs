//! The frames that share their chunks.

use std::ops::Range;
use std::sync::Arc;

use zarr_grid::order::unravel;
use zarr_index::{Selection, Split};

use super::order::{Block, Order, extents};
use crate::state::State;
use crate::values::{c_strides, element_count};
use crate::{Result, Values};

#[derive(Debug)]
pub(super) struct Band {
    /// The array, long enough for all of the row.
    pub state: Arc<State>,
    pub row: Block,
    pub block: Block,
    /// A slot for each frame of the block, in C order.
    pub frames: Values,
    /// The slots that have been pushed.
    pub filled: Range<u64>,
}

impl Band {
    pub fn has_last_frame(&self) -> bool {
        self.filled.end == element_count(&extents(&self.block))
    }

    pub fn is_whole(&self) -> bool {
        self.filled.start == 0 && self.has_last_frame()
    }

    pub fn ends_its_row(&self) -> bool {
        let ends_with = |(band, row): (&Range<u64>, &Range<u64>)| band.end == row.end;
        self.has_last_frame() && self.block.iter().zip(&self.row).all(ends_with)
    }

    /// The slots in one step along the axis that grows.
    fn per_step(&self) -> u64 {
        element_count(&extents(&self.block)[1..])
    }

    /// The slots that the last step lacks.
    pub fn missing(&self) -> Range<u64> {
        self.filled.end..self.filled.end.next_multiple_of(self.per_step())
    }

    /// Whether its chunks have no other frames, in an array that is stored with `length`.
    pub fn replaces_its_chunks(&self, length: u64) -> bool {
        let steps = &self.block[0];
        let stored_steps = length.min(steps.end).saturating_sub(steps.start);
        self.filled.start == 0 && self.filled.end >= stored_steps * self.per_step()
    }

    /// Each object's share of the pushed frames and of the [missing](Self::missing) ones.
    pub fn split_padded(&self, order: &Order) -> Result<Split> {
        let steps = self.missing().end / self.per_step();
        let mut block = self.block.clone();
        block[0].end = block[0].start + steps;
        self.split(order, &block, 0)
    }

    /// The same for exactly the pushed frames, which may take several boxes.
    pub fn split_exactly(&self, order: &Order) -> Result<Vec<Split>> {
        let mut splits = Vec::new();
        let mut slot = self.filled.start;
        while slot < self.filled.end {
            let block = self.largest_box_from(slot);
            splits.push(self.split(order, &block, slot)?);
            slot += element_count(&extents(&block));
        }
        Ok(splits)
    }

    fn largest_box_from(&self, slot: u64) -> Block {
        let shape = extents(&self.block);
        let offsets = unravel(slot, &shape);
        let left = self.filled.end - slot;
        let mut block = self.block.clone();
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

    /// `block` begins at `slot`.
    fn split(&self, order: &Order, block: &Block, slot: u64) -> Result<Split> {
        let grid = &self.state.grid;
        let in_buffer = c_strides(self.frames.shape());
        let (of_leading, of_frame) = in_buffer.split_at(block.len());
        let mut of_frame = of_frame.iter();
        let mut ranges = Vec::new();
        let mut strides = Vec::new();
        for (axis, &length) in grid.shape().iter().enumerate() {
            let nth = order.leading.iter().position(|&leading| leading == axis);
            ranges.push(nth.map_or(0..length, |nth| block[nth].clone()));
            strides.extend(nth.map(|nth| &of_leading[nth]).or_else(|| of_frame.next()));
        }
        let start = slot * element_count(&order.frame_shape);
        let resolved = Selection::axes(ranges).resolve(grid)?;
        Ok(resolved.into_strided_part(start as usize, &strides).split(grid.dimensions())?)
    }
}
