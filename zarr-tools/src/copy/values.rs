//! Copies decoded values, a block at a time.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use zarr_array::grid::{Bounds, ChunkGrid};
use zarr_array::meta::{Edges, ZarrFormat};
use zarr_array::store::{LocalStore, LockOptions, Lockable};
use zarr_array::values::element_count;
use zarr_array::{Array, Error, Location, Parallel, Result, Selection, Threads, Values, raw};

use zarr_view::View;

use super::{ArrayCopy, lossy};
use crate::blocks::{self, block_shape, chunk_shape, object_shape};
use crate::contents::{contents, size_in};
use crate::occupied::Regions;
use crate::{bytes_of, size_of};

/// If going straight would decode the source more often than this, it goes through a scratch copy.
const MOST_READS: f64 = 2.0;
/// Blocks are cut so that this many fit in the memory. Some are then encoded while others are read or stored.
const BLOCKS_AT_ONCE: [u64; 3] = [8, 4, 2];
/// They stay larger where the source would be decoded this many times as often.
const MORE_READS: f64 = 1.05;
/// A scratch chunk is cut for more threads only above this size.
const SCRATCH_CHUNK: u64 = 4 << 20;
/// The lock that a running copy holds in its scratch folder.
const IN_USE: &str = "in-use";

/// The bytes that are left for a block once each thread has room to decode and encode a chunk.
fn block_budget(source: &Array, target: &Array, memory: u64, threads: usize) -> u64 {
    let chunk = |array: &Array| bytes_of(array, &chunk_shape(array));
    let workers = chunk(source).max(chunk(target)).saturating_mul(2 * threads as u64);
    // A block is there twice while its shards are put together, or while it is read back.
    let is_sharded = raw::layout(target).inner_shape().is_some();
    let copies =
        if is_sharded || lossy::inherited_filter(source, target).is_some() { 2 } else { 1 };
    (memory - memory / 8).saturating_sub(workers) / copies
}

pub(super) fn check_memory(source: &Array, target: &Array) -> Result<()> {
    let memory = target.location().options().memory;
    // An object is put together in memory, and may not compress at all.
    let chunk = bytes_of(target, &object_shape(target));
    if block_budget(source, target, memory, 1) >= chunk {
        return Ok(());
    }
    let mut sizes = (20..64).map(|power| 1 << power);
    let enough =
        sizes.find(|&size| block_budget(source, target, size, 1) >= chunk).unwrap_or(u64::MAX);
    let problem = format!(
        "the chunks or shards for {:?} are too large for the memory given; {} MiB would do",
        source.location().to_string(),
        enough >> 20
    );
    Err(Error::TooLittleMemory { problem, enough })
}

/// The most threads that leave room for an object, and half of the room for a block. Smaller blocks
/// would have the source decoded more often.
fn threads_that_fit(source: &Array, target: &Array) -> usize {
    let options = target.location().options();
    let (memory, available) = (options.memory, options.threads.count());
    let object = bytes_of(target, &object_shape(target));
    let block = (block_budget(source, target, memory, 1) / 2).min(size_of(target)).max(object);
    (2..=available)
        .rfind(|&count| block_budget(source, target, memory, count) >= block)
        .unwrap_or(1)
}

