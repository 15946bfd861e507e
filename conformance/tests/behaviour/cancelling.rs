//! A monitor stops any call, and tells how far it is.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rstest::rstest;
use zarr_array::store::MemoryStore;
use zarr_array::{Array, Error, Location, Monitor, Result, s};
use zarr_tools::CopyOptions;

use crate::support::*;

const LENGTH: u64 = 40_000;
const SHARD: usize = 40;

fn ones() -> MemoryStore {
    let store = MemoryStore::default();
    let builder = bytes_array(&[LENGTH]).chunks([4]).shards([SHARD as u64]);
    builder.create(&store).unwrap().write(.., 1_u8).unwrap();
    store
}

fn run(job: &str, array: &Array) -> Result<()> {
    let location = array.location();
    match job {
        "read" => array.read::<Vec<u8>>(..).map(drop),
        "write" => array.write(.., 2_u8),
        "patch" => array.write(s![..;2], 2_u8),
        "append" => array.clone().append(0, vec![2_u8; LENGTH as usize]).map(drop),
        "map" => array.map_blocks([SHARD as u64], |_, _: Vec<u8>| Ok(())).map(drop),
        "verify" => zarr_tools::verify(location).map(drop),
        "diff" => zarr_tools::diff(location, Location::new(ones())).map(drop),
        _ => {
            let target = Location::new(MemoryStore::default());
            zarr_tools::copy(location, &target, &CopyOptions::default()).map(drop)
        }
    }
}

#[rstest]
fn a_cancelled_call_stops_and_leaves_whole_objects(
    #[values("read", "write", "patch", "append", "map", "verify", "diff", "copy")] job: &str,
    #[values(false, true)] remote: bool,
) {
    let store = ones();
    let monitor = Monitor::default();
    let requests = Arc::new(AtomicUsize::new(0));
    let mut hooked = Hooked::new(&store, {
        let monitor = monitor.clone();
        let requests = requests.clone();
        move |action, key| {
            let is_for_a_shard = action != "list" && key.starts_with("c/");
            if is_for_a_shard && requests.fetch_add(1, Ordering::SeqCst) == 100 {
                monitor.cancel();
            }
            Ok(())
        }
    });
    hooked.capabilities.remote = remote;
    let array = Array::open(Location::new(hooked)).unwrap();
    let outcome = monitor.watch(|| run(job, &array));
    assert!(matches!(outcome, Err(Error::Cancelled)), "{outcome:?}");
    assert!(requests.load(Ordering::SeqCst) < 500);

    let values = all(&Array::open(&store).unwrap());
    assert_eq!(values.len() as u64, LENGTH);
    let new = if job == "patch" { [2, 1] } else { [2, 2] }.repeat(SHARD / 2);
    assert!(values.chunks(SHARD).all(|shard| shard == [1; SHARD] || shard == new));
    // No lock and no budget is still held.
    run(job, &array).unwrap();
}

#[rstest]
#[case("read", LENGTH)]
#[case("write", LENGTH)]
#[case("patch", LENGTH / 2)]
#[case("append", LENGTH)]
#[case("map", LENGTH)]
#[case("verify", LENGTH)]
#[case("copy", LENGTH)]
fn progress_ends_at_the_bytes_of_the_values(#[case] job: &str, #[case] bytes: u64) {
    let array = Array::open(&ones()).unwrap();
    let monitor = Monitor::default();
    monitor.watch(|| run(job, &array)).unwrap();
    assert_eq!(monitor.progress(), (bytes, bytes));
}

#[test]
fn a_monitor_watches_only_what_it_is_given() {
    let array = Array::open(&ones()).unwrap();
    let monitor = Monitor::default();
    monitor.cancel();
    assert_fails(monitor.watch(|| array.read::<u8>(s![0])), &["cancelled"]);
    assert_eq!(array.read::<u8>(s![0]).unwrap(), 1);
}

#[test]
fn a_cancelled_check_of_one_shard_finds_no_damage() {
    let store = MemoryStore::default();
    bytes_array(&[8]).chunks([2]).shards([8]).create(&store).unwrap().write(.., 1_u8).unwrap();
    let monitor = Monitor::default();
    let shared = monitor.clone();
    let location = interrupted(&store, "get", "c/0", move || shared.cancel());
    let location = Location::new(Arc::into_inner(location).unwrap());
    assert_fails(monitor.watch(|| zarr_tools::verify(&location)), &["cancelled"]);
}

#[test]
fn a_wait_for_another_writers_lock_can_be_cancelled() {
    let folder = tempfile::tempdir().unwrap();
    let array = bytes_array(&[2]).create(folder.path()).unwrap();
    let _held =
        array.location().store().as_lockable().unwrap().lock("c/0", Default::default()).unwrap();
    let monitor = Monitor::ticking(Monitor::cancel);
    assert_fails(monitor.watch(|| array.write(s![0], 1_u8)), &["cancelled"]);
    assert_eq!(all(&array), [0, 0]);
}
