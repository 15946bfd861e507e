//! How many requests a read makes, and how they overlap.

use std::time::Duration;

use rstest::rstest;
use zarr_array::{Selection, s};
use zarr_view::View;

use crate::{Client, Served, numbers};

#[rstest]
fn one_inner_chunk(
    #[values(Client::Http, Client::S3)] client: Client,
    #[values(0, 1, 2)] nesting: usize,
) {
    let builder = [[32], [16]][..nesting]
        .iter()
        .fold(numbers(&[100]).chunks([4]).shards([64]), |builder, shape| {
            builder.inner_shards(shape)
        });
    let served = Served::new(builder);
    let array = served.open(client);
    for expected in [2 + nesting, 1] {
        assert_eq!(array.read::<Vec<u32>>(s![68..72]).unwrap(), [69, 70, 71, 72]);
        assert_eq!(served.server.take_log().len(), expected);
    }
}

#[test]
fn a_point_series_is_two_round_trips_cold_and_one_warm() {
    // The climate workload's layout, with shorter chunks along time.
    let served = Served::new(numbers(&[80, 60, 120]).chunks([4, 10, 10]).shards([20, 60, 120]));
    let array = served.open_at(
        served.locate(Client::Http, |_| ()).with_options(|options| options.network.max_gap /= 18),
    );
    served.server.behave(|server| server.delay = Duration::from_millis(300));
    let (indexes, chunks) = (4 * (5 * 6 * 12 * 16 + 4), 20 * 4 * 10 * 10 * 4);
    for (depth, needed) in [(2, indexes + chunks), (1, chunks)] {
        assert_eq!(
            array.read::<Vec<u32>>(s![.., 33, 77]).unwrap(),
            served.writer.read::<Vec<u32>>(s![.., 33, 77]).unwrap()
        );
        let log = served.server.take_log();
        assert_eq!(log.iter().map(|request| request.depth).max(), Some(depth));
        assert!(
            (needed..2 * needed).contains(&log.iter().map(|request| request.bytes).sum::<u64>())
        );
    }
}

#[rstest]
#[case::merged(1000, 1 << 20, 1)]
#[case::apart(39, 1 << 20, 5)]
#[case::joined_up_to_a_length(40, 200, 2)]
#[case::split(0, 16, 5 * 3)]
fn merging_and_splitting_are_adjustable(
    #[case] max_gap: u64,
    #[case] max_request_size: u64,
    #[case] requests: usize,
) {
    let served = Served::new(numbers(&[100]).chunks([10]).shards([100]));
    let array = served.open_at(served.locate(Client::Http, |_| ()).with_options(|options| {
        (options.network.max_gap, options.network.max_request_size) = (max_gap, max_request_size);
    }));
    let batch: Vec<Selection> = (0..100).step_by(20).map(|at| s![at]).collect();
    assert_eq!(array.read_batch::<u32>(&batch).unwrap(), [1, 21, 41, 61, 81]);
    assert_eq!(served.server.take_log().len(), 1 + requests);
}

#[rstest]
#[case::by_requests(5, 1 << 20, 5)]
#[case::by_bytes(64, 3 << 12, 3)]
fn requests_under_way_are_bounded(
    #[case] max_requests: usize,
    #[case] max_bytes: u64,
    #[case] expected: u32,
) {
    let served = Served::new(numbers(&[12 << 10]).chunks([1 << 10]));
    let array = served.open_at(served.locate(Client::Http, |_| ()).with_options(|options| {
        (options.network.max_requests, options.network.max_bytes) = (max_requests, max_bytes);
    }));
    served.server.behave(|server| server.delay = Duration::from_millis(200));
    assert_eq!(array.read::<Vec<u32>>(..).unwrap(), Vec::from_iter(1..=12 << 10));
    assert_eq!(
        served.server.take_log().iter().map(|request| request.concurrent).max(),
        Some(expected)
    );
}

#[rstest]
fn a_shard_replaced_between_its_index_and_its_data(
    #[values(Client::Http, Client::S3)] client: Client,
    #[values(false, true)] ignores_if_match: bool,
) {
    let served = Served::new(numbers(&[8]).chunks([2]).shards([8]));
    served.writer.write(s![..2], 0_u32).unwrap();
    let (array, writer) = (served.open(client), served.writer.clone());
    served.server.behave(|server| {
        server.ignores_if_match = ignores_if_match;
        // The shard keeps its length, and the wanted chunk moves.
        server.after_next =
            Some(Box::new(move || writer.write(s![[0, 6, 7]], [9_u32, 0, 0]).unwrap()));
    });
    assert_eq!(array.read::<Vec<u32>>(s![2..4]).unwrap(), [3, 4]);
    assert_eq!(served.server.take_log().len(), 4);
}

