//! The store suite on the remote backends, and what is particular to buckets.

use std::sync::Arc;

use conformance::servers::{HttpServer, fresh_s3_store, s3_server};
use rstest::rstest;
use zarr_array::store::object_store::memory::InMemory;
use zarr_array::store::{self, BucketStore, Condition, MemoryStore, Store, ZipWriter, suite};
use zarr_array::{Array, Location, s};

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
