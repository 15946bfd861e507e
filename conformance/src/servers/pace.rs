//! How a server is slow: on each connection, and on a few requests.

use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

/// A connection's bytes move in bursts of so many seconds' worth.
const BURST: f64 = 0.02;

/// A few requests stall: some before their answer, and some halfway through its body.
#[derive(Debug, Clone, Copy)]
pub struct Tail {
    /// One of each so many consecutive requests.
    pub one_in: u64,
    /// For how long.
    pub stall: Duration,
    /// Chooses the requests, and where they stall.
    pub seed: u64,
}

impl Tail {
    /// How long the `nth` request waits before its answer, and within the body.
    pub(super) fn stalls(self, nth: u64) -> [Duration; 2] {
        let mut rng = fastrand::Rng::with_seed((self.seed << 32) ^ (nth / self.one_in));
        let mut stalls = [Duration::ZERO; 2];
        if rng.u64(..self.one_in) == nth % self.one_in {
            stalls[rng.usize(..2)] = self.stall;
        }
        stalls
    }
}

/// Has `transfer` move each stretch of `len` bytes, no sooner than `rate` bytes a second allow.
pub(super) fn at_rate(
    rate: Option<u64>,
    len: usize,
    mut transfer: impl FnMut(Range<usize>) -> io::Result<()>,
) -> io::Result<()> {
    let Some(rate) = rate else { return transfer(0..len) };
    let (start, burst) = (Instant::now(), ((rate as f64 * BURST) as usize).max(1));
    for first in (0..len).step_by(burst) {
        let end = len.min(first + burst);
        let due = Duration::from_secs_f64(end as f64 / rate as f64);
        std::thread::sleep(due.saturating_sub(start.elapsed()));
        transfer(first..end)?;
    }
    Ok(())
}
