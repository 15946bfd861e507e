//! Divides the moving of chunks into items of work that fit in memory.
//!
//! The array is cut into cells whose edges are those of both grids. A cell that holds little is
//! fetched whole, with one request for each object. Of a cell with a few large shards, the indexes
//! are fetched once. Otherwise each new object is made on its own.

use std::collections::{BTreeMap, BTreeSet};

use zarr_array::grid::{ChunkGrid, Coordinates, Edges};
use zarr_array::raw::{self, MEMORY_OF_AN_UPLOAD};
use zarr_array::{Error, Result};

use super::{ArrayCopy, Regrouping, chunk_at, most_open_shards};
use crate::blocks::object_shape;
use crate::bytes_of;
use crate::contents::Stored;

/// The most objects of an array whose store cannot list, which are all tried.
const MOST_UNLISTED: usize = 1 << 24;

pub(super) enum Work {
    /// The source's objects in one cell.
    Cell(Vec<Stored>),
    /// The same if they are a few large shards, with the number of new objects to store at a time.
    Shards(Vec<Stored>, usize),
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
        let ArrayCopy { source, target, .. } = self.copy;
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

    /// The work, each item with the memory that it takes.
    pub(super) fn divide(self) -> Result<Vec<(Work, u64)>> {
        let copy = self.copy;
        if copy.stored.is_none() && copy.candidates() > MOST_UNLISTED {
            let location = copy.source.location().to_string();
            return Err(Error::Limit(format!(
                "the store of {location:?} cannot list, and it may have more objects than the limit of {MOST_UNLISTED}"
            )));
        }
        let cells = self.cells()?;
        let mut by_cell = BTreeMap::<Coordinates, Vec<Stored>>::new();
        for stored in (0..copy.candidates()).map(|nth| copy.candidate(nth)) {
            let origin = copy.source.grid().chunk(&stored.0).origin;
            by_cell.entry(chunk_at(&cells, &origin)).or_default().push(stored);
        }
        let mut work = Vec::new();
        for sources in by_cell.into_values() {
            let size = sources.iter().map(|(_, size)| *size).fold(0, u64::saturating_add);
            if size <= copy.copying.memory_for_bytes() / 2 {
                work.push((Work::Cell(sources), size));
                continue;
            }
            let largest = bytes_of(copy.target, &object_shape(copy.target));
            let each = largest.clamp(1, MEMORY_OF_AN_UPLOAD);
            if raw::layout(copy.source).is_bare_shard() && sources.len() <= most_open_shards() {
                let at_once =
                    size.div_ceil(largest.max(1)).min(copy.copying.memory_for_bytes() / each);
                work.push((Work::Shards(sources, at_once as usize), at_once * each));
                continue;
            }
            let targets = self.targets_of_many(&sources)?.into_iter();
            work.extend(targets.map(|object| (Work::Object(object), each.min(size))));
        }
        Ok(work)
    }

    fn targets_of_many(self, stored: &[Stored]) -> Result<BTreeSet<Coordinates>> {
        let array = self.copy.source;
        if !raw::layout(array).is_bare_shard() {
            let origins = stored.iter().map(|(chunk, _)| array.grid().chunk(chunk).origin);
            return Ok(origins.filter_map(|origin| self.target_at(&origin)).collect());
        }
        let look = |(object, _): &Stored| self.targets(self.open(object)?.as_slice());
        Ok(self.copy.copying.tasks.map(stored, |_| 0, look)?.into_iter().flatten().collect())
    }
}
