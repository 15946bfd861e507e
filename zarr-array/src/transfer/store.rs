//! Stores an object from its pieces: in one request, or in parts if it is large.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use bytes::Bytes;
use futures_util::future::{try_join, try_join_all};
use zarr_shard::Piece;
use zarr_store::Condition;

use super::{Pinned, Spill};
use crate::driver::{Io, Tasks, Upload};
use crate::{Location, Result};

/// A larger object goes up in parts, side by side, which costs two more round trips.
const ONE_REQUEST: u64 = 4 * PART;
/// The same under a condition, which some services honour only on a plain write.
const ONE_CONDITIONAL_REQUEST: u64 = 96 << 20;
/// The most bytes that storing one object fetches and holds: two parts go up while two come down,
/// and the client needs about one more.
pub const MEMORY_OF_AN_UPLOAD: u64 = 32 << 20;
const PART: u64 = 6 << 20;
/// That of S3.
const MAX_PARTS: u64 = 10_000;
/// Parts that are in memory already go up this many at a time.
const PARTS_AT_ONCE: usize = 64;
/// From this length on, a kept range is left to a store that can copy it.
const WORTH_COPYING: u64 = 64 << 10;

/// Where kept pieces come from.
#[derive(Clone, Copy, Default)]
pub struct Sources<'a> {
    /// By the pieces' numbers for them.
    pub objects: &'a [Pinned<'a>],
    /// For the pieces that it has given.
    pub spill: Option<&'a Spill>,
}

impl Sources<'_> {
    /// The bytes of each piece.
    pub(crate) async fn fetch(self, io: Io<'_>, pieces: Vec<Piece>) -> Result<Vec<Bytes>> {
        let mut wanted = BTreeMap::<usize, (Vec<usize>, Vec<Range<u64>>)>::new();
        let mut all = Vec::with_capacity(pieces.len());
        for (at, piece) in pieces.into_iter().enumerate() {
            match piece {
                Piece::New(bytes) => all.push(bytes),
                Piece::Kept { source, range } => {
                    let (places, ranges) = wanted.entry(source).or_default();
                    places.push(at);
                    ranges.push(range);
                    all.push(Bytes::new());
                }
            }
        }
        if wanted.is_empty() {
            return Ok(all);
        }
        let wanted = Vec::from_iter(wanted);
        let fetch = |io, nth: usize| {
            let (source, (_, ranges)) = &wanted[nth];
            self.fetch_from(io, *source, ranges)
        };
        let fetched = Box::pin(io.map(Tasks::of_requests(wanted.len()), fetch)).await?;
        for ((_, (places, _)), fetched) in wanted.iter().zip(fetched) {
            places.iter().zip(fetched).for_each(|(&at, bytes)| all[at] = bytes);
        }
        Ok(all)
    }

    async fn fetch_from(
        self,
        io: Io<'_>,
        source: usize,
        ranges: &[Range<u64>],
    ) -> Result<Vec<Bytes>> {
        match self.spill {
            Some(spill) if source == Spill::SOURCE => {
                io.compute(PART, |_| spill.read(ranges)).await
            }
            _ => self.objects[source].fetch_all(io, ranges).await,
        }
    }
}

fn size_of_new(pieces: &[Piece]) -> u64 {
    pieces.iter().filter_map(Piece::as_new).map(|bytes| bytes.len() as u64).sum()
}

fn size_of_all(pieces: &[Piece]) -> u64 {
    pieces.iter().map(Piece::size).fold(0, u64::saturating_add)
}

/// The bytes that are held while these pieces are stored.
pub(crate) fn memory_to_store(pieces: &[Piece]) -> u64 {
    size_of_all(pieces).min(size_of_new(pieces) + MEMORY_OF_AN_UPLOAD)
}

/// Where an object goes.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub location: &'a Location,
    pub key: &'a str,
    pub condition: Condition<'a>,
    /// Even if its bytes stay. S3's ETag is a hash of the parts, so it goes up in parts of a length
    /// that no other write uses.
    pub needs_new_version: bool,
}

