//! The order of the system calls that a power cut depends on.
//!
//! This program defines some functions of the C library itself, and notes their calls. The model is
//! what POSIX promises: a file's bytes are safe once it is synced, and its name once its folder is.
#![cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char, c_int, c_uint};
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use rstest::rstest;
use zarr_array::store::LocalStore;
use zarr_array::{
    Array, ArrayBuilder, DataType, Group, GroupMetadata, Location, StreamOptions, Threads,
    ZarrFormat, s,
};
use zarr_tools::{CopyOptions, CopyPlan};

#[derive(Debug, Clone, PartialEq)]
enum Call {
    Sync,
    WriteBack,
    /// From the lock file to this path.
    Rename {
        replaces: bool,
    },
    Unlink,
    MakeFolder,
}

static CALLS: Mutex<Vec<(Call, PathBuf)>> = Mutex::new(Vec::new());

/// The name of a folder whose files' syncs wait for each other, and how many have begun.
const CROWDED: &str = "crowded";
static CROWD: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

fn note(call: Call, path: PathBuf, outcome: i64) -> c_int {
    if outcome == 0 {
        CALLS.lock().unwrap().push((call, path));
    }
    outcome as c_int
}

fn path_of(file: c_int) -> PathBuf {
    std::fs::read_link(format!("/proc/self/fd/{file}")).unwrap()
}

unsafe fn named(name: *const c_char) -> PathBuf {
    // SAFETY: here and below, the caller's arguments go to the call that it has made.
    unsafe { CStr::from_ptr(name) }.to_str().unwrap().into()
}

#[unsafe(no_mangle)]
extern "C" fn fsync(file: c_int) -> c_int {
    let path = path_of(file);
    if path.iter().any(|name| name == CROWDED) {
        // A sync goes on only once enough are under way, or after a time that fails the test.
        let (count, changed) = &CROWD;
        let mut count = count.lock().unwrap();
        *count += 1;
        changed.notify_all();
        let (_count, wait) =
            changed.wait_timeout_while(count, Duration::from_secs(20), |count| *count < 8).unwrap();
        assert!(!wait.timed_out(), "fewer than 8 syncs were under way");
    }
    note(Call::Sync, path, 0)
}

