//! Tests that any [`Store`] must pass. They panic with a message, as tests do.
//!
//! ```
//! zarr_store::suite::check_store(&zarr_store::MemoryStore::default());
//! ```

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use pollster::block_on;

use crate::{ByteRange, Condition, Error, Fetched, LockOptions, Lockable, Store, Upload, Version};

/// What [`check_reads`] expects a store to hold.
pub const CONTENTS: &[(&str, &[u8])] = &[
    ("digits", b"0123456789"),
    ("empty", b""),
    ("folder/deep/er", b"deeper"),
    ("folder/leaf", b"leaf"),
    ("folder2/leaf", b"other"),
    (if cfg!(windows) { "odd/a b%2F#&+é" } else { "odd/a b%2F#?&+é*" }, b"odd"),
];

/// Runs all tests on an empty store that can be written, as far as its capabilities go.
pub fn check_store(store: &dyn Store) {
    fill(store);
    check_reads(store);
    check_listing(store);
    check_replacement(store);
    if store.capabilities().conditional_put {
        check_conditions(store);
        check_concurrent_updates(store);
    }
    if let Some(store) = store.as_lockable() {
        check_locks(store);
    }
}

/// Stores [`CONTENTS`].
pub fn fill(store: &dyn Store) {
    for &(key, bytes) in CONTENTS {
        let (head, tail) = bytes.split_at(bytes.len() / 2);
        store.put(key, &[head, &[], tail], Condition::Always).expect(key);
    }
}

fn get(store: &dyn Store, key: &str, range: ByteRange) -> Fetched {
    store.get(key, range, None).expect(key).unwrap_or_else(|| panic!("{key:?} is missing"))
}

fn version(store: &dyn Store, key: &str) -> Version {
    get(store, key, ByteRange::NONE).version.expect("a store with conditions has versions")
}

fn assert_conflict<T: std::fmt::Debug>(result: Result<T, Error>, what: &str) {
    assert!(
        matches!(result, Err(Error::Conflict { .. })),
        "{what} gave {result:?}, not a conflict"
    );
}

/// Tests reading from a store that holds [`CONTENTS`].
pub fn check_reads(store: &dyn Store) {
    for &(key, bytes) in CONTENTS {
        assert_eq!(get(store, key, ByteRange::ALL).bytes, bytes, "all of {key:?}");
    }
    let ranges = [
        ("digits", ByteRange::Span(2..5), "234"),
        ("digits", ByteRange::Span(8..99), "89"),
        ("digits", ByteRange::Span(10..12), ""),
        ("digits", ByteRange::NONE, ""),
        ("digits", ByteRange::Suffix(3), "789"),
        ("digits", ByteRange::Suffix(0), ""),
        ("digits", ByteRange::Suffix(99), "0123456789"),
        ("digits", ByteRange::Whole { limit: 10 }, "0123456789"),
        ("empty", ByteRange::Span(0..4), ""),
        ("empty", ByteRange::Suffix(4), ""),
    ];
    for (key, range, expected) in ranges {
        let fetched = get(store, key, range.clone());
        assert_eq!(fetched.bytes, expected, "{range:?} of {key:?}");
        assert_eq!(
            fetched.size,
            if key == "empty" { 0 } else { 10 },
            "the size with {range:?} of {key:?}"
        );
        assert!(
            store.get("folder/absent", range, None).expect("a missing key is no error").is_none()
        );
    }
    let refused = store.get("digits", ByteRange::Whole { limit: 9 }, None);
    assert!(matches!(refused, Err(Error::TooLarge { size: 10, .. })), "a limit gave {refused:?}");

    let mut buffer = [0; 3];
    let seen = get(store, "digits", ByteRange::NONE).version;
    store.read_at("digits", seen.as_ref(), 4, &mut buffer).expect("read_at");
    assert_eq!(&buffer, b"456");
    assert!(seen.is_none_or(|seen| store.is_current("digits", &seen).expect("is_current")));

    for key in ["", "/digits", "../digits", "folder/../digits", "./digits", "folder//leaf", "a\0"] {
        let result = store.get(key, ByteRange::ALL, None);
        assert!(matches!(result, Err(Error::InvalidKey { .. })), "the key {key:?} gave {result:?}");
    }
}

