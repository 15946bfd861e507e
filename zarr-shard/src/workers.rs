//! How the caller lends its threads.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

/// Less work than this, in decoded bytes, is not worth waking a thread for.
const BATCH_BYTES: u64 = 64 << 10;
/// What an item costs apart from its bytes, in the same unit.
const ITEM_OVERHEAD: u64 = 512;

/// Something that can run tasks side by side.
pub trait Workers: Sync {
    /// Calls `task` with each number below `count`, and returns when all calls have ended.
    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync));
}

/// Runs everything on the calling thread.
#[derive(Debug, Clone, Copy)]
pub struct Serial;

impl Workers for Serial {
    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        (0..count).for_each(task);
    }
}

/// The results of `task` for each number below `count`, in no particular order. Each task handles
/// about `bytes_each`. Small ones are batched, so a small job stays on the calling thread. An error
/// stops the rest.
// Hidden because it has nothing to do with shards. The engine batches its own tasks with it.
#[doc(hidden)]
pub fn try_map<T: Send, E: Send>(
    workers: &dyn Workers,
    count: usize,
    bytes_each: u64,
    task: impl Fn(usize) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let batch = BATCH_BYTES.div_ceil(bytes_each.saturating_add(ITEM_OVERHEAD)) as usize;
    if count <= batch {
        return (0..count).map(task).collect();
    }
    let batches = count.div_ceil(batch);
    let batch = count.div_ceil(batches);
    let all = Mutex::new(Ok(Vec::new()));
    let failed = AtomicBool::new(false);
    workers.run(batches, &|nth| {
        if failed.load(Ordering::Relaxed) {
            return;
        }
        let results: Result<Vec<T>, E> =
            (nth * batch..count.min((nth + 1) * batch)).map(&task).collect();
        let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
        match (results, all.as_mut()) {
            (Ok(results), Ok(all)) => all.extend(results),
            (Err(error), Ok(_)) => {
                failed.store(true, Ordering::Relaxed);
                *all = Err(error);
            }
            (_, Err(_)) => {}
        }
    });
    all.into_inner().unwrap_or_else(PoisonError::into_inner)
}
