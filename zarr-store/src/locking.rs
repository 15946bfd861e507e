//! The ability to keep other writers out.

use std::any::Any;
use std::time::Duration;

use crate::{Error, Result, Store};

/// A store with locks that keep all other writers out. [`Store::as_lockable`] must return it.
pub trait Lockable: Store {
    /// Waits until no other thread or process holds `name`, and holds it. The name is a key that
    /// is never stored. After the [timeout](LockOptions::timeout) it fails with [`Error::Busy`].
    fn lock(&self, name: &str, options: LockOptions) -> Result<Lock>;

    /// Whether someone holds the lock on `name`.
    fn is_locked(&self, name: &str) -> Result<bool>;
}

/// Holds a lock until it is dropped.
pub type Lock = Box<dyn Any + Send>;

/// How to take a lock.
#[derive(Debug, Clone, Copy)]
pub struct LockOptions {
    /// How long to wait for its holder. One that is killed lets go at once, and one that is paused
    /// never does. Default 5 minutes.
    pub timeout: Duration,
    /// The user has declared that nobody else writes, so a file system without locks is no error.
    pub single_writer: bool,
}

impl Default for LockOptions {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(300), single_writer: false }
    }
}

impl LockOptions {
    pub(crate) fn timed_out(self, key: &str) -> Error {
        Error::Busy { key: key.to_owned(), waited: self.timeout }
    }
}
