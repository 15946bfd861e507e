//! Encodes bands, stores their rows, and grows the array.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures_util::lock::Mutex;
use zarr_grid::Coordinates;
use zarr_meta::ArrayMetadata;

use super::band::Band;
use super::claim::Claim;
use super::order::{Order, origin};
use super::record::Recorder;
use super::row::{Ending, Row, Shares};
use crate::driver::{self, Io, Tasks};
use crate::state::State;
use crate::transfer::Spill;
use crate::write::Writer;
use crate::write::append::slab;
use crate::write::decision::Action;
use crate::write::edges::Beyond;
use crate::write::reshape::{Reshaping, Step};
use crate::write::resize::clear_exposed;
use crate::{Array, Result, Staleness, Values};

/// How long consolidated metadata may lag between flushes. A plate's is too large to follow each frame.
const COPIES_LAG: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(super) enum Job {
    Take(Band),
    /// Store all, and make the shape reach the frame before `position`.
    Flush {
        position: u64,
    },
}

/// Takes the buffers of bands that are no longer needed.
pub(super) type Recycle<'a> = &'a dyn Fn(Values);

#[derive(Debug)]
pub(super) struct Rows {
    /// As the stream has left it.
    pub array: Array,
    order: Order,
    /// By their origins.
    unfinished: BTreeMap<Coordinates, Row>,
    /// Rows that fill side by side share one.
    spill: Weak<Spill>,
    /// The bytes of encoded chunks that one keeps out of its file.
    spill_memory: u64,
    /// Whether the last rows that were stored wait for the other rows of their steps.
    is_within_steps: bool,
    claim: Claim,
    recorder: Mutex<Recorder>,
    /// Since when the array's document has differed from its consolidated copies.
    changed: Option<Instant>,
}

impl Rows {
    pub fn new(
        array: Array,
        order: Order,
        claim: Claim,
        recorder: Recorder,
        spill_memory: u64,
    ) -> Self {
        Self {
            array,
            order,
            unfinished: BTreeMap::new(),
            spill: Weak::new(),
            spill_memory,
            is_within_steps: false,
            claim,
            recorder: Mutex::new(recorder),
            changed: None,
        }
    }

    /// Jobs go together, so that thin bands still keep all threads busy.
    pub fn run(&mut self, jobs: Vec<Job>, recycle: Recycle) -> Result<()> {
        let location = self.array.location().clone();
        driver::run(&location, async |io| {
            let outcome = self.run_jobs(io, jobs, recycle).await;
            // After an error no flush will come.
            if outcome.is_err() || self.changed.is_some_and(|time| io.since(time) >= COPIES_LAG) {
                self.update_copies(io).await;
            }
            outcome
        })
    }

    async fn run_jobs(&mut self, io: Io<'_>, jobs: Vec<Job>, recycle: Recycle<'_>) -> Result<()> {
        let mut bands = Vec::new();
        for job in jobs {
            match job {
                Job::Take(band) => bands.push(band),
                Job::Flush { position } => {
                    self.take(io, std::mem::take(&mut bands), recycle).await?;
                    self.flush(io, position, recycle).await?;
                }
            }
        }
        self.take(io, bands, recycle).await
    }

    /// After a failure they stay due.
    async fn update_copies(&mut self, io: Io<'_>) {
        if self.changed.is_some() {
            self.array.adopt(io, self.array.state.clone()).await;
            self.changed = self.array.warning().map(|_| io.now());
        }
    }

