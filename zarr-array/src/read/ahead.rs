//! Tells a disk what a read will need next.
//!
//! A worker waits for one read at a time, which leaves a disk mostly idle. Advice costs as much as a
//! read from the page cache, so it is given only once reads have had to wait.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use zarr_store::{Disk, Store};

/// How far ahead of each worker the disk is kept busy.
const BYTES_AHEAD: u64 = 32 << 20;
const TASKS_AHEAD: u64 = 64;

/// Whether an array's reads have waited for the disk, in this call or the one before.
#[derive(Debug)]
pub(crate) struct Stalls {
    before_this_call: AtomicU64,
    before_last_call: AtomicU64,
}

fn stalls(store: &dyn Store) -> u64 {
    store.as_disk().map_or(0, Disk::stalls)
}

impl Stalls {
    pub fn new(store: &dyn Store) -> Self {
        let stalls = stalls(store);
        Self { before_this_call: stalls.into(), before_last_call: stalls.into() }
    }

    pub fn begin_call(&self, store: &dyn Store) {
        let earlier = self.before_this_call.swap(stalls(store), Ordering::Relaxed);
        self.before_last_call.store(earlier, Ordering::Relaxed);
    }

    pub fn are_recent(&self, store: &dyn Store) -> bool {
        stalls(store) != self.before_last_call.load(Ordering::Relaxed)
    }
}

/// Which of some numbered tasks the disk has been told of. Each worker takes a run of them.
pub(crate) struct Ahead {
    count: usize,
    window: usize,
    told: OnceLock<Vec<AtomicBool>>,
}

impl Ahead {
    pub fn new(count: usize, bytes_each: u64) -> Self {
        let window = (BYTES_AHEAD / bytes_each.max(1)).clamp(1, TASKS_AHEAD) as usize;
        Self { count, window, told: OnceLock::new() }
    }

    /// Task `nth` and those that soon follow it, as far as no one has been given them before.
    pub fn untold(&self, nth: usize) -> impl Iterator<Item = usize> {
        let nothing_told = || (0..self.count).map(|_| AtomicBool::new(false)).collect();
        let told = self.told.get_or_init(nothing_told);
        let soon = nth..self.count.min(nth + self.window + 1);
        let is_untold = |at: &usize| {
            !told[*at].load(Ordering::Relaxed) && !told[*at].swap(true, Ordering::Relaxed)
        };
        soon.filter(is_untold)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_task_is_told_of_once_and_not_too_early() {
        let ahead = Ahead::new(10, BYTES_AHEAD / 2);
        let untold = |nth| Vec::from_iter(ahead.untold(nth));
        assert_eq!(untold(0), [0, 1, 2]);
        assert_eq!(untold(8), [8, 9]);
        assert_eq!(untold(1), [3]);
        assert_eq!(untold(6), [6, 7]);
    }
}