impl<'a> Target<'a> {
    pub fn new(location: &'a Location, key: &'a str, condition: Condition<'a>) -> Self {
        Self { location, key, condition, needs_new_version: false }
    }
}

pub(crate) async fn store_pieces(
    io: Io<'_>,
    target: Target<'_>,
    pieces: Vec<Piece>,
    sources: Sources<'_>,
) -> Result<()> {
    let Target { location, key, condition, needs_new_version } = target;
    let size = size_of_all(&pieces);
    let kept = size - size_of_new(&pieces);
    let most_to_fetch = if location.is_remote() { MEMORY_OF_AN_UPLOAD } else { WORTH_COPYING };
    // Parts that must be fetched first go up only two at a time.
    let gains_by_parts =
        location.is_remote() && kept == 0 && matches!(condition, Condition::Always);
    let one_request = if gains_by_parts { ONE_REQUEST } else { ONE_CONDITIONAL_REQUEST };
    if (size > one_request || kept > most_to_fetch || needs_new_version)
        && let Some(upload) = io.upload(location, key, condition).await?
    {
        if location.is_remote() {
            let part_size = PART.max(size.div_ceil(MAX_PARTS)) + u64::from(needs_new_version);
            let at_once = if kept == 0 { PARTS_AT_ONCE } else { 2 };
            Box::pin(send_side_by_side(&upload, pieces.into(), sources, part_size, at_once))
                .await?;
        } else {
            Box::pin(send_in_turn(&upload, pieces.into(), sources)).await?;
        }
        return upload.finish().await;
    }
    let bytes = sources.fetch(io, pieces).await?;
    io.put(location, key, &bytes, condition).await
}

/// Takes pieces of `size` bytes in all from the front, or fewer if one that `ends` a part comes first.
fn take_part(
    pieces: &mut VecDeque<Piece>,
    mut size: u64,
    ends: impl Fn(&Piece) -> bool,
) -> Vec<Piece> {
    let mut part = Vec::new();
    while let Some(first) = pieces.front_mut().filter(|first| size > 0 && !ends(first)) {
        let taken = size.min(first.size());
        part.push(first.split_to(taken));
        size -= taken;
        pieces.pop_front_if(|first| first.size() == 0);
    }
    part
}

async fn send_side_by_side(
    upload: &Upload<'_>,
    mut pieces: VecDeque<Piece>,
    sources: Sources<'_>,
    part_size: u64,
    at_once: usize,
) -> Result<()> {
    let mut ready: Vec<Vec<Bytes>> = Vec::new();
    while !(ready.is_empty() && pieces.is_empty()) {
        let parts = (0..at_once).map(|_| take_part(&mut pieces, part_size, |_| false));
        let fetches =
            parts.filter(|part| !part.is_empty()).map(|part| sources.fetch(upload.io, part));
        let sends = Vec::from_iter(ready.into_iter().map(|part| upload.append(part)));
        (ready, _) = try_join(try_join_all(Vec::from_iter(fetches)), try_join_all(sends)).await?;
    }
    Ok(())
}

async fn send_in_turn(
    upload: &Upload<'_>,
    mut pieces: VecDeque<Piece>,
    sources: Sources<'_>,
) -> Result<()> {
    let to_copy = |piece: &Piece| {
        let Piece::Kept { source, range } = piece else { return None };
        let version = sources.objects.get(*source)?.version?;
        (piece.size() >= WORTH_COPYING && upload.can_copy(version))
            .then(|| (version, range.clone()))
    };
    while let Some(first) = pieces.front() {
        if let Some((version, range)) = to_copy(first) {
            // In parts all the same, so that it can be cancelled.
            let size = first.size().min(8 * PART);
            upload.append_from(version, range.start..range.start + size).await?;
            take_part(&mut pieces, size, |_| false);
            continue;
        }
        let part = take_part(&mut pieces, PART, |piece| to_copy(piece).is_some());
        upload.append(sources.fetch(upload.io, part).await?).await?;
    }
    Ok(())
}
