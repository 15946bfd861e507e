//! The plan that changes one stored object, without losing anyone else's changes.

use std::pin::pin;
use std::sync::Arc;

use zarr_grid::{ChunkGrid, Edges};
use zarr_index::Part;
use zarr_meta::OddPart;
use zarr_shard::{Cells, Draft, Need, Outcome, Output, Workers};
use zarr_store::{ByteRange, Fetched};

use super::commit::{NewObject, Replaces};
use super::decision::Action;
use super::turn::Turn;
use crate::driver::Io;
use crate::lease::Lease;
use crate::object::Object;
use crate::read::{byte_range, name_overlong};
use crate::retry::Attempts;
use crate::state::State;
use crate::transfer::{self, MEMORY_OF_AN_UPLOAD, Pinned, Spill};
use crate::{Error, LeaseKind, Result, document};

/// With a shard's index come this many more bytes from a disk. A small shard is then read once.
const LOCAL_HEAD_START: u64 = 256 << 10;
/// A change to inner chunks of so many decoded bytes takes long enough for others to come between.
const LONG_CHANGE: u64 = 4 << 20;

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
    pub lease: Option<&'a Lease<'a>>,
}

impl<'a> Change<'a> {
    pub fn new(state: &'a Arc<State>, object: &'a Object, part: &'a Part, edit: Edit<'a>) -> Self {
        Self { state, object, part, edit, spill: None, lease: None }
    }

    /// `draft` has what was encoded before, if this ends a stream.
    pub async fn carry_out(self, io: Io<'_>, action: Action, draft: Option<Draft>) -> Result<()> {
        let Self { state, object, .. } = self;
        let memory = if state.location.is_remote() { self.memory_for(action)? } else { 0 };
        let mut room = io.room_to_store(&state.location, memory).await;
        let draft = match draft {
            Some(draft) => draft,
            None => object.draft(state).map_err(|cause| object.error(cause))?,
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
                if let Some(lease) = self.lease {
                    return Box::pin(self.replace_on_condition(io, lease, new)).await;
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

    /// An object whose contents do not matter is replaced under a lease.
    async fn replace_on_condition(
        self,
        io: Io<'_>,
        lease: &Lease<'_>,
        new: NewObject,
    ) -> Result<()> {
        let location = &self.state.location;
        let mut attempts = Attempts::begin(io, location);
        // What a growth writes is rarely there, so its first try is a creation.
        let mut must_look = lease.id.kind != LeaseKind::Array || !matches!(new, Outcome::Stored(_));
        loop {
            let head = match std::mem::replace(&mut must_look, true) {
                true => io.get(location, &self.object.key, ByteRange::NONE, None).await?,
                false => None,
            };
            match self.commit(io, new.clone(), Replaces::Seen(head.as_ref())).await {
                Ok(()) => return Ok(()),
                Err(error) => attempts.after(io, error).await?,
            }
        }
    }

    async fn until_it_lands(self, io: Io<'_>, action: Action, mut draft: Draft) -> Result<()> {
        let location = &self.state.location;
        let is_shard = self.state.layout.inner_shape().is_some();
        let mut turn =
            if is_shard { Turn::of_shard(io, location, &self.object.key) } else { Turn::None };
        // On a bucket, one attempt that fails costs far more than the turn.
        if matches!(turn, Turn::Lease { .. })
            && action == Action::Merge
            && self.size_of_touched_chunks()? >= LONG_CHANGE
        {
            Box::pin(turn.take(io)).await?;
        }
        // These inner chunks do not depend on the old object, so every attempt uses the same bytes.
        if let Edit::Write(values) = self.edit
            && self.part.count() > 0
        {
            let encode =
                pin!(self.encode(io, |workers| draft.write_covered(self.part, values, workers)));
            turn.hold_during(encode).await?;
        }
        let mut attempts = Attempts::begin(io, location);
        loop {
            let outcome = turn.hold_during(pin!(self.attempt(io, action, &draft, &turn))).await;
            let Err(error) = outcome else { break };
            Box::pin(turn.after(io, &mut attempts, error)).await?;
        }
        turn.end().await;
        Ok(())
    }

    async fn attempt(
        self,
        io: Io<'_>,
        action: Action,
        draft: &Draft,
        turn: &Turn<'_>,
    ) -> Result<()> {
        let io = turn.io(io);
        if action == Action::ReplaceIfTailUnused && self.replace_unseen(io, action, draft).await? {
            return Ok(());
        }
        let start = pin!(self.state.fetch_start(io, &self.object.key, self.first_range()));
        let seen = match turn.give_way_beside(start).await {
            Err(Error::Store(zarr_store::Error::TooLarge { .. }))
                if action == Action::MergeOrRepair
                    && self.replace_unseen(io, action, draft).await? =>
            {
                return Ok(());
            }
            seen => seen.map_err(name_overlong)?,
        };
        if action == Action::Merge {
            self.check_fill_is_not_needed(seen.as_ref())?;
        }
        let new = match self.merge(io, draft.clone(), seen.as_ref()).await {
            Err(Error::Chunk { cause, .. })
                if action != Action::Merge
                    && cause.is_damage()
                    && self.may_drop_tail(io, Action::MergeOrRepair).await? =>
            {
                self.merge(io, draft.clone(), None).await?
            }
            new => new?,
        };
        turn.give_way_to_lock(io).await?;
        self.commit(io, new, Replaces::Seen(seen.as_ref())).await
    }

    /// Replaces the object without reading it. False if its tail may be in use.
    async fn replace_unseen(self, io: Io<'_>, action: Action, draft: &Draft) -> Result<bool> {
        let head = io.get(&self.state.location, &self.object.key, ByteRange::NONE, None).await?;
        if head.is_some() && !self.may_drop_tail(io, action).await? {
            return Ok(false);
        }
        let new = self.merge(io, draft.clone(), None).await?;
        self.commit(io, new, Replaces::Seen(head.as_ref())).await.map(|()| true)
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

    pub(super) async fn encode<T: Send>(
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
    /// One that had would still hold the lock or the lease, or would have changed the shape.
    async fn may_drop_tail(self, io: Io<'_>, action: Action) -> Result<bool> {
        let Self { state, object, .. } = self;
        let location = &state.location;
        let may_be_leased = !location.has_locks();
        if io.is_locked(location, &state.resize_lock())?
            || (may_be_leased && !Box::pin(Lease::of_array(io, location).is_free()).await?)
        {
            return Ok(false);
        }
        let current = Box::pin(state.current(io)).await?;
        // After a shrink or a takeover, an append may store the very bytes that the tail still has,
        // and the object's version would not show it. A damaged object is in no such danger.
        let has_old_tails =
            may_be_leased && current.document.as_deref().map_or(0, document::epoch) > 0;
        if has_old_tails && action == Action::ReplaceIfTailUnused {
            return Ok(false);
        }
        Ok(current.grid.chunk(&object.chunk).visible == object.spec.visible)
    }
}
