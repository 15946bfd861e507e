//! Encodes rows of chunks, and stores each row of shards once it is full.

use std::collections::BTreeMap;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures_util::lock::Mutex;
use zarr_grid::Coordinates;

use super::chunk_row::ChunkRow;
use super::claim::Claim;
use super::growth::Growth;
use super::order::{FrameOrder, origin};
use super::record::Recorder;
use super::shard_row::ShardRow;
use super::worker::{Job, Reply};
use crate::driver::{self, Io, Tasks};
use crate::transfer::Spill;
use crate::write::reshape::Reshaping;
use crate::{Array, Result};

/// How long consolidated metadata may lag between flushes. A plate's is too large to follow each frame.
const COPIES_LAG: Duration = Duration::from_secs(30);

pub(super) struct Encoder {
    /// As the stream has left it.
    pub array: Array,
    pub order: FrameOrder,
    pub claim: Claim,
    pub recorder: Mutex<Recorder>,
    pub replies: Sender<Reply>,
    /// By their origins.
    pub unfinished: BTreeMap<Coordinates, ShardRow>,
    /// Rows that fill side by side share one.
    pub spill: Weak<Spill>,
    /// The bytes of encoded chunks that one keeps out of its file.
    pub spill_memory: u64,
    /// Whether the last rows that were stored wait for the other rows of their steps.
    pub is_within_steps: bool,
    /// Since when the array's document has differed from its consolidated copies.
    pub changed: Option<Instant>,
}

impl Encoder {
    /// Replies with the outcome, and says whether it was a success. Jobs go together, so that thin
    /// chunks still keep all threads busy.
    pub fn run(&mut self, jobs: Vec<Job>) -> bool {
        let (location, count) = (self.array.location().clone(), jobs.len());
        let outcome = driver::run(&location, async |io| {
            let outcome = self.run_jobs(io, jobs).await;
            // After an error no flush will come.
            if outcome.is_err() || self.changed.is_some_and(|time| io.since(time) >= COPIES_LAG) {
                self.update_copies(io).await;
            }
            outcome
        });
        let is_done = outcome.is_ok();
        let done = |()| Reply::Done { jobs: count, warning: self.array.warning.clone() };
        self.replies.send(outcome.map_or_else(Reply::Failed, done)).is_ok() && is_done
    }

    async fn run_jobs(&mut self, io: Io<'_>, jobs: Vec<Job>) -> Result<()> {
        let mut added = Vec::new();
        for job in jobs {
            match job {
                Job::Add(chunks) => added.push(chunks),
                Job::Flush { position } => {
                    self.add(io, std::mem::take(&mut added)).await?;
                    let rows = Vec::from_iter(std::mem::take(&mut self.unfinished).into_values());
                    if !rows.is_empty() || self.is_within_steps {
                        self.store(io, rows, position, true).await?;
                    }
                    self.update_copies(io).await;
                }
            }
        }
        self.add(io, added).await
    }

    /// After a failure they stay due.
    async fn update_copies(&mut self, io: Io<'_>) {
        if self.changed.is_some() {
            self.array.adopt(io, self.array.state.clone()).await;
            self.changed = self.array.warning().map(|_| io.now());
        }
    }

    async fn add(&mut self, io: Io<'_>, added: Vec<ChunkRow>) -> Result<()> {
        let mut to_encode = Vec::new();
        let mut ended = Vec::new();
        for chunks in added {
            let row = self.shard_row_of(&chunks)?;
            row.frames += chunks.filled.end - chunks.filled.start;
            let is_last = chunks.ends_its_shards();
            ended.extend(is_last.then(|| origin(&row.block)));
            if chunks.is_whole() && !is_last {
                to_encode.push(chunks)
            } else {
                row.held.push(chunks)
            }
        }
        self.encode(io, &to_encode).await?;
        self.recycle(to_encode);

        // The shape grows over the rows up to the last one that ends a step.
        let mut ended = Vec::from_iter(ended.iter().filter_map(|at| self.unfinished.remove(at)));
        let ends_a_step =
            |row: &ShardRow| self.order.end_of(&row.block).is_multiple_of(self.order.per_step);
        let rest = ended.split_off(ended.iter().rposition(ends_a_step).map_or(0, |at| at + 1));
        for (rows, is_whole) in [(ended, true), (rest, false)] {
            if let Some(position) = rows.last().map(|last| self.order.end_of(&last.block)) {
                self.store(io, rows, position, is_whole).await?;
            }
        }
        Ok(())
    }

    fn recycle(&self, rows: impl IntoIterator<Item = ChunkRow>) {
        rows.into_iter().for_each(|chunks| _ = self.replies.send(Reply::Spare(chunks.frames)));
    }

    fn shard_row_of(&mut self, chunks: &ChunkRow) -> Result<&mut ShardRow> {
        let at = origin(&chunks.shard_row);
        if !self.unfinished.contains_key(&at) {
            let scratch = &self.array.location().options().scratch;
            let is_open = |row: &ShardRow| !row.held.last().is_some_and(ChunkRow::ends_its_shards);
            let shared = self.spill.upgrade().filter(|_| self.unfinished.values().any(is_open));
            let spill =
                shared.unwrap_or_else(|| Arc::new(Spill::new(scratch.clone(), self.spill_memory)));
            self.spill = Arc::downgrade(&spill);
            self.unfinished.insert(at.clone(), ShardRow::new(chunks, &self.order, spill)?);
        }
        Ok(self.unfinished.get_mut(&at).expect("it is there, or was just put there"))
    }

    async fn encode(&self, io: Io<'_>, rows: &[ChunkRow]) -> Result<()> {
        let splits = rows.iter().map(|chunks| chunks.split_padded(&self.order));
        let splits = &splits.collect::<Result<Vec<_>>>()?;
        let Some(count) = splits.first().map(|it| it.split.len()).filter(|&count| count > 0) else {
            return Ok(());
        };
        let bytes_each = rows[0].state.layout.decoded_size(rows[0].frames.shape()) / count as u64;
        io.for_each(Tasks::new(rows.len() * count, bytes_each.saturating_mul(4)), |io, nth| {
            let chunks = &rows[nth / count];
            let row = &self.unfinished[&origin(&chunks.shard_row)];
            io.compute(bytes_each, move |workers| {
                row.encode(&chunks.state, &splits[nth / count], nth % count, workers)
            })
        })
        .await
    }

    /// See [`Growth`] for the arguments.
    async fn store(
        &mut self,
        io: Io<'_>,
        rows: Vec<ShardRow>,
        position: u64,
        is_whole: bool,
    ) -> Result<()> {
        let growth = Growth { encoder: self, rows: &rows, position, is_whole };
        let has_grown = growth.announces();
        let mut array = self.array.clone();
        array.reshape(io, &growth).await?;
        self.array = array;
        self.is_within_steps = !is_whole;
        if self.recorder.get_mut().show(&mut self.array)? || has_grown {
            self.changed.get_or_insert(io.now());
        }
        self.recycle(rows.into_iter().flat_map(|row| row.held));
        Ok(())
    }
}
