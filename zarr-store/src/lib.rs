//! Keys to bytes. Every read gives the object's [`Version`], and reads and writes can depend on
//! one, which is how concurrent writers avoid losing each other's changes.
//!
//! ```
//! use zarr_store::{ByteRange, Condition, Error, MemoryStore, Store, Writable};
//!
//! let store = MemoryStore::default();
//! store.put("a/b", &[b"hello"], Condition::Absent)?;
//!
//! let tail = store.get("a/b", ByteRange::Suffix(3), None)?.expect("it was just stored");
//! assert_eq!(tail.bytes, "llo");
//!
//! let version = tail.version.expect("this store has versions");
//! store.put("a/b", &[b"first"], Condition::Unchanged(&version))?;
//! let late = store.put("a/b", &[b"second"], Condition::Unchanged(&version));
//! assert!(matches!(late, Err(Error::Conflict { .. })));
//! # Ok::<(), Error>(())
//! ```

#[cfg(feature = "object-store")]
mod bucket;
mod counting;
mod credentials;
mod disk;
#[cfg(feature = "http")]
mod http;
mod key;
mod listing;
mod local;
mod locking;
mod memory;
#[cfg(any(feature = "http", feature = "object-store"))]
mod net;
mod object;
mod open;
mod pending;
mod per_process;
mod store;
pub mod suite;
mod writing;
#[cfg(feature = "zip")]
mod zip;

#[cfg(feature = "zip")]
pub use self::zip::{ZipStore, ZipWriter};
pub use bytes::Bytes;
pub use counting::{CountingStore, Counts};
pub use credentials::{CredentialSource, Credentials};
pub use disk::Disk;
pub use key::{check_key, join};
pub use listing::{Listable, Listing, Page};
pub use local::LocalStore;
pub use locking::{Lock, LockOptions, Lockable};
pub use memory::MemoryStore;
pub use object::{ByteRange, Condition, Fetched, Version};
pub use open::{StoreOptions, is_archive_name, local_path, open, redact, split_name};
pub use pending::{Pending, unblock};
pub use per_process::PerProcess;
pub use store::{Capabilities, Store};
pub use writing::{Upload, Writable};
#[cfg(feature = "object-store")]
pub use {bucket::BucketStore, object_store};

/// Why a store could not do what it was asked. A missing key is not an error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    /// The object is not at the version that the call depends on.
    #[error("{key:?} was changed by another writer")]
    Conflict { key: String },
    /// Another writer has kept a lock or a lease for as long as the call would wait.
    #[error(
        "gave up on {key:?} after {waited:.0?}: another writer holds it, and is slow or has been \
         paused; let that writer end or kill it, and try again"
    )]
    Busy { key: String, waited: std::time::Duration },
    /// The key is malformed, or would reach outside the store.
    #[error("invalid key {key:?}: {problem}")]
    InvalidKey { key: String, problem: &'static str },
    /// The object is longer than the caller allowed.
    #[error("{key:?} has {size} bytes, more than the limit of {limit}")]
    TooLarge { key: String, size: u64, limit: u64 },
    /// The store is not [`Writable`].
    #[error("this store cannot be written to")]
    ReadOnly,
    /// The store is not [`Listable`].
    #[error("this store cannot list its keys, so a group needs consolidated metadata")]
    Unlistable,
    /// The store lacks something else that the call needs, such as conditional writes.
    #[error("this store cannot {0}")]
    Unsupported(&'static str),
    /// The path or URL names no store that can be opened.
    #[error("cannot open {location:?}: {problem}")]
    Open { location: String, problem: String },
    /// The server answered 403.
    #[error(
        "access to {key:?} is forbidden (403). {ACCESS_HINT} A bucket that may not be listed also \
         answers 403 for a key that does not exist; if that is so here, set `forbidden_is_missing`"
    )]
    Forbidden { key: String },
    /// The disk, the network or the server failed.
    #[error("cannot {action} {key:?}: {cause}")]
    Io { action: &'static str, key: String, cause: std::io::Error },
}

const ACCESS_HINT: &str = "Check the credentials, or try an option: `anonymous` for a public \
    bucket, `profile` for other AWS keys, `request_payer` where the requester pays, or `headers` \
    for a token.";

impl Error {
    /// A [`Conflict`](Self::Conflict) on `key`.
    pub fn conflict(key: &str) -> Self {
        Self::Conflict { key: key.to_owned() }
    }

    /// An [`Io`](Self::Io) error. `action` is a verb, such as "read".
    pub fn io(action: &'static str, key: &str, cause: std::io::Error) -> Self {
        Self::Io { action, key: key.to_owned(), cause }
    }
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;
