//! The plan that reads part of one stored object.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use zarr_index::Part;
use zarr_shard::{DecodedChunks, IndexKey, Need, Reader, Serial, ShardIndex, Step, Workers};
use zarr_store::{ByteRange, Disk, Fetched, Version};

use super::Ahead;
use crate::destination::Destination;
use crate::driver::{Io, Tasks};
use crate::object::Object;
use crate::state::State;
use crate::transfer::{Lent, Pinned, same_object};
use crate::{Error, Result};
use zarr_memory::{Caching, ObjectCache, OpenShard};

/// After this many conflicts an object is fetched in one piece, which cannot conflict.
const RANGED_ATTEMPTS: u32 = 3;
/// From a disk, an uncompressed chunk up to this size is read whole, so that a checksum of the
/// store's own, as a zip has, is seen to.
const SMALL_LOCAL_CHUNK: u64 = 256 << 10;
/// A shard up to this size is fetched whole sooner than its second is waited out.
const SMALL_SHARD: u64 = 32 << 20;

/// Whether an object is stored.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Presence {
    Stored,
    Absent,
}

/// One attempt at one object.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    state: &'a State,
    object: &'a Object,
    part: &'a Part,
    destination: Destination<'a>,
    cache: Option<&'a ObjectCache<'a>>,
}

/// The version that all steps after the first are taken on.
struct Opened<'a> {
    pinned: Pinned<'a>,
    shard: Option<&'a Arc<OpenShard>>,
    /// Whether the store has confirmed the version during this call.
    is_confirmed: AtomicBool,
}

impl<'a> Reading<'a> {
    pub fn new(
        state: &'a State,
        object: &'a Object,
        part: &'a Part,
        destination: Destination<'a>,
    ) -> Self {
        Self { state, object, part, destination, cache: None }
    }

    pub async fn run(self, io: Io<'_>) -> Result<Presence> {
        let Self { state, object, part, destination, .. } = self;
        let uses_cache = destination.caching != Caching::Off && !part.covers(&object.spec.visible);
        let cache = uses_cache.then(|| object.cache(state, destination.caching));
        let mut this = self.with_cache(&cache);
        for _ in 0..RANGED_ATTEMPTS {
            match this.attempt(io).await {
                Err(error) if error.is_conflict() => state.cache.forget(&object.chunk),
                result => return result.map_err(name_overlong),
            }
            this.destination.is_blank = false;
        }
        Box::pin(this.in_one_request(io, state.layout.decoded_size(object.shape()), None)).await
    }

    /// Tells the disk of the bytes that [`run`](Self::run) will ask for first.
    pub fn read_ahead(self, disk: &dyn Disk) {
        if let Ok(first) = self.first_step() {
            disk.read_ahead(&self.object.key, byte_range(first.need()), None);
        }
    }

    fn with_cache<'c>(self, cache: &'c Option<ObjectCache<'c>>) -> Reading<'c>
    where
        'a: 'c,
    {
        Reading { cache: cache.as_ref(), ..self }
    }

