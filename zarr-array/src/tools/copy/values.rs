//! Copies decoded values, a block at a time.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use zarr_meta::{ArrayMetadata, CodecSpec, Edges, Encoding, GridMetadata};
use zarr_store::{Condition, LocalStore, Store};

use super::Job;
use crate::data::element_count;
use crate::threads::Scoped;
use crate::tools::blocks::{self, block_shape, chunk_shape, object_shape};
use crate::{Array, Error, Location, Result, Selection, Values};

/// If going straight would decode the source more often than this, it goes through a scratch copy.
const MOST_READS: f64 = 2.0;
/// The lock that a running copy holds in its scratch folder.
const IN_USE: &str = "in-use";

/// The bytes that are left for a block once each thread has room to decode and encode a chunk.
fn block_budget(source: &Array, target: &Array, memory: u64) -> u64 {
    let chunk = |array: &Array| array.state.layout.decoded_size(&chunk_shape(array));
    let workers = chunk(source)
        .max(chunk(target))
        .saturating_mul(2 * target.location().options().threads.count() as u64);
    // A block is there twice while its shards are put together, or while it is read back.
    let is_sharded = target.state.layout.inner_shape().is_some();
    let copies =
        if is_sharded || super::lossy::inherited_filter(source, target).is_some() { 2 } else { 1 };
    (memory - memory / 8).saturating_sub(workers) / copies
}

pub(super) fn check_memory(source: &Array, target: &Array, memory: u64) -> Result<()> {
    // An object is put together in memory, and may not compress at all.
    let chunk = target.state.layout.decoded_size(&object_shape(target));
    if block_budget(source, target, memory) >= chunk {
        return Ok(());
    }
    let enough = std::iter::successors(Some(1u64 << 20), |size| size.checked_mul(2))
        .find(|&size| block_budget(source, target, size) >= chunk);
    Err(Error::Invalid(format!(
        "the chunks or shards for {:?} are too large for the memory given; {} MiB would do",
        source.location().to_string(),
        enough.unwrap_or(u64::MAX) >> 20
    )))
}

