//! What each release left in a bucket when it was killed. `zarr-cli/tests/released/make` made it.

use std::fs;
use std::sync::Arc;

use zarr_array::store::object_store::memory::InMemory;
use zarr_array::store::{BucketStore, ByteRange, Condition, Listable, LocalStore, Store, Writable};
use zarr_array::{Array, s};

/// Each array holds the numbers up to 160 in rows of four, and has the fill value -1.
fn arrays(name: &str, left_behind: &str) -> Vec<Array> {
    let releases = concat!(env!("CARGO_MANIFEST_DIR"), "/../zarr-cli/tests/released");
    let folders = fs::read_dir(releases).unwrap().map(|it| it.unwrap().path().join("bucket"));
    let arrays = Vec::from_iter(folders.filter(|folder| folder.is_dir()).map(|folder| {
        let folder = LocalStore::new(folder.join(name));
        let bucket = BucketStore::new(Arc::new(InMemory::new()), "");
        for (key, _) in folder.walk("").unwrap() {
            let bytes = folder.get(&key, ByteRange::ALL, None).unwrap().unwrap().bytes;
            bucket.put(&key, &[&bytes], Condition::Absent).unwrap();
        }
        assert!(bucket.get(left_behind, ByteRange::ALL, None).unwrap().is_some());
        Array::open(Arc::new(bucket) as Arc<dyn Store>).unwrap()
    }));
    assert!(!arrays.is_empty());
    arrays
}

#[test]
fn a_held_lease_is_taken_over_and_its_values_stay_hidden() {
    for mut array in arrays("lease", ".lease") {
        array.resize([80, 4]).unwrap();
        let expected = Vec::from_iter((0..160).chain([-1; 160]));
        assert_eq!(array.read::<Vec<i16>>(..).unwrap(), expected);
    }
}

#[test]
fn a_held_turn_is_taken_over() {
    for array in arrays("turn", "c/0/0.turn") {
        array.write(s![39, 3], 0_i16).unwrap();
        assert_eq!(array.read::<Vec<i16>>(..).unwrap(), Vec::from_iter((0..159).chain([0])));
    }
}
