//! Gives an array a new shape. Values past the end go before the end moves over them.

use std::collections::BTreeSet;
use std::ops::Range;

use zarr_grid::Coordinates;
use zarr_grid::order::coordinates_in;
use zarr_index::Part;
use zarr_meta::{ArrayMetadata, OddPart};
use zarr_store::Condition;

use super::decision::Action;
use super::edges::Beyond;
use super::object::{Change, Edit};
use super::reshape::{Reshaping, Step};
use super::{Writer, stored};
use crate::driver::{self, Io, Tasks};
use crate::object::Object;
use crate::state::State;
use crate::{Array, Result};

impl Array {
    /// Changes the shape. Cells that this exposes read as the fill value, and stored objects that
    /// end up wholly outside are deleted. A bucket cannot do that safely, so there they are
    /// overwritten with the fill value, unless [`single_writer`](crate::Options::single_writer) is set.
    ///
    /// An axis gets shorter only if `shape` is below this handle's. If another writer has meanwhile
    /// grown any other axis past `shape`, it keeps that length.
    ///
    /// Past its last edge a rectilinear axis gains one edge for all of the difference, rounded up
    /// to whole inner chunks, unless a dimension is [attached](Self::attach) or edges were
    /// [added](Self::add_edges).
    ///
    /// It fails if `shape` has another number of axes, or if an axis cannot grow by its
    /// [dimension](Self::remembered_dimension) or for lack of a usable fill value. After
    /// [`InDoubt`](crate::Error::InDoubt), look at the shape before you repeat the call.
    pub fn resize<L>(&mut self, shape: impl crate::IntoShape<L>) -> Result<()> {
        self.resize_to(&shape.into_shape())
    }

    fn resize_to(&mut self, shape: &[u64]) -> Result<()> {
        let resize = Resize { handle: self.clone(), shape };
        driver::run(resize.handle.location(), async |io| self.reshape(io, &resize).await)
    }
}

struct Resize<'a> {
    /// As it was before the call.
    handle: Array,
    shape: &'a [u64],
}

impl Reshaping for Resize<'_> {
    fn target(&self, before: &State) -> Result<ArrayMetadata> {
        let mut shape = self.shape.to_vec();
        let lengths = self.handle.shape().iter().zip(&before.metadata.shape);
        for (wanted, (&seen, &stored)) in shape.iter_mut().zip(lengths) {
            if *wanted >= seen {
                *wanted = stored.max(*wanted);
            }
        }
        if shape.iter().zip(&before.metadata.shape).any(|(new, old)| new > old) {
            before.require(OddPart::FillValue)?;
        }
        self.handle.reshaped(&before.metadata, &shape, Beyond::OneEdge)
    }

    async fn prepare(&self, io: Io<'_>, step: &Step<'_>) -> Result<()> {
        let after = &step.after;
        let mut chunks = stored::beyond(io, after, step.before.grid.shape()).await?;
        chunks.extend(absent_to_fence(step));
        let chunks = &Vec::from_iter(chunks);
        let Some(first) = chunks.first() else { return Ok(()) };
        let tasks = Writer::new(after).tasks(chunks.len(), &after.grid.chunk(first).shape);
        io.for_each(tasks, |io, nth| clear_exposed(io, step, chunks[nth].clone())).await?;
        io.sync(&after.location, chunks.iter().map(|chunk| after.key(chunk))).await
    }

    async fn tidy(&self, io: Io<'_>, step: &Step<'_>) -> Result<()> {
        let Step { before, after, .. } = step;
        let can_be_blank =
            [OddPart::Encoder, OddPart::FillValue].map(|part| before.require(part).is_ok());
        if step.lease.is_some() && can_be_blank.contains(&false) {
            return Ok(());
        }
        let mut outside = stored::beyond(io, before, after.grid.shape()).await?;
        outside.retain(|chunk| after.grid.chunk(chunk).visible.contains(&0));
        let outside = &Vec::from_iter(outside);
        io.for_each(Tasks::of_requests(outside.len()), |io, nth| async move {
            discard(io, step, before, &Object::at(before, outside[nth].clone())).await
        })
        .await?;
        // A later growth finds nothing to clear, so these must not come back.
        io.sync(&before.location, outside.iter().map(|chunk| before.key(chunk))).await
    }
}

/// The objects with newly exposed cells that an appender that was taken over could still create.
fn absent_to_fence(step: &Step) -> BTreeSet<Coordinates> {
    let grid = &step.after.grid;
    let mut found = BTreeSet::new();
    let claims = step.lease.map(|lease| lease.record(|record| record.lost.clone()));
    for claimed in claims.into_iter().flatten().filter(|it| it.adds_objects).map(|it| it.objects) {
        for exposed in grid.regions_beyond(step.before.grid.shape()) {
            if claimed.len() != exposed.len() {
                continue;
            }
            let both = exposed.iter().zip(&claimed);
            let both = Vec::from_iter(both.map(|(a, b)| a.start.max(b.start)..a.end.min(b.end)));
            found.extend(coordinates_in(both));
        }
    }
    found
}

pub(super) async fn clear_exposed(io: Io<'_>, step: &Step<'_>, chunk: Coordinates) -> Result<()> {
    let state = &step.after;
    let old_shape = step.before.grid.shape();
    let object = &Object::at(state, chunk);
    let spec = &object.spec;
    if spec.origin.iter().zip(old_shape).any(|(origin, old)| origin >= old) {
        return discard(io, step, state, object).await;
    }
    for (axis, old) in old_shape.iter().enumerate() {
        let mut exposed: Vec<Range<u64>> = spec.visible.iter().map(|&length| 0..length).collect();
        exposed[axis].start = old - spec.origin[axis];
        if !exposed[axis].is_empty() {
            let part = &Part::uniform(exposed);
            let change =
                Change { lease: step.lease, ..Change::new(state, object, part, Edit::Clear) };
            change.carry_out(io, Action::Merge, None).await?;
        }
    }
    Ok(())
}

/// Makes all of an object that no reader sees read as the fill value.
async fn discard(
    io: Io<'_>,
    step: &Step<'_>,
    state: &std::sync::Arc<State>,
    object: &Object,
) -> Result<()> {
    if step.lease.is_none() {
        return io.delete(&state.location, &object.key, Condition::Always).await;
    }
    let part = &Part::whole(object.shape());
    let change = Change { lease: step.lease, ..Change::new(state, object, part, Edit::Clear) };
    change.carry_out(io, Action::Replace, None).await
}
