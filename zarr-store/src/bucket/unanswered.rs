//! Counts the writes and deletions that were sent and never answered, and so may still land.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use object_store::PutMode;

/// Objects share these by the hash of their address, so a count can be too high but never too low.
static COUNTS: [AtomicU32; 1 << 16] = [const { AtomicU32::new(0) }; 1 << 16];

pub(super) fn count_of(address: impl Hash) -> &'static AtomicU32 {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(address);
    &COUNTS[hash as usize % COUNTS.len()]
}

tokio::task_local! {
    /// Tells our transport of the change that a client is making.
    pub(super) static CHANGE: Arc<Change>;
}

/// One call to a client that writes or deletes an object. The transport may make several attempts.
#[allow(dead_code, reason = "with no service's feature on")]
pub(super) struct Change {
    /// The clients cannot put this on a deletion, or on the completion of an upload.
    pub(super) condition: PutMode,
    /// The object has not been looked at, so a refusal is no surprise.
    pub(super) is_guess: bool,
    count: &'static AtomicU32,
    /// One of the attempts went unanswered.
    pub(super) may_have_landed: AtomicBool,
}

impl Change {
    pub(super) fn new(condition: PutMode, is_guess: bool, count: &'static AtomicU32) -> Arc<Self> {
        Arc::new(Self { condition, is_guess, count, may_have_landed: false.into() })
    }

    pub(super) fn attempt(&self) -> Attempt<'_> {
        Attempt { change: self, is_settled: false }
    }
}

/// A request that is under way. It counts as unanswered if it is dropped unsettled.
pub(super) struct Attempt<'a> {
    change: &'a Change,
    is_settled: bool,
}

impl Attempt<'_> {
    /// `is_settled` if the request has landed or never will.
    pub(super) fn end(mut self, is_settled: bool) {
        self.is_settled = is_settled;
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        if !self.is_settled {
            self.change.may_have_landed.store(true, Ordering::Relaxed);
            self.change.count.fetch_add(1, Ordering::Relaxed);
        }
    }
}
