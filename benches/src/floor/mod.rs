//! The least time that a job can take: the codec's for the bytes that it needs, and the kernel's for
//! moving them.
//!
//! All that an engine must work out is known here before the clock starts: which chunks are needed,
//! and where they lie. No chunk is decoded twice, nothing is locked or checked, and no values are
//! rearranged between a chunk and the caller's memory.

mod read;
mod write;

use std::ops::Range;
use std::path::PathBuf;

use zarr_array::codec::{Chain, ChunkType, Registry};
use zarr_array::meta::Encoding;
use zarr_array::store::{Listable, LocalStore};
use zarr_array::{Array, CodecSpec, Json, raw};

use crate::Result;
use crate::job::{Job, Work};

/// So many requests to a server are under way, each on a thread of its own.
const REQUESTS: usize = 64;

/// Times the floor of `job`.
pub fn run(job: &Job) -> Result<()> {
    let source = Source::open(job.values.with_extension(""))?;
    let server = job.location.contains("://").then(|| Array::open(&job.location)).transpose()?;
    let threads = if server.is_some() { REQUESTS } else { 0 };
    rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?;
    let server = server.as_ref().map(Array::location);
    match job.work {
        Work::Write | Work::Overwrite => write::run(&source, job, server),
        _ => read::run(&source, &job.work, server),
    }
}

/// An array on the disk, and where its chunks are.
struct Source {
    folder: PathBuf,
    array: Array,
    /// The codecs of one chunk, or of one inner chunk.
    chain: Chain,
    chunk_shape: Vec<u64>,
    objects: Vec<Object>,
}

struct Object {
    key: String,
    /// In the order in which they are stored.
    chunks: Vec<Chunk>,
}

struct Chunk {
    origin: Vec<u64>,
    bytes: Range<usize>,
}

impl Source {
    fn open(folder: PathBuf) -> Result<Self> {
        let array = Array::open(&folder)?;
        let inner = raw::layout(&array).inner_shape();
        let first = array.grid().chunk(&vec![0; array.shape().len()]).shape;
        let mut objects = Vec::new();
        for (key, size) in LocalStore::new(&folder).walk("")? {
            let numbers = key.trim_start_matches("c/").split(['/', '.']).map(str::parse);
            let Ok(place) = numbers.collect::<Result<Vec<u64>, _>>() else { continue };
            let spec = array.grid().chunk(&place);
            let chunks = match &inner {
                Some(inner) => {
                    let shard = std::fs::read(folder.join(&key))?;
                    inner_chunks(&shard, &spec.origin, &spec.shape, inner)
                }
                None => vec![Chunk { origin: spec.origin.to_vec(), bytes: 0..size as usize }],
            };
            objects.push(Object { key, chunks });
        }
        let chunk_shape = inner.unwrap_or(first).to_vec();
        Ok(Self { chain: chain_of(&array)?, folder, array, chunk_shape, objects })
    }
}

/// F order is left out, since those rows take and give memory in that order.
fn chain_of(array: &Array) -> Result<Chain> {
    let chunk = ChunkType::new(array.data_type().clone(), array.shape().len());
    let registry = &Registry::default();
    Ok(match array.metadata().encoding.clone() {
        Encoding::V2 { mut filters, mut compressor, .. } => {
            Chain::from_v2(false, &mut filters, compressor.as_mut(), chunk, registry)?
        }
        Encoding::V3 { mut codecs } => {
            if let Some(inner) = codecs[0].get("codecs").and_then(Json::as_array) {
                codecs = inner.iter().cloned().map(CodecSpec::from_v3).collect::<Result<_, _>>()?;
            }
            Chain::from_v3(&mut codecs, chunk, registry)?
        }
    })
}

/// The index is the usual one: at the end, with an offset and a length for each chunk, and a checksum.
fn inner_chunks(shard: &[u8], origin: &[u64], shape: &[u64], inner: &[u64]) -> Vec<Chunk> {
    let region = Vec::from_iter(origin.iter().zip(shape).map(|(&at, length)| at..at + length));
    let origins = origins_in(&region, inner);
    let index = &shard[shard.len() - 4 - 16 * origins.len()..shard.len() - 4];
    let index: Vec<[u64; 2]> = bytemuck::pod_collect_to_vec(index);
    let stored = origins.into_iter().zip(index).filter(|(_, [start, _])| *start != u64::MAX);
    let chunk = |(origin, [start, len]): (_, [u64; 2])| Chunk {
        origin,
        bytes: start as usize..(start + len) as usize,
    };
    let mut chunks = Vec::from_iter(stored.map(chunk));
    chunks.sort_by_key(|chunk| chunk.bytes.start);
    chunks
}

/// Those of the chunks that `region` touches, in C order.
fn origins_in(region: &[Range<u64>], chunk_shape: &[u64]) -> Vec<Vec<u64>> {
    let mut origins = vec![Vec::new()];
    for (range, &edge) in region.iter().zip(chunk_shape) {
        let starts = || (range.start / edge * edge..range.end).step_by(edge as usize);
        let longer =
            origins.iter().flat_map(|origin| starts().map(|at| [origin, &[at][..]].concat()));
        origins = longer.collect();
    }
    origins
}
