//! How look-ups grow with the number of edges, and planning with the number of chunks touched.
#![allow(missing_docs)]

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use zarr_array::grid::{ChunkGrid, Edges};
use zarr_array::{DimensionGrid, FixedDimension, VaryingDimension, s};

fn look_up(criterion: &mut Criterion) {
    for power in 3..=7 {
        let count = 10_u64.pow(power);
        // Neighbours differ, so every edge is a run of its own.
        let varying = VaryingDimension::new((0..count).map(|nth| 1 + 2 * (nth % 2))).unwrap();
        for (name, dimension) in [
            ("fixed", &FixedDimension::new(2).unwrap() as &dyn DimensionGrid),
            ("varying", &varying),
        ] {
            // A thousand places stay in the cache, which leaves the cost of the search itself.
            let mut rng = fastrand::Rng::with_seed(1);
            let mut indices =
                Vec::from_iter((0..1000).map(|_| rng.u64(..2 * count))).into_iter().cycle();
            criterion.bench_function(&format!("look up, {name}, 10^{power} edges"), |timer| {
                timer.iter(|| black_box(dimension).chunk_at(indices.next().unwrap()));
            });
        }
    }
}

fn plan(criterion: &mut Criterion) {
    for (chunks, touched) in [(6, 1), (6, 3), (6, 5), (12, 1), (12, 3), (12, 5)] {
        let grid = ChunkGrid::from_edges(&[4 * 10_u64.pow(chunks)], &[Edges::Fixed(4)]).unwrap();
        let selection = s![..;4 * 10_u64.pow(chunks - touched)];
        criterion.bench_function(&format!("plan, 10^{touched} of 10^{chunks} chunks"), |timer| {
            timer.iter(|| {
                let split =
                    selection.resolve(&grid).unwrap().into_part().split(grid.dimensions()).unwrap();
                (0..split.len())
                    .for_each(|nth| drop(black_box((split.chunk(nth), split.part(nth)))));
            });
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20).warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(400)).nresamples(2000);
    targets = look_up, plan
}
criterion_main!(benches);
