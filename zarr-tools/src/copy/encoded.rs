//! Decides whether chunks must be decoded, and moves whole objects that need not be.

use zarr_array::grid::Coordinates;
use zarr_array::grid::order::unravel;
use zarr_array::meta::peel;
use zarr_array::meta::{CodecSpec, Edges, Encoding};
use zarr_array::raw::{self, MEMORY_OF_AN_UPLOAD, Pinned, Sources};
use zarr_array::shard::Piece;
use zarr_array::store::{ByteRange, Fetched};
use zarr_array::values::element_count;
use zarr_array::{Array, Location, Result};

use zarr_view::View;

use super::{ArrayCopy, keeps_absent};
use crate::blocks::object_shape;
use crate::bytes_of;
use crate::contents::{Stored, size_in};
use crate::sparse::chunks_around;

/// A view with more objects is not searched for whether they are all stored ones.
const MOST_MOVED: u64 = 1 << 20;

/// So many objects of one array on a server are asked for together, since they may be neighbours in a file.
const MOST_TOGETHER: u64 = 16;

/// Where an object is in its source, and where it goes in the target.
type Move = (Coordinates, Coordinates);

/// The way that an array's chunks take.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// Each object is copied as it is.
    Same,
    /// Each is an object of one of a view's arrays, and gets another key.
    Moved,
    /// Chunks go into, out of or between shards as the bytes that they are.
    Regroup,
    /// They are decoded and encoded.
    Values,
}

impl Route {
    /// `values` are what is copied of `source`.
    pub fn between(source: &Array, values: &View, target: &Array) -> Result<Self> {
        let from = source.metadata();
        let to = target.metadata();
        Ok(if !keeps_absent(source, target) {
            Self::Values
        } else if values.as_stored().is_none() || source.location().computed().is_some() {
            if is_made_of_objects(values, target)? { Self::Moved } else { Self::Values }
        } else if from.encoding == to.encoding && from.grid.axes == to.grid.axes {
            Self::Same
        } else if chunk_format(source).is_some_and(|format| Some(format) == chunk_format(target)) {
            Self::Regroup
        } else {
            Self::Values
        })
    }
}

