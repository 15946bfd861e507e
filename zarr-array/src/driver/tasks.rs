//! How a plan has several things done at once.

use std::sync::{Mutex, PoisonError};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use zarr_shard::{Workers, try_map};

use super::offload::offload;
use super::workers::{Limited, Placement};
use super::{Io, block_on};
use crate::Result;

/// Work on no more than this many bytes is over in about a millisecond.
const SHORT_JOB: u64 = 512 << 10;
/// Work on less than this is done sooner than it is handed to another thread.
const TRIFLE: u64 = 16 << 10;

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
            _ if tasks.count == 0 => self.advance_by(tasks.worth),
            Some(remote) => self.poll_all(tasks, remote.window, task).await?,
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
        let result = if bytes < TRIFLE || !self.is_remote() {
            work(&self)
        } else {
            self.off_the_polling_thread(move || work(&self)).await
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
        unsafe { offload(pool, work).await }
    }

    fn advance_by(self, bytes: u64) {
        if bytes > 0 {
            self.advance(bytes);
        }
    }

    fn spread<F: Future<Output = Result<()>>>(
        self,
        tasks: Tasks,
        task: impl Fn(Io<'a>, usize) -> F + Sync,
    ) -> Result<()> {
        let run = |io: Io<'a>, nth| {
            io.check()?;
            block_on(task(io, nth))?;
            self.advance_by(tasks.worth_of(nth));
            Ok(())
        };
        if tasks.count == 1 {
            return run(self, 0);
        }
        let is_short = tasks.may_be_short
            && matches!(self.placement, Placement::Pool)
            && tasks.count >= 2 * self.call.threads.count()
            && tasks.bytes_each.saturating_mul(tasks.count as u64) <= SHORT_JOB;
        let outer = if is_short { Self { placement: Placement::Assisted, ..self } } else { self };
        let inner = if is_short { self.alone() } else { self };
        let workers = Limited { io: outer, at_once: tasks.at_once };
        try_map(&workers, tasks.count, tasks.bytes_each, |nth| run(inner, nth))?;
        self.check()
    }

    async fn poll_all<F: Future<Output = Result<()>>>(
        self,
        tasks: Tasks,
        window: usize,
        task: impl Fn(Io<'a>, usize) -> F,
    ) -> Result<()> {
        let mut running = FuturesUnordered::new();
        let mut started = 0;
        let mut ended = 0;
        let mut outcome = Ok(());
        loop {
            while outcome.is_ok()
                && started < tasks.count
                && running.len() < window.min(tasks.at_once)
            {
                running.push(task(self, started));
                started += 1;
            }
            let Some(result) = running.next().await else { return outcome };
            // Tasks that never wait would keep the supervisor from seeing this.
            self.check()?;
            outcome = outcome.and(result);
            if outcome.is_ok() {
                self.advance_by(tasks.worth_of(ended));
                ended += 1;
            }
        }
    }
}
