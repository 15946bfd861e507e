//! Changes an array's shape. The data is right before the shape announces it.

use std::ops::Range;
use std::sync::Arc;

use zarr_index::{Index, Part, Selection};
use zarr_meta::OddPart;
use zarr_store::{Condition, Lock};

use super::edges::Beyond;
use super::object::{Object, Writer};
use super::{for_each_key, for_each_object, stored};
use crate::state::State;
use crate::threads::Scoped;
use crate::{Array, Error, Input, Result};

/// The sole right to change an array's shape, where the store has locks.
pub(super) struct Turn {
    /// The array as it is stored now.
    pub before: Arc<State>,
    pub workers: Scoped,
    _lock: Option<Lock>,
}

impl Turn {
    pub fn take(state: &Arc<State>) -> Result<Self> {
        let location = &state.location;
        location.check_writable()?;
        if !location.store().capabilities().conditional_put && !location.options().single_writer {
            return Err(Error::UnsafeUpdate { key: location.key(state.document_name()) });
        }
        let lock = location.store().lock(&state.resize_lock())?;
        let before = state.current()?;
        before.check_rewritable()?;
        Ok(Self { before, workers: Scoped::new(location.options().threads.count()), _lock: lock })
    }

    /// Stores the shape and edges of `after`, keeping attributes that were changed meanwhile.
    pub fn announce(&self, after: &State) -> Result<Arc<State>> {
        let before = &self.before.metadata;
        after.modify(|stored| {
            if (&stored.shape, &stored.grid) != (&before.shape, &before.grid) {
                return Err(after.stale("was resized at the same time, by another writer or by a request of ours whose answer was lost, so check its shape and its last cells"));
            }
            (stored.shape, stored.grid) = (after.metadata.shape.clone(), after.metadata.grid.clone());
            crate::remembered::carry_change(before, &after.metadata, stored);
            Ok(())
        })
    }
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
        let turn = Turn::take(&self.state)?;
        let before = &turn.before;
        let after =
            Arc::new(before.successor(
                self.reshaped(&before.metadata, shape.as_ref(), Beyond::OneEdge)?,
                None,
            )?);
        clear_exposed(&turn, &after)?;
        self.state = turn.announce(&after)?;

        let mut outside = stored::beyond(before, shape.as_ref())?;
        outside.retain(|chunk| after.grid.chunk(chunk).visible.contains(&0));
        let location = self.location();
        for_each_key(location, outside.len(), |nth| {
            Ok(location.store().delete(&before.key(&outside[nth]), Condition::Always)?)
        })
    }

    /// Adds `values` at the end of `axis`, and returns where along it they went. They are whole
    /// frames: a flat list of them, or anything with the array's shape on the other axes.
    ///
    /// The end is the stored one, not this handle's. In a store with locks, appends from several
    /// threads or processes follow one another.
    pub fn append(&mut self, axis: usize, values: impl Input) -> Result<Range<u64>> {
        self.check_axis(axis)?;
        let turn = Turn::take(&self.state)?;
        let before = &turn.before.metadata;
        if before.shape.len() != self.shape().len() {
            return Err(self.state.stale("has been replaced"));
        }
        let (view, length) = values.as_view(&before.data_type)?.for_append(&before.shape, axis)?;
        let (start, mut shape) = (before.shape[axis], before.shape.clone());
        shape[axis] = start
            .checked_add(length)
            .ok_or_else(|| Error::Invalid("the axis would be longer than 2^64-1".into()))?;

        let after =
            Arc::new(turn.before.successor(self.reshaped(before, &shape, Beyond::OneEdge)?, None)?);
        let part = view.pair(slab(axis, start..shape[axis]).resolve(&after.grid)?)?;
        Writer { state: &after, workers: &turn.workers, appended: Some((axis, start)) }
            .write(&part, view.cells())?;
        self.state = turn.announce(&after)?;
        Ok(start..shape[axis])
    }
}

/// A shrink or a crashed append leaves values past the end. They go before the end moves.
fn clear_exposed(turn: &Turn, after: &Arc<State>) -> Result<()> {
    let (location, old_shape) = (&after.location, turn.before.grid.shape());
    if after.grid.shape().iter().zip(old_shape).any(|(new, old)| new > old) {
        after.require(OddPart::FillValue)?;
    }
    let chunks = stored::beyond(after, old_shape)?;
    let writer = Writer { state: after, workers: &turn.workers, appended: None };
    let size =
        chunks.first().map_or(0, |chunk| after.layout.decoded_size(&after.grid.chunk(chunk).shape));
    for_each_object(location, &turn.workers, chunks.len(), size, |nth| {
        let object = Object::at(after, chunks[nth].clone());
        let spec = &object.spec;
        if spec.origin.iter().zip(old_shape).any(|(origin, old)| origin >= old) {
            return Ok(location.store().delete(&object.key, Condition::Always)?);
        }
        for (axis, old) in old_shape.iter().enumerate() {
            let mut exposed: Vec<Range<u64>> =
                spec.visible.iter().map(|&length| 0..length).collect();
            exposed[axis].start = old - spec.origin[axis];
            if !exposed[axis].is_empty() {
                writer.clear_object(&object, &Part::uniform(exposed))?;
            }
        }
        Ok(())
    })
}
