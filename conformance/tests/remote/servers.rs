//! Servers that answer in other ways than the plainest.

use std::io::Write;
use std::sync::Arc;

use conformance::servers::{Behaviour, HttpServer, Ranges, s3_options};
use rstest::rstest;
use zarr_array::store::{
    self, ByteRange, Condition, Error, Listable, MemoryStore, Store, Writable, suite,
};
use zarr_array::{Array, CodecSpec, s};

use crate::{Client, Served, numbers};

/// Serves `objects` as the bucket `bucket`.
pub fn serve(
    client: Client,
    objects: impl IntoIterator<Item = (String, Vec<u8>)>,
    behave: impl FnOnce(&mut Behaviour),
) -> (HttpServer, Arc<dyn Store>) {
    let contents = MemoryStore::default();
    for (key, bytes) in objects {
        contents.put(&format!("bucket/{key}"), &[&bytes], Condition::Always).unwrap();
    }
    let server = HttpServer::serve(Arc::new(contents));
    server.behave(behave);
    let url = match client {
        Client::Http => server.url() + "/bucket",
        Client::S3 => "s3://bucket".into(),
    };
    let (store, _) = store::open(url, &s3_options(&server.url())).unwrap();
    (server, store)
}

fn suite_objects() -> Vec<(String, Vec<u8>)> {
    let store = MemoryStore::default();
    suite::fill(&store);
    let read = |key: &str| store.get(key, ByteRange::ALL, None).unwrap().unwrap().bytes.into();
    store.walk("").unwrap().into_iter().map(|(key, _)| (key.clone(), read(&key))).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[rstest]
fn any_way_of_answering_ranges_passes_the_suite(
    #[values(Client::Http, Client::S3)] client: Client,
    #[values(
        Ranges::WithoutSize,
        Ranges::InCapitals,
        Ranges::InBlocks(4),
        Ranges::AtMost(3),
        Ranges::RefusingSuffixes(400),
        Ranges::RefusingSuffixes(416),
        Ranges::RefusingSuffixes(501),
        Ranges::IgnoringSuffixes,
        Ranges::MisreadingSuffixes
    )]
    ranges: Ranges,
    #[values(false, true)] weak_etag: bool,
) {
    let (_server, store) = serve(client, suite_objects(), |server| {
        (server.ranges, server.weak_etag) = (ranges, weak_etag)
    });
    suite::check_reads(&*store);
}

#[rstest]
fn a_shard_is_not_fetched_whole_for_want_of_suffixes(
    #[values(Client::Http, Client::S3)] client: Client,
    #[values(
        Ranges::RefusingSuffixes(400),
        Ranges::RefusingSuffixes(501),
        Ranges::MisreadingSuffixes
    )]
    ranges: Ranges,
) {
    let served = Served::new(numbers(&[1 << 20]).chunks([1 << 10]).shards([1 << 20]));
    served.server.behave(|server| server.ranges = ranges);
    assert_eq!(served.open(client).read::<u32>(s![500_000]).unwrap(), 500_001);
    let sent = |request: &conformance::servers::Request| match request.head[0].starts_with("HEAD") {
        true => 0,
        false => request.bytes,
    };
    assert!(served.server.take_log().iter().map(sent).sum::<u64>() < 100_000);
}

#[rstest]
fn objects_that_are_always_served_compressed_pass_the_suite(
    #[values(Client::Http, Client::S3)] client: Client,
    #[values(false, true)] ignores_range: bool,
    #[values(false, true)] omits_length: bool,
) {
    let objects = suite_objects().into_iter().map(|(key, bytes)| (key, gzip(&bytes)));
    let (_server, store) = serve(client, objects, |server| {
        server.content_encoding = Some("gzip");
        (server.ignores_range, server.omits_length) = (ignores_range, omits_length);
    });
    suite::check_reads(&*store);
}

/// The streams are from Python's `zlib`, `brotli` and `zstandard`.
#[rstest]
#[case("deflate", b"\x78\x9c\xcb\x48\xcd\xc9\xc9\x57\xc8\x00\x91\x00\x19\x91\x04\x49")]
#[case("br", b"\x0b\x05\x80hello hello\x03")]
#[case("zstd", b"\x28\xb5\x2f\xfd \x0b\x59\x00\x00hello hello")]
#[case("Deflate, aws-chunked", b"\x78\x9c\xcb\x48\xcd\xc9\xc9\x57\xc8\x00\x91\x00\x19\x91\x04\x49")]
#[case("deflate", b"\xcb\x48\xcd\xc9\xc9\x57\xc8\x00\x91\x00")]
#[case("zstd", b"\x28\xb5\x2f\xfd\x24\x06\x31\x00\x00hello \xd2\x3b\xe1\xa9\x50\x2a\x4d\x18\x01\x00\x00\x00\x78\x28\xb5\x2f\xfd\x24\x05\x29\x00\x00hello\xa3\x6d\x9f\x88")]
#[case("gzip", b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\xcb\x48\xcd\xc9\xc9\x57\xc8\x00\x91\x00\x40\xa6\x2d\x01\x0b\x00\x00\x00\x00\x00")]
#[case("gzip", b"hello hello")]
#[case("identity", b"hello hello")]
#[case("utf-8", b"hello hello")]
fn each_coding_is_decoded(
    #[values(Client::Http, Client::S3)] client: Client,
    #[case] label: &'static str,
    #[case] stream: &[u8],
) {
    let (_server, store) = serve(client, [("a".into(), stream.into())], |server| {
        server.content_encoding = Some(label)
    });
    let end = store.get("a", ByteRange::Suffix(7), None).unwrap().unwrap();
    assert_eq!((&end.bytes[..], end.size), (&b"o hello"[..], 11));
}

