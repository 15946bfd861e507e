//! Time and chance. Plans get them from their driver, so that a simulation can supply its own.

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;

use super::timer;

pub(crate) trait Clock: Sync {
    fn now(&self) -> Instant;

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()>;

    /// A number that no other process draws, not even the child of a fork.
    fn random(&self) -> u64;
}

pub(super) struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(timer::sleep(duration))
    }

    fn random(&self) -> u64 {
        getrandom::u64().expect("the system gives random numbers, as any `HashMap` needs")
    }
}
