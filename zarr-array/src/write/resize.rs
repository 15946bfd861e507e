//! Changes an array's shape. The data is right before the shape announces it.

use std::ops::Range;
use std::sync::Arc;

use zarr_index::{Index, Part, Selection};
use zarr_meta::{ArrayMetadata, OddPart};
use zarr_store::{Condition, Lock};

use super::decision::{Action, Guard};
use super::edges::Beyond;
use super::object::{Change, Edit};
use super::{Writer, stored};
use crate::driver::{self, Io, Scoped, Tasks};
use crate::object::Object;
use crate::state::State;
use crate::{Array, Error, Input, Result, View, remembered};

/// The sole right to change an array's shape, where the store has locks.
pub(super) struct ShapeLock {
    /// The array as it is stored now.
    pub before: Arc<State>,
    held: Option<(Lock, Scoped)>,
}

impl ShapeLock {
    pub async fn take(io: Io<'_>, state: &Arc<State>) -> Result<Self> {
        let location = &state.location;
        location.check_writable()?;
        if Writer::new(state).guard() == Guard::Nothing {
            return Err(Error::UnsafeUpdate { key: location.key(state.document_name()) });
        }
        let lock = io.lock(location, &state.resize_lock()).await?;
        let before = state.current(io).await?;
        before.check_rewritable()?;
        Ok(Self {
            before,
            held: lock.map(|lock| (lock, Scoped::new(location.options().threads.count()))),
        })
    }

    /// For the work that is done while this is held.
    pub fn io<'a>(&'a self, io: Io<'a>) -> Io<'a> {
        self.held.as_ref().map_or(io, |(_, threads)| io.under_lock(threads))
    }

    /// Stores the shape and edges of `after`, keeping attributes that were changed meanwhile.
    pub async fn announce(&self, io: Io<'_>, after: &State) -> Result<Arc<State>> {
        let before = &self.before.metadata;
        let change = |stored: &mut ArrayMetadata| {
            if stored.shape != before.shape || stored.grid != before.grid {
                return Err(after.stale(
                    "was resized at the same time, by another writer or by a request of ours whose \
                     answer was lost, so check its shape and its last cells",
                ));
            }
            stored.shape = after.metadata.shape.clone();
            stored.grid = after.metadata.grid.clone();
            remembered::carry_change(before, &after.metadata, stored);
            Ok(())
        };
        after.modify(io, change).await
    }
}

pub(super) fn longer_by(length: u64, more: u64) -> Result<u64> {
    length
        .checked_add(more)
        .ok_or_else(|| Error::Invalid("the axis would be longer than 2^64-1".into()))
}

/// All of the other axes, and `range` along `axis`.
pub(super) fn slab(axis: usize, range: Range<u64>) -> Selection {
    Selection::axes(std::iter::repeat_n(Index::from(..), axis).chain([range.into()]))
}

impl Array {
    /// Changes the shape. Cells that this exposes read as the fill value, and stored objects that
    /// end up wholly outside are deleted.
    ///
    /// Past its last edge a rectilinear axis gains one edge for all of the difference, rounded up
    /// to whole inner chunks, unless a dimension is [attached](Self::attach) or edges were
    /// [added](Self::add_edges).
    pub fn resize(&mut self, shape: impl AsRef<[u64]>) -> Result<()> {
        let location = self.location().clone();
        driver::run(&location, async |io| self.resize_to(io, shape.as_ref()).await)
    }

    async fn resize_to(&mut self, io: Io<'_>, shape: &[u64]) -> Result<()> {
        let lock = ShapeLock::take(io, &self.state).await?;
        let io = lock.io(io);
        let before = &lock.before;
        let after = Arc::new(
            before.successor(self.reshaped(&before.metadata, shape, Beyond::OneEdge)?, None)?,
        );
        clear_exposed(io, before.grid.shape(), &after).await?;
        self.state = lock.announce(io, &after).await?;

        let mut outside = stored::beyond(io, before, shape).await?;
        outside.retain(|chunk| after.grid.chunk(chunk).visible.contains(&0));
        let outside = &outside;
        io.for_each(Tasks::of_requests(outside.len()), |io, nth| async move {
            io.delete(&before.location, &before.key(&outside[nth]), Condition::Always).await
        })
        .await
    }

    /// Adds `values` at the end of `axis`, and returns where along it they went. They are whole
    /// frames: a flat list of them, or anything with the array's shape on the other axes.
    ///
    /// The end is the stored one, not this handle's. In a store with locks, appends from several
    /// threads or processes follow one another.
    pub fn append(&mut self, axis: usize, values: impl Input) -> Result<Range<u64>> {
        self.check_axis(axis)?;
        let location = self.location().clone();
        driver::run(&location, async |io| {
            let lock = ShapeLock::take(io, &self.state).await?;
            let view = values.as_view(&lock.before.metadata.data_type)?;
            self.append_view(lock.io(io), &lock, axis, view).await
        })
    }

    async fn append_view(
        &mut self,
        io: Io<'_>,
        lock: &ShapeLock,
        axis: usize,
        view: View<'_>,
    ) -> Result<Range<u64>> {
        let before = &lock.before.metadata;
        if before.shape.len() != self.shape().len() {
            return Err(self.state.stale("has been replaced"));
        }
        let (view, length) = view.for_append(&before.shape, axis)?;
        let added = before.shape[axis]..longer_by(before.shape[axis], length)?;
        let mut shape = before.shape.clone();
        shape[axis] = added.end;

        let after =
            Arc::new(lock.before.successor(self.reshaped(before, &shape, Beyond::OneEdge)?, None)?);
        let part = view.pair(slab(axis, added.clone()).resolve(&after.grid)?)?;
        let writer = Writer { state: &after, appended: Some((axis, added.start)) };
        writer.write(io, &part, view.cells(), after.expect(io, &part)).await?;
        self.state = lock.announce(io, &after).await?;
        Ok(added)
    }
}

/// A shrink or a crashed append leaves values past the end. They go before the end moves.
async fn clear_exposed(io: Io<'_>, old_shape: &[u64], after: &Arc<State>) -> Result<()> {
    if after.grid.shape().iter().zip(old_shape).any(|(new, old)| new > old) {
        after.require(OddPart::FillValue)?;
    }
    let chunks = stored::beyond(io, after, old_shape).await?;
    let Some(first) = chunks.first() else { return Ok(()) };
    let tasks = Writer::new(after).tasks(chunks.len(), &after.grid.chunk(first).shape);
    io.for_each(tasks, |io, nth| {
        clear_object(io, old_shape, after, Object::at(after, chunks[nth].clone()))
    })
    .await
}

async fn clear_object(
    io: Io<'_>,
    old_shape: &[u64],
    state: &Arc<State>,
    object: Object,
) -> Result<()> {
    let spec = &object.spec;
    if spec.origin.iter().zip(old_shape).any(|(origin, old)| origin >= old) {
        return io.delete(&state.location, &object.key, Condition::Always).await;
    }
    for (axis, old) in old_shape.iter().enumerate() {
        let mut exposed: Vec<Range<u64>> = spec.visible.iter().map(|&length| 0..length).collect();
        exposed[axis].start = old - spec.origin[axis];
        if !exposed[axis].is_empty() {
            let part = &Part::uniform(exposed);
            let change = Change { state, object: &object, part, edit: Edit::Clear, spill: None };
            change.carry_out(io, Action::Merge, None).await?;
        }
    }
    Ok(())
}
