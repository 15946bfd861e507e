//! A read as steps that each need one range of bytes.

use std::ops::Range;
use std::sync::Arc;

use zarr_grid::Coordinates;
use zarr_index::Part;

use crate::blocks::BlocksStep;
use crate::index_step::IndexStep;
use crate::ranges::RangeStep;
use crate::{Error, Layout, Result, ShardIndex};

/// The bytes of a stored object that a [`Step`] needs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Need {
    /// All of them. No intact object is longer than `limit`.
    #[allow(missing_docs)]
    Whole { limit: u64 },
    /// These. A step that only fills in absent chunks needs an empty range.
    Span(Range<u64>),
    /// The last so many.
    Suffix(u64),
}

impl Need {
    /// The bytes to fetch from an object that has `object_len` of them.
    pub fn within(&self, object_len: u64) -> Range<u64> {
        match self {
            Self::Whole { .. } => 0..object_len,
            Self::Span(range) => range.start.min(object_len)..range.end.min(object_len),
            Self::Suffix(len) => object_len.saturating_sub(*len)..object_len,
        }
    }
}

/// One range of bytes that a read needs, and what to do with it.
///
/// [`Reader::start`](crate::Reader::start) gives the first step of an object, and
/// [`Reader::advance`](crate::Reader::advance) gives the ones that follow. Steps can be taken in any
/// order. All their bytes must come from one version of the object.
#[derive(Debug)]
pub struct Step(pub(crate) Kind);

#[derive(Debug)]
pub(crate) enum Kind {
    Whole(Box<WholeStep>),
    Index(Box<IndexStep>),
    Range(RangeStep),
    Blocks(Box<BlocksStep>),
    /// The ranges of an uncompressed chunk. The answer to the first also shows that its length is right.
    Uncompressed(Vec<RangeStep>),
}

#[derive(Debug, Clone)]
pub(crate) struct WholeStep {
    pub layout: Arc<Layout>,
    pub shape: Coordinates,
    pub part: Part,
    pub limit: u64,
}

/// Tells one index from the others in the same version of a stored object.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct IndexKey {
    pub(crate) depth: usize,
    pub(crate) shard: Option<Range<u64>>,
}

impl Step {
    /// The bytes to fetch.
    pub fn need(&self) -> Need {
        match &self.0 {
            Kind::Whole(step) => Need::Whole { limit: step.limit },
            Kind::Index(step) => step.need(),
            Kind::Range(step) => Need::Span(step.range.clone()),
            Kind::Blocks(step) => Need::Span(step.range.clone()),
            Kind::Uncompressed(steps) => Need::Span(steps[0].range.clone()),
        }
    }

    /// Roughly the bytes that this step and those that follow from it decode, at least.
    pub fn decoded_size(&self) -> u64 {
        match &self.0 {
            Kind::Whole(step) => step.layout.decoded_size(&step.shape),
            Kind::Index(step) => step.decode_unit(),
            Kind::Range(step) => step.decoded_size(),
            Kind::Blocks(step) => step.decoded_size(),
            Kind::Uncompressed(steps) => steps[0].decoded_size(),
        }
    }

    /// The key for a cache of indexes, if an index is what this step needs.
    pub fn index_key(&self) -> Option<IndexKey> {
        self.as_index().ok().map(IndexStep::key)
    }

    /// The index in the fetched `bytes`, to keep or to list. `object_len` is the length of the whole
    /// stored object. [`Reader::advance_with_index`](crate::Reader::advance_with_index) goes on from it.
    pub fn parse_index(&self, bytes: &[u8], object_len: u64) -> Result<ShardIndex> {
        self.as_index()?.parse(bytes, object_len)
    }

    pub(crate) fn as_index(&self) -> Result<&IndexStep> {
        match &self.0 {
            Kind::Index(step) => Ok(step),
            _ => Err(Error::Invalid("the step needs no index".into())),
        }
    }
}

impl Layout {
    /// The step that needs the outermost index of a shard of `shape`. It fails if there are no
    /// shards, or if a codec after the shard, such as a checksum, needs all of its bytes.
    pub fn index_step(&self, shape: &[u64]) -> Result<Step> {
        let Some(view) = self.addressable() else {
            return Err(Error::Invalid("there are no shards whose index can be read alone".into()));
        };
        Ok(Step(Kind::Index(IndexStep::new(view, shape, &Part::whole(shape))?)))
    }
}
