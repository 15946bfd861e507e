//! The ability to write, whole or in parts.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::{Condition, Error, LockOptions, Pending, Result, Store, Version};

/// A store that can be changed. [`Store::as_writable`] must return it.
///
/// A [remote](crate::Capabilities::remote) store whose client is async overrides the methods that
/// end in `_async`. Where they give `None`, each request runs the blocking method on a thread.
pub trait Writable: Store {
    /// Replaces an object, atomically, with `pieces` joined together.
    fn put(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<()>;

    /// Removes an object. It is no error if there is none and the condition holds.
    fn delete(&self, key: &str, condition: Condition) -> Result<()>;

    /// [`put`](Self::put) without blocking. If it is dropped, the object is wholly old or wholly new.
    fn put_async(
        &self,
        _key: String,
        _pieces: Vec<Bytes>,
        _condition: Condition,
    ) -> Option<Pending<()>> {
        None
    }

    /// [`delete`](Self::delete) without blocking.
    fn delete_async(&self, _key: String, _condition: Condition) -> Option<Pending<()>> {
        None
    }

    /// Begins to replace an object in parts, so that it need not be in memory. `None` if the store
    /// cannot do that under this `condition`; then use [`put`](Self::put).
    fn upload(&self, _key: String, _condition: Condition) -> Pending<Option<Box<dyn Upload>>> {
        Box::pin(async { Ok(None) })
    }

    /// [`put`](Self::put) and [`Disk::sync`](crate::Disk::sync) in one, so that a power cut leaves
    /// even a new object whole or absent.
    fn put_synced(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<()> {
        self.put(key, pieces, condition)?;
        self.as_disk().map_or(Ok(()), |disk| disk.sync(&[key.to_owned()]))
    }

    /// How many of this process's writes and deletions of `key` were sent and never answered. The
    /// network may still deliver one, and it lands if the object is then back in the state that it
    /// was made for.
    fn unanswered_writes(&self, _key: &str) -> usize {
        0
    }

    /// The same store with other `options` for the locks that its writes take. `None` if they take none.
    fn with_lock_options(&self, _options: LockOptions) -> Option<Arc<dyn Store>> {
        None
    }
}

/// A new object that [`Writable::upload`] has begun. Nothing shows under its key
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
