//! Appenders in a bucket, of which some are killed while they hold the lease.
#![cfg(unix)]

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::time::Duration;

use conformance::servers::fresh_s3_url;
use zarr_array::Array;
use zarr_array::store::{ByteRange, CountingStore};

use crate::growth::{appends_in, create};
use crate::{Running, as_child, locate, run_together};

/// The file in which the children of one test note the appends that they were told had landed.
fn receipts(test_process: u32) -> PathBuf {
    PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("receipts-{test_process}"))
}

/// The same array, in a process that is killed as it makes its write number `last`.
#[allow(unsafe_code)]
fn doomed(array: &Array, last: u32) -> Array {
    let store = CountingStore::new(array.location().store().clone());
    let counter = store.clone();
    std::thread::spawn(move || {
        let mut writes = 0;
        while writes < u64::from(last) {
            std::thread::sleep(Duration::from_micros(200));
            writes += counter.take_counts().writes;
        }
        // SAFETY: a plain call with a valid argument.
        unsafe { libc::raise(libc::SIGKILL) };
    });
    Array::open(&store).unwrap()
}

#[test]
#[ignore = "needs an S3 server at ZARRKIT_S3_ENDPOINT"]
fn kills_among_appenders_lose_nothing_on_s3() {
    as_child(|array, writer| {
        let mut array = if writer < 8 { array } else { doomed(&array, writer - 3) };
        let path = receipts(std::os::unix::process::parent_id());
        let mut receipts = File::options().append(true).open(path).unwrap();
        for value in (1..=50).map(|turn| writer * 50 + turn) {
            let place = array.append(0, [value; 3]).unwrap();
            receipts.write_all(format!("{} {value}\n", place.start / 3).as_bytes()).unwrap();
        }
    });
    let url = &fresh_s3_url();
    create(url);
    let path = receipts(std::process::id());
    File::create(&path).unwrap();
    let start =
        |writer| Running::again("kills::kills_among_appenders_lose_nothing_on_s3", writer, url);
    std::thread::scope(|scope| {
        scope.spawn(|| run_together((0..8).map(start).collect()));
        for victim in 8..14 {
            assert_eq!(start(victim).go().0.wait().unwrap().signal(), Some(libc::SIGKILL));
        }
    });
    Array::open(locate(url)).unwrap().append(0, [1000_u32; 3]).unwrap();
    let lease = locate(url).store().get(".lease", ByteRange::ALL, None).unwrap().unwrap().bytes;
    let takeovers = String::from_utf8_lossy(&lease).matches("has_landed").count();
    assert!(takeovers > 0, "no kill met a holder");
    println!("{takeovers} holders were taken over");

    let appends = appends_in(url);
    let distinct = BTreeSet::from_iter(appends.iter().copied());
    assert_eq!(distinct.len(), appends.len(), "one has landed twice");
    assert!((1..=400).all(|value| distinct.contains(&value)));
    for receipt in std::fs::read_to_string(&path).unwrap().lines() {
        let (place, value) = receipt.split_once(' ').unwrap();
        assert_eq!(appends[place.parse::<usize>().unwrap()].to_string(), value);
    }
    assert!(zarr_tools::verify(locate(url)).unwrap().is_empty());
    std::fs::remove_file(path).unwrap();
}
