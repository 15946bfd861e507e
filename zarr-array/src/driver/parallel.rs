//! Lets other crates run blocking tasks side by side, as part of one call.
//!
//! The tasks get plain threads and not the pool's. They may wait for locks and for servers, which
//! would starve the pool, and a thread of the pool that waits may steal a task that needs the very
//! lock that it holds. The encoding and decoding that they ask for still goes to the pool.

use std::iter::Peekable;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::Scope;

use super::remote::max_requests;
use super::workers::SpareThreads;
use super::{Monitor, TICK};
use crate::{Error, Location};

/// Runs tasks side by side, under the current [`Monitor`] and within a limit on their memory.
///
/// A task may make any blocking call of this crate, and may run tasks of its own. Those share the
/// threads of the outer ones, so nesting does not multiply them.
///
/// ```
/// use zarr_array::{Array, DataType, Error, Location, Parallel, store::MemoryStore};
///
/// let root = Location::new(MemoryStore::default());
/// let builder = Array::builder([2], DataType::UInt8).compressors([]);
/// let sums = Parallel::on(&[&root]).map(1..=3_u8, |_| 2, |number| {
///     let place = root.join(&format!("a{number}"))?;
///     let array = builder.clone().create_from(place, number)?;
///     Ok::<u8, Error>(array.read::<Vec<u8>>(..)?.iter().sum())
/// })?;
/// assert_eq!(sums, [2, 4, 6]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Parallel {
    memory: u64,
    /// For these tasks and all that they nest.
    threads: usize,
    at_once: usize,
}

impl Parallel {
    /// For tasks that work on `locations`. The first gives the [memory](crate::Options::memory) and
    /// the number of [threads](crate::Options::threads). If any is remote, as many tasks run as
    /// [requests](crate::Network::max_requests) may be under way.
    pub fn on(locations: &[&Location]) -> Self {
        let Some(first) = locations.first().map(|location| location.options()) else {
            return Self { memory: 0, threads: 1, at_once: 1 };
        };
        let remote = locations.iter().copied().filter(|location| location.is_remote());
        let threads = remote.map(max_requests).fold(first.threads.count(), usize::max);
        Self { memory: first.memory, threads, at_once: threads }
    }

    /// Gives the tasks `memory` bytes in all, in place of what the options say.
    #[must_use]
    pub fn within(self, memory: u64) -> Self {
        Self { memory, ..self }
    }

    /// Runs no more than `count` tasks at once.
    #[must_use]
    pub fn at_most(self, count: usize) -> Self {
        Self { at_once: count.clamp(1, self.at_once), ..self }
    }

    /// The memory that each of `count` tasks can take without keeping another waiting.
    pub fn share(self, count: usize) -> u64 {
        self.memory / count.clamp(1, self.at_once) as u64
    }

    /// Calls `task` with each item. They start in order, each once the bytes that it `needs` fit
    /// beside those that run. One that needs more than there is runs alone.
    ///
    /// # Errors
    ///
    /// The first error of a task. It cancels the calls of the others, and no more start.
    /// [`Error::Cancelled`] if the monitor is, and [`Error::Thread`] if the system refuses one.
    pub fn for_each<I: Send, E: From<Error> + Send>(
        self,
        items: impl IntoIterator<Item = I, IntoIter: Send>,
        needs: impl Fn(&I) -> u64 + Sync,
        task: impl Fn(I) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let outer = Monitor::current().unwrap_or_default();
        let spare = outer.spare_threads().filter(|spare| spare.limit >= self.threads);
        let spare = spare.unwrap_or_else(|| Arc::new(SpareThreads::new(self.threads)));
        let items: &mut (dyn Iterator<Item = I> + Send) = &mut items.into_iter();
        let run = Run {
            limits: self,
            monitor: outer.for_tasks(spare.clone()),
            queue: Mutex::new(Queue { items: items.peekable(), running: 0, held: 0, error: None }),
            spare: &spare,
            needs: &needs,
            task: &task,
        };
        run.run_to_the_end();
        run.queue().error.take().map_or(Ok(()), Err)
    }

