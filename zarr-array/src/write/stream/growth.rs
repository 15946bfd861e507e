//! Stores rows of shards and grows the shape over them, if the array is still as the stream left it.

use std::collections::BTreeSet;

use zarr_grid::Coordinates;
use zarr_index::Split;
use zarr_meta::ArrayMetadata;

use super::order::origin;
use super::shard_row::{RowWrite, ShardRow};
use super::storer::Storer;
use crate::coordination::Coordination;
use crate::driver::{Io, Scoped, Tasks};
use crate::state::State;
use crate::write::Writer;
use crate::write::append::slab;
use crate::write::decision::Action;
use crate::write::edges::Beyond;
use crate::write::reshape::{Reshaping, Step};
use crate::write::resize::clear_exposed;
use crate::{Result, Staleness};

pub(super) struct Growth<'a> {
    pub storer: &'a Storer,
    pub rows: &'a [ShardRow],
    /// The number that follows the last frame of `rows`.
    pub position: u64,
    /// Whether every frame before that is then stored. If not, rows past the end wait there for the
    /// other rows of their steps.
    pub is_whole: bool,
}

impl Reshaping for Growth<'_> {
    fn target(&self, stored: &State) -> Result<ArrayMetadata> {
        let Storer { array, order, .. } = self.storer;
        let (ours, theirs) = (array.metadata(), &stored.metadata);
        if !array.metadata().encodes_like(&stored.metadata)
            || ours.shape != theirs.shape
            || ours.grid != theirs.grid
        {
            return Err(array.state.stale(Staleness::ResizedDuringStream));
        }
        let mut shape = ours.shape.clone();
        shape[order.axis()] = order.length_with(self.position).max(shape[order.axis()]);
        array.reshaped(ours, &shape, Beyond::RepeatLast)
    }

    fn appends_along(&self) -> Option<usize> {
        Some(self.storer.order.axis())
    }

    fn announces(&self) -> bool {
        let Storer { array, order, .. } = self.storer;
        // A transaction takes only objects within the shape, and nobody else sees it yet.
        let may_grow = self.is_whole || !Coordination::of(array.location()).shows_unfinished_work();
        may_grow && order.length_with(self.position) > array.shape()[order.axis()]
    }

    fn updates_copies(&self) -> bool {
        false
    }

    async fn prepare(&self, io: Io<'_>, step: &Step<'_>) -> Result<()> {
        let Storer { order, claim, recorder, .. } = self.storer;
        let Step { before, after, .. } = step;
        claim.confirm(io).await?;
        let mut recorder = recorder.lock().await;
        recorder.will_write(io, before, self.position).await?;

        let writes = self.rows.iter().map(|row| row.plan(order, before, after));
        let writes = &writes.collect::<Result<Vec<_>>>()?;
        if self.announces() && !self.position.is_multiple_of(order.per_step) {
            recorder.has_written(after, &self.clear_missing_frames(io, step, writes).await?);
        }
        if let Some(objects) = writes.first().map(|it| &it.objects).filter(|it| !it.is_empty()) {
            let count = objects.len();
            let shape = after.grid.chunk(&objects.chunk(0)).shape;
            let tasks = Writer::new(after).tasks(writes.len() * count, &shape);
            // In the pool, shards that are mostly encoded would wait behind the chunks of the next.
            let threads = Scoped::new(after.location.options().threads.count());
            let is_begun = self.rows.iter().any(ShardRow::has_encoded_chunks);
            let io = if is_begun && !io.is_remote() { io.on(&threads) } else { io };
            io.for_each(tasks, |io, nth| writes[nth / count].store(io, step, nth % count)).await?;
        }
        writes.iter().for_each(|write| recorder.has_written(after, &write.objects));
        if self.is_whole || self.announces() {
            recorder.has_reached(io, step, self.position, self.is_whole).await?;
        }
        Ok(())
    }
}

impl Growth<'_> {
    /// Where the last step lacks frames, a shrink or a crash may have left values. Returns the
    /// objects of that step.
    async fn clear_missing_frames(
        &self,
        io: Io<'_>,
        step: &Step<'_>,
        writes: &[RowWrite<'_>],
    ) -> Result<Split> {
        let (order, grid) = (&self.storer.order, &step.after.grid);
        let replaced = writes.iter().filter(|write| write.action == Action::Replace);
        let replaced = BTreeSet::from_iter(replaced.map(|write| origin(&write.row.block)));
        let last = self.position / order.per_step;
        let objects = slab(order.axis(), last..last + 1).resolve(grid)?.into_part();
        let objects = objects.split(grid.dimensions())?;
        let clear = |io, nth| {
            let chunk = objects.chunk(nth);
            let indices = Coordinates::from(&grid.chunk(&chunk).origin[order.leading.clone()]);
            let is_full = order.end_of(&order.shard_row_at(grid, &indices)) <= self.position;
            let is_right = is_full || replaced.contains(&indices);
            async move { if is_right { Ok(()) } else { clear_exposed(io, step, chunk).await } }
        };
        io.for_each(Tasks::of_requests(objects.len()), clear).await?;
        Ok(objects)
    }
}
