//! Failures are errors, never fill values, and they give no secrets away.

use std::time::Duration;

use conformance::servers::Fault;
use rstest::rstest;
use zarr_array::store::StoreOptions;
use zarr_array::{Array, Location, s};

use crate::{Client, Served, numbers};

#[rstest]
fn a_fault_is_retried_and_then_an_error(
    #[values(Client::Http, Client::S3)] client: Client,
    #[values(
        Fault::Status(500),
        Fault::Status(503),
        Fault::Status(429),
        Fault::ShortBody,
        Fault::Stall
    )]
    fault: Fault,
) {
    let served = Served::new(numbers(&[400]));
    let array = served
        .open_at(served.locate(client, |options| options.timeout = Duration::from_millis(500)));
    served.server.behave(|server| server.faults = [fault; 2].into());
    assert_eq!(array.read::<u32>(s![-1]).unwrap(), 400);

    served.server.behave(|server| server.faults = [fault; 10].into());
    assert!(array.read::<u32>(s![-1]).unwrap_err().to_string().contains(r#"cannot read "c/0""#));
    served.server.behave(|server| assert_eq!(server.faults.len(), 7));
}

#[rstest]
#[case::not_implemented(Fault::Status(501), "501")]
#[case::bad_request(Fault::Status(400), "400")]
#[case::no_token(Fault::Status(401), "`headers`")]
#[case::forbidden(Fault::Status(403), "`anonymous`")]
#[case::a_long_wait(
    Fault::RetryAfter("3600"),
    "a wait of 3600 s, which is past the option `retry_for`"
)]
#[case::a_late_date(Fault::RetryAfter("Thu, 01 Jan 2026 00:02:00 GMT"), "a wait of 120 s")]
fn what_cannot_succeed_is_not_repeated(
    #[values(Client::Http, Client::S3)] client: Client,
    #[case] fault: Fault,
    #[case] message: &str,
) {
    let served = Served::new(numbers(&[4]));
    let array = served.open(client);
    served.server.behave(|server| server.faults = [fault; 2].into());
    let error = array.read::<Vec<u32>>(..).unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
    assert_eq!(served.server.take_log().len(), 1);
}

#[rstest]
fn no_request_comes_before_the_server_has_asked(
    #[values(Client::Http, Client::S3)] client: Client,
) {
    let served = Served::new(numbers(&[4]));
    let array = served.open(client);
    served.server.behave(|server| server.faults = [Fault::RetryAfter("1")].into());
    let start = std::time::Instant::now();
    assert_eq!(array.read::<u32>(s![0]).unwrap(), 1);
    assert!(start.elapsed() >= Duration::from_secs(1));
}

#[rstest]
fn by_default_an_outage_outlasts_five_retries_and_the_time_can_be_set(
    #[values(Client::Http, Client::S3)] client: Client,
) {
    let served = Served::new(numbers(&[4]));
    let read_with = |options: StoreOptions| {
        let array = served.open_at(served.locate(client, |given| {
            (given.retries, given.retry_for) = (options.retries, options.retry_for)
        }));
        served.server.behave(|server| server.faults = [Fault::Status(503); 6].into());
        array.read::<u32>(s![0])
    };
    assert_eq!(read_with(StoreOptions::default()).unwrap(), 1);
    let mut impatient = StoreOptions::default();
    impatient.retry_for = Duration::from_millis(200);
    assert!(read_with(impatient).unwrap_err().to_string().contains("503"));
}

#[rstest]
fn a_slow_request_that_fails_gets_its_retries_too(
    #[values(Client::Http, Client::S3)] client: Client,
    #[values(Fault::Status(503), Fault::ShortBody)] fault: Fault,
) {
    let served = Served::new(numbers(&[400]));
    let array = served
        .open_at(served.locate(client, |options| options.retry_for = Duration::from_millis(100)));
    served.server.behave(|server| {
        (server.delay, server.faults) = (Duration::from_millis(200), [fault].into())
    });
    assert_eq!(array.read::<u32>(s![-1]).unwrap(), 400);
}

#[rstest]
fn a_403_for_a_missing_key_has_a_message_and_an_option(
    #[values(Client::Http, Client::S3)] client: Client,
) {
    let served = Served::new(numbers(&[4]).chunks([2]));
    served.writer.write(s![2..], 0_u32).unwrap();
    served.server.behave(|server| server.forbids_missing = true);
    let error = served.open(client).read::<Vec<u32>>(..).unwrap_err().to_string();
    assert!(error.contains("403") && error.contains("forbidden_is_missing"), "{error}");
    let lenient =
        served.open_at(served.locate(client, |options| options.forbidden_is_missing = true));
    assert_eq!(lenient.read::<Vec<u32>>(..).unwrap(), [1, 2, 0, 0]);
}

#[rstest]
fn secrets_stay_out_of_messages(#[values(400, 401, 403, 404, 500)] status: u16) {
    let served = Served::new(numbers(&[4]));
    let signed =
        served.server.url().replace("://", "://user:hunter2@") + "/bucket/a?signature=hunter2";
    let with_token = served.locate(Client::S3, |options| {
        options.settings.push(("session_token".into(), "hunter2".into()))
    });
    let mut options = StoreOptions::default();
    options.retries = 0;
    for location in [Location::open(&signed, &options).unwrap(), with_token] {
        let array = served.open_at(location.clone());
        served.server.behave(|server| server.faults = [Fault::Status(status); 20].into());
        let error = Array::open(&location).unwrap_err();
        let shown = format!("{error} {error:?} {location} {array:?}");
        assert!(!shown.contains("hunter2") && !shown.contains("zarrkit-test-secret"), "{shown}");
        served.server.behave(|server| server.faults.clear());
    }
    served.server.take_log();
    Array::open(&signed).unwrap();
    let targets = Vec::from_iter(served.server.take_log().into_iter().map(|seen| seen.target));
    assert!(targets.contains(&"/bucket/a/zarr.json?signature=hunter2".into()), "{targets:?}");
    assert!(targets.iter().all(|target| target.ends_with("?signature=hunter2")), "{targets:?}");
}

#[test]
fn a_web_server_cannot_be_written_to() {
    let served = Served::new(numbers(&[4]));
    assert!(
        served
            .open(Client::Http)
            .write(.., 1_u32)
            .unwrap_err()
            .to_string()
            .contains("cannot be written")
    );
}

#[test]
fn a_conditional_write_is_repeated_after_its_connection_is_reset() {
    use std::io::{Read, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let options =
        conformance::servers::s3_options(&format!("http://{}", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        // To close a connection with unread bytes resets it.
        listener.accept().unwrap().0.read_exact(&mut [0]).unwrap();
        let mut second = listener.accept().unwrap().0;
        second.read_exact(&mut [0]).unwrap();
        second.write_all(b"HTTP/1.1 200 OK\r\nETag: \"1\"\r\nContent-Length: 0\r\n\r\n").unwrap();
        let _ = second.read_to_end(&mut Vec::new());
    });
    let (store, _) = zarr_array::store::open("s3://bucket", &options).unwrap();
    store.put("key", &[b"value"], zarr_array::store::Condition::Absent).unwrap();
}
