//! Decides whether chunks must be decoded, and moves whole objects that need not be.

use zarr_array::grid::order::unravel;
use zarr_array::index::Resolved;
use zarr_array::meta::peel;
use zarr_array::meta::{CodecSpec, Edges, Encoding};
use zarr_array::raw::{self, MEMORY_OF_AN_UPLOAD, Pinned, Sources};
use zarr_array::shard::Piece;
use zarr_array::store::{ByteRange, Fetched};
use zarr_array::values::element_count;
use zarr_array::{Array, Location, Result};

use super::ArrayCopy;
use crate::blocks::object_shape;
use crate::bytes_of;
use crate::contents::{Stored, size_in};

/// The way that an array's chunks take.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// Each object is copied as it is.
    Same,
    /// Chunks go into, out of or between shards as the bytes that they are.
    Regroup,
    /// They are decoded and encoded.
    Values,
}

impl Route {
    pub fn between(source: &Array, target: &Array, window: Option<&Resolved>) -> Self {
        let from = source.metadata();
        let to = target.metadata();
        if window.is_some() || !super::keeps_absent(source, target) {
            Self::Values
        } else if from.encoding == to.encoding && from.grid.axes == to.grid.axes {
            Self::Same
        } else if chunk_format(source).is_some_and(|format| Some(format) == chunk_format(target)) {
            Self::Regroup
        } else {
            Self::Values
        }
    }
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
        let copy = self.counted(self.candidates() as u64, |object| self.copy_one(object));
        let needs = |(_, size): &Stored| MEMORY_OF_AN_UPLOAD.min(*size);
        self.copying.tasks_for_bytes().for_each(objects, needs, copy)
    }

    fn copy_one(self, (chunk, size): Stored) -> Result<()> {
        if size_in(self.done, &chunk).is_some() {
            return Ok(());
        }
        let [from, to] = [self.source, self.target].map(Array::location);
        // Between files, the kernel copies what is not fetched here.
        let most = if from.is_remote() { MEMORY_OF_AN_UPLOAD / 4 } else { 256 << 10 };
        let range = if size <= most { ByteRange::ALL } else { ByteRange::Span(0..most) };
        let Some(start) = raw::get_object(self.source, &chunk, range)? else { return Ok(()) };
        let [old_key, new_key] = [self.source, self.target].map(|it| raw::object_key(it, &chunk));
        copy_object((from, &old_key), &start, (to, &new_key))?;
        drop(start);
        self.note_stored([chunk])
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