    async fn take(&mut self, io: Io<'_>, bands: Vec<Band>, recycle: Recycle<'_>) -> Result<()> {
        let mut early = Vec::new();
        let mut ended = Vec::new();
        for band in bands {
            let row = self.row_of(&band)?;
            row.count(&band);
            if band.ends_its_row() {
                ended.push(origin(&band.row));
                row.held.push(band);
            } else if band.is_whole() {
                early.push(band);
            } else {
                row.held.push(band);
            }
        }
        self.encode(io, &early).await?;
        early.into_iter().for_each(|band| recycle(band.frames));

        let mut ended = Vec::from_iter(ended.iter().filter_map(|at| self.unfinished.remove(at)));
        let ends_a_step = |row: &Row| self.end_of(row).is_multiple_of(self.order.per_step);
        let unannounced =
            ended.split_off(ended.iter().rposition(ends_a_step).map_or(0, |at| at + 1));
        for (rows, is_whole) in [(ended, true), (unannounced, false)] {
            if let Some(last) = rows.last() {
                let position = self.end_of(last);
                self.store(io, rows, position, is_whole, recycle).await?;
            }
        }
        Ok(())
    }

    async fn flush(&mut self, io: Io<'_>, position: u64, recycle: Recycle<'_>) -> Result<()> {
        let rows = Vec::from_iter(std::mem::take(&mut self.unfinished).into_values());
        if !rows.is_empty() || self.is_within_steps {
            self.store(io, rows, position, true, recycle).await?;
        }
        self.update_copies(io).await;
        Ok(())
    }

    fn length(&self) -> u64 {
        self.array.shape()[self.order.axis()]
    }

    fn end_of(&self, row: &Row) -> u64 {
        self.order.end_of(&row.block)
    }

    fn row_of(&mut self, band: &Band) -> Result<&mut Row> {
        let at = origin(&band.row);
        if !self.unfinished.contains_key(&at) {
            let scratch = &self.array.location().options().scratch;
            let is_open = |row: &Row| !row.held.last().is_some_and(Band::ends_its_row);
            let shared = self.spill.upgrade().filter(|_| self.unfinished.values().any(is_open));
            let spill =
                shared.unwrap_or_else(|| Arc::new(Spill::new(scratch.clone(), self.spill_memory)));
            self.spill = Arc::downgrade(&spill);
            self.unfinished.insert(at.clone(), Row::new(band, &self.order, spill)?);
        }
        Ok(self.unfinished.get_mut(&at).expect("it is there, or was just put there"))
    }

    async fn encode(&self, io: Io<'_>, bands: &[Band]) -> Result<()> {
        let shares = bands.iter().map(|band| Shares::padded(band, &self.order));
        let shares = &shares.collect::<Result<Vec<_>>>()?;
        let Some(count) = shares.first().map(|it| it.split.len()).filter(|&count| count > 0) else {
            return Ok(());
        };
        let bytes_each = bands[0].state.layout.decoded_size(bands[0].frames.shape()) / count as u64;
        io.for_each(Tasks::new(bands.len() * count, bytes_each.saturating_mul(4)), |io, nth| {
            let band = &bands[nth / count];
            let row = &self.unfinished[&origin(&band.row)];
            io.compute(bytes_each, move |workers| {
                row.encode(&band.state, &shares[nth / count], nth % count, workers)
            })
        })
        .await
    }

    /// `position` follows the last frame of `rows`. With `is_whole`, no frame before it is left over.
    async fn store(
        &mut self,
        io: Io<'_>,
        rows: Vec<Row>,
        position: u64,
        is_whole: bool,
        recycle: Recycle<'_>,
    ) -> Result<()> {
        let mut shape = self.array.shape().to_vec();
        shape[self.order.axis()] = self.order.length_with(position).max(self.length());
        // A transaction takes only objects within the shape, and nobody else sees it yet.
        let may_grow = is_whole || self.array.location().is_transaction();
        let announces = may_grow && shape != self.array.shape();
        let growth = Growth {
            expected: self.array.state.clone(),
            target: self.array.reshaped(self.array.metadata(), &shape, Beyond::RepeatLast)?,
            announces,
            is_whole,
            claim: &self.claim,
            recorder: &self.recorder,
            order: &self.order,
            rows: &rows,
            position,
        };
        self.array.reshape(io, &growth).await?;
        self.is_within_steps = !is_whole;
        if self.recorder.get_mut().show(&mut self.array)? || announces {
            self.changed.get_or_insert(io.now());
        }
        rows.into_iter().flat_map(|row| row.held).for_each(|band| recycle(band.frames));
        Ok(())
    }
}

