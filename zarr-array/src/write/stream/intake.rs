//! Copies frames into their bands, on the caller's thread.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use zarr_grid::Coordinates;
use zarr_shard::CellsMut;

use super::band::Band;
use super::order::{Order, extents, origin};
use super::worker::Worker;
use crate::state::State;
use crate::values::element_count;
use crate::write::append::longer_by;
use crate::write::edges::Beyond;
use crate::{Array, DataType, Error, Input, Result, Values, View};

#[derive(Debug)]
pub(super) struct Intake {
    /// As it was when the stream began.
    array: Array,
    order: Order,
    position: u64,
    /// The highest position before the last seek.
    furthest: u64,
    /// The array, long enough for the rows in progress.
    state: Arc<State>,
    /// Where those end on the axis that grows.
    rows_end: u64,
    /// By their origins.
    unfinished: BTreeMap<Coordinates, Band>,
}

impl Intake {
    pub fn new(array: Array, order: Order) -> Self {
        let state = array.state.clone();
        Self {
            array,
            order,
            position: 0,
            furthest: 0,
            state,
            rows_end: 0,
            unfinished: BTreeMap::new(),
        }
    }

    /// No band may be unfinished.
    pub fn seek(&mut self, position: u64) -> Result<()> {
        self.furthest = self.furthest.max(self.position);
        let length = self.order.length_with(self.furthest);
        let end =
            length.saturating_mul(self.order.per_step).max(self.order.frames_in(&self.array.state));
        if position > end {
            return Err(Error::Invalid(format!(
                "a stream cannot start at frame {position}, since the array ends at frame {end}"
            )));
        }
        self.position = position;
        Ok(())
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn order(&self) -> &Order {
        &self.order
    }

    pub fn data_type(&self) -> &DataType {
        self.array.data_type()
    }

    pub fn frame_size(&self) -> u64 {
        self.state.layout.decoded_size(&self.order.frame_shape)
    }

    /// The bytes of the bands that are unfinished at one time. From the first axis on which chunks
    /// are more than one frame deep, all that follow fill side by side.
    pub fn least_memory(&self) -> u64 {
        let Order { leading, step_shape, .. } = &self.order;
        let inner = self.state.layout.inner_shape();
        for (nth, &axis) in leading.iter().enumerate() {
            let largest = || self.state.metadata.grid.axes[axis].sizes().max().unwrap_or(1);
            let depth = inner.as_ref().map_or_else(largest, |inner| inner[axis]);
            let depth = if nth == 0 { depth } else { depth.min(step_shape[nth - 1]) };
            if depth > 1 {
                let frames = depth.saturating_mul(element_count(&step_shape[nth..]));
                return frames.saturating_mul(self.frame_size());
            }
        }
        self.frame_size()
    }

    /// The values with one axis that counts the frames, and its length.
    pub fn as_stack<'a>(&self, frames: &'a impl Input) -> Result<(View<'a>, u64)> {
        let view = frames.as_view(self.data_type())?;
        let Order { leading, frame_shape, .. } = &self.order;
        if let [axis] = leading[..] {
            return Ok(view.for_append(self.array.shape(), axis)?);
        }
        view.for_append(&[&[0], &frame_shape[..]].concat(), 0).map_err(|_| {
            Error::WrongShape(format!(
                "the values are neither a frame of shape {frame_shape:?} nor a stack of them"
            ))
        })
    }

    /// Copies frame `nth` of a [stack](Self::as_stack). Returns its band if that is then finished.
    pub fn take(&mut self, stack: &View, nth: u64, worker: &mut Worker) -> Result<Option<Band>> {
        let next = longer_by(self.position, 1)?;
        let indices = self.order.indices(self.position);
        if indices[0] >= self.rows_end {
            self.reach(&indices)?;
        }
        let row = self.order.row_at(&self.state, &indices);
        let block = self.order.band_at(&self.state, &indices, &row);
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
                entry.insert_entry(Band { state, row, block, frames, filled: slot..slot })
            }
        };
        let band = entry.get_mut();
        stack.copy_frame(self.order.axis(), nth, &mut band.frames, band.filled.end as usize)?;
        band.filled.end += 1;
        self.position = next;
        Ok(band.has_last_frame().then(|| entry.remove()))
    }

    /// Hands the unfinished bands over, with the fill value in the frames that they miss.
    pub fn take_unfinished(&mut self) -> Vec<Band> {
        let frame_len = element_count(&self.order.frame_shape);
        let fill = self.state.metadata.fill_element();
        let mut bands = Vec::from_iter(std::mem::take(&mut self.unfinished).into_values());
        for band in &mut bands {
            let Range { start, end } = band.missing();
            set(&mut band.frames, (start * frame_len) as usize..(end * frame_len) as usize, &fill);
        }
        bands
    }

    /// Moves on to the rows at `indices`.
    fn reach(&mut self, indices: &[u64]) -> Result<()> {
        let begun = self.at_least(longer_by(indices[0], 1)?)?;
        let end = self.order.row_at(&begun, indices)[0].end;
        self.state = self.at_least(end)?;
        self.rows_end = end;
        Ok(())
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

fn set(values: &mut Values, elements: Range<usize>, element: &[u8]) {
    match values.cells_mut() {
        CellsMut::Fixed(bytes) => {
            let size = element.len();
            let cells = bytes[elements.start * size..elements.end * size].chunks_exact_mut(size);
            cells.for_each(|cell| cell.copy_from_slice(element));
        }
        CellsMut::Variable(cells) => cells[elements].fill(element.to_vec()),
    }
}
