//! A request that the network delivers late undoes nothing.

use std::sync::Arc;

use conformance::servers::{Conditions, Fault, HttpServer, s3_options};
use rstest::rstest;
use zarr_array::store::{self, ByteRange, Condition, Error, Store};
use zarr_array::{Array, Location};

use crate::servers::serve;
use crate::{Client, numbers};

pub fn bucket(objects: &[(&str, &str)]) -> (HttpServer, Arc<dyn Store>) {
    let objects = objects.iter().map(|&(key, text)| (key.into(), text.into()));
    serve(Client::S3, objects, |server| server.lists = true)
}

pub fn text(store: &dyn Store, key: &str) -> Option<String> {
    let fetched = store.get(key, ByteRange::ALL, None).unwrap()?;
    Some(String::from_utf8(fetched.bytes.into()).unwrap())
}

pub fn put(store: &dyn Store, key: &str, text: &str) {
    store.put(key, &[text.as_bytes()], Condition::Always).unwrap();
}

pub fn upload(store: &Arc<dyn Store>, key: &str, text: &'static str) -> Result<(), Error> {
    pollster::block_on(async {
        let upload =
            store.writable().unwrap().upload(key.into(), Condition::Always).await?.unwrap();
        upload.append(vec![text.into()]).await?;
        upload.finish().await
    })
}

/// Those of the requests since the last call.
pub fn methods(server: &HttpServer) -> Vec<String> {
    let log = server.take_log();
    log.iter().map(|request| request.head[0].split(' ').next().unwrap().into()).collect()
}

#[rstest]
fn a_late_write_leaves_a_newer_one(
    #[values("c/0", "zarr.json")] key: &str,
    #[values(0, 1, 2)] writes_before: usize,
) {
    let (server, store) = bucket(&[]);
    (0..writes_before).for_each(|nth| put(&*store, key, &format!("before {nth}")));
    server.behave(|server| server.holds_back = Some("PUT"));
    put(&*store, key, "late");
    put(&*store, key, "newer");
    assert_eq!(server.deliver_late(), [412]);
    assert_eq!(text(&*store, key).unwrap(), "newer");
}

#[test]
fn a_late_overwrite_leaves_a_deletion() {
    let (server, store) = bucket(&[("c/0", "old")]);
    put(&*store, "c/0", "first");
    server.behave(|server| server.holds_back = Some("PUT"));
    put(&*store, "c/0", "late");
    store.delete("c/0", Condition::Always).unwrap();
    assert_eq!(server.deliver_late(), [404]);
    assert_eq!(text(&*store, "c/0"), None);
}

#[rstest]
fn a_late_deletion_leaves_a_newer_write(#[values("c/0", "zarr.json")] key: &str) {
    let (server, store) = bucket(&[]);
    put(&*store, key, "old");
    server.behave(|server| server.holds_back = Some("DELETE"));
    store.delete(key, Condition::Always).unwrap();
    put(&*store, key, "newer");
    assert_eq!(server.deliver_late(), [412]);
    assert_eq!(text(&*store, key).unwrap(), "newer");
}

#[test]
fn a_late_completion_leaves_a_newer_write() {
    let (server, store) = bucket(&[("c/0", "old")]);
    server.behave(|server| server.holds_back = Some("POST /bucket/c/0?uploadId"));
    upload(&store, "c/0", "late").unwrap();
    assert_eq!(text(&*store, "c/0").unwrap(), "late");
    put(&*store, "c/0", "newer");
    // The parts are there again, as if the first upload had never ended.
    put(&*store, "c/0.parts/00001", "late");
    assert_eq!(server.deliver_late().len(), 1);
    assert_eq!(text(&*store, "c/0").unwrap(), "newer");
}

#[test]
fn a_deletion_takes_the_callers_condition_and_sends_nothing_for_an_absent_key() {
    let (server, store) = bucket(&[("c/0", "old")]);
    let version = || store.get("c/0", ByteRange::NONE, None).unwrap().unwrap().version.unwrap();
    let old = version();
    put(&*store, "c/0", "new");
    for condition in [Condition::Absent, Condition::Unchanged(&old)] {
        assert!(matches!(store.delete("c/0", condition), Err(Error::Conflict { .. })));
    }
    store.delete("c/0", Condition::Unchanged(&version())).unwrap();
    server.take_log();
    store.delete("c/0", Condition::Always).unwrap();
    store.delete("c/0", Condition::Absent).unwrap();
    assert_eq!(methods(&server), ["HEAD", "HEAD"]);
    assert!(!store.capabilities().conditional_delete);
}

