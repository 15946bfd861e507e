//! The order of any change to an array's shape or edges: get the sole right to it, make the data
//! right, announce it in the document, and tidy up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use zarr_grid::remembered;
use zarr_meta::ArrayMetadata;

use crate::coordination::Coordination;
use crate::driver::{Deadline, Io, Scoped};
use crate::lease::{Claim, Lease, PATIENCE};
use crate::state::State;
use crate::takeover::free_lease;
use crate::{Array, Error, LeaseKind, Result, Staleness};

/// An append, a resize, or another such change. All of it may run more than once.
pub(super) trait Reshaping {
    /// What becomes of the array that is stored now. Nothing has been written if this fails.
    fn target(&self, before: &State) -> Result<ArrayMetadata>;

    /// The axis along which it stores new objects, if it does.
    fn appends_along(&self) -> Option<usize> {
        None
    }

    /// Whether the new shape is stored. If not, a later change will expose what this one prepares.
    fn announces(&self) -> bool {
        true
    }

    /// Whether consolidated metadata follows at once. If not, [`Array::adopt`] must come later.
    fn updates_copies(&self) -> bool {
        true
    }

    /// Makes the cells right that the new shape exposes, and syncs them.
    async fn prepare(&self, _io: Io<'_>, _step: &Step<'_>) -> Result<()> {
        Ok(())
    }

    /// Is told as soon as the new shape is known to be stored, since the call may yet be cancelled.
    fn committed(&self, _stored: &State) {}

    /// Runs once the new shape is stored.
    async fn tidy(&self, _io: Io<'_>, _step: &Step<'_>) -> Result<()> {
        Ok(())
    }
}

/// One try at a change.
pub(super) struct Step<'a> {
    pub before: Arc<State>,
    pub after: Arc<State>,
    /// `None` where a lock, or the user's word, keeps other writers out.
    pub lease: Option<&'a Lease<'a>>,
    /// Whether the new document may have been sent.
    is_announced: AtomicBool,
}

impl Step<'_> {
    async fn plan(io: Io<'_>, state: &Arc<State>, change: &impl Reshaping) -> Result<Self> {
        Lease::confirm_groups(io, &state.location).await?;
        let before = state.current(io).await?;
        before.check_rewritable()?;
        let after = Arc::new(before.successor(change.target(&before)?, None)?);
        Ok(Self::between(before, after))
    }

    fn between(before: Arc<State>, after: Arc<State>) -> Self {
        Self { before, after, lease: None, is_announced: false.into() }
    }

    fn claim(&self, token: u64, appends_along: Option<usize>) -> Claim {
        let counts =
            self.before.grid.chunk_counts().into_iter().zip(self.after.grid.chunk_counts());
        let mut objects = Vec::from_iter(counts.map(|(before, after)| 0..before.max(after)));
        let shape = self.before.grid.shape();
        if let Some(axis) =
            appends_along.filter(|&axis| shape[axis] < self.after.grid.shape()[axis])
        {
            objects[axis].start = self.after.grid.dimensions()[axis].chunk_at(shape[axis]);
        }
        let adds_objects = appends_along.is_some() && shape != self.after.grid.shape();
        Claim { token, outline: self.after.outline(), objects, adds_objects, has_landed: false }
    }

    /// Whether the stored outline shows if this step was made. One that keeps it can be repeated.
    fn changes_outline(&self) -> bool {
        self.before.outline() != self.after.outline()
    }

    fn may_have_landed(&self) -> bool {
        self.is_announced.load(Ordering::Relaxed) && self.changes_outline()
    }

    /// Makes the data right, and stores the new shape. Returns the stored state, unless the change
    /// announces none.
    async fn commit(&self, io: Io<'_>, change: &impl Reshaping) -> Result<Option<Arc<State>>> {
        io.expect_sync();
        change.prepare(io, self).await?;
        if !change.announces() {
            return Ok(None);
        }
        self.announce(io).await.map(Some)
    }

    /// A transaction takes only objects within the stored shape, so the order is the reverse.
    async fn commit_shape_first(&self, io: Io<'_>, change: &impl Reshaping) -> Result<Arc<State>> {
        change.tidy(io, self).await?;
        let stored = self.announce(io).await?;
        let Err(error) = change.prepare(io, self).await else { return Ok(stored) };
        match Self::between(stored, self.before.clone()).announce(io).await {
            Ok(_) => Err(error),
            Err(_) => Err(in_doubt(&self.before, &error)),
        }
    }

    /// Stores the new shape and edges, keeping attributes that were changed meanwhile.
    async fn announce(&self, io: Io<'_>) -> Result<Arc<State>> {
        let before = &self.before.metadata;
        let after = &self.after.metadata;
        let change = |stored: &mut ArrayMetadata| {
            let is_at =
                |state: &ArrayMetadata| stored.shape == state.shape && stored.grid == state.grid;
            let is_repeat = self.is_announced.swap(true, Ordering::Relaxed);
            // The conflict was with our own request, whose answer was lost.
            if is_repeat && self.changes_outline() && is_at(after) {
                return Ok(false);
            }
            if !is_at(before) {
                return Err(self.after.stale(Staleness::ResizedMeanwhile));
            }
            stored.shape = after.shape.clone();
            stored.grid = after.grid.clone();
            remembered::carry_change(before, after, stored);
            Ok(true)
        };
        let shrinks = before.shape.iter().zip(&after.shape).any(|(old, new)| new < old);
        let mut update = self.after.update().under(self.lease);
        update.ends_epoch = shrinks && self.lease.is_some();
        self.after.modify(io, update, change).await
    }
}

