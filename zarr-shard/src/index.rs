//! A shard's table of where its inner chunks are.

use std::ops::Range;

use zarr_grid::Coordinates;

use crate::{Error, Result};

pub(crate) const ABSENT: [u64; 2] = [u64::MAX; 2];

/// The decoded index of one shard. Entries are checked when they are used, so one bad entry does
/// not stop the other inner chunks from being read.
#[derive(Debug)]
pub struct ShardIndex {
    /// Offset and length, in C order.
    pub(crate) entries: Vec<[u64; 2]>,
    pub(crate) counts: Coordinates,
    /// The bytes of the shard that are not the index.
    pub(crate) data: Range<u64>,
}

impl ShardIndex {
    /// The number of inner chunks along each axis.
    pub fn counts(&self) -> &[u64] {
        &self.counts
    }

    /// The memory that the index takes.
    pub fn size_in_memory(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.entries[..])
    }

    /// The coordinates of each inner chunk in C order, with its bytes in the shard if it is stored.
    pub fn entries(&self) -> impl Iterator<Item = (Coordinates, Result<Option<Range<u64>>>)> {
        (0..self.entries.len())
            .map(|position| (coordinates(position, &self.counts), self.range(position)))
    }

    /// The bytes of one inner chunk in the shard, if it is stored.
    pub fn get(&self, chunk: &[u64]) -> Result<Option<Range<u64>>> {
        self.range(checked_position(chunk, &self.counts)?)
    }

    #[inline]
    pub(crate) fn range(&self, position: usize) -> Result<Option<Range<u64>>> {
        let [offset, length] = self.entries[position];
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
        let ([offset, length], Range { start, end }) = (self.entries[position], &self.data);
        let problem = format!(
            "its entry has offset {offset} and length {length}, and the data is at {start}..{end}"
        );
        Error::Index(problem).within(&coordinates(position, &self.counts))
    }
}

pub(crate) fn position(chunk: &[u64], counts: &[u64]) -> usize {
    chunk.iter().zip(counts).fold(0, |sum, (at, count)| sum * count + at) as usize
}

pub(crate) fn coordinates(position: usize, counts: &[u64]) -> Coordinates {
    let (mut chunk, mut rest) = (Coordinates::from(counts), position as u64);
    for at in chunk.iter_mut().rev() {
        (*at, rest) = (rest % *at, rest / *at);
    }
    chunk
}

pub(crate) fn checked_position(chunk: &[u64], counts: &[u64]) -> Result<usize> {
    let is_inside =
        chunk.len() == counts.len() && chunk.iter().zip(counts).all(|(at, count)| at < count);
    is_inside
        .then(|| position(chunk, counts))
        .ok_or_else(|| Error::Invalid(format!("the shard has no inner chunk {chunk:?}")))
}