impl ArrayCopy<'_> {
    fn threads(&self) -> &Threads {
        &self.target.location().options().threads
    }

    fn elements(&self) -> u64 {
        block_budget(self.source, self.target, self.copying.options.memory, self.threads().count())
            / bytes_of(self.source, &[])
    }

    /// Whole objects of `array` if one fits, and otherwise whole inner chunks.
    fn block_for(&self, array: &Array, other: &Array, elements: u64) -> Vec<u64> {
        let within = |shape| blocks::clipped(shape, self.target);
        let unit = Some(within(object_shape(array)))
            .filter(|object| element_count(object) <= self.elements());
        block_shape(
            &unit.unwrap_or_else(|| within(chunk_shape(array))),
            &within(chunk_shape(other)),
            self.target.shape(),
            elements,
        )
    }

    /// The smallest block that costs hardly more decoding than the `largest`.
    fn smaller_block(&self, largest: Vec<u64>) -> Vec<u64> {
        let Self { source, target, .. } = self;
        let reads = |block: &[u64]| blocks::reads_of_a_chunk(source, target.shape(), block);
        let most = reads(&largest) * MORE_READS;
        let smaller =
            BLOCKS_AT_ONCE.map(|count| self.block_for(target, source, self.elements() / count));
        smaller.into_iter().find(|block| reads(block) <= most).unwrap_or(largest)
    }

    /// The blocks in which the source is read. Those of a selection do not follow its objects.
    fn read_blocks(&self, block: &[u64]) -> Result<ChunkGrid> {
        if self.source.shape() == self.target.shape() {
            return blocks::aligned(self.source, block);
        }
        let edges = Vec::from_iter(block.iter().copied().map(Edges::Fixed));
        Ok(ChunkGrid::from_edges(self.target.shape(), &edges)?)
    }

    pub(super) fn copy_values(self) -> Result<()> {
        let count = threads_that_fit(self.source, self.target);
        if count == self.threads().count() {
            return self.copy_blocks();
        }
        let location = self.target.location().clone();
        let location = location.with_options(|own| own.threads = Threads::new(count));
        let target = &raw::unannounced(&location, self.target.metadata().clone())?;
        ArrayCopy { target, ..self }.copy_blocks()
    }

    fn copy_blocks(self) -> Result<()> {
        let Self { source, target, .. } = self;
        let filter = lossy::inherited_filter(source, target);
        let straight =
            Pass { copy: self, checked_filter: filter.as_deref(), is_from_scratch: false };
        let written = self.block_for(target, source, self.elements());
        if self.goes_straight(&written) {
            return straight.run(&blocks::aligned(target, &self.smaller_block(written))?);
        }
        // Each scratch chunk lies within one block of either side, so it is written and read once.
        let read = self.block_for(source, target, self.elements());
        let chunks = read.iter().zip(&written).map(|(read, written)| *read.min(written));
        let of_a_thread = self.elements() / (2 * self.threads().count() as u64);
        let most = of_a_thread.max(SCRATCH_CHUNK / bytes_of(source, &[]));
        let folder = self.scratch_folder()?;
        let _in_use = LocalStore::new(folder.path()).lock(IN_USE, LockOptions::default())?;
        let scratch =
            &self.scratch_array(folder.path(), blocks::divided(chunks.collect(), most))?;
        // Decoding takes about a third of the time that encoding does.
        let copy =
            ArrayCopy { target: scratch, done: &[], node: None, worth: self.worth / 4, ..self };
        Pass { copy, checked_filter: None, ..straight }.run(&self.read_blocks(&read)?)?;

        let stored = contents(scratch)?.chunks;
        let copy = ArrayCopy {
            source: scratch,
            values: &View::of(scratch),
            stored: stored.as_deref(),
            worth: self.worth - copy.worth,
            ..self
        };
        Pass { copy, is_from_scratch: true, ..straight }.run(&blocks::aligned(target, &written)?)
    }

    /// Whether to write blocks of `written` decodes the source seldom enough.
    fn goes_straight(self, written: &[u64]) -> bool {
        let chunk = blocks::clipped(chunk_shape(self.source), self.target);
        let along = |(&chunk, &block): (&u64, &u64)| (chunk as f64 / block as f64).max(1.0);
        let reads: f64 = chunk.iter().zip(written).map(along).product();
        let object = bytes_of(self.source, &object_shape(self.source));
        // A scratch chunk can be as large as a block, which is too much for a little data.
        let is_little = |count: usize| {
            reads * count as f64 * object as f64 <= self.copying.options.memory as f64
        };
        reads <= MOST_READS || self.stored.is_some_and(|stored| is_little(stored.len()))
    }

    fn scratch_folder(&self) -> Result<tempfile::TempDir> {
        // A copy to the same place that was killed could not remove its own.
        let place =
            BuildHasherDefault::<DefaultHasher>::new().hash_one(self.target.location().identity());
        let parent = self.copying.options.scratch.clone().unwrap_or_else(std::env::temp_dir);
        let prefix = format!("zarr-copy-{place:016x}-");
        for entry in std::fs::read_dir(&parent).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&prefix)
                && matches!(LocalStore::new(entry.path()).is_locked(IN_USE), Ok(false))
            {
                let _ = std::fs::remove_dir_all(entry.path());
            }
        }
        let folder = tempfile::Builder::new().prefix(&prefix).tempdir_in(&parent);
        Ok(folder.map_err(|cause| {
            zarr_array::store::Error::io("make a folder in", &parent.to_string_lossy(), cause)
        })?)
    }

    fn scratch_array(&self, folder: &Path, chunks: Vec<u64>) -> Result<Array> {
        let location =
            Location::new(LocalStore::new(folder).no_sync(true)).with_options(|options| {
                options.single_writer = true;
                options.threads = self.threads().clone();
            });
        let builder = Array::builder(self.target.shape(), self.source.data_type().clone());
        let mut metadata =
            builder.chunks(chunks).compressors([]).metadata(&location, ZarrFormat::V3)?;
        metadata.fill_value = Some(self.source.metadata().fill_element());
        metadata.exact_fill = true;
        raw::unannounced(&location, metadata)
    }
}

