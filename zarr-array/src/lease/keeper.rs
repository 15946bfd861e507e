//! Holds a lease across calls, with a thread that renews it.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_channel::oneshot;
use futures_util::future::select;

use super::Lease;
use crate::location::LeaseId;
use crate::{Error, Monitor, Result, driver};

/// After so long, the end of a lease is left to the background.
const WAIT_FOR_END: Duration = Duration::from_secs(2);

/// Ends the lease when it is dropped.
#[derive(Debug)]
pub(crate) struct Keeper {
    pub id: LeaseId,
    /// Unless this is set, the next holder fences this one.
    pub has_succeeded: bool,
    stop: Option<oneshot::Sender<bool>>,
    stopped: oneshot::Receiver<()>,
}

impl Lease<'_> {
    pub fn keep(self) -> Result<Keeper> {
        let (stop, has_succeeded) = oneshot::channel();
        let (running, stopped) = oneshot::channel();
        let id = self.id.clone();
        let renew = move || {
            // A failure to renew or to end the lease only makes others wait or take over.
            let _ = driver::run(&id.location, async |io| {
                let lease = Lease::resume(io, id.clone());
                lease.is_held.store(true, SeqCst);
                lease.has_written.store(true, SeqCst);
                let has_succeeded = lease.hold_during(async { Ok(has_succeeded.await) }).await?;
                lease.end(has_succeeded == Ok(true)).await;
                Ok(())
            });
            drop(running);
        };
        driver::system().spawn("zarr-lease", Box::new(renew)).map_err(Error::Thread)?;
        self.is_held.store(false, SeqCst);
        Ok(Keeper { id: self.id.clone(), has_succeeded: false, stop: Some(stop), stopped })
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let _ = self.stop.take().map(|stop| stop.send(self.has_succeeded));
        // With a monitor of its own, so that a cancelled call waits too.
        let _ = Monitor::default().watch(|| {
            driver::run(&self.id.location, async |io| {
                select(&mut self.stopped, io.timer(WAIT_FOR_END)).await;
                Ok(())
            })
        });
    }
}
