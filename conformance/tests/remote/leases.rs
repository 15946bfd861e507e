//! Growth on buckets through the real clients. The simulation in `zarr-array` tries the orders of events.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use conformance::servers::{Fault, fresh_s3_store};
use rstest::rstest;
use zarr_array::store::object_store::memory::InMemory;
use zarr_array::store::{
    self, BucketStore, ByteRange, Condition, CountingStore, MemoryStore, Store,
};
use zarr_array::{Array, Error, Group, IntoLocation, LeaseKind, Location, s};
use zarr_tools::CopyOptions;

use crate::intercepted::{intercepted, paused_at};
use crate::{Client, Served, numbers};

fn bucket() -> Arc<dyn Store> {
    Arc::new(BucketStore::new(Arc::new(InMemory::new()), ""))
}

fn keys(store: &dyn Store) -> Vec<String> {
    store.walk("").unwrap().into_iter().map(|(key, _)| key).collect()
}

fn all(store: &Arc<dyn Store>) -> Vec<u32> {
    Array::open(store.clone()).unwrap().read(..).unwrap()
}

/// Chunks of 4, and 1 and 2 in the first of them.
fn create(store: &Arc<dyn Store>) -> Array {
    numbers(&[2]).chunks([4]).create_from(store.clone(), [1_u32, 2]).unwrap()
}

/// The first appender's write of `key` goes out after the second has taken over. The second's cells are
/// all the fill value, so that nothing but a fence stands in the way of that write.
fn assert_pause_is_harmless(store: Arc<dyn Store>, key: &'static str, resizes: bool) {
    let mut second = create(&store);
    let take_over = move || match resizes {
        true => second.resize([8]).unwrap(),
        false => assert_eq!(second.append(0, [0_u32; 6]).unwrap(), 2..8),
    };
    let mut first = Array::open(paused_at(&store, key, take_over)).unwrap();
    assert_eq!(first.append(0, [7_u32; 4]).unwrap(), 8..12);
    assert_eq!(all(&store), [1, 2, 0, 0, 0, 0, 0, 0, 7, 7, 7, 7]);
}

#[rstest]
#[case::at_the_edge("c/0", true)]
#[case::past_the_end("c/1", false)]
#[case::at_the_commit("zarr.json", true)]
fn a_paused_appender_harms_nothing(#[case] key: &'static str, #[case] resizes: bool) {
    assert_pause_is_harmless(bucket(), key, resizes);
}

#[test]
#[ignore = "needs an S3 server at ZARRKIT_S3_ENDPOINT"]
fn s3_is_not_harmed_by_a_paused_appender() {
    std::thread::scope(|scope| {
        for key in ["c/0", "c/1", "zarr.json"] {
            for resizes in [false, true] {
                scope.spawn(move || assert_pause_is_harmless(fresh_s3_store(), key, resizes));
            }
        }
    });
}

#[test]
fn a_slow_holder_keeps_its_lease() {
    let served = Served::new(numbers(&[2]).chunks([4]));
    let mut second = served.open(Client::S3);
    // Its chunks go up one at a time, for longer than a silent holder is waited for.
    let narrow = served
        .locate(Client::S3, |_| ())
        .with_options(|options| options.network.max_upload_bytes = 1);
    let mut first = served.open_at(narrow);
    served.server.behave(|server| server.delay = Duration::from_millis(100));
    let store = served.writer.location().store();
    std::thread::scope(|scope| {
        scope.spawn(|| assert_eq!(first.append(0, vec![7_u32; 240]).unwrap(), 2..242));
        while !keys(&**store).contains(&"bucket/a/.lease".to_owned()) {
            std::thread::sleep(Duration::from_millis(10));
        }
        assert_eq!(second.append(0, [8_u32]).unwrap(), 242..243);
    });
}

#[rstest]
#[case::into_the_edge(1, 1)]
#[case::a_hundred_chunks(400, 101)]
fn a_lone_appender_makes_few_more_requests(#[case] length: usize, #[case] chunks: u64) {
    let store = CountingStore::new(bucket());
    let mut array = create(&(Arc::new(store.clone()) as _));
    store.take_counts();
    array.append(0, vec![7_u32; length]).unwrap();
    let counts = store.take_counts();
    // The document is read twice and the edge once. The lease is read three times and written twice,
    // and a slow run renews it.
    assert!((6..12).contains(&(counts.reads + counts.checks)), "{counts:?}");
    assert!((3..6).contains(&(counts.writes - chunks)), "{counts:?}");
}

