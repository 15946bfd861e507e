//! The objects that the same frames go to, while they are put together.

use std::sync::{Arc, Mutex, PoisonError};

use zarr_index::{Part, Split};
use zarr_shard::{Cells, Draft, Piece, Workers};

use super::band::Band;
use super::order::{Block, Order, extents, origin};
use crate::driver::Io;
use crate::object::Object;
use crate::state::State;
use crate::transfer::Spill;
use crate::values::element_count;
use crate::write::decision::Action;
use crate::write::object::{Change, Edit};
use crate::write::reshape::Step;
use crate::{Result, View};

#[derive(Debug)]
pub(super) struct Row {
    pub block: Block,
    /// How many of its frames have come.
    frames: u64,
    /// One for each object, in C order.
    drafts: Vec<Mutex<Option<Draft>>>,
    /// The bands that are encoded only when the row is stored. The last one is, so that few objects
    /// are in memory at once. So is one that shares its chunks with stored frames, which other
    /// writers may change.
    pub held: Vec<Band>,
    pub spill: Arc<Spill>,
}

/// Some frames, and each object's share of them.
pub(super) struct Shares<'a> {
    pub frames: View<'a>,
    pub split: Split,
}

impl<'a> Shares<'a> {
    pub fn padded(band: &'a Band, order: &Order) -> Result<Self> {
        Ok(Self { frames: band.frames.view(), split: band.split_padded(order)? })
    }
}

/// What is left to do for a row that is stored now.
pub(super) struct Ending<'a> {
    row: &'a Row,
    pub action: Action,
    /// These replace their chunks.
    whole: Vec<Shares<'a>>,
    /// These are merged into the stored chunks, one after another.
    joining: Vec<Shares<'a>>,
    /// Names the objects.
    pub objects: Split,
}

impl Row {
    pub fn new(band: &Band, order: &Order, spill: Arc<Spill>) -> Result<Self> {
        let count = band.split_padded(order)?.len();
        let mut drafts = Vec::new();
        drafts.try_reserve_exact(count).map_err(|_| zarr_index::Error::TooManyChunks)?;
        drafts.resize_with(count, Mutex::default);
        Ok(Self { block: band.row.clone(), frames: 0, drafts, held: Vec::new(), spill })
    }

    pub fn count(&mut self, band: &Band) {
        self.frames += band.filled.end - band.filled.start;
    }

    /// Encodes the chunks of object `nth`, and keeps them until the row is stored.
    pub fn encode(
        &self,
        state: &State,
        shares: &Shares,
        nth: usize,
        workers: &dyn Workers,
    ) -> Result<()> {
        let object = Object::at(state, shares.split.chunk(nth));
        let failed = |cause| object.error(cause);
        let mut new = object.draft(state).map_err(failed)?;
        new.write(&shares.split.part(nth), shares.frames.cells(), workers).map_err(failed)?;
        for piece in new.pieces_mut() {
            if let Piece::New(bytes) = piece {
                *piece = self.spill.keep(std::mem::take(bytes))?;
            }
        }
        match &mut *self.drafts[nth].lock().unwrap_or_else(PoisonError::into_inner) {
            Some(draft) => draft.absorb(new),
            none => *none = Some(new),
        }
        Ok(())
    }

    /// How the row is stored in the array as it is `before`.
    pub fn ending(&self, order: &Order, before: &State, after: &State) -> Result<Ending<'_>> {
        let length = before.grid.shape()[order.axis()];
        let mut whole = Vec::new();
        let mut joining = Vec::new();
        for band in &self.held {
            if band.replaces_its_chunks(length) {
                whole.push(Shares::padded(band, order)?);
                continue;
            }
            let splits = band.split_exactly(order)?.into_iter();
            joining.extend(splits.map(|split| Shares { frames: band.frames.view(), split }));
        }
        let has_every_frame = self.frames == element_count(&extents(&self.block));
        let is_past_end = self.block[0].start >= length;
        let action = if has_every_frame || is_past_end { Action::Replace } else { Action::Merge };
        let objects = order.objects_at(after, &origin(&self.block))?;
        Ok(Ending { row: self, action, whole, joining, objects })
    }
}

impl Ending<'_> {
    pub fn block(&self) -> &Block {
        &self.row.block
    }

    pub async fn store(&self, io: Io<'_>, step: &Step<'_>, nth: usize) -> Result<()> {
        let state = &step.after;
        let object = &Object::at(state, self.objects.chunk(nth));
        let nothing = &Part::uniform(object.shape().iter().map(|_| 0..0));
        let unchanged = Change {
            spill: Some(&self.row.spill),
            lease: step.lease,
            ..Change::new(state, object, nothing, Edit::Write(Cells::Fixed(&[])))
        };
        // A copy, since the row is stored again if the lease is lost.
        let begun = self.row.drafts[nth].lock().unwrap_or_else(PoisonError::into_inner).clone();
        let encode = |workers: &dyn Workers| {
            let new = || object.draft(state);
            let mut draft = begun.map_or_else(new, Ok)?;
            for Shares { frames, split } in &self.whole {
                draft.write(&split.part(nth), frames.cells(), workers)?;
            }
            Ok(draft)
        };
        let mut draft = Some(unchanged.encode(io, encode).await?);
        if self.joining.is_empty() {
            return unchanged.carry_out(io, self.action, draft).await;
        }
        for Shares { frames, split } in &self.joining {
            let part = &split.part(nth);
            let change = Change { part, edit: Edit::Write(frames.cells()), ..unchanged };
            change.carry_out(io, Action::Merge, draft.take()).await?;
        }
        Ok(())
    }
}