#[unsafe(no_mangle)]
extern "C" fn sync_file_range(file: c_int, _: i64, _: i64, _: c_uint) -> c_int {
    note(Call::WriteBack, path_of(file), 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rename(from: *const c_char, to: *const c_char) -> c_int {
    // SAFETY: see `named`.
    unsafe {
        let call = Call::Rename { replaces: named(to).exists() };
        note(call, named(to), libc::syscall(libc::SYS_rename, from, to))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn unlink(name: *const c_char) -> c_int {
    // SAFETY: see `named`.
    unsafe { note(Call::Unlink, named(name), libc::syscall(libc::SYS_unlink, name)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mkdir(name: *const c_char, mode: c_uint) -> c_int {
    // SAFETY: see `named`.
    unsafe { note(Call::MakeFolder, named(name), libc::syscall(libc::SYS_mkdir, name, mode)) }
}

struct Disk {
    folder: tempfile::TempDir,
    root: Location,
}

impl Disk {
    fn new(configure: impl Fn(LocalStore) -> LocalStore) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = Location::new(configure(LocalStore::new(folder.path().join("root"))));
        Self { folder, root }
    }

    fn calls_of<T>(&self, work: impl FnOnce() -> zarr_array::Result<T>) -> Vec<(Call, PathBuf)> {
        let start = CALLS.lock().unwrap().len();
        work().unwrap();
        let calls = CALLS.lock().unwrap()[start..].to_vec();
        calls.into_iter().filter(|(_, path)| path.starts_with(self.folder.path())).collect()
    }
}

fn lock_file(path: &Path) -> PathBuf {
    path.with_added_extension("__lock")
}

fn is_document(path: &Path) -> bool {
    ["zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata"].iter().any(|it| path.ends_with(it))
}

/// Fails if a cut at any point could damage an older file, or leave a document without what was
/// done below it before. Returns the paths that a cut could still undo at the end.
#[track_caller]
fn at_risk_after(calls: &[(Call, PathBuf)]) -> BTreeSet<PathBuf> {
    assert!(calls.iter().any(|(call, _)| matches!(call, Call::Rename { .. })));
    let [mut synced, mut bytes, mut names] = [const { BTreeSet::<PathBuf>::new() }; 3];
    for (call, path) in calls {
        let changes_key = matches!(call, Call::Rename { .. } | Call::Unlink)
            && path.extension().is_none_or(|end| end != "__lock");
        if changes_key {
            // A chunk waits for the documents above it, and a document for all below it.
            let folder = path.parent().unwrap();
            let comes_first = |other: &&PathBuf| match is_document(path) {
                true => other.starts_with(folder) && *other != folder,
                false => is_document(other) && path.starts_with(other.parent().unwrap()),
            };
            let early = bytes.iter().chain(&names).find(comes_first);
            assert_eq!(early, None, "it is not safe when {path:?} changes, in {calls:#?}");
            names.insert(path.clone());
        }
        match call {
            Call::Rename { replaces } if !synced.remove(&lock_file(path)) => {
                assert!(!replaces && !is_document(path), "{path:?} may be empty, in {calls:#?}");
                bytes.insert(path.clone());
            }
            Call::Sync => {
                synced.insert(path.clone());
                bytes.remove(path);
                names.retain(|name| name.parent() != Some(path));
            }
            Call::MakeFolder => drop(names.insert(path.clone())),
            _ => {}
        }
    }
    bytes.into_iter().chain(names).collect()
}

#[track_caller]
fn assert_safe(calls: &[(Call, PathBuf)]) {
    assert_eq!(at_risk_after(calls), BTreeSet::new());
}

fn count(calls: &[(Call, PathBuf)], wanted: Call) -> usize {
    calls.iter().filter(|(call, _)| *call == wanted).count()
}

fn rows(length: u64) -> ArrayBuilder {
    Array::builder([length, 4], DataType::UInt8).chunks([2, 2]).compressors([])
}

#[rstest]
fn a_file_is_synced_before_it_replaces_another(#[values(8, 1 << 18)] width: u64) {
    let disk = Disk::new(|store| store);
    let builder = Array::builder([2, width], DataType::UInt8).compressors([]);
    let array =
        builder.chunks([1, width]).shards([2, width]).create_from(&disk.root, 1_u8).unwrap();
    for selection in [s![0], s![..]] {
        let calls = disk.calls_of(|| array.write(selection, 2_u8));
        at_risk_after(&calls);
        assert_eq!(count(&calls, Call::Sync), 1);
    }
}

#[test]
fn a_plain_write_of_new_chunks_waits_for_the_disk_only_if_it_is_durable() {
    let disk = Disk::new(|store| store);
    let array = rows(4).create(&disk.root).unwrap();
    let calls = disk.calls_of(|| array.write(.., 1_u8));
    assert_eq!(count(&calls, Call::Sync) + count(&calls, Call::WriteBack), 0);
    assert!(!at_risk_after(&calls).is_empty());

    let disk = Disk::new(|store| store.durable(true));
    let array = rows(4).create(&disk.root).unwrap();
    assert_safe(&disk.calls_of(|| array.write(.., 1_u8)));
}

#[rstest]
fn a_shape_comes_after_its_chunks(#[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat) {
    let disk = Disk::new(|store| store);
    let mut array = rows(3).zarr_format(format).create_from(&disk.root, 1_u8).unwrap();
    let calls = disk.calls_of(|| array.append(0, [2_u8; 4 * 5]));
    assert_safe(&calls);
    let first = |wanted| calls.iter().position(|(call, path)| *call == wanted && path.is_file());
    assert!(first(Call::WriteBack).unwrap() < first(Call::Sync).unwrap());
    assert_safe(&disk.calls_of(|| array.append(1, [3_u8; 8 * 3])));
    assert_safe(&disk.calls_of(|| array.resize([3, 3])));
    assert_safe(&disk.calls_of(|| array.resize([8, 8])));
}

#[test]
fn a_streams_shape_comes_after_all_frames_of_a_time_point() {
    let disk = Disk::new(|store| store);
    let builder = Array::builder([0, 3, 2], DataType::UInt8).chunks([1, 1, 2]).compressors([]);
    let array = builder.create(&disk.root).unwrap();
    let mut options = StreamOptions::default();
    options.frame_ndim = Some(1);
    assert_safe(&disk.calls_of(|| {
        let mut stream = array.stream_with(&options)?;
        for _ in 0..6 {
            stream.push([1_u8, 2])?;
            // So that the frames are stored in separate steps.
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        stream.finish()
    }));
}

#[test]
fn a_flush_that_stores_a_position_and_a_shape_syncs_each_chunk_once() {
    let disk = Disk::new(|store| store);
    let builder = Array::builder([0, 3, 2], DataType::UInt8).chunks([1, 1, 2]).compressors([]);
    let array = builder.create(&disk.root).unwrap();
    let mut options = StreamOptions::default();
    options.frame_ndim = Some(1);
    let calls = disk.calls_of(|| {
        let mut stream = array.stream_with(&options)?;
        stream.push([1_u8, 2, 3, 4])?;
        stream.finish()
    });
    assert_safe(&calls);
    for key in ["c/0/0/0", "c/0/1/0"] {
        let syncs = calls.iter().filter(|(call, path)| *call == Call::Sync && path.ends_with(key));
        assert_eq!(syncs.count(), 1, "{key}");
    }
}

#[rstest]
fn a_node_is_finished_after_its_contents(
    #[values(ZarrFormat::V2, ZarrFormat::V3)] format: ZarrFormat,
    #[values(false, true)] rechunks: bool,
) {
    let disk = Disk::new(|store| store);
    let mut root = Group::create_with(&disk.root, GroupMetadata::new(format)).unwrap();
    let source = root.join("source").unwrap();
    assert_safe(&disk.calls_of(|| rows(6).create_from(source.join("g/a")?, 1_u8)));
    for name in ["notes.txt", "tables/cells.csv"] {
        let key = format!("source/{name}");
        disk.root.store().put(&key, &[b"text"], zarr_array::store::Condition::Always).unwrap();
    }
    let mut options = CopyOptions::default();
    options.overwrite = true;
    let copy = || {
        let mut plan = CopyPlan::new(&source, &disk.root.join("copy")?, &options)?;
        if rechunks {
            plan.lay_out(|_, builder| builder.without_grid().chunks([3, 1]))?;
        }
        plan.run()
    };
    let calls = disk.calls_of(copy);
    assert_safe(&calls);
    assert!(count(&calls, Call::WriteBack) >= 6);
    assert_safe(&disk.calls_of(copy));
    assert_safe(&disk.calls_of(|| root.delete("copy/g")));
}

#[test]
fn a_chunk_that_a_checkpoint_has_synced_is_not_synced_again() {
    let disk = Disk::new(|store| store);
    let source = Location::new(zarr_array::store::MemoryStore::default());
    rows(6).create_from(&source, 1_u8).unwrap();
    source.store().put("notes", &[b"text"], zarr_array::store::Condition::Always).unwrap();
    // The file comes after the chunks, and at first a folder is in its way.
    let obstacle = disk.folder.path().join("root/notes");
    std::fs::create_dir_all(&obstacle).unwrap();
    std::fs::write(obstacle.join("inside"), "").unwrap();
    let mut options = CopyOptions::default();
    options.resume = true;
    let calls = disk.calls_of(|| {
        zarr_tools::copy(&source, &disk.root, &options).unwrap_err();
        std::fs::remove_dir_all(&obstacle).unwrap();
        zarr_tools::copy(&source, &disk.root, &options)
    });
    let syncs = calls.iter().filter(|(call, path)| *call == Call::Sync && path.ends_with("c/2/1"));
    assert_eq!(syncs.count(), 1);
}

#[test]
fn scratch_data_never_waits_for_the_disk() {
    let disk = Disk::new(|store| store.no_sync(true));
    let calls = disk.calls_of(|| {
        let mut array = rows(3).create_from(&disk.root, 1_u8)?;
        array.write(s![0], 2_u8)?;
        array.append(0, [3_u8; 4])?;
        array.resize([1, 1])
    });
    assert!(count(&calls, Call::Rename { replaces: true }) > 0);
    assert_eq!(count(&calls, Call::Sync) + count(&calls, Call::WriteBack), 0);
}

#[test]
fn an_overwrite_syncs_more_files_at_once_than_it_has_threads() {
    let folder = tempfile::tempdir().unwrap();
    let store = LocalStore::new(folder.path().join(CROWDED));
    let builder = Array::builder([32, 1 << 20], DataType::UInt8).chunks([1, 1 << 20]);
    builder.create(&store.clone().no_sync(true)).unwrap().write(.., 1_u8).unwrap();
    let location = Location::new(store).with_options(|options| options.threads = Threads::new(2));
    let array = Array::open(location).unwrap();
    array.write(.., 2_u8).unwrap();
    assert_eq!(array.read::<Vec<u8>>(s![.., 5]).unwrap(), [2; 32]);
}
