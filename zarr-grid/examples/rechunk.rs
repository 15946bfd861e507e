//! Rechunks a quarter of hourly readings from one chunk a day to one for each month and station.
//!
//! Two grids are all that it takes: each new chunk asks the old grid which chunks lie in its box.

use std::collections::HashMap;
use std::ops::Range;

use zarr_grid::{Chunk, ChunkGrid, Coordinates, Edges, Error, Run};

const SHAPE: [u64; 2] = [90 * 24, 50];

/// Each chunk's elements in C order. One at the array's edge is padded to its full shape.
type Store = HashMap<Coordinates, Vec<u64>>;

fn reading(hour: u64, station: u64) -> u64 {
    1 + hour * 1000 + station
}

fn cells(bounds: &[Range<u64>]) -> impl Iterator<Item = [u64; 2]> {
    let stations = &bounds[1];
    bounds[0].clone().flat_map(|hour| stations.clone().map(move |station| [hour, station]))
}

fn blank(chunk: &Chunk) -> Vec<u64> {
    vec![0; chunk.spec.shape.iter().product::<u64>() as usize]
}

fn offset(chunk: &Chunk, [hour, station]: [u64; 2]) -> usize {
    let spec = &chunk.spec;
    ((hour - spec.origin[0]) * spec.shape[1] + (station - spec.origin[1])) as usize
}

fn record(grid: &ChunkGrid) -> Store {
    let mut store = Store::new();
    for chunk in grid.chunks() {
        let mut elements = blank(&chunk);
        for cell @ [hour, station] in cells(&chunk.bounds) {
            elements[offset(&chunk, cell)] = reading(hour, station);
        }
        store.insert(chunk.coordinates, elements);
    }
    store
}

fn rechunk(store: &Store, from: &ChunkGrid, to: &ChunkGrid) -> Result<Store, Error> {
    let mut rechunked = Store::new();
    for target in to.chunks() {
        let mut elements = blank(&target);
        for source in from.chunks_in(target.bounds.clone())? {
            let stored = &store[&source.coordinates];
            for cell in cells(&source.bounds) {
                elements[offset(&target, cell)] = stored[offset(&source, cell)];
            }
        }
        rechunked.insert(target.coordinates, elements);
    }
    Ok(rechunked)
}

fn main() -> Result<(), Error> {
    let daily = ChunkGrid::from_edges(&SHAPE, &[Edges::Fixed(24), Edges::Fixed(16)])?;
    let months = [31, 28, 31].map(|days| Run { size: days * 24, count: 1 });
    let series = ChunkGrid::from_edges(&SHAPE, &[Edges::Runs(months.into()), Edges::Fixed(1)])?;

    let before = record(&daily);
    let after = rechunk(&before, &daily, &series)?;

    // February at the last station is now one chunk, and going back gives what there was.
    let february = Vec::from_iter((31 * 24..59 * 24).map(|hour| reading(hour, 49)));
    assert_eq!(after[&[1, 49][..]], february);
    assert_eq!(rechunk(&after, &series, &daily)?, before);

    let one_station = [0..SHAPE[0], 49..50];
    println!("{} chunks became {}", before.len(), after.len());
    println!(
        "one station's series took {} reads, and now takes {}",
        daily.chunks_in(one_station.clone())?.count(),
        series.chunks_in(one_station)?.count()
    );
    Ok(())
}