/// One way through an array.
#[derive(Clone, Copy)]
struct Pass<'a> {
    copy: ArrayCopy<'a>,
    /// What is written through this filter is read back.
    checked_filter: Option<&'a str>,
    /// The source's chunks are deleted once they are read.
    is_from_scratch: bool,
}

impl Pass<'_> {
    fn run(self, blocks: &ChunkGrid) -> Result<()> {
        let ArrayCopy { source, target, .. } = self.copy;
        let regions = match self.copy.occupied()? {
            Some(boxes) => Regions::around(&boxes, blocks, target.grid())?,
            None => Regions::every(blocks),
        };
        let spare = &Mutex::new(None);
        let copy = self.copy.counted(regions.count, |region| self.copy_region(&region, spare));
        // Small regions go together, and share the memory of one block. Each decodes whole chunks.
        let chunk = element_count(&chunk_shape(source)).max(element_count(&chunk_shape(target)));
        let tasks = Parallel::on(&[target.location(), source.location()]);
        let needs = |region: &Bounds| blocks::volume(region).max(chunk.saturating_mul(2));
        tasks.within(self.copy.elements()).for_each(regions.all, needs, copy)
    }

    /// `spare` has the values of an earlier region, whose memory may serve again.
    fn copy_region(self, region: &Bounds, spare: &Mutex<Option<Values>>) -> Result<()> {
        let target = self.copy.target;
        if self.is_done(region)? {
            return Ok(());
        }
        let used = spare.lock().unwrap_or_else(PoisonError::into_inner).take();
        let values = self.copy.values.read_box(region, self.copy.threads(), used)?;

        let selection = Selection::axes(region.clone());
        let write = || target.write(selection.clone(), values.view());
        if self.is_from_scratch {
            // Deleting waits for the disk, so it is best done while the next chunks are encoded.
            let steps: [&(dyn Fn() -> Result<()> + Sync); 2] = [&write, &|| self.discard(region)];
            Parallel::on(&[target.location()]).for_each(steps, |_| 0, |step| step())?;
        } else {
            write()?;
        }
        if let Some(filter) = self.checked_filter {
            lossy::check(target, filter, region, &values)?;
        }
        *spare.lock().unwrap_or_else(PoisonError::into_inner) = Some(values);
        let objects = target.grid().chunks_in(region.clone())?.map(|object| object.coordinates);
        let whole = objects.filter(|object| blocks::is_within(target.grid(), object, region));
        self.copy.note_stored(whole)
    }

    /// An object that reaches beyond the region may have been stored without this part.
    fn is_done(self, region: &Bounds) -> Result<bool> {
        let grid = self.copy.target.grid();
        let is_done = |object: &_| {
            size_in(self.copy.done, object).is_some() && blocks::is_within(grid, object, region)
        };
        Ok(grid.chunks_in(region.clone())?.all(|object| is_done(&object.coordinates)))
    }

    fn discard(self, region: &Bounds) -> Result<()> {
        let scratch = self.copy.source;
        for chunk in scratch.grid().chunks_in(region.clone())? {
            if blocks::is_within(scratch.grid(), &chunk.coordinates, region) {
                raw::delete(scratch.location(), &raw::object_key(scratch, &chunk.coordinates))?;
            }
        }
        Ok(())
    }
}