#[test]
fn a_lost_answer_to_any_request_changes_nothing() {
    for lost in 0..12 {
        let served = Served::new(numbers(&[2]).chunks([4]));
        let mut array = served.open(Client::S3);
        served.server.behave(|server| {
            server.faults = [vec![Fault::Nothing; lost], vec![Fault::LostAnswer]].concat().into();
        });
        assert_eq!(array.append(0, [3_u32, 4, 5]).unwrap(), 2..5);
        let mut count = |all: &mut zarr_array::JsonObject| {
            all.insert(format!("change {}", all.len()), true.into());
        };
        array.update_attributes(&mut count).unwrap();
        served.server.behave(|server| assert!(server.faults.is_empty(), "{lost} is too late"));
        array.refresh().unwrap();
        assert_eq!(array.read::<Vec<u32>>(..).unwrap(), [1, 2, 3, 4, 5]);
        assert_eq!(array.attributes().len(), 1);
    }
}

#[test]
fn a_conditional_write_that_meets_itself_has_succeeded() {
    let served = Served::new(numbers(&[2]));
    let location = served.locate(Client::S3, |_| ());
    let put = |bytes: &[u8]| {
        served.server.behave(|server| server.faults = [Fault::LostAnswer].into());
        location.store().put("key", &[bytes], Condition::Absent)
    };
    put(b"ours").unwrap();
    assert!(matches!(put(b"else"), Err(store::Error::Conflict { .. })));
    let plainly = location.store().put("key", &[b"ours"], Condition::Absent);
    assert!(matches!(plainly, Err(store::Error::Conflict { .. })));
}

fn timed_out(key: &str) -> store::Error {
    store::Error::io("write", key, std::io::ErrorKind::TimedOut.into())
}

#[test]
fn an_append_that_fails_is_not_there_and_delays_nobody() {
    let store = bucket();
    let mut second = create(&store);
    let documents = AtomicUsize::new(0);
    let fail_once = move |key: &str| match key == "zarr.json"
        && documents.fetch_add(1, Ordering::SeqCst) == 0
    {
        true => Err(timed_out(key)),
        false => Ok(()),
    };
    let failure = Array::open(intercepted(&store, fail_once)).unwrap().append(0, [7_u32; 4]);
    assert!(matches!(failure, Err(Error::Store(_))), "{failure:?}");
    let lease = store.get(".lease", ByteRange::ALL, None).unwrap().unwrap().bytes;
    assert!(String::from_utf8_lossy(&lease).contains("free"));
    second.resize([6]).unwrap();
    assert_eq!(all(&store), [1, 2, 0, 0, 0, 0]);
}

#[test]
fn an_append_whose_fate_cannot_be_learned_says_so() {
    let store = bucket();
    create(&store);
    let fail = |key: &str| if key == "zarr.json" { Err(timed_out(key)) } else { Ok(()) };
    let failure = Array::open(intercepted(&store, fail)).unwrap().append(0, [7_u32]);
    assert!(matches!(failure, Err(Error::InDoubt { .. })), "{failure:?}");
}

#[test]
fn a_damaged_lease_is_named() {
    let store = bucket();
    let mut array = create(&store);
    store.put(".lease", &[b"{"], Condition::Always).unwrap();
    let message = array.append(0, [3_u32]).unwrap_err().to_string();
    assert!(message.contains(".lease") && message.contains("remove it"), "{message}");
}

#[test]
fn a_lease_that_an_earlier_release_stored_is_honoured() {
    let store = bucket();
    let mut array = create(&store);
    let lease = br#"{"status":"held","token":5,"writes":9,"patience_ms":100,"ousted":[],"claim":
        {"token":5,"outline":[6,0],"objects":[{"start":1,"end":2}],"adds_objects":true,"has_landed":false}}"#;
    store.put(".lease", &[lease], Condition::Always).unwrap();
    array.resize([12]).unwrap();
    // The chunk that its holder may still create is fenced, and no other.
    assert_eq!(keys(&*store), [".lease", "c/0", "c/1", "zarr.json"]);
}

#[rstest]
fn work_whose_group_was_taken_over_changes_nothing(#[values("outer", "inner")] lost: &str) {
    let store = bucket();
    let root = Group::create(store.clone()).unwrap();
    numbers(&[6]).chunks([4]).create(root.join("a").unwrap()).unwrap().write(s![0], 1_u32).unwrap();
    let mut runs = 0;
    let mut work = |group: &Group| {
        let mut array = group.array("a")?;
        runs += 1;
        if runs == 1 {
            let freed = br#"{"status":"free","token":1,"writes":9,"patience_ms":1,"ousted":[]}"#;
            store.put(&format!("{lost}/.group/.lease"), &[freed], Condition::Always)?;
            for outcome in [
                array.write(s![..4], 7_u32),
                array.write(s![1], 7_u32),
                array.write(s![5], 7_u32),
                array.resize([9]),
                array.update_attributes(|all| drop(all.insert("late".into(), true.into()))),
            ] {
                let is_lost =
                    matches!(outcome, Err(Error::LeaseLost { kind: LeaseKind::Group, .. }));
                assert!(is_lost, "{outcome:?}");
            }
        }
        array.append(0, [2_u32])
    };
    let added = root.exclusively("outer", false, |it| it.exclusively("inner", false, &mut work));
    assert_eq!((added.unwrap(), runs), (6..7, 2));
    let array = root.array("a").unwrap();
    assert_eq!(array.read::<Vec<u32>>(..).unwrap(), [1, 0, 0, 0, 0, 0, 2]);
    assert!(array.attributes().is_empty());
}

