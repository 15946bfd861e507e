//! A row of chunks: the frames that share their chunks, before they are encoded.

use std::ops::Range;
use std::sync::Arc;

use zarr_grid::frames::largest_box;
use zarr_index::Split;
use zarr_shard::CellsMut;

use super::order::{Block, FrameOrder, extents, select};
use crate::state::State;
use crate::values::{c_strides, element_count};
use crate::{Result, Values, ValuesRef};

pub(super) struct ChunkRow {
    /// The array, long enough for all of the row of shards.
    pub state: Arc<State>,
    /// The frames of the row of shards that this is a part of.
    pub shard_row: Block,
    pub block: Block,
    /// A slot for each frame of the block, in C order.
    pub frames: Values,
    /// The slots that have been pushed.
    pub filled: Range<u64>,
}

/// Some frames, and each object's share of them.
pub(super) struct SplitFrames<'a> {
    pub frames: ValuesRef<'a>,
    pub split: Split,
}

impl ChunkRow {
    pub fn has_last_frame(&self) -> bool {
        self.filled.end == element_count(&extents(&self.block))
    }

    pub fn is_whole(&self) -> bool {
        self.filled.start == 0 && self.has_last_frame()
    }

    pub fn ends_its_shards(&self) -> bool {
        let ends_with = |(chunks, row): (&Range<u64>, &Range<u64>)| chunks.end == row.end;
        self.has_last_frame() && self.block.iter().zip(&self.shard_row).all(ends_with)
    }

    /// The slots in one step along the axis that grows.
    fn per_step(&self) -> u64 {
        element_count(&extents(&self.block)[1..])
    }

    /// Puts the fill value in the slots that the last step lacks.
    pub fn pad(&mut self, order: &FrameOrder) {
        let slots = [self.filled.end, self.filled.end.next_multiple_of(self.per_step())];
        let [start, end] = slots.map(|slot| (slot * element_count(&order.frame_shape)) as usize);
        let fill = self.state.metadata.fill_element();
        match self.frames.cells_mut() {
            CellsMut::Fixed(bytes) => bytes[start * fill.len()..end * fill.len()]
                .chunks_exact_mut(fill.len())
                .for_each(|cell| cell.copy_from_slice(&fill)),
            CellsMut::Variable(cells) => cells[start..end].fill(fill),
        }
    }

    /// Whether its chunks have no other frames, in an array that is stored with `length`.
    pub fn replaces_its_chunks(&self, length: u64) -> bool {
        let steps = &self.block[0];
        let stored_steps = length.min(steps.end).saturating_sub(steps.start);
        self.filled.start == 0 && self.filled.end >= stored_steps * self.per_step()
    }

    /// The pushed frames and their [padding](Self::pad).
    pub fn split_padded(&self, order: &FrameOrder) -> Result<SplitFrames<'_>> {
        let mut block = self.block.clone();
        block[0].end = block[0].start + self.filled.end.div_ceil(self.per_step());
        self.split(order, block, 0)
    }

    /// Exactly the pushed frames, which may take several boxes.
    pub fn split_exactly(&self, order: &FrameOrder) -> Result<Vec<SplitFrames<'_>>> {
        let mut splits = Vec::new();
        let mut slot = self.filled.start;
        while slot < self.filled.end {
            let block = largest_box(&self.block, slot..self.filled.end);
            let count = element_count(&extents(&block));
            splits.push(self.split(order, block, slot)?);
            slot += count;
        }
        Ok(splits)
    }

    /// `block` begins at `slot`.
    fn split(&self, order: &FrameOrder, block: Block, slot: u64) -> Result<SplitFrames<'_>> {
        // The buffer has the leading axes first, and the array may have a frame's axes before them.
        let mut strides = c_strides(self.frames.shape());
        strides[..order.leading.end].rotate_left(block.len());
        let start = (slot * element_count(&order.frame_shape)) as usize;
        let part = select(order, &self.state, block)?.into_strided_part(start, &strides);
        Ok(SplitFrames {
            frames: self.frames.view(),
            split: part.split(self.state.grid.dimensions())?,
        })
    }
}
