//! The suite on the stores that need no feature, and what is particular to files.

use std::fs;
use std::sync::Arc;

use rstest::rstest;
use zarr_store::{
    ByteRange, Condition, CountingStore, Disk, Error, Fetched, Listable, LocalStore, LockOptions,
    Lockable, MemoryStore, Store, Version, Writable, redact, suite,
};

#[test]
fn memory_passes_the_suite() {
    suite::check_store(&MemoryStore::default());
    suite::check_async(Arc::new(MemoryStore::default()));
}

#[rstest]
fn local_passes_the_suite(#[values(false, true)] durable: bool) {
    let folder = tempfile::tempdir().unwrap();
    suite::check_store(&LocalStore::new(folder.path().join("not/made/yet")).durable(durable));
    let store = LocalStore::new(folder.path().join("another")).durable(durable);
    suite::check_async(Arc::new(CountingStore::new(Arc::new(store))));
}

#[test]
fn counting_passes_the_suite_and_counts() {
    let store = CountingStore::new(Arc::new(MemoryStore::default()));
    suite::check_store(&store);
    store.take_counts();
    store.put("a", &[b"12", b"345"], Condition::Always).unwrap();
    store.get("a", ByteRange::Suffix(2), None).unwrap();
    store.get("a", ByteRange::NONE, None).unwrap();
    let counts = store.take_counts();
    assert_eq!(
        (counts.writes, counts.bytes_written, counts.reads, counts.bytes_read, counts.checks),
        (1, 5, 1, 2, 1)
    );
}

#[test]
fn a_wrapper_has_only_the_abilities_of_its_store() {
    #[derive(Debug)]
    struct Empty;
    impl Store for Empty {
        fn get(
            &self,
            _: &str,
            _: ByteRange,
            _: Option<&Version>,
        ) -> Result<Option<Fetched>, Error> {
            Ok(None)
        }
    }
    let store: Arc<dyn Store> = Arc::new(CountingStore::new(Arc::new(Empty)));
    assert!(store.as_listable().is_none() && store.as_writable().is_none());
    assert!(store.as_lockable().is_none() && store.as_disk().is_none());
    let put = store.clone().put_async("a".into(), Vec::new(), Condition::Always);
    assert!(matches!(pollster::block_on(put), Err(Error::ReadOnly)));
    assert!(matches!(pollster::block_on(store.walk_async(String::new())), Err(Error::Unlistable)));
}

#[test]
fn a_write_gives_up_on_a_held_lock_after_its_timeout() {
    let folder = tempfile::tempdir().unwrap();
    let store = LocalStore::new(&folder);
    let held = store.lock("key", LockOptions::default()).unwrap();
    let options = LockOptions { timeout: std::time::Duration::ZERO, ..LockOptions::default() };
    let hurried = store.with_lock_options(options).unwrap();
    assert!(matches!(hurried.put("key", &[b"new"], Condition::Always), Err(Error::Busy { .. })));
    drop(held);
    hurried.put("key", &[b"new"], Condition::Absent).unwrap();
}

