//! A shard's table of where its inner chunks are.

use std::ops::Range;

use bytes::Bytes;
use zarr_grid::Coordinates;
use zarr_grid::order::unravel;

use crate::{Error, Result};

pub(crate) const ABSENT: [u64; 2] = [u64::MAX; 2];

/// The decoded index of one shard. Entries are checked when they are used, so one bad entry does
/// not stop the other inner chunks from being read.
#[derive(Debug)]
pub struct ShardIndex {
    /// An offset and a length for each inner chunk, in C order.
    pub(crate) entries: Bytes,
    pub(crate) counts: Coordinates,
    /// The bytes of the shard that are not the index.
    pub(crate) data: Range<u64>,
}

impl ShardIndex {
    /// Whether entries point at the same bytes so often that a copy for each would be much larger
    /// than the shard.
    pub fn shares_bytes(&self) -> bool {
        let ranges = (0..self.table().len()).filter_map(|position| self.range(position).ok()?);
        let total = ranges.map(|range| range.end - range.start).fold(0, u64::saturating_add);
        total > self.most_without_sharing()
    }

    pub(crate) fn most_without_sharing(&self) -> u64 {
        (self.data.end - self.data.start).saturating_add(16 << 20)
    }

    pub(crate) fn check_counts(&self, counts: &[u64]) -> Result<()> {
        if self.counts[..] == *counts {
            return Ok(());
        }
        Err(Error::Invalid("the index is that of a shard of another shape".into()))
    }

    /// The memory that the index takes.
    pub fn size_in_memory(&self) -> usize {
        size_of::<Self>() + self.entries.len()
    }

    /// The coordinates of each inner chunk in C order, with its bytes in the shard if it is stored.
    pub fn entries(&self) -> impl Iterator<Item = (Coordinates, Result<Option<Range<u64>>>)> {
        (0..self.table().len())
            .map(|position| (unravel(position as u64, &self.counts), self.range(position)))
    }

    /// The bytes of one inner chunk in the shard, if it is stored.
    pub fn get(&self, chunk: &[u64]) -> Result<Option<Range<u64>>> {
        self.range(checked_position(chunk, &self.counts)?)
    }

    #[inline]
    fn table(&self) -> &[[u8; 16]] {
        self.entries.as_chunks().0
    }

    /// The positions of the entries that are not absent, unless there are more than `most`.
    pub(crate) fn few_stored(&self, most: usize) -> Option<Vec<u32>> {
        const BLOCK: usize = 64;
        static ALL_ABSENT: [u8; 16 * BLOCK] = [0xff; 16 * BLOCK];
        let mut stored = Vec::new();
        for (first, block) in (0..).step_by(BLOCK).zip(self.table().chunks(BLOCK)) {
            // This becomes `memcmp`, which has the widest vectors that the processor allows.
            if *block.as_flattened() != ALL_ABSENT[..16 * block.len()] {
                stored.reserve_exact((most + BLOCK).saturating_sub(stored.len()));
                stored.extend(
                    (first..)
                        .zip(block)
                        .filter(|(_, entry)| **entry != [0xff; 16])
                        .map(|(at, _)| at),
                );
            }
            if stored.len() > most {
                return None;
            }
        }
        Some(stored)
    }

    #[inline]
    pub(crate) fn range(&self, position: usize) -> Result<Option<Range<u64>>> {
        let [offset, length]: [u64; 2] = bytemuck::cast(self.table()[position]);
        let end = offset.wrapping_add(length);
        if [offset, length] == ABSENT {
            Ok(None)
        } else if self.data.start <= offset && offset < end && end <= self.data.end {
            Ok(Some(offset..end))
        } else {
            Err(self.bad_entry(position))
        }
    }

    #[cold]
    fn bad_entry(&self, position: usize) -> Error {
        let [offset, length]: [u64; 2] = bytemuck::cast(self.table()[position]);
        let Range { start, end } = &self.data;
        let problem = format!(
            "its entry has offset {offset} and length {length}, and the data is at {start}..{end}"
        );
        Error::Index(problem).within(&unravel(position as u64, &self.counts))
    }
}

pub(crate) fn position(chunk: &[u64], counts: &[u64]) -> usize {
    chunk.iter().zip(counts).fold(0, |sum, (at, count)| sum * count + at) as usize
}

pub(crate) fn checked_position(chunk: &[u64], counts: &[u64]) -> Result<usize> {
    let is_inside =
        chunk.len() == counts.len() && chunk.iter().zip(counts).all(|(at, count)| at < count);
    if !is_inside {
        return Err(Error::Invalid(format!("the shard has no inner chunk {chunk:?}")));
    }
    Ok(position(chunk, counts))
}
