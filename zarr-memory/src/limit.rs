//! Finds how much should be under way: more while that raises the throughput, and less when
//! decoding falls behind.

use std::time::{Duration, Instant};

/// A higher limit stays if the throughput has grown by this part of the limit's growth.
const WORTHWHILE: f64 = 0.25;
/// After one that did not stay, so many rounds pass before the next try.
const ROUNDS_OF_REST: u32 = 8;
/// Decoding is behind if bytes are held for this many times as long as they take to arrive.
const BEHIND: f64 = 3.0;
/// The limit then shrinks to where they would be held for this many times as long.
const AHEAD: f64 = 2.0;
/// It always leaves each worker so many amounts: one to decode, and the others on their way.
const AMOUNTS_OF_A_WORKER: u64 = 3;

/// The range in which the limit of a [`Budget`](crate::Budget) moves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Limits {
    pub(crate) least: u64,
    first: u64,
    pub(crate) most: u64,
}

impl Limits {
    /// It begins at `first`. Where the three disagree `most` holds, and none is below 1.
    pub fn new(least: u64, first: u64, most: u64) -> Self {
        let most = most.max(1);
        let first = first.clamp(1, most);
        Self { least: least.clamp(1, first), first, most }
    }

    /// It does not move.
    pub fn fixed(limit: u64) -> Self {
        Self::new(limit, limit, limit)
    }
}

/// It is judged after each round, in which as much as it allows is taken and given back.
#[derive(Debug)]
pub(crate) struct Limit {
    limits: Limits,
    current: u64,
    /// What was granted before this tells of another limit.
    changed: Instant,
    held: MeanTime,
    arriving: MeanTime,
    workers: u64,
    /// While a higher limit is on trial, the one before it and its throughput.
    before: Option<(u64, f64)>,
    rounds_of_rest: u32,
}

/// Each time is weighted by its amount, so that small requests hardly count.
#[derive(Debug, Default)]
struct MeanTime {
    count: u64,
    amount: u64,
    weighted_seconds: f64,
}

impl MeanTime {
    fn add(&mut self, amount: u64, time: Duration) {
        self.count += 1;
        self.amount = self.amount.saturating_add(amount);
        self.weighted_seconds += amount as f64 * time.as_secs_f64();
    }

    fn seconds(&self) -> f64 {
        self.weighted_seconds / self.amount.max(1) as f64
    }
}

impl Limit {
    pub fn new(limits: Limits, now: Instant) -> Self {
        let (held, arriving, workers, before, rounds_of_rest) = Default::default();
        let current = limits.first;
        Self { limits, current, changed: now, held, arriving, workers, before, rounds_of_rest }
    }

    pub fn get(&self) -> u64 {
        self.current
    }

    pub fn note_arrival(&mut self, bytes: u64, time: Duration, workers: usize) {
        self.workers = workers as u64;
        if self.held.count > 0 {
            self.arriving.add(bytes, time);
        }
    }

    pub fn note_release(&mut self, amount: u64, granted: Instant, now: Instant) {
        if granted < self.changed {
            return;
        }
        self.held.add(amount, now.saturating_duration_since(granted));
        if self.held.amount < self.current {
            return;
        }
        let next = self.judge().clamp(self.limits.least, self.limits.most);
        if next != self.current {
            (self.current, self.changed) = (next, now);
        }
        (self.held, self.arriving) = Default::default();
    }

    /// The limit for the next round.
    fn judge(&mut self) -> u64 {
        let limit = self.current as f64;
        let (held, arriving) = (self.held.seconds(), self.arriving.seconds());
        // By Little's law. Unlike a count per second, it is not upset by pauses between calls.
        let throughput = limit / held;
        let for_workers =
            (self.held.amount / self.held.count).saturating_mul(AMOUNTS_OF_A_WORKER * self.workers);
        let is_behind =
            self.arriving.amount > 0 && held > BEHIND * arriving && self.current >= for_workers;
        let has_paid = |(lower, then): (u64, f64)| {
            throughput / then - 1.0 >= WORTHWHILE * (limit / lower as f64 - 1.0)
        };
        match self.before.take() {
            _ if is_behind => for_workers.max((AHEAD * throughput * arriving) as u64),
            Some(before) if !has_paid(before) => {
                self.rounds_of_rest = ROUNDS_OF_REST;
                before.0
            }
            _ if self.rounds_of_rest > 0 || self.current == self.limits.most => {
                self.rounds_of_rest = self.rounds_of_rest.saturating_sub(1);
                self.current
            }
            _ => {
                self.before = Some((self.current, throughput));
                self.current.saturating_mul(2)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limits of 30 rounds, in which `seconds` gives for a limit how long an amount of 1 takes
    /// to arrive, and how long it is held.
    fn rounds(limits: Limits, workers: usize, seconds: impl Fn(f64) -> (f64, f64)) -> Vec<u64> {
        let mut now = Instant::now();
        let mut limit = Limit::new(limits, now);
        let round = |_| {
            let (current, granted) = (limit.get(), now);
            let (arriving, held) = seconds(current as f64);
            now += Duration::from_secs_f64(held);
            for _ in 0..current {
                limit.note_arrival(1, Duration::from_secs_f64(arriving), workers);
                limit.note_release(1, granted, now);
            }
            current
        };
        (0..30).map(round).collect()
    }

    #[test]
    fn it_doubles_up_to_the_bound_while_each_request_keeps_its_speed() {
        let limits = rounds(Limits::new(8, 16, 100), 2, |_| (1.0, 1.0));
        assert_eq!(limits[..4], [16, 32, 64, 100]);
        assert_eq!(limits[4..], [100; 26]);
    }

    #[test]
    fn it_stays_where_the_link_is_full_and_seldom_tries_more() {
        let shared = |limit: f64| (limit / 64.0).max(1.0);
        let limits = rounds(Limits::new(8, 16, 4096), 2, |limit| (shared(limit), shared(limit)));
        assert_eq!(limits[..5], [16, 32, 64, 128, 64]);
        assert_eq!(limits.iter().max(), Some(&128));
        assert!(limits.iter().filter(|limit| **limit == 128).count() <= 3, "{limits:?}");
    }

    #[test]
    fn it_shrinks_to_what_keeps_slow_workers_busy() {
        // They decode 16 in the time in which one arrives.
        let limits = rounds(Limits::new(8, 1024, 4096), 2, |limit| (1.0, (limit / 16.0).max(1.0)));
        assert!(limits[1..].iter().all(|limit| (16..=64).contains(limit)), "{limits:?}");
    }

    #[test]
    fn long_decoding_is_not_behind_while_workers_are_idle() {
        let limits = rounds(Limits::new(8, 16, 4096), 64, |limit| (0.1, (limit / 64.0).max(1.0)));
        assert!(limits[2..].iter().all(|limit| (64..=192).contains(limit)), "{limits:?}");
    }

    #[test]
    fn a_fixed_one_does_not_move() {
        assert_eq!(rounds(Limits::fixed(50), 1, |_| (0.1, 9.0)), [50; 30]);
        assert_eq!(rounds(Limits::fixed(50), 1, |_| (1.0, 1.0)), [50; 30]);
    }
}