#[test]
fn a_crashed_writers_file_is_listed_apart_and_taken_over() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("key.__lock"), "half of a long object").unwrap();
    let store = LocalStore::new(&folder);
    assert_eq!(store.list("").unwrap().objects, []);
    assert_eq!(store.leftover_locks("").unwrap(), ["key"]);
    store.put("key", &[b"new"], Condition::Absent).unwrap();
    assert_eq!(fs::read(folder.path().join("key")).unwrap(), b"new");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn deleting_what_is_absent_makes_no_folders() {
    let folder = tempfile::tempdir().unwrap();
    LocalStore::new(&folder).delete("a/b/c", Condition::Always).unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[cfg(unix)]
#[test]
fn links_lead_no_write_outside_and_hide_no_missing_data() {
    let (folder, outside) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let store = LocalStore::new(&folder);
    std::os::unix::fs::symlink(outside.path(), folder.path().join("key.__lock")).unwrap();
    assert!(store.put("key", &[b"new"], Condition::Always).is_err());
    assert_eq!(fs::read(outside.path()).unwrap(), b"");

    std::os::unix::fs::symlink("not-fetched", folder.path().join("annexed")).unwrap();
    for key in ["annexed", "annexed/0/0"] {
        assert!(
            store
                .get(key, ByteRange::ALL, None)
                .unwrap_err()
                .to_string()
                .contains("link to a missing")
        );
    }
}

#[rstest]
#[case("GET https://user:p@ss@host/a?sig=1 failed", "GET https://host/a failed")]
#[case("https://host/a?back=app://x y&sig=1", "https://host/a")]
#[case("GET http://a/x?t=1 and \"s3://b/k@2\"", "GET http://a/x and \"s3://b/k@2\"")]
#[case("what? nothing", "what? nothing")]
fn secrets_are_cut_from_urls(#[case] text: &str, #[case] safe: &str) {
    assert_eq!(redact(text), safe);
}

#[cfg(not(any(feature = "s3", feature = "http", feature = "zip")))]
#[rstest]
#[case("s3://bucket/a", "s3")]
#[case("https://127.0.0.1/a", "http")]
#[case("a.zip/b", "zip")]
fn a_store_that_is_left_out_names_its_feature(#[case] location: &str, #[case] feature: &str) {
    let error = zarr_store::open(location, &Default::default()).unwrap_err().to_string();
    assert!(error.contains(&format!("feature `{feature}`")), "{error}");
}

#[test]
fn racing_threads_make_a_process_wide_value_once() {
    let (value, made) = (zarr_store::PerProcess::new(), std::sync::atomic::AtomicU32::new(0));
    let make = || {
        std::thread::sleep(std::time::Duration::from_millis(20));
        Ok::<_, ()>(made.fetch_add(1, std::sync::atomic::Ordering::SeqCst))
    };
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| value.get_or_try_init(make));
        }
    });
    assert_eq!(made.into_inner(), 1);
}

#[test]
fn a_file_url_is_percent_decoded() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("file://localhost/{}/a%20b", folder.path().display());
    let (store, _) = zarr_store::open(url, &Default::default()).unwrap();
    store.put("key", &[b"value"], zarr_store::Condition::Always).unwrap();
    assert_eq!(std::fs::read(folder.path().join("a b/key")).unwrap(), b"value");
}

/// On Windows an open file can block both, and a lock on its bytes would block the read.
#[test]
fn a_version_that_is_kept_blocks_no_other_program() {
    let folder = tempfile::tempdir().unwrap();
    let store = LocalStore::new(&folder);
    store.put("a/key", &[b"ours"], Condition::Always).unwrap();
    let kept = store.get("a/key", ByteRange::ALL, None).unwrap().unwrap().version.unwrap();
    fs::write(folder.path().join("a/new"), "mine").unwrap();
    fs::rename(folder.path().join("a/new"), folder.path().join("a/key")).unwrap();
    assert!(!store.is_current("a/key", &kept).unwrap());
    fs::rename(folder.path().join("a"), folder.path().join("b")).unwrap();

    let _lock = store.lock("b/key", LockOptions::default()).unwrap();
    fs::write(folder.path().join("b/key.__lock"), "locked").unwrap();
    assert_eq!(fs::read(folder.path().join("b/key.__lock")).unwrap(), b"locked");
}

#[cfg(windows)]
#[test]
fn a_write_waits_for_a_program_that_has_the_file_open() {
    use std::os::windows::fs::OpenOptionsExt;
    const SHARE_READ: u32 = 1;
    let folder = tempfile::tempdir().unwrap();
    let store = LocalStore::new(&folder);
    store.put("key", &[b"old"], Condition::Always).unwrap();
    let path = folder.path().join("key");
    let viewer = fs::File::options().read(true).share_mode(SHARE_READ).open(&path).unwrap();
    std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        drop(viewer);
    });
    store.put("key", &[b"new"], Condition::Always).unwrap();
    assert_eq!(fs::read(path).unwrap(), b"new");
}

#[cfg(windows)]
#[rstest]
fn no_key_names_a_device_or_another_folder(#[values("aux/0", r"..\a", "C:/a", "a./0")] key: &str) {
    let folder = tempfile::tempdir().unwrap();
    let store = LocalStore::new(&folder);
    let is_refused = |error| matches!(error, zarr_store::Error::InvalidKey { .. });
    assert!(store.put(key, &[b""], Condition::Always).is_err_and(is_refused));
    assert!(store.list(key).is_err_and(is_refused));
    MemoryStore::default().put(key, &[b""], Condition::Always).unwrap();
}
