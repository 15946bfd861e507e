//! A read as steps that each need one range of bytes.

use std::ops::Range;
use std::sync::Arc;

use zarr_grid::{Coordinates, DimensionGrid, FixedDimension};
use zarr_index::{Part, Split};

use crate::layout::ShardView;
use crate::sharding::Sharding;
use crate::{Error, Layout, Reader, Result, ShardIndex, index, try_map};

/// Uncompressed chunks above this size are read in slabs of it, which stay in the cache.
const SLAB_BYTES: u64 = 256 << 10;

/// How the read of one stored object begins.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "it lives on the stack, once for each object")]
pub enum Start {
    /// Fetch all of it, and give it to [`Reader::decode`].
    Whole {
        /// No intact object is longer.
        limit: u64,
    },
    /// It is a large uncompressed chunk. Go on as for `Whole`, or learn its length and use
    /// [`Reader::slabs`].
    Plain {
        /// Its length if it is intact.
        len: u64,
    },
    /// It is a shard, and its index comes first.
    Index(IndexStep),
}

/// What is left to do once an index is known.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Step {
    Index(Box<IndexStep>),
    Data(DataStep),
}

/// Where an index is in the stored object.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum IndexRange {
    /// At these bytes.
    Span(Range<u64>),
    /// In this many bytes at the end.
    Suffix(u64),
}

/// Needs the index of a shard, which may lie within another.
#[derive(Debug)]
pub struct IndexStep {
    sharding: Arc<Sharding>,
    counts: Coordinates,
    index_len: u64,
    part: Part,
    /// The shard's bytes in the stored object, or `None` if it is that object.
    extent: Option<Range<u64>>,
    /// The inner chunks that lead here, outermost first.
    path: Vec<Coordinates>,
}

/// Needs the bytes of some neighbouring inner chunks, or nothing if they are absent.
#[derive(Debug)]
pub struct DataStep {
    plan: Arc<Plan>,
    items: Range<usize>,
    range: Option<Range<u64>>,
}

/// What the data steps of one shard share.
#[derive(Debug)]
struct Plan {
    layout: Arc<Layout>,
    shape: Coordinates,
    split: Split,
    /// Which piece of the split is at which bytes. Absent ones come first, with no bytes.
    items: Vec<(usize, Range<u64>)>,
    /// `None` for the slabs of a plain chunk.
    path: Option<Vec<Coordinates>>,
}

impl Layout {
    /// The first step in reading `part` of an object of `shape`.
    #[doc(hidden)]
    pub fn start(&self, shape: &[u64], part: &Part) -> Result<Start> {
        if let Some(view) = self.addressable() {
            return IndexStep::new(view, shape, part).map(Start::Index);
        }
        let len = *self.chain.encoded_len(shape)?.end() as u64;
        Ok(if self.chain.is_identity() && len > SLAB_BYTES {
            Start::Plain { len }
        } else {
            Start::Whole { limit: len }
        })
    }
}

fn located(error: Error, path: &[Coordinates]) -> Error {
    path.iter().rev().fold(error, |error, chunk| error.within(chunk))
}

impl IndexStep {
    pub(crate) fn new(view: &ShardView, shape: &[u64], part: &Part) -> Result<Self> {
        let counts = view.counts(shape)?;
        Ok(Self {
            index_len: view.sharding.index_len(&counts)?,
            sharding: view.sharding.clone(),
            part: view.part(part).into_owned(),
            extent: None,
            path: Vec::new(),
            counts,
        })
    }

    /// The bytes to fetch. A shard that is too short gives fewer, which [`decode`](Self::decode)
    /// reports.
    pub fn range(&self) -> IndexRange {
        match (&self.extent, self.sharding.index_at_start) {
            (None, true) => IndexRange::Span(0..self.index_len),
            (None, false) => IndexRange::Suffix(self.index_len),
            (Some(shard), true) => {
                IndexRange::Span(shard.start..shard.end.min(shard.start + self.index_len))
            }
            (Some(shard), false) => IndexRange::Span(
                shard.end.saturating_sub(self.index_len).max(shard.start)..shard.end,
            ),
        }
    }

    /// Tells this index from all others in the same version of the stored object.
    pub fn cache_key(&self) -> (usize, Range<u64>) {
        (self.path.len(), self.extent.clone().unwrap_or(0..0))
    }

    /// Decodes the fetched bytes. `object_len` is the length of the whole stored object.
    pub fn decode(&self, bytes: &[u8], object_len: u64) -> Result<ShardIndex> {
        let shard_len = self.extent.as_ref().map_or(object_len, |shard| shard.end - shard.start);
        let regions = self.sharding.regions(self.index_len, shard_len);
        // Copied, since an index can outlive the much larger object that its bytes are part of.
        let stored = bytes::Bytes::copy_from_slice(bytes);
        let index =
            regions.and_then(|[_, data]| self.sharding.decode_index(stored, &self.counts, data));
        index.map_err(|error| located(error, &self.path))
    }

