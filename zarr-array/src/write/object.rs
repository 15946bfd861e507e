//! The plan that changes one stored object, without losing anyone else's changes.

use std::sync::Arc;

use zarr_grid::{ChunkGrid, Edges};
use zarr_index::Part;
use zarr_meta::OddPart;
use zarr_shard::{Cells, Draft, Need, Outcome, Output, Piece, Workers};
use zarr_store::{ByteRange, Condition, Fetched};

use super::decision::Action;
use crate::driver::Io;
use crate::object::Object;
use crate::read::{byte_range, name_overlong};
use crate::retry::{self, Attempts};
use crate::state::State;
use crate::transfer::{self, MEMORY_OF_AN_UPLOAD, Pinned, Sources, Spill};
use crate::{Error, Result};

/// With a shard's index come this many more bytes from a disk. A small shard is then read once.
const LOCAL_HEAD_START: u64 = 256 << 10;

/// What happens to the selected elements.
#[derive(Clone, Copy)]
pub(super) enum Edit<'a> {
    Write(Cells<'a>),
    /// They become the fill value, if they are not already.
    Clear,
}

/// One change to one object.
#[derive(Clone, Copy)]
pub(super) struct Change<'a> {
    pub state: &'a Arc<State>,
    pub object: &'a Object,
    pub part: &'a Part,
    pub edit: Edit<'a>,
    /// Holds bytes of the draft that the change starts from.
    pub spill: Option<&'a Spill>,
}

/// What a new object takes the place of.
#[derive(Clone, Copy)]
enum Replaces<'a> {
    /// Whatever is there, since none of it matters.
    Anything,
    /// This object or this absence, and nothing that another writer has made of it since.
    Seen(Option<&'a Fetched>),
}

type NewObject = Outcome<Vec<Piece>>;

