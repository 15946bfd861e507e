//! Time, chance and waiting. Plans get them from their driver, so that a simulation can supply its own.

use std::pin::Pin;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;

use super::timer;

pub(crate) trait System: Sync {
    fn now(&self) -> Instant;

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()>;

    /// A number that no other process draws, not even the child of a fork.
    fn random(&self) -> u64;

    /// Runs `work` on a thread of its own, which nobody joins.
    fn spawn(&self, name: &str, work: Box<dyn FnOnce() + Send>) -> std::io::Result<()>;

    fn block_on(&self, future: Pin<&mut dyn Future<Output = ()>>);
}

pub(crate) fn system() -> &'static dyn System {
    #[cfg(test)]
    if let Some(simulated) = crate::simulation::system() {
        return simulated;
    }
    &Real
}

struct Real;

impl System for Real {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(timer::sleep(duration))
    }

    fn random(&self) -> u64 {
        getrandom::u64().expect("the system gives random numbers, as any `HashMap` needs")
    }

    fn spawn(&self, name: &str, work: Box<dyn FnOnce() + Send>) -> std::io::Result<()> {
        std::thread::Builder::new().name(name.into()).spawn(work).map(drop)
    }

    fn block_on(&self, future: Pin<&mut dyn Future<Output = ()>>) {
        pollster::block_on(future);
    }
}
