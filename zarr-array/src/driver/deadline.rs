//! Bounds the waits for other writers.

use std::time::{Duration, Instant};

use super::Io;
use crate::{Location, Result};

/// The end of a wait for other writers.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    start: Instant,
    timeout: Duration,
}

impl Deadline {
    pub fn begin(io: Io, location: &Location) -> Self {
        Self { start: io.now(), timeout: location.options().conflict_timeout }
    }

    pub fn has_passed(self, io: Io) -> bool {
        io.since(self.start) >= self.timeout
    }

    /// `key` is the lock, lease or turn that is waited for.
    pub fn check(self, io: Io, key: &str) -> Result<()> {
        if self.has_passed(io) {
            return Err(zarr_store::Error::Busy { key: key.into(), waited: self.timeout }.into());
        }
        Ok(())
    }
}
