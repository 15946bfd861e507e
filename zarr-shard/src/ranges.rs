//! The steps that read elements: neighbouring inner chunks, or slabs of an uncompressed chunk.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use zarr_grid::Coordinates;
use zarr_index::{Part, Split};

use crate::sharding::regular_dimensions;
use crate::{Error, Layout, Reader, Result, index, try_map};

/// An uncompressed chunk is read in slabs of this size, which stay in the processor's cache.
pub(crate) const SLAB_BYTES: u64 = 256 << 10;

/// Which chunk of a split is at which bytes of the stored object.
#[derive(Debug)]
pub(crate) struct Item {
    pub nth: usize,
    /// Empty if nothing is to be fetched.
    pub range: Range<u64>,
    pub source: Source,
}

/// Where an item's elements come from.
#[derive(Debug)]
pub(crate) enum Source {
    /// The range is all of the chunk, or empty if it is absent.
    Stored,
    /// The range is uncompressed elements, and so many come before it in the chunk.
    Raw {
        skipped: usize,
    },
    Cached(Bytes),
}

impl Item {
    /// Needs only the bytes from the first selected element to the last, of an uncompressed chunk
    /// that begins at the byte `start`.
    pub fn raw(nth: usize, start: u64, layout: &Layout, shape: &[u64], part: &Part) -> Self {
        let size = layout.decoded_size(&[]);
        let selected = selected_offsets(part, shape);
        let range = start + selected.start * size..start + selected.end * size;
        Self { nth, range, source: Source::Raw { skipped: selected.start as usize } }
    }
}

/// The selected chunks of one shard, or the slabs of one uncompressed chunk.
#[derive(Debug)]
pub(crate) struct Chunks {
    pub layout: Arc<Layout>,
    /// That of each chunk or slab.
    pub shape: Coordinates,
    pub split: Split,
    /// In the order of their bytes, and so with those that need none first.
    pub items: Vec<Item>,
    pub home: Home,
}

#[derive(Debug)]
pub(crate) enum Home {
    /// The inner chunks that lead to the shard, outermost first.
    Shard(Vec<Coordinates>),
    /// The shape of the chunk that the slabs are cut from.
    Uncompressed(Coordinates),
}

/// Needs the bytes of some neighbouring items.
#[derive(Debug, Clone)]
pub(crate) struct RangeStep {
    chunks: Arc<Chunks>,
    items: Range<usize>,
    pub range: Range<u64>,
}

impl Chunks {
    pub fn slabs(layout: &Arc<Layout>, shape: &[u64], part: &Part) -> Result<Self> {
        let size = layout.decoded_size(&[]);
        let slab = zarr_grid::order::slab_shape(shape, SLAB_BYTES / size);
        let dimensions = regular_dimensions(&slab).map_err(Error::from_fault)?;
        let split = part.split(&dimensions)?;
        let mut items = crate::with_room(split.len())?;
        for nth in 0..split.len() {
            let start = first_element(&split.chunk(nth), &slab, shape) * size;
            items.push(Item::raw(nth, start, layout, &slab, &split.part(nth)));
        }
        let home = Home::Uncompressed(shape.into());
        Ok(Self { layout: layout.clone(), shape: slab, split, items, home })
    }

    /// Joins items whose bytes lie close together.
    pub fn into_steps(self, reader: &Reader) -> impl Iterator<Item = RangeStep> {
        let chunks = Arc::new(self);
        let mut next = 0;
        std::iter::from_fn(move || {
            let first = next;
            let mut range = chunks.items.get(first)?.range.clone();
            next += 1;
            while let Some(item) = chunks.items.get(next)
                && reader.joins(&range, &item.range)
            {
                range.end = range.end.max(item.range.end);
                next += 1;
            }
            Some(RangeStep { chunks: chunks.clone(), items: first..next, range })
        })
    }

    fn decode(&self, item: &Item, stored: &[u8], reader: &Reader) -> Result<()> {
        let Self { layout, shape, .. } = self;
        let part = &self.split.part(item.nth);
        let outcome = match &item.source {
            Source::Stored => {
                let stored = (!stored.is_empty()).then_some(stored);
                reader.decode_whole(layout, stored, &item.range, shape, part)
            }
            Source::Raw { skipped } => {
                let size = layout.decoded_size(&[]) as usize;
                reader.output.scatter(stored, *skipped, size, shape, part);
                Ok(())
            }
            Source::Cached(decoded) => reader.copy_kept(layout, decoded, shape, part),
        };
        let Home::Shard(path) = &self.home else { return outcome };
        outcome.map_err(|error| error.within(&self.split.chunk(item.nth)).below(path))
    }
}

/// Where a slab begins in its chunk, in elements.
fn first_element(slab: &[u64], slab_shape: &[u64], chunk_shape: &[u64]) -> u64 {
    let origin: Coordinates = slab.iter().zip(slab_shape).map(|(at, length)| at * length).collect();
    index::position(&origin, chunk_shape) as u64
}

/// From the first element that `part` selects to the last, in C order.
fn selected_offsets(part: &Part, shape: &[u64]) -> Range<u64> {
    let mut start = usize::MAX;
    let mut end = 0;
    part.for_each_rows(shape, &mut |rows| {
        start = start.min(rows.offset);
        end = end.max(rows.offset + (rows.count - 1) * rows.offset_step + rows.width);
    });
    start as u64..end as u64
}

impl RangeStep {
    pub fn decoded_size(&self) -> u64 {
        self.bytes_each().saturating_mul(self.items.len() as u64)
    }

    /// What is not decoded costs only its selected bytes. The first item stands for all.
    fn bytes_each(&self) -> u64 {
        let Chunks { layout, shape, split, items, .. } = &*self.chunks;
        if self.range.is_empty() && layout.element_size.is_some() {
            return layout.decoded_size(&[split.part(items[self.items.start].nth).count()]);
        }
        layout.decoded_size(shape)
    }

    /// Fails if this is part of an uncompressed chunk, which cannot have `object_len` bytes.
    pub fn check_object_len(&self, object_len: u64) -> Result<()> {
        let Home::Uncompressed(shape) = &self.chunks.home else { return Ok(()) };
        let expected = self.chunks.layout.decoded_size(shape);
        if object_len == expected {
            return Ok(());
        }
        let error =
            zarr_codec::Error::Length { expected: expected as usize, found: object_len as usize };
        Err(error.into())
    }

    pub fn decode(&self, bytes: &[u8], reader: &Reader) -> Result<()> {
        let Self { chunks, range, .. } = self;
        if bytes.len() as u64 != range.end - range.start {
            let given = bytes.len();
            return Err(Error::Invalid(format!(
                "{given} bytes were given for the range {range:?}"
            )));
        }
        let items = &chunks.items[self.items.clone()];
        let decoded = try_map(reader.workers, items.len(), self.bytes_each(), |nth| {
            let item = &items[nth];
            let start = (item.range.start - range.start) as usize;
            let end = (item.range.end - range.start) as usize;
            chunks.decode(item, &bytes[start..end], reader)
        });
        decoded.map(drop)
    }
}
