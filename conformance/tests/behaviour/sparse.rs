//! Work on a sparse array costs what is stored.

use std::sync::Mutex;

use fastrand::Rng;
use rstest::rstest;
use zarr_array::store::MemoryStore;
use zarr_array::{Array, Index, Location, Selection, Threads, s};
use zarr_tools::{CopyOptions, CopyPlan};

use crate::support::*;

fn copy_part(array: &Array, part: &Selection, threads: usize) -> Array {
    let target = Location::new(MemoryStore::default());
    let target = target.with_options(|options| options.threads = Threads::new(threads));
    let mut plan = CopyPlan::new(array.location(), &target, &CopyOptions::default()).unwrap();
    plan.select(|_| Some(part.clone())).unwrap();
    plan.run().unwrap();
    Array::open(target).unwrap()
}

/// 10^14 chunks, of which two are stored.
fn huge(fill: u8) -> Array {
    let builder = bytes_array(&[100_000_000; 2]).chunks([10, 10]).fill_value(fill);
    let array = builder.create(&MemoryStore::default()).unwrap();
    array.write(s![..10, ..10], 1_u8).unwrap();
    array.write(s![-10.., -10..], 2_u8).unwrap();
    array
}

#[rstest]
fn a_part_of_a_huge_array_is_copied(#[values(1, 64)] threads: usize) {
    let part = copy_part(&huge(7), &s![1.., ..;-3], threads);
    assert_eq!(part.read::<Vec<u8>>(s![8..10, -5..]).unwrap(), [7, 1, 1, 1, 1, 7, 7, 7, 7, 7]);
    assert_eq!(part.read::<Vec<u8>>(s![-1, ..5]).unwrap(), [2, 2, 2, 2, 7]);
}

#[test]
fn any_part_has_the_values_that_a_read_gives() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let builder = bytes_array(&[40, 30]).chunks([rng.u64(1..9), rng.u64(1..9)]).fill_value(7);
        let array = builder.create(&MemoryStore::default()).unwrap();
        for _ in 0..rng.usize(..12) {
            array.write(s![rng.u64(..40), rng.u64(..30)], rng.u8(8..)).unwrap();
        }
        let part = Selection::axes([40, 30].map(|length| match rng.bool() {
            true => Index::from(Vec::from_iter((0..rng.usize(1..60)).map(|_| rng.u64(..length)))),
            false => Index::Slice {
                start: Some(rng.u64(..length).into()),
                stop: None,
                step: rng.choice([-7, -2, -1, 1, 3, 11]).unwrap(),
            },
        }));
        let expected: Vec<u8> = array.read(part.clone()).unwrap();
        assert_eq!(all(&copy_part(&array, &part, 1)), expected, "seed {seed}");
    }
}

#[test]
fn only_stored_chunks_are_visited() {
    let sum = Mutex::new(0);
    let add = |values: zarr_array::Values| {
        *sum.lock().unwrap() += values.to_bytes().iter().map(|&it| u64::from(it)).sum::<u64>();
    };
    let elements = std::sync::atomic::AtomicUsize::new(0);
    let visit = |_: &_, values: zarr_array::Values| {
        elements.fetch_add(values.elements().len(), std::sync::atomic::Ordering::Relaxed);
        add(values);
        Ok(())
    };
    zarr_tools::for_each_stored(&zarr_view::View::of(&huge(7)), 0, visit).unwrap();
    assert_eq!(elements.into_inner(), 200);
    assert_eq!(sum.into_inner().unwrap(), 300);
}

#[test]
fn cells_that_neither_side_has_stored_differ_by_their_fill_values() {
    let [first, second] = [huge(7), huge(8)];
    let found = zarr_tools::diff(first.location(), second.location()).unwrap();
    let expected = "9999999999999800 of the values, first at [0, 10]: 7 and 8";
    assert!(found.iter().any(|difference| difference.description == expected), "{found:?}");
}