#[test]
fn the_tools_know_what_a_lease_leaves() {
    let store = bucket();
    let mut root = Group::create(store.clone()).unwrap();
    let location = &root.join("a").unwrap();
    let mut array = numbers(&[0]).chunks([2]).create(location).unwrap();
    array.append(0, [1_u32, 2, 3, 4, 5]).unwrap();
    let copy = &Location::new(MemoryStore::default());
    zarr_tools::copy(location, copy, &CopyOptions::default()).unwrap();
    assert_eq!(zarr_tools::diff_bytes(location, copy).unwrap(), []);

    array.resize([2]).unwrap();
    store.put("a/c/0.turn", &[b"3000 1 1"], Condition::Always).unwrap();
    assert!(zarr_tools::verify(location).unwrap().is_empty());
    let copy = &Location::new(MemoryStore::default());
    assert_eq!(zarr_tools::copy(location, copy, &CopyOptions::default()).unwrap(), [""; 0]);
    assert_eq!(keys(&**copy.store()), ["c/0", "zarr.json"]);
    assert_eq!(zarr_tools::diff(location, copy).unwrap(), []);

    root.delete("a").unwrap();
    assert_eq!(keys(&*store), ["zarr.json"]);
}

#[rstest]
#[case::overwrites(false, &[".lease", "c/0", "c/1", "zarr.json"])]
#[case::deletes_for_a_single_writer(true, &["c/0", "zarr.json"])]
fn a_shrink_erases_what_falls_outside(#[case] single_writer: bool, #[case] left: &[&str]) {
    let store = bucket();
    let location = store.clone().into_location().unwrap();
    let location = location.with_options(|options| options.single_writer = single_writer);
    numbers(&[4]).chunks([2]).create_from(location, 9_u32).unwrap().resize([2]).unwrap();
    assert_eq!(keys(&*store), left);
    let outside = store.get("c/1", ByteRange::ALL, None).unwrap();
    assert!(outside.is_none_or(|outside| outside.bytes[..] == [0; 8]));
}

/// Before each of the long write's attempts is stored, a short write tries to get in first.
fn assert_long_write_lands(store: Arc<dyn Store>, most_attempts: usize) {
    const CELLS: u64 = 2 << 20;
    let short =
        numbers(&[CELLS]).chunks([CELLS / 8]).shards([CELLS]).create(store.clone()).unwrap();
    let short_writes = Arc::new(std::sync::Mutex::new(Vec::new()));
    let started = short_writes.clone();
    let long = intercepted(&store, move |key| {
        let mut started = started.lock().unwrap();
        if key == "c/0" && started.len() < 10 {
            let short = short.clone();
            let value = started.len() as u32 + 2;
            started.push(std::thread::spawn(move || short.write(s![0], value).unwrap()));
            std::thread::sleep(Duration::from_millis(700));
        }
        Ok(())
    });
    Array::open(long).unwrap().write(s![1..], 1_u32).unwrap();
    let short_writes = std::mem::take(&mut *short_writes.lock().unwrap());
    let attempts = short_writes.len();
    short_writes.into_iter().for_each(|write| write.join().unwrap());
    assert!(attempts <= most_attempts, "{attempts}");
    let ends: Vec<u32> = Array::open(store.clone()).unwrap().read(s![[0, 1, CELLS - 1]]).unwrap();
    assert!(ends[0] >= 2 && ends[1..] == [1, 1], "{ends:?}");
    assert_eq!(keys(&*store), ["c/0", "zarr.json"]);
}

#[test]
fn a_long_write_does_not_starve() {
    assert_long_write_lands(Arc::new(MemoryStore::default()), 2);
    assert_long_write_lands(bucket(), 1);
}

#[test]
fn the_turn_of_a_killed_writer_runs_out() {
    let store = bucket();
    let array = numbers(&[4]).chunks([2]).shards([4]).create(store.clone()).unwrap();
    store.put("c/0.turn", &[b"100 1 1"], Condition::Always).unwrap();
    array.write(s![0], 1_u32).unwrap();
    assert_eq!(keys(&*store), ["c/0", "zarr.json"]);
}