/// Tests listing a store that holds [`CONTENTS`].
pub fn check_listing(store: &dyn Store) {
    let root = store.list("").expect("list");
    assert_eq!(root.objects, [("digits".to_owned(), 10), ("empty".to_owned(), 0)]);
    assert_eq!(root.folders, ["folder", "folder2", "odd"]);
    let folder = store.list("folder").expect("list");
    assert_eq!(
        (folder.objects, folder.folders),
        (vec![("leaf".to_owned(), 4)], vec!["deep".to_owned()])
    );
    assert_eq!(store.list("absent").expect("a missing folder is empty"), crate::Listing::default());
    assert!(matches!(store.list(".."), Err(Error::InvalidKey { .. })));

    let all =
        Vec::from_iter(CONTENTS.iter().map(|&(key, bytes)| (key.to_owned(), bytes.len() as u64)));
    assert_eq!(store.walk("").expect("walk"), all);
    assert_eq!(store.walk("folder").expect("walk"), all[2..4]);
}

/// Tests the methods that do not block, and uploads in parts if the store has them. It is for an
/// empty store that can be written, and sends about 30 MiB.
pub fn check_async(store: Arc<dyn Store>) {
    let key = || "folder/object".to_owned();
    let pieces = vec![Bytes::from("one "), Bytes::new(), Bytes::from("two")];
    block_on(store.clone().put_async(key(), pieces, Condition::Always)).expect("put_async");
    assert_eq!(get(&*store, &key(), ByteRange::ALL).bytes, "one two");
    let listing = block_on(store.clone().list_async("folder".into())).expect("list_async");
    assert_eq!(listing.objects, [("object".to_owned(), 7)]);
    let first = block_on(store.clone().walk_async(String::new())).expect("walk_async");
    assert_eq!(block_on(first.collect()).expect("the next page"), [(key(), 7)]);

    check_upload(&store, &key(), Condition::Always);
    if store.capabilities().conditional_put {
        let seen = version(&*store, &key());
        store.put(&key(), &[b"changed"], Condition::Always).expect("put");
        for stale in [Condition::Absent, Condition::Unchanged(&seen)] {
            let put = store.clone().put_async(key(), vec!["bad".into()], stale);
            assert_conflict(block_on(put), "a stale put_async");
            let finished = match two_parts(&store, &key(), stale) {
                Ok(Some(upload)) => block_on(upload.finish()),
                Ok(None) => continue,
                Err(error) => Err(error),
            };
            assert_conflict(finished, "a stale upload");
        }
        check_upload(&store, &key(), Condition::Unchanged(&version(&*store, &key())));
    }
    block_on(store.clone().delete_async(key(), Condition::Always)).expect("delete_async");
    assert_eq!(store.walk("").expect("walk"), []);
}

const PART: usize = 5 << 20;

fn two_parts(
    store: &Arc<dyn Store>,
    key: &str,
    condition: Condition,
) -> Result<Option<Box<dyn Upload>>, Error> {
    let Some(upload) = block_on(store.writable()?.upload(key.into(), condition))? else {
        return Ok(None);
    };
    block_on(upload.append(vec![vec![1; PART - 1].into(), vec![2].into()]))?;
    block_on(upload.append(vec![vec![3].into()]))?;
    Ok(Some(upload))
}

fn check_upload(store: &Arc<dyn Store>, key: &str, condition: Condition) {
    let before = get(&**store, key, ByteRange::ALL).bytes;
    let Some(aborted) = two_parts(store, key, condition).expect("an upload") else { return };
    block_on(aborted.abort()).expect("abort");
    assert!(block_on(aborted.finish()).is_err(), "an aborted upload has finished");

    let upload = two_parts(store, key, condition).expect("an upload").expect("one more upload");
    assert_eq!(get(&**store, key, ByteRange::ALL).bytes, before, "an unfinished upload shows");
    block_on(upload.finish()).expect("finish");
    let end = get(&**store, key, ByteRange::Suffix(3));
    assert_eq!((end.size, &end.bytes[..]), (PART as u64 + 1, &[1, 2, 3][..]));
}

