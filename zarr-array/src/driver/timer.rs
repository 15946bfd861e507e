//! Wakes futures at a time, whatever executor polls them.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_channel::oneshot;
use zarr_store::PerProcess;

use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Timer {
    alarms: Mutex<Alarms>,
    changed: Condvar,
}

#[derive(Default)]
struct Alarms {
    /// Dropping a sender wakes its sleeper. The number keeps equal times apart.
    due: BTreeMap<(Instant, u64), oneshot::Sender<()>>,
    next_number: u64,
}

/// Starts the process's timer, unless it runs already.
pub(super) fn start() -> Result<Arc<Timer>> {
    static TIMER: PerProcess<Arc<Timer>> = PerProcess::new();
    let spawn = || {
        let timer = Arc::new(Timer::default());
        let shared = timer.clone();
        let builder = std::thread::Builder::new().name("zarr-timer".into());
        builder.spawn(move || shared.ring_for_ever()).map(|_| timer)
    };
    Ok(Arc::clone(&*TIMER.get_or_try_init(spawn).map_err(Error::Thread)?))
}

pub(super) async fn sleep(duration: Duration) {
    let timer = start().expect("a call starts the timer before it sleeps");
    let _ = timer.set(Instant::now() + duration).await;
}

impl Timer {
    fn alarms(&self) -> MutexGuard<'_, Alarms> {
        self.alarms.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set(&self, time: Instant) -> oneshot::Receiver<()> {
        let (sender, receiver) = oneshot::channel();
        let mut alarms = self.alarms();
        alarms.next_number += 1;
        let key = (time, alarms.next_number);
        alarms.due.insert(key, sender);
        if alarms.due.keys().next() == Some(&key) {
            self.changed.notify_one();
        }
        receiver
    }

    fn ring_for_ever(&self) {
        let mut alarms = self.alarms();
        loop {
            let Some(&(first, _)) = alarms.due.keys().next() else {
                alarms = self.changed.wait(alarms).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            if let Some(left) = first.checked_duration_since(Instant::now()) {
                alarms = self
                    .changed
                    .wait_timeout(alarms, left)
                    .unwrap_or_else(PoisonError::into_inner)
                    .0;
                continue;
            }
            // A waker may run any code, so not under the lock.
            let ringing = alarms.due.pop_first();
            drop(alarms);
            drop(ringing);
            alarms = self.alarms();
        }
    }
}