impl Job<'_> {
    fn elements(&self) -> u64 {
        block_budget(self.source, self.target, self.options.memory)
            / self.source.state.layout.decoded_size(&[])
    }

    /// Whole objects of `array` if one fits, and otherwise whole inner chunks.
    fn block_for(&self, array: &Array, other: &Array) -> Vec<u64> {
        let unit =
            Some(object_shape(array)).filter(|object| element_count(object) <= self.elements());
        block_shape(
            &unit.unwrap_or_else(|| chunk_shape(array)),
            &chunk_shape(other),
            array.shape(),
            self.elements(),
        )
    }

    pub(super) fn copy_values(&self) -> Result<()> {
        let (source, target) = (self.source, self.target);
        let written = self.block_for(target, source);
        let reads: f64 = chunk_shape(source)
            .iter()
            .zip(&written)
            .map(|(&chunk, &block)| (chunk as f64 / block as f64).max(1.0))
            .product();
        if reads <= MOST_READS {
            return self.copy_blocks(&blocks::aligned(target, &written)?, &|_| Ok(()));
        }
        // Each scratch chunk lies within one block of either side, so it is written and read once.
        let read = self.block_for(source, target);
        let (folder, chunks) = (
            self.scratch_folder()?,
            read.iter().zip(&written).map(|(read, written)| Edges::Fixed(*read.min(written))),
        );
        let _in_use = LocalStore::new(folder.path()).lock(IN_USE)?;
        let scratch = self.scratch_array(folder.path(), chunks.collect())?;
        // Decoding takes about a third of the time that encoding does.
        let weight = self.weight / 4;
        Job { target: &scratch, checked_filter: None, is_resumed: false, weight, ..*self }
            .copy_blocks(&blocks::aligned(source, &read)?, &|_| Ok(()))?;
        // Deleting waits for the disk, so it is best done while the next chunks are encoded.
        let discard = |region: &[Range<u64>]| {
            blocks::touched(scratch.grid(), region.to_vec())?
                .filter(|chunk| blocks::is_within(scratch.grid(), chunk, region))
                .try_for_each(|chunk| {
                    Ok(scratch
                        .location()
                        .store()
                        .delete(&scratch.state.key(&chunk), Condition::Always)?)
                })
        };
        Job { source: &scratch, weight: self.weight - weight, ..*self }
            .copy_blocks(&blocks::aligned(target, &written)?, &discard)
    }

    fn scratch_folder(&self) -> Result<tempfile::TempDir> {
        // A copy to the same place that was killed could not remove its own.
        let place =
            BuildHasherDefault::<DefaultHasher>::new().hash_one(self.target.location().identity());
        let prefix = format!("zarr-copy-{place:016x}-");
        for entry in std::fs::read_dir(&self.options.scratch).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&prefix)
                && matches!(LocalStore::new(entry.path()).is_locked(IN_USE), Ok(false))
            {
                let _ = std::fs::remove_dir_all(entry.path());
            }
        }
        let folder = tempfile::Builder::new().prefix(&prefix).tempdir_in(&self.options.scratch);
        Ok(folder.map_err(|cause| {
            zarr_store::Error::io(
                "make a folder in",
                &self.options.scratch.to_string_lossy(),
                cause,
            )
        })?)
    }

    fn scratch_array(&self, folder: &std::path::Path, chunks: Vec<Edges>) -> Result<Array> {
        let (like, threads) =
            (self.source.metadata(), self.target.location().options().threads.clone());
        let location = Location::new(LocalStore::new(folder))
            .with_options(|options| (options.single_writer, options.threads) = (true, threads));
        let codec = crate::builder::variable_length_codec(&like.data_type)
            .unwrap_or(CodecSpec::new("bytes").with("endian", "little"));
        let metadata = ArrayMetadata::new(
            like.shape.clone(),
            like.data_type.clone(),
            GridMetadata::new(chunks),
            Encoding::V3 { codecs: vec![codec] },
        );
        let mut metadata = metadata.map_err(|error| Error::Invalid(error.to_string()))?;
        metadata.fill_value = Some(like.fill_element());
        metadata.exact_fill = true;
        Array::create_with(location, metadata)
    }

    /// `once_read` is given each block, and runs while that block is written.
    fn copy_blocks(
        &self,
        grid: &zarr_grid::ChunkGrid,
        once_read: &(dyn Fn(&[Range<u64>]) -> Result<()> + Sync),
    ) -> Result<()> {
        let wanted = if super::keeps_absent(self.source, self.target) {
            blocks::occupied(grid, &[self.source])?
        } else {
            blocks::every(grid)?
        };
        let done = self.already_stored()?;
        let (share, mut buffer) = (self.weight / wanted.len().max(1) as u64, None::<Values>);
        for block in &wanted {
            let (region, shape) = (blocks::ranges(grid, block), grid.chunk(block).visible);
            // An object that reaches beyond this block may have been stored without this part.
            let is_done = |object: zarr_grid::Coordinates| {
                blocks::is_within(self.target.grid(), &object, &region) && done.contains(&object)
            };
            if done.is_empty() || !blocks::touched(self.target.grid(), region.clone())?.all(is_done)
            {
                buffer.take_if(|values| values.shape() != &shape[..]);
                let mut values = buffer
                    .take()
                    .map_or_else(|| Values::zeros(self.source.data_type().clone(), &shape), Ok)?;
                let selection = Selection::axes(region.clone());
                self.source.read_into(&selection, &mut values)?;
                let target = self.target;
                zarr_shard::try_map(&Scoped::new(2), 2, u64::MAX, |task| {
                    if task == 0 { target.write(&selection, &values) } else { once_read(&region) }
                })?;
                if let Some(filter) = self.checked_filter {
                    super::lossy::check(target, filter, &selection, &values)?;
                }
                buffer = Some(values);
            }
            self.tally.add(share);
        }
        self.tally.add(self.weight - share * wanted.len() as u64);
        Ok(())
    }
}
