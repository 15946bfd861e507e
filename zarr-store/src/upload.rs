//! Objects that are stored in parts.

use std::ops::Range;

use bytes::Bytes;

use crate::{Error, Pending, Version};

/// A new object that [`Store::upload`](crate::Store::upload) has begun. Nothing shows under its key
/// before [`finish`](Self::finish), and dropping it aborts it.
pub trait Upload: Send + Sync {
    /// Adds a part: `pieces` joined together. Parts come in the order of the calls.
    ///
    /// In a remote store several may be under way at once. There are at most 10,000, and all but
    /// the last have one length, of at least 5 MiB. In any other store each ends before the next.
    fn append(&self, pieces: Vec<Bytes>) -> Pending<()>;

    /// Whether [`append_from`](Self::append_from) takes this version of some object.
    fn can_copy(&self, _source: &Version) -> bool {
        false
    }

    /// Adds a part that is `range` of a stored object, without bringing it into memory.
    fn append_from(&self, _source: &Version, _range: Range<u64>) -> Pending<()> {
        Box::pin(async { Err(Error::Unsupported("copy between objects")) })
    }

    /// Replaces the object in one step, if the condition holds. All parts must have ended.
    fn finish(&self) -> Pending<()>;

    /// Discards the parts, and unlike a drop lets the caller wait for that. It does nothing once
    /// the upload has finished.
    fn abort(&self) -> Pending<()>;
}
