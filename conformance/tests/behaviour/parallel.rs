//! Tasks that `Parallel` runs side by side.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Barrier, Mutex};
use std::time::Duration;

use zarr_array::store::MemoryStore;
use zarr_array::{Array, Error, Location, Monitor, Parallel, Result, Threads};

use crate::support::*;

fn on_threads(count: usize) -> Parallel {
    let location = Location::new(MemoryStore::default());
    Parallel::on(&[&location.with_options(|options| options.threads = Threads::new(count))])
}

/// The most that is held at once.
#[derive(Default)]
struct Peak {
    now: AtomicU64,
    most: AtomicU64,
}

impl Peak {
    fn hold(&self, amount: u64) -> Result<()> {
        self.most
            .fetch_max(self.now.fetch_add(amount, Ordering::SeqCst) + amount, Ordering::SeqCst);
        std::thread::sleep(Duration::from_millis(1));
        self.now.fetch_sub(amount, Ordering::SeqCst);
        Ok(())
    }
}

#[test]
fn tasks_run_side_by_side_and_their_results_keep_their_order() {
    let all_three = Barrier::new(3);
    let double = |number: u32| {
        all_three.wait();
        Ok::<_, Error>(2 * number)
    };
    assert_eq!(on_threads(3).map(0..6, |_| 0, double).unwrap(), [0, 2, 4, 6, 8, 10]);
}

#[test]
fn the_memory_decides_how_many_run() {
    let tasks = on_threads(8).within(10);
    let peak = Peak::default();
    tasks.for_each([3, 4, 5, 6].repeat(10), |&bytes| bytes, |bytes| peak.hold(bytes)).unwrap();
    assert!(peak.most.load(Ordering::SeqCst) <= 10);
    tasks.for_each([1, 25, 1, 1], |&bytes| bytes, |bytes| peak.hold(bytes)).unwrap();
    assert_eq!(peak.most.into_inner(), 25);
}

#[test]
fn nested_tasks_share_the_threads() {
    let (tasks, peak) = (on_threads(3), Peak::default());
    tasks.for_each(0..3, |_| 0, |_| tasks.for_each(0..9, |_| 0, |_| peak.hold(1))).unwrap();
    assert!(peak.most.into_inner() <= 3);
}

#[test]
fn the_first_failure_cancels_the_other_tasks_and_not_the_caller() {
    let array = bytes_array(&[1]).create(&MemoryStore::default()).unwrap();
    let started = Mutex::new(Vec::new());
    let task = |number: u32| {
        started.lock().unwrap().push(number);
        if number == 1 {
            return Err(Error::Invalid("the second".into()));
        }
        loop {
            array.read::<Vec<u8>>(..)?;
        }
    };
    let monitor = Monitor::default();
    assert_fails(monitor.watch(|| on_threads(2).for_each(0..9, |_| 0, task)), &["the second"]);
    assert_eq!(started.into_inner().unwrap().len(), 2);
    assert!(!monitor.is_cancelled());
}

#[test]
fn a_monitor_ticks_while_its_thread_waits_for_the_others() {
    let array = bytes_array(&[1]).create(&MemoryStore::default()).unwrap();
    let task = |is_endless: bool| {
        if !is_endless {
            return Ok(());
        }
        loop {
            array.read::<Vec<u8>>(..)?;
        }
    };
    let monitor = Monitor::ticking(Monitor::cancel);
    let outcome: Result<()> = monitor.watch(|| on_threads(2).for_each([false, true], |_| 0, task));
    assert_fails(outcome, &["cancelled"]);
}

#[test]
fn tasks_may_wait_for_each_others_locks_and_their_work_is_counted() {
    let folder = tempfile::tempdir().unwrap();
    let array = bytes_array(&[0]).chunks([1 << 16]).create(folder.path()).unwrap();
    let append = |value: u8| array.clone().append(0, vec![value; 1 << 18]).map(drop);
    let monitor = Monitor::default();
    monitor.watch(|| on_threads(4).for_each(1..=8, |_| 0, append)).unwrap();
    assert_eq!(monitor.progress(), (8 << 18, 8 << 18));
    let mut values = all(&Array::open(folder.path()).unwrap());
    values.dedup();
    values.sort_unstable();
    assert_eq!(values, Vec::from_iter(1..=8));
}

#[test]
fn a_job_counts_its_own_progress() {
    let array = bytes_array(&[100]).create(&MemoryStore::default()).unwrap();
    let monitor = Monitor::default();
    monitor.expect(7);
    monitor.uncounted(|| array.write(.., 1_u8)).unwrap();
    monitor.advance(5);
    assert_eq!(monitor.progress(), (5, 7));
    monitor.cancel();
    assert_fails(monitor.uncounted(|| array.write(.., 1_u8)), &["cancelled"]);
}
