//! What a draft knows of the object that it replaces.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use zarr_codec::Buffer;

use crate::layout::ShardView;
use crate::{Error, Layout, Piece, Result, ShardIndex};

/// An old chunk or shard, which may lie within another.
#[derive(Debug, Clone)]
pub(crate) struct Old {
    /// Its bytes in the stored object.
    pub extent: Range<u64>,
    /// Stretches of the stored object by their offset. They are sorted, and none is within another.
    supplied: Arc<Vec<(u64, Bytes)>>,
    /// Known once a shard is [opened](Self::open).
    pub index: Option<Arc<ShardIndex>>,
}

fn end_of((start, bytes): &(u64, Bytes)) -> u64 {
    start + bytes.len() as u64
}

impl Old {
    pub fn of_len(len: u64) -> Self {
        Self { extent: 0..len, supplied: Arc::default(), index: None }
    }

    pub fn of_bytes(bytes: Bytes) -> Self {
        Self { extent: 0..bytes.len() as u64, supplied: Arc::new(vec![(0, bytes)]), index: None }
    }

    pub fn supply(&mut self, offset: u64, bytes: Bytes) {
        let end = offset.saturating_add(bytes.len() as u64);
        if end > self.extent.end || self.get(&(offset..end)).is_some() {
            return;
        }
        let supplied = Arc::make_mut(&mut self.supplied);
        let first = supplied.partition_point(|(start, _)| *start < offset);
        let within = supplied[first..].partition_point(|stretch| end_of(stretch) <= end);
        supplied.splice(first..first + within, [(offset, bytes)]);
    }

    /// The bytes of `range` in the stored object, if they have been supplied.
    pub fn get(&self, range: &Range<u64>) -> Option<Bytes> {
        if range.is_empty() {
            return Some(Bytes::new());
        }
        let after = self.supplied.partition_point(|(start, _)| *start <= range.start);
        let stretch @ (start, bytes) = self.supplied[..after].last()?;
        if range.end > end_of(stretch) {
            return None;
        }
        Some(bytes.slice((range.start - start) as usize..(range.end - start) as usize))
    }

    pub fn bytes(&self) -> Result<Bytes> {
        self.get(&self.extent).ok_or_else(|| not_supplied(&self.extent))
    }

    /// The inner chunk at `position` of a shard that has been opened, if it is stored.
    pub fn inner(&self, position: usize) -> Result<Option<Self>> {
        let Some(index) = &self.index else { return Ok(None) };
        let Some(range) = index.range(position)? else { return Ok(None) };
        Ok(Some(Self {
            extent: self.in_object(range),
            supplied: self.supplied.clone(),
            index: None,
        }))
    }

    pub fn in_object(&self, range: Range<u64>) -> Range<u64> {
        self.extent.start + range.start..self.extent.start + range.end
    }

    /// Reads the index, if this is a shard that can be patched. Returns the bytes that are missing
    /// for that, or for decoding any other object.
    pub fn open(&mut self, layout: &Layout, shape: &[u64]) -> Result<Option<Range<u64>>> {
        if self.index.is_some() {
            return Ok(None);
        }
        let needs_all = layout.patchable().is_none_or(|view| view.wrapper.is_some());
        if needs_all && self.get(&self.extent).is_none() {
            return Ok(Some(self.extent.clone()));
        }
        let Some(view) = layout.patchable() else { return Ok(None) };
        if let Some(wrapper) = &view.wrapper {
            let mut shard = Buffer::default();
            wrapper.decode(&self.bytes()?, &[], &mut shard)?;
            let mut unwrapped = Self::of_bytes(Bytes::from_owner(shard));
            unwrapped.read_index(view, shape)?;
            *self = unwrapped;
            return Ok(None);
        }
        self.read_index(view, shape)
    }

    fn read_index(&mut self, view: &ShardView, shape: &[u64]) -> Result<Option<Range<u64>>> {
        let counts = view.counts(shape)?;
        let shard_len = self.extent.end - self.extent.start;
        let range = self.in_object(view.sharding.index_range(&counts, shard_len)?);
        let Some(stored) = self.get(&range) else { return Ok(Some(range)) };
        self.index = Some(Arc::new(view.sharding.parse_index(stored, &counts, shard_len)?));
        Ok(None)
    }

    /// Adds `range` of the stored object to `pieces`, as bytes where they have been supplied.
    pub fn keep(&self, mut range: Range<u64>, pieces: &mut Vec<Piece>) {
        let first = self.supplied.partition_point(|stretch| end_of(stretch) <= range.start);
        for stretch @ (start, bytes) in &self.supplied[first..] {
            if *start >= range.end || range.is_empty() {
                break;
            }
            if *start > range.start {
                pieces.push(Piece::Kept { source: Piece::OLD, range: range.start..*start });
                range.start = *start;
            }
            let end = range.end.min(end_of(stretch));
            pieces.push(Piece::New(
                bytes.slice((range.start - start) as usize..(end - start) as usize),
            ));
            range.start = end;
        }
        if !range.is_empty() {
            pieces.push(Piece::Kept { source: Piece::OLD, range });
        }
    }
}

pub(crate) fn not_supplied(range: &Range<u64>) -> Error {
    Error::Invalid(format!("the draft needs the old bytes {range:?}, which were not supplied"))
}