    fn cache_at(self, version: Option<&Version>) -> Option<ObjectCache<'a>> {
        self.cache?.at(version)
    }

    /// Fetches all of the object, which is `likely` to have so many bytes.
    pub async fn in_one_request(
        self,
        io: Io<'_>,
        likely: u64,
        version: Option<&Version>,
    ) -> Result<Presence> {
        let _room = io.room_to_fetch(&self.state.location, likely).await;
        let fetched = self.state.get(io, &self.object.key, ByteRange::ALL, version).await?;
        self.decode(io, fetched).await
    }

    fn reader<'r>(self, workers: &'r dyn Workers) -> Reader<'r>
    where
        'a: 'r,
    {
        let location = &self.state.location;
        let capabilities = location.store().capabilities();
        let mut reader = self.destination.reader(workers);
        reader.require_chunks = location.options().require_chunks;
        reader.compressed_ranges = !capabilities.hides_sizes && !capabilities.has_checksums;
        reader.cache = self.cache.map(|cache| cache as &dyn DecodedChunks);
        if capabilities.remote {
            reader.max_gap = location.options().network.max_gap;
            reader.max_len = location.options().network.range_size();
            reader.whole_chunks = capabilities.hides_sizes;
        } else {
            reader.whole_chunks =
                self.state.layout.decoded_size(self.object.shape()) <= SMALL_LOCAL_CHUNK;
        }
        reader
    }

    fn first_step(self) -> Result<Step> {
        let first = self.reader(&Serial).start(&self.state.layout, self.object.shape(), self.part);
        first.map_err(|cause| self.object.error(cause))
    }

    async fn attempt(self, io: Io<'_>) -> Result<Presence> {
        if let Some(cache) = self.cache.filter(|cache| cache.has_any_version()) {
            if Box::pin(self.out_of_cache(io)).await? {
                return Ok(Presence::Stored);
            }
            cache.forget();
        }
        let first = self.first_step()?;
        match first.need() {
            _ if first.index_key().is_some() => self.shard(io, &first).await,
            Need::Whole { limit } => {
                let likely = first.decoded_size().min(limit);
                let _room = io.room_to_fetch(&self.state.location, likely).await;
                let fetched = self.state.fetch_whole(io, &self.object.key, likely, limit).await?;
                self.decode(io, fetched).await
            }
            _ => Box::pin(self.by_ranges(io, &first)).await,
        }
    }

    /// Reads an object that is a single chunk, if the cache has the version that is stored now.
    async fn out_of_cache(self, io: Io<'_>) -> Result<bool> {
        let Self { state, object, part, .. } = self;
        let head = state.get(io, &object.key, ByteRange::NONE, None).await?;
        let cache = head.and_then(|head| self.cache_at(head.version.as_ref()));
        let Some(decoded) = cache.and_then(|cache| cache.get(&(0..0))) else { return Ok(false) };
        let copy = |workers: &dyn Workers| {
            let copied =
                self.reader(workers).copy_decoded(&state.layout, &decoded, object.shape(), part);
            copied.map_err(|cause| object.error(cause))
        };
        io.compute(state.layout.decoded_size(&[part.count()]), copy).await.map(|()| true)
    }

    /// `stored` is all of the object.
    async fn decode(self, io: Io<'_>, stored: Option<Fetched>) -> Result<Presence> {
        let Self { state, object, part, .. } = self;
        let cache = stored.as_ref().and_then(|stored| self.cache_at(stored.version.as_ref()));
        // The version may hold a file open.
        let stored = stored.map(|stored| stored.bytes);
        let decode = |workers: &dyn Workers| {
            let mut reader = self.with_cache(&cache).reader(workers);
            let decoded = reader.decode(&state.layout, stored.as_deref(), object.shape(), part);
            decoded.map_err(|cause| object.error(cause))
        };
        io.compute(state.layout.decoded_size(object.shape()), decode).await?;
        Ok(if stored.is_some() { Presence::Stored } else { Presence::Absent })
    }

    /// Reads a chunk that is uncompressed, or of which only some blocks are needed.
    async fn by_ranges(mut self, io: Io<'_>, first: &Step) -> Result<Presence> {
        let location = &self.state.location;
        let key = &self.object.key;
        let range = first.need().within(u64::MAX);
        let room = io.room_to_fetch(location, range.end - range.start).await;
        // From a disk, the bytes are better read into memory that is used again.
        let asked = if location.is_remote() { ByteRange::Span(range) } else { ByteRange::NONE };
        let Some(start) = self.state.get(io, key, asked, None).await? else {
            return self.decode(io, None).await;
        };
        let pinned = Pinned::of(location, key, &start);
        let bytes = match location.is_remote() {
            true => Lent::Fetched(start.bytes.clone()),
            false => pinned.lend(io, first.need().within(start.size)).await?,
        };
        let rest = self.advance(io, first, bytes, start.size).await?;
        drop(room);
        // Versions of such a chunk may well have one size, so only a strong version tells them apart.
        if !rest.is_empty() && !pinned.version.is_some_and(Version::is_strong) {
            self.destination.is_blank = false;
            return self.in_one_request(io, pinned.size, pinned.version).await;
        }
        let opened = Opened { pinned, shard: None, is_confirmed: true.into() };
        self.with_cache(&self.cache_at(pinned.version)).take_all(io, &opened, &rest).await?;
        Ok(Presence::Stored)
    }

    async fn shard(self, io: Io<'_>, first: &Step) -> Result<Presence> {
        let Self { state, object, .. } = self;
        let location = &state.location;
        let cached = self.cached_shard()?;
        // A remote store confirms a cached version with the first range that it serves.
        let is_confirmed = AtomicBool::new(cached.is_none() || !location.is_remote());
        let shard = match cached {
            Some(shard) => shard,
            None => match Box::pin(open_shard(io, state, object, first)).await? {
                Some(shard) => shard,
                None => return Box::pin(self.decode(io, None)).await,
            },
        };
        // Its ranges could be from another state than its index.
        if shard.may_change_unseen && shard.size <= SMALL_SHARD {
            return Box::pin(self.in_one_request(io, shard.size, None)).await;
        }
        if shard.may_change_unseen {
            io.sleep(Duration::from_secs(1)).await?;
            return Err(zarr_store::Error::conflict(&object.key).into());
        }
        let version = shard.version.as_ref();
        let pinned = Pinned { location, key: &object.key, version, size: shard.size };
        let opened = Opened { pinned, shard: Some(&shard), is_confirmed };
        let cache = self.cache_at(version);
        let this = self.with_cache(&cache);
        let outcome = match this.follow(io, first, &shard.index).await {
            Ok(steps) => this.take_all(io, &opened, &steps).await,
            Err(error) => Err(error),
        };
        // A cached index that asked for no bytes, or that gave an error, has not been checked yet.
        if !opened.is_confirmed.into_inner() && !matches!(outcome, Err(Error::Store(_))) {
            let head = Box::pin(io.get(location, &object.key, ByteRange::NONE, version)).await?;
            same_object(&object.key, shard.size, head)?;
        }
        outcome.map(|()| Presence::Stored)
    }

    fn cached_shard(self) -> Result<Option<Arc<OpenShard>>> {
        let Self { state, object, .. } = self;
        let Some(shard) = state.cache.get(&object.chunk) else { return Ok(None) };
        let Some(version) = &shard.version else { return Ok(None) };
        if state.location.is_remote() || state.location.store().is_current(&object.key, version)? {
            return Ok(Some(shard));
        }
        state.cache.forget(&object.chunk);
        Ok(None)
    }

    async fn take_all(self, io: Io<'_>, opened: &Opened<'_>, steps: &[Step]) -> Result<()> {
        let decoded = steps.iter().map(Step::decoded_size).fold(0, u64::saturating_add);
        let bytes_each = decoded / steps.len().max(1) as u64;
        let ahead = Ahead::new(steps.len(), bytes_each);
        let Pinned { location, key, version, .. } = opened.pinned;
        let store = &**location.store();
        let take = |io, nth| {
            if steps.len() > 1
                && let Some(disk) = self.state.stalls.slow_disk(store)
            {
                let needs = ahead.untold(nth).map(|at| byte_range(steps[at].need()));
                needs.for_each(|range| disk.read_ahead(key, range, version));
            }
            self.take(io, opened, &steps[nth])
        };
        io.for_each(Tasks::new(steps.len(), bytes_each), take).await
    }

    async fn take(self, io: Io<'_>, opened: &Opened<'_>, step: &Step) -> Result<()> {
        let following = match step.index_key() {
            Some(key) => Box::pin(self.inner_shard(io, opened, step, key)).await?,
            None => self.fetch_and_advance(io, opened, step).await?,
        };
        if following.is_empty() { Ok(()) } else { self.take_following(io, opened, following).await }
    }

    /// Boxed, since shards nest.
    fn take_following<'f>(
        self,
        io: Io<'f>,
        opened: &'f Opened<'f>,
        steps: Vec<Step>,
    ) -> BoxFuture<'f, Result<()>>
    where
        'a: 'f,
    {
        Box::pin(async move { self.take_all(io, opened, &steps).await })
    }

    async fn fetch_and_advance(
        self,
        io: Io<'_>,
        opened: &Opened<'_>,
        step: &Step,
    ) -> Result<Vec<Step>> {
        let range = step.need().within(opened.pinned.size);
        let _room = io.room_to_fetch(&self.state.location, range.end - range.start).await;
        let bytes = opened.pinned.lend(io, range).await?;
        if !bytes.is_empty() {
            opened.is_confirmed.store(true, Ordering::Relaxed);
        }
        self.advance(io, step, bytes, opened.pinned.size).await
    }

    async fn inner_shard(
        self,
        io: Io<'_>,
        opened: &Opened<'_>,
        step: &Step,
        key: IndexKey,
    ) -> Result<Vec<Step>> {
        let Self { state, object, .. } = self;
        let shard = opened.shard.expect("only a shard has indexes within it");
        if let Some(index) = state.cache.get_nested(&object.chunk, shard, &key) {
            return self.follow(io, step, &index).await;
        }
        let range = step.need().within(shard.size);
        let room = io.room_to_fetch(&state.location, range.end - range.start).await;
        let bytes = opened.pinned.fetch(io, range).await?;
        opened.is_confirmed.store(true, Ordering::Relaxed);
        let index = Arc::new(parse_index(io, object, step, &bytes, shard.size).await?);
        drop((bytes, room));
        state.cache.insert_nested(&object.chunk, shard, key, &index);
        self.follow(io, step, &index).await
    }

    async fn follow(self, io: Io<'_>, step: &Step, index: &ShardIndex) -> Result<Vec<Step>> {
        let follow = |workers: &dyn Workers| {
            let steps = self.reader(workers).advance_with_index(step, index);
            steps.map_err(|cause| self.object.error(cause))
        };
        io.compute((index.size_in_memory() as u64).min(self.part.count()), follow).await
    }

    async fn advance(
        self,
        io: Io<'_>,
        step: &Step,
        bytes: Lent,
        object_len: u64,
    ) -> Result<Vec<Step>> {
        let advance = move |workers: &dyn Workers| {
            let steps = self.reader(workers).advance(step, &bytes, object_len);
            steps.map_err(|cause| self.object.error(cause))
        };
        io.compute(step.decoded_size(), advance).await
    }
}

