//! How many requests the jobs on a bucket make, and how many of them wait for each other.

use std::time::Duration;

use rstest::rstest;
use zarr_array::meta::GroupMetadata;
use zarr_array::store::MemoryStore;
use zarr_array::{Array, ArrayBuilder, Group, Location, Node, ZarrFormat, s};
use zarr_tools::{CopyOptions, CopyPlan};

use crate::distant::Distant;
use crate::{Client, Served, numbers};

fn count_up(builder: ArrayBuilder, location: Location) -> Vec<u32> {
    let array = builder.create(location).unwrap();
    let values = Vec::from_iter(1..=array.shape().iter().product::<u64>() as u32);
    array.write(.., &values).unwrap();
    values
}

fn values_at(location: Location) -> Vec<u32> {
    Array::open(location).unwrap().read(..).unwrap()
}

fn reshard(source: &Location, target: &Location, shards: [u64; 2]) {
    let mut plan = CopyPlan::new(source, target, &CopyOptions::default()).unwrap();
    plan.lay_out(|_, builder| builder.shards(shards)).unwrap();
    plan.run().unwrap();
}

#[rstest]
#[case::into_one([200, 200], 1)]
#[case::into_two([200, 100], 2)]
#[case::across([50, 200], 4)]
fn resharding_fetches_each_shard_once(#[case] shards: [u64; 2], #[case] new_shards: usize) {
    let source = Distant::new();
    let target = Distant::new();
    let builder = numbers(&[200, 200]).chunks([10, 10]).shards([100, 100]);
    let values = count_up(builder, source.near_at(""));
    reshard(&source.at(""), &target.at(""), shards);
    // Beside the shards: a listing and the document.
    let reads = source.take_waves();
    assert_eq!((reads.count("get c/"), reads.count("")), (4, 4 + 2), "{reads:?}");
    // Here also the marker of an unfinished copy.
    let writes = target.take_waves();
    assert_eq!((writes.count("put c/"), writes.count("")), (new_shards, new_shards + 3));
    assert_eq!(values_at(target.near_at("")), values);
}

#[test]
fn plain_chunks_are_gathered_side_by_side() {
    let bucket = Distant::new();
    let values = count_up(numbers(&[200, 200]).chunks([10, 10]), bucket.near_at("old"));
    reshard(&bucket.at("old"), &bucket.at("new"), [100, 100]);
    let waves = bucket.take_waves();
    assert_eq!(waves.count("get old/c"), 400);
    assert!(waves.depth() <= 20, "{waves:?}");
    assert_eq!(values_at(bucket.near_at("new")), values);
}

#[rstest]
fn a_hundred_variables_open_side_by_side(
    #[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat,
) {
    let bucket = Distant::new();
    let group = Group::create_with(bucket.near_at("a"), GroupMetadata::new(format)).unwrap();
    for number in 0..100 {
        numbers(&[1]).create(group.join(&format!("v{number}")).unwrap()).unwrap();
    }
    let dataset = zarr_dataset::Dataset::open(bucket.at("a")).unwrap();
    assert_eq!(dataset.variables().len(), 100);
    // That leaves xarray's engine one for the coordinates, within ten.
    let waves = bucket.take_waves();
    assert!(waves.depth() <= 9, "{waves:?}");
}

#[test]
fn six_large_shards_go_up_side_by_side() {
    const SHARD: u64 = (70 << 20) / 4;
    let bucket = Distant::with_patience(Duration::from_secs(3));
    numbers(&[6 * SHARD]).chunks([SHARD / 70]).shards([SHARD]).create(bucket.near_at("a")).unwrap();
    let array = Array::open(bucket.at("a")).unwrap();
    bucket.take_waves();
    array.write(.., 7_u32).unwrap();
    let waves = bucket.take_waves();
    assert_eq!(waves.count("put"), 6);
    assert!(waves.depth() <= 3, "{waves:?}");
}

#[test]
fn a_thin_write_is_budgeted_by_the_chunks_that_it_touches() {
    let bucket = Distant::new();
    count_up(numbers(&[24, 1000]).chunks([1, 1000]).shards([4, 1000]), bucket.near_at("a"));
    // A shard has 16 kB of chunks, and holds them old and new.
    let location = bucket.at("a").with_options(|options| options.network.max_upload_bytes = 70_000);
    let array = Array::open(location).unwrap();
    bucket.take_waves();
    array.write(s![.., 5], 0_u32).unwrap();
    let mut waves = bucket.take_waves();
    waves.0.iter_mut().for_each(|wave| wave.retain(|request| !request.ends_with(".turn")));
    assert_eq!(waves.widest(), 2);
}

fn hundred_arrays(root: Location, format: ZarrFormat) {
    Group::create_with(&root, GroupMetadata::new(format)).unwrap();
    for nth in 0..100 {
        let builder = numbers(&[4]).chunks([2]).zarr_format(format);
        count_up(builder, root.join(&format!("v{nth}")).unwrap());
    }
}

