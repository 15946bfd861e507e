//! The ways in which real services differ from the plainest bucket.

use std::sync::Arc;

use conformance::servers::{Conditions, Fault, HttpServer, s3_options};
use rstest::rstest;
use zarr_array::s;
use zarr_array::store::{
    self, ByteRange, Condition, Credentials, Error, MemoryStore, StoreOptions,
};

use crate::late::{bucket, methods, put, text, upload};
use crate::{Client, Served, numbers};

#[test]
fn a_service_that_wants_bare_etags_gets_them_from_then_on() {
    let (server, store) = bucket(&[("c/0", "old")]);
    server.behave(|server| server.conditions = Conditions::WithBareEtags);
    let version = || store.get("c/0", ByteRange::NONE, None).unwrap().unwrap().version.unwrap();
    let old = version();
    store.put("c/0", &[b"first"], Condition::Unchanged(&old)).unwrap();
    let first = version();
    server.take_log();
    store.put("c/0", &[b"second"], Condition::Unchanged(&first)).unwrap();
    assert_eq!(methods(&server), ["PUT"]);
    let stale = store.put("c/0", &[b"stale"], Condition::Unchanged(&old));
    assert!(matches!(stale, Err(Error::Conflict { .. })));

    upload(&store, "c/0", "in parts").unwrap();
    assert_eq!(text(&*store, "c/0").unwrap(), "in parts");
    store.delete("c/0", Condition::Always).unwrap();
    assert_eq!(text(&*store, "c/0"), None);
}

#[rstest]
fn a_service_that_refuses_a_condition_which_holds_is_blamed(#[values(1, 4)] cells: u64) {
    let served = Served::new(numbers(&[4]));
    served.server.behave(|server| server.conditions = Conditions::NeverMatching);
    let error = served.open(Client::S3).write(s![..cells], 9_u32).unwrap_err().to_string();
    assert!(error.contains("refuses a condition that holds"), "{error}");
    assert!(served.server.take_log().len() < 40);
}

#[rstest]
#[case(400, "RequestTimeout")]
#[case(409, "ConditionalRequestConflict")]
#[case(409, "OperationAborted")]
#[case(200, "InternalError")]
#[case(200, "SlowDown")]
fn what_s3_wants_repeated_is_repeated(#[case] status: u16, #[case] code: &'static str) {
    let (server, store) = bucket(&[]);
    server.behave(|server| server.faults = [Fault::Code(status, code)].into());
    store.put("a", &[b"text"], Condition::Absent).unwrap();
    assert_eq!(methods(&server), ["PUT", "PUT"]);
    server.behave(|server| server.faults = [Fault::Code(status, code)].into());
    assert_eq!(store.list("").unwrap().objects, [("a".into(), 4)]);
}

#[test]
fn a_failed_condition_inside_a_200_is_a_conflict() {
    let (server, store) = bucket(&[]);
    let upload =
        pollster::block_on(store.writable().unwrap().upload("a".into(), Condition::Absent));
    let upload = upload.unwrap().unwrap();
    pollster::block_on(upload.append(vec!["ours".into()])).unwrap();
    // The other writer comes after the look that precedes the completion.
    let other = store.clone();
    let interlude = move || put(&*other, "a", "theirs");
    server.behave(|server| server.after_next = Some(Box::new(interlude)));
    assert!(matches!(pollster::block_on(upload.finish()), Err(Error::Conflict { .. })));
    assert_eq!(text(&*store, "a").unwrap(), "theirs");
}

#[rstest]
fn a_403_with_another_cause_is_never_absence(
    #[values(Client::Http, Client::S3)] client: Client,
    #[values("InvalidObjectState", "RequestTimeTooSkewed", "SignatureDoesNotMatch")]
    code: &'static str,
    #[values(false, true)] forbidden_is_missing: bool,
) {
    let served = Served::new(numbers(&[4]));
    let location =
        served.locate(client, |options| options.forbidden_is_missing = forbidden_is_missing);
    for range in [ByteRange::ALL, ByteRange::NONE] {
        served.server.behave(|server| server.faults = [Fault::Code(403, code); 2].into());
        let error = location.store().get("c/0", range, None).unwrap_err().to_string();
        assert!(error.contains(code) && !error.contains("forbidden_is_missing"), "{error}");
    }
}

