//! Cancelling calls, and seeing how far they are.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::workers::SpareThreads;
use crate::{Error, Result};

/// How often a call that waits looks at its monitor.
pub(super) const TICK: Duration = Duration::from_millis(50);

thread_local! {
    static CURRENT: Cell<Option<Monitor>> = const { Cell::new(None) };
}

/// Cancels the calls that it [watches](Self::watch), and tells how far they are. Clones are the
/// same monitor, so give one to the thread that shows progress or handles Ctrl-C.
///
/// ```
/// use zarr_array::{Array, DataType, Error, Monitor, store::MemoryStore};
///
/// let array = Array::builder([100], DataType::UInt8).compressors([]).create(&MemoryStore::default())?;
/// let monitor = Monitor::default();
/// monitor.watch(|| array.write(.., 1_u8))?;
/// assert_eq!(monitor.progress(), (100, 100));
///
/// monitor.cancel();
/// assert!(matches!(monitor.watch(|| array.write(.., 2_u8)), Err(Error::Cancelled)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Monitor(Arc<Shared>);

#[derive(Default)]
struct Shared {
    is_cancelled: AtomicBool,
    done: AtomicU64,
    total: AtomicU64,
    ticker: Option<Ticker>,
    /// The monitor of the job that this one watches a part of. Its cancellation holds here too.
    parent: Option<Watch>,
    counts_for_parent: bool,
    /// Within the tasks of a [`Parallel`](crate::Parallel).
    spare_threads: Option<Arc<SpareThreads>>,
}

struct Ticker {
    tick: Box<dyn Fn(&Monitor) + Send + Sync>,
    start: Instant,
    /// How many ticks had passed since `start` when it was last called.
    last: AtomicU64,
}

impl Monitor {
    /// A monitor that calls `tick` up to 20 times a second while a watched call runs, on the thread
    /// that made the call. That suits a host such as Python, whose signals reach one thread only.
    pub fn ticking(tick: impl Fn(&Monitor) + Send + Sync + 'static) -> Self {
        let ticker = Ticker { tick: Box::new(tick), start: Instant::now(), last: 0.into() };
        Self(Arc::new(Shared { ticker: Some(ticker), ..Shared::default() }))
    }

    /// Runs `work`, and watches every call of this crate that it makes on this thread.
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> T {
        let _outer = Suspended(CURRENT.replace(Some(self.clone())));
        work()
    }

    /// The same for async calls.
    pub async fn watch_async<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        std::future::poll_fn(|context| self.watch(|| work.as_mut().poll(context))).await
    }

    /// Makes watched calls end in [`Error::Cancelled`], now and from now
    /// on. They stop once the chunks that are being encoded or decoded are done.
    ///
    /// Each stored object is then wholly old or wholly new, as after a crash. A request that had
    /// been sent may still land.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(Ordering::Relaxed)
            || self.0.parent.as_ref().is_some_and(|parent| parent.monitor.is_cancelled())
    }

    /// The work that is done and the work in all, in bytes of values, over the watched calls so far.
    pub fn progress(&self) -> (u64, u64) {
        (self.0.done.load(Ordering::Relaxed), self.0.total.load(Ordering::Relaxed))
    }

    /// The monitor that watches this thread, if there is one.
    pub fn current() -> Option<Self> {
        Suspended::new().monitor().cloned()
    }

    /// Runs `work` so that this monitor can cancel its calls, and does not count them. That is for
    /// a job of many calls, which tells its own progress with [`expect`](Self::expect) and
    /// [`advance`](Self::advance).
    pub fn uncounted<T>(&self, work: impl FnOnce() -> T) -> T {
        self.child(false, self.spare_threads()).watch(work)
    }

    /// Adds to the work in all.
    pub fn expect(&self, bytes: u64) {
        self.and_those_that_count_it().for_each(|shared| saturating_add(&shared.total, bytes));
    }

    /// Adds to the work that is done.
    pub fn advance(&self, bytes: u64) {
        self.and_those_that_count_it().for_each(|shared| saturating_add(&shared.done, bytes));
    }

    fn and_those_that_count_it(&self) -> impl Iterator<Item = &Shared> {
        std::iter::successors(Some(&*self.0), |shared| {
            shared.parent.as_ref().filter(|_| shared.counts_for_parent).map(|it| &*it.monitor.0)
        })
    }

    fn child(&self, counts_for_parent: bool, spare_threads: Option<Arc<SpareThreads>>) -> Self {
        let parent = Some(Watch::new(self.clone()));
        Self(Arc::new(Shared { parent, counts_for_parent, spare_threads, ..Shared::default() }))
    }

    pub(super) fn for_tasks(&self, spare_threads: Arc<SpareThreads>) -> Self {
        self.child(true, Some(spare_threads))
    }

    pub(super) fn spare_threads(&self) -> Option<Arc<SpareThreads>> {
        self.0.spare_threads.clone()
    }

    /// Whether it is cancelled, after its parent has had a tick if one is due on this thread.
    pub(super) fn poll(&self) -> bool {
        self.0.parent.as_ref().is_some_and(Watch::is_cancelled)
            || self.0.is_cancelled.load(Ordering::Relaxed)
    }
}

