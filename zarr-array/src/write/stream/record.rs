//! The attribute that says how far streams have filled an array.
//!
//! It is there only where the array itself would mislead. An array with no stored object counts as
//! unfilled, and any other as filled to its end.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zarr_index::Split;
use zarr_meta::{ArrayMetadata, Json, JsonObject};

use super::order::FrameOrder;
use super::start::has_objects;
use crate::document::STREAM_RECORD;
use crate::driver::Io;
use crate::state::State;
use crate::write::reshape::Step;
use crate::{Array, Result};

/// Its value in a filled array whose frames all hold the fill value, and so are not stored.
const COMPLETE: &str = "complete";

/// Its value in an array whose last frames no stream has filled.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Unfilled {
    /// The axis that grows.
    pub axis: usize,
    /// The array's shape when this was written.
    pub shape: Vec<u64>,
    pub frames_per_step: u64,
    /// The frames before this one are stored.
    pub position: u64,
    /// A stream that was killed may have stored more, but none from this one on.
    pub reach: u64,
}

impl Unfilled {
    /// `None` too if the array's frames have since changed their shape, or were cut off.
    pub fn of(metadata: &ArrayMetadata) -> Option<Self> {
        let record: Self = metadata.attributes.get(STREAM_RECORD)?.deserialize().ok()?;
        let mut shape = record.shape.clone();
        *shape.get_mut(record.axis)? = *metadata.shape.get(record.axis)?;
        (shape == metadata.shape && record.position < record.end(metadata)).then_some(record)
    }

    /// How many frames the array has.
    pub fn end(&self, metadata: &ArrayMetadata) -> u64 {
        metadata.shape[self.axis].saturating_mul(self.frames_per_step)
    }
}

/// Keeps the attribute true while a stream runs. It writes under the right to change the shape.
pub(super) struct Recorder {
    order: FrameOrder,
    stored: Option<Json>,
    position: u64,
    reach: u64,
    /// The reach of the streams before this one.
    earlier_reach: u64,
    has_objects: bool,
    /// The objects that were written since the last sync.
    unsynced: BTreeSet<String>,
}

impl Recorder {
    pub fn new(array: &Array, order: FrameOrder, position: u64, reach: u64) -> Self {
        let stored = array.attributes().get(STREAM_RECORD).cloned();
        let (has_objects, unsynced) = (false, BTreeSet::new());
        Self { order, stored, position, reach, earlier_reach: reach, has_objects, unsynced }
    }

    /// Comes before frames below `end` are written, so that the next stream knows them for ours.
    pub async fn will_write(&mut self, io: Io<'_>, state: &Arc<State>, end: u64) -> Result<()> {
        if end <= self.reach || self.position >= self.order.frames_in(&state.grid) {
            return Ok(());
        }
        // Whole steps, so that not every frame costs a write of the document.
        self.reach = self.order.length_with(end).saturating_mul(self.order.per_step);
        self.reach = self.reach.min(self.order.frames_in(&state.grid));
        self.store(io, state, Some(self.unfilled(state))).await
    }

    pub fn has_written(&mut self, state: &State, objects: &Split) {
        self.unsynced.extend((0..objects.len()).map(|nth| state.key(&objects.chunk(nth))));
    }

    /// Syncs the frames and stores the position, before the step stores its shape. With `is_whole`,
    /// every frame below `end` has been written, and otherwise some of them.
    pub async fn has_reached(
        &mut self,
        io: Io<'_>,
        step: &Step<'_>,
        end: u64,
        is_whole: bool,
    ) -> Result<()> {
        let state = &step.after;
        if is_whole {
            self.position = self.position.max(end);
            self.reach = self.position.max(self.earlier_reach);
        }
        self.reach = self.reach.max(end);
        let wanted = if self.position < self.order.frames_in(&state.grid) {
            Some(self.unfilled(state))
        } else {
            self.has_objects = self.has_objects || has_objects(io, state).await?;
            (!self.has_objects).then(|| COMPLETE.into())
        };
        // A power cut must leave neither the position nor the shape ahead of the frames.
        let keys = std::mem::take(&mut self.unsynced);
        if wanted != self.stored || step.before.metadata.shape != state.metadata.shape {
            io.sync(&state.location, keys).await?;
        }
        self.store(io, state, wanted).await
    }

    /// Gives a handle the attribute as it is stored. False if it had that already.
    pub fn show(&self, array: &mut Array) -> Result<bool> {
        if array.attributes().get(STREAM_RECORD) == self.stored.as_ref() {
            return Ok(false);
        }
        let mut metadata = array.metadata().clone();
        set(&mut metadata.attributes, self.stored.as_ref());
        array.state = Arc::new(array.state.successor(metadata, array.state.document.clone())?);
        Ok(true)
    }

    fn unfilled(&self, state: &State) -> Json {
        let Self { position, reach, .. } = *self;
        let (axis, frames_per_step) = (self.order.axis(), self.order.per_step);
        let shape = state.metadata.shape.clone();
        let record = Unfilled { axis, shape, frames_per_step, position, reach };
        Json::from_serde(&record).expect("it has only numbers")
    }

    async fn store(&mut self, io: Io<'_>, state: &Arc<State>, value: Option<Json>) -> Result<()> {
        if value != self.stored {
            state.with_attributes(io, |attributes| set(attributes, value.as_ref())).await?;
            self.stored = value;
        }
        Ok(())
    }
}

fn set(attributes: &mut JsonObject, value: Option<&Json>) {
    match value {
        Some(value) => attributes.insert(STREAM_RECORD.into(), value.clone()),
        None => attributes.shift_remove(STREAM_RECORD),
    };
}