#[rstest]
fn a_listing_that_is_cut_short_is_repeated(#[values(false, true)] omits_length: bool) {
    let (server, store) = bucket(&[("a", "1"), ("b", "22")]);
    server.behave(|server| {
        (server.faults, server.omits_length) = ([Fault::ShortBody].into(), omits_length)
    });
    assert_eq!(store.list("").unwrap().objects, [("a".into(), 1), ("b".into(), 2)]);
}

#[rstest]
#[case("<IsTruncated>true</IsTruncated>", "no token for the rest")]
#[case("<NextContinuationToken>a/b</NextContinuationToken>", "the same page")]
fn a_listing_that_cannot_be_read_to_its_end_is_an_error(#[case] end: &str, #[case] message: &str) {
    let server = server_of("bucket", &format!("<ListBucketResult>{end}</ListBucketResult>"));
    let (store, _) = store::open("s3://bucket", &s3_options(&server.url())).unwrap();
    let error = store.walk("").unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
}

#[test]
fn a_listing_has_the_users_headers_under_its_signature() {
    let (server, _) = bucket(&[]);
    let mut options = s3_options(&server.url());
    options.headers.push(("x-amz-expected-bucket-owner".into(), "1".into()));
    store::open("s3://bucket", &options).unwrap().0.list("").unwrap();
    let head = server.take_log().remove(0).head;
    assert!(head.contains(&"x-amz-expected-bucket-owner: 1".into()), "{head:?}");
    assert!(head.concat().contains(";x-amz-expected-bucket-owner,"), "{head:?}");
}

pub fn with_settings(settings: &[(&str, &str)]) -> StoreOptions {
    let mut options = StoreOptions::default();
    options.settings = settings.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    options
}

pub fn server_of(key: &str, text: &str) -> HttpServer {
    let contents = MemoryStore::default();
    put(&contents, key, text);
    HttpServer::serve(Arc::new(contents))
}

#[test]
fn no_two_reads_from_google_have_one_url_for_its_cache_to_answer() {
    let server = server_of("bucket/a", "text");
    let options = with_settings(&[("base_url", &server.url()), ("skip_signature", "true")]);
    let (store, _) = store::open("gs://bucket", &options).unwrap();
    assert_eq!([text(&*store, "a").unwrap(), text(&*store, "a").unwrap()], ["text"; 2]);
    let log = server.take_log();
    assert_ne!(log[0].target, log[1].target);
}

#[test]
fn azure_deletes_one_blob_on_a_condition() {
    let server = server_of("bucket/c/0", "old");
    let settings =
        [("endpoint", &*server.url()), ("account_name", "a"), ("access_key", "ZHVtbXk=")];
    let (store, _) = store::open("az://bucket", &with_settings(&settings)).unwrap();
    server.behave(|server| server.holds_back = Some("DELETE /bucket/c/0"));
    store.delete("c/0", Condition::Always).unwrap();
    assert_eq!(methods(&server), ["HEAD", "DELETE", "DELETE"]);
    put(&*store, "c/0", "newer");
    assert_eq!(server.deliver_late(), [412]);
}

#[test]
fn the_callers_credentials_are_renewed_when_they_are_due() {
    let server = server_of("bucket/a", "text");
    let mut options = s3_options(&server.url());
    let renewals = std::sync::atomic::AtomicU32::new(0);
    options.credentials = Some(Arc::new(move || {
        let nth = renewals.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        let mut credentials = Credentials::new(format!("key{nth}"), "dummy".into());
        credentials.renew_at = (nth == 0).then_some(std::time::UNIX_EPOCH);
        Ok(credentials)
    }));
    let (store, _) = store::open("s3://bucket", &options).unwrap();
    for key in ["Credential=key0/", "Credential=key1/", "Credential=key1/"] {
        text(&*store, "a");
        assert!(server.take_log()[0].head.concat().contains(key));
    }
}
