//! Simulated time, which passes only while every thread of the process waits.
//!
//! So the real work of the threads takes no simulated time, and neither the number of real cores nor
//! their load changes it. That work is measured apart, by the threads' processor clocks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fs;
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use crate::Result;

/// What a job took.
pub struct Timing {
    /// The time on the clock.
    pub simulated: Duration,
    /// The real processor time of the thread outside the pool that used the most.
    pub busiest_thread: Duration,
}

/// Simulated cores and their time.
#[derive(Debug, Default)]
pub struct Clock(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    now: Duration,
    /// When each core is free. There are none between runs.
    cores: BinaryHeap<Reverse<Duration>>,
    /// By the time at which their work ends. Dropping one wakes its thread.
    sleepers: BTreeMap<Duration, Vec<Sender<()>>>,
}

impl Clock {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("nothing panics under it")
    }

    /// Waits for a core, and then for `duration` on it. Between runs it returns at once.
    pub fn work(&self, duration: Duration) {
        let mut state = self.state();
        let Some(Reverse(free)) = state.cores.pop() else { return };
        let end = free.max(state.now) + duration;
        let (alarm, rings) = mpsc::channel();
        state.cores.push(Reverse(end));
        state.sleepers.entry(end).or_default().push(alarm);
        drop(state);
        let _ = rings.recv();
    }

    /// Runs `job` with so many cores. It fails if the job does, or if there is no `/proc`.
    pub fn run<T: Send>(
        &self,
        cores: usize,
        job: impl FnOnce() -> Result<T> + Send,
    ) -> Result<(T, Timing)> {
        let cores = vec![Reverse(Duration::ZERO); cores].into();
        *self.state() = State { cores, ..State::default() };
        std::thread::scope(|scope| {
            let caller = scope.spawn(|| -> Result<_> {
                let result = job()?;
                // The kernel brings a thread's clock up to date when it sleeps.
                std::thread::sleep(Duration::from_micros(1));
                Ok((result, processor_time("/proc/thread-self".as_ref())))
            });
            let others = self.advance_until(|| caller.is_finished());
            let simulated = std::mem::take(&mut *self.state()).now;
            let (result, own) = caller.join().map_err(|_| "the job has panicked")??;
            let busiest_thread = own.ok_or("there is no /proc/thread-self/schedstat")?.max(others?);
            Ok((result, Timing { simulated, busiest_thread }))
        })
    }

    /// Returns the most processor time that it has seen in a thread outside the pool.
    fn advance_until(&self, is_finished: impl Fn() -> bool) -> Result<Duration> {
        let mut busiest = Duration::ZERO;
        while !is_finished() {
            std::thread::sleep(Duration::from_micros(50));
            // Twice, since a thread may wake one that has been looked at, and then fall asleep.
            if let Some(first) = sleeping_threads()?
                && sleeping_threads()?.as_ref() == Some(&first)
            {
                let outside = first.iter().filter(|thread| !thread.is_in_pool);
                busiest = outside.map(|thread| thread.used).fold(busiest, Duration::max);
                let mut state = self.state();
                let due = state.sleepers.pop_first();
                state.now = due.as_ref().map_or(state.now, |(end, _)| *end);
                drop(state);
            }
        }
        Ok(busiest)
    }
}

#[derive(PartialEq)]
struct Thread {
    is_in_pool: bool,
    used: Duration,
}

/// All threads but the first, which runs the clock. `None` if one is awake, or waits for a disk.
fn sleeping_threads() -> Result<Option<Vec<Thread>>> {
    let first = std::process::id().to_string();
    let look_at = |folder: &Path| {
        let stat = fs::read_to_string(folder.join("stat")).ok()?;
        let (name, _) = stat.split_once('(')?.1.split_once(") S ")?;
        let is_in_pool = name.strip_prefix("zarr-").is_some_and(|at| at.parse::<u32>().is_ok());
        Some(Thread { is_in_pool, used: processor_time(folder)? })
    };
    let folders = fs::read_dir("/proc/self/task")?.flatten().map(|entry| entry.path());
    Ok(folders.filter(|folder| !folder.ends_with(&first)).map(|folder| look_at(&folder)).collect())
}

fn processor_time(thread: &Path) -> Option<Duration> {
    let figures = fs::read_to_string(thread.join("schedstat")).ok()?;
    figures.split(' ').next()?.parse().ok().map(Duration::from_nanos)
}