    /// As [`for_each`](Self::for_each), with the results in the order of the items.
    ///
    /// # Errors
    ///
    /// Those of `for_each`.
    pub fn map<I: Send, T: Send, E: From<Error> + Send>(
        self,
        items: impl IntoIterator<Item = I, IntoIter: Send>,
        needs: impl Fn(&I) -> u64 + Sync,
        task: impl Fn(I) -> Result<T, E> + Sync,
    ) -> Result<Vec<T>, E> {
        let results = Mutex::new(Vec::new());
        let keep = |(nth, item)| {
            let result = task(item)?;
            results.lock().unwrap_or_else(PoisonError::into_inner).push((nth, result));
            Ok::<(), E>(())
        };
        self.for_each(items.into_iter().enumerate(), |(_, item)| needs(item), keep)?;
        let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
        results.sort_unstable_by_key(|(nth, _)| *nth);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}

struct Run<'a, I, E> {
    limits: Parallel,
    /// Watches the tasks. A failure cancels it, and not the caller's.
    monitor: Monitor,
    spare: &'a SpareThreads,
    queue: Mutex<Queue<'a, I, E>>,
    needs: &'a (dyn Fn(&I) -> u64 + Sync),
    task: &'a (dyn Fn(I) -> Result<(), E> + Sync),
}

struct Queue<'a, I, E> {
    items: Peekable<&'a mut (dyn Iterator<Item = I> + Send)>,
    running: usize,
    /// The bytes that the running tasks need.
    held: u64,
    error: Option<E>,
}

impl<'a, I: Send, E: From<Error> + Send> Run<'a, I, E> {
    fn queue(&self) -> MutexGuard<'_, Queue<'a, I, E>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run_to_the_end(&self) {
        let _reuse = zarr_codec::Reuse::begin();
        std::thread::scope(|scope| {
            let (alive, all_ended) = mpsc::channel();
            self.work(scope, alive, self.next());
            // Another thread may work while this one only waits, and keeps its monitor ticking.
            self.spare.give_back();
            while all_ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                self.monitor.poll();
            }
            self.spare.reclaim();
        });
    }

    /// The next item with its bytes, if it can start now. No thread waits for room: the task that
    /// makes some goes on with the queue.
    fn next(&self) -> Option<(I, u64)> {
        let is_cancelled = self.monitor.poll();
        let mut queue = self.queue();
        let bytes = (self.needs)(queue.items.peek()?);
        if is_cancelled {
            queue.error.get_or_insert_with(|| Error::Cancelled.into());
        }
        let fits = queue.running < self.limits.at_once
            && queue.held.saturating_add(bytes) <= self.limits.memory;
        if queue.error.is_some() || (queue.running > 0 && !fits) {
            return None;
        }
        queue.running += 1;
        queue.held = queue.held.saturating_add(bytes);
        Some((queue.items.next()?, bytes))
    }

    fn fail(&self, error: E) {
        self.queue().error.get_or_insert(error);
        self.monitor.cancel();
    }

    fn work<'s>(&'s self, scope: &'s Scope<'s, '_>, alive: Sender<()>, mut next: Option<(I, u64)>) {
        while let Some((item, bytes)) = next {
            self.start_helpers(scope, &alive);
            if let Err(error) = self.monitor.watch(|| (self.task)(item)) {
                self.fail(error);
            }
            let mut queue = self.queue();
            queue.running -= 1;
            queue.held = queue.held.saturating_sub(bytes);
            drop(queue);
            next = self.next();
        }
    }

    fn start_helpers<'s>(&'s self, scope: &'s Scope<'s, '_>, alive: &Sender<()>) {
        while self.spare.take() {
            let Some(first) = self.next() else { return self.spare.give_back() };
            let alive = alive.clone();
            let help = move || {
                self.work(scope, alive, Some(first));
                self.spare.give_back();
            };
            if let Err(cause) = std::thread::Builder::new().spawn_scoped(scope, help) {
                self.fail(Error::Thread(cause).into());
                self.spare.give_back();
            }
        }
    }
}