    /// The steps that follow from the index.
    pub fn plan(&self, index: &ShardIndex, reader: &Reader) -> Result<Vec<Step>> {
        let (layout, shape) = (&self.sharding.inner, &self.sharding.chunk_shape);
        let base = self.extent.as_ref().map_or(0, |shard| shard.start);
        let split = self.part.split(&self.sharding.dimensions)?;
        let (mut items, mut nested) = (Vec::with_capacity(split.len()), Vec::new());
        for nth in 0..split.len() {
            let chunk = split.chunk(nth);
            let range = index
                .range(index::position(&chunk, &self.counts))
                .map_err(|e| located(e, &self.path))?;
            let range = range.map_or(0..0, |range| base + range.start..base + range.end);
            // An inner shard that is wanted whole is one range, and needs no round trip for its index.
            match layout
                .addressable()
                .filter(|_| !range.is_empty())
                .map(|view| (view, split.part(nth)))
            {
                Some((view, part)) if !part.covers(shape) => {
                    let path = self.path.iter().cloned().chain([chunk]).collect();
                    let step = Self { extent: Some(range), path, ..Self::new(view, shape, &part)? };
                    nested.push(Step::Index(Box::new(step)));
                }
                _ => items.push((nth, range)),
            }
        }
        items.sort_unstable_by_key(|(_, range)| (range.start, range.end));
        let plan = Plan {
            layout: layout.clone(),
            shape: shape.clone(),
            split,
            items,
            path: Some(self.path.clone()),
        };
        nested.extend(plan.into_steps(reader));
        Ok(nested)
    }
}

impl Reader<'_> {
    /// The steps that read a [`Start::Plain`] chunk whose stored length is `object_len`.
    pub fn slabs(
        &self,
        layout: &Arc<Layout>,
        shape: &[u64],
        part: &Part,
        object_len: u64,
    ) -> Result<Vec<Step>> {
        let len = layout.decoded_size(shape);
        if object_len != len {
            return Err(zarr_codec::Error::Length {
                expected: len as usize,
                found: object_len as usize,
            }
            .into());
        }
        let size = layout.decoded_size(&[]);
        let slab = zarr_grid::order::slab_shape(shape, SLAB_BYTES / size);
        let fixed =
            |&size| FixedDimension::new(size).map(|axis| Arc::new(axis) as Arc<dyn DimensionGrid>);
        let dimensions: Result<Vec<_>, _> = slab.iter().map(fixed).collect();
        let split = part.split(&dimensions.map_err(|error| Error::Invalid(error.to_string()))?)?;
        let items = (0..split.len()).map(|nth| {
            let origin: Coordinates =
                split.chunk(nth).iter().zip(&slab).map(|(at, length)| at * length).collect();
            let start = index::position(&origin, shape) as u64 * size;
            (nth, start..len.min(start + layout.decoded_size(&slab)))
        });
        let items = items.collect();
        Ok(Plan { layout: layout.clone(), shape: slab, split, items, path: None }
            .into_steps(self)
            .collect())
    }
}

impl Plan {
    /// Joins items whose bytes lie close together.
    fn into_steps(self, reader: &Reader) -> impl Iterator<Item = Step> {
        let (plan, merge, mut next) = (Arc::new(self), reader.merge, 0);
        std::iter::from_fn(move || {
            let (first, mut range) = (next, plan.items.get(next)?.1.clone());
            next += 1;
            while let Some((_, item)) = plan.items.get(next) {
                let is_near = item.start <= range.end.saturating_add(merge.max_gap);
                if item.is_empty() != range.is_empty()
                    || !is_near
                    || item.end - range.start > merge.max_len
                {
                    break;
                }
                range.end = range.end.max(item.end);
                next += 1;
            }
            let range = Some(range).filter(|range| !range.is_empty());
            Some(Step::Data(DataStep { plan: plan.clone(), items: first..next, range }))
        })
    }
}

impl Step {
    /// Roughly the bytes that the step will decode.
    pub(crate) fn weight(&self) -> u64 {
        match self {
            Self::Index(step) => step.sharding.inner.decode_unit(&step.sharding.chunk_shape),
            Self::Data(step) => step
                .plan
                .layout
                .decoded_size(&step.plan.shape)
                .saturating_mul(step.items.len() as u64),
        }
    }
}

impl DataStep {
    /// The bytes of the stored object to fetch.
    pub fn range(&self) -> Option<Range<u64>> {
        self.range.clone()
    }

    /// Decodes the bytes of [`range`](Self::range) into the reader's output.
    pub fn decode(&self, bytes: &[u8], reader: &Reader) -> Result<()> {
        let Plan { layout, shape, split, items, path } = &*self.plan;
        let whole = self.range.clone().unwrap_or(0..0);
        if bytes.len() as u64 != whole.end - whole.start {
            return Err(Error::Invalid(format!(
                "{} bytes were given for the range {whole:?}",
                bytes.len()
            )));
        }
        let items = &items[self.items.clone()];
        let decode = |at: usize| {
            let (nth, range) = &items[at];
            let stored =
                &bytes[(range.start - whole.start) as usize..(range.end - whole.start) as usize];
            let Some(path) = path else {
                reader.output.scatter(
                    stored,
                    layout.decoded_size(&[]) as usize,
                    shape,
                    &split.part(*nth),
                );
                return Ok(());
            };
            let decoded = reader.decode(
                layout,
                self.range.is_some().then_some(stored),
                shape,
                &split.part(*nth),
            );
            decoded.map_err(|error| located(error.within(&split.chunk(*nth)), path))
        };
        try_map(reader.workers, items.len(), layout.decoded_size(shape), decode).map(drop)
    }
}
