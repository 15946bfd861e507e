//! Hedged reads: one that is far slower than the others is sent again, and the first answer wins.
//!
//! Both are the same request, with the same condition, so either answer is right.

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::{Either, select};

use crate::Result;

/// So many reads earn one hedge.
const READS_FOR_A_HEDGE: u32 = 50;
/// The most hedges that are saved up.
const MOST_SAVED: u32 = 20;
/// A read is late once it has taken this many times as long as others take to get as far.
const FAR_SLOWER: f64 = 3.0;
/// It always gets so much more, since a new connection or a busy thread can cost that.
const GRACE: Duration = Duration::from_millis(100);
/// So many other reads must have ended since it began. Else the whole link may have become slow.
const WITNESSES: u64 = 8;
/// After this long it needs none. S3's guide advises to repeat a small request then.
const LONG: Duration = Duration::from_secs(2);
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
/// A shorter body comes in one burst, and says nothing of a connection's speed.
const LONG_BODY: u64 = 64 << 10;
/// The weight of the latest read in a mean.
const GAIN: f64 = 1.0 / 16.0;

tokio::task_local! {
    /// That of the read which is being polled. The clients' layers give no other way to pass it down.
    static PROGRESS: Arc<Mutex<Progress>>;
}

#[derive(Debug, Clone, Copy)]
struct Progress {
    began: Instant,
    first_bytes: Option<Instant>,
    bytes: u64,
    had_setback: bool,
    #[cfg_attr(
        not(any(feature = "http", feature = "s3", feature = "gcs", feature = "azure")),
        expect(dead_code)
    )]
    is_hedge: bool,
}