impl Array {
    /// The plan of a `change`.
    pub(super) async fn reshape(&mut self, io: Io<'_>, change: &impl Reshaping) -> Result<()> {
        let state = self.state.clone();
        let coordination = Coordination::to_change(&state.location, state.document_name())?;
        if coordination != Coordination::Lease {
            return self.reshape_alone(io, coordination, change).await;
        }
        let deadline = Deadline::begin(io, &state.location);
        let mut patience = PATIENCE;
        loop {
            match self.reshape_under_lease(io, change, patience).await {
                Err(Error::LeaseLost { kind: LeaseKind::Array, .. })
                    if !deadline.has_passed(io) => {}
                outcome => return outcome,
            }
            // Otherwise writers that are too busy to renew could take each other over for ever.
            patience = patience.saturating_mul(2);
        }
    }

    /// For when a lock, or the user's word, keeps other writers out.
    async fn reshape_alone(
        &mut self,
        io: Io<'_>,
        coordination: Coordination,
        change: &impl Reshaping,
    ) -> Result<()> {
        let state = self.state.clone();
        let lock = io.lock(&state.location, &state.resize_lock()).await?;
        let threads = &state.location.options().threads;
        let scoped = Scoped::new(threads.count());
        let may_use_pool = lock.is_none() || threads.can_wait_for_pool();
        let io = if may_use_pool { io } else { io.on(&scoped) };
        let step = Step::plan(io, &state, change).await?;
        let stored = if !coordination.shows_unfinished_work() && change.announces() {
            step.commit_shape_first(io, change).await?
        } else {
            match step.commit(io, change).await {
                Ok(stored) => return self.finish(io, &step, stored, change).await,
                Err(error @ Error::Store(zarr_store::Error::Io { .. }))
                    if step.may_have_landed() =>
                {
                    match state.current(io).await {
                        Ok(stored) if stored.outline() == step.after.outline() => stored,
                        Ok(_) if lock.is_some() => return Err(error),
                        // With no lease, nothing stops a request that is still on its way.
                        _ => return Err(in_doubt(&state, &error)),
                    }
                }
                Err(error) => return Err(error),
            }
        };
        self.conclude(io, stored, change).await;
        Ok(())
    }

    async fn reshape_under_lease(
        &mut self,
        io: Io<'_>,
        change: &impl Reshaping,
        patience: Duration,
    ) -> Result<()> {
        let state = self.state.clone();
        let deadline = Deadline::begin(io, &state.location);
        let (lease, step) = loop {
            let lease = free_lease(io, &state).await?;
            let step = Step::plan(io, &state, change).await?;
            let claim = step.claim(lease.id.token, change.appends_along());
            if lease.try_take(Some(claim), patience).await? {
                break (lease, step);
            }
            deadline.check(io, &lease.id.key)?;
        };
        let step = Step { lease: Some(&lease), ..step };
        let error = match lease.hold_during(step.commit(io, change)).await {
            Ok(stored) => {
                let tidied = lease.hold_during(self.finish(io, &step, stored, change)).await;
                lease.end(tidied.is_ok()).await;
                // The next holder does not depend on the tidying.
                return if matches!(tidied, Err(Error::LeaseLost { .. })) {
                    Ok(())
                } else {
                    tidied
                };
            }
            Err(error) => error,
        };
        let (is_in_doubt, after, token) = (step.may_have_landed(), step.after, lease.id.token);
        lease.end(false).await;
        if !is_in_doubt || !has_landed(io, &state, token, &error).await? {
            return Err(error);
        }
        self.conclude(io, after, change).await;
        Ok(())
    }

    async fn finish(
        &mut self,
        io: Io<'_>,
        step: &Step<'_>,
        stored: Option<Arc<State>>,
        change: &impl Reshaping,
    ) -> Result<()> {
        let Some(stored) = stored else { return Ok(()) };
        self.conclude(io, stored, change).await;
        change.tidy(io, step).await
    }

    async fn conclude(&mut self, io: Io<'_>, stored: Arc<State>, change: &impl Reshaping) {
        change.committed(&stored);
        if change.updates_copies() { self.adopt(io, stored).await } else { self.state = stored }
    }
}

fn in_doubt(state: &State, cause: &Error) -> Error {
    Error::InDoubt { location: state.location.to_string(), cause: cause.to_string() }
}

/// Finds out what became of a document that was sent under `token`, before the try ended in
/// `error`. Once its lease has been taken over, it can no longer land.
async fn has_landed(io: Io<'_>, state: &Arc<State>, token: u64, error: &Error) -> Result<bool> {
    let verdict = match free_lease(io, state).await {
        Ok(lease) => {
            lease.record(|it| Some(it.lost.iter().find(|it| it.token == token)?.has_landed))
        }
        Err(Error::Cancelled) => return Err(Error::Cancelled),
        Err(_) => None,
    };
    verdict.ok_or_else(|| in_doubt(state, error))
}
