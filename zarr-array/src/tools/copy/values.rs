//! Copies decoded values, a block at a time.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Mutex, PoisonError};

use zarr_grid::{Bounds, ChunkGrid};
use zarr_meta::{ArrayMetadata, CodecSpec, Edges, Encoding, GridMetadata};
use zarr_store::{Condition, LocalStore, LockOptions, Lockable};

use super::window::Places;
use super::{Job, lossy};
use crate::driver::{Io, Tasks, batches};
use crate::state::State;
use crate::tools::blocks::{self, block_shape, chunk_shape, object_shape};
use crate::tools::contents::{contents, size_in};
use crate::tools::occupied::{self, Regions};
use crate::tools::size_of;
use crate::values::element_count;
use crate::write::Writer;
use crate::{Array, Error, Location, Result, Selection, Values};

/// If going straight would decode the source more often than this, it goes through a scratch copy.
const MOST_READS: f64 = 2.0;
/// The lock that a running copy holds in its scratch folder.
const IN_USE: &str = "in-use";

/// The bytes that are left for a block once each thread has room to decode and encode a chunk.
fn block_budget(source: &Array, target: &Array, memory: u64, threads: usize) -> u64 {
    let chunk = |array: &Array| array.state.layout.decoded_size(&chunk_shape(array));
    let workers = chunk(source).max(chunk(target)).saturating_mul(2 * threads as u64);
    // A block is there twice while its shards are put together, or while it is read back.
    let is_sharded = target.state.layout.inner_shape().is_some();
    let copies =
        if is_sharded || lossy::inherited_filter(source, target).is_some() { 2 } else { 1 };
    (memory - memory / 8).saturating_sub(workers) / copies
}

pub(super) fn check_memory(source: &Array, target: &Array, memory: u64) -> Result<()> {
    // An object is put together in memory, and may not compress at all.
    let chunk = target.state.layout.decoded_size(&object_shape(target));
    if block_budget(source, target, memory, 1) >= chunk {
        return Ok(());
    }
    let enough = std::iter::successors(Some(1u64 << 20), |size| size.checked_mul(2))
        .find(|&size| block_budget(source, target, size, 1) >= chunk);
    Err(Error::Invalid(format!(
        "the chunks or shards for {:?} are too large for the memory given; {} MiB would do",
        source.location().to_string(),
        enough.unwrap_or(u64::MAX) >> 20
    )))
}

/// The most threads that leave room for an object, and half of the room for a block. Smaller blocks
/// would have the source decoded more often.
pub(super) fn threads_that_fit(
    source: &Array,
    target: &Array,
    memory: u64,
    available: usize,
) -> usize {
    let object = target.state.layout.decoded_size(&object_shape(target));
    let block = (block_budget(source, target, memory, 1) / 2).min(size_of(target)).max(object);
    (2..=available)
        .rfind(|&count| block_budget(source, target, memory, count) >= block)
        .unwrap_or(1)
}

