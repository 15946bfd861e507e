//! The threads that encode and decode.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use zarr_shard::{Serial, Workers};
use zarr_store::PerProcess;

/// A thread pool. The default is one for the whole process, with a thread for each core.
///
/// Our own pools start on first use and again after a fork. One made from the caller's
/// `rayon::ThreadPool` is used as it is.
#[derive(Debug, Clone)]
pub struct Threads(Pool);

#[derive(Debug, Clone)]
enum Pool {
    Own { count: usize, pool: Arc<PerProcess<ThreadPool>> },
    Lent(Arc<ThreadPool>),
}

impl Default for Threads {
    fn default() -> Self {
        static SHARED: LazyLock<Threads> = LazyLock::new(|| Threads::new(0));
        SHARED.clone()
    }
}

impl From<Arc<ThreadPool>> for Threads {
    fn from(pool: Arc<ThreadPool>) -> Self {
        Self(Pool::Lent(pool))
    }
}

impl Threads {
    /// A pool of `count` threads, or with 0 of one for each core. With 1, blocking calls do their
    /// work on the calling thread.
    pub fn new(count: usize) -> Self {
        let count = if count == 0 {
            std::thread::available_parallelism().map_or(1, Into::into)
        } else {
            count
        };
        Self(Pool::Own { count, pool: Arc::new(PerProcess::new()) })
    }

    /// The number of threads.
    pub fn count(&self) -> usize {
        match &self.0 {
            Pool::Own { count, .. } => *count,
            Pool::Lent(pool) => pool.current_num_threads(),
        }
    }

    /// `None` if the system gives no threads.
    pub(crate) fn pool(&self) -> Option<Arc<ThreadPool>> {
        match &self.0 {
            Pool::Own { count, pool } => {
                let builder = || {
                    ThreadPoolBuilder::new()
                        .num_threads(*count)
                        .thread_name(|at| format!("zarr-{at}"))
                };
                pool.get_or_try_init(|| builder().build()).ok()
            }
            Pool::Lent(pool) => Some(pool.clone()),
        }
    }

    pub(crate) fn workers(&self) -> Pooled<'_> {
        Pooled(self)
    }
}

/// Keeps the `Workers` trait out of the public face of [`Threads`].
pub(crate) struct Pooled<'a>(&'a Threads);

impl Workers for Pooled<'_> {
    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        match (self.0.count() > 1).then(|| self.0.pool()).flatten() {
            Some(pool) => {
                pool.install(|| (0..count).into_par_iter().with_max_len(1).for_each(task))
            }
            None => Serial.run(count, task),
        }
    }
}

const LAST_TASK: Duration = Duration::from_micros(200);

/// The calling thread works beside the pool. That saves a short job the time for which it would
/// sleep and be woken, but idle threads cannot help with what the tasks nest.
pub(crate) struct Assisted<'a>(pub &'a Threads);

impl Workers for Assisted<'_> {
    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        let Some(pool) = (self.0.count() > 1).then(|| self.0.pool()).flatten() else {
            return Serial.run(count, task);
        };
        let (next, helpers) = (AtomicUsize::new(0), count.min(self.0.count()).saturating_sub(1));
        let busy = AtomicUsize::new(helpers);
        let help = || {
            take_turns(&next, count, task);
            busy.fetch_sub(1, Ordering::Relaxed);
        };
        pool.in_place_scope(|scope| {
            (0..helpers).for_each(|_| scope.spawn(|_| help()));
            take_turns(&next, count, task);
            // The helpers are about to end, and to be woken takes longer than that.
            let start = Instant::now();
            while busy.load(Ordering::Relaxed) > 0 && start.elapsed() < LAST_TASK {
                std::thread::yield_now();
            }
        });
    }
}

fn take_turns(next: &AtomicUsize, count: usize, task: &(dyn Fn(usize) + Sync)) {
    std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
        .take_while(|&nth| nth < count)
        .for_each(task);
}

/// Plain threads that last for one job. They serve where a pool will not: for waiting on many
/// requests at once, and under a lock, where a pool's thread could steal a task that needs it.
pub(crate) struct Scoped {
    /// How many more threads may start, so that nested jobs do not multiply them.
    spare: AtomicUsize,
}

impl Scoped {
    pub fn new(count: usize) -> Self {
        Self { spare: AtomicUsize::new(count.saturating_sub(1)) }
    }
}

impl Workers for Scoped {
    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        let next = AtomicUsize::new(0);
        let work = || take_turns(&next, count, task);
        let take_spare = || {
            self.spare
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |spare| spare.checked_sub(1))
                .is_ok()
        };
        std::thread::scope(|scope| {
            for _ in (1..count).take_while(|_| take_spare()) {
                // If no thread can be had, the others do its share.
                let _ = std::thread::Builder::new().spawn_scoped(scope, || {
                    work();
                    self.spare.fetch_add(1, Ordering::Relaxed);
                });
            }
            work();
        });
    }
}
