//! Moves chunks into, out of and between shards, as the bytes that they are.

mod divide;

use std::collections::BTreeSet;
use std::sync::Arc;

use zarr_array::Result;
use zarr_array::grid::{Bounds, ChunkGrid, Coordinates, Edges};
use zarr_array::raw::{
    self, MEMORY_OF_AN_UPLOAD, OpenShard, Pinned, Sources, Spill, open_files_allowed,
};
use zarr_array::shard::{self, Draft, Outcome, Piece};
use zarr_array::store::Version;

use self::divide::Work;
use super::ArrayCopy;
use super::encoded::chunk_format;
use crate::blocks::object_shape;
use crate::contents::{Stored, size_in};
use crate::damaged;

/// An object of the source, as far as it has been fetched.
struct Source {
    object: Coordinates,
    key: String,
    /// All of it: as bytes if it was fetched whole, and otherwise as a range of itself.
    whole: Piece,
    version: Option<Version>,
    shard: Option<Arc<OpenShard>>,
}

/// A chunk of the source: its coordinates among all chunks of the array, and its bytes.
type Chunk = (Coordinates, Piece);

#[derive(Clone, Copy)]
struct Regrouping<'a> {
    copy: ArrayCopy<'a>,
    /// The grid of the chunks that move.
    chunks: &'a ChunkGrid,
}

impl ArrayCopy<'_> {
    pub(super) fn regroup(self) -> Result<()> {
        let (shape, _) = chunk_format(self.source).expect("the route has checked it");
        let chunks = &ChunkGrid::from_edges(
            self.source.shape(),
            &Vec::from_iter(shape.into_iter().map(Edges::Fixed)),
        )?;
        let regrouping = Regrouping { copy: self, chunks };
        let work = regrouping.divide()?;
        let mut tasks = self.copying.tasks_for_bytes();
        let holds_shards = work.iter().any(|(work, _)| !matches!(work, Work::Cell(_)));
        // Tasks that wait for a bucket are many, and each would keep files of the source open.
        if holds_shards && self.target.location().is_remote() && !self.source.location().is_remote()
        {
            tasks = tasks.at_most(open_files_allowed() / most_open_shards());
        }
        let carry_out = |(work, _): &(Work, u64)| regrouping.carry_out(work);
        tasks.for_each(&work, |(_, bytes)| *bytes, self.counted(work.len() as u64, carry_out))
    }
}

/// How many shards of the source one task keeps open.
fn most_open_shards() -> usize {
    (open_files_allowed() / 8).max(4)
}

/// The coordinates of the chunk that holds `element`.
fn chunk_at(grid: &ChunkGrid, element: &[u64]) -> Coordinates {
    element.iter().zip(grid.dimensions()).map(|(&at, axis)| axis.chunk_at(at)).collect()
}

