//! Takes an array's lease from a holder that has stopped, and fences that holder off.

use std::sync::Arc;

use crate::driver::{Deadline, Io};
use crate::lease::{Lease, PATIENCE};
use crate::retry::Attempts;
use crate::state::State;
use crate::{Error, Result};

/// The array's lease, once it has been seen free. If it is then taken, no shape has changed since.
pub(crate) async fn free_lease<'a>(io: Io<'a>, state: &Arc<State>) -> Result<Lease<'a>> {
    let deadline = Deadline::begin(io, &state.location);
    loop {
        let lease = Lease::of_array(io, &state.location);
        if lease.wait().await? {
            return Ok(lease);
        }
        let key = lease.id.key.clone();
        match take_over(io, state, lease).await {
            Err(Error::LeaseLost { .. }) => deadline.check(io, &key)?,
            outcome => outcome?,
        }
    }
}

/// Makes it impossible for the holder to change the document, and frees the lease.
async fn take_over(io: Io<'_>, state: &Arc<State>, lease: Lease<'_>) -> Result<()> {
    if !lease.try_take(None, PATIENCE).await? {
        return Ok(());
    }
    let fence = async {
        state.update().under(Some(&lease)).begin_epoch(io).await?;
        state.current(io).await
    };
    let outline = lease.hold_during(fence).await?.outline();
    lease.end_with(|record| record.note_takeover(&outline)).await
}

/// For whoever has taken a group or a stream over. Waits for a change of shape that is under way,
/// and stops any that has seen the array's lease free and has not taken it yet.
pub(crate) async fn fence_array(io: Io<'_>, state: &Arc<State>) -> Result<()> {
    let mut attempts = Attempts::begin(io, &state.location);
    while let Err(error) = free_lease(io, state).await?.compare_and_swap(|_| ()).await {
        attempts.after(io, error).await?;
    }
    Ok(())
}
