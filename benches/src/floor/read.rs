//! The floor of a read: fetch and decode what is needed, and touch a fresh result once.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use rayon::prelude::*;
use zarr_array::Location;
use zarr_array::codec::{Buffer, Excerpt, zeroed};
use zarr_array::store::{ByteRange, join};

use super::{Source, origins_in};
use crate::Result;
use crate::job::{Work, timed};

type Region = Vec<Range<u64>>;

/// One call, with the chunks that no call before it has needed.
struct Call {
    result_size: usize,
    fetches: Vec<Fetch>,
}

/// One range of an object.
struct Fetch {
    object: usize,
    bytes: Range<usize>,
    chunks: Vec<Needed>,
}

#[derive(Default)]
struct Needed {
    object: usize,
    stored: Range<usize>,
    /// Of Blosc's blocks, only some may be needed. The header that lists them is at hand.
    fetched: Range<usize>,
    head: Vec<u8>,
    /// Of the decoded bytes, by all calls together.
    wanted: Vec<Range<usize>>,
    /// The call reads all of it, so it is decoded into the result.
    is_whole: bool,
}

pub(super) fn run(source: &Source, work: &Work, server: Option<&Location>) -> Result<()> {
    // The largest gap within one fetch, and its length.
    let limits = if server.is_some() { (64 << 10, 8 << 20) } else { (0, 256 << 10) };
    let calls = plan(source, work, limits)?;
    let open = |object: usize| File::open(source.folder.join(&source.objects[object].key));
    let is_shard = |&object: &usize| source.objects[object].chunks.len() > 1;
    let shards = (0..source.objects.len()).filter(is_shard).map(|at| Ok((at, open(at)?)));
    let shards: HashMap<usize, File> = shards.collect::<Result<_>>()?;
    let read_at = |fetch: &Fetch, space: &mut [u8]| match shards.get(&fetch.object) {
        Some(shard) => shard.read_exact_at(space, fetch.bytes.start as u64),
        None => open(fetch.object)?.read_exact_at(space, fetch.bytes.start as u64),
    };
    let take = |(fetch, places): (&Fetch, &mut [u8])| -> Result<()> {
        if let Some(server) = server {
            let key = join(server.path(), &source.objects[fetch.object].key);
            let range = ByteRange::Span(fetch.bytes.start as u64..fetch.bytes.end as u64);
            let fetched = server.store().get(&key, range, None)?.ok_or("a chunk has gone")?;
            return decode(source, fetch, &fetched.bytes, places);
        }
        if source.chain.is_identity() && places.len() == fetch.bytes.len() {
            return Ok(read_at(fetch, places)?);
        }
        let mut bytes = Buffer::with_len(fetch.bytes.len())?;
        read_at(fetch, &mut bytes)?;
        decode(source, fetch, &bytes, places)
    };
    let call = |call: &Call| -> Result<Vec<u8>> {
        let mut result = zeroed::<u8>(call.result_size)?;
        let mut rest = &mut result[..];
        let tasks = Vec::from_iter(call.fetches.iter().map(|fetch| {
            let whole = fetch.chunks.iter().filter(|chunk| chunk.is_whole).count();
            (fetch, rest.split_off_mut(..whole * source.chunk_size()).expect("they are in it"))
        }));
        match tasks.len() {
            0 | 1 => tasks.into_iter().try_for_each(take)?,
            _ => tasks.into_par_iter().try_for_each(take)?,
        }
        rest.par_chunks_mut(1 << 20).for_each(|piece| piece.fill(1));
        Ok(result)
    };
    let _reuse = zarr_array::codec::Reuse::begin();
    timed(|| calls.iter().map(call).collect::<Result<Vec<_>>>()).map(drop)
}

fn decode(source: &Source, fetch: &Fetch, bytes: &[u8], mut places: &mut [u8]) -> Result<()> {
    let Source { chain, chunk_shape, .. } = source;
    let mut scratch = Buffer::default();
    for Needed { stored, fetched, head, wanted, is_whole, .. } in &fetch.chunks {
        let body = &bytes[fetched.start - fetch.bytes.start..][..fetched.len()];
        if *is_whole {
            let place = places.split_off_mut(..source.chunk_size()).ok_or("no place is left")?;
            chain.decode_into(body, chunk_shape, place)?;
            continue;
        }
        scratch.resize(source.chunk_size())?;
        let excerpt = Excerpt::new(head, fetched.start - stored.start, body, stored.len());
        if wanted.is_empty() || !chain.decode_ranges(excerpt, wanted, &mut scratch)? {
            chain.decode(body, chunk_shape, &mut scratch)?;
        }
    }
    Ok(())
}

