//! Tries again when another writer got there first.

use std::time::{Duration, Instant};

use zarr_store::{Condition, Fetched};

use crate::driver::Io;
use crate::{Error, Location, Result};

/// The attempts at one conditional write.
pub(crate) struct Attempts {
    timeout: Duration,
    first: Instant,
    latest: Instant,
    /// The longest next pause, as a multiple of the time that an attempt takes.
    patience: f64,
}

impl Attempts {
    pub fn begin(location: &Location) -> Self {
        let now = Instant::now();
        Self {
            timeout: location.options().conflict_timeout,
            first: now,
            latest: now,
            patience: 1.0,
        }
    }

    /// Waits until the next attempt is due. `error` is returned unless it is a conflict, and there
    /// is time left.
    pub async fn after(&mut self, io: Io<'_>, error: Error) -> Result<()> {
        if !error.is_conflict() || self.first.elapsed() >= self.timeout {
            return Err(error);
        }
        // A random pause, measured in attempts, suits a disk and a distant bucket alike. The clock
        // is mixed in because forked workers share the generator's state.
        let took = self.latest.elapsed();
        let jitter = (fastrand::f64() + f64::from(took.subsec_nanos() % 1024) / 1024.0).fract();
        let unit = took.clamp(Duration::from_micros(50), Duration::from_secs(1));
        io.sleep(unit.mul_f64(self.patience * jitter)).await?;
        self.patience = f64::min(self.patience * 2.0, 8.0);
        self.latest = Instant::now();
        Ok(())
    }
}

/// The condition for replacing what was `seen` under `key`.
pub(crate) fn unchanged<'a>(
    location: &Location,
    key: &str,
    seen: Option<&'a Fetched>,
) -> Result<Condition<'a>> {
    match seen.map(|seen| &seen.version) {
        None if location.store().capabilities().conditional_put => Ok(Condition::Absent),
        Some(Some(version)) if location.store().capabilities().conditional_put => {
            Ok(Condition::Unchanged(version))
        }
        _ if location.options().single_writer => Ok(Condition::Always),
        _ => Err(Error::UnsafeUpdate { key: key.to_owned() }),
    }
}
