//! The sole right to stream into an array: a lock, or in a bucket a lease.

use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::future::{Either, select};
use zarr_store::Lock;

use crate::driver::Io;
use crate::lease::{self, Keeper, LEASE, Tenure, Vacancy};
use crate::state::State;
use crate::{Error, LeaseKind, Location, Result, document};

/// The name of the lock in the array's folder, or of the lease's folder there.
pub(crate) const STREAM_LOCK: &str = ".stream";
/// Is held while a stream looks at that lock and takes it.
const START_LOCK: &str = ".stream-start";

/// It ends when it is dropped, or with its process. The mutexes only make it `Sync`.
pub(super) enum Claim {
    Lock {
        _held: Mutex<Lock>,
    },
    Lease {
        tenure: Tenure,
        keeper: Mutex<Option<Keeper>>,
    },
    /// The user has said that nobody else writes.
    SingleWriter,
}

impl Claim {
    /// Fails if another stream is running.
    pub async fn take(io: Io<'_>, state: &Arc<State>) -> Result<Self> {
        let location = &state.location;
        if let Some(_start) = io.lock(location, &location.key(START_LOCK)).await? {
            let name = &location.key(STREAM_LOCK);
            if io.is_locked(location, name)? {
                return Err(taken(location));
            }
            let lock = io.lock(location, name).await?;
            return Ok(lock.map_or(Self::SingleWriter, |lock| Self::Lock { _held: lock.into() }));
        }
        if location.options().single_writer {
            return Ok(Self::SingleWriter);
        }
        let folder = &location.join(STREAM_LOCK)?;
        let take = pin!(Tenure::take(io, folder, lease::PATIENCE));
        let tenure = match select(take, pin!(until_renewed(io, folder))).await {
            Either::Left((tenure, _)) => tenure?,
            Either::Right((renewed, _)) => return renewed.and(Err(taken(location))),
        };
        let keeper = Some(tenure.clone().keep()?).into();
        let was_taken_over = tenure.was_taken_over;
        let claim = Self::Lease { tenure, keeper };
        if was_taken_over {
            // The last holder may be in the middle of a change, and can begin no other.
            Vacancy::renew(io, state).await?;
        }
        Ok(claim)
    }

    /// Comes after the array's own lease is taken, and before anything is written under it.
    pub async fn confirm(&self, io: Io<'_>, state: &State) -> Result<()> {
        match self {
            Self::Lease { tenure, .. } if !tenure.is_ours(io).await? => Err(Error::LeaseLost {
                location: state.location.to_string(),
                kind: LeaseKind::Stream,
            }),
            _ => Ok(()),
        }
    }
}

/// Ends once the lease has changed twice. To take it changes it once, so somebody is renewing it.
async fn until_renewed(io: Io<'_>, folder: &Location) -> Result<()> {
    let mut seen = Vec::new();
    while seen.len() < 3 {
        io.sleep(lease::RENEWAL / 4).await?;
        seen.extend(document::fetch(io, folder, LEASE).await?.map(|lease| lease.bytes));
        seen.dedup();
    }
    Ok(())
}

fn taken(location: &Location) -> Error {
    Error::StreamRunning { location: location.to_string() }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Self::Lease { keeper, .. } = self
            && let Some(keeper) = keeper.get_mut().unwrap_or_else(PoisonError::into_inner).take()
        {
            keeper.end(true);
        }
    }
}

impl std::fmt::Debug for Claim {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Claim").finish_non_exhaustive()
    }
}
