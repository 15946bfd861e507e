//! Stores the rows of shards that are full, or flushed.

use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use futures_util::lock::Mutex;

use super::claim::Claim;
use super::encoder::Ready;
use super::growth::Growth;
use super::order::FrameOrder;
use super::record::Recorder;
use super::shard_row::ShardRow;
use super::worker::{Reply, recycle};
use crate::driver::{self, Io};
use crate::write::reshape::Reshaping;
use crate::{Array, Result};

/// How long consolidated metadata may lag between flushes. A plate's is too large to follow each frame.
const COPIES_LAG: Duration = Duration::from_secs(30);

pub(super) struct Storer {
    /// As the stream has left it.
    pub array: Array,
    pub order: FrameOrder,
    pub claim: Claim,
    pub recorder: Mutex<Recorder>,
    pub replies: Sender<Reply>,
    /// Whether the last rows that were stored wait for the other rows of their steps.
    pub is_within_steps: bool,
    /// Since when the array's document has differed from its consolidated copies.
    pub changed: Option<Instant>,
}

impl Storer {
    /// Replies with the outcome of the jobs, and says whether it was a success.
    pub fn run(&mut self, ready: Result<Ready>) -> bool {
        let location = self.array.location().clone();
        let outcome = driver::run(&location, async |io| {
            let outcome = async { self.store_all(io, ready?).await }.await;
            // After an error no flush will come.
            if outcome.is_err() || self.changed.is_some_and(|time| io.since(time) >= COPIES_LAG) {
                self.update_copies(io).await;
            }
            outcome
        });
        let is_done = outcome.is_ok();
        let done = |jobs| Reply::Done { jobs, warning: self.array.warning.clone() };
        self.replies.send(outcome.map_or_else(Reply::Failed, done)).is_ok() && is_done
    }

    async fn store_all(&mut self, io: Io<'_>, ready: Ready) -> Result<usize> {
        let Ready { jobs, mut full, flushed } = ready;
        // The shape grows over the rows up to the last one that ends a step.
        let ends_a_step =
            |row: &ShardRow| self.order.end_of(&row.block).is_multiple_of(self.order.per_step);
        let rest = full.split_off(full.iter().rposition(ends_a_step).map_or(0, |at| at + 1));
        for (rows, is_whole) in [(full, true), (rest, false)] {
            if let Some(position) = rows.last().map(|last| self.order.end_of(&last.block)) {
                self.store(io, rows, position, is_whole).await?;
            }
        }
        if let Some((rows, position)) = flushed {
            if !rows.is_empty() || self.is_within_steps {
                self.store(io, rows, position, true).await?;
            }
            self.update_copies(io).await;
        }
        Ok(jobs)
    }

    /// After a failure they stay due.
    async fn update_copies(&mut self, io: Io<'_>) {
        if self.changed.is_some() {
            self.array.adopt(io, self.array.state.clone()).await;
            self.changed = self.array.warning().map(|_| io.now());
        }
    }

    /// See [`Growth`] for the arguments.
    async fn store(
        &mut self,
        io: Io<'_>,
        rows: Vec<ShardRow>,
        position: u64,
        is_whole: bool,
    ) -> Result<()> {
        let growth = Growth { storer: self, rows: &rows, position, is_whole };
        let has_grown = growth.announces();
        let mut array = self.array.clone();
        array.reshape(io, &growth).await?;
        self.array = array;
        self.is_within_steps = !is_whole;
        if self.recorder.get_mut().show(&mut self.array)? || has_grown {
            self.changed.get_or_insert(io.now());
        }
        recycle(&self.replies, rows.into_iter().flat_map(|row| row.held));
        Ok(())
    }
}