/// Stores rows, if the array is still as the stream left it.
struct Growth<'a> {
    expected: Arc<State>,
    target: ArrayMetadata,
    /// If not, rows past the end wait there for the other rows of their steps.
    announces: bool,
    is_whole: bool,
    claim: &'a Claim,
    recorder: &'a Mutex<Recorder>,
    order: &'a Order,
    rows: &'a [Row],
    position: u64,
}

impl Reshaping for Growth<'_> {
    fn target(&self, stored: &State) -> Result<ArrayMetadata> {
        let ours = &self.expected;
        if !ours.encodes_like(stored)
            || ours.metadata.shape != stored.metadata.shape
            || ours.metadata.grid != stored.metadata.grid
        {
            return Err(ours.stale(Staleness::ResizedDuringStream));
        }
        Ok(self.target.clone())
    }

    fn appends_along(&self) -> Option<usize> {
        Some(self.order.axis())
    }

    fn announces(&self) -> bool {
        self.announces
    }

    fn updates_copies(&self) -> bool {
        false
    }

    async fn prepare(&self, io: Io<'_>, step: &Step<'_>) -> Result<()> {
        self.claim.confirm(io, &step.before).await?;
        let mut recorder = self.recorder.lock().await;
        recorder.will_write(io, &step.before, self.position).await?;
        self.store_rows(io, step).await?;
        for row in self.rows {
            let objects = self.order.objects_at(&step.after, &origin(&row.block))?;
            recorder.has_written((0..objects.len()).map(|nth| step.after.key(&objects.chunk(nth))));
        }
        if !self.is_whole && !self.announces {
            return Ok(());
        }
        recorder.has_reached(io, &step.after, self.position, self.is_whole).await
    }
}

impl Growth<'_> {
    async fn store_rows(&self, io: Io<'_>, step: &Step<'_>) -> Result<()> {
        let endings = self.rows.iter().map(|row| row.ending(self.order, &step.before, &step.after));
        let endings = &endings.collect::<Result<Vec<_>>>()?;
        if self.announces && !self.position.is_multiple_of(self.order.per_step) {
            self.clear_missing_frames(io, step, endings).await?;
        }
        let Some(objects) = endings.first().map(|it| &it.objects).filter(|it| !it.is_empty())
        else {
            return Ok(());
        };
        let count = objects.len();
        let shape = step.after.grid.chunk(&objects.chunk(0)).shape;
        let tasks = Writer::new(&step.after).tasks(endings.len() * count, &shape);
        io.for_each(tasks, |io, nth| endings[nth / count].store(io, step, nth % count)).await
    }

    /// Where the last step lacks frames, a shrink or a crash may have left values.
    async fn clear_missing_frames(
        &self,
        io: Io<'_>,
        step: &Step<'_>,
        endings: &[Ending<'_>],
    ) -> Result<()> {
        let Self { order, position, .. } = *self;
        let grid = &step.after.grid;
        let replaced = endings.iter().filter(|ending| ending.action == Action::Replace);
        let replaced = &BTreeSet::from_iter(replaced.map(|ending| origin(ending.block())));
        let last = position / order.per_step;
        let part = slab(order.axis(), last..last + 1).resolve(grid)?.into_part();
        let objects = &part.split(grid.dimensions())?;
        io.for_each(Tasks::of_requests(objects.len()), |io, nth| async move {
            let chunk = objects.chunk(nth);
            let corner = grid.chunk(&chunk).origin;
            let indices = Coordinates::from_iter(order.leading.iter().map(|&axis| corner[axis]));
            let is_finished = order.end_of(&order.row_at(&step.after, &indices)) <= position;
            if is_finished || replaced.contains(&indices) {
                return Ok(());
            }
            clear_exposed(io, step, chunk).await
        })
        .await
    }
}
