//! Runs a workload on zarrkit with its default settings, or as a floor. With no arguments, it
//! generates the arrays and lists the workloads.

use std::cell::RefCell;

use benches::measure::{arguments, best, report};
use benches::workloads::{self, Region, Work};
use benches::{Result, arrays};
use rayon::prelude::*;
use zarr_array::store::{ByteRange, MemoryStore};
use zarr_array::{Array, Json, Selection, Values, s};

fn main() -> Result<()> {
    if std::env::args().len() == 1 {
        return describe();
    }
    let (variant, workload, location) = arguments()?;
    let array = Array::open(&location)?;
    let selections =
        |regions: &[Region]| Vec::from_iter(regions.iter().cloned().map(Selection::axes));
    let read = |selection: Selection| best(|| Ok(vec![array.read::<Values>(&selection)?]));
    let (time, values) = match &workload.work {
        Work::ReadAll if variant == "floor" => return floor(&array),
        Work::ReadAll => read(s![])?,
        Work::ReadPoints(points) => best(|| Ok(vec![array.read(Selection::points(points))?]))?,
        Work::ReadStrided(step) => read(s![..;*step, ..;*step, ..;*step])?,
        Work::ReadEach(regions) => best(|| {
            regions.iter().map(|region| Ok(array.read(Selection::axes(region.clone()))?)).collect()
        })?,
        Work::ReadBatch(regions) => best(|| Ok(array.read_batch(&selections(regions))?))?,
        Work::Overwrite => {
            let mut values: Values = Array::open(arrays::path(workload.array)?)?.read(..)?;
            let (time, ()) = best(|| Ok(array.write(.., &values)?))?;
            array.read_into(.., &mut values)?;
            (time, vec![values])
        }
        Work::WriteOne { full } => {
            let array = Array::create_with(&MemoryStore::default(), array.metadata().clone())?;
            array.write(.., u8::from(*full))?;
            (best(|| Ok(array.write(s![3, 4, 5], 7_u8)?))?.0, vec![array.read(..)?])
        }
    };
    report(time, values.iter().map(Values::to_bytes))
}

fn describe() -> Result<()> {
    let workloads = workloads::all();
    arrays::seed(32).overwrite(true).create(arrays::folder().join("seed"))?;
    workloads.iter().try_for_each(|workload| arrays::path(workload.array).map(drop))?;
    let folder = arrays::folder().canonicalize()?.display().to_string();
    println!(
        "{}",
        Json::object([
            ("folder", folder.into()),
            ("workloads", workloads.iter().map(|workload| workload.to_json()).collect())
        ])
    );
    Ok(())
}

/// The least that a whole read can do: decompress from memory, and touch a fresh result once.
fn floor(array: &Array) -> Result<()> {
    thread_local!(static WORKER: RefCell<(zstd::bulk::Decompressor<'static>, Vec<u8>)> = RefCell::new((Default::default(), Vec::with_capacity(32 << 20))));
    let store = array.location().store();
    let mut frames = Vec::new();
    for (key, _) in store.walk("c")? {
        let mut rest = store.get(&key, ByteRange::ALL, None)?.ok_or("a chunk has gone")?.bytes;
        while let Ok(len @ 1..) = zstd::zstd_safe::find_frame_compressed_size(&rest) {
            frames.push(rest.split_to(len));
        }
    }
    let size =
        array.shape().iter().product::<u64>() as usize * array.data_type().size().unwrap_or(0);
    let (time, _) = best(|| {
        frames.par_iter().try_for_each(|frame| {
            WORKER.with_borrow_mut(|(context, scratch)| {
                context.decompress_to_buffer(frame, scratch).map(drop)
            })
        })?;
        let mut result = zarr_array::codec::zeroed::<u8>(size)?;
        result.par_chunks_mut(1 << 20).for_each(|piece| piece.fill(1));
        Ok(std::hint::black_box(result))
    })?;
    report(time, [[]])
}
