//! How the levels get to the destination within the memory, each stored object in one write.

use tempfile::TempDir;
use zarr_array::grid::{Bounds, Edges};
use zarr_array::store::{self, LocalStore};
use zarr_array::values::element_count;
use zarr_array::{
    Array, Error, Group, Location, Monitor, Options, Parallel, Result, Selection, UnfinishedArray,
    Values,
};
use zarr_tools::{CopyOptions, CopyPlan};
use zarr_view::View;

use super::blocks::{Blocks, common_multiple};
use super::pass::Pass;
use crate::plan::Plan;
use crate::reduce::factors;
use crate::tiling::Tiling;

pub(super) struct Route<'a> {
    pub plan: Plan,
    blocks: Blocks,
    /// If not, blocks of whole objects and whole chunks of the source are too large. The first level
    /// is then copied and read again, and sharded levels are put together as plain chunks first.
    is_direct: bool,
    options: &'a Options,
}

/// Levels that do not open yet.
pub(super) struct Written<'a> {
    route: &'a Route<'a>,
    group: &'a Group,
    levels: Vec<Pending>,
    warnings: Vec<String>,
    _scratch: Option<TempDir>,
}

enum Pending {
    InPlace(UnfinishedArray),
    InScratch(Array),
    Finished,
}

impl<'a> Route<'a> {
    pub fn choose(plan: Plan, options: &'a Options) -> Result<Self> {
        let size = plan.source.data_type().size().unwrap_or(1) as u64;
        let blocks = |units: &[Vec<u64>]| Blocks::grown(&plan.levels, units, size, options.memory);
        let mut objects =
            Vec::from_iter(plan.levels.iter().map(|level| level.tiling.objects().to_vec()));
        for (unit, edges) in objects[0].iter_mut().zip(plan.values.chunk_shape()) {
            *unit = if let Edges::Fixed(length) = edges {
                common_multiple(*unit, *length)
            } else {
                u64::MAX
            };
        }
        let mut chosen = blocks(&objects);
        let is_direct = chosen.memory() <= options.memory;
        if !is_direct {
            chosen = blocks(&Vec::from_iter(
                plan.levels.iter().map(|level| level.tiling.chunks.clone()),
            ));
        }
        let needed = chosen.memory().max(if is_direct { 0 } else { memory_to_stage(&plan, size) });
        if needed > options.memory {
            let problem = format!(
                "{:?}: these levels need {} MiB of memory; allow that, or give smaller chunks or shards",
                plan.source.location().to_string(),
                needed.div_ceil(1 << 20)
            );
            return Err(Error::TooLittleMemory { problem, enough: needed });
        }
        Ok(Self { plan, blocks: chosen, is_direct, options })
    }

    /// The bytes that progress counts, beside those of a copy of the first level.
    pub fn work(&self) -> u64 {
        let size = self.plan.source.data_type().size().unwrap_or(1) as u64;
        element_count(self.plan.source.shape()).saturating_mul(size)
    }