impl Job<'_> {
    fn elements(&self) -> u64 {
        block_budget(self.source, self.target, self.copying.memory, self.copying.threads)
            / self.source.state.layout.decoded_size(&[])
    }

    /// Whole objects of `array` if one fits, and otherwise whole inner chunks.
    fn block_for(&self, array: &Array, other: &Array) -> Vec<u64> {
        let within = |shape| blocks::clipped(shape, self.target);
        let unit = Some(within(object_shape(array)))
            .filter(|object| element_count(object) <= self.elements());
        block_shape(
            &unit.unwrap_or_else(|| within(chunk_shape(array))),
            &within(chunk_shape(other)),
            self.target.shape(),
            self.elements(),
        )
    }

    /// The blocks in which the source is read. Those of a window do not follow its objects.
    fn read_blocks(&self, block: &[u64]) -> Result<ChunkGrid> {
        if self.window.is_none() {
            return blocks::aligned(self.source, block);
        }
        let edges = Vec::from_iter(block.iter().copied().map(Edges::Fixed));
        Ok(ChunkGrid::from_edges(self.target.shape(), &edges)?)
    }

    /// The elements of the source that go to `region` of the target.
    fn origin_of(&self, region: &Bounds) -> Result<Selection> {
        let Some(window) = self.window else { return Ok(Selection::axes(region.clone())) };
        Ok(window.narrow(&Vec::from_iter(region.iter().map(|range| vec![range.clone()])))?)
    }

    pub(super) async fn copy_values(self, io: Io<'_>) -> Result<()> {
        let Self { source, target, .. } = self;
        let filter = lossy::inherited_filter(source, target);
        let straight =
            Pass { job: self, checked_filter: filter.as_deref(), is_from_scratch: false };
        let written = self.block_for(target, source);
        let written_blocks = blocks::aligned(target, &written)?;
        if self.goes_straight(&written) {
            return straight.run(io, &written_blocks).await;
        }
        // Each scratch chunk lies within one block of either side, so it is written and read once.
        let read = self.block_for(source, target);
        let chunks =
            read.iter().zip(&written).map(|(read, written)| Edges::Fixed(*read.min(written)));
        let folder = self.scratch_folder()?;
        let _in_use = LocalStore::new(folder.path()).lock(IN_USE, LockOptions::default())?;
        let scratch = &self.scratch_array(folder.path(), chunks.collect())?;
        // Decoding takes about a third of the time that encoding does.
        let job = Job { target: scratch, done: &[], node: None, worth: self.worth / 4, ..self };
        Pass { job, checked_filter: None, ..straight }.run(io, &self.read_blocks(&read)?).await?;

        let stored = contents(io, scratch).await?.chunks;
        let job = Job {
            source: scratch,
            window: None,
            stored: stored.as_deref(),
            worth: self.worth - job.worth,
            ..self
        };
        Pass { job, is_from_scratch: true, ..straight }.run(io, &written_blocks).await
    }

    /// Whether to write blocks of `written` decodes the source seldom enough.
    fn goes_straight(self, written: &[u64]) -> bool {
        let chunk = blocks::clipped(chunk_shape(self.source), self.target);
        let reads: f64 = chunk
            .iter()
            .zip(written)
            .map(|(&chunk, &block)| (chunk as f64 / block as f64).max(1.0))
            .product();
        let object = self.source.state.layout.decoded_size(&object_shape(self.source));
        // A scratch chunk can be as large as a block, which is too much for a little data.
        let is_little =
            |count: usize| reads * count as f64 * object as f64 <= self.copying.memory as f64;
        reads <= MOST_READS || self.stored.is_some_and(|stored| is_little(stored.len()))
    }

    fn scratch_folder(&self) -> Result<tempfile::TempDir> {
        // A copy to the same place that was killed could not remove its own.
        let place =
            BuildHasherDefault::<DefaultHasher>::new().hash_one(self.target.location().identity());
        let prefix = format!("zarr-copy-{place:016x}-");
        for entry in std::fs::read_dir(self.copying.scratch).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&prefix)
                && matches!(LocalStore::new(entry.path()).is_locked(IN_USE), Ok(false))
            {
                let _ = std::fs::remove_dir_all(entry.path());
            }
        }
        let folder = tempfile::Builder::new().prefix(&prefix).tempdir_in(self.copying.scratch);
        Ok(folder.map_err(|cause| {
            zarr_store::Error::io(
                "make a folder in",
                &self.copying.scratch.to_string_lossy(),
                cause,
            )
        })?)
    }

    fn scratch_array(&self, folder: &std::path::Path, chunks: Vec<Edges>) -> Result<Array> {
        let like = self.source.metadata();
        let location =
            Location::new(LocalStore::new(folder).no_sync(true)).with_options(|options| {
                options.single_writer = true;
                options.threads = self.target.location().options().threads.clone();
            });
        let codec = crate::builder::variable_length_codec(&like.data_type)
            .unwrap_or(CodecSpec::new("bytes").with("endian", "little"));
        let metadata = ArrayMetadata::new(
            self.target.shape().to_vec(),
            like.data_type.clone(),
            GridMetadata::new(chunks),
            Encoding::V3 { codecs: vec![codec] },
        );
        let mut metadata = metadata.map_err(|error| Error::Invalid(error.to_string()))?;
        metadata.fill_value = Some(like.fill_element());
        metadata.exact_fill = true;
        let mut state = State::strict(&location, metadata)?;
        state.is_unannounced = true;
        Ok(Array::from_state(state))
    }
}

