//! Appends days to a dataset in monthly shards, one of them twice, and sums up February.
//! The dataset is in the folder that is given, or else in memory.

use zarr_array::store::MemoryStore;
use zarr_array::{Array, DataType, Group, IntoLocation, Location};
use zarr_dataset::{AppendOptions, Cut, Dataset, Length, Pick, Result};

/// One day's map, as it would come from a file.
fn day(number: i32) -> Result<Dataset> {
    let group = Group::create(&MemoryStore::default())?;
    Array::builder([1], DataType::Int32)
        .dimension_names(["time"])
        .attribute("units", "days since 2024-01-01")
        .create_from(group.join("time")?, [number])?;
    Array::builder([1, 18, 36], DataType::Float32)
        .dimension_names(["time", "lat", "lon"])
        .create_from(group.join("t")?, 270.0 + number as f32 / 10.0)?;
    Dataset::open(group.location())
}

fn main() -> Result<()> {
    let target = match std::env::args().nth(1) {
        Some(path) => path.into_location()?,
        None => Location::new(MemoryStore::default()),
    };
    let mut options = AppendOptions::default();
    options.layout.shards = Some(Cut::ByName(vec![("time".into(), Length::Month)]));
    let mut skipped = 0;
    for number in (0..70).chain([40]) {
        skipped += zarr_dataset::append(&day(number)?, &target, &options)?.skipped;
    }

    let dataset = Dataset::open(&target)?;
    let t = dataset.variable("t")?;
    let picks =
        [Pick::by_label("time", "2024-02"), Pick::by_index("lat", 9), Pick::by_index("lon", 0)];
    let february: Vec<f32> = t.array().read(dataset.selection(t, &picks)?)?;
    let mean = february.iter().sum::<f32>() / february.len() as f32;
    println!(
        "February has {} days with a mean of {mean:.1} K; {skipped} was skipped",
        february.len()
    );
    Ok(())
}
