//! Rewrites a chunk that is encoded as a whole.

use bytes::Bytes;
use zarr_codec::{Buffer, variable};
use zarr_index::Part;

use crate::cells::{gather, repeat};
use crate::sharding::{EmptyShard, Sharding};
use crate::{Cells, Error, Layout, Outcome, Result};

/// What happens to the selected elements.
#[derive(Clone, Copy)]
pub(crate) enum Change<'a> {
    Write(Cells<'a>),
    /// They become the fill value, and a chunk in which they already are is left alone.
    Clear,
}

impl Layout {
    pub(crate) fn rewrite(
        &self,
        old: Option<&[u8]>,
        shape: &[u64],
        part: &Part,
        change: Change,
    ) -> Result<Outcome<Buffer>> {
        let old = match change {
            Change::Clear if old.is_none() => return Ok(Outcome::Unchanged),
            Change::Write(_) if part.covers(shape) => None,
            _ => old,
        };
        // This also refuses a shape beyond the size limit, before anything is allocated for it.
        self.chain.encoded_len(shape)?;
        let mut decoded = Buffer::default();
        if let Some(old) = old {
            self.chain.decode(old, shape, &mut decoded)?;
        }
        let decoded = old.map(|_| decoded);
        match self.element_size {
            Some(size) => self.rewrite_fixed(decoded, size, shape, part, change),
            None => self.rewrite_variable(decoded.as_deref(), shape, part, change),
        }
    }

    fn rewrite_fixed(
        &self,
        old: Option<Buffer>,
        size: usize,
        shape: &[u64],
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
                self.encode(chunk, shape)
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
        stored(self.chain.encode_in_place(&mut chunk, shape), chunk)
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
        let mut changed = values.is_some();
        part.for_each_rows(shape, &mut |rows| {
            for (offset, place) in rows.elements() {
                changed |= elements[offset] != fill;
                elements[offset] = values.map_or(fill, |values| values[place]);
            }
        });
        if !changed {
            return Ok(Outcome::Unchanged);
        }
        if !self.write_empty_chunks && elements.iter().all(|element| *element == fill) {
            return Ok(Outcome::Empty);
        }
        self.encode(&self.pack(&elements, shape)?, shape)
    }

    fn variable_fill(&self, shape: &[u64]) -> Result<Vec<&[u8]>> {
        let count = shape.iter().product::<u64>() as usize;
        let mut elements = Vec::new();
        let refused =
            zarr_codec::Error::OutOfMemory { bytes: count as u128 * size_of::<&[u8]>() as u128 };
        elements.try_reserve_exact(count).map_err(|_| refused)?;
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

    fn encode(&self, chunk: &[u8], shape: &[u64]) -> Result<Outcome<Buffer>> {
        let mut bytes = Buffer::default();
        stored(self.chain.encode(chunk, shape, &mut bytes), bytes)
    }

    /// The bytes of an object that reads as the fill value, for stores that cannot delete safely.
    #[doc(hidden)]
    pub fn encode_empty(&self, shape: &[u64]) -> Result<Bytes> {
        let shard = if let Some(view) = &self.shard {
            let counts = view.counts(shape)?;
            let index = view.sharding.encode_index(Sharding::blank_entries(&counts)?, &counts)?;
            if view.wrapper.is_none() {
                return Ok(index);
            }
            index
        } else {
            self.chain.encoded_len(shape)?;
            let chunk = if self.element_size.is_some() {
                let mut chunk = Buffer::with_len(self.decoded_size(shape) as usize)?;
                repeat(&self.fill.element, &mut chunk);
                chunk
            } else {
                self.pack(&self.variable_fill(shape)?, shape)?
            };
            let mut stored = Buffer::default();
            match self.chain.encode(&chunk, shape, &mut stored) {
                Ok(()) => return Ok(Bytes::from_owner(stored)),
                Err(error) => empty_shard(&error).cloned().ok_or(error)?,
            }
        };
        let mut stored = Buffer::default();
        self.chain.byte_codecs().encode(&shard, &[], &mut stored)?;
        Ok(Bytes::from_owner(stored))
    }
}

fn stored(encoded: Result<(), zarr_codec::Error>, bytes: Buffer) -> Result<Outcome<Buffer>> {
    match encoded {
        Err(error) if empty_shard(&error).is_some() => Ok(Outcome::Empty),
        result => Ok(result.map(|()| Outcome::Stored(bytes))?),
    }
}

fn empty_shard(error: &zarr_codec::Error) -> Option<&Bytes> {
    let zarr_codec::Error::Encode { cause, .. } = error else { return None };
    cause.downcast_ref::<EmptyShard>().map(|shard| &shard.0)
}

fn wrong_kind() -> Error {
    Error::Invalid("the values are the wrong kind of element".into())
}
