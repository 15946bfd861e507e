//! Requests that are under way.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Arc;

use futures_channel::oneshot;

use crate::{Condition, Error, Result, Store, Version};

/// A request that starts when it is first polled, and runs on any executor.
pub type Pending<T> = Pin<Box<dyn Future<Output = Result<T>> + Send>>;

/// A [`Condition`] that owns its version, for a request that outlives the call.
#[derive(Debug, Clone)]
pub(crate) enum HeldCondition {
    Always,
    Absent,
    Unchanged(Version),
}

impl From<Condition<'_>> for HeldCondition {
    fn from(condition: Condition) -> Self {
        match condition {
            Condition::Always => Self::Always,
            Condition::Absent => Self::Absent,
            Condition::Unchanged(version) => Self::Unchanged(version.clone()),
        }
    }
}

impl HeldCondition {
    pub fn get(&self) -> Condition<'_> {
        match self {
            Self::Always => Condition::Always,
            Self::Absent => Condition::Absent,
            Self::Unchanged(version) => Condition::Unchanged(version),
        }
    }
}

/// Runs a blocking `request`, on a thread of its own if the store is remote. It fails as the request
/// does, or if no thread can be started.
pub fn unblock<T: Send + 'static>(
    store: Arc<dyn Store>,
    request: impl FnOnce(&dyn Store) -> Result<T> + Send + 'static,
) -> Pending<T> {
    Box::pin(async move {
        if !store.capabilities().remote {
            return request(&*store);
        }
        let (sender, receiver) = oneshot::channel();
        let failed = |cause| Error::io("run a request for", "the store", cause);
        let run = move || {
            // Nobody listens if the future was dropped.
            let _ = sender.send(catch_unwind(AssertUnwindSafe(|| request(&*store))));
        };
        std::thread::Builder::new().name("zarr-request".into()).spawn(run).map_err(failed)?;
        let outcome = receiver.await.map_err(|gone| failed(io::Error::other(gone)))?;
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    })
}
