//! Tries again when another writer got there first.

use std::time::{Duration, Instant};

use zarr_store::{Condition, Fetched};

use crate::coordination::Coordination;
use crate::driver::{Deadline, Io};
use crate::{Error, Location, Result};

/// The attempts at one conditional write.
pub(crate) struct Attempts {
    deadline: Deadline,
    latest: Instant,
    /// The longest next pause, as a multiple of the time that an attempt takes.
    patience: f64,
}

impl Attempts {
    pub fn begin(io: Io, location: &Location) -> Self {
        Self { deadline: Deadline::begin(io, location), latest: io.now(), patience: 1.0 }
    }

    /// How long the attempt took that has ended in `error`, after which the next begins. The error
    /// is returned unless it is a conflict, and there is time left.
    pub fn count(&mut self, io: Io, error: Error) -> Result<Duration> {
        if !error.is_conflict() || self.deadline.has_passed(io) {
            return Err(error);
        }
        Ok(io.since(std::mem::replace(&mut self.latest, io.now())))
    }

    /// The same, and waits until the next attempt is due.
    pub async fn after(&mut self, io: Io<'_>, error: Error) -> Result<()> {
        // A random pause, measured in attempts, suits a disk and a distant bucket alike.
        let unit = self.count(io, error)?.clamp(Duration::from_micros(50), Duration::from_secs(1));
        io.sleep(unit.mul_f64(self.patience * fraction(io))).await?;
        self.patience = f64::min(self.patience * 2.0, 8.0);
        self.latest = io.now();
        Ok(())
    }
}

/// Between 0 and 1, at random.
pub(crate) fn fraction(io: Io) -> f64 {
    io.random() as f64 / u64::MAX as f64
}

/// The condition for replacing what was `seen` under `key`.
pub(crate) fn unchanged<'a>(
    location: &Location,
    key: &str,
    seen: Option<&'a Fetched>,
) -> Result<Condition<'a>> {
    let has_conditions = Coordination::of(location).has_conditions();
    match seen.map(|seen| &seen.version) {
        None if has_conditions => Ok(Condition::Absent),
        Some(Some(version)) if has_conditions => Ok(Condition::Unchanged(version)),
        _ if location.options().single_writer => Ok(Condition::Always),
        _ => Err(Error::UnsafeUpdate { key: key.to_owned() }),
    }
}
