//! The threads that encode and decode.

use std::sync::{Arc, LazyLock};

use rayon::{ThreadPool, ThreadPoolBuilder};
use zarr_store::PerProcess;

use crate::{Error, Result};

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

    pub(crate) fn pool(&self) -> Result<Arc<ThreadPool>> {
        match &self.0 {
            Pool::Own { count, pool } => {
                let builder = || {
                    ThreadPoolBuilder::new()
                        .num_threads(*count)
                        .thread_name(|at| format!("zarr-{at}"))
                };
                pool.get_or_try_init(|| builder().build())
                    .map_err(|cause| Error::Thread(std::io::Error::other(cause)))
            }
            Pool::Lent(pool) => Ok(pool.clone()),
        }
    }

    /// Whether this thread can wait for the pool, even while it holds an array's resize lock. No task of
    /// our own pool takes that lock. A user's task may, and a thread of any pool runs tasks while it waits.
    pub(crate) fn can_wait_for_pool(&self) -> bool {
        matches!(self.0, Pool::Own { .. }) && rayon::current_thread_index().is_none()
    }

    /// The pool for a blocking call, unless that is to work on its own thread.
    pub(crate) fn shared_pool(&self) -> Result<Option<Arc<ThreadPool>>> {
        (self.count() > 1).then(|| self.pool()).transpose()
    }
}
