//! Jobs on whole arrays and hierarchies: measure, verify, compare and copy.

#[cfg(feature = "zip")]
mod archive;
mod blocks;
mod contents;
mod copy;
mod diff;
mod extras;
mod members;
mod names;
mod occupied;
mod sparse;
mod usage;
mod verify;

#[cfg(feature = "zip")]
pub use archive::{archive_for_copy, is_archive};
pub use copy::{CopyOptions, copy, copy_at};
pub use diff::{Difference, diff, diff_at, diff_bytes};
pub use members::{Member, members};
pub use names::check_name;
pub use sparse::{for_each_stored, stored_boxes};
pub use usage::{ShardEntry, Usage, shard_entries, usage, usages};
pub use verify::{Finding, Problem, verify, verify_at};

use crate::driver::Io;
use crate::{Array, Error};

/// Makes the values of the arrays among `members` the call's work.
fn expect_arrays<'a>(io: Io, members: impl IntoIterator<Item = &'a Member>) {
    members.into_iter().filter_map(Member::array).for_each(|array| io.expect(size_of(array)));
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
