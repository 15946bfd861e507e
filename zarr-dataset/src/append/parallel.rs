//! Works on several variables at once, where each spends its time waiting for a server.

use std::sync::atomic::{AtomicUsize, Ordering};

use zarr_array::{Location, Monitor};

use crate::{Error, Result};

const THREADS: usize = 8;
/// For the values that all threads hold.
const MEMORY: u64 = 256 << 20;

/// `work` is told its share of the memory. The first failure stops the rest.
pub(super) fn for_each<T: Sync>(
    items: &[T],
    target: &Location,
    work: impl Fn(&T, u64) -> Result<()> + Sync,
) -> Result<()> {
    let is_remote = target.store().capabilities().remote;
    let threads = if is_remote { items.len().clamp(1, THREADS) } else { 1 };
    let next = AtomicUsize::new(0);
    // The caller's own monitor sees only its thread, whose failure then cancels the others.
    let helpers = Monitor::default();
    let run = || {
        let mut queue = std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed)));
        queue.try_for_each(|item| work(item, MEMORY / threads as u64)).inspect_err(|_| {
            next.store(items.len(), Ordering::Relaxed);
            helpers.cancel();
        })
    };
    let outcomes = std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, || helpers.watch(run)).ok();
        let others = Vec::from_iter((1..threads).filter_map(spawn));
        let mut outcomes = vec![run()];
        for thread in others {
            outcomes.push(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        outcomes
    });
    let errors = outcomes.into_iter().filter_map(Result::err);
    let cause =
        errors.min_by_key(|error| matches!(error, Error::Array(zarr_array::Error::Cancelled)));
    cause.map_or(Ok(()), Err)
}
