//! Makes one request of ranges that lie close together and are asked for at the same time.
//!
//! The engine polls all tasks of a call on one thread. So a read joins the open batch and yields
//! once, which lets the other tasks join too. The first to go on closes the batch.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::Poll;

use futures_util::future::{BoxFuture, Shared};
use futures_util::{FutureExt, TryFutureExt};
use zarr_array::store::{Error, Result};
use zarr_array::{Bytes, Network};

/// Work that several tasks wait for. It is dropped with the last of them.
pub(crate) type Joint<T> = BoxFuture<'static, std::result::Result<T, Arc<Error>>>;

#[derive(Debug, Default)]
pub(crate) struct Batches {
    latest: Mutex<Weak<Mutex<Batch>>>,
}

#[derive(Default)]
struct Batch {
    wanted: Vec<Range<u64>>,
    /// Empty while the batch is open.
    requests: Vec<(Range<u64>, Shared<Joint<Bytes>>)>,
}

impl Batches {
    /// As much of `range` as `fetch` gives.
    pub async fn read<F: Future<Output = Result<Bytes>> + Send + 'static>(
        &self,
        range: Range<u64>,
        network: Network,
        fetch: impl Fn(Range<u64>) -> F,
    ) -> Result<Bytes> {
        let batch = self.join(range.clone());
        yield_once().await;
        let (span, request) = lock(&batch).request_for(&range, network, fetch);
        drop(batch);
        let bytes = request.await.map_err(|error| copy_of(&error))?;
        let within = |at: u64| (at - span.start).min(bytes.len() as u64) as usize;
        Ok(bytes.slice(within(range.start)..within(range.end)))
    }

    fn join(&self, range: Range<u64>) -> Arc<Mutex<Batch>> {
        let mut latest = lock(&self.latest);
        loop {
            let batch = latest.upgrade().unwrap_or_default();
            let mut state = lock(&batch);
            if state.requests.is_empty() {
                state.wanted.push(range);
                *latest = Arc::downgrade(&batch);
                return batch.clone();
            }
            *latest = Weak::new();
        }
    }
}

impl Batch {
    fn request_for<F: Future<Output = Result<Bytes>> + Send + 'static>(
        &mut self,
        range: &Range<u64>,
        network: Network,
        fetch: impl Fn(Range<u64>) -> F,
    ) -> (Range<u64>, Shared<Joint<Bytes>>) {
        if self.requests.is_empty() {
            self.wanted.sort_by_key(|range| range.start);
            for (span, _) in merged(&self.wanted, network) {
                self.requests.push((span.clone(), fetch(span).map_err(Arc::new).boxed().shared()));
            }
        }
        let mut requests = self.requests.iter();
        let found = requests.find(|(span, _)| span.start <= range.start && range.end <= span.end);
        found.expect("each range of a batch is in one of its requests").clone()
    }
}

/// The spans that cover the ascending `ranges`, each with the positions of those in it.
pub(crate) fn merged(ranges: &[Range<u64>], network: Network) -> Vec<(Range<u64>, Range<usize>)> {
    let mut spans = Vec::<(Range<u64>, Range<usize>)>::new();
    for (nth, range) in ranges.iter().enumerate() {
        match spans.last_mut() {
            Some((span, members))
                if range.start.saturating_sub(span.end) <= network.max_gap
                    && range.end - span.start <= network.max_request_size =>
            {
                span.end = span.end.max(range.end);
                members.end += 1;
            }
            _ => spans.push((range.clone(), nth..nth + 1)),
        }
    }
    spans
}

async fn yield_once() {
    let mut has_yielded = false;
    let step = std::future::poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    });
    step.await;
}

/// The error of joint work, for one of those who waited.
pub(crate) fn copy_of(error: &Error) -> Error {
    match error {
        Error::Forbidden { key } => Error::Forbidden { key: key.clone() },
        Error::Io { action, key, cause } => {
            Error::io(action, key, io::Error::new(cause.kind(), cause.to_string()))
        }
        other => Error::io("read", "the file", io::Error::other(other.to_string())),
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
