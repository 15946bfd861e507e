//! The order of any change to an array's shape or edges: get the sole right to it, make the data
//! right, announce it in the document, and tidy up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use zarr_meta::ArrayMetadata;

use super::decision::Guard;
use super::stored;
use crate::driver::{Io, Scoped};
use crate::group::{Exclusion, outdated_copies, refresh_copies_or_warn};
use crate::lease::{self, Claim, Lease, Vacancy};
use crate::retry::Deadline;
use crate::state::State;
use crate::{Array, Error, Result, Staleness, remembered};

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

    /// Makes the cells right that the new shape exposes.
    async fn prepare(&self, _io: Io<'_>, _step: &Step<'_>) -> Result<()> {
        Ok(())
    }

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
        if let Some(exclusion) = Exclusion::over(&state.location) {
            exclusion.confirm(io).await?;
        }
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

    /// Syncs every object that has new cells. A stream may have stored some in earlier steps.
    async fn sync_exposed(&self, io: Io<'_>) -> Result<()> {
        let regions = stored::regions_beyond(&self.after.grid, self.before.grid.shape());
        let chunks = regions.into_iter().flat_map(stored::chunks_in);
        io.sync(&self.after.location, chunks.map(|chunk| self.after.key(&chunk))).await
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
        let update =
            self.after.update().under(self.lease).ending_epoch(shrinks && self.lease.is_some());
        self.after.modify(io, update, change).await
    }
}

impl Array {
    /// The plan of a `change`. This handle gets a new state exactly when the change is known to
    /// be stored, whatever happens after that.
    pub(super) async fn reshape(&mut self, io: Io<'_>, change: &impl Reshaping) -> Result<()> {
        let state = self.state.clone();
        let location = &state.location;
        Guard::check_reshapable(&state)?;
        if let Some(_lock) = io.lock(location, &state.resize_lock()).await? {
            let threads = Scoped::new(location.options().threads.count());
            let io = io.under_lock(&threads);
            return self.reshape_alone(io, change).await;
        }
        if location.options().single_writer {
            return self.reshape_alone(io, change).await;
        }
        let deadline = Deadline::begin(io, location);
        let mut patience = lease::PATIENCE;
        loop {
            match self.reshape_under_lease(io, change, patience).await {
                Err(error) if lease::is_ousted(&error) && !deadline.has_passed(io) => {}
                outcome => return outcome,
            }
            // Otherwise writers that are too busy to renew could oust each other for ever.
            patience = patience.saturating_mul(2);
        }
    }

    /// For when no other writer can change the shape meanwhile.
    async fn reshape_alone(&mut self, io: Io<'_>, change: &impl Reshaping) -> Result<()> {
        let state = self.state.clone();
        let step = Step::plan(io, &state, change).await?;
        if state.location.is_transaction() && change.announces() {
            return self.take_step_in_transaction(io, &step, change).await;
        }
        let outcome = self.take_step(io, &step, change).await;
        let Err(error @ Error::Store(zarr_store::Error::Io { .. })) = outcome else {
            return outcome;
        };
        if !step.may_have_landed() || !Arc::ptr_eq(&self.state, &state) {
            return Err(error);
        }
        match state.current(io).await {
            Ok(stored) if stored.outline() == step.after.outline() => {
                self.conclude(io, stored, change).await
            }
            Ok(_) if state.location.has_locks() => return Err(error),
            // With no lease, nothing stops a request that is still on its way.
            _ => return Err(in_doubt(&state, &error)),
        }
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
            let vacancy = Vacancy::wait(io, &state).await?;
            let step = Step::plan(io, &state, change).await?;
            let claim = step.claim(io.random(), change.appends_along());
            if let Some(lease) = vacancy.take(io, claim, patience).await? {
                break (lease, step);
            }
            deadline.check(io, &state.location.key(lease::LEASE))?;
        };
        let step = Step { lease: Some(&lease), ..step };
        let Err(error) = lease.hold_during(self.take_step(io, &step, change)).await else {
            lease.release().await;
            return Ok(());
        };
        let is_in_doubt = step.may_have_landed();
        let Step { after, .. } = step;
        let token = lease.token;
        lease.give_up().await;
        if !Arc::ptr_eq(&self.state, &state) {
            // Only the tidying was cut short, and the next holder does not depend on that.
            return if lease::is_ousted(&error) { Ok(()) } else { Err(error) };
        }
        if !is_in_doubt || !has_landed(io, &state, token, &error).await? {
            return Err(error);
        }
        self.conclude(io, after, change).await;
        Ok(())
    }

    async fn take_step(
        &mut self,
        io: Io<'_>,
        step: &Step<'_>,
        change: &impl Reshaping,
    ) -> Result<()> {
        io.expect_sync();
        change.prepare(io, step).await?;
        if !change.announces() {
            return Ok(());
        }
        if change.appends_along().is_some() {
            step.sync_exposed(io).await?;
        }
        self.conclude(io, step.announce(io).await?, change).await;
        change.tidy(io, step).await
    }

    /// Such a store takes only objects within the stored shape, so the order is the reverse.
    async fn take_step_in_transaction(
        &mut self,
        io: Io<'_>,
        step: &Step<'_>,
        change: &impl Reshaping,
    ) -> Result<()> {
        change.tidy(io, step).await?;
        let stored = step.announce(io).await?;
        if let Err(error) = change.prepare(io, step).await {
            let undo = Step::between(stored, step.before.clone());
            return Err(match undo.announce(io).await {
                Ok(_) => error,
                Err(_) => in_doubt(&step.before, &error),
            });
        }
        self.conclude(io, stored, change).await;
        Ok(())
    }

    async fn conclude(&mut self, io: Io<'_>, stored: Arc<State>, change: &impl Reshaping) {
        if change.updates_copies() { self.adopt(io, stored).await } else { self.state = stored }
    }

    pub(crate) async fn adopt(&mut self, io: Io<'_>, stored: Arc<State>) {
        self.state = stored;
        self.warning = Some(outdated_copies(self.location(), "the call was cut short").into());
        let format = self.metadata().zarr_format();
        self.warning = refresh_copies_or_warn(io, self.location(), format).await;
    }
}

fn in_doubt(state: &State, cause: &Error) -> Error {
    Error::InDoubt { location: state.location.to_string(), cause: cause.to_string() }
}

/// Finds out what became of a document that was sent under `token`, before the try ended in
/// `error`. Once its holder is ousted, it can no longer land.
async fn has_landed(io: Io<'_>, state: &Arc<State>, token: u64, error: &Error) -> Result<bool> {
    match Vacancy::wait(io, state).await {
        Ok(vacancy) => vacancy.has_landed(token).ok_or_else(|| in_doubt(state, error)),
        Err(Error::Cancelled) => Err(Error::Cancelled),
        Err(_) => Err(in_doubt(state, error)),
    }
}
