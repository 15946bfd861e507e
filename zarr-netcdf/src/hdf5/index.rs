//! Where a dataset's chunks are.

use std::collections::HashSet;
use std::ops::Range;

use hdf5_reader::btree_v1::{BTreeV1Key, BTreeV1Node};
use hdf5_reader::chunk_index::{self, ChunkEntry};
use hdf5_reader::io::Cursor;
use hdf5_reader::messages::layout::ChunkIndexing;
use hdf5_reader::{Storage, extensible_array, fixed_array};

use super::checksums::Checked;
use super::{Format, Hdf5};
use crate::chunks::Chunks;
use crate::fault::{Parsed, damaged, ensure};
use crate::reader::Reader;

/// A node of a B-tree has at most this many children, unless the file says otherwise.
const USUAL_CHILDREN: u64 = 64;

/// What the header says of an index.
#[derive(Debug)]
pub(crate) struct ChunkIndex {
    pub(super) format: Format,
    pub(super) address: u64,
    /// `None` for the first kind of B-tree.
    pub(super) kind: Option<ChunkIndexing>,
    /// The shape that the dataset may grow to.
    pub(super) limits: Vec<u64>,
    /// Chunks that reach past the extent have skipped all filters.
    pub(super) has_plain_edges: bool,
}

#[derive(Debug)]
pub(crate) struct Entry {
    /// The chunk's place in the C order of the extent's chunks.
    pub number: u64,
    pub range: Range<u64>,
    /// A bit for each filter that it has skipped.
    pub skipped: u32,
}

impl ChunkIndex {
    /// The chunks within the extent, sorted.
    pub fn read(&self, reader: &Reader, chunks: &Chunks) -> Parsed<Vec<Entry>> {
        let Chunks { extent, chunk_shape, filters, .. } = chunks;
        let counts = chunks.counts();
        let all_filters = ((1_u64 << filters.len()) - 1) as u32;
        let mut entries = Vec::new();
        for ChunkEntry { address, size, filter_mask, offsets } in self.entries(reader, chunks)? {
            let axes = || (0..extent.len()).map(|at| (offsets[at], chunk_shape[at], extent[at]));
            ensure(axes().all(|(start, step, _)| start % step == 0), "a chunk is off its grid")?;
            if axes().any(|(start, _, extent)| start >= extent) {
                // HDF5 deletes chunks as a dataset shrinks, so in a tree with no checksum this
                // is the sign of a wrong offset or a wrong shape.
                ensure(self.kind.is_some(), "a chunk lies outside its dataset")?;
                continue;
            }
            let is_plain =
                self.has_plain_edges && axes().any(|(start, step, all)| start + step > all);
            let skipped = if is_plain { all_filters } else { filter_mask & all_filters };
            // The newer indexes give no size if there is no filter.
            let size =
                if filters.is_empty() && self.kind.is_some() { chunks.chunk_size() } else { size };
            ensure(
                skipped != all_filters || size == chunks.chunk_size(),
                "a chunk has the wrong size",
            )?;
            let start = address.saturating_add(self.format.base);
            let range = start..start.saturating_add(size);
            ensure(range.end <= reader.file.size(), "a chunk lies past its end")?;
            let places = axes().map(|(start, step, _)| start / step);
            let number = places.zip(&counts).fold(0, |sum, (at, count)| sum * count + at);
            entries.push(Entry { number, range, skipped });
        }
        entries.sort_by_key(|entry| entry.number);
        ensure(entries.is_sorted_by(|a, b| a.number < b.number), "a chunk is listed twice")?;
        entries.shrink_to_fit();
        Ok(entries)
    }