impl Regrouping<'_> {
    /// The objects of the target that take stored chunks of `sources`, and are not stored yet.
    fn targets(self, sources: &[Source]) -> Result<Vec<Coordinates>> {
        let mut targets = BTreeSet::new();
        for source in sources {
            let origin = &self.copy.source.grid().chunk(&source.object).origin;
            let failed = |cause| damaged(self.copy.source, &source.object, cause);
            let Some(shard) = &source.shard else {
                targets.extend(self.target_at(origin));
                continue;
            };
            if shard.index.shares_bytes() {
                let problem = "many of its entries point at the same bytes, and each would get a copy; \
                           keep the shards, or change the codecs too";
                return Err(failed(shard::Error::Invalid(problem.into())));
            }
            for (mut corner, entry) in shard.index.entries() {
                if entry.map_err(failed)?.is_none() {
                    continue;
                }
                for (axis, dimension) in self.chunks.dimensions().iter().enumerate() {
                    corner[axis] = origin[axis].saturating_add(dimension.chunk_start(corner[axis]));
                }
                targets.extend(self.target_at(&corner));
            }
        }
        Ok(Vec::from_iter(targets))
    }

    /// The object of the target that holds `element`, unless that is past the end or stored already.
    fn target_at(self, element: &[u64]) -> Option<Coordinates> {
        let ArrayCopy { target, done, .. } = self.copy;
        if element.iter().zip(target.shape()).any(|(at, length)| at >= length) {
            return None;
        }
        let object = chunk_at(target.grid(), element);
        size_in(done, &object).is_none().then_some(object)
    }

    /// Whether an interrupted copy has stored every object that `sources` reach into.
    fn is_done(self, sources: &[Stored]) -> Result<bool> {
        let ArrayCopy { source, target, done, .. } = self.copy;
        for (chunk, _) in sources {
            let mut touched = target.grid().chunks_in(source.grid().bounds_of(chunk))?;
            if touched.any(|object| size_in(done, &object.coordinates).is_none()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The objects of the source that may hold chunks of `region`.
    fn sources(self, region: &Bounds) -> Result<impl Iterator<Item = Coordinates>> {
        Ok(self.copy.source.grid().chunks_in(region.clone())?.map(|object| object.coordinates))
    }

    fn carry_out(self, work: &Work) -> Result<()> {
        let tasks = self.copy.copying.tasks;
        let (sources, at_once) = match work {
            Work::Cell(stored) | Work::Shards(stored, _) if self.is_done(stored)? => return Ok(()),
            Work::Cell(stored) => {
                (tasks.map(stored, |_| 0, |(at, _)| self.fetch_whole(at))?, usize::MAX)
            }
            Work::Shards(stored, at_once) => {
                (tasks.map(stored, |_| 0, |(at, _)| self.open(at))?, *at_once)
            }
            Work::Object(object) => return self.object(object),
        };
        self.cell(sources.into_iter().flatten().collect(), at_once)
    }

    /// `sources` are in the order of their coordinates.
    fn cell(self, mut sources: Vec<Source>, at_once: usize) -> Result<()> {
        for (number, source) in sources.iter_mut().enumerate() {
            if let Piece::Kept { source, .. } = &mut source.whole {
                *source = number;
            }
        }
        let objects = &Vec::from_iter(sources.iter().map(|source| self.pinned(source)));
        let build = |object: Coordinates| {
            let region = self.copy.target.grid().bounds_of(&object);
            let mut chunks = Vec::new();
            for wanted in self.sources(&region)? {
                if let Ok(at) = sources.binary_search_by(|source| source.object.cmp(&wanted)) {
                    chunks.extend(self.chunks_of(&sources[at], &region)?);
                }
            }
            self.store(&object, chunks, Sources { objects, spill: None })
        };
        self.copy.copying.tasks.at_most(at_once).for_each(self.targets(&sources)?, |_| 0, build)
    }

    fn object(self, object: &Coordinates) -> Result<()> {
        let ArrayCopy { source: array, stored, copying, .. } = self.copy;
        let region = &self.copy.target.grid().bounds_of(object);
        let is_stored =
            |chunk: &Coordinates| stored.is_none_or(|stored| size_in(stored, chunk).is_some());
        let wanted = Vec::from_iter(self.sources(region)?.filter(is_stored));
        let spill = &Spill::new(copying.options.scratch.clone(), copying.memory_for_bytes() / 4);
        // Shards keep their chunks until those are sent, unless that would hold too many files open.
        let keeps_versions = raw::layout(array).is_bare_shard()
            && (array.location().is_remote() || wanted.len() <= most_open_shards());
        let gather = |wanted: &Coordinates| -> Result<_> {
            let Some(mut source) = self.open(wanted)? else { return Ok(None) };
            let mut chunks = self.chunks_of(&source, region)?;
            if !keeps_versions {
                chunks = self.move_to_spill(&source, chunks, spill)?;
                source.version = None;
                source.whole = Piece::New(Default::default());
            }
            source.shard = None;
            Ok(Some((source, chunks)))
        };
        let chunk_bytes = raw::layout(array).decode_unit(&object_shape(array));
        let at_once = if array.location().is_remote() { usize::MAX } else { most_open_shards() };
        let tasks = copying.tasks.within(copying.memory_for_bytes() / 4).at_most(at_once);
        let gathered = tasks.map(&wanted, |_| chunk_bytes, gather)?;
        let mut gathered = Vec::from_iter(gathered.into_iter().flatten());
        let mut chunks = Vec::new();
        for (number, (_, own)) in gathered.iter_mut().enumerate() {
            for (chunk, mut piece) in own.drain(..) {
                if let Piece::Kept { source: source @ 0, .. } = &mut piece {
                    *source = number;
                }
                chunks.push((chunk, piece));
            }
        }
        let objects = Vec::from_iter(gathered.iter().map(|(source, _)| self.pinned(source)));
        self.store(object, chunks, Sources { objects: &objects, spill: Some(spill) })
    }

    fn pinned<'s>(&'s self, source: &'s Source) -> Pinned<'s> {
        let location = self.copy.source.location();
        let size = source.whole.size();
        Pinned { location, key: &source.key, version: source.version.as_ref(), size }
    }

    fn move_to_spill(
        self,
        source: &Source,
        chunks: Vec<Chunk>,
        spill: &Spill,
    ) -> Result<Vec<Chunk>> {
        let mut moved = Vec::new();
        let mut chunks = chunks.into_iter().peekable();
        while chunks.peek().is_some() {
            let mut size = 0;
            let batch = std::iter::from_fn(|| {
                let chunk = chunks.next_if(|_| size < MEMORY_OF_AN_UPLOAD / 8)?;
                size += chunk.1.size();
                Some(chunk)
            });
            let (coordinates, pieces): (Vec<_>, _) = batch.unzip();
            let fetched = raw::fetch_pieces(self.pinned(source), pieces)?;
            for (chunk, bytes) in coordinates.into_iter().zip(fetched) {
                moved.push((chunk, spill.keep(bytes)?));
            }
        }
        Ok(moved)
    }

    fn fetch_whole(self, object: &Coordinates) -> Result<Option<Source>> {
        let array = self.copy.source;
        let Some(fetched) = raw::get_intact_object(array, object)? else { return Ok(None) };
        let parse_index = || {
            let step = raw::layout(array).index_step(&array.grid().chunk(object).shape)?;
            let (size, range) = (fetched.size, step.need().within(fetched.size));
            let bytes = &fetched.bytes[range.start as usize..range.end as usize];
            let index = step.parse_index(bytes, size)?;
            Ok(Arc::new(OpenShard { version: None, may_change_unseen: false, size, index }))
        };
        let shard = raw::layout(array).is_bare_shard().then(parse_index).transpose();
        let shard = shard.map_err(|cause| damaged(array, object, cause))?;
        Ok(Some(self.source(object, Piece::New(fetched.bytes), shard)))
    }

    /// Fetches a shard's index, or all of a plain chunk.
    fn open(self, object: &Coordinates) -> Result<Option<Source>> {
        let array = self.copy.source;
        if !raw::layout(array).is_bare_shard() {
            return self.fetch_whole(object);
        }
        let shard = match raw::cached_shard(array, object) {
            Some(shard) => Some(shard),
            None => raw::open_shard(array, object)?,
        };
        let whole = |shard: &OpenShard| Piece::Kept { source: 0, range: 0..shard.size };
        Ok(shard.map(|shard| self.source(object, whole(&shard), Some(shard))))
    }

    fn source(self, object: &Coordinates, whole: Piece, shard: Option<Arc<OpenShard>>) -> Source {
        let key = raw::object_key(self.copy.source, object);
        let version = shard.as_ref().and_then(|shard| shard.version.clone());
        Source { object: object.clone(), key, whole, version, shard }
    }

    /// The stored chunks of `source` that lie in `region`.
    fn chunks_of(self, source: &Source, region: &Bounds) -> Result<Vec<Chunk>> {
        let object = &source.object;
        let Some(shard) = &source.shard else {
            return Ok(vec![(object.clone(), source.whole.clone())]);
        };
        let own = self.copy.source.grid().bounds_of(object);
        let shared = own
            .iter()
            .zip(region)
            .map(|(own, other)| own.start.max(other.start)..own.end.min(other.end));
        let mut chunks = Vec::new();
        for chunk in self.chunks.chunks_in(shared)? {
            let entry = shard.index.get(&self.within(&own, &chunk.coordinates));
            let Some(range) = entry.map_err(|cause| damaged(self.copy.source, object, cause))?
            else {
                continue;
            };
            let mut rest = source.whole.clone();
            rest.split_to(range.start);
            chunks.push((chunk.coordinates, rest.split_to(range.end - range.start)));
        }
        Ok(chunks)
    }

    /// The coordinates of `chunk` among the inner chunks of `shard`.
    fn within(self, shard: &Bounds, chunk: &Coordinates) -> Coordinates {
        let axes = shard.iter().zip(self.chunks.dimensions()).zip(chunk);
        axes.map(|((range, axis), at)| at - axis.chunk_at(range.start)).collect()
    }

    fn store(self, object: &Coordinates, chunks: Vec<Chunk>, sources: Sources<'_>) -> Result<()> {
        let target = self.copy.target;
        let pieces =
            self.lay_out(object, chunks).map_err(|cause| damaged(target, object, cause))?;
        if pieces.is_empty() {
            return Ok(());
        }
        raw::store_pieces(target.location(), &raw::object_key(target, object), pieces, sources)?;
        self.copy.note_stored([object.clone()])
    }

    fn lay_out(self, object: &Coordinates, chunks: Vec<Chunk>) -> Result<Vec<Piece>, shard::Error> {
        let (layout, grid) = (raw::layout(self.copy.target), self.copy.target.grid());
        if !layout.is_bare_shard() {
            return Ok(chunks.into_iter().map(|(_, piece)| piece).collect());
        }
        let bounds = grid.bounds_of(object);
        let mut draft = Draft::new(layout, &grid.chunk(object).shape, None)?;
        for (chunk, piece) in chunks {
            if piece.size() == 0 {
                let problem = format!("chunk {chunk:?} of the source has no bytes");
                return Err(shard::Error::Invalid(problem));
            }
            draft.insert(&self.within(&bounds, &chunk), piece)?;
        }
        Ok(if let Outcome::Stored(pieces) = draft.into_pieces()? { pieces } else { Vec::new() })
    }
}