impl Progress {
    fn new(began: Instant, is_hedge: bool) -> Self {
        Self { began, first_bytes: None, bytes: 0, had_setback: false, is_hedge }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn with_progress<T>(access: impl FnOnce(&mut Progress) -> T) -> Option<T> {
    PROGRESS.try_with(|progress| access(&mut lock(progress))).ok()
}

/// Some of the present read's body has come.
pub(crate) fn note_bytes(len: usize) {
    with_progress(|progress| {
        progress.first_bytes.get_or_insert_with(Instant::now);
        progress.bytes += len as u64;
    });
}

/// The present read waits for a server that fails or throttles, which needs no more requests.
#[cfg(any(feature = "http", feature = "s3", feature = "gcs", feature = "azure"))]
pub(crate) fn note_setback() {
    with_progress(|progress| progress.had_setback = true);
}

/// Adds the header by which a server's log tells a hedge from the read that it repeats.
#[cfg(any(feature = "http", feature = "s3", feature = "gcs", feature = "azure"))]
pub(crate) fn mark(headers: &mut http::HeaderMap) {
    if is_hedge() {
        headers.insert("zarrkit-hedge", 1.into());
    }
}

/// Whether the present read is the second of two.
#[cfg(any(feature = "http", feature = "s3", feature = "gcs", feature = "azure"))]
pub(crate) fn is_hedge() -> bool {
    with_progress(|progress| progress.is_hedge).unwrap_or_default()
}

/// The reads of one server.
#[derive(Debug, Default)]
pub(crate) struct Hedging(Mutex<History>);

#[derive(Debug, Default)]
struct History {
    /// Moving means, in seconds.
    to_first_bytes: Option<f64>,
    for_each_byte: Option<f64>,
    ended: u64,
    /// Reads that have not yet paid for a hedge.
    credit: u32,
}

impl History {
    /// Gives the number of reads that have ended.
    fn begin(&mut self) -> u64 {
        self.credit = (self.credit + 1).min(MOST_SAVED * READS_FOR_A_HEDGE);
        self.ended
    }

    fn end(&mut self, read: Progress, now: Instant) {
        if read.had_setback {
            return;
        }
        let add = |mean: &mut Option<f64>, new: f64| {
            *mean = Some(mean.map_or(new, |old| old + GAIN * (new - old)));
        };
        let first_bytes = read.first_bytes.unwrap_or(now);
        add(&mut self.to_first_bytes, (first_bytes - read.began).as_secs_f64());
        if read.bytes >= LONG_BODY {
            add(&mut self.for_each_byte, (now - first_bytes).as_secs_f64() / read.bytes as f64);
        }
        self.ended += 1;
    }

    /// Whether `read` is to be sent again now. If so, that is paid for.
    fn grants_hedge(&mut self, read: Progress, ended_before: u64, now: Instant) -> bool {
        let for_each_byte = self.for_each_byte.or((read.bytes < LONG_BODY).then_some(0.0));
        let (Some(to_first_bytes), Some(for_each_byte)) = (self.to_first_bytes, for_each_byte)
        else {
            return false;
        };
        let usual = to_first_bytes + for_each_byte * read.bytes as f64;
        let taken = now - read.began;
        let is_granted = taken.saturating_sub(GRACE).as_secs_f64() > FAR_SLOWER * usual
            && (self.ended - ended_before >= WITNESSES || taken >= LONG)
            && !read.had_setback
            && self.credit >= READS_FOR_A_HEDGE;
        self.credit -= if is_granted { READS_FOR_A_HEDGE } else { 0 };
        is_granted
    }
}

impl Hedging {
    /// Runs `read`, and perhaps a second beside it. It fails only as the first does.
    pub(crate) async fn run<T, F: Future<Output = Result<T>>>(
        &self,
        read: impl Fn() -> F,
    ) -> Result<T> {
        let ended_before = lock(&self.0).begin();
        let start = |is_hedge| Arc::new(Mutex::new(Progress::new(Instant::now(), is_hedge)));
        let progress = start(false);
        let hedge = async {
            let is_due =
                || lock(&self.0).grants_hedge(*lock(&progress), ended_before, Instant::now());
            tokio::time::sleep(GRACE).await;
            while !is_due() {
                tokio::time::sleep(BETWEEN_LOOKS).await;
            }
            // Boxed, since few reads get here.
            Box::pin(self.measure(start(true), read())).await
        };
        match select(pin!(self.measure(progress.clone(), read())), pin!(hedge)).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right((Ok(answer), _)) => Ok(answer),
            Either::Right((Err(_), first)) => first.await,
        }
    }

    async fn measure<T>(
        &self,
        progress: Arc<Mutex<Progress>>,
        read: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let answer = PROGRESS.scope(progress.clone(), read).await?;
        lock(&self.0).end(*lock(&progress), Instant::now());
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: u64 = 1_000_000;

    fn after(start: Instant, milliseconds: u64) -> Instant {
        start + Duration::from_millis(milliseconds)
    }

    /// Of reads whose first bytes took 30 ms, and whose megabyte 200 ms more.
    fn history(reads: u32, start: Instant) -> History {
        let mut history = History::default();
        for _ in 0..reads {
            history.begin();
            let first_bytes = Some(after(start, 30));
            let read = Progress { first_bytes, bytes: MB, ..Progress::new(start, false) };
            history.end(read, after(start, 230));
        }
        history
    }

    #[rstest::rstest]
    #[case::a_little_late(0, 120, 100, false)]
    #[case::silent(0, 500, 100, true)]
    #[case::long_and_steady(50 * MB, 11_000, 100, false)]
    #[case::trickling(MB / 10, 1000, 100, true)]
    #[case::stalled_in_its_body(MB / 2, 1000, 100, true)]
    #[case::no_later_than_all_others(0, 500, 0, false)]
    #[case::alone_and_very_late(0, 2500, 0, true)]
    fn only_a_read_far_behind_the_others_is_hedged(
        #[case] bytes: u64,
        #[case] milliseconds: u64,
        #[case] ended_since: u64,
        #[case] expected: bool,
    ) {
        let start = Instant::now();
        let (read, now) =
            (Progress { bytes, ..Progress::new(start, false) }, after(start, milliseconds));
        assert_eq!(history(100, start).grants_hedge(read, 100 - ended_since, now), expected);
        assert!(!history(100, start).grants_hedge(Progress { had_setback: true, ..read }, 0, now));
    }

    #[rstest::rstest]
    fn hedges_add_at_most_two_in_a_hundred(#[values(49, 50, 349, 1000)] reads: u32) {
        let start = Instant::now();
        let mut history = history(reads, start);
        let (read, now) = (Progress::new(start, false), after(start, 9000));
        let hedges = (0..reads).filter(|_| history.grants_hedge(read, 0, now)).count();
        assert_eq!(hedges as u32, reads * 2 / 100);
    }
}
