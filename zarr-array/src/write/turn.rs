//! Lets a long change to a shard land among many short ones, which would otherwise always come first.
//!
//! A writer that has the shard's turn asks the others to wait. That is only advice: every write is
//! conditional all the same.

use std::time::Duration;

use futures_util::future::join;
use zarr_store::Lock;

use crate::coordination::Coordination;
use crate::driver::{Io, Scoped};
use crate::lease::{LONGEST_TURN, Lease, TURN};
use crate::retry::Attempts;
use crate::{Error, LeaseKind, Location, Result};

/// How long others wait at first for a holder that is silent, and so may have been killed.
const SHORTEST_TURN: Duration = Duration::from_secs(3);

/// One writer's view of the turn of one object.
pub(super) enum Turn<'a> {
    /// It is no shard, or the store or the options leave no need or no means for turns.
    None,
    Lock {
        location: &'a Location,
        key: String,
        held: Option<(Lock, Scoped)>,
    },
    Lease {
        lease: Box<Lease<'a>>,
        patience: Duration,
    },
}

impl<'a> Turn<'a> {
    pub fn of_shard(io: Io<'a>, location: &'a Location, shard: &str) -> Self {
        let key = [shard, TURN].concat();
        match Coordination::of(location) {
            Coordination::Lease if location.is_remote() => {
                let lease = Box::new(Lease::new(io, LeaseKind::Turn, location, key));
                Self::Lease { lease, patience: SHORTEST_TURN }
            }
            // To wait for a lock would block the thread that polls all tasks of a remote call.
            Coordination::Lock if !io.is_remote() && !location.options().single_writer => {
                Self::Lock { location, key, held: None }
            }
            _ => Self::None,
        }
    }

    /// For the work of an attempt.
    pub fn io<'b>(&'b self, io: Io<'b>) -> Io<'b> {
        if let Self::Lock { held: Some((_, threads)), .. } = self { io.on(threads) } else { io }
    }

    /// Makes an attempt's first `request`, and beside it asks a bucket about the turn. If another
    /// writer has that, this waits until it is over, and fails with a conflict.
    pub async fn give_way_beside<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        let lease = match self {
            Self::Lease { lease, .. } if !lease.is_held() => lease,
            _ => return request.await,
        };
        let (is_free, answer) = Box::pin(join(lease.is_free(), request)).await;
        if is_free? {
            return answer;
        }
        drop(answer);
        if !Box::pin(lease.wait()).await? {
            Box::pin(lease.remove()).await;
        }
        Err(zarr_store::Error::conflict(&lease.id.key).into())
    }

    /// The same in a store with locks, where it comes at the last moment.
    pub async fn give_way_to_lock(&self, io: Io<'_>) -> Result<()> {
        if let Self::Lock { location, key, held: None } = self
            && io.is_locked(location, key)?
        {
            io.lock(location, key).await?;
            return Err(zarr_store::Error::conflict(key).into());
        }
        Ok(())
    }

    /// Gets ready for the attempt after one that has ended in `error`.
    pub async fn after(&mut self, io: Io<'_>, attempts: &mut Attempts, error: Error) -> Result<()> {
        if matches!(self, Self::None) {
            return attempts.after(io, error).await;
        }
        let has_given_way = matches!(&error, Error::Store(zarr_store::Error::Conflict { key }) if key.ends_with(TURN));
        attempts.count(io, error)?;
        if has_given_way { Ok(()) } else { self.take(io).await }
    }

    /// Takes the turn, or keeps it.
    pub async fn take(&mut self, io: Io<'_>) -> Result<()> {
        match self {
            Self::Lock { location, key, held: held @ None } => {
                let threads = Scoped::new(location.options().threads.count());
                *held = io.lock(location, key).await?.map(|lock| (lock, threads));
            }
            Self::Lease { lease, patience } => {
                let ours = *patience;
                // If it is needed again, we may have been too busy to renew it.
                *patience = LONGEST_TURN.min(2 * ours);
                // It was last seen free or ours, so the first try needs no wait.
                let may_take = !lease.is_held() || lease.confirm().await.is_ok();
                if !(may_take && lease.try_take(None, ours).await?) {
                    lease.acquire(ours).await?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Runs `work`, and shows the others meanwhile that the turn's holder is alive.
    pub async fn hold_during<T>(&self, work: impl Future<Output = Result<T>> + Unpin) -> Result<T> {
        match self {
            Self::Lease { lease, .. } if lease.is_held() => Box::pin(lease.hold_during(work)).await,
            _ => work.await,
        }
    }

    pub async fn end(self) {
        if let Self::Lease { lease, .. } = self
            && lease.is_held()
        {
            Box::pin(lease.remove()).await;
        }
    }
}
