//! The threads that work for a plan.

use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use rayon::ThreadPool;
use rayon::prelude::*;
use zarr_shard::{Serial, Workers};

use super::{Io, TICK, Watch};
use crate::{Error, Result};

/// How long the calling thread spins for its helpers, where to be woken would take longer.
const LAST_TASK: Duration = Duration::from_micros(200);

/// Which threads run a plan's tasks.
#[derive(Clone, Copy)]
pub(super) enum Placement<'a> {
    Pool,
    /// The calling thread beside the pool. That saves a short job the time for which it would sleep
    /// and be woken, but idle threads cannot help with what the tasks nest.
    Assisted,
    Scoped(&'a Scoped),
    /// Plain threads that mostly wait for a disk, and hand their heavy work to the pool.
    Waiting(&'a Scoped),
    Alone,
}

impl<'a> Io<'a> {
    /// Keeps work out of the pool. Under a lock, a thread of the pool that waits could take up a
    /// task that needs the same lock.
    pub fn on(self, threads: &'a Scoped) -> Self {
        Self { placement: Placement::Scoped(threads), ..self }
    }

    /// For tasks that wait for a disk. A call that may not wait for the pool stays as it is.
    pub fn waiting_on(self, threads: &'a Scoped) -> Self {
        let is_free = matches!(self.placement, Placement::Pool) && !self.is_remote();
        let may_wait = is_free && self.call.threads.can_wait_for_pool();
        if may_wait { Self { placement: Placement::Waiting(threads), ..self } } else { self }
    }

    /// The same with no more threads.
    pub fn alone(self) -> Self {
        Self { placement: Placement::Alone, ..self }
    }

    fn try_run(self, count: usize, task: &(dyn Fn(usize) + Sync)) -> Result<()> {
        let pool = match self.placement {
            Placement::Scoped(threads) | Placement::Waiting(threads) => {
                return threads.run(count, task);
            }
            Placement::Alone => None,
            Placement::Pool | Placement::Assisted => self.call.threads.shared_pool()?,
        };
        match (pool, self.placement) {
            (Some(pool), Placement::Assisted) => assisted(&pool, count, task),
            (Some(pool), _) => self.in_pool(&pool, count, task),
            (None, _) => Serial.run(count, task),
        }
        Ok(())
    }

    fn in_pool(self, pool: &ThreadPool, count: usize, task: &(dyn Fn(usize) + Sync)) {
        let run_all = || (0..count).into_par_iter().with_max_len(1).for_each(task);
        let must_tick = self.call.watch.as_ref().is_some_and(Watch::ticks_here);
        if !must_tick || pool.current_thread_index().is_some() {
            return pool.install(run_all);
        }
        let (running, ended) = mpsc::channel::<()>();
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| {
                run_all();
                drop(running);
            });
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) && !self.is_cancelled()
            {
            }
        });
    }
}

/// Once the call is cancelled, the tasks that are left are skipped. So whoever hands these workers
/// out must then discard the result.
impl Workers for Io<'_> {
    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        let task = &|nth| {
            if !self.is_cancelled() {
                task(nth);
            }
        };
        if let Err(error) = self.try_run(count, task) {
            let _ = self.call.no_thread.set(error);
        }
    }
}

fn assisted(pool: &ThreadPool, count: usize, task: &(dyn Fn(usize) + Sync)) {
    let next = AtomicUsize::new(0);
    let helpers = count.min(pool.current_num_threads()).saturating_sub(1);
    let busy = AtomicUsize::new(helpers);
    let help = || {
        work_through(&next, count, task);
        busy.fetch_sub(1, Ordering::Relaxed);
    };
    pool.in_place_scope(|scope| {
        (0..helpers).for_each(|_| scope.spawn(|_| help()));
        work_through(&next, count, task);
        let start = Instant::now();
        while busy.load(Ordering::Relaxed) > 0 && start.elapsed() < LAST_TASK {
            std::thread::yield_now();
        }
    });
}

/// Takes tasks until none are left.
fn work_through(next: &AtomicUsize, count: usize, task: &(dyn Fn(usize) + Sync)) {
    let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
    numbers.take_while(|&nth| nth < count).for_each(task);
}

/// At most `at_once` of some workers.
pub(super) struct Limited<'a> {
    pub io: Io<'a>,
    pub at_once: usize,
}

impl Workers for Limited<'_> {
    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        if self.at_once >= count.min(self.io.call.threads.count()) {
            return self.io.run(count, task);
        }
        let next = AtomicUsize::new(0);
        self.io.run(self.at_once, &|_| work_through(&next, count, task));
    }
}

/// A semaphore for threads, so that nested jobs do not multiply them.
pub(super) struct SpareThreads {
    /// With the thread that made it.
    pub limit: usize,
    spare: AtomicIsize,
}

impl SpareThreads {
    pub fn new(limit: usize) -> Self {
        Self { limit, spare: AtomicIsize::new(limit.cast_signed() - 1) }
    }

    pub fn take(&self) -> bool {
        let one_less = |spare: isize| (spare > 0).then(|| spare - 1);
        self.spare.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_less).is_ok()
    }

    pub fn give_back(&self) {
        self.spare.fetch_add(1, Ordering::Relaxed);
    }

    /// Takes one even if none is spare, for a thread that exists already.
    pub fn reclaim(&self) {
        self.spare.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Plain threads that last for one job.
pub(crate) struct Scoped(SpareThreads);

impl Scoped {
    pub fn new(count: usize) -> Self {
        Self(SpareThreads::new(count))
    }

    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) -> Result<()> {
        let next = AtomicUsize::new(0);
        let help = || {
            work_through(&next, count, task);
            self.0.give_back();
        };
        std::thread::scope(|scope| {
            for _ in (1..count).take_while(|_| self.0.take()) {
                std::thread::Builder::new().spawn_scoped(scope, help).map_err(Error::Thread)?;
            }
            work_through(&next, count, task);
            Ok(())
        })
    }
}