/// The regions that each call reads.
fn regions_of(work: &Work, shape: &[u64]) -> Result<Vec<Vec<Region>>> {
    let row = |&row: &u64| vec![row..row + 1, 0..shape[1]];
    let point = |point: &[u64; 3]| point.map(|at| at..at + 1).to_vec();
    Ok(match work {
        Work::ReadAll | Work::ReadStrided(_) => vec![vec![shape.iter().map(|&n| 0..n).collect()]],
        Work::ReadEach(regions) => regions.iter().map(|region| vec![region.to_vec()]).collect(),
        Work::ReadBatch(regions) => vec![regions.iter().map(|region| region.to_vec()).collect()],
        Work::ReadRows(lists) => lists.iter().map(|rows| rows.iter().map(row).collect()).collect(),
        Work::ReadPoints(points) => vec![points.iter().map(point).collect()],
        _ => return Err("this job has no floor".into()),
    })
}

fn plan(source: &Source, work: &Work, limits: (usize, usize)) -> Result<Vec<Call>> {
    let step = if let Work::ReadStrided(step) = work { *step } else { 1 };
    let mut unread = HashMap::new();
    for (at, object) in source.objects.iter().enumerate() {
        unread.extend(object.chunks.iter().map(|chunk| (&chunk.origin, (at, &chunk.bytes))));
    }
    let mut wanted = HashMap::<Vec<u64>, Vec<Range<usize>>>::new();
    let mut firsts = Vec::new();
    for regions in regions_of(work, source.array.shape())? {
        let mut elements = 0;
        let mut first_needs = Vec::new();
        for region in regions {
            let lengths = region.iter().map(|range| (range.end - range.start).div_ceil(step));
            elements += lengths.product::<u64>() as usize;
            for origin in origins_in(&region, &source.chunk_shape) {
                let span = source.span(&region, &origin);
                if let Some((object, stored)) = unread.remove(&origin) {
                    let is_whole = step == 1 && span.len() == source.chunk_size().max(1);
                    let stored = stored.clone();
                    let needed = Needed { object, stored, is_whole, ..Needed::default() };
                    first_needs.push((origin.clone(), needed));
                }
                wanted.entry(origin).or_default().push(span);
            }
        }
        firsts.push((elements, first_needs));
    }
    let call = |(elements, needs): (usize, Vec<(Vec<u64>, Needed)>)| {
        let narrow = |(origin, needed)| source.narrow(needed, united(&wanted[&origin]));
        let fetches = fetches(needs.into_iter().map(narrow).collect::<Result<_>>()?, limits);
        // NumPy holds a short string in 16 bytes.
        Ok(Call { result_size: elements * source.array.data_type().size().unwrap_or(16), fetches })
    };
    firsts.into_iter().map(call).collect()
}

impl Source {
    /// In bytes, or 0 for strings.
    fn chunk_size(&self) -> usize {
        self.element_size() * self.chunk_shape.iter().product::<u64>() as usize
    }

    fn element_size(&self) -> usize {
        self.array.data_type().size().unwrap_or(0)
    }

    /// From the first to the last byte of `region` in the chunk at `origin`.
    fn span(&self, region: &Region, origin: &[u64]) -> Range<usize> {
        let (mut first, mut last) = (0, 0);
        for ((range, &origin), &edge) in region.iter().zip(origin).zip(&self.chunk_shape) {
            first = first * edge + range.start.saturating_sub(origin);
            last = last * edge + (range.end - origin).min(edge) - 1;
        }
        first as usize * self.element_size()..(last as usize + 1) * self.element_size()
    }

    fn narrow(&self, mut needed: Needed, wanted: Vec<Range<usize>>) -> Result<Needed> {
        needed.fetched = needed.stored.clone();
        if wanted.iter().map(Range::len).sum::<usize>() == self.chunk_size() {
            return Ok(needed);
        }
        if let Some(len) = self.chain.head_len(self.chunk_size()) {
            let start = needed.stored.start;
            needed.head = vec![0; len.min(needed.stored.len())];
            let file = File::open(self.folder.join(&self.objects[needed.object].key))?;
            file.read_exact_at(&mut needed.head, start as u64)?;
            if let Some(range) = self.chain.stored_range(&needed.head, &wanted) {
                needed.fetched = start + range.start..start + range.end;
            }
        }
        Ok(Needed { wanted, ..needed })
    }
}

fn united(ranges: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut ranges = ranges.to_vec();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        kept.end = if touches { kept.end.max(next.end) } else { kept.end };
        touches
    });
    ranges
}

fn fetches(mut chunks: Vec<Needed>, (max_gap, max_len): (usize, usize)) -> Vec<Fetch> {
    chunks.sort_by_key(|chunk| (chunk.object, chunk.fetched.start));
    let mut fetches: Vec<Fetch> = Vec::new();
    for chunk in chunks {
        let Needed { object, ref fetched, .. } = chunk;
        match fetches.last_mut() {
            Some(last)
                if last.object == object
                    && fetched.start <= last.bytes.end + max_gap
                    && fetched.end <= last.bytes.start + max_len =>
            {
                last.bytes.end = fetched.end;
                last.chunks.push(chunk);
            }
            _ => fetches.push(Fetch { object, bytes: fetched.clone(), chunks: vec![chunk] }),
        }
    }
    fetches
}