    pub fn write(&'a self, group: &'a Group, progress: &Monitor) -> Result<Written<'a>> {
        let mut levels = Vec::new();
        for (nth, level) in self.plan.levels.iter().enumerate() {
            let array = level.builder.clone().create_unfinished(place(group, nth)?)?;
            levels.push(Pending::InPlace(array));
        }
        let mut written =
            Written { route: self, group, levels, warnings: Vec::new(), _scratch: None };
        let source = if self.is_direct {
            self.plan.values.clone()
        } else {
            View::of(&written.stage(progress)?)
        };
        let fill = &source.metadata()?.fill_element();
        let sink =
            &|level: usize, selection: Selection, values: &Values| match &written.levels[level] {
                Pending::InPlace(array) => array.write(selection, values.view()),
                Pending::InScratch(array) => array.write(selection, values.view()),
                Pending::Finished => Ok(()),
            };
        let occupied = self.occupied(&source, fill, group)?;
        let Self { plan, blocks, options, .. } = self;
        let tasks = Parallel::on(&[group.location(), plan.source.location()]);
        Pass { plan, source: &source, fill, blocks, sink, progress, tasks }
            .run(&occupied, options.memory)?;
        Ok(written)
    }

    /// Boxes of the first level, outside which no level would store anything.
    fn occupied(&self, source: &View, fill: &[u8], group: &Group) -> Result<Vec<Bounds>> {
        let Plan { levels, reducer, .. } = &self.plan;
        let mut keeps_absent = !group.location().options().write_empty_chunks;
        for level in levels {
            let shape = factors(&level.halved);
            let cells = fill.repeat(element_count(&shape) as usize);
            keeps_absent &= level.fill_value.as_deref() == Some(fill)
                && (!level.halved.contains(&true)
                    || *reducer.over(&shape, &[&cells], &shape).all()?.to_bytes() == *fill);
        }
        if !keeps_absent {
            return Ok(vec![levels[0].shape.iter().map(|&length| 0..length).collect()]);
        }
        zarr_tools::stored_boxes(source)
    }
}

impl Written<'_> {
    /// Copies the first level and returns it. Sharded ones are sent to the scratch folder.
    fn stage(&mut self, progress: &Monitor) -> Result<Array> {
        let Route { plan, options, .. } = self.route;
        progress.watch(|| self.copy(&plan.values, 0))?;
        self.levels[0] = Pending::Finished;

        let parent = options.scratch.clone().unwrap_or_else(std::env::temp_dir);
        let scratch = TempDir::with_prefix_in("zarrkit-", &parent).map_err(|cause| {
            store::Error::io("use the scratch folder", &parent.to_string_lossy(), cause)
        })?;
        let levels = plan.levels.iter().enumerate().skip(1);
        for (nth, level) in levels.filter(|(_, level)| level.tiling.shards.is_some()) {
            let folder = LocalStore::new(scratch.path().join(nth.to_string())).no_sync(true);
            let location = Location::new(folder);
            let location =
                location.with_options(|own| *own = self.group.location().options().clone());
            self.levels[nth] =
                Pending::InScratch(level.builder.clone().without_shards().create(location)?);
        }
        self._scratch = Some(scratch);
        Array::open(place(self.group, 0)?)
    }

    fn copy(&mut self, source: &View, level: usize) -> Result<()> {
        let plan = &self.route.plan;
        let mut options = CopyOptions::default();
        options.zarr_format = Some(plan.format);
        options.overwrite = true;
        let mut copy = CopyPlan::new(source, &place(self.group, level)?, &options)?;
        copy.lay_out(|_, _| plan.levels[level].builder.clone())?;
        self.warnings.extend(copy.run()?);
        Ok(())
    }

    /// Returns warnings for the user.
    pub fn finish(mut self) -> Result<Vec<String>> {
        for (nth, level) in std::mem::take(&mut self.levels).into_iter().enumerate() {
            match level {
                Pending::InPlace(array) => {
                    self.warnings.extend(array.finish()?.warning().map(str::to_owned));
                }
                Pending::InScratch(array) => self.copy(&View::of(&array), nth)?,
                Pending::Finished => {}
            }
        }
        Ok(self.warnings)
    }
}

/// The memory that copying the first level needs on one thread. It is checked early, since the copy
/// itself would refuse only after the destination is overwritten.
fn memory_to_stage(plan: &Plan, element_size: u64) -> u64 {
    let tiling = &plan.levels[0].tiling;
    let chunk = element_count(&tiling.chunks).max(element_count(&Tiling::of(&plan.source).chunks));
    let cells = chunk.saturating_add(element_count(tiling.objects()));
    let bytes = cells.saturating_mul(2 * element_size);
    bytes.saturating_add(bytes.div_ceil(7))
}

/// Nobody else writes to a level that does not open.
fn place(group: &Group, level: usize) -> Result<Location> {
    Ok(group.join(&level.to_string())?.with_options(|options| options.single_writer = true))
}