/// One way through an array.
#[derive(Clone, Copy)]
struct Pass<'a> {
    job: Job<'a>,
    /// What is written through this filter is read back.
    checked_filter: Option<&'a str>,
    /// The source's chunks are deleted once they are read.
    is_from_scratch: bool,
}

impl Pass<'_> {
    async fn run(self, io: Io<'_>, blocks: &ChunkGrid) -> Result<()> {
        let Job { source, target, window, stored, worth, .. } = self.job;
        let regions = match (stored.filter(|_| super::keeps_absent(source, target)), window) {
            (Some(stored), None) => {
                Regions::around(&occupied::boxes(io, source, stored).await?, blocks, target.grid())?
            }
            (Some(stored), Some(window)) if !source.location().options().require_chunks => {
                let boxes = Places::of(window).of_objects(io, source, stored).await?;
                Regions::around(&boxes, blocks, target.grid())?
            }
            _ => Regions::every(blocks),
        };
        let share = worth / regions.count.max(1);
        io.advance(worth - share * regions.count);
        let spare = &Mutex::new(None);
        // Small regions go together, and share the memory of one block.
        for batch in batches(regions.all, self.job.elements() / 8, |region| {
            blocks::volume(region).max(1 << 10)
        }) {
            let tasks = Tasks::of_requests(batch.len()).worth(share * batch.len() as u64);
            io.for_each(tasks, |io, nth| self.copy_region(io, &batch[nth], spare)).await?;
        }
        Ok(())
    }

    /// `spare` has the values of an earlier region, whose memory may serve again.
    async fn copy_region(
        self,
        io: Io<'_>,
        region: &Bounds,
        spare: &Mutex<Option<Values>>,
    ) -> Result<()> {
        let Job { source, target, .. } = self.job;
        if self.is_done(region)? {
            return Ok(());
        }
        let shape = blocks::shape_of(region);
        let used = spare.lock().unwrap_or_else(PoisonError::into_inner).take();
        let used = used.filter(|values| values.shape() == shape);
        let is_blank = used.is_none();
        let mut values =
            used.map_or_else(|| Values::zeros(source.data_type().clone(), &shape), Ok)?;
        source.fill(io, &self.job.origin_of(region)?, &mut values, is_blank).await?;

        let selection = Selection::axes(region.clone());
        let part = selection.resolve(target.grid())?.into_part();
        let view = values.view();
        let write = Writer::new(&target.state).write(io, &part, view.cells(), 0);
        if self.is_from_scratch {
            // Deleting waits for the disk, so it is best done while the next chunks are encoded.
            io.join(write, || self.discard(io, region)).await?;
        } else {
            write.await?;
        }
        if let Some(filter) = self.checked_filter {
            lossy::check(io, target, filter, &selection, &values).await?;
        }
        *spare.lock().unwrap_or_else(PoisonError::into_inner) = Some(values);
        let objects = target.grid().chunks_in(region.clone())?.map(|object| object.coordinates);
        let whole = objects.filter(|object| blocks::is_within(target.grid(), object, region));
        self.job.note_stored(io, whole).await
    }

    /// An object that reaches beyond the region may have been stored without this part.
    fn is_done(self, region: &Bounds) -> Result<bool> {
        let grid = self.job.target.grid();
        let is_done = |object: &_| {
            size_in(self.job.done, object).is_some() && blocks::is_within(grid, object, region)
        };
        Ok(grid.chunks_in(region.clone())?.all(|object| is_done(&object.coordinates)))
    }

    async fn discard(self, io: Io<'_>, region: &Bounds) -> Result<()> {
        let scratch = self.job.source;
        for chunk in scratch.grid().chunks_in(region.clone())? {
            if blocks::is_within(scratch.grid(), &chunk.coordinates, region) {
                io.delete(
                    scratch.location(),
                    &scratch.state.key(&chunk.coordinates),
                    Condition::Always,
                )
                .await?;
            }
        }
        Ok(())
    }
}
