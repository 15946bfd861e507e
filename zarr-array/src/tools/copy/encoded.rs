//! Decides whether chunks must be decoded, and moves whole objects that need not be.

use zarr_grid::order::unravel;
use zarr_index::Resolved;
use zarr_meta::{CodecSpec, Edges, Encoding};
use zarr_store::ByteRange;

use super::Job;
use crate::builder::peel;
use crate::driver::{Io, Tasks};
use crate::tools::blocks::object_shape;
use crate::tools::contents::{Stored, size_in};
use crate::transfer::{MEMORY_OF_AN_UPLOAD, copy_object};
use crate::values::element_count;
use crate::{Array, Result};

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

impl Job<'_> {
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
        (chunk, self.source.state.layout.decoded_size(&object_shape(self.source)))
    }

    pub(super) async fn copy_objects(self, io: Io<'_>) -> Result<()> {
        let sized =
            if self.stored.is_some() { self.candidates() } else { self.candidates().min(1) };
        let largest = (0..sized).map(|nth| self.candidate(nth).1).max().unwrap_or(0);
        let tasks = Tasks::new(self.candidates(), largest.saturating_add(32 << 10))
            .within(self.copying.memory_for_bytes(), largest.min(MEMORY_OF_AN_UPLOAD))
            .worth(self.worth);
        io.for_each(tasks, |io, nth| self.copy_one(io, self.candidate(nth))).await
    }

    async fn copy_one(self, io: Io<'_>, (chunk, size): Stored) -> Result<()> {
        if size_in(self.done, &chunk).is_some() {
            return Ok(());
        }
        let from = &self.source.state;
        let to = &self.target.state;
        let key = from.key(&chunk);
        let file = io.room_for_files(&from.location, 1).await;
        let room = io.room_to_store(&to.location, size.min(MEMORY_OF_AN_UPLOAD)).await;
        // Between files, the kernel copies what is not fetched here.
        let most = if from.location.is_remote() { MEMORY_OF_AN_UPLOAD / 4 } else { 256 << 10 };
        let range = if size <= most { ByteRange::ALL } else { ByteRange::Span(0..most) };
        let Some(start) = from.fetch_start(io, &key, range).await? else { return Ok(()) };
        copy_object(io, (&from.location, &key), &start, (&to.location, &to.key(&chunk))).await?;
        drop((start, room, file));
        self.note_stored(io, [chunk]).await
    }
}
