//! Rewrites a chunk that is encoded as a whole.

use bytes::Bytes;
use zarr_codec::{Buffer, variable};
use zarr_grid::Coordinates;
use zarr_index::Part;

use crate::cells::{gather, repeat};
use crate::sharding::Sharding;
use crate::{Cells, Error, Layout, Outcome, Result};

/// What happens to the selected elements.
#[derive(Clone, Copy)]
pub(crate) enum Change<'a> {
    Write(Cells<'a>),
    /// They become the fill value, and a chunk in which they already are is left alone.
    Clear,
}

impl Change<'_> {
    /// Whether the result depends on what a chunk of `shape` held before.
    pub fn keeps_old(self, part: &Part, shape: &[u64]) -> bool {
        matches!(self, Self::Clear) || !part.covers(shape)
    }
}

impl Layout {
    pub(crate) fn rewrite(
        &self,
        old: Option<&[u8]>,
        shape: &[u64],
        visible: &[u64],
        part: &Part,
        change: Change,
    ) -> Result<Outcome<Buffer>> {
        if matches!(change, Change::Clear) && old.is_none() {
            return Ok(Outcome::Unchanged);
        }
        if let Some(plain) = self.in_stored_order(shape, part) {
            let visible = Coordinates::from_iter(plain.order.iter().map(|&axis| visible[axis]));
            return plain.layout.rewrite(old, &plain.shape, &visible, &plain.part, change);
        }
        // This also refuses a shape beyond the size limit, before anything is allocated for it.
        self.chain.encoded_len(shape)?;
        let mut decoded = Buffer::default();
        if let Some(old) = old {
            self.chain.decode(old, shape, &mut decoded)?;
        }
        let decoded = old.map(|_| decoded);
        match self.element_size {
            Some(size) => self.rewrite_fixed(decoded, size, shape, visible, part, change),
            None => self.rewrite_variable(decoded.as_deref(), shape, part, change),
        }
    }

    fn rewrite_fixed(
        &self,
        old: Option<Buffer>,
        size: usize,
        shape: &[u64],
        visible: &[u64],
        part: &Part,
        change: Change,
    ) -> Result<Outcome<Buffer>> {
        if let (Change::Write(Cells::Fixed(values)), Some(rows)) =
            (change, part.as_whole_chunk(shape))
        {
            let chunk = &values[rows.place * size..][..rows.width * size];
            return if self.is_left_out(chunk) {
                Ok(Outcome::Empty)
            } else {
                self.encode(chunk, shape, visible)
            };
        }
        let is_new = old.is_none();
        let mut chunk =
            old.map_or_else(|| Buffer::with_len(self.decoded_size(shape) as usize), Ok)?;
        if is_new && !part.covers(shape) {
            repeat(&self.fill.element, &mut chunk);
        }
        match change {
            Change::Write(Cells::Fixed(values)) => gather(values, size, shape, part, &mut chunk),
            Change::Write(Cells::Variable(_)) => return Err(wrong_kind()),
            Change::Clear => {
                let mut changed = false;
                part.for_each_rows(shape, &mut |rows| {
                    for (offset, _) in rows.elements() {
                        let element = &mut chunk[offset * size..][..size];
                        if !self.fill.reads_as(element) {
                            element.copy_from_slice(&self.fill.element);
                            changed = true;
                        }
                    }
                });
                if !changed {
                    return Ok(Outcome::Unchanged);
                }
            }
        }
        if self.is_left_out(&chunk) {
            return Ok(Outcome::Empty);
        }
        if self.sharding.is_some() || (visible != shape && !self.chain.is_identity()) {
            return self.encode(&chunk, shape, visible);
        }
        self.chain.encode_in_place(&mut chunk, shape)?;
        Ok(Outcome::Stored(chunk))
    }

