//! Runs work that borrows from a plan on another thread, while the plan waits.
#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use futures_channel::oneshot;

type Work<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Work that has not begun. Its thread holds the lock while it runs.
type Slot = Arc<Mutex<Option<Work<'static>>>>;

/// On drop it takes back work that has not begun, and waits for work that has.
struct Recall(Slot);

impl Drop for Recall {
    fn drop(&mut self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

/// # Safety
///
/// If the future is leaked, what `work` borrows must be leaked with it.
pub(super) async unsafe fn offload<T: Send>(
    spawn: impl FnOnce(Work<'static>),
    work: impl FnOnce() -> T + Send,
) -> T {
    let (sender, receiver) = oneshot::channel();
    let work: Work<'_> = Box::new(move || {
        // Nobody listens if the future is being dropped.
        let _ = sender.send(catch_unwind(AssertUnwindSafe(work)));
    });
    // SAFETY: `recall` ends the work before this future lets go of its borrows, unless it is
    // leaked, and then the caller vouches that they last for ever.
    let work = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
    let recall = Recall(Arc::new(Mutex::new(Some(work))));
    let slot = recall.0.clone();
    spawn(Box::new(move || {
        let mut running = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(work) = running.take() {
            work();
        }
    }));
    let outcome = receiver.await.expect("the slot holds the sender until the work has run");
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}
