//! Streams frames into a sharded volume, and takes its histogram in parallel. Neither step holds
//! the volume in memory.

use std::error::Error;

use zarr_array::{Array, DataType, Monitor, s};

const FRAMES: u64 = 100;
const SIDE: u64 = 256;

type Histogram = [u64; 16];

fn frame(time: u64) -> Vec<u16> {
    (0..SIDE * SIDE).map(|pixel| (pixel * time % 4096) as u16).collect()
}

fn histogram(pixels: &[u16]) -> Histogram {
    let mut counts = [0; 16];
    for pixel in pixels {
        counts[usize::from(pixel / 256)] += 1;
    }
    counts
}

fn sum(histograms: impl IntoIterator<Item = Histogram>) -> Histogram {
    let add = |one: Histogram, other: Histogram| std::array::from_fn(|bin| one[bin] + other[bin]);
    histograms.into_iter().fold([0; 16], add)
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::temp_dir().join(format!("histogram-{}", std::process::id()));
    let empty = Array::builder([0, SIDE, SIDE], DataType::UInt16)
        .chunks([8, 64, 64])
        .shards([32, SIDE, SIDE])
        .create(folder.as_path())?;
    let mut stream = empty.stream(0)?;
    for time in 0..FRAMES {
        stream.push(frame(time))?;
    }
    let volume = stream.finish()?;

    // Another thread could show this monitor's progress, or cancel it.
    let monitor = Monitor::default();
    let by_chunk = monitor.watch(|| {
        volume.map_chunks(|_, pixels: Vec<u16>| Ok::<_, zarr_array::Error>(histogram(&pixels)))
    })?;
    let counts = sum(by_chunk);
    println!("{} bytes hold {counts:?}", monitor.progress().0);
    assert_eq!(counts, sum((0..FRAMES).map(|time| histogram(&frame(time)))));

    let series: Vec<f32> = volume.read_as(s![..4, 0, 5])?;
    assert_eq!(series, [0.0, 5.0, 10.0, 15.0]);
    Ok(std::fs::remove_dir_all(folder)?)
}