fn check_replacement(store: &dyn Store) {
    store.put("changing", &[b"first"], Condition::Always).expect("put");
    let first = get(store, "changing", ByteRange::NONE).version;
    store.put("changing", &[b"later"], Condition::Always).expect("put");
    assert_eq!(get(store, "changing", ByteRange::ALL).bytes, "later");
    if let Some(first) = first.filter(Version::is_strong) {
        assert!(!store.is_current("changing", &first).expect("is_current"));
        match store.get("changing", ByteRange::ALL, Some(&first)) {
            Ok(Some(fetched)) if !store.capabilities().remote => assert_eq!(fetched.bytes, "first"),
            other => assert_conflict(other, "reading a replaced version"),
        }
    }
    for _ in 0..2 {
        store.delete("changing", Condition::Always).expect("deleting is no error, even twice");
        assert!(store.get("changing", ByteRange::ALL, None).expect("get").is_none());
    }
    assert!(matches!(
        store.put("../outside", &[b""], Condition::Always),
        Err(Error::InvalidKey { .. })
    ));
    assert!(matches!(store.delete("../outside", Condition::Always), Err(Error::InvalidKey { .. })));
}

fn check_conditions(store: &dyn Store) {
    store.put("guarded", &[b"one"], Condition::Absent).expect("creating");
    assert_conflict(store.put("guarded", &[b"bad"], Condition::Absent), "creating twice");
    let one = version(store, "guarded");
    store.put("guarded", &[b"two"], Condition::Unchanged(&one)).expect("updating");
    assert_conflict(store.put("guarded", &[b"bad"], Condition::Unchanged(&one)), "a stale update");
    assert_eq!(get(store, "guarded", ByteRange::ALL).bytes, "two");

    let two = version(store, "guarded");
    if store.capabilities().conditional_delete {
        assert_conflict(store.delete("guarded", Condition::Unchanged(&one)), "a stale deletion");
        store.delete("guarded", Condition::Unchanged(&two)).expect("deleting");
        assert_conflict(
            store.put("guarded", &[b"bad"], Condition::Unchanged(&two)),
            "updating what is gone",
        );
    } else {
        // It may try without a promise, but must not pass over the condition.
        let stale = store.delete("guarded", Condition::Unchanged(&one));
        assert!(matches!(stale, Err(Error::Unsupported(_) | Error::Conflict { .. })), "{stale:?}");
        assert_eq!(get(store, "guarded", ByteRange::ALL).bytes, "two");
    }
}

fn check_concurrent_updates(store: &dyn Store) {
    store.put("tally", &[], Condition::Absent).expect("put");
    let add_one = || loop {
        let seen = get(store, "tally", ByteRange::ALL);
        match store.put(
            "tally",
            &[&seen.bytes, b"|"],
            Condition::Unchanged(&seen.version.expect("a version")),
        ) {
            Err(Error::Conflict { .. }) => {}
            result => break result.expect("put"),
        }
    };
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..10).for_each(|_| add_one()));
        }
    });
    assert_eq!(get(store, "tally", ByteRange::NONE).size, 40, "updates were lost");
}

fn check_locks(store: &dyn Lockable) {
    assert!(!store.is_locked("turn").expect("is_locked"));
    let lock = store.lock("turn", LockOptions::default()).expect("lock");
    let hurried = LockOptions { timeout: Duration::from_millis(1), ..LockOptions::default() };
    let refused = store.lock("turn", hurried);
    assert!(matches!(refused, Err(Error::Busy { .. })), "a held lock gave {refused:?}");
    assert!(store.is_locked("turn").expect("is_locked"));
    let released = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            let _second = store.lock("turn", LockOptions::default()).expect("lock");
            assert!(released.load(Ordering::SeqCst), "two held one lock");
        });
        thread::sleep(Duration::from_millis(20));
        released.store(true, Ordering::SeqCst);
        drop(lock);
    });
    assert!(!store.is_locked("turn").expect("is_locked"));
}