fn saturating_add(counter: &AtomicU64, more: u64) {
    let add = |value: u64| Some(value.saturating_add(more));
    let _ = counter.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add);
}

impl std::fmt::Debug for Monitor {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut out = out.debug_struct("Monitor");
        out.field("is_cancelled", &self.is_cancelled()).field("progress", &self.progress()).finish()
    }
}

/// The thread's monitor, which becomes its current one again on drop.
pub(super) struct Suspended(Option<Monitor>);

impl Suspended {
    pub fn new() -> Self {
        // It is gone if a destructor calls us while the thread ends.
        Self(CURRENT.try_with(Cell::take).unwrap_or_default())
    }

    pub fn monitor(&self) -> Option<&Monitor> {
        self.0.as_ref()
    }
}

impl Drop for Suspended {
    fn drop(&mut self) {
        let _ = CURRENT.try_with(|current| current.set(self.0.take()));
    }
}

/// Waits for a message, unless the thread's monitor is cancelled. `None` if the sender is gone.
pub(crate) fn receive<T>(receiver: &Receiver<T>) -> Result<Option<T>> {
    let watch = Monitor::current().map(Watch::new);
    while !watch.as_ref().is_some_and(Watch::is_cancelled) {
        match receiver.recv_timeout(TICK) {
            Err(RecvTimeoutError::Timeout) => {}
            received => return Ok(received.ok()),
        }
    }
    Err(Error::Cancelled)
}

/// One call's monitor.
pub(super) struct Watch {
    pub monitor: Monitor,
    /// The thread that made the call.
    thread: usize,
}

fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

impl Watch {
    pub fn new(monitor: Monitor) -> Self {
        Self { monitor, thread: this_thread() }
    }

    /// Whether this thread owes the monitor its ticks, and so must not sleep for long.
    pub fn ticks_here(&self) -> bool {
        let Shared { ticker, parent, .. } = &*self.monitor.0;
        (ticker.is_some() && self.thread == this_thread())
            || parent.as_ref().is_some_and(Self::ticks_here)
    }

    /// Also ticks, if that is due.
    pub fn is_cancelled(&self) -> bool {
        if let Some(ticker) = &self.monitor.0.ticker
            && self.ticks_here()
            && !self.monitor.is_cancelled()
        {
            let ticks = (ticker.start.elapsed().as_millis() / TICK.as_millis()) as u64;
            if ticker.last.swap(ticks, Ordering::Relaxed) != ticks {
                (ticker.tick)(&self.monitor);
            }
        }
        self.monitor.poll()
    }
}
