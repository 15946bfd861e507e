//! Ranges and versions of one object.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use bytes::Bytes;

use crate::{Error, Result};

/// Which bytes of an object to get. What lies beyond its end is left out, without an error.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ByteRange {
    /// All of them. An object longer than `limit` is refused before it is read.
    #[allow(missing_docs)]
    Whole { limit: u64 },
    /// These bytes. An empty range asks only for the size and the version.
    Span(Range<u64>),
    /// The last so many.
    Suffix(u64),
}

impl ByteRange {
    /// The whole object, whatever its size.
    pub const ALL: Self = Self::Whole { limit: u64::MAX };
    /// No bytes: only the size and the version.
    pub const NONE: Self = Self::Span(0..0);

    /// The bytes that this selects from the object at `key`, which has `size` bytes.
    pub fn resolve(&self, key: &str, size: u64) -> Result<Range<u64>> {
        match *self {
            Self::Whole { limit } if size > limit => {
                Err(Error::TooLarge { key: key.to_owned(), size, limit })
            }
            Self::Whole { .. } => Ok(0..size),
            Self::Span(Range { start, end }) => Ok(start.min(end).min(size)..end.min(size)),
            Self::Suffix(len) => Ok(size.saturating_sub(len)..size),
        }
    }
}

/// One state of one object. Only the store that made it can look inside.
///
/// It may hold a resource, such as the open file, so do not keep very many.
#[derive(Debug, Clone)]
pub struct Version {
    token: Arc<dyn Any + Send + Sync>,
    strong: bool,
}

impl Version {
    /// A version that changes whenever the object does.
    pub fn new(token: impl Any + Send + Sync) -> Self {
        Self { token: Arc::new(token), strong: true }
    }

    /// A version that might miss a change, such as a time in whole seconds. It is checked within
    /// one read, but nothing is cached under it.
    pub fn weak(token: impl Any + Send + Sync) -> Self {
        Self { strong: false, ..Self::new(token) }
    }

    /// Whether it was made by [`new`](Self::new).
    pub fn is_strong(&self) -> bool {
        self.strong
    }

    /// The store's own token.
    pub fn token<T: Any>(&self) -> Option<&T> {
        self.token.downcast_ref()
    }
}

/// The answer to [`Store::get`](crate::Store::get).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Fetched {
    /// The bytes that were asked for.
    pub bytes: Bytes,
    /// The length of the whole object.
    pub size: u64,
    /// The version that the bytes belong to, if the store has versions.
    pub version: Option<Version>,
    /// The whole object as it was served, if a `Content-Encoding` was taken off it.
    pub encoded: Option<Bytes>,
    /// The object was stored no later than this, by our clock as far as the store can tell.
    pub stored_by: Option<SystemTime>,
}

impl Fetched {
    pub(crate) fn dated(self, stored_by: Option<SystemTime>) -> Self {
        Self { stored_by, ..self }
    }

    /// Some `bytes` of an object of `size` bytes.
    pub fn new(bytes: Bytes, size: u64, version: Option<Version>) -> Self {
        Self { bytes, size, version, encoded: None, stored_by: None }
    }
}

/// What must hold for a write or a deletion to happen. Otherwise it is an [`Error::Conflict`].
#[derive(Debug, Clone, Copy)]
pub enum Condition<'a> {
    /// Nothing.
    Always,
    /// There is no object under the key.
    Absent,
    /// The object is still at this version.
    Unchanged(&'a Version),
}

/// A copy of `pieces` in one block, or an error if the allocator refuses.
pub(crate) fn joined(key: &str, pieces: &[&[u8]]) -> Result<Bytes> {
    let mut all = Vec::new();
    all.try_reserve_exact(pieces.iter().map(|piece| piece.len()).fold(0, usize::saturating_add))
        .map_err(|_| Error::io("write", key, std::io::ErrorKind::OutOfMemory.into()))?;
    pieces.iter().for_each(|piece| all.extend_from_slice(piece));
    Ok(all.into())
}

/// A number that this process gives out once. An address in memory may be used again.
pub(crate) fn unique_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