impl Change<'_> {
    /// `draft` has what was encoded before, if this ends a stream.
    pub async fn carry_out(self, io: Io<'_>, action: Action, draft: Option<Draft>) -> Result<()> {
        let Self { state, object, .. } = self;
        let memory = if state.location.is_remote() { self.memory_for(action)? } else { 0 };
        let mut room = io.room_to_store(&state.location, memory).await;
        let draft = match draft {
            Some(draft) => draft,
            None => Draft::new(&state.layout, object.shape(), None)
                .map_err(|cause| object.error(cause))?,
        };
        match action {
            Action::Refuse => Err(Error::UnsafeUpdate { key: object.key.clone() }),
            Action::Create | Action::Replace => {
                let new = self.encode_all(io, draft).await?;
                if let (Some(room), Outcome::Stored(pieces)) = (&mut room, &new) {
                    room.shrink_to(transfer::memory_to_store(pieces));
                }
                if action == Action::Create && matches!(new, Outcome::Empty) {
                    return Ok(());
                }
                self.commit(io, new, Replaces::Anything).await
            }
            _ => self.until_it_lands(io, action, draft).await,
        }
    }

    /// What the action may hold, before it is known how well the values compress.
    fn memory_for(self, action: Action) -> Result<u64> {
        let layout = &self.state.layout;
        let whole = layout.decoded_size(self.object.shape());
        let touched = self.size_of_touched_chunks()?;
        if matches!(action, Action::Create | Action::Replace) && self.spill.is_none() {
            return Ok(touched);
        }
        // Chunks that are partly written are held both old and new.
        let old = touched.saturating_sub(layout.decoded_size(&[self.part.count()]));
        Ok(touched.saturating_add(MEMORY_OF_AN_UPLOAD).min(whole).saturating_add(old))
    }

    fn size_of_touched_chunks(self) -> Result<u64> {
        let layout = &self.state.layout;
        let shape = self.object.shape();
        let Some(inner) = layout.inner_shape() else { return Ok(layout.decoded_size(shape)) };
        let edges = Vec::from_iter(inner.iter().copied().map(Edges::Fixed));
        let touched = self.part.split(ChunkGrid::from_edges(shape, &edges)?.dimensions())?.len();
        Ok(layout.decoded_size(&inner).saturating_mul(touched as u64))
    }

    async fn until_it_lands(self, io: Io<'_>, action: Action, mut draft: Draft) -> Result<()> {
        // These inner chunks do not depend on the old object, so every attempt uses the same bytes.
        if let Edit::Write(values) = self.edit
            && self.part.count() > 0
        {
            self.encode(io, |workers| draft.write_covered(self.part, values, workers)).await?;
        }
        let mut attempts = Attempts::begin(&self.state.location);
        while let Err(error) = self.attempt(io, action, &draft).await {
            attempts.after(io, error).await?;
        }
        Ok(())
    }

    async fn attempt(self, io: Io<'_>, action: Action, draft: &Draft) -> Result<()> {
        if action == Action::ReplaceIfTailUnused && self.replace_unseen(io, draft).await? {
            return Ok(());
        }
        let seen = match self.state.fetch_start(io, &self.object.key, self.first_range()).await {
            Err(Error::Store(zarr_store::Error::TooLarge { .. }))
                if action == Action::MergeOrRepair && self.replace_unseen(io, draft).await? =>
            {
                return Ok(());
            }
            seen => seen.map_err(name_overlong)?,
        };
        if action == Action::Merge {
            self.check_fill_is_not_needed(seen.as_ref())?;
            let new = self.merge(io, draft.clone(), seen.as_ref()).await?;
            return self.commit(io, new, Replaces::Seen(seen.as_ref())).await;
        }
        let new = match self.merge(io, draft.clone(), seen.as_ref()).await {
            Err(Error::Chunk { cause, .. })
                if cause.is_damage() && self.tail_is_unused(io).await? =>
            {
                self.merge(io, draft.clone(), None).await?
            }
            new => new?,
        };
        self.commit_covering(io, new, seen.as_ref()).await
    }

    /// Replaces the object without reading it. False if its tail may be in use.
    async fn replace_unseen(self, io: Io<'_>, draft: &Draft) -> Result<bool> {
        let head = io.get(&self.state.location, &self.object.key, ByteRange::NONE, None).await?;
        if head.is_some() && !self.tail_is_unused(io).await? {
            return Ok(false);
        }
        let new = self.merge(io, draft.clone(), None).await?;
        self.commit_covering(io, new, head.as_ref()).await.map(|()| true)
    }

    /// The first bytes to ask for: a shard's index and some more, or else all.
    fn first_range(self) -> ByteRange {
        let Self { state, object, .. } = self;
        let capabilities = state.location.store().capabilities();
        let can_be_patched = state.layout.inner_shape().is_some()
            && !capabilities.hides_sizes
            && state.metadata.oddity(OddPart::FillValue).is_none();
        let Some(index) = state.layout.index_step(object.shape()).ok().filter(|_| can_be_patched)
        else {
            return state.whole_range(object.shape());
        };
        let more = match capabilities.remote {
            true => state.location.options().network.max_request_size.min(MEMORY_OF_AN_UPLOAD / 4),
            false => LOCAL_HEAD_START,
        };
        match index.need() {
            Need::Suffix(len) => ByteRange::Suffix(len + more),
            Need::Span(range) => ByteRange::Span(0..range.end + more),
            other => byte_range(other),
        }
    }

    /// Under a fill value with no clear meaning, a partial write must not invent the other cells.
    fn check_fill_is_not_needed(self, seen: Option<&Fetched>) -> Result<()> {
        let Self { state, object, .. } = self;
        if state.metadata.oddity(OddPart::FillValue).is_none() || matches!(self.edit, Edit::Clear) {
            return Ok(());
        }
        let visible = Part::uniform(object.spec.visible.iter().map(|&length| 0..length));
        let stored = seen.map(|seen| &seen.bytes[..]);
        let checked =
            Output::new([]).reader().decode(&state.layout, stored, object.shape(), &visible);
        checked.map_err(|cause| object.error(cause))
    }

    async fn encode<T: Send>(
        self,
        io: Io<'_>,
        work: impl FnOnce(&dyn Workers) -> Result<T, zarr_shard::Error> + Send,
    ) -> Result<T> {
        let bytes = self.state.layout.decoded_size(self.object.shape()).saturating_mul(4);
        io.compute(bytes, |workers| work(workers).map_err(|cause| self.object.error(cause))).await
    }

    /// The new object, with no regard for an old one.
    async fn encode_all(self, io: Io<'_>, mut draft: Draft) -> Result<NewObject> {
        let Edit::Write(values) = self.edit else { return Ok(Outcome::Empty) };
        let write = move |workers: &dyn Workers| {
            if self.part.count() > 0 {
                draft.write(self.part, values, workers)?;
            }
            draft.into_pieces()
        };
        self.encode(io, write).await
    }

    /// Finishes `draft` on top of the object that `seen` is part of.
    async fn merge(
        self,
        io: Io<'_>,
        mut draft: Draft,
        seen: Option<&Fetched>,
    ) -> Result<NewObject> {
        if let Some(seen) = seen {
            let is_suffix = matches!(self.first_range(), ByteRange::Suffix(_));
            draft.rebase(seen.size);
            draft.supply(
                if is_suffix { seen.size - seen.bytes.len() as u64 } else { 0 },
                seen.bytes.clone(),
            );
            if (seen.bytes.len() as u64) < seen.size {
                Box::pin(self.supply(io, &mut draft, seen)).await?;
            }
        }
        let change = move |workers: &dyn Workers| {
            match self.edit {
                _ if self.part.count() == 0 => {}
                Edit::Write(values) => draft.write_rest(self.part, values, workers)?,
                Edit::Clear => draft.clear(self.part, workers)?,
            }
            draft.into_pieces()
        };
        self.encode(io, change).await
    }

    /// Fetches the old bytes that `draft` needs.
    async fn supply(self, io: Io<'_>, draft: &mut Draft, seen: &Fetched) -> Result<()> {
        let old = Pinned::of(&self.state.location, &self.object.key, seen);
        loop {
            let mut ranges = self.encode(io, |_| draft.needs(self.part)).await?;
            if ranges.is_empty() {
                return Ok(());
            }
            ranges.sort_unstable_by_key(|range| range.start);
            for (range, bytes) in ranges.iter().zip(old.fetch_all(io, &ranges).await?) {
                draft.supply(range.start, bytes);
            }
        }
    }

    /// Whether no append has put data in the tail of an object that was looked at just before.
    /// One that had would still hold the lock, or would have changed the shape.
    async fn tail_is_unused(self, io: Io<'_>) -> Result<bool> {
        let Self { state, object, .. } = self;
        if io.is_locked(&state.location, &state.resize_lock())? {
            return Ok(false);
        }
        let current = Box::pin(state.current(io)).await?;
        Ok(current.grid.chunk(&object.chunk).visible == object.spec.visible)
    }

    /// As `commit`, for a write that covers all that is visible. It deletes an empty object even
    /// where that cannot be conditional, since no other write to it could have survived.
    async fn commit_covering(
        self,
        io: Io<'_>,
        new: NewObject,
        seen: Option<&Fetched>,
    ) -> Result<()> {
        let can_compare = self.state.location.store().capabilities().conditional_delete;
        let deletes_blindly = matches!(new, Outcome::Empty)
            && seen.is_some()
            && !can_compare
            && self.tail_is_unused(io).await?;
        self.commit(
            io,
            new,
            if deletes_blindly { Replaces::Anything } else { Replaces::Seen(seen) },
        )
        .await
    }

    async fn commit(self, io: Io<'_>, new: NewObject, replaces: Replaces<'_>) -> Result<()> {
        let location = &self.state.location;
        let key = &self.object.key;
        let (seen, condition) = match (replaces, &new) {
            (_, Outcome::Unchanged) | (Replaces::Seen(None), Outcome::Empty) => return Ok(()),
            (Replaces::Anything, _) => (None, Condition::Always),
            (Replaces::Seen(seen), _) => (seen, retry::unchanged(location, key, seen)?),
        };
        self.state.cache.forget(&self.object.chunk);
        let pieces = match new {
            Outcome::Stored(pieces) => pieces,
            _ if matches!(condition, Condition::Always)
                || location.store().capabilities().conditional_delete =>
            {
                return io.delete(location, key, condition).await;
            }
            _ if location.options().single_writer => {
                return io.delete(location, key, Condition::Always).await;
            }
            // A plain deletion could remove what another writer has just stored.
            _ => vec![Piece::New(
                self.encode(io, |_| self.state.layout.encode_empty(self.object.shape())).await?,
            )],
        };
        let old = seen.map(|seen| Pinned::of(location, key, seen));
        let sources = Sources { objects: old.as_slice(), spill: self.spill };
        transfer::store_pieces(io, location, key, pieces, sources, condition).await
    }
}