/// Whether each object of `target` is one that is stored already, bytes and all.
fn is_made_of_objects(values: &View, target: &Array) -> Result<bool> {
    if element_count(&target.grid().chunk_counts()) > MOST_MOVED {
        return Ok(false);
    }
    for object in target.grid().chunks() {
        let Some((array, at)) = values.stored_object(&object.bounds)? else { return Ok(false) };
        if array.metadata().encoding != target.metadata().encoding
            || array.grid().chunk(&at).shape != target.grid().chunk(&object.coordinates).shape
            || !keeps_absent(array, target)
            || array.location().options().require_chunks
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The shape and the codecs of an array's chunks, if they are regular and at most one level deep.
pub(super) fn chunk_format(array: &Array) -> Option<(Vec<u64>, Vec<CodecSpec>)> {
    let Encoding::V3 { codecs } = &array.metadata().encoding else { return None };
    let (mut levels, codecs) = peel(codecs);
    let fixed = |edges: &Edges| if let Edges::Fixed(size) = edges { Some(*size) } else { None };
    let shape = levels.pop().or_else(|| array.metadata().grid.axes.iter().map(fixed).collect())?;
    levels.is_empty().then_some((shape, codecs))
}

impl ArrayCopy<'_> {
    /// How many objects the source may have.
    pub(super) fn candidates(self) -> usize {
        let possible = || element_count(&self.source.grid().chunk_counts());
        self.stored.map_or_else(|| usize::try_from(possible()).unwrap_or(usize::MAX), <[_]>::len)
    }

    /// One of those. Without a listing, its size is a guess.
    pub(super) fn candidate(self, nth: usize) -> Stored {
        if let Some(stored) = self.stored {
            return stored[nth].clone();
        }
        let chunk = unravel(nth as u64, &self.source.grid().chunk_counts());
        (chunk, bytes_of(self.source, &object_shape(self.source)))
    }

    pub(super) fn copy_objects(self) -> Result<()> {
        let objects = (0..self.candidates()).map(|nth| self.candidate(nth));
        let copy = self.counted(self.candidates() as u64, |(object, size): Stored| {
            self.copy_some(self.source, size, vec![(object.clone(), object)])
        });
        let needs = |(_, size): &Stored| MEMORY_OF_AN_UPLOAD.min(*size);
        self.copying.tasks_for_bytes().for_each(objects, needs, copy)
    }

    pub(super) fn move_objects(self) -> Result<()> {
        let grid = self.target.grid();
        let whole = || vec![grid.shape().iter().map(|&length| 0..length).collect()];
        let size = bytes_of(self.target, &object_shape(self.target));
        let together = (MEMORY_OF_AN_UPLOAD / 4 / size.max(1)).min(MOST_TOGETHER) as usize;
        let mut runs = Vec::<(&Array, Vec<Move>)>::new();
        for object in chunks_around(grid, &self.occupied()?.unwrap_or_else(whole), true)? {
            let found = self.values.stored_object(&grid.bounds_of(&object))?;
            let (array, at) = found.expect("the route was chosen for that");
            match runs.last_mut() {
                Some((last, moves))
                    if std::ptr::eq(*last, array)
                        && array.location().is_remote()
                        && moves.len() < together =>
                {
                    moves.push((at, object));
                }
                _ => runs.push((array, vec![(at, object)])),
            }
        }
        let copy =
            self.counted(runs.len() as u64, |(array, moves)| self.copy_some(array, size, moves));
        self.copying.tasks_for_bytes().for_each(
            runs,
            |(_, moves)| MEMORY_OF_AN_UPLOAD.min(size.saturating_mul(moves.len() as u64)),
            copy,
        )?;
        // An object that is gone with its array must not count as absent.
        self.values.occupied(|array, _| raw::check_current(array).map(|()| Vec::new())).map(drop)
    }

    /// Copies objects of `source` that have about `size` bytes each.
    fn copy_some(self, source: &Array, size: u64, mut moves: Vec<Move>) -> Result<()> {
        moves.retain(|(_, chunk)| size_in(self.done, chunk).is_none());
        let [from, to] = [source, self.target].map(Array::location);
        // Between files, the kernel copies what is not fetched here.
        let of_a_request =
            from.options().network.max_request_size.clamp(1, MEMORY_OF_AN_UPLOAD / 4);
        let most = if from.is_remote() { of_a_request } else { 256 << 10 };
        let range = if size <= most { ByteRange::ALL } else { ByteRange::Span(0..most) };
        let objects = Vec::from_iter(moves.iter().map(|(at, _)| &at[..]));
        let starts = raw::get_objects(source, &objects, range)?;
        let store = |((at, chunk), start): (Move, Option<Fetched>)| {
            let Some(start) = start else { return Ok(()) };
            let (old_key, new_key) =
                (raw::object_key(source, &at), raw::object_key(self.target, &chunk));
            copy_object((from, &old_key), &start, (to, &new_key))?;
            drop(start);
            self.note_stored([chunk])
        };
        moves.into_iter().zip(starts).try_for_each(store)
    }
}

/// Copies the object whose `start` has been fetched.
pub(super) fn copy_object(
    (source, source_key): (&Location, &str),
    start: &Fetched,
    (target, target_key): (&Location, &str),
) -> Result<()> {
    let rest = start.bytes.len() as u64..start.size;
    let mut pieces = vec![Piece::New(start.bytes.clone())];
    if !rest.is_empty() {
        pieces.push(Piece::Kept { source: 0, range: rest });
    }
    let sources = Sources { objects: &[Pinned::of(source, source_key, start)], spill: None };
    raw::store_pieces(target, target_key, pieces, sources)
}
