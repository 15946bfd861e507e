//! Runs a job on zarrs: `plain`, `tuned`, or `cached` with its cache of decoded chunks.

#[allow(dead_code, reason = "zarrs has no use for `Job::fortran`")]
#[path = "../../src/job.rs"]
mod job;

use std::sync::Arc;

use job::{Digest, Job, Region, Work, timed, timed_in_a_loop};
use rayon::prelude::*;
use unsafe_cell_slice::UnsafeCellSlice;
use zarrs::array::chunk_cache::{ChunkCache, ChunkCacheDecodedLruSizeLimit};
use zarrs::array::{
    Array, ArrayBytes, ArrayBytesFixedDisjointView, ArrayBytesOffsets, ArrayShardedReadableExt,
    ArrayShardedReadableExtCache, ArraySubset, CodecOptions,
};
use zarrs::filesystem::FilesystemStore;
use zarrs::storage::ReadableStorageTraits;
use zarrs::storage::store::MemoryStore;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Readable = Array<dyn ReadableStorageTraits>;

// zarrs allocates a buffer for each chunk. glibc maps a large one afresh each time, in small pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// zarrs syncs each file that it writes, and has no setting against it. No other engine does so here.
#[unsafe(no_mangle)]
extern "C" fn fsync(_file: std::ffi::c_int) -> std::ffi::c_int {
    0
}

const CACHE_BYTES: u64 = 256 << 20;

fn main() -> Result<()> {
    let job = Job::receive()?;
    if job.location.starts_with("s3://") {
        return Err("zarrs has no blocking store for S3".into());
    }
    if job.location.starts_with("http://") {
        // Its HTTP store blocks, so threads are how it gets requests to overlap.
        let threads = if job.variant == "plain" { 0 } else { 64 };
        rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?;
        return read(Arc::new(zarrs_http::HTTPStore::new(&job.location)?), &job);
    }
    let store = Arc::new(FilesystemStore::new(&job.location)?);
    match job.work {
        Work::Write | Work::Overwrite => write(&Array::open(store, "/")?, &job),
        Work::WriteOne(others) => write_one(&Array::open(store, "/")?, others, &job),
        _ => read(store, &job),
    }
}

fn write(array: &Array<FilesystemStore>, job: &Job) -> Result<()> {
    let mut bytes = std::fs::read(&job.values)?;
    let values = if array.data_type().fixed_size().is_some() {
        ArrayBytes::new_flen(&bytes)
    } else {
        let mut offsets = vec![0];
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            offsets.push(offsets[offsets.len() - 1] + line.len() - 1);
        }
        bytes.retain(|&byte| byte != b'\n');
        ArrayBytes::new_vlen(&bytes, ArrayBytesOffsets::new(offsets)?)?
    };
    timed(|| Ok(array.store_array_subset(&array.subset_all(), values)?))
}

fn write_one(stored: &Array<FilesystemStore>, others: u8, job: &Job) -> Result<()> {
    let array =
        Array::new_with_metadata(Arc::new(MemoryStore::new()), "/", stored.metadata().clone())?;
    array.store_array_subset(&[0..32, 0..32, 0..32], vec![others; 32 * 32 * 32])?;
    let options =
        CodecOptions::default().with_experimental_partial_encoding(job.variant == "tuned");
    timed_in_a_loop(|| {
        Ok(array.store_array_subset_opt(&[3..4, 4..5, 5..6], vec![7_u8], &options)?)
    })?;
    report(&[array.retrieve_array_subset(&[0..8, 0..8, 0..8])?]);
    Ok(())
}

fn read(store: Arc<dyn ReadableStorageTraits>, job: &Job) -> Result<()> {
    let array = Arc::new(Array::open(store, "/")?);
    let indexes = ArrayShardedReadableExtCache::new(&*array);
    let chunks = ChunkCacheDecodedLruSizeLimit::new(array.clone(), CACHE_BYTES);
    let options = CodecOptions::default();
    let subset = |subset: &ArraySubset| -> Result<ArrayBytes<'static>> {
        Ok(match job.variant.as_str() {
            "tuned" => array.retrieve_array_subset_sharded_opt(&indexes, subset, &options)?,
            "cached" => chunks.retrieve_array_subset(subset, &options)?,
            _ => array.retrieve_array_subset(subset)?,
        })
    };
    let region = |region: &Region| subset(&ArraySubset::new_with_ranges(region));
    let row =
        |&row: &u64| subset(&ArraySubset::new_with_ranges(&[row..row + 1, 0..array.shape()[1]]));
    let results: Vec<_> = match &job.work {
        Work::ReadAll if job.variant == "tuned" => vec![read_all_into(&array)?],
        Work::ReadAll => vec![timed(|| subset(&array.subset_all()))?],
        Work::ReadEach(regions) => timed(|| regions.iter().map(region).collect())?,
        Work::ReadBatch(regions) => timed(|| regions.par_iter().map(region).collect())?,
        Work::ReadRows(lists) => {
            let batch = |rows: &Vec<u64>| rows.par_iter().map(row).collect::<Result<Vec<_>>>();
            timed(|| lists.iter().map(batch).collect::<Result<Vec<_>>>())?.concat()
        }
        _ => return Err("zarrs reads only boxes".into()),
    };
    report(&results);
    Ok(())
}

fn read_all_into(array: &Readable) -> Result<ArrayBytes<'static>> {
    let all = array.subset_all();
    let size = array.data_type().fixed_size().ok_or("zarrs reads strings into its own memory")?;
    timed(|| {
        let mut result = vec![0; all.num_elements_usize() * size];
        let memory = UnsafeCellSlice::new(&mut result);
        // SAFETY: this is the only view of `result`.
        let mut view =
            unsafe { ArrayBytesFixedDisjointView::new(memory, size, array.shape(), all.clone())? };
        array.retrieve_array_subset_into(&all, (&mut view).into())?;
        Ok(ArrayBytes::new_flen(result))
    })
}

fn report(results: &[ArrayBytes]) {
    let mut digest = Digest::default();
    for result in results {
        match result {
            ArrayBytes::Fixed(bytes) => digest.add(bytes),
            ArrayBytes::Variable(strings) => {
                for ends in strings.offsets().windows(2) {
                    digest.add_string(&strings.bytes()[ends[0]..ends[1]]);
                }
            }
            ArrayBytes::Optional(_) => unreachable!("no array has optional values"),
        }
    }
    digest.report();
}
