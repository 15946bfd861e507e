//! A lease on a whole group, which is held across calls and renewed by a thread of its own.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use super::record::{Record, Status};
use super::{RENEWAL, Sighting};
use crate::driver::{self, Io};
use crate::retry::Attempts;
use crate::{Location, Result};

/// The folder of a group's lease, within that of a member. In the group's own, other readers would
/// warn of it.
pub(crate) const GROUP_LEASE: &str = ".group";
/// After so long, the end of a lease is left to the background.
const WAIT_FOR_END: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub(crate) struct Tenure {
    location: Location,
    token: u64,
    /// Whether the holder before did not release it, and so may still be at work.
    pub was_taken_over: bool,
}

/// Keeps a lease renewed. If it is dropped, the next holder takes over at once.
pub(crate) struct Keeper {
    release: Sender<Status>,
    ended: Receiver<()>,
}

impl Tenure {
    pub async fn take(io: Io<'_>, location: &Location, patience: Duration) -> Result<Self> {
        let token = io.random();
        let patience_ms = patience.as_millis() as u64;
        let mut attempts = Attempts::begin(io, location);
        loop {
            let seen = Sighting::once_unheld(io, location).await?;
            let was_taken_over = seen.record.status != Status::Free;
            let record = Record { status: Status::Held, token, patience_ms, ..seen.record.clone() };
            match seen.replace(io, location, record).await {
                Ok(()) => return Ok(Self { location: location.clone(), token, was_taken_over }),
                Err(error) => attempts.after(io, error).await?,
            }
        }
    }

    /// Whether the lease was still ours at some time after this call began.
    pub async fn is_ours(&self, io: Io<'_>) -> Result<bool> {
        Ok(Sighting::make(io, &self.location).await?.record.is_held_by(self.token))
    }

    /// False if the lease is no longer ours.
    fn rewrite(&self, status: Status) -> Result<bool> {
        driver::run(&self.location, async |io| {
            let seen = Sighting::make(io, &self.location).await?;
            if !seen.record.is_held_by(self.token) {
                return Ok(false);
            }
            let record = Record { status, ..seen.record.clone() };
            seen.replace(io, &self.location, record).await.map(|()| true)
        })
    }

    pub fn keep(self) -> Result<Keeper> {
        let (release, orders) = mpsc::channel();
        let (has_ended, ended) = mpsc::channel();
        let key = self.location.to_string();
        let renew = move || {
            self.renew_until(&orders);
            drop(has_ended);
        };
        let thread = std::thread::Builder::new().name("zarr-lease".into()).spawn(renew);
        thread.map_err(|cause| zarr_store::Error::io("renew", &key, cause))?;
        Ok(Keeper { release, ended })
    }

    /// A failure to renew or to end the lease only makes others wait or take over.
    fn renew_until(&self, orders: &Receiver<Status>) {
        let last = loop {
            match orders.recv_timeout(RENEWAL) {
                Ok(status) => break status,
                Err(RecvTimeoutError::Disconnected) => break Status::Abandoned,
                Err(RecvTimeoutError::Timeout) => {}
            }
            if matches!(self.rewrite(Status::Held), Ok(false)) {
                return;
            }
        };
        let _ = self.rewrite(last);
    }
}

impl Keeper {
    /// Work that has not succeeded may have left requests under way.
    pub fn end(self, has_succeeded: bool) {
        let _ = self.release.send(if has_succeeded { Status::Free } else { Status::Abandoned });
        let _ = self.ended.recv_timeout(WAIT_FOR_END);
    }
}
