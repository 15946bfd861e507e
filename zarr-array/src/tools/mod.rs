//! Jobs on whole arrays and hierarchies: measure, verify, compare and copy.

mod blocks;
mod contents;
mod copy;
mod diff;
mod members;
mod usage;
mod verify;

use std::sync::atomic::{AtomicU64, Ordering};

pub use copy::{CopyOptions, copy, copy_at};
pub use diff::{Difference, diff, diff_at, diff_bytes};
pub use members::{Member, members};
pub use usage::{ShardEntry, Usage, shard_entries, usage};
pub use verify::{Finding, Problem, verify, verify_at};

use self::contents::{chunk_at, stored_chunks};
use crate::{Array, Error};

/// Is told the work that is done and the work in all, in bytes, from any thread.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

struct Tally<'a> {
    progress: Progress<'a>,
    done: AtomicU64,
    total: u64,
}

impl<'a> Tally<'a> {
    fn new(progress: Progress<'a>, total: u64) -> Self {
        Self { progress, done: AtomicU64::new(0), total }
    }

    /// For work on all the values of the arrays among `members`.
    fn of_arrays<'m>(
        progress: Progress<'a>,
        members: impl IntoIterator<Item = &'m Member>,
    ) -> Self {
        let sizes = members.into_iter().filter_map(Member::array).map(size_of);
        Self::new(progress, sizes.fold(0, u64::saturating_add))
    }

    fn add(&self, bytes: u64) {
        (self.progress)(
            self.done.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes),
            self.total,
        );
    }
}

fn size_of(array: &Array) -> u64 {
    array.state.layout.decoded_size(array.shape())
}

/// For a key that a listing gave, and that a read does not find.
fn unreadable(key: &str) -> Error {
    Error::Invalid(format!(
        "{key:?} is listed and cannot be read: it is gone, or its name is not UTF-8"
    ))
}
