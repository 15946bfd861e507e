//! Tells a disk what a read will need next.
//!
//! A worker waits for one read at a time, which leaves a disk mostly idle. Advice costs as much as a
//! read from the page cache, so it is given only once reads have had to wait.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// How far ahead of each worker the disk is kept busy.
const BYTES_AHEAD: u64 = 32 << 20;
const TASKS_AHEAD: u64 = 64;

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
