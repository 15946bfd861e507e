//! The sole right to change the shapes of a group's arrays, for changes that belong together.
//!
//! In a bucket that right is a lease, and its holder can be paused and taken over. Each change of
//! shape confirms the group's lease after it has seen its array's lease free, and before it takes
//! that. Whoever takes the group over first rewrites the lease of every array, so each of the old
//! holder's changes has then either ended or can never begin.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::deferred::catch_up;
use super::{Group, Node};
use crate::driver::{self, Io, Tasks};
use crate::lease::{self, GROUP_LEASE, Tenure, Vacancy};
use crate::write::Guard;
use crate::{Error, LeaseKind, Location, Result};

#[derive(Debug, Default)]
pub(crate) struct Exclusion {
    /// The group's folder in its store.
    pub(super) path: String,
    /// `None` where a lock, or the user's word, keeps others out.
    tenure: Option<Tenure>,
    is_lost: AtomicBool,
    /// A handle that outlives the work is then like any other.
    has_ended: AtomicBool,
}

impl Exclusion {
    fn of(group: &Group, tenure: Option<Tenure>) -> Arc<Self> {
        Arc::new(Self { path: group.location.path().into(), tenure, ..Self::default() })
    }

    pub fn over(location: &Location) -> Option<&Self> {
        location.exclusion.as_deref().filter(|it| !it.has_ended.load(Ordering::Relaxed))
    }

    pub async fn confirm(&self, io: Io<'_>) -> Result<()> {
        let Some(tenure) = &self.tenure else { return Ok(()) };
        if !tenure.is_ours(io).await? {
            self.is_lost.store(true, Ordering::Relaxed);
            return Err(Error::LeaseLost { location: self.path.clone(), kind: LeaseKind::Group });
        }
        Ok(())
    }
}

impl Group {
    /// Runs `work` while no other such call with the same `member` runs, in any process. That
    /// member need not exist yet. In a bucket its folder holds the lease.
    ///
    /// `work` gets the group as it is stored now. Consolidated metadata does not follow the arrays
    /// that it grows one by one, but all at once after it has succeeded. With `consolidate` the
    /// group gets some even if it had none.
    ///
    /// A holder of the lease that is held up for seconds is taken over. It can then change no more
    /// shapes, and `work` runs again, so it must be able to go on from wherever a run has stopped.
    pub fn exclusively<T, E: From<Error>>(
        &self,
        member: &str,
        consolidate: bool,
        mut work: impl FnMut(&Group) -> Result<T, E>,
    ) -> Result<T, E> {
        let location = &self.location;
        let anchor = self.join(member)?.join(GROUP_LEASE)?;
        Guard::check(location, anchor.path())?;
        let lock = driver::run(location, async |io| io.lock(location, anchor.path()).await)?;
        if lock.is_some() || location.options().single_writer {
            return self.run_under(&Exclusion::of(self, None), consolidate, &mut work);
        }
        let start = Instant::now();
        let mut patience = lease::PATIENCE;
        loop {
            let (outcome, is_lost) = self.run_leased(&anchor, patience, consolidate, &mut work)?;
            if outcome.is_ok() || !is_lost || start.elapsed() >= location.options().conflict_timeout
            {
                return outcome;
            }
            patience = patience.saturating_mul(2);
        }
    }

    /// Also says whether the lease was lost on the way.
    fn run_leased<T, E: From<Error>>(
        &self,
        anchor: &Location,
        patience: Duration,
        consolidate: bool,
        work: &mut impl FnMut(&Group) -> Result<T, E>,
    ) -> Result<(Result<T, E>, bool)> {
        let tenure = driver::run(anchor, async |io| Tenure::take(io, anchor, patience).await)?;
        let keeper = tenure.clone().keep()?;
        let exclusion = Exclusion::of(self, Some(tenure));
        let outcome = self.run_under(&exclusion, consolidate, work);
        if outcome.is_err() {
            // What the work has found wrong may be another holder's change that is half done.
            let _ = driver::run(anchor, async |io| exclusion.confirm(io).await);
        }
        keeper.end(outcome.is_ok());
        Ok((outcome, exclusion.is_lost.load(Ordering::Relaxed)))
    }

    fn run_under<T, E: From<Error>>(
        &self,
        exclusion: &Arc<Exclusion>,
        must_consolidate: bool,
        work: &mut impl FnMut(&Group) -> Result<T, E>,
    ) -> Result<T, E> {
        let format = self.metadata.zarr_format;
        let mut location = self.location.clone();
        location.exclusion = Some(exclusion.clone());
        let location = &location.with_options(|options| options.use_consolidated = Some(false));
        let live = driver::run(location, async |io| {
            let live = Self::reopen(io, location, format).await?;
            if exclusion.tenure.as_ref().is_some_and(|tenure| tenure.was_taken_over) {
                live.fence_members(io).await?;
            }
            Ok(live)
        })?;
        let announce = async |io: Io| {
            catch_up(io, location, format, must_consolidate).await?;
            exclusion.confirm(io).await
        };
        let outcome = work(&live).and_then(|result| {
            driver::run(location, announce)?;
            Ok(result)
        });
        exclusion.has_ended.store(true, Ordering::Relaxed);
        outcome
    }

    async fn fence_members(&self, io: Io<'_>) -> Result<()> {
        let mut arrays = Vec::new();
        for (_, node) in self.find_members(io).await? {
            match node {
                Ok(Node::Array(array)) => arrays.push(array.state),
                // Any other node that does not open cannot have been growing.
                Err(error @ (Error::Store(_) | Error::Cancelled)) => return Err(error),
                _ => {}
            }
        }
        let fence = |io, nth: usize| Vacancy::renew(io, &arrays[nth]);
        io.for_each(Tasks::of_requests(arrays.len()), fence).await
    }
}
