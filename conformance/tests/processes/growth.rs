//! Several processes that grow one array, on a disk and in a bucket.

use conformance::servers::fresh_s3_url;
use zarr_array::{Array, DataType, s};

use crate::{Running, as_child, locate, run_together, text};

pub fn create(path: &str) {
    Array::builder([0], DataType::UInt32).chunks([2]).shards([16]).create(locate(path)).unwrap();
}

/// The value of each append in order, after a check that each is whole.
pub fn appends_in(path: &str) -> Vec<u32> {
    let values: Vec<u32> = Array::open(locate(path)).unwrap().read(..).unwrap();
    let appends = Vec::from_iter(values.iter().step_by(3).copied());
    assert_eq!(values, Vec::from_iter(appends.iter().flat_map(|&value| [value; 3])));
    appends
}

pub fn append_fifty(mut array: Array, writer: u32) {
    (1..=50).for_each(|turn| _ = array.append(0, [writer * 50 + turn; 3]).unwrap());
}

pub fn assert_all_appends_land(test: &str, path: &str) {
    create(path);
    run_together((0..8).map(|writer| Running::again(test, writer, path)).collect());
    let mut appends = appends_in(path);
    appends.sort();
    assert_eq!(appends, Vec::from_iter(1..=400));
}

#[test]
fn eight_processes_append_fifty_times() {
    as_child(append_fifty);
    let folder = tempfile::tempdir().unwrap();
    assert_all_appends_land("growth::eight_processes_append_fifty_times", text(&folder));
}

#[test]
#[ignore = "needs an S3 server at ZARRKIT_S3_ENDPOINT"]
fn eight_processes_append_fifty_times_on_s3() {
    as_child(append_fifty);
    assert_all_appends_land("growth::eight_processes_append_fifty_times_on_s3", &fresh_s3_url());
}

/// Each writer has every other pair of cells, and grows the array to the end of its next pair.
fn resize_and_fill(mut array: Array, writer: u32) {
    for start in (0..25).map(|turn| 4 * turn + 2 * writer) {
        if array.shape()[0] < u64::from(start + 2) {
            array.resize([u64::from(start + 2)]).unwrap();
        }
        array.write(s![start..start + 2], [start + 1, start + 2]).unwrap();
    }
}

fn assert_nothing_is_erased(test: &str, path: &str) {
    Array::builder([0], DataType::UInt32).chunks([3]).create(locate(path)).unwrap();
    run_together((0..2).map(|writer| Running::again(test, writer, path)).collect());
    let values: Vec<u32> = Array::open(locate(path)).unwrap().read(..).unwrap();
    assert_eq!(values, Vec::from_iter(1..=100));
}

#[test]
fn resizes_erase_nothing() {
    as_child(resize_and_fill);
    let folder = tempfile::tempdir().unwrap();
    assert_nothing_is_erased("growth::resizes_erase_nothing", text(&folder));
}

#[test]
#[ignore = "needs an S3 server at ZARRKIT_S3_ENDPOINT"]
fn resizes_erase_nothing_on_s3() {
    as_child(resize_and_fill);
    assert_nothing_is_erased("growth::resizes_erase_nothing_on_s3", &fresh_s3_url());
}
