//! How a plan has several things done at once.

use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use futures_channel::oneshot;
use futures_util::future::{Either, join, join_all, select};
use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, TryFutureExt};
use zarr_shard::{Workers, try_map};

use super::offload::offload;
use super::workers::{Limited, Placement};
use super::{Io, block_on};
use crate::{Error, Result};

/// Work on no more than this many bytes is over in about a millisecond.
const SHORT_JOB: u64 = 512 << 10;
/// Work on less than this is done sooner than it is handed to another thread.
const TRIFLE: u64 = 64 << 10;
/// So many trifles, or fewer with so many bytes, are worth another thread that polls.
const TRIFLES_OF_A_THREAD: usize = 128;
const BYTES_OF_A_THREAD: u64 = 2 << 20;

/// Tasks that are numbered from 0, and do not depend on each other.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Tasks {
    count: usize,
    bytes_each: u64,
    at_once: usize,
    worth: u64,
    may_be_short: bool,
}

impl Tasks {
    /// Each takes about as long as decoding `bytes_each`. Small ones are batched.
    pub fn new(count: usize, bytes_each: u64) -> Self {
        Self { count, bytes_each, at_once: usize::MAX, worth: 0, may_be_short: false }
    }

    /// Each makes a few requests, and may be large.
    pub fn of_requests(count: usize) -> Self {
        Self::new(count, u64::MAX)
    }

    /// Runs as many at once as fit in `memory`, if each holds `cost` bytes, and at least one.
    pub fn within(self, memory: u64, cost: u64) -> Self {
        let at_once = usize::try_from(memory / cost.max(1)).unwrap_or(usize::MAX);
        Self { at_once: at_once.clamp(1, self.at_once), ..self }
    }

    /// Together they stand for this much of the call's progress.
    pub fn worth(self, bytes: u64) -> Self {
        Self { worth: bytes, ..self }
    }

    /// Says that their size is known well enough to treat a short job in its own way.
    pub fn may_be_short(self) -> Self {
        Self { may_be_short: true, ..self }
    }

    fn worth_of(self, nth: usize) -> u64 {
        let count = self.count as u64;
        self.worth / count + u64::from((nth as u64) < self.worth % count)
    }
}

