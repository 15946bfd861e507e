//! The store suite on the remote backends, and what is particular to buckets.

use std::sync::Arc;
use std::time::Duration;

use conformance::servers::{HttpServer, S3_ENDPOINT, fresh_s3_store, fresh_s3_url, s3_server};
use rstest::rstest;
use zarr_array::store::object_store::memory::InMemory;
use zarr_array::store::{self, BucketStore, Condition, MemoryStore, Writable, ZipWriter, suite};
use zarr_array::{Array, Error, Location, Monitor, s};

use crate::late::{put, text, upload};
use crate::numbers;

#[rstest]
fn http_passes_the_suite(
    #[values(false, true)] ignores_range: bool,
    #[values(false, true)] hides_etag: bool,
) {
    let contents = MemoryStore::default();
    suite::fill(&contents);
    let server = HttpServer::serve(Arc::new(contents));
    server.behave(|server| (server.ignores_range, server.hides_etag) = (ignores_range, hides_etag));
    suite::check_reads(&*store::open(server.url(), &Default::default()).unwrap().0);
}

#[test]
fn a_zip_on_a_web_server_passes_the_suite() {
    let (folder, contents) = (tempfile::tempdir().unwrap(), MemoryStore::default());
    let writer = ZipWriter::create(folder.path().join("a.zip")).unwrap();
    suite::fill(writer.store());
    writer.finish().unwrap();
    contents
        .put(
            "data/a.zip",
            &[&std::fs::read(folder.path().join("a.zip")).unwrap()],
            Condition::Always,
        )
        .unwrap();
    let server = HttpServer::serve(Arc::new(contents));
    let (zip, inside) =
        store::open(server.url() + "/data/a.zip/folder/deep", &Default::default()).unwrap();
    assert_eq!(inside, "folder/deep");
    suite::check_reads(&*zip);
    suite::check_listing(&*zip);
}

#[rstest]
fn the_users_own_object_store_passes_the_suite(#[values("", "some/prefix")] prefix: &str) {
    suite::check_store(&BucketStore::new(Arc::new(InMemory::new()), prefix));
    suite::check_async(Arc::new(BucketStore::new(Arc::new(InMemory::new()), prefix)));
}

#[test]
fn a_bucket_without_conditions_refuses_partial_updates() {
    let bucket = BucketStore::new(Arc::new(InMemory::new()), "").without_conditions();
    let array = numbers(&[4]).create(Location::new(bucket)).unwrap();
    array.write(.., 1_u32).unwrap();
    assert!(array.write(s![0], 2_u32).unwrap_err().to_string().contains("single_writer"));
}

#[test]
#[ignore = "needs an S3 server at ZARRKIT_S3_ENDPOINT"]
fn s3_passes_the_suite() {
    suite::check_store(&*fresh_s3_store());
    suite::check_async(fresh_s3_store());
}

#[test]
#[ignore = "needs an S3 server at ZARRKIT_S3_ENDPOINT"]
fn s3_takes_large_objects_and_tells_a_missing_bucket_from_a_missing_key() {
    let array = numbers(&[3 << 20]).chunks([3 << 20]).create(fresh_s3_store()).unwrap();
    let values = Vec::from_iter(0..3 << 20_u32);
    array.write(.., &values).unwrap();
    assert!(array.read::<Vec<u32>>(..).unwrap() == values);

    let error = Array::open(Location::open("s3://no-such-bucket/a", &s3_server()).unwrap())
        .unwrap_err()
        .to_string();
    assert!(error.contains("NoSuchBucket"), "{error}");
}

#[test]
#[ignore = "needs an S3 server at ZARRKIT_S3_ENDPOINT"]
fn s3_replaces_what_another_handle_has_stored_though_the_first_condition_fails() {
    let url = fresh_s3_url();
    let fresh = || store::open(&url, &s3_server()).unwrap().0;
    put(&*fresh(), "c/0", "first");
    upload(&fresh(), "c/0", "in parts").unwrap();
    assert_eq!(text(&*fresh(), "c/0").unwrap(), "in parts");
    let long = "long".repeat(4 << 20);
    put(&*fresh(), "c/0", &long);
    assert!(text(&*fresh(), "c/0").unwrap() == long);
}

/// An array of one shard that goes up in parts.
fn large_shard(location: Location) -> Array {
    let builder = numbers(&[32 << 20]).chunks([1 << 18]).shards([32 << 20]);
    let array = builder.create(location).unwrap();
    array.write(.., 1_u32).unwrap();
    array
}

#[test]
#[ignore = "needs an S3 server at ZARRKIT_S3_ENDPOINT"]
fn s3_loses_no_change_to_a_shard_that_goes_up_in_parts() {
    let array = &large_shard(Location::open(fresh_s3_url(), &s3_server()).unwrap());
    std::thread::scope(|scope| {
        for writer in 0..3_u32 {
            scope.spawn(move || array.write(s![writer << 20], writer + 2).unwrap());
        }
    });
    assert_eq!(array.read::<Vec<u32>>(s![..4 << 20;1 << 20]).unwrap(), [2, 3, 4, 1]);
}

/// The uploads that S3 holds unfinished for `key`, as XML.
fn unfinished_uploads(key: &str) -> String {
    let endpoint = std::env::var(S3_ENDPOINT).unwrap();
    let output = std::process::Command::new("curl")
        .args(["--silent", "--fail", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3"])
        .args(["--user", "zarrkit:zarrkit-test-secret"])
        .arg(format!("{endpoint}/zarrkit?prefix={}&uploads=", key.replace('/', "%2F")))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs an S3 server at ZARRKIT_S3_ENDPOINT, and curl"]
fn s3_keeps_nothing_of_a_cancelled_upload() {
    let url = fresh_s3_url();
    let key = format!("{}/c/0", url.strip_prefix("s3://zarrkit/").unwrap());
    let array = large_shard(Location::open(&url, &s3_server()).unwrap());
    let is_under_way = move || unfinished_uploads(&key).contains("<UploadId>");
    let watch_uploads = is_under_way.clone();
    let monitor = Monitor::ticking(move |monitor| {
        if watch_uploads() {
            monitor.cancel();
        }
    });
    let outcome = monitor.watch(|| array.write(s![0], 2_u32));
    assert!(matches!(outcome, Err(Error::Cancelled)), "{outcome:?}");
    // The call waits only briefly for the abort, which a busy server may take longer over.
    let is_aborted = |_| {
        std::thread::sleep(Duration::from_millis(100));
        !is_under_way()
    };
    assert!((0..100).any(is_aborted));
    assert_eq!(array.read::<Vec<u32>>(s![..2]).unwrap(), [1, 1]);
}