#[rstest]
fn a_cached_index_of_absent_chunks_is_still_checked(
    #[values(Client::Http, Client::S3)] client: Client,
) {
    let served = Served::new(numbers(&[8]).chunks([2]).shards([8]));
    served.writer.write(s![..2], 0_u32).unwrap();
    let array = served.open(client);
    assert_eq!(array.read::<u32>(s![0]).unwrap(), 0);
    served.writer.write(s![0], 9_u32).unwrap();
    assert_eq!(array.read::<u32>(s![0]).unwrap(), 9);
    served.writer.write(.., 0_u32).unwrap();
    assert_eq!(array.read::<u32>(s![0]).unwrap(), 0);
}

#[rstest]
#[case::no_ranges(true, false, false, 1)]
#[case::no_etag(false, true, false, 2)]
#[case::weak_etag(false, false, true, 2)]
fn simple_servers_work_and_nothing_is_cached(
    #[case] ignores_range: bool,
    #[case] hides_etag: bool,
    #[case] weak_etag: bool,
    #[case] requests: usize,
) {
    let served = Served::new(numbers(&[8]).chunks([2]).shards([8]));
    served.server.behave(|server| {
        (server.ignores_range, server.hides_etag, server.weak_etag) =
            (ignores_range, hides_etag, weak_etag)
    });
    let array = served.open(Client::Http);
    for value in [7_u32, 8] {
        served.writer.write(s![3], value).unwrap();
        assert_eq!(array.read::<Vec<u32>>(s![2..4]).unwrap(), [3, value]);
        assert_eq!(served.server.take_log().len(), requests);
    }
}

#[test]
fn a_server_that_cannot_list_serves_a_consolidated_group() {
    let served = Served::new(numbers(&[2]));
    let open = || zarr_array::Group::open(served.server.url()).unwrap();
    assert!(open().members().unwrap_err().to_string().contains("consolidated metadata"));
    assert_eq!(open().array("bucket/a").unwrap().read::<Vec<u32>>(..).unwrap(), [1, 2]);

    zarr_array::Group::open(served.writer.location().store().clone())
        .unwrap()
        .consolidate()
        .unwrap();
    served.server.take_log();
    assert_eq!(
        Vec::from_iter(open().walk().unwrap().into_iter().map(|(path, _)| path)),
        ["bucket", "bucket/a"]
    );
    let log = served.server.take_log();
    assert!(log.iter().all(|request| !request.target.contains("bucket")), "{log:?}");
}

#[rstest]
fn a_sample_from_twenty_arrays_is_one_round_trip(
    #[values(Client::Http, Client::S3)] client: Client,
) {
    let served = Served::new(numbers(&[8]).chunks([4]));
    // Each has a store of its own.
    let members = Vec::from_iter((0..20).map(|_| View::of(&served.open(client))));
    let sample = View::stack(&members, 0).unwrap().astype(zarr_array::DataType::Float32).unwrap();
    sample.read::<Vec<f32>>(..).unwrap();
    served.server.take_log();
    served.server.behave(|server| server.delay = Duration::from_millis(300));
    assert_eq!(sample.read::<Vec<f32>>(s![.., 4..]).unwrap(), [5.0, 6.0, 7.0, 8.0].repeat(20));
    let chunks =
        served.server.take_log().into_iter().filter(|request| request.target.ends_with("c/1"));
    assert_eq!(Vec::from_iter(chunks.map(|request| request.depth)), [1; 20]);
    let read = pollster::block_on(sample.read_async::<Vec<f32>>(s![0, ..2]));
    assert_eq!(read.unwrap(), [1.0, 2.0]);
}

#[test]
fn the_arrays_of_one_server_share_its_limit() {
    let served = Served::new(numbers(&[4]));
    let place =
        || served.locate(Client::Http, |_| ()).with_options(|it| it.network.max_requests = 2);
    let members = Vec::from_iter((0..6).map(|_| View::of(&served.open_at(place()))));
    served.server.behave(|server| server.delay = Duration::from_millis(100));
    View::concat(&members, 0).unwrap().read::<Vec<u32>>(..).unwrap();
    assert_eq!(served.server.take_log().iter().map(|request| request.concurrent).max(), Some(2));
}
