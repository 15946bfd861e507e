//! A row of shards: the stored objects that the same frames go to, while they are put together.
//! In an array with no shards those are its chunks.

use std::sync::{Arc, Mutex, PoisonError};

use zarr_index::{Part, Split};
use zarr_shard::{Cells, Draft, Piece, Workers};

use super::chunk_row::{ChunkRow, SplitFrames};
use super::order::{Block, FrameOrder, extents, objects_at, origin};
use crate::Result;
use crate::driver::Io;
use crate::object::Object;
use crate::state::State;
use crate::transfer::Spill;
use crate::values::element_count;
use crate::write::decision::Action;
use crate::write::object::{Change, Edit};
use crate::write::reshape::Step;

pub(super) struct ShardRow {
    pub block: Block,
    /// How many of its frames have come.
    pub frames: u64,
    /// One for each object, in C order.
    drafts: Vec<Mutex<Option<Draft>>>,
    /// The rows of chunks that are encoded only when this one is stored. The last one is, so that few
    /// objects are in memory at once. So is one that shares its chunks with stored frames, which
    /// other writers may change.
    pub held: Vec<ChunkRow>,
    pub spill: Arc<Spill>,
}

/// What is left to do for a row that is stored now.
pub(super) struct RowWrite<'a> {
    pub row: &'a ShardRow,
    pub action: Action,
    /// These replace their chunks.
    whole: Vec<SplitFrames<'a>>,
    /// These are merged into the stored chunks, one after another.
    partial: Vec<SplitFrames<'a>>,
    /// Names the objects.
    pub objects: Split,
}

impl ShardRow {
    pub fn new(chunks: &ChunkRow, order: &FrameOrder, spill: Arc<Spill>) -> Result<Self> {
        let count = chunks.split_padded(order)?.split.len();
        let mut drafts = Vec::new();
        drafts.try_reserve_exact(count).map_err(|_| zarr_index::Error::TooManyChunks)?;
        drafts.resize_with(count, Mutex::default);
        Ok(Self { block: chunks.shard_row.clone(), frames: 0, drafts, held: Vec::new(), spill })
    }

    /// Encodes the chunks of object `nth`, and keeps them until the row is stored.
    pub fn encode(
        &self,
        state: &State,
        SplitFrames { frames, split }: &SplitFrames,
        nth: usize,
        workers: &dyn Workers,
    ) -> Result<()> {
        let object = Object::at(state, split.chunk(nth));
        let failed = |cause| object.error(cause);
        let mut new = object.draft(state).map_err(failed)?;
        new.write(&split.part(nth), frames.cells(), workers).map_err(failed)?;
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

    pub fn has_encoded_chunks(&self) -> bool {
        self.frames > self.held.iter().map(|chunks| chunks.filled.end - chunks.filled.start).sum()
    }

    /// How the row is stored in the array as it is `before`.
    pub fn plan(&self, order: &FrameOrder, before: &State, after: &State) -> Result<RowWrite<'_>> {
        let length = before.grid.shape()[order.axis()];
        let mut whole = Vec::new();
        let mut partial = Vec::new();
        for chunks in &self.held {
            if chunks.replaces_its_chunks(length) {
                whole.push(chunks.split_padded(order)?);
            } else {
                partial.extend(chunks.split_exactly(order)?);
            }
        }
        let has_every_frame = self.frames == element_count(&extents(&self.block));
        let is_past_end = self.block[0].start >= length;
        let action = if has_every_frame || is_past_end { Action::Replace } else { Action::Merge };
        let objects = objects_at(order, after, &origin(&self.block))?;
        Ok(RowWrite { row: self, action, whole, partial, objects })
    }
}

impl RowWrite<'_> {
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
            for SplitFrames { frames, split } in &self.whole {
                draft.write(&split.part(nth), frames.cells(), workers)?;
            }
            Ok(draft)
        };
        let mut draft = Some(unchanged.encode(io, encode).await?);
        if self.partial.is_empty() {
            return unchanged.carry_out(io, self.action, draft).await;
        }
        for SplitFrames { frames, split } in &self.partial {
            let part = &split.part(nth);
            let change = Change { part, edit: Edit::Write(frames.cells()), ..unchanged };
            change.carry_out(io, Action::Merge, draft.take()).await?;
        }
        Ok(())
    }
}
