//! Writes two years of daily temperatures in monthly shards, and reads one point's series back.

use std::f32::consts::TAU;

use zarr_array::{Array, DataType, s};
use zarr_tiled::TiledDimension;

const DAYS: usize = 731;

fn temperature(day: usize, row: usize, column: usize) -> f32 {
    let north = 1.0 - row as f32 / 90.0;
    let season = -(TAU * day as f32 / 365.25).cos();
    (3000.0 - 450.0 * north * north + 150.0 * north * season + (column % 7) as f32).round() / 10.0
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).unwrap_or("climate.zarr".into());
    let array = Array::builder([0, 180, 360], DataType::Float32)
        .chunks([1, 90, 90])
        .shards_along(0, TiledDimension::months(2020, 1, 1)?)
        .fill_value(f32::NAN)
        .dimension_names(["time", "lat", "lon"])
        .overwrite(true)
        .create(&path)?;

    let mut stream = array.stream(0)?;
    for day in 0..DAYS {
        stream
            .push(Vec::from_iter((0..180 * 360).map(|at| temperature(day, at / 360, at % 360))))?;
    }
    stream.finish()?;

    let array = Array::open(&path)?;
    let series: Vec<f32> = array.read(s![.., 38, 193])?;
    assert_eq!(series, Vec::from_iter((0..DAYS).map(|day| temperature(day, 38, 193))));
    println!(
        "{path}: shape {:?} in {} monthly shards",
        array.shape(),
        array.grid().chunk_counts()[0]
    );
    println!("every 61st day at (38, 193): {:?}", Vec::from_iter(series.iter().step_by(61)));
    Ok(())
}
