//! No wait for another writer is without an end and a message.

use std::time::Duration;

use rstest::rstest;
use zarr_array::store::{Error, LocalStore, LockOptions, Lockable, MemoryStore, Store};
use zarr_array::{Group, Location, Monitor, s};

use crate::support::*;

fn impatient(store: impl Store) -> Location {
    Location::new(store)
        .with_options(|options| options.conflict_timeout = Duration::from_millis(100))
}

#[test]
fn a_paused_holder_of_a_lock_is_given_up_on() {
    let folder = tempfile::tempdir().unwrap();
    let store = LocalStore::new(&folder);
    let root = Group::create(impatient(store.clone())).unwrap();
    let mut array = bytes_array(&[2]).create_from(root.join("a").unwrap(), 1_u8).unwrap();
    let held = ["a/.resize", "a/.group", "a/c/0"]
        .map(|name| store.lock(name, LockOptions::default()).unwrap());

    assert_fails(array.append(0, [2_u8]), &["a/.resize", "paused"]);
    assert_fails(root.exclusively("a", false, |_| Ok(())), &["a/.group", "paused"]);
    assert_fails(Monitor::default().watch(|| array.write(s![0], 2_u8)), &["a/c/0", "paused"]);
    assert_fails(array.write(s![0], 2_u8), &["a/c/0", "paused"]);
    drop(held);
    array.append(0, [2_u8]).unwrap();
    assert_eq!(all(&array), [1, 1, 2]);
}

#[rstest]
fn a_bucket_that_refuses_every_update_is_given_up_on(#[values(false, true)] appends: bool) {
    let store = MemoryStore::default();
    bytes_array(&[4]).chunks([2]).shards([4]).create_from(&store, 1_u8).unwrap();
    let mut bucket = Hooked::new(&store, |action, key| match action {
        "put" => Err(Error::conflict(key)),
        _ => Ok(()),
    });
    bucket.capabilities.remote = true;
    bucket.has_locks = false;
    let mut array = zarr_array::Array::open(impatient(bucket)).unwrap();
    match appends {
        true => assert_fails(array.append(0, [2_u8]), &[".lease", "another writer"]),
        false => assert_fails(array.write(s![0], 2_u8), &["c/0", "another writer"]),
    }
}
