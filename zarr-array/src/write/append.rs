//! Adds frames at the end of an axis.

use std::cell::Cell;
use std::ops::Range;

use zarr_index::{Index, Selection};
use zarr_meta::{ArrayMetadata, OddPart};

use super::Writer;
use super::edges::Beyond;
use super::reshape::{Reshaping, Step};
use crate::driver::{self, Io};
use crate::state::State;
use crate::{Array, Error, Input, Result, Staleness, ValuesRef};

pub(super) fn longer_by(length: u64, more: u64) -> Result<u64> {
    length
        .checked_add(more)
        .ok_or_else(|| Error::Limit("the axis would be longer than 2^64-1".into()))
}

/// All of the other axes, and `range` along `axis`.
pub(super) fn slab(axis: usize, range: Range<u64>) -> Selection {
    Selection::axes(std::iter::repeat_n(Index::from(..), axis).chain([range.into()]))
}

impl Array {
    /// Adds `values` at the end of `axis`, and returns where along it they went. They are whole
    /// frames: a flat list of them, or anything with the array's shape on the other axes.
    ///
    /// The end is the stored one, not this handle's. Appends from several threads or processes
    /// follow one another. After an error nothing is appended, unless that is
    /// [`Error::InDoubt`] or [`Error::Cancelled`].
    ///
    /// It fails if there is no such axis, the values have another type or are not whole frames, or
    /// the axis cannot grow by its [dimension](Self::remembered_dimension). Otherwise it fails as
    /// [`write`](Self::write) does.
    pub fn append(&mut self, axis: usize, values: impl Input) -> Result<Range<u64>> {
        self.append_frames(axis, &values)
    }

    fn append_frames(&mut self, axis: usize, values: &dyn Input) -> Result<Range<u64>> {
        self.check_axis(axis)?;
        let (start, added) = Default::default();
        let append = Append { handle: self.clone(), axis, values, start, added };
        let outcome =
            driver::run(append.handle.location(), async |io| self.reshape(io, &append).await);
        let added = append.added.take();
        added.ok_or_else(|| outcome.expect_err("an append that succeeds is committed"))
    }
}

struct Append<'a> {
    /// As it was before the call.
    handle: Array,
    axis: usize,
    values: &'a dyn Input,
    /// Where the frames go in the latest try.
    start: Cell<u64>,
    /// Where they are, once that is certain.
    added: Cell<Option<Range<u64>>>,
}

impl Append<'_> {
    /// The values in the shape of their place, and their length along the axis.
    fn frames(&self, before: &ArrayMetadata) -> Result<(ValuesRef<'_>, u64)> {
        if before.shape.len() != self.handle.shape().len() {
            return Err(self.handle.state.stale(Staleness::Replaced));
        }
        Ok(self.values.as_view(&before.data_type)?.for_append(&before.shape, self.axis)?)
    }
}

impl Reshaping for Append<'_> {
    fn target(&self, before: &State) -> Result<ArrayMetadata> {
        let (_, length) = self.frames(&before.metadata)?;
        before.require(OddPart::Encoder)?;
        self.handle.state.check_meaning(before)?;
        let mut shape = before.metadata.shape.clone();
        self.start.set(shape[self.axis]);
        shape[self.axis] = longer_by(shape[self.axis], length)?;
        self.handle.reshaped(&before.metadata, &shape, Beyond::OneEdge)
    }

    fn appends_along(&self) -> Option<usize> {
        Some(self.axis)
    }

    fn committed(&self, stored: &State) {
        self.added.set(Some(self.start.get()..stored.metadata.shape[self.axis]));
    }

    async fn prepare(&self, io: Io<'_>, step: &Step<'_>) -> Result<()> {
        let after = &step.after;
        self.handle.state.check_v2_packing(io).await?;
        let (view, length) = self.frames(&step.before.metadata)?;
        let start = self.start.get();
        let part = view.pair(slab(self.axis, start..start + length).resolve(&after.grid)?)?;
        let appended = Some((self.axis, start));
        let writer = Writer { appended, lease: step.lease, ..Writer::new(after) };
        writer.write(io, &part, view.cells(), after.expect(io, &part)).await?;
        let objects = part.split(after.grid.dimensions())?;
        io.sync(&after.location, (0..objects.len()).map(|nth| after.key(&objects.chunk(nth)))).await
    }
}