    fn rewrite_variable(
        &self,
        old: Option<&[u8]>,
        shape: &[u64],
        part: &Part,
        change: Change,
    ) -> Result<Outcome<Buffer>> {
        let fill = &self.fill.element[..];
        let mut elements = match old {
            Some(packed) => variable::unpack(packed, shape.iter().product::<u64>() as usize)
                .map_err(Error::from_fault)?,
            None => self.variable_fill(shape)?,
        };
        let values = match change {
            Change::Write(Cells::Variable(values)) => Some(values),
            Change::Write(Cells::Fixed(_)) => return Err(wrong_kind()),
            Change::Clear => None,
        };
        // With AVX-512, `memcmp` takes a slow path on the dangling pointer of an empty slice.
        let is_fill =
            |element: &[u8]| if fill.is_empty() { element.is_empty() } else { element == fill };
        let mut changed = values.is_some();
        part.for_each_rows(shape, &mut |rows| {
            for (offset, place) in rows.elements() {
                changed = changed || !is_fill(elements[offset]);
                elements[offset] = values.map_or(fill, |values| values[place]);
            }
        });
        if !changed {
            return Ok(Outcome::Unchanged);
        }
        if !self.write_empty_chunks && elements.iter().all(|element| is_fill(element)) {
            return Ok(Outcome::Empty);
        }
        self.encode(&self.pack(&elements, shape)?, shape, shape)
    }

    fn variable_fill(&self, shape: &[u64]) -> Result<Vec<&[u8]>> {
        let count = shape.iter().product::<u64>() as usize;
        let mut elements = crate::with_room(count)?;
        elements.resize(count, &self.fill.element[..]);
        Ok(elements)
    }

    fn pack(&self, elements: &[&[u8]], shape: &[u64]) -> Result<Buffer> {
        let len = variable::packed_len(elements);
        if len > self.max_chunk_size {
            return Err(zarr_codec::Error::TooLarge {
                shape: shape.to_vec(),
                limit: self.max_chunk_size,
            }
            .into());
        }
        let mut packed = Buffer::with_len(len)?;
        variable::pack(elements, &mut packed).map_err(Error::from_fault)?;
        Ok(packed)
    }

    fn is_left_out(&self, chunk: &[u8]) -> bool {
        !self.write_empty_chunks && self.fill.is_all_of(chunk)
    }

    fn encode(&self, chunk: &[u8], shape: &[u64], visible: &[u64]) -> Result<Outcome<Buffer>> {
        let fill = &self.fill.element;
        let mut bytes = Buffer::default();
        let Some(sharding) = &self.sharding else {
            self.chain.encode_padded(chunk, shape, visible, fill, &mut bytes)?;
            return Ok(Outcome::Stored(bytes));
        };
        // Filters can turn any values into the fill value, so only the shard shows that it is empty.
        self.chain.array_codecs().encode_padded(chunk, shape, visible, fill, &mut bytes)?;
        let counts = sharding.counts(&self.chain.encoded_shape(shape)?)?;
        if bytes.len() as u64 == sharding.index_len(&counts)? {
            return Ok(Outcome::Empty);
        }
        self.wrap(&bytes).map(Outcome::Stored)
    }

    /// Applies the codecs that come after the shard.
    fn wrap(&self, shard: &[u8]) -> Result<Buffer> {
        let mut stored = Buffer::default();
        self.chain.byte_codecs().encode(shard, &[], &mut stored)?;
        Ok(stored)
    }

    /// The bytes of an object that reads as the fill value, for stores that cannot delete safely.
    pub fn encode_empty(&self, shape: &[u64]) -> Result<Bytes> {
        if let Some(view) = &self.shard {
            let counts = view.counts(shape)?;
            let index = view.sharding.encode_index(Sharding::blank_entries(&counts)?, &counts)?;
            return match view.wrapper {
                Some(_) => self.wrap(&index).map(Bytes::from_owner),
                None => Ok(index),
            };
        }
        self.chain.encoded_len(shape)?;
        let chunk = if self.element_size.is_some() {
            let mut chunk = Buffer::with_len(self.decoded_size(shape) as usize)?;
            repeat(&self.fill.element, &mut chunk);
            chunk
        } else {
            self.pack(&self.variable_fill(shape)?, shape)?
        };
        let mut stored = Buffer::default();
        self.chain.encode(&chunk, shape, &mut stored)?;
        Ok(Bytes::from_owner(stored))
    }
}

fn wrong_kind() -> Error {
    Error::Invalid("the values are the wrong kind of element".into())
}