impl<'a> Io<'a> {
    /// After an error no more tasks start, and those under way are awaited.
    pub async fn for_each<F: Future<Output = Result<()>>>(
        self,
        tasks: Tasks,
        task: impl Fn(Io<'a>, usize) -> F + Sync,
    ) -> Result<()> {
        match &self.call.remote {
            _ if tasks.count == 0 => self.advance(tasks.worth),
            Some(remote) => self.poll_all(tasks, remote.window, &task).await?,
            None => self.spread(tasks, task)?,
        }
        Ok(())
    }

    /// The results are in the order of the tasks.
    pub async fn map<T: Send, F: Future<Output = Result<T>>>(
        self,
        tasks: Tasks,
        task: impl Fn(Io<'a>, usize) -> F + Sync,
    ) -> Result<Vec<T>> {
        let results = Mutex::new(Vec::new());
        let results_so_far = &results;
        let task = &task;
        let keep = move |io, nth| async move {
            let result = task(io, nth).await?;
            results_so_far.lock().unwrap_or_else(PoisonError::into_inner).push((nth, result));
            Ok(())
        };
        self.for_each(tasks, keep).await?;
        let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
        results.sort_unstable_by_key(|(nth, _)| *nth);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// Encodes, decodes or does other heavy work on about `bytes`.
    pub async fn compute<T: Send>(
        self,
        bytes: u64,
        work: impl FnOnce(&dyn Workers) -> Result<T> + Send,
    ) -> Result<T> {
        let result = match self.placement {
            Placement::Waiting(_) => {
                let in_pool = Self { placement: Placement::Pool, ..self };
                self.call.threads.pool()?.install(|| work(&in_pool))
            }
            _ if bytes < TRIFLE || !self.is_remote() => work(&self),
            _ => self.off_the_polling_thread(move || work(&self)).await,
        };
        // The workers may have skipped some of it.
        self.check()?;
        result
    }

    #[allow(unsafe_code)]
    pub(super) async fn off_the_polling_thread<T: Send>(
        self,
        work: impl FnOnce() -> T + Send,
    ) -> T {
        let Some(remote) = &self.call.remote else { return work() };
        let (Some(pool), Placement::Pool) = (&remote.pool, self.placement) else { return work() };
        let _turn = remote.offloads.take(1).await;
        // SAFETY: no plan leaks a future. The blocking entry points drop theirs, and a polled call
        // owns all that it borrows.
        unsafe { offload(|work| pool.spawn(work), work).await }
    }

    fn spread<F: Future<Output = Result<()>>>(
        self,
        tasks: Tasks,
        task: impl Fn(Io<'a>, usize) -> F + Sync,
    ) -> Result<()> {
        let run = |io: Io<'a>, nth| {
            io.check()?;
            block_on(task(io, nth))?;
            self.advance(tasks.worth_of(nth));
            Ok(())
        };
        if tasks.count == 1 {
            return run(self, 0);
        }
        let is_short = tasks.may_be_short
            && matches!(self.placement, Placement::Pool)
            // A thread of the pool would wait for helpers that are busy with the outer tasks.
            && rayon::current_thread_index().is_none()
            && tasks.count >= 2 * self.call.threads.count()
            && tasks.bytes_each.saturating_mul(tasks.count as u64) <= SHORT_JOB;
        let outer = if is_short { Self { placement: Placement::Assisted, ..self } } else { self };
        let inner = if is_short { self.alone() } else { self };
        let workers = Limited { io: outer, at_once: tasks.at_once };
        try_map(&workers, tasks.count, tasks.bytes_each, |nth| run(inner, nth))?;
        self.check()
    }

    /// Trifles are worked on where they are polled, so many of them get several threads.
    async fn poll_all<F: Future<Output = Result<()>>>(
        self,
        tasks: Tasks,
        window: usize,
        task: &(impl Fn(Io<'a>, usize) -> F + Sync),
    ) -> Result<()> {
        let (window, next) = (window.min(tasks.at_once), &AtomicUsize::new(0));
        let each = TRIFLES_OF_A_THREAD.min((BYTES_OF_A_THREAD / tasks.bytes_each.max(1)) as usize);
        let wanted = if tasks.bytes_each < TRIFLE { tasks.count / each } else { 1 };
        let helpers = (1..wanted.min(window)).take_while(|_| self.call.pollers.take()).count();
        let poll = &|| self.poll_some(tasks, window / (helpers + 1), next, task);
        let help = |_| self.on_a_poller(poll);
        let (others, own) = join(join_all((0..helpers).map(help)), poll()).await;
        others.into_iter().fold(own, Result::and)
    }

    /// Polls a future on a new thread, which drops it if this one is dropped.
    #[allow(unsafe_code)]
    async fn on_a_poller<F: Future<Output = Result<()>>>(
        self,
        future: &(impl Fn() -> F + Sync),
    ) -> Result<()> {
        let (is_wanted, dropped) = oneshot::channel::<()>();
        let work = || match block_on(select(pin!(future()), dropped)) {
            Either::Left((outcome, _)) => outcome,
            Either::Right(_) => Err(Error::Cancelled),
        };
        let refused = |cause| _ = self.call.no_thread.set(Error::Thread(cause));
        let spawn = |work| self.call.system.spawn("zarr-poll", work).unwrap_or_else(refused);
        // SAFETY: as in `off_the_polling_thread`.
        let running = pin!(unsafe { offload(spawn, work) });
        // Declared last, so that it is dropped before `running` waits for the thread.
        let _is_wanted = is_wanted;
        let outcome = running.await;
        self.call.pollers.give_back();
        outcome
    }

    /// Takes tasks from `next` on, up to `window` at a time.
    async fn poll_some<F: Future<Output = Result<()>>>(
        self,
        tasks: Tasks,
        window: usize,
        next: &AtomicUsize,
        task: impl Fn(Io<'a>, usize) -> F,
    ) -> Result<()> {
        let mut running = FuturesUnordered::new();
        let mut outcome = Ok(());
        loop {
            while running.len() < window
                && let nth = next.fetch_add(1, Ordering::Relaxed)
                && nth < tasks.count
            {
                running.push(task(self, nth).map_ok(move |()| tasks.worth_of(nth)));
            }
            let Some(result) = running.next().await else { return outcome };
            // Tasks that never wait would keep the supervisor from seeing this.
            self.check()?;
            outcome = outcome.and(result).map(|worth| self.advance(worth));
            if outcome.is_err() {
                next.fetch_max(tasks.count, Ordering::Relaxed);
            }
        }
    }
}
