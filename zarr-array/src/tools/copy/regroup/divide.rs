//! Divides the moving of chunks into items of work that fit in memory.
//!
//! The array is cut into cells whose edges are those of both grids. A cell that holds little is
//! fetched whole, with one request for each object. Of a cell with a few large shards, the indexes
//! are fetched once. Otherwise each new object is made on its own.

use std::collections::{BTreeMap, BTreeSet};

use zarr_grid::{ChunkGrid, Coordinates, Edges};

use super::{Job, Regrouping, chunk_at, most_open_shards};
use crate::driver::{Io, Tasks};
use crate::tools::blocks::object_shape;
use crate::tools::contents::Stored;
use crate::transfer::MEMORY_OF_AN_UPLOAD;
use crate::{Error, Result};

/// The most objects of an array whose store cannot list, which are all tried.
const MOST_UNLISTED: usize = 1 << 24;

pub(super) enum Work {
    /// The source's objects in one cell.
    Cell(Vec<Stored>),
    /// The same if they are a few large shards, with the number of new objects to store at a time.
    Shards(Vec<Stored>, u64),
    /// One object of the target.
    Object(Coordinates),
}

fn least_common_multiple(a: u64, b: u64) -> u64 {
    let mut pair = (a, b);
    while pair.1 > 0 {
        pair = (pair.1, pair.0 % pair.1);
    }
    (a / pair.0).saturating_mul(b)
}

impl Regrouping<'_> {
    fn cells(self) -> Result<ChunkGrid> {
        let Job { source, target, .. } = self.job;
        let axes = source.metadata().grid.axes.iter().zip(&target.metadata().grid.axes);
        let common = axes.zip(source.shape()).map(|(pair, &length)| match pair {
            (from, to) if from == to => from.clone(),
            (Edges::Fixed(a), Edges::Fixed(b)) => {
                Edges::Fixed(least_common_multiple(*a, *b).min(length.max(1)))
            }
            (Edges::Fixed(size), listed) | (listed, Edges::Fixed(size))
                if listed.sizes().all(|edge| edge % size == 0) =>
            {
                listed.clone()
            }
            _ => Edges::Fixed(length.max(1)),
        });
        Ok(ChunkGrid::from_edges(source.shape(), &Vec::from_iter(common))?)
    }

    /// The work, and the most memory that one item of it takes.
    pub(super) async fn divide(self, io: Io<'_>) -> Result<(Vec<Work>, u64)> {
        let job = self.job;
        if job.stored.is_none() && job.candidates() > MOST_UNLISTED {
            let location = job.source.location().to_string();
            return Err(Error::Invalid(format!(
                "the store of {location:?} cannot list, and it may have more objects than the limit of {MOST_UNLISTED}"
            )));
        }
        let cells = self.cells()?;
        let mut by_cell = BTreeMap::<Coordinates, Vec<Stored>>::new();
        for stored in (0..job.candidates()).map(|nth| job.candidate(nth)) {
            let origin = job.source.grid().chunk(&stored.0).origin;
            by_cell.entry(chunk_at(&cells, &origin)).or_default().push(stored);
        }
        let mut work = Vec::new();
        let mut cost = 0;
        for sources in by_cell.into_values() {
            let size = sources.iter().map(|(_, size)| *size).fold(0, u64::saturating_add);
            if size <= job.copying.memory_for_bytes() / 2 {
                cost = cost.max(size);
                work.push(Work::Cell(sources));
                continue;
            }
            let largest = job.target.state.layout.decoded_size(&object_shape(job.target));
            let each = largest.clamp(1, MEMORY_OF_AN_UPLOAD);
            if job.source.state.layout.is_bare_shard() && sources.len() <= most_open_shards() {
                let at_once =
                    size.div_ceil(largest.max(1)).min(job.copying.memory_for_bytes() / each);
                cost = cost.max(at_once * each);
                work.push(Work::Shards(sources, at_once));
                continue;
            }
            cost = cost.max(each.min(size));
            work.extend(self.targets_of_many(io, &sources).await?.into_iter().map(Work::Object));
        }
        Ok((work, cost))
    }

    async fn targets_of_many<'a>(
        self,
        io: Io<'a>,
        stored: &[Stored],
    ) -> Result<BTreeSet<Coordinates>> {
        let array = self.job.source;
        if !array.state.layout.is_bare_shard() {
            let origins = stored.iter().map(|(chunk, _)| array.grid().chunk(chunk).origin);
            return Ok(origins.filter_map(|origin| self.target_at(&origin)).collect());
        }
        let look = |io: Io<'a>, nth: usize| async move {
            let _file = io.room_for_files(array.location(), 1).await;
            let source = self.open(io, &stored[nth].0).await?;
            self.targets(io, source.as_slice()).await
        };
        Ok(io.map(Tasks::of_requests(stored.len()), look).await?.into_iter().flatten().collect())
    }
}
