//! The driver for local stores: each worker reads its bytes and decodes them.

use std::ops::Range;
use std::sync::Arc;

use zarr_codec::Buffer;
use zarr_grid::Coordinates;
use zarr_shard::{IndexStep, Reader, Serial, ShardIndex, Source, Start, Workers, try_map};
use zarr_store::{ByteRange, Version};

use super::{Job, Object, RANGED_ATTEMPTS, index_range, index_shard, same_object};
use crate::cache::OpenShard;
use crate::state::State;
use crate::threads::Assisted;
use crate::{Error, Result};

pub(super) fn run(job: &Job, elements: u64) -> Result<()> {
    let threads = &job.state.location.options().threads;
    let (count, layout) = (job.len(), &job.state.layout);
    let bytes_each = match count {
        0 | 1 => 0,
        _ => layout
            .decode_unit(&job.object(0).shape)
            .max(layout.decoded_size(&[elements / count as u64]))
            .max(OBJECT_COST),
    };
    let is_short =
        count >= 2 * threads.count() && bytes_each.saturating_mul(count as u64) <= SHORT_READ;
    let (pooled, assisted) = (threads.workers(), Assisted(threads));
    let (outer, workers): (&dyn Workers, &dyn Workers) =
        if is_short { (&assisted, &Serial) } else { (&pooled, &pooled) };
    let read = |nth| {
        let object = job.object(nth);
        for attempt in 0..RANGED_ATTEMPTS {
            match read_object(job, &object, &job.reader(workers, attempt)) {
                Err(error) if error.is_conflict() => job.state.cache.forget(&object.chunk),
                result => return result.map_err(super::name_overlong),
            }
        }
        read_whole(job, &object, &job.reader(workers, RANGED_ATTEMPTS), ByteRange::ALL)
    };
    try_map(outer, count, bytes_each, read).map(drop)
}

/// A read that is reckoned to decode no more than this is over in about a millisecond.
const SHORT_READ: u64 = 512 << 10;

/// Opening a file takes about as long as decoding this many bytes.
const OBJECT_COST: u64 = 4 << 10;

fn read_whole(job: &Job, object: &Object, reader: &Reader, range: ByteRange) -> Result<()> {
    let fetched = job.state.location.store().get(&object.key, range, None)?;
    job.decode_whole(object, reader, fetched.as_ref().map(|fetched| &fetched.bytes[..]))
}

fn read_object(job: &Job, object: &Object, reader: &Reader) -> Result<()> {
    let (store, layout) = (job.state.location.store(), &job.state.layout);
    let outcome = match layout
        .start(&object.shape, &object.part)
        .map_err(|cause| object.error(cause))?
    {
        Start::Whole { limit } => {
            return read_whole(job, object, reader, ByteRange::Whole { limit });
        }
        Start::Plain { len } => {
            let Some(head) = store.get(&object.key, ByteRange::NONE, None)? else {
                return job.decode_whole(object, reader, None);
            };
            if head.version.is_none() {
                return read_whole(job, object, reader, ByteRange::Whole { limit: len });
            }
            let steps = reader
                .slabs(layout, &object.shape, &object.part, head.size)
                .map_err(|cause| object.error(cause))?;
            reader.run(&steps, &Pinned { job, object, version: head.version.as_ref(), shard: None })
        }
        Start::Index(step) => {
            let Some(shard) = open_shard(&job.state, &object.chunk, &object.key, &step)? else {
                return job.decode_whole(object, reader, None);
            };
            let steps = step.plan(&shard.index, reader).map_err(|cause| object.error(cause))?;
            reader.run(
                &steps,
                &Pinned { job, object, version: shard.version.as_ref(), shard: Some(&shard) },
            )
        }
    };
    outcome.map_err(|failure| match failure {
        Failure::Chunk(cause) => object.error(cause),
        Failure::Other(error) => error,
    })
}

/// The current version of a shard with its index, from the cache if it is there.
pub(crate) fn open_shard(
    state: &State,
    chunk: &Coordinates,
    key: &str,
    step: &IndexStep,
) -> Result<Option<Arc<OpenShard>>> {
    let store = state.location.store();
    if let Some(shard) = state.cache.get(chunk) {
        if shard.version.as_ref().map_or(Ok(false), |version| store.is_current(key, version))? {
            return Ok(Some(shard));
        }
        state.cache.forget(chunk);
    }
    store
        .get(key, index_range(step), None)?
        .map(|fetched| index_shard(state, chunk, key, step, fetched))
        .transpose()
}

/// One version of a stored object.
struct Pinned<'a> {
    job: &'a Job<'a>,
    object: &'a Object,
    version: Option<&'a Version>,
    shard: Option<&'a Arc<OpenShard>>,
}

/// Keeps errors of the chunk apart until they can be given its key.
enum Failure {
    Chunk(zarr_shard::Error),
    Other(Error),
}

impl From<zarr_shard::Error> for Failure {
    fn from(error: zarr_shard::Error) -> Self {
        Self::Chunk(error)
    }
}

impl Source for Pinned<'_> {
    type Error = Failure;

    fn index(&self, step: &IndexStep) -> Result<Arc<ShardIndex>, Failure> {
        let (state, Object { key, chunk, .. }) = (&self.job.state, self.object);
        let shard = self.shard.expect("only a shard has indexes within it");
        if let Some(index) = state.cache.get_nested(chunk, shard, step) {
            return Ok(index);
        }
        let fetched =
            state.location.store().get(key, index_range(step), self.version).map_err(Error::from);
        let fetched = fetched
            .and_then(|fetched| same_object(key, shard.size, fetched))
            .map_err(Failure::Other)?;
        let index = Arc::new(step.decode(&fetched.bytes, shard.size)?);
        state.cache.insert_nested(chunk, shard, step, &index);
        Ok(index)
    }

    fn with_bytes(
        &self,
        range: Range<u64>,
        then: impl FnOnce(&[u8]) -> Result<(), zarr_shard::Error>,
    ) -> Result<(), Failure> {
        let mut bytes = Buffer::with_len((range.end - range.start) as usize)
            .map_err(zarr_shard::Error::from)?;
        let read = self.job.state.location.store().read_at(
            &self.object.key,
            self.version,
            range.start,
            &mut bytes,
        );
        read.map_err(|error| Failure::Other(error.into()))?;
        Ok(then(&bytes)?)
    }
}
