//! What is under way follows the server: it grows, backs off, and goes around a slow request.

use std::time::Duration;

use conformance::servers::{Fault, Request, Tail, s3_options};
use rstest::rstest;
use zarr_array::store::MemoryStore;
use zarr_array::{Array, IntoLocation, Location, Network, Selection, s};

use crate::distant::Distant;
use crate::{Client, Served, numbers};

const MIB: u64 = 1 << 20;

fn read_all(array: &Array) {
    let expected = Vec::from_iter(1..=array.shape()[0] as u32);
    assert!(array.read::<Vec<u32>>(..).unwrap() == expected);
}

fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

fn nth_goes_wrong(served: &Served, nth: usize, fault: Fault) {
    let faults = std::iter::repeat_n(Fault::Nothing, nth).chain([fault]);
    served.server.behave(|server| server.faults = faults.collect());
}

#[rstest]
fn a_read_that_hangs_is_sent_again(
    #[values(Client::Http, Client::S3)] client: Client,
    #[values(Fault::Hang, Fault::HangInBody)] fault: Fault,
) {
    let served = Served::new(numbers(&[4000]).chunks([10]));
    // So its timeout would be an error.
    let array = served.open_at(served.locate(client, |options| options.retries = 0));
    nth_goes_wrong(&served, 200, fault);
    read_all(&array);
    let log = served.server.take_log_with_hedges();
    assert!((401..=408).contains(&log.len()));
    assert!(log.iter().any(|request| header(request, "zarrkit-hedge").is_some()));
}

#[rstest]
fn a_hedge_is_pinned_to_the_same_version(#[values(Client::Http, Client::S3)] client: Client) {
    let served = Served::new(numbers(&[800]).chunks([1]).shards([800]));
    let location = served.locate(client, |options| options.retries = 0);
    let array = served.open_at(location.with_options(|options| options.network.max_gap = 0));
    nth_goes_wrong(&served, 200, Fault::Hang);
    let batch: Vec<Selection> = (0..800).step_by(2).map(|at| s![at]).collect();
    assert_eq!(array.read_batch::<u32>(&batch).unwrap(), Vec::from_iter((1..800).step_by(2)));
    let ranges = &served.server.take_log_with_hedges()[1..];
    assert!(ranges.len() > 400);
    assert!(ranges.iter().all(|request| header(request, "if-match").is_some()));
}

#[rstest]
fn many_slow_requests_get_few_hedges(#[values(Client::Http, Client::S3)] client: Client) {
    let served = Served::new(numbers(&[300]).chunks([1]));
    let array = served.open(client);
    let tail = Tail { one_in: 10, stall: Duration::from_secs(2), seed: 1 };
    served.server.behave(|server| server.tail = Some(tail));
    read_all(&array);
    assert!(served.server.take_log_with_hedges().len() <= 306);
}

#[test]
fn a_slow_write_is_not_sent_again() {
    let served = Served::new(numbers(&[200]).chunks([1]));
    let array = served.open(Client::S3);
    read_all(&array);
    served.writer.write(.., 0_u32).unwrap();
    let tail = Tail { one_in: 100, stall: Duration::from_secs(3), seed: 1 };
    served.server.behave(|server| server.tail = Some(tail));
    array.write(.., 7_u32).unwrap();
    let log = served.server.take_log();
    assert_eq!(log.iter().filter(|request| request.head[0].starts_with("PUT")).count(), 200);
}

#[rstest]
#[case(Client::Http, false)]
#[case(Client::S3, false)]
#[case(Client::S3, true)]
fn a_server_that_throttles_gets_fewer_requests(#[case] client: Client, #[case] writes: bool) {
    let served = Served::new(numbers(&[200]).chunks([1]));
    let array = served.open_at(served.locate(client, |options| options.retries = 100));
    served.server.behave(|server| {
        (server.delay, server.throttles_at) = (Duration::from_millis(100), Some(16))
    });
    let [first, second] = [7_u32, 8].map(|value| {
        if writes {
            array.write(.., value).unwrap()
        } else {
            read_all(&array)
        }
        served.server.take_log()
    });
    assert!(first.iter().any(|request| request.status == 503));
    // The second call begins with what the first has learnt.
    let widest = second.iter().map(|request| request.concurrent).max().unwrap();
    let throttled = second.iter().filter(|request| request.status == 503).count();
    assert!(
        widest <= 32 && throttled <= second.len() / 4,
        "{widest} at once, {throttled} throttled"
    );
}

