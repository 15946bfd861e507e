//! Copies frames into their rows of chunks, on the caller's thread.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use zarr_grid::Coordinates;

use super::chunk_row::ChunkRow;
use super::order::{FrameOrder, extents, origin};
use super::worker::{Job, Worker};
use crate::state::State;
use crate::write::append::longer_by;
use crate::write::edges::Beyond;
use crate::{Array, Error, Input, Result, ValuesRef};

pub(super) struct Collector {
    /// As it was when the stream began.
    pub array: Array,
    pub order: FrameOrder,
    /// The number of the next frame.
    pub position: u64,
    /// The highest position before the last seek.
    furthest: u64,
    /// The array, long enough for the rows of shards in progress.
    state: Arc<State>,
    /// Where those end on the axis that grows.
    rows_end: u64,
    /// By their origins.
    unfinished: BTreeMap<Coordinates, ChunkRow>,
}

impl Collector {
    pub fn new(array: Array, order: FrameOrder) -> Self {
        let (state, unfinished) = (array.state.clone(), BTreeMap::new());
        Self { array, order, position: 0, furthest: 0, state, rows_end: 0, unfinished }
    }

    /// Comes at the start, or after a [flush](Self::flush).
    pub fn seek(&mut self, position: u64) -> Result<()> {
        self.furthest = self.furthest.max(self.position);
        let length = self.order.length_with(self.furthest);
        let end =
            length.saturating_mul(self.order.per_step).max(self.order.frames_in(self.array.grid()));
        if position > end {
            return Err(Error::Invalid(format!(
                "a stream cannot start at frame {position}, since the array ends at frame {end}"
            )));
        }
        self.position = position;
        Ok(())
    }

    pub fn frame_size(&self) -> u64 {
        self.state.layout.decoded_size(&self.order.frame_shape)
    }

    /// The bytes of the frames that wait for their chunks at one time.
    pub fn least_memory(&self) -> u64 {
        let inner = self.state.layout.inner_shape();
        let largest = |axis: usize| self.state.metadata.grid.axes[axis].sizes().max().unwrap_or(1);
        let depth = |axis| inner.as_ref().map_or_else(|| largest(axis), |inner| inner[axis]);
        self.order.frames_waiting(depth).saturating_mul(self.frame_size())
    }

    /// The values with one axis that counts the frames, and its length.
    pub fn as_stack<'a>(&self, frames: &'a impl Input) -> Result<(ValuesRef<'a>, u64)> {
        let view = frames.as_view(self.array.data_type())?;
        let FrameOrder { leading, frame_shape, .. } = &self.order;
        if leading.len() == 1 {
            return Ok(view.for_append(self.array.shape(), leading.start)?);
        }
        view.for_append(&[&[0], &frame_shape[..]].concat(), 0).map_err(|_| {
            Error::WrongShape(format!(
                "the values are neither a frame of shape {frame_shape:?} nor a stack of them"
            ))
        })
    }

    /// Copies frame `nth` of a [stack](Self::as_stack), and submits its row of chunks if that is then full.
    pub fn push(&mut self, stack: &ValuesRef, nth: u64, worker: &mut Worker) -> Result<()> {
        let next = longer_by(self.position, 1)?;
        let indices = self.order.indices(self.position);
        if indices[0] >= self.rows_end {
            // Only an array that reaches this frame has the edge at which its shards end.
            let begun = self.at_least(longer_by(indices[0], 1)?)?;
            let end = self.order.shard_row_at(&begun.grid, &indices)[0].end;
            (self.state, self.rows_end) = (self.at_least(end)?, end);
        }
        let shard_row = self.order.shard_row_at(&self.state.grid, &indices);
        let inner = self.state.layout.inner_shape();
        let block = self.order.chunk_row_at(inner.as_deref(), &indices, &shard_row);
        let add = |slot, (range, index): (&Range<u64>, &u64)| {
            slot * (range.end - range.start) + (index - range.start)
        };
        let mut entry = match self.unfinished.entry(origin(&block)) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => {
                let shape = [extents(&block), self.order.frame_shape.clone()].concat();
                let frames = worker.buffer(&self.state, &shape)?;
                let slot = block.iter().zip(&indices).fold(0, add);
                let state = self.state.clone();
                entry.insert_entry(ChunkRow { state, shard_row, block, frames, filled: slot..slot })
            }
        };
        let chunks = entry.get_mut();
        stack.copy_frame(self.order.axis(), nth, &mut chunks.frames, chunks.filled.end as usize)?;
        chunks.filled.end += 1;
        self.position = next;
        if chunks.has_last_frame() { worker.submit(Job::Add(entry.remove())) } else { Ok(()) }
    }

    /// Submits all that was pushed, to be stored.
    pub fn flush(&mut self, worker: &mut Worker) -> Result<()> {
        for mut chunks in std::mem::take(&mut self.unfinished).into_values() {
            chunks.pad(&self.order);
            worker.submit(Job::Add(chunks))?;
        }
        worker.submit(Job::Flush { position: self.position })
    }

    fn at_least(&self, length: u64) -> Result<Arc<State>> {
        let mut shape = self.state.metadata.shape.clone();
        if length <= shape[self.order.axis()] {
            return Ok(self.state.clone());
        }
        shape[self.order.axis()] = length;
        let metadata = self.array.reshaped(&self.state.metadata, &shape, Beyond::RepeatLast)?;
        Ok(Arc::new(self.state.successor(metadata, None)?))
    }
}