#[rstest]
fn jobs_on_a_hundred_arrays_are_thirty_deep(
    #[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat,
    #[values("copy from", "copy to", "verify", "diff", "tree")] job: &str,
) {
    let bucket = Distant::new();
    let disk = Location::new(MemoryStore::default());
    hundred_arrays(bucket.near_at("g"), format);
    let copy = |from: &Location, to: &Location| {
        zarr_tools::copy(from, to, &CopyOptions::default()).unwrap();
    };
    match job {
        "copy from" => {
            copy(&bucket.at("g"), &disk);
            assert_eq!(zarr_tools::diff_bytes(bucket.near_at("g"), &disk).unwrap(), []);
        }
        "copy to" => {
            hundred_arrays(disk.clone(), format);
            copy(&disk, &bucket.at("h"));
            assert_eq!(zarr_tools::diff_bytes(bucket.near_at("h"), &disk).unwrap(), []);
        }
        "verify" => assert!(zarr_tools::verify(bucket.at("g")).unwrap().is_empty()),
        "diff" => {
            hundred_arrays(disk.clone(), format);
            assert_eq!(zarr_tools::diff(bucket.at("g"), &disk).unwrap(), []);
        }
        _ => {
            let members = zarr_tools::members(bucket.at("g")).unwrap();
            let arrays = Vec::from_iter(members.iter().filter_map(|member| match &member.node {
                Ok(Node::Array(array)) => Some(array),
                _ => None,
            }));
            assert_eq!(zarr_tools::usage(&arrays).unwrap().len(), 100);
        }
    }
    let waves = bucket.take_waves();
    let widths = Vec::from_iter(waves.0.iter().map(Vec::len));
    assert!(waves.depth() <= 30, "{widths:?}");
    println!("{job} in {format:?}: {} deep, {} requests", waves.depth(), waves.count(""));
}

#[rstest]
fn opening_is_one_round_trip(#[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat) {
    let bucket = Distant::new();
    Group::create_with(bucket.near_at("g"), GroupMetadata::new(format)).unwrap();
    numbers(&[4]).zarr_format(format).create(bucket.near_at("g/a")).unwrap();
    Array::open(bucket.at("g/a")).unwrap();
    assert_eq!(bucket.take_waves().depth(), 1);
    Group::open(bucket.at("g")).unwrap();
    assert_eq!(bucket.take_waves().depth(), 1);
    for path in ["g", "g/a"] {
        Node::open(bucket.at(path)).unwrap();
        assert_eq!(bucket.take_waves().depth(), 1);
    }
}

#[rstest]
fn one_element_of_an_uncompressed_chunk_is_all_that_is_fetched(
    #[values(Client::Http, Client::S3)] client: Client,
) {
    let served = Served::new(numbers(&[1 << 20]).chunks([1 << 20]));
    assert_eq!(served.open(client).read::<u32>(s![500_000]).unwrap(), 500_001);
    let sizes = Vec::from_iter(served.server.take_log().iter().map(|request| request.bytes));
    assert_eq!(sizes, [4]);
}

/// An array of 256 chunks, and a location for it that allows 16 requests at once.
fn narrow(bucket: &Distant) -> Location {
    count_up(numbers(&[256]).chunks([1]), bucket.near_at("a"));
    bucket.at("a").with_options(|options| options.network.max_requests = 16)
}

#[test]
fn threads_share_the_stores_budget() {
    let bucket = Distant::with_patience(Duration::from_millis(50));
    let location = narrow(&bucket);
    let handles = Vec::from_iter((0..32).map(|_| Array::open(&location).unwrap()));
    bucket.take_waves();
    std::thread::scope(|scope| {
        for (first, array) in (0..256_u32).step_by(8).zip(handles) {
            scope.spawn(move || {
                let values: Vec<u32> = array.read(s![first..first + 8]).unwrap();
                assert_eq!(values, Vec::from_iter(first + 1..first + 9));
            });
        }
    });
    assert_eq!(bucket.take_waves().widest(), 16);
}

#[test]
fn a_small_call_is_not_stuck_behind_a_large_one() {
    let bucket = Distant::new();
    let array = Array::open(narrow(&bucket)).unwrap();
    bucket.take_waves();
    std::thread::scope(|scope| {
        scope.spawn(|| array.read::<Vec<u32>>(s![..255]).unwrap());
        bucket.await_request();
        assert_eq!(array.read::<u32>(s![255]).unwrap(), 256);
    });
    let waves = bucket.take_waves();
    let small = waves.0.iter().position(|wave| wave.contains(&"get a/c/255".to_owned()));
    assert!(waves.depth() >= 16 && small.unwrap() <= 3, "in wave {small:?} of {}", waves.depth());
}