    fn entries(&self, reader: &Reader, chunks: &Chunks) -> Parsed<Vec<ChunkEntry>> {
        let file = self.format.on(reader);
        let Hdf5 { ref storage, offset_size, length_size } = file;
        let Self { address, ref limits, .. } = *self;
        let (extent, rank) = (&chunks.extent, chunks.extent.len());
        let steps = &Vec::from_iter(chunks.chunk_shape.iter().map(|&length| length as u32));
        if file.is_undefined(address) || extent.contains(&0) {
            return Ok(Vec::new());
        }
        // The first two kinds of array number their chunks by the limits, not by the extent.
        Ok(match self.kind {
            None => in_old_tree(&file, address, rank)?,
            Some(ChunkIndexing::SingleChunk { filtered_size, filters }) => {
                vec![chunk_index::single_chunk_entry(address, filtered_size, filters, rank)]
            }
            Some(ChunkIndexing::Implicit) => {
                let count =
                    limits.iter().zip(&chunks.chunk_shape).map(|(all, one)| all.div_ceil(*one));
                reader.count(count.fold(16, u64::saturating_mul))?;
                let size = chunks.element.size as usize;
                chunk_index::collect_implicit_chunk_entries(
                    address,
                    limits,
                    steps,
                    size,
                    None,
                    storage.len(),
                )?
            }
            Some(ChunkIndexing::FixedArray { .. }) => {
                fixed_array::collect_fixed_array_chunk_entries_storage(
                    &Checked::new(&file),
                    address,
                    offset_size,
                    length_size,
                    limits,
                    steps,
                    None,
                )?
            }
            Some(ChunkIndexing::ExtensibleArray { .. }) => {
                // Blocks are read only up to the extent, and a checksum is that of a whole block.
                let mut grown = limits.clone();
                if let Some(axis) = limits.iter().position(|&limit| limit == u64::MAX) {
                    grown[axis] =
                        (2 * chunks.counts()[axis] + 64).saturating_mul(chunks.chunk_shape[axis]);
                }
                extensible_array::collect_extensible_array_chunk_entries_storage(
                    &Checked::new(&file),
                    address,
                    offset_size,
                    length_size,
                    &grown,
                    Some(limits),
                    steps,
                    None,
                )?
            }
            Some(ChunkIndexing::BTreeV2) => chunk_index::collect_v2_chunk_entries_storage(
                storage,
                address,
                offset_size,
                length_size,
                rank as u32,
                steps,
                None,
            )?,
        })
    }
}

/// This is the index of nearly all NetCDF files, and its nodes lie scattered among the chunks. So
/// it is read a level at a time, with the nodes of a level side by side.
fn in_old_tree(file: &Hdf5, root: u64, rank: usize) -> Parsed<Vec<ChunkEntry>> {
    let Hdf5 { ref storage, offset_size, length_size } = *file;
    let (pointer, key) = (u64::from(offset_size), 16 + 8 * rank as u64);
    let size_with = |children: u64| 8 + 2 * pointer + key + children * (key + pointer);
    let (mut entries, mut seen) = (Vec::new(), HashSet::new());
    let mut level = vec![root];
    while !level.is_empty() {
        for batch in std::mem::take(&mut level).chunks(1024) {
            let starts = batch.iter().map(|address| address.saturating_add(storage.base));
            storage.reader.prefetch(starts, size_with(USUAL_CHILDREN))?;
            for &address in batch {
                ensure(seen.insert(address), "an index of chunks has a loop")?;
                let start = storage.bytes(address, 8)?;
                let count = u16::from_le_bytes([start[6], start[7]]);
                ensure(count > 0 || address == root, "a node of an index is empty")?;
                let bytes = storage.bytes(address, size_with(count.into()))?;
                let cursor = &mut Cursor::new(&bytes);
                let node = BTreeV1Node::parse(cursor, offset_size, length_size, Some(rank as u32))?;
                if node.level > 0 {
                    level.extend(node.children);
                    continue;
                }
                for (key, address) in node.keys.into_iter().zip(node.children) {
                    let BTreeV1Key::RawData { chunk_size, filter_mask, offsets } = key else {
                        return Err(damaged("an index of chunks holds something else"));
                    };
                    entries.push(ChunkEntry {
                        address,
                        size: chunk_size.into(),
                        filter_mask,
                        offsets,
                    });
                }
            }
        }
    }
    ensure(entries.is_sorted_by_key(|entry| &entry.offsets), "an index of chunks is out of order")?;
    Ok(entries)
}
