//! The sole right to stream into an array: a lock, or in a bucket a lease.

use std::sync::{Arc, Mutex};

use zarr_store::Lock;

use crate::coordination::Coordination;
use crate::driver::Io;
use crate::lease::{Keeper, LEASE, Lease, PATIENCE, STREAM_LOCK};
use crate::state::State;
use crate::{Error, LeaseKind, Result, takeover};

/// Is held while a stream looks at the stream's lock and takes it.
const START_LOCK: &str = ".stream-start";

/// It ends when it is dropped, or with its process. A single writer needs neither part.
#[derive(Default)]
pub(super) struct Claim {
    /// The mutex only makes it `Sync`.
    _lock: Mutex<Option<Lock>>,
    lease: Option<Keeper>,
}

impl Claim {
    /// Fails if another stream is running.
    pub async fn take(io: Io<'_>, state: &Arc<State>) -> Result<Self> {
        let location = &state.location;
        let name = &location.key(STREAM_LOCK);
        if Coordination::to_change(location, state.document_name())? != Coordination::Lease {
            let _start = io.lock(location, &location.key(START_LOCK)).await?;
            if io.is_locked(location, name)? {
                return Err(Error::StreamRunning { location: location.to_string() });
            }
            return Ok(Self { _lock: io.lock(location, name).await?.into(), lease: None });
        }
        let lease = Lease::new(io, LeaseKind::Stream, location, format!("{name}/{LEASE}"));
        let was_taken_over = lease.acquire(PATIENCE).await?;
        let mut keeper = lease.keep()?;
        if was_taken_over {
            takeover::fence_array(io, state).await?;
        }
        // From here on, the array's own lease tells of any write that has failed.
        keeper.has_succeeded = true;
        Ok(Self { lease: Some(keeper), ..Self::default() })
    }

    /// Comes after the array's own lease is taken, and before anything is written under it.
    pub async fn confirm(&self, io: Io<'_>) -> Result<()> {
        let Some(keeper) = &self.lease else { return Ok(()) };
        Lease::resume(io, keeper.id.clone()).confirm().await
    }
}

impl std::fmt::Debug for Claim {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Claim").finish_non_exhaustive()
    }
}
