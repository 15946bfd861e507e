//! A process that makes calls of the public API, and the rule for which of them may fail.

use std::sync::atomic::Ordering;

use fastrand::Rng;

use super::link::Link;
use super::setup::plainly;
use super::world::{Call, Check, Shared};
use crate::driver::system;
use crate::{ChunkCache, Error, IndexCache, LeaseKind, Location, Monitor, Result};

pub struct Client {
    pub root: Location,
    pub rng: Rng,
    /// The last client meets no trouble and no other client, so all of its calls must succeed.
    pub is_last: bool,
    world: Shared,
    number: usize,
    link: Link,
}

/// A call that has ended.
pub struct Ended<T> {
    pub number: usize,
    pub outcome: Result<T>,
    /// Whether no mishap can befall any client.
    pub is_calm: bool,
    /// Whether it was cancelled, or one of its requests has failed.
    pub had_mishap: bool,
    /// Whether the bucket got a request of it whose answer it never saw.
    pub had_lost_answer: bool,
    /// Whether a mishap, or a client that was held up, accounts for its error.
    pub is_excused: bool,
}

impl Client {
    pub fn new(world: Shared, number: usize, is_last: bool) -> Self {
        let link = Link::new(world.clone(), number);
        let root = plainly(Location::new(link.clone())).with_options(|options| {
            options.cache = IndexCache::new(1 << 20, 64);
            options.chunk_cache = ChunkCache::new(1 << 20);
        });
        let rng = world.lock().rng.fork();
        Self { root, rng, is_last, world, number, link }
    }

    /// Tries until it succeeds. `None` once the client has been killed.
    pub fn insist<T>(&self, open: impl Fn(&Location) -> Result<T>) -> Option<T> {
        let is_alive = || !self.world.lock().killed.contains(&self.number);
        std::iter::repeat_with(|| open(&self.root)).take_while(|_| is_alive()).find_map(Result::ok)
    }

    /// `work` is given the call's number. `None` once the client has been killed.
    pub fn call<T>(
        &self,
        name: &'static str,
        work: impl FnOnce(usize) -> Result<T>,
    ) -> Option<Ended<T>> {
        let mut world = self.world.lock();
        let number = world.calls.len();
        let is_growth = ["append", "resize", "stream", "update", "create"].contains(&name);
        let start = world.bucket.clock;
        world.calls.push(Call { start, is_growth, ..Call::default() });
        world.note(|| format!("client {} begins call {number}: {name}", self.number));
        let monitor = world.has_mishap(1.0).then(Monitor::default);
        if let Some(monitor) = monitor.clone() {
            let delay = world.millis(if name == "update" { 3000 } else { 500 });
            world.after(delay, move |_| monitor.cancel());
        }
        drop(world);
        self.link.call.store(number, Ordering::Relaxed);
        let begun = system().now();
        let outcome = match &monitor {
            Some(monitor) => monitor.watch(|| work(number)),
            None => work(number),
        };
        let has_timed_out = system().now() - begun >= self.root.options().conflict_timeout;

        let mut world = self.world.lock();
        if world.killed.contains(&self.number) {
            return None;
        }
        world.calls[number].has_ended = true;
        let Call { has_failed_request, had_lost_answer, .. } = world.calls[number];
        let is_cancelled = monitor.is_some_and(|monitor| monitor.is_cancelled());
        let (event, is_excused) = match &outcome {
            Ok(_) => (name, false),
            Err(Error::Cancelled) => ("cancelled", is_cancelled),
            Err(Error::InDoubt { .. }) => ("in doubt", has_failed_request),
            Err(Error::Store(zarr_store::Error::Io { .. })) => ("failed", has_failed_request),
            Err(
                Error::Store(zarr_store::Error::Busy { .. } | zarr_store::Error::Conflict { .. })
                | Error::LeaseLost { kind: LeaseKind::Array, .. },
            ) => ("timed out", has_timed_out && world.trouble > 0.0),
            Err(Error::LeaseLost { kind: LeaseKind::Stream, .. } | Error::StreamRunning { .. }) => {
                ("met another stream", world.trouble > 0.0)
            }
            Err(_) => ("refused", false),
        };
        world.count(event);
        world.note(|| format!("call {number} ends: {:?}", outcome.as_ref().map(drop)));
        if let (Err(error), true) = (&outcome, self.is_last) {
            world.violate(format!("the last client's {name} fails: {error}"));
        }
        let had_mishap = has_failed_request || is_cancelled;
        let is_calm = world.trouble == 0.0;
        Some(Ended { number, outcome, is_calm, had_mishap, had_lost_answer, is_excused })
    }

    /// The bucket's clock.
    pub fn time(&self) -> u64 {
        self.world.lock().bucket.clock
    }

    pub fn check(&self, call: usize, check: Check) {
        if let Err(problem) = check {
            self.world.lock().violate(format!("call {call} {problem}"));
        }
    }
}