/// The command and Python give a location options of their own.
#[rstest]
#[case(Client::S3, 1)]
#[case(Client::Http, 2)]
fn a_bucket_begins_with_more_requests_under_any_options(
    #[case] client: Client,
    #[case] depth: u32,
) {
    let served = Served::new(numbers(&[80]).chunks([1]));
    let array = served.open_at(served.locate(client, |_| ()).with_options(|options| {
        *options = Default::default();
        // So that no other test shares the limit.
        options.network.max_requests = 101;
    }));
    served.server.behave(|server| server.delay = Duration::from_secs(1));
    read_all(&array);
    let log = served.server.take_log();
    let chunks = log.iter().filter(|request| request.target.contains("/c/"));
    assert_eq!(chunks.map(|request| request.depth).max(), Some(depth));
}

#[test]
fn the_requests_under_way_grow_and_the_next_call_begins_there() {
    let bucket = Distant::new();
    let builder = numbers(&[12]).chunks([1]);
    builder.create(bucket.near_at("a")).unwrap().write(.., Vec::from_iter(1..=12_u32)).unwrap();
    let location = bucket.at("a").with_options(|options| {
        (options.network.initial_requests, options.network.max_requests) = (Some(6), 12);
    });
    let array = Array::open(location).unwrap();
    bucket.take_waves();
    read_all(&array);
    assert_eq!(bucket.take_waves().0[0].len(), 6);
    read_all(&array);
    bucket.take_waves();
    read_all(&array);
    assert_eq!(bucket.take_waves().0[0].len(), 12);
}

#[rstest]
fn a_large_object_comes_in_ranges_side_by_side(#[values(false, true)] has_checksum: bool) {
    let builder = numbers(&[3 * MIB]).chunks([3 * MIB]);
    let checksum = zarr_array::meta::CodecSpec::new("crc32c");
    let served = Served::new(builder.compressors(has_checksum.then_some(checksum)));
    let array = served.open(Client::S3);
    served.server.behave(|server| server.delay = Duration::from_millis(500));
    read_all(&array);
    let log = served.server.take_log();
    assert_eq!(log.iter().map(|request| request.bytes).max(), Some(2 * MIB));
    assert_eq!(log.iter().map(|request| request.depth).max(), Some(2));
}

#[test]
fn a_large_object_goes_up_in_parts_side_by_side() {
    let served = Served::new(numbers(&[4]));
    served.server.behave(|server| server.lists = true);
    let location = Location::open("s3://bucket/b", &s3_options(&served.server.url())).unwrap();
    let array = numbers(&[7 * MIB]).chunks([7 * MIB]).create(location).unwrap();
    served.server.behave(|server| server.delay = Duration::from_millis(500));
    array.write(.., 7_u32).unwrap();
    let log = served.server.take_log();
    let parts = Vec::from_iter(log.iter().filter(|request| request.target.contains("partNumber")));
    assert_eq!(parts.len(), 5);
    assert!(parts.iter().all(|part| part.depth == parts[0].depth));
    assert_eq!(array.read::<Vec<u32>>(s![-2..]).unwrap(), [7, 7]);
}

#[test]
fn two_prefixes_of_a_bucket_share_its_limit() {
    let served = Served::new(numbers(&[8]).chunks([1]));
    let beside = served.writer.location().store().clone().into_location().unwrap();
    zarr_tools::copy(
        served.writer.location(),
        beside.join("bucket/b").unwrap(),
        &Default::default(),
    )
    .unwrap();
    served.server.behave(|server| server.delay = Duration::from_millis(50));
    std::thread::scope(|scope| {
        for url in ["s3://bucket/a", "s3://bucket/b"] {
            let location = Location::open(url, &s3_options(&served.server.url())).unwrap();
            let location = location.with_options(|options| options.network.max_requests = 3);
            scope.spawn(|| read_all(&Array::open(location).unwrap()));
        }
    });
    let log = served.server.take_log();
    assert_eq!(log.iter().map(|request| request.concurrent).max(), Some(3));
}

#[rstest]
fn work_on_stored_bytes_keeps_the_limits(#[values(false, true)] compares: bool) {
    let bucket = Distant::with_patience(Duration::from_millis(50));
    let values = Vec::from_iter(0..8_u32 << 10);
    numbers(&[8 << 10]).chunks([1 << 10]).create_from(bucket.near_at(""), values).unwrap();
    let waves = |limit: fn(&mut Network)| {
        let source = bucket.at("").with_options(|options| limit(&mut options.network));
        match compares {
            true => assert_eq!(zarr_tools::diff_bytes(source, bucket.near_at("")).unwrap(), []),
            false => drop(
                zarr_tools::copy(source, &MemoryStore::default(), &Default::default()).unwrap(),
            ),
        }
        bucket.take_waves()
    };
    // Each chunk has 4 KiB.
    assert_eq!(waves(|network| network.max_request_size = 1 << 10).count("get c/"), 8 * 4);
    for wave in waves(|network| network.max_bytes = 8 << 10).0 {
        assert!(wave.iter().filter(|request| request.starts_with("get c/")).count() <= 2);
    }
}