#[test]
fn filling_takes_a_request_for_each_chunk_and_overwriting_sends_each_body_once() {
    let (server, _) = bucket(&[]);
    let location = Location::open("s3://bucket/a", &s3_options(&server.url())).unwrap();
    let array: Array = numbers(&[4, 4]).chunks([1, 2]).create(location).unwrap();
    let to_chunks = |method: &str| {
        let log = server.take_log().into_iter().filter(|request| request.target.contains("/c/"));
        let (such, others): (Vec<_>, Vec<_>) =
            log.partition(|request| request.head[0].starts_with(method));
        (such.len(), others.len())
    };
    server.take_log();
    array.write(.., 1_u32).unwrap();
    assert_eq!(to_chunks("PUT"), (8, 0));
    array.write(zarr_array::s![0, ..2], 2_u32).unwrap();
    assert_eq!(to_chunks("PUT"), (2, 1));
    array.write(.., 3_u32).unwrap();
    assert_eq!(to_chunks("PUT"), (8, 8));
}

#[test]
fn a_document_that_was_just_stored_is_replaced_in_one_request() {
    let (server, store) = bucket(&[]);
    put(&*store, "zarr.json", "marker");
    put(&*store, "zarr.json", "document");
    store.delete("zarr.json", Condition::Always).unwrap();
    assert_eq!(methods(&server), ["PUT", "PUT", "DELETE"]);
}

#[test]
fn a_service_without_conditions_gets_plain_requests_from_then_on() {
    let (server, store) = bucket(&[]);
    server.behave(|server| server.conditions = Conditions::NotImplemented);
    for (key, requests) in
        [("c/0", &["PUT", "PUT", "HEAD", "DELETE", "DELETE"][..]), ("c/1", &["PUT", "DELETE"])]
    {
        put(&*store, key, "text");
        store.delete(key, Condition::Always).unwrap();
        assert_eq!(methods(&server), requests);
    }
    let error = store.put("c/0", &[], Condition::Absent).unwrap_err();
    assert!(matches!(error, Error::Unsupported(_)), "{error}");
}

#[rstest]
#[case(Fault::Status(500), 1)]
#[case(Fault::Status(503), 1)]
#[case(Fault::Status(504), 1)]
#[case(Fault::LostAnswer, 1)]
#[case(Fault::Code(503, "SlowDown"), 0)]
#[case(Fault::Code(400, "RequestTimeout"), 0)]
#[case(Fault::Status(429), 0)]
fn every_handle_knows_of_an_attempt_that_may_still_land(
    #[case] fault: Fault,
    #[case] count: usize,
) {
    let (server, store) = bucket(&[]);
    let (other, _) = store::open("s3://bucket/a", &s3_options(&server.url())).unwrap();
    let before = other.writable().unwrap().unanswered_writes("zarr.json");
    server.behave(|server| server.faults = [fault].into());
    store.put("a/zarr.json", &[b"text"], Condition::Absent).unwrap();
    assert_eq!(other.writable().unwrap().unanswered_writes("zarr.json") - before, count);
}

#[test]
fn a_write_that_is_dropped_on_its_way_counts_as_unanswered() {
    use std::task::{Context, Waker};
    let (server, store) = bucket(&[]);
    let (has_come, comes) = std::sync::mpsc::channel();
    let (_stays_unanswered, is_over) = std::sync::mpsc::channel::<()>();
    let stall = move || _ = (has_come.send(()), is_over.recv());
    server.behave(|server| server.after_next = Some(Box::new(stall)));
    let before = store.writable().unwrap().unanswered_writes("c/0");
    let mut put = store.clone().put_async("c/0".into(), vec!["text".into()], Condition::Always);
    assert!(put.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    comes.recv().unwrap();
    drop(put);
    let is_counted = |_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        store.writable().unwrap().unanswered_writes("c/0") > before
    };
    assert!((0..1000).any(is_counted));
}

fn two_cells(server: &HttpServer) -> Array {
    let location = Location::open("s3://bucket/a", &s3_options(&server.url())).unwrap();
    numbers(&[2]).attribute("state", "idle").overwrite(true).create(location).unwrap()
}

#[test]
fn a_late_creation_leaves_the_fill_value_that_was_written_since() {
    let (server, _) = bucket(&[]);
    let array = two_cells(&server);
    server.behave(|server| server.holds_back = Some("PUT"));
    array.write(.., 1_u32).unwrap();
    array.write(.., 0_u32).unwrap();
    assert_eq!(server.deliver_late(), [412]);
    assert_eq!(array.read::<Vec<u32>>(..).unwrap(), [0, 0]);
}

#[rstest]
fn a_document_never_comes_back_to_the_text_that_a_late_write_waits_for(
    #[values(false, true)] is_created_again: bool,
) {
    let (server, _) = bucket(&[]);
    let mut array = two_cells(&server);
    let mut set = |state: &str| {
        array.update_attributes(|all| drop(all.insert("state".into(), state.into()))).unwrap()
    };
    server.behave(|server| server.holds_back = Some("PUT"));
    set("busy");
    match is_created_again {
        true => drop(two_cells(&server)),
        false => set("idle"),
    }
    assert_eq!(server.deliver_late(), [412]);
    array.refresh().unwrap();
    assert_eq!(array.attributes()["state"], "idle".into());
}
