//! The step that reads a shard's index, and finds the selected inner chunks in it.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use zarr_codec::zeroed;
use zarr_grid::Coordinates;
use zarr_index::{Part, Split};

use crate::layout::ShardView;
use crate::ranges::{Chunks, Home, Item, Source};
use crate::sharding::Sharding;
use crate::step::Kind;
use crate::{IndexKey, Need, Reader, Result, ShardIndex, Step, index};

/// An inner shard up to this length that is wanted whole is one range, which saves the round trip
/// for its index.
const WHOLE_INNER_SHARD: u64 = 8 << 20;

/// Needs the index of a shard, which may lie within another.
#[derive(Debug)]
pub(crate) struct IndexStep {
    sharding: Arc<Sharding>,
    counts: Coordinates,
    index_len: u64,
    part: Part,
    /// The shard's bytes in the stored object, or `None` if it is that object.
    extent: Option<Range<u64>>,
    /// The inner chunks that lead here, outermost first.
    path: Vec<Coordinates>,
}

impl IndexStep {
    pub fn new(view: &ShardView, shape: &[u64], part: &Part) -> Result<Box<Self>> {
        let counts = view.counts(shape)?;
        Ok(Box::new(Self {
            index_len: view.sharding.index_len(&counts)?,
            sharding: view.sharding.clone(),
            part: view.part(part).into_owned(),
            extent: None,
            path: Vec::new(),
            counts,
        }))
    }

    /// A shard that is too short gives fewer bytes, which [`parse`](Self::parse) reports.
    pub fn need(&self) -> Need {
        let len = self.index_len;
        match (&self.extent, self.sharding.index_at_start) {
            (None, true) => Need::Span(0..len),
            (None, false) => Need::Suffix(len),
            (Some(shard), true) => Need::Span(shard.start..shard.end.min(shard.start + len)),
            (Some(shard), false) => {
                Need::Span(shard.end.saturating_sub(len).max(shard.start)..shard.end)
            }
        }
    }

    pub fn key(&self) -> IndexKey {
        IndexKey { depth: self.path.len(), shard: self.extent.clone() }
    }

    pub fn decode_unit(&self) -> u64 {
        self.sharding.inner.decode_unit(&self.sharding.chunk_shape)
    }

    pub fn parse(&self, bytes: &[u8], object_len: u64) -> Result<ShardIndex> {
        let shard_len = self.extent.as_ref().map_or(object_len, |shard| shard.end - shard.start);
        // Copied, since an index can outlive the much larger object that its bytes are part of.
        let mut stored = zeroed::<u8>(bytes.len())?;
        stored.copy_from_slice(bytes);
        let index = self.sharding.parse_index(Bytes::from(stored), &self.counts, shard_len);
        index.map_err(|error| error.below(&self.path))
    }

    /// The steps that follow from the index.
    pub fn follow(&self, index: &ShardIndex, reader: &Reader) -> Result<Vec<Step>> {
        index.check_counts(&self.counts)?;
        let layout = &self.sharding.inner;
        let shape = &self.sharding.chunk_shape;
        let split = self.part.split(&self.sharding.dimensions)?;
        let mut items = crate::with_room(split.len())?;
        let mut inner_shards = Vec::new();
        for nth in 0..split.len() {
            let range = self.range_of(&split.chunk(nth), index)?;
            let is_inner_shard = layout.addressable().is_some() && !range.is_empty();
            let needs_index = is_inner_shard
                && (range.end - range.start > WHOLE_INNER_SHARD || !split.part(nth).covers(shape));
            if needs_index {
                inner_shards.push(Item { nth, range, source: Source::Stored });
            } else {
                items.push(self.item(&split, nth, range, reader));
            }
        }
        for items in [&mut items, &mut inner_shards] {
            items.sort_unstable_by_key(|item| (item.range.start, item.range.end));
            if reader.only_checks() {
                // Entries may share their bytes, which then need no second look.
                items.dedup_by(|a, b| a.range == b.range && split.part(b.nth).covers(shape));
            }
        }

        let mut steps = Vec::new();
        for Item { nth, range, .. } in inner_shards {
            let view = layout.addressable().expect("it holds inner shards");
            let mut step = Self::new(view, shape, &split.part(nth))?;
            step.extent = Some(range);
            step.path = [&self.path[..], &[split.chunk(nth)]].concat();
            steps.push(Step(Kind::Index(step)));
        }
        let home = Home::Shard(self.path.clone());
        let chunks = Chunks { layout: layout.clone(), shape: shape.clone(), split, items, home };
        steps.extend(chunks.into_steps(reader).map(Kind::Range).map(Step));
        Ok(steps)
    }

    /// Needs as little as it can of the inner chunk that is stored at `range`.
    fn item(&self, split: &Split, nth: usize, range: Range<u64>, reader: &Reader) -> Item {
        let layout = &self.sharding.inner;
        let shape = &self.sharding.chunk_shape;
        if let Some(cache) = reader.cache_for(layout, shape)
            && !range.is_empty()
            && let Some(decoded) = cache.get(&range)
        {
            return Item { nth, range: 0..0, source: Source::Cached(decoded) };
        }
        let has_raw_len = range.end - range.start == layout.decoded_size(shape);
        if has_raw_len && reader.takes_raw_ranges(layout, shape) && !reader.only_checks() {
            return Item::raw(nth, range.start, layout, shape, &split.part(nth));
        }
        Item { nth, range, source: Source::Stored }
    }

    /// The bytes of an inner chunk in the stored object. They are empty if it is absent.
    fn range_of(&self, chunk: &[u64], index: &ShardIndex) -> Result<Range<u64>> {
        let base = self.extent.as_ref().map_or(0, |shard| shard.start);
        match index.range(index::position(chunk, &self.counts)) {
            Ok(Some(range)) => Ok(base + range.start..base + range.end),
            Ok(None) => Ok(0..0),
            Err(error) => Err(error.below(&self.path)),
        }
    }
}
