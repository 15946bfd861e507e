//! Decides whose chunks are worth keeping, so that a cache which is not hit does not grow.
//!
//! Each array has a balance. A chunk that is used again adds to it, whether or not it was kept, and
//! any other takes from it. While the balance is positive, keeping pays. Before that can be known,
//! the array is on trial: a few of its chunks are kept all the same.

use lru::LruCache;

use super::chunks::ARRAYS;

/// One array's trial ends at this share of the cache, and those of all arrays together at that one.
const TRIAL_SHARE: u64 = 16;
const ALL_TRIALS_SHARE: u64 = 4;
const SHORTEST_TRIAL: u64 = 1 << 20;
/// How many chunks in a row must be used again to make up for any number that were not. With fewer,
/// chance would do that.
const RECOVERY: i64 = 8;

pub(super) struct Admission {
    accounts: LruCache<u64, Account>,
    /// The sum of [`Account::on_trial`].
    on_trial: u64,
}

#[derive(Default)]
struct Account {
    /// In decoded bytes.
    balance: i64,
    /// The bytes that were kept on trial, and that reuse has not yet paid for.
    on_trial: u64,
    /// The last call that was admitted.
    call: Option<u64>,
}

impl Default for Admission {
    fn default() -> Self {
        Self { accounts: LruCache::sparse(ARRAYS), on_trial: 0 }
    }
}

impl Admission {
    /// Whether `call` may keep chunks of `array`. It is admitted whole, so that the first plane of a
    /// volume serves the second.
    pub fn admits(&mut self, array: u64, call: Option<u64>, max_bytes: u64) -> bool {
        let share = |parts: u64| (max_bytes / parts).max(SHORTEST_TRIAL);
        let account = self.accounts.get_or_insert_mut(array, Account::default);
        let is_admitted = account.balance > 0
            || (call.is_some() && call == account.call)
            || (account.on_trial < share(TRIAL_SHARE) && self.on_trial < share(ALL_TRIALS_SHARE));
        if is_admitted {
            account.call = call;
        }
        is_admitted
    }

    /// Counts one use of a chunk of `len` bytes.
    pub fn note_use(&mut self, array: u64, len: u64, usage: Usage, max_bytes: u64) {
        let [len, most] = [len, max_bytes].map(|bytes| bytes.min(1 << 48) as i64);
        // To keep a chunk takes about a third of the time to decode it. A download takes far longer.
        let saved = len * if usage.is_remote { 15 } else { 3 };
        let account = self.accounts.get_or_insert_mut(array, Account::default);
        let change = if usage.is_reuse { saved } else { -len };
        account.balance = (account.balance + change).clamp(-RECOVERY * saved, most);
        if account.balance >= account.on_trial as i64 {
            self.on_trial -= std::mem::take(&mut account.on_trial);
        }
    }

    /// Counts a chunk of `len` bytes that was kept.
    pub fn note_kept(&mut self, array: u64, len: u64) {
        if let Some(account) = self.accounts.get_mut(&array).filter(|it| it.balance <= 0) {
            account.on_trial += len;
            self.on_trial += len;
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Usage {
    /// The cache has the chunk, or would have had it if it kept all.
    pub is_reuse: bool,
    pub is_remote: bool,
}