/// Fetches the outermost index of a shard, and caches it.
pub(crate) async fn open_shard(
    io: Io<'_>,
    state: &State,
    object: &Object,
    step: &Step,
) -> Result<Option<Arc<OpenShard>>> {
    let wanted = step.need().within(u64::MAX);
    let _room = io.room_to_fetch(&state.location, wanted.end - wanted.start).await;
    let fetched = state.get(io, &object.key, byte_range(step.need()), None).await?;
    let Some(Fetched { bytes, size, version, stored_by, .. }) = fetched else { return Ok(None) };
    let index = parse_index(io, object, step, &bytes, size).await?;
    let may_change_unseen = !version.as_ref().is_some_and(Version::is_strong)
        && stored_by.is_some_and(|time| time > SystemTime::now());
    let shard = Arc::new(OpenShard { version, may_change_unseen, size, index });
    state.cache.insert(&object.chunk, &shard);
    Ok(Some(shard))
}

async fn parse_index(
    io: Io<'_>,
    object: &Object,
    step: &Step,
    bytes: &[u8],
    object_len: u64,
) -> Result<ShardIndex> {
    let parse =
        |_: &dyn Workers| step.parse_index(bytes, object_len).map_err(|cause| object.error(cause));
    io.compute(bytes.len() as u64 / 4, parse).await
}

pub(crate) fn byte_range(need: Need) -> ByteRange {
    match need {
        Need::Span(range) => ByteRange::Span(range),
        Need::Suffix(len) => ByteRange::Suffix(len),
        Need::Whole { .. } => ByteRange::ALL,
    }
}

/// A store's refusal of an overlong object is damage to the chunk, not a limit to be raised.
pub(crate) fn name_overlong(error: Error) -> Error {
    let Error::Store(zarr_store::Error::TooLarge { key, size, limit }) = error else {
        return error;
    };
    let problem = format!("it has {size} bytes, and an intact one at most {limit}");
    Error::Chunk { key, cause: zarr_shard::Error::Invalid(problem) }
}
