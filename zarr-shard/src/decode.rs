//! Decodes one chunk, or as little of it as a part needs, into the caller's buffers.

use std::ops::Range;

use zarr_codec::{Buffer, Excerpt, variable};
use zarr_index::Part;

use crate::{DecodedChunks, Error, Keep, Layout, Reader, Result};

/// A smaller chunk is decoded about as quickly as it is put into a cache.
const WORTH_KEEPING: u64 = 4 << 10;
/// A smaller chunk is decoded whole.
const WORTH_DIVIDING: u64 = 64 << 10;
/// Wanted bytes are found in pages of this size.
const PAGE: usize = 4 << 10;

/// The pages of a decoded chunk that a part needs.
#[derive(Debug, Clone)]
pub(crate) struct Wanted {
    pub ranges: Vec<Range<usize>>,
    chunk_len: usize,
}

impl Wanted {
    /// `None` if there is little to be saved. The shape has been checked against the size limit.
    pub fn of(layout: &Layout, shape: &[u64], part: &Part) -> Option<Self> {
        let size = layout.element_size?;
        let len = layout.decoded_size(shape);
        if len < WORTH_DIVIDING || layout.decoded_size(&[part.count()]) > len / 2 {
            return None;
        }
        let chunk_len = len as usize;
        let mut pages = vec![false; chunk_len.div_ceil(PAGE)];
        let mut mark = |first: usize, count: usize| {
            pages[first * size / PAGE..((first + count) * size).div_ceil(PAGE)].fill(true);
        };
        part.for_each_rows(shape, &mut |rows| {
            if rows.offset_step * size <= PAGE {
                return mark(rows.offset, (rows.count - 1) * rows.offset_step + rows.width);
            }
            (0..rows.count).for_each(|row| mark(rows.offset + row * rows.offset_step, rows.width));
        });

        let mut ranges = Vec::new();
        let mut start = 0;
        for run in pages.chunk_by(|a, b| a == b) {
            let end = chunk_len.min(start + run.len() * PAGE);
            if run[0] {
                ranges.push(start..end);
            }
            start = end;
        }
        let is_some = !ranges.is_empty() && pages.contains(&false);
        is_some.then_some(Self { ranges, chunk_len })
    }

    /// Whether they all lie within a quarter of the chunk.
    pub fn is_narrow(&self) -> bool {
        self.ranges[self.ranges.len() - 1].end - self.ranges[0].start <= self.chunk_len / 4
    }
}

impl Reader<'_> {
    /// Reads `part` of a chunk of `shape` from what [`DecodedChunks::keep`] was given.
    pub fn copy_decoded(
        &mut self,
        layout: &Layout,
        decoded: &[u8],
        shape: &[u64],
        part: &Part,
    ) -> Result<()> {
        self.copy_kept(layout, decoded, shape, part)
    }

    pub(crate) fn copy_kept(
        &self,
        layout: &Layout,
        decoded: &[u8],
        shape: &[u64],
        part: &Part,
    ) -> Result<()> {
        match layout.transposed(shape, part) {
            Some(stored) => self.copy_out(stored.layout, decoded, &stored.shape, &stored.part),
            None => self.copy_out(layout, decoded, shape, part),
        }
    }

    /// The cache, if it takes chunks of this kind.
    pub(crate) fn cache_for(&self, layout: &Layout, shape: &[u64]) -> Option<&dyn DecodedChunks> {
        let is_coded = layout.shard.is_none() && !layout.chain.is_identity();
        self.cache.filter(|_| is_coded && layout.decoded_size(shape) >= WORTH_KEEPING)
    }

    /// `stored` is all of a chunk, which the cache knows by the range `name`.
    pub(crate) fn decode_chunk(
        &self,
        layout: &Layout,
        stored: &[u8],
        name: &Range<u64>,
        shape: &[u64],
        part: &Part,
    ) -> Result<()> {
        if let Some(plain) = layout.in_stored_order(shape, part) {
            return self.decode_chunk(plain.layout, stored, name, &plain.shape, &plain.part);
        }
        if !self.only_checks()
            && let Some(size) = layout.element_size
            && let Some(rows) = part.as_whole_chunk(shape)
            && !self.output.converts(rows.buffer)
        {
            let decode = |row: &mut [u8]| layout.chain.decode_into(stored, shape, row);
            return Ok(self.output.with_row(rows, size, decode)?);
        }

        let cache = self.cache_for(layout, shape).filter(|_| !part.covers(shape));
        let keep = cache.map_or(Keep::No, |cache| cache.note_use(name, layout.decoded_size(shape)));
        let mut buffer = Buffer::default();
        let decoded = match layout.chain.decode_in_place(stored, shape) {
            Some(elements) => elements,
            None if self.decode_less(layout, stored, shape, part, keep)? => return Ok(()),
            None => {
                layout.chain.decode(stored, shape, &mut buffer)?;
                &buffer
            }
        };
        self.copy_out(layout, decoded, shape, part)?;
        if let Some(cache) = cache.filter(|_| keep != Keep::No) {
            cache.keep(name, decoded);
        }
        Ok(())
    }

    /// Returns `false` if all of the chunk is to be decoded.
    fn decode_less(
        &self,
        layout: &Layout,
        stored: &[u8],
        shape: &[u64],
        part: &Part,
        keep: Keep,
    ) -> Result<bool> {
        if keep == Keep::Yes || self.only_checks() || part.covers(shape) {
            return Ok(false);
        }
        layout.chain.encoded_len(shape)?;
        match Wanted::of(layout, shape, part) {
            Some(wanted) if keep == Keep::No || wanted.is_narrow() => {
                self.decode_wanted(layout, Excerpt::whole(stored), &wanted, shape, part)
            }
            _ => Ok(false),
        }
    }

    /// Returns `false` if the codecs cannot do it.
    pub(crate) fn decode_wanted(
        &self,
        layout: &Layout,
        stored: Excerpt,
        wanted: &Wanted,
        shape: &[u64],
        part: &Part,
    ) -> Result<bool> {
        let mut decoded = Buffer::with_len(wanted.chunk_len)?;
        if !layout.chain.decode_ranges(stored, &wanted.ranges, &mut decoded)? {
            return Ok(false);
        }
        self.copy_out(layout, &decoded, shape, part).map(|()| true)
    }

    fn copy_out(&self, layout: &Layout, decoded: &[u8], shape: &[u64], part: &Part) -> Result<()> {
        let Some(size) = layout.element_size else {
            let count = shape.iter().product::<u64>() as usize;
            let elements = variable::unpack(decoded, count).map_err(Error::from_fault)?;
            self.output.scatter_variable(shape, part, &|offset| elements[offset]);
            return Ok(());
        };
        self.output.scatter(decoded, 0, size, shape, part);
        Ok(())
    }
}
