//! Tries again when another writer got there first.

use std::time::{Duration, Instant};

use zarr_store::{Condition, Fetched};

use crate::{Error, Location, Result};

/// Repeats `attempt` while it ends in a conflict, until the location's timeout.
pub(crate) fn on_conflict<T>(
    location: &Location,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    let start = Instant::now();
    let mut patience = 1.0;
    loop {
        let began = Instant::now();
        match attempt() {
            Err(error)
                if error.is_conflict() && start.elapsed() < location.options().conflict_timeout =>
            {
                // A random pause, measured in attempts, suits a disk and a distant bucket alike.
                // The clock is mixed in because forked workers share the generator's state.
                let jitter = (fastrand::f64()
                    + f64::from(began.elapsed().subsec_nanos() % 1024) / 1024.0)
                    .fract();
                let unit = began.elapsed().clamp(Duration::from_micros(50), Duration::from_secs(1));
                std::thread::sleep(unit.mul_f64(patience * jitter));
                patience = f64::min(patience * 2.0, 8.0);
            }
            result => return result,
        }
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
