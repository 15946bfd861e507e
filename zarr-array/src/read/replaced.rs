//! Notices that an array has been replaced under a handle that only reads.
//!
//! A chunk of the new array is newer than the handle's last sight of the document. So only a read
//! that meets such a chunk looks at the document again.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use zarr_grid::{Edges, Run};

use crate::driver::Io;
use crate::state::State;
use crate::{Error, Result};

/// Times in nanoseconds since 1970.
#[derive(Debug)]
pub(crate) struct Freshness {
    document_seen: AtomicU64,
    newest_object: AtomicU64,
}

fn nanos(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

impl Freshness {
    pub fn from_now() -> Self {
        Self { document_seen: nanos(SystemTime::now()).into(), newest_object: 0.into() }
    }

    pub fn note_object(&self, stored_by: SystemTime) {
        let time = nanos(stored_by);
        // Most objects are older, and the workers then share the cache line.
        if time >= self.document_seen.load(Ordering::Relaxed) {
            self.newest_object.fetch_max(time, Ordering::Relaxed);
        }
    }

    pub fn is_in_doubt(&self) -> bool {
        self.newest_object.load(Ordering::Relaxed) >= self.document_seen.load(Ordering::Relaxed)
    }
}

impl State {
    /// Fails unless the array that is stored now has chunks that this state can decode.
    pub async fn check_not_replaced(self: &Arc<Self>, io: Io<'_>) -> Result<()> {
        let now = nanos(SystemTime::now());
        let newest = self.freshness.newest_object.load(Ordering::Relaxed);
        match self.current(io).await {
            Ok(stored) if self.can_read(&stored) => {}
            Ok(_) => return Err(self.stale("has been replaced")),
            // A web server may have no documents but the consolidated ones.
            Err(Error::Stale { .. }) if self.document.is_none() => {}
            Err(error) => return Err(error),
        }
        self.freshness.document_seen.fetch_max(now, Ordering::Relaxed);
        // If the store's clock is ahead, reads of other objects need not pay for it.
        let relaxed = Ordering::Relaxed;
        let _ = self.freshness.newest_object.compare_exchange(newest, 0, relaxed, relaxed);
        Ok(())
    }

    /// The chunks that a write has just stored in the array `stored` are no cause for doubt.
    pub fn note_own_write(&self, stored: &Self) {
        if std::ptr::eq(self, stored) || self.can_read(stored) {
            self.freshness.document_seen.fetch_max(nanos(SystemTime::now()), Ordering::Relaxed);
        }
    }

    /// Growing adds edges, and changes none.
    fn can_read(&self, stored: &Self) -> bool {
        if !self.encodes_like(stored) {
            return false;
        }
        let mut axes = self.metadata.grid.axes.iter().zip(&stored.metadata.grid.axes);
        axes.all(|axis| match axis {
            (Edges::Runs(ours), Edges::Runs(theirs)) => {
                let [ours, theirs] = [ours, theirs].map(|runs| Run::merge(runs.iter().copied()));
                begins_with(&theirs, &ours)
            }
            (ours, theirs) => ours == theirs,
        })
    }
}

fn begins_with(runs: &[Run], start: &[Run]) -> bool {
    let Some((last, before)) = start.split_last() else { return true };
    let goes_on = |run: &Run| run.size == last.size && run.count >= last.count;
    runs.starts_with(before) && runs.get(before.len()).is_some_and(goes_on)
}
