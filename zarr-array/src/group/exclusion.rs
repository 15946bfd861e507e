//! The sole right to change a group's arrays, for changes that belong together.
//!
//! In a bucket that right is a lease, and its holder can be paused and taken over. Each change of
//! shape confirms the group's lease after it has seen its array's lease free, and before it takes
//! that. Whoever takes the group over first rewrites the lease of every array, so each of the old
//! holder's changes of shape has then either ended or can never begin.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use super::deferred::{catch_up, is_within_exclusion};
use super::{Group, Node};
use crate::coordination::Coordination;
use crate::driver::{self, Io, Tasks};
use crate::lease::{GROUP_LOCK, LEASE, Lease, PATIENCE};
use crate::location::{Exclusion, LeaseId};
use crate::{Error, LeaseKind, Result, takeover};

/// It says whether it has succeeded.
type Work<'a> = &'a mut dyn FnMut(&Group) -> bool;

impl Group {
    /// Runs `work` while no other such call with the same `member` runs, in any process. That
    /// member need not exist yet. In a bucket its folder holds the lease. Calls with different
    /// members may be nested, each on the group that the one around it was given.
    ///
    /// `work` gets the group as it is stored now. Consolidated metadata does not follow the arrays
    /// that it grows one by one, but all at once after it has succeeded. With `consolidate` the
    /// group gets some even if it had none.
    ///
    /// A holder of the lease that is held up for seconds is taken over. It can then change no more
    /// shapes, and overwrite no cells or attributes that the new holder has changed. `work` then runs
    /// again, so it must be able to go on from wherever a run has stopped.
    ///
    /// It fails if `work` does, if `member` is no valid path, or if the store has neither locks nor
    /// conditional writes and there may be other writers.
    pub fn exclusively<T, E: From<Error>>(
        &self,
        member: &str,
        consolidate: bool,
        mut work: impl FnMut(&Group) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut outcome = None;
        self.exclude(member, consolidate, &mut |group| outcome.insert(work(group)).is_ok())?;
        outcome.expect("the work has run")
    }

    fn exclude(&self, member: &str, consolidate: bool, work: Work) -> Result<()> {
        let location = &self.location;
        let member = self.join(member)?;
        let name = &member.key(GROUP_LOCK);
        if Coordination::to_change(&member, GROUP_LOCK)? != Coordination::Lease {
            let _lock = driver::run(location, async |io| io.lock(location, name).await)?;
            return self.run_under(None, false, consolidate, work).map(drop);
        }
        let start = Instant::now();
        let mut patience = PATIENCE;
        loop {
            let (was_taken_over, mut keeper) = driver::run(location, async |io| {
                let lease = Lease::new(io, LeaseKind::Group, location, format!("{name}/{LEASE}"));
                Ok((lease.acquire(patience).await?, lease.keep()?))
            })?;
            let id = keeper.id.clone();
            let outcome = self.run_under(Some(id.clone()), was_taken_over, consolidate, work);
            keeper.has_succeeded = matches!(outcome, Ok(true));
            // Whatever the work has found wrong may be another holder's change that is half done.
            let confirm = async |io: Io| Lease::resume(io, id).confirm().await;
            if keeper.has_succeeded
                || start.elapsed() >= location.options().conflict_timeout
                || !matches!(driver::run(location, confirm), Err(Error::LeaseLost { .. }))
            {
                return outcome.map(drop);
            }
            patience = patience.saturating_mul(2);
        }
    }

    fn run_under(
        &self,
        lease: Option<LeaseId>,
        must_fence: bool,
        must_consolidate: bool,
        work: Work,
    ) -> Result<bool> {
        let format = self.metadata.zarr_format;
        let group = self.location.clone();
        let mut location = group.clone().with_options(|it| it.use_consolidated = Some(false));
        let exclusion = Arc::new(Exclusion { group, lease, has_ended: false.into() });
        location.exclusion = Some(exclusion.clone());
        let live = driver::run(&location, async |io| {
            let live = Self::reopen(io, &location, format).await?;
            if must_fence {
                live.fence_members(io).await?;
            }
            Ok(live)
        })?;
        let announce = async |io: Io| {
            if must_consolidate || !is_within_exclusion(&self.location) {
                catch_up(io, &location, format, must_consolidate).await?;
            }
            Lease::confirm_groups(io, &location).await
        };
        let outcome =
            if work(&live) { driver::run(&location, announce).map(|()| true) } else { Ok(false) };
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
        let fence = |io, nth: usize| takeover::fence_array(io, &arrays[nth]);
        io.for_each(Tasks::of_requests(arrays.len()), fence).await
    }
}
