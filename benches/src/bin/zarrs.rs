//! Runs a workload on zarrs: `plain`, or `tuned` with a huge-page result and its index cache.
#![allow(unsafe_code)]

use std::sync::Arc;

use benches::measure::{arguments, best, report};
use benches::workloads::{Region, Work};
use benches::{Result, arrays};
use rayon::prelude::*;
use unsafe_cell_slice::UnsafeCellSlice;
use zarr_array::Values;
use zarrs::array::{Array, ArrayBytes, ArrayBytesFixedDisjointView, ArraySubset, CodecOptions};
use zarrs::array::{ArrayShardedReadableExt, ArrayShardedReadableExtCache};
use zarrs::filesystem::FilesystemStore;
use zarrs::storage::ReadableStorageTraits;
use zarrs::storage::store::MemoryStore;

fn main() -> Result<()> {
    let (variant, workload, location) = arguments()?;
    let is_tuned = variant == "tuned";
    if workload.remote {
        // Its HTTP store blocks, so threads are how it gets requests to overlap.
        rayon::ThreadPoolBuilder::new()
            .num_threads(if is_tuned { 64 } else { 0 })
            .build_global()?;
        return read(
            &Array::open(Arc::new(zarrs_http::HTTPStore::new(&location)?), "/")?,
            &workload.work,
            is_tuned,
        );
    }
    let array = Array::open(Arc::new(FilesystemStore::new(&location)?), "/")?;
    match workload.work {
        Work::Overwrite => {
            let mut values: Values =
                zarr_array::Array::open(arrays::path(workload.array)?)?.read(..)?;
            let (time, ()) = best(|| {
                Ok(array.store_array_subset(
                    &array.subset_all(),
                    ArrayBytes::new_flen(values.to_bytes()),
                )?)
            })?;
            zarr_array::Array::open(&location)?.read_into(.., &mut values)?;
            report(time, [values.to_bytes()])
        }
        Work::WriteOne { full } => {
            let array = Array::new_with_metadata(
                Arc::new(MemoryStore::new()),
                "/",
                array.metadata().clone(),
            )?;
            array.store_array_subset(&array.subset_all(), vec![u8::from(full); 64 * 64 * 64])?;
            let (time, ()) =
                best(|| Ok(array.store_array_subset(&[3..4, 4..5, 5..6], vec![7_u8])?))?;
            report(time, [array.retrieve_array_subset::<Vec<u8>>(&array.subset_all())?])
        }
        work => read(&array, &work, is_tuned),
    }
}

fn read<S: ReadableStorageTraits + 'static>(
    array: &Array<S>,
    work: &Work,
    is_tuned: bool,
) -> Result<()> {
    let cache = ArrayShardedReadableExtCache::new(array);
    let options = CodecOptions::default();
    let bytes = |read: ArrayBytes| Ok(read.into_fixed()?.into_owned());
    let region = |region: &Region| -> Result<Vec<u8>> {
        bytes(if is_tuned {
            array.retrieve_array_subset_sharded_opt(&cache, region, &options)?
        } else {
            array.retrieve_array_subset(region)?
        })
    };
    let (time, values): (_, Vec<Vec<u8>>) = match work {
        Work::ReadAll if is_tuned => best(|| Ok(vec![read_into_huge_pages(array)?]))?,
        Work::ReadAll => {
            best(|| Ok(vec![bytes(array.retrieve_array_subset(&array.subset_all())?)?]))?
        }
        Work::ReadEach(regions) => best(|| regions.iter().map(region).collect())?,
        Work::ReadBatch(regions) => best(|| regions.par_iter().map(region).collect())?,
        _ => return Err("zarrs reads only boxes".into()),
    };
    report(time, values)
}

fn read_into_huge_pages<S: ReadableStorageTraits + 'static>(array: &Array<S>) -> Result<Vec<u8>> {
    let (all, size): (ArraySubset, _) =
        (array.subset_all(), array.data_type().fixed_size().ok_or("a fixed size")?);
    let mut result = zarr_array::codec::zeroed::<u8>(all.num_elements_usize() * size)?;
    // SAFETY: this is the only view of `result`.
    let mut view = unsafe {
        ArrayBytesFixedDisjointView::new(
            UnsafeCellSlice::new(&mut result),
            size,
            array.shape(),
            all.clone(),
        )?
    };
    array.retrieve_array_subset_into(&all, (&mut view).into())?;
    Ok(result)
}
