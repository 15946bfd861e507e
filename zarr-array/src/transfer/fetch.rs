//! Fetches ranges of one version of an object.

use std::ops::{Deref, Range};
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use zarr_codec::{Buffer, zeroed};
use zarr_store::{ByteRange, Fetched, Version};

use crate::driver::{Io, Tasks};
use crate::{Error, Location, Result};

/// The most bytes that are under way for one list of ranges, beyond the result.
const UNDER_WAY: u64 = 16 << 20;
/// The same for the pieces of one range.
const PIECES_UNDER_WAY: u64 = 512 << 20;
/// From a disk, reading a gap of this length costs about as much as another call.
const LOCAL_GAP: u64 = 8 << 10;

/// One version of a stored object. If it has changed, reading it ends in a conflict.
#[derive(Debug, Clone, Copy)]
pub struct Pinned<'a> {
    /// Any folder in its store.
    pub location: &'a Location,
    /// Its key in the store.
    pub key: &'a str,
    /// `None` if the store has no versions. Then only the size is compared.
    pub version: Option<&'a Version>,
    /// Its length in bytes.
    pub size: u64,
}

/// Bytes that are about to be decoded.
pub(crate) enum Lent {
    /// In memory that the thread uses again.
    Scratch(Buffer),
    Fetched(Bytes),
}

impl Deref for Lent {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Scratch(buffer) => buffer,
            Self::Fetched(bytes) => bytes,
        }
    }
}

/// A later answer about an object that had `size` bytes. This check is all that a store with no
/// versions allows.
pub(crate) fn same_object(key: &str, size: u64, fetched: Option<Fetched>) -> Result<Fetched> {
    match fetched {
        Some(fetched) if fetched.size == size => Ok(fetched),
        _ => Err(zarr_store::Error::conflict(key).into()),
    }
}

impl<'a> Pinned<'a> {
    /// The version that `first` is part of.
    pub fn of(location: &'a Location, key: &'a str, first: &'a Fetched) -> Self {
        Self { location, key, version: first.version.as_ref(), size: first.size }
    }

    fn out_of_memory(self, cause: zarr_codec::Error) -> Error {
        Error::chunk(self.key, cause.into())
    }

    pub(crate) async fn lend(self, io: Io<'_>, range: Range<u64>) -> Result<Lent> {
        if self.location.is_remote() || range.is_empty() {
            return self.fetch(io, range).await.map(Lent::Fetched);
        }
        let len = usize::try_from(range.end - range.start).unwrap_or(usize::MAX);
        let mut buffer = Buffer::with_len(len).map_err(|cause| self.out_of_memory(cause))?;
        io.read_at(self.location, self.key, self.version, range.start, &mut buffer).await?;
        Ok(Lent::Scratch(buffer))
    }

    pub(crate) async fn fetch(self, io: Io<'_>, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        if range.end - range.start <= self.max_request_size() {
            return self.request(io, range).await;
        }
        Box::pin(self.fetch_after(io, &[], range)).await
    }

    /// `start` and then `range`, which comes in requests of a bounded length.
    pub(crate) async fn fetch_after(
        self,
        io: Io<'_>,
        start: &[u8],
        range: Range<u64>,
    ) -> Result<Bytes> {
        let len = range.end - range.start;
        let total = usize::try_from(len.saturating_add(start.len() as u64)).unwrap_or(usize::MAX);
        let mut bytes = zeroed::<u8>(total).map_err(|cause| self.out_of_memory(cause))?;
        bytes[..start.len()].copy_from_slice(start);
        let rest = &Mutex::new(&mut bytes[start.len()..]);
        let network = self.location.options().network;
        let step = if self.location.is_remote() { network.range_size() } else { u64::MAX };
        let first = range.start;
        let fetch_piece = move |io, nth: usize| async move {
            let offset = nth as u64 * step;
            let end = len.min(offset.saturating_add(step));
            let piece = self.request(io, first + offset..first + end).await?;
            let mut rest = rest.lock().unwrap_or_else(PoisonError::into_inner);
            rest[offset as usize..end as usize].copy_from_slice(&piece);
            Ok(())
        };
        let pieces = Tasks::of_requests(len.div_ceil(step) as usize);
        io.for_each(pieces.within(network.max_bytes.min(PIECES_UNDER_WAY), step), fetch_piece)
            .await?;
        Ok(bytes.into())
    }

    /// The bytes of each of `ranges`. Those that lie close together come in one request.
    pub(crate) async fn fetch_all(self, io: Io<'_>, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let groups = self.neighbours(ranges);
        let longest = groups.iter().map(|(span, _)| span.end - span.start).max().unwrap_or(0);
        let groups = &groups;
        let fetch_group = move |io, nth: usize| async move {
            let (span, members) = &groups[nth];
            let bytes = self.fetch(io, span.clone()).await?;
            let wanted: u64 = members.iter().map(|&at| ranges[at].end - ranges[at].start).sum();
            let cut = |&at: &usize| {
                let Range { start, end } = ranges[at];
                let part = bytes.slice((start - span.start) as usize..(end - span.start) as usize);
                // A slice would keep the gaps in memory.
                if wanted < bytes.len() as u64 / 2 { Bytes::copy_from_slice(&part) } else { part }
            };
            Ok(Vec::from_iter(members.iter().map(cut)))
        };
        let tasks = Tasks::new(groups.len(), longest).within(UNDER_WAY, longest);
        let mut all = vec![Bytes::new(); ranges.len()];
        for ((_, members), fetched) in groups.iter().zip(io.map(tasks, fetch_group).await?) {
            members.iter().zip(fetched).for_each(|(&at, bytes)| all[at] = bytes);
        }
        Ok(all)
    }

    /// The spans to ask for, each with the numbers of the ranges in it.
    fn neighbours(self, ranges: &[Range<u64>]) -> Vec<(Range<u64>, Vec<usize>)> {
        let network = self.location.options().network;
        let max_gap = if self.location.is_remote() { network.max_gap } else { LOCAL_GAP };
        let max_len = network.max_request_size.min(UNDER_WAY / 2);
        let mut order = Vec::from_iter(0..ranges.len());
        order.sort_unstable_by_key(|&at| ranges[at].start);
        let mut groups: Vec<(Range<u64>, Vec<usize>)> = Vec::new();
        for at in order {
            let range = &ranges[at];
            match groups.last_mut() {
                Some((span, members))
                    if range.start <= span.end.saturating_add(max_gap)
                        && (range.end <= span.end || range.end - span.start <= max_len) =>
                {
                    span.end = span.end.max(range.end);
                    members.push(at);
                }
                _ => groups.push((range.clone(), vec![at])),
            }
        }
        groups
    }

    fn max_request_size(self) -> u64 {
        match self.location.is_remote() {
            true => self.location.options().network.max_request_size.max(1),
            false => u64::MAX,
        }
    }

    async fn request(self, io: Io<'_>, range: Range<u64>) -> Result<Bytes> {
        let len = range.end - range.start;
        let fetched = io.get(self.location, self.key, ByteRange::Span(range), self.version).await?;
        let fetched = fetched.filter(|fetched| fetched.bytes.len() as u64 == len);
        Ok(same_object(self.key, self.size, fetched)?.bytes)
    }
}
