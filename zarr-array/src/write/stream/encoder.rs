//! Encodes rows of chunks, and collects them in their rows of shards.

use std::collections::BTreeMap;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};

use zarr_grid::Coordinates;

use super::chunk_row::ChunkRow;
use super::order::{FrameOrder, origin};
use super::shard_row::ShardRow;
use super::worker::{Job, Reply, recycle};
use crate::driver::{self, Io, Tasks};
use crate::transfer::Spill;
use crate::{Location, Result};

pub(super) struct Encoder {
    pub location: Location,
    pub order: FrameOrder,
    pub replies: Sender<Reply>,
    /// By their origins.
    pub unfinished: BTreeMap<Coordinates, ShardRow>,
    /// Rows that fill side by side share one.
    pub spill: Weak<Spill>,
    /// The bytes of encoded chunks that one keeps out of its file.
    pub spill_memory: u64,
}

/// What some jobs leave to be stored.
pub(super) struct Ready {
    pub jobs: usize,
    pub full: Vec<ShardRow>,
    /// After a flush: all other rows, and the stream's position.
    pub flushed: Option<(Vec<ShardRow>, u64)>,
}

impl Encoder {
    /// Jobs go together, so that thin chunks still keep all threads busy. Only the last may be a flush.
    pub fn run(&mut self, jobs: Vec<Job>) -> Result<Ready> {
        let count = jobs.len();
        let (mut to_encode, mut ended, mut flush) = (Vec::new(), Vec::new(), None);
        for job in jobs {
            match job {
                Job::Flush { position } => flush = Some(position),
                Job::Add(chunks) => {
                    let row = self.shard_row_of(&chunks)?;
                    row.frames += chunks.filled.end - chunks.filled.start;
                    let is_last = chunks.ends_its_shards();
                    ended.extend(is_last.then(|| origin(&row.block)));
                    let is_held = is_last || !chunks.is_whole();
                    if is_held { row.held.push(chunks) } else { to_encode.push(chunks) }
                }
            }
        }
        driver::run(&self.location, async |io| self.encode(io, &to_encode).await)?;
        recycle(&self.replies, to_encode);
        let full = Vec::from_iter(ended.iter().filter_map(|at| self.unfinished.remove(at)));
        let mut others = || Vec::from_iter(std::mem::take(&mut self.unfinished).into_values());
        Ok(Ready { jobs: count, full, flushed: flush.map(|position| (others(), position)) })
    }

    fn shard_row_of(&mut self, chunks: &ChunkRow) -> Result<&mut ShardRow> {
        let at = origin(&chunks.shard_row);
        if !self.unfinished.contains_key(&at) {
            let scratch = &self.location.options().scratch;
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
}
