//! Whole reads and one-element writes, each beside zarrs's plain call.
#![allow(missing_docs)]

use std::sync::Arc;
use std::time::Duration;

use benches::arrays;
use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use zarr_array::store::MemoryStore;
use zarr_array::{Array, Values, s};
use zarrs::array::ArrayBytes;

fn read_all(criterion: &mut Criterion) {
    for name in ["raw", "zstd", "shard", "climate", "small"] {
        let path = arrays::path(name).unwrap();
        let ours = Array::open(&path).unwrap();
        let theirs = zarrs::array::Array::open(
            Arc::new(zarrs::filesystem::FilesystemStore::new(&path).unwrap()),
            "/",
        )
        .unwrap();
        let mut group = criterion.benchmark_group(format!("read all, {name}"));
        group.sampling_mode(SamplingMode::Flat);
        group.bench_function("zarrkit", |timer| timer.iter(|| ours.read::<Values>(..).unwrap()));
        group.bench_function("zarrs", |timer| {
            timer.iter(|| theirs.retrieve_array_subset::<ArrayBytes>(&theirs.subset_all()).unwrap())
        });
    }
}

fn write_one_element(criterion: &mut Criterion) {
    for (side, full) in [30, 32, 33].into_iter().flat_map(|side| [(side, false), (side, true)]) {
        let ours = arrays::seed(side).create(&MemoryStore::default()).unwrap();
        let metadata =
            zarrs::array::ArrayMetadata::try_from(ours.metadata().to_json().to_string().as_str())
                .unwrap();
        let theirs = zarrs::array::Array::new_with_metadata(
            Arc::new(zarrs::storage::store::MemoryStore::new()),
            "/",
            metadata,
        )
        .unwrap();
        ours.write(.., u8::from(full)).unwrap();
        theirs.store_array_subset(&theirs.subset_all(), ours.read::<Vec<u8>>(..).unwrap()).unwrap();
        let mut group = criterion.benchmark_group(format!(
            "write one, {side}^3 {}",
            if full { "full" } else { "empty" }
        ));
        group.bench_function("zarrkit", |timer| {
            timer.iter(|| ours.write(s![3, 4, 5], 7_u8).unwrap())
        });
        group.bench_function("zarrs", |timer| {
            timer.iter(|| theirs.store_array_subset(&[3..4, 4..5, 5..6], vec![7_u8]).unwrap())
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    targets = read_all, write_one_element
}
criterion_main!(benches);
