//! Turns a stack of daily maps into time series, keeps the first half of the year, and checks the copy.

use zarr_array::store::MemoryStore;
use zarr_array::{Array, DataType, Location, Result, s};
use zarr_tools::{CopyOptions, CopyPlan};

fn main() -> Result<()> {
    let maps = Location::new(MemoryStore::default());
    let values = Vec::from_iter(0..365 * 20 * 30_u32);
    let builder = Array::builder([365, 20, 30], DataType::UInt32).chunks([1, 20, 30]);
    builder.compressors([]).create_from(&maps, &values)?;

    let series = Location::new(MemoryStore::default());
    let series = series.with_options(|options| options.memory = 16 << 20);
    let mut plan = CopyPlan::new(&maps, &series, &CopyOptions::default())?;
    plan.select(|_| Some(s![..181]))?;
    plan.lay_out(|_, builder| builder.chunks([181, 10, 10]))?;
    for warning in plan.run()? {
        eprintln!("{warning}");
    }

    let usage = zarr_tools::usage(&[&Array::open(&series)?])?[0];
    println!("{} chunks hold {} bytes", usage.objects, usage.stored_bytes);
    println!("{} findings", zarr_tools::verify(&series)?.len());
    for difference in zarr_tools::diff(&maps, &series)? {
        println!("they differ in {}", difference.description);
    }
    Ok(())
}
