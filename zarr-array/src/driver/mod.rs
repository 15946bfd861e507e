//! Runs plans.
//!
//! A plan is an `async fn` that does all its I/O, waiting and heavy work through an [`Io`]. Which
//! of two drivers is behind that depends on the stores of the call:
//!
//! - The local driver answers every request at once, so a plan never waits and needs no runtime.
//!   Tasks are spread over the workers, and each does its own I/O.
//! - The remote driver polls the tasks on one thread, or very many small ones on several. Requests
//!   wait for the store's budget, and heavy work goes to the workers.
//!
//! Cancelling and progress are handled here, for every plan.

mod deadline;
mod monitor;
mod offload;
mod parallel;
mod remote;
mod requests;
mod sync;
mod system;
mod tasks;
mod timer;
mod upload;
mod workers;

use std::pin::pin;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use futures_util::FutureExt;

pub(crate) use self::deadline::Deadline;
pub use self::monitor::Monitor;
pub(crate) use self::monitor::receive;
use self::monitor::{TICK, Watch};
pub use self::parallel::Parallel;
use self::remote::Remote;
pub(crate) use self::system::{System, system};
pub(crate) use self::tasks::Tasks;
pub(crate) use self::upload::Upload;
pub(crate) use self::workers::Scoped;
use self::workers::{Placement, SpareThreads};
use crate::{Error, Location, Result, Threads};
pub(crate) use zarr_memory::Permit;

/// What a plan reaches the world through.
#[derive(Clone, Copy)]
pub(crate) struct Io<'a> {
    call: &'a Call<'a>,
    placement: Placement<'a>,
}

/// What all tasks of one call share.
pub(crate) struct Call<'a> {
    threads: &'a Threads,
    system: &'a dyn System,
    /// `None` under the local driver.
    remote: Option<Box<Remote>>,
    pollers: SpareThreads,
    watch: Option<Watch>,
    has_refused_work: AtomicBool,
    expects_sync: AtomicBool,
    /// Workers cannot return this error, so it stops the call as a cancellation does.
    no_thread: OnceLock<Error>,
    _reuse: zarr_codec::Reuse,
}

/// Blocks until `plan`, which works on `location` alone, has ended. A generic public function leaves
/// this to one that is not generic, or else each crate that calls it would compile the plan again.
pub(crate) fn run<T>(location: &Location, plan: impl AsyncFnOnce(Io) -> Result<T>) -> Result<T> {
    run_with(&[location], plan)
}

/// The same for a plan on several locations. The threads are those of the first.
pub(crate) fn run_with<T>(
    locations: &[&Location],
    plan: impl AsyncFnOnce(Io) -> Result<T>,
) -> Result<T> {
    // Taken away meanwhile, since a waiting thread of a pool may run somebody else's task.
    let watched = monitor::Suspended::new();
    let mut call = Call::new(locations, watched.monitor().cloned(), true)?;
    let outcome = match &call.remote {
        Some(remote) => block_on(remote.supervise(call.io(), plan(call.io()))),
        None => block_on(plan(call.io())),
    };
    if let Some(error) = call.no_thread.take() {
        return Err(error);
    }
    // A plan that collects errors as results may have taken the cancellation for one.
    if call.has_refused_work.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { outcome }
}

/// Polls `future` to its end. One that is ready at once costs nothing more.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    // Tokio would make a caller's task yield once its budget is spent, and it cannot while we block.
    #[cfg(feature = "async")]
    let future = tokio::task::coop::unconstrained(future);
    let mut future = pin!(future);
    if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        return output;
    }
    let mut output = None;
    system().block_on(pin!(async { output = Some(future.await) }));
    output.expect("it was polled to its end")
}

impl<'a> Call<'a> {
    fn new(locations: &[&'a Location], monitor: Option<Monitor>, may_block: bool) -> Result<Self> {
        locations[0].options().chunk_cache.check_size().map_err(Error::Invalid)?;
        let threads = &locations[0].options().threads;
        let is_task = monitor.as_ref().is_some_and(|monitor| monitor.spare_threads().is_some());
        Ok(Self {
            remote: Remote::new(locations, threads, may_block, is_task)?,
            pollers: SpareThreads::new(threads.count()),
            watch: monitor.map(Watch::new),
            has_refused_work: AtomicBool::new(false),
            expects_sync: AtomicBool::new(false),
            no_thread: OnceLock::new(),
            _reuse: zarr_codec::Reuse::begin(),
            system: system(),
            threads,
        })
    }

    /// A call on a remote store whose plan the user's executor polls, through [`Io::supervise`].
    ///
    /// That future may be leaked, so it must own all that the plan borrows.
    #[cfg(feature = "async")]
    pub fn polled(location: &'a Location) -> Result<Self> {
        Self::new(&[location], Monitor::current(), false)
    }

    pub fn io(&'a self) -> Io<'a> {
        Io { call: self, placement: Placement::Pool }
    }
}

impl<'a> Io<'a> {
    /// Runs the plan of a remote call that somebody else polls.
    #[cfg(feature = "async")]
    pub async fn supervise<T>(self, plan: impl Future<Output = Result<T>>) -> Result<T> {
        let remote = self.call.remote.as_ref().expect("only a remote call is polled");
        remote.supervise(self, plan).await
    }

    /// Whether requests take long, so that it pays to make some that may not be needed.
    pub fn is_remote(self) -> bool {
        self.call.remote.is_some()
    }

    fn is_cancelled(self) -> bool {
        self.call.no_thread.get().is_some()
            || self.call.watch.as_ref().is_some_and(Watch::is_cancelled)
    }

    fn check(self) -> Result<()> {
        if !self.is_cancelled() {
            return Ok(());
        }
        self.call.has_refused_work.store(true, Ordering::Relaxed);
        Err(Error::Cancelled)
    }

    /// Adds to the work that the call has to do, in bytes.
    pub fn expect(self, bytes: u64) {
        if let Some(watch) = &self.call.watch {
            watch.monitor.expect(bytes);
        }
    }

    /// Counts some of that work as done. [`Tasks::worth`] does so for each task.
    pub fn advance(self, bytes: u64) {
        if let Some(watch) = self.call.watch.as_ref().filter(|_| bytes > 0) {
            watch.monitor.advance(bytes);
        }
    }

    pub fn now(self) -> Instant {
        self.call.system.now()
    }

    pub fn since(self, start: Instant) -> Duration {
        self.now().saturating_duration_since(start)
    }

    /// A number that no other call draws.
    pub fn random(self) -> u64 {
        self.call.system.random()
    }

    /// Ends after `duration`, and lets other futures run meanwhile under either driver.
    pub fn timer(self, duration: Duration) -> impl Future<Output = ()> + Unpin {
        if let Err(error) = timer::start() {
            let _ = self.call.no_thread.set(error);
            return std::future::pending().boxed();
        }
        self.call.system.sleep(duration)
    }

    pub async fn sleep(self, duration: Duration) -> Result<()> {
        if self.is_remote() {
            self.call.system.sleep(duration).await;
            return Ok(());
        }
        let end = Instant::now() + duration;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            self.check()?;
            std::thread::sleep(left.min(TICK));
        }
        Ok(())
    }
}