#[rstest]
fn a_coding_that_is_damaged_or_unpacks_past_the_limit_is_an_error(
    #[values(Client::Http, Client::S3)] client: Client,
) {
    let objects = [
        ("large".into(), gzip(&[0; 1 << 20])),
        ("gzip".into(), gzip(b"cut short")[..20].into()),
        ("zstd".into(), b"\x28\xb5\x2f\xfd\x24\x0b\x59\x00\x00hollo hello\xc5\xbd\xfb\x61".into()),
        ("compress".into(), b"anything".into()),
    ];
    let (server, store) = serve(client, objects, |server| server.content_encoding = Some("gzip"));
    let large = store.get("large", ByteRange::Whole { limit: 10_000 }, None);
    assert!(matches!(large, Err(Error::TooLarge { limit: 10_000, .. })), "{large:?}");
    for label in ["gzip", "zstd", "compress"] {
        server.behave(|server| server.content_encoding = Some(label));
        let error = store.get(label, ByteRange::ALL, None).unwrap_err().to_string();
        assert!(error.contains(&format!("Content-Encoding is {label:?}")), "{error}");
    }
}

#[rstest]
fn a_label_may_name_a_chunks_own_compressor_or_a_second_one(
    #[values(Client::Http, Client::S3)] client: Client,
    #[values(false, true)] is_packed_again: bool,
) {
    let served = Served::new(numbers(&[4]).compressors([CodecSpec::new("gzip")]));
    let contents = served.writer.location().store();
    if is_packed_again {
        let chunk = contents.get("bucket/a/c/0", ByteRange::ALL, None).unwrap().unwrap().bytes;
        contents.put("bucket/a/c/0", &[&gzip(&chunk)], Condition::Always).unwrap();
    }
    let array = served.open(client);
    served.server.behave(|server| server.content_encoding = Some("gzip"));
    assert_eq!(array.read::<Vec<u32>>(..).unwrap(), [1, 2, 3, 4]);
}

#[rstest]
fn a_change_is_noticed_under_weak_etags(#[values(Client::Http, Client::S3)] client: Client) {
    let served = Served::new(numbers(&[4]));
    served.server.behave(|server| server.weak_etag = true);
    let location = served.locate(client, |_| ());
    let (store, key) = (location.store(), "c/0");
    let version = store.get(key, ByteRange::Span(0..4), None).unwrap().unwrap().version.unwrap();
    assert!(!version.is_strong());
    assert_eq!(
        store.get(key, ByteRange::Span(4..5), Some(&version)).unwrap().unwrap().bytes[..],
        [2]
    );
    served.writer.write(s![1], 9_u32).unwrap();
    let late = store.get(key, ByteRange::Span(4..5), Some(&version));
    assert!(matches!(late, Err(Error::Conflict { .. })), "{late:?}");
}

#[test]
fn a_bucket_is_followed_to_its_region_once() {
    let served = Served::new(numbers(&[4]));
    served.server.behave(|server| server.region = Some("eu-north-1"));
    let array = served.open(Client::S3);
    assert_eq!(array.read::<Vec<u32>>(..).unwrap(), [1, 2, 3, 4]);
    assert_eq!(served.server.take_log().len(), 1);
}

#[rstest]
fn the_users_headers_go_with_every_request_and_into_no_message(
    #[values(false, true)] anonymous: bool,
    #[values(Client::Http, Client::S3)] client: Client,
) {
    let served = Served::new(numbers(&[4]));
    let location = served.locate(client, |options| {
        options.anonymous = anonymous;
        options.headers.push(("X-Token".into(), " hunter2\n".into()))
    });
    Array::open(location).unwrap().read::<Vec<u32>>(..).unwrap();
    let log = served.server.take_log();
    assert!(
        log.len() >= 2
            && log.iter().all(|request| request.head.contains(&"x-token: hunter2".into()))
    );

    for (name, value) in
        [("X-Token", "hunter2\r\nHost: b"), ("Bearer hunter2", ""), ("Range", "hunter2")]
    {
        let mut options = s3_options(&served.server.url());
        options.headers.push((name.into(), value.into()));
        let error = store::open(served.server.url(), &options).unwrap_err().to_string();
        assert!(error.contains("header") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_folder_with_the_name_of_an_archive_opens_as_a_folder() {
    let contents = MemoryStore::default();
    let location = zarr_array::Location::new(contents.clone()).join("image.ozx").unwrap();
    numbers(&[4]).create(location).unwrap();
    let server = HttpServer::serve(Arc::new(contents));
    assert_eq!(Array::open(server.url() + "/image.ozx").unwrap().shape(), [4]);
    let error = Array::open(server.url() + "/other.ozx").unwrap_err().to_string();
    assert!(error.contains("no such archive"), "{error}");
}
