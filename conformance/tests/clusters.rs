//! The local store on a file system that behaves as NFS and Lustre are documented to.
//!
//! This program defines some functions of the C library itself. They misbehave on the thread that
//! asks for it, and otherwise make the plain system call.
#![cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_long, c_uint, c_void};
use std::path::Path;

use zarr_array::store::{ByteRange, Condition, Error, LocalStore, Store, Writable};
use zarr_array::{Array, ArrayBuilder, DataType, IntoLocation, Location, Threads, s};

thread_local! {
    /// Writes fail only when their file is closed.
    static FAILS_AT_CLOSE: Cell<bool> = const { Cell::new(false) };
    /// So many more reads meet a file that another machine has replaced.
    static STALE_READS: Cell<u32> = const { Cell::new(0) };
    /// The next lock fails with this, or all of them if it is no `ESTALE`.
    static LOCK_ERROR: Cell<c_int> = const { Cell::new(0) };
    /// The file system is NFS, and `stat` of a name that ends in `c/0` gives this old answer.
    static CACHED_STAT: Cell<Option<libc::statx>> = const { Cell::new(None) };
    /// So many more lookups of a lock file give the object that it has been renamed to.
    static RENAMED_LOCKS: Cell<u32> = const { Cell::new(0) };
    /// The file system is NFS, and `c/0` looks absent until its folder is opened.
    static CACHED_ABSENCE: Cell<bool> = const { Cell::new(false) };
}

fn fail(code: c_int) -> c_long {
    // SAFETY: the location is this thread's own.
    unsafe { *libc::__errno_location() = code };
    -1
}

fn takes_a_stale_read() -> bool {
    STALE_READS.replace(STALE_READS.get().saturating_sub(1)) > 0
}

#[unsafe(no_mangle)]
extern "C" fn close(file: c_int) -> c_int {
    // SAFETY: here and below, the caller's arguments go to the call that it has made.
    let (flags, closed) = unsafe {
        (libc::syscall(libc::SYS_fcntl, file, libc::F_GETFL), libc::syscall(libc::SYS_close, file))
    };
    let was_written = flags as c_int & libc::O_ACCMODE == libc::O_WRONLY;
    (if was_written && FAILS_AT_CLOSE.get() { fail(libc::EDQUOT) } else { closed }) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    // SAFETY: see `close`.
    let mut name = unsafe { CStr::from_ptr(path) }.to_bytes();
    CACHED_ABSENCE.set(CACHED_ABSENCE.get() && !name.ends_with(b"/c"));
    if CACHED_ABSENCE.get() && name.ends_with(b"c/0") {
        return fail(libc::ENOENT) as c_int;
    }
    if let Some(object) = name.strip_suffix(b".__lock").filter(|_| RENAMED_LOCKS.get() > 0) {
        RENAMED_LOCKS.set(RENAMED_LOCKS.get() - 1);
        if flags & libc::O_EXCL != 0 {
            return fail(libc::EEXIST) as c_int;
        }
        name = object;
    }
    let name = std::ffi::CString::new(name).unwrap();
    // SAFETY: see `close`.
    unsafe { libc::syscall(libc::SYS_openat, libc::AT_FDCWD, name.as_ptr(), flags, mode) as c_int }
}

#[unsafe(no_mangle)]
extern "C" fn pread64(file: c_int, buffer: *mut c_void, len: usize, offset: i64) -> c_long {
    if takes_a_stale_read() {
        return fail(libc::ESTALE);
    }
    // SAFETY: see `close`.
    unsafe { libc::syscall(libc::SYS_pread64, file, buffer, len, offset) }
}

/// NFS has no reads that refuse to wait.
#[unsafe(no_mangle)]
extern "C" fn preadv2(_: c_int, _: *const c_void, _: c_int, _: i64, _: c_int) -> c_long {
    fail(libc::EOPNOTSUPP)
}

#[unsafe(no_mangle)]
extern "C" fn fcntl(file: c_int, command: c_int, argument: usize) -> c_int {
    let code = LOCK_ERROR.get();
    if code != 0 && [libc::F_OFD_SETLK, libc::F_OFD_GETLK].contains(&command) {
        LOCK_ERROR.set(if code == libc::ESTALE { 0 } else { code });
        return fail(code) as c_int;
    }
    // SAFETY: see `close`.
    unsafe { libc::syscall(libc::SYS_fcntl, file, command, argument) as c_int }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fstatfs(file: c_int, about: *mut libc::statfs) -> c_int {
    // SAFETY: see `close`.
    unsafe {
        let outcome = libc::syscall(libc::SYS_fstatfs, file, about);
        if CACHED_STAT.get().is_some() || CACHED_ABSENCE.get() || RENAMED_LOCKS.get() > 0 {
            (*about).f_type = libc::NFS_SUPER_MAGIC;
        }
        outcome as c_int
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn statx(
    folder: c_int,
    path: *const c_char,
    flags: c_int,
    mask: c_uint,
    about: *mut libc::statx,
) -> c_int {
    // SAFETY: see `close`.
    unsafe {
        if let Some(old) = CACHED_STAT.get()
            && !path.is_null()
            && CStr::from_ptr(path).to_bytes().ends_with(b"c/0")
        {
            *about = old;
            return 0;
        }
        libc::syscall(libc::SYS_statx, folder, path, flags, mask, about) as c_int
    }
}

fn cache_stat_of(path: &Path) {
    let name = std::ffi::CString::new(path.to_str().unwrap()).unwrap();
    // SAFETY: `statx` is plain data, and both pointers are valid.
    CACHED_STAT.set(Some(unsafe {
        let mut about = std::mem::zeroed();
        assert_eq!(statx(libc::AT_FDCWD, name.as_ptr(), 0, libc::STATX_ALL, &mut about), 0);
        about
    }));
}

fn on_this_thread(folder: &Path) -> Location {
    folder.into_location().unwrap().with_options(|options| options.threads = Threads::new(1))
}

fn one_shard() -> ArrayBuilder {
    Array::builder([4], DataType::UInt8).chunks([2]).shards([4]).compressors([])
}

fn all(array: &Array) -> Vec<u8> {
    array.read(..).unwrap()
}

#[test]
fn a_write_that_fails_only_at_close_leaves_the_old_object() {
    let folder = tempfile::tempdir().unwrap();
    let array = one_shard().create_from(on_this_thread(folder.path()), 1_u8).unwrap();
    FAILS_AT_CLOSE.set(true);
    let failure = array.write(s![0], 2_u8).unwrap_err().to_string();
    FAILS_AT_CLOSE.set(false);
    assert!(failure.contains("c/0") && failure.contains("quota"), "{failure}");
    assert_eq!(all(&array), [1; 4]);
}

#[test]
fn a_cached_stat_passes_for_no_version() {
    let folder = tempfile::tempdir().unwrap();
    let array = one_shard().create_from(on_this_thread(folder.path()), 1_u8).unwrap();
    let store = LocalStore::new(folder.path());
    let shard = folder.path().join("c/0");
    cache_stat_of(&shard);
    let old = store.get("c/0", ByteRange::NONE, None).unwrap().unwrap().version.unwrap();
    assert_eq!(array.read::<u8>(s![0]).unwrap(), 1);

    Array::open(on_this_thread(folder.path())).unwrap().write(s![..2], 0_u8).unwrap();
    assert!(shard.metadata().unwrap().len() > std::fs::read(&shard).unwrap().len() as u64);
    assert_eq!(array.read::<u8>(s![0]).unwrap(), 0);
    let blind = store.put("c/0", &[b""], Condition::Unchanged(&old));
    assert!(matches!(blind, Err(Error::Conflict { .. })), "{blind:?}");
}

#[test]
fn an_object_is_not_taken_for_the_lock_file_that_it_once_was() {
    let folder = tempfile::tempdir().unwrap();
    one_shard().create_from(on_this_thread(folder.path()), 1_u8).unwrap();
    let before = std::fs::read(folder.path().join("c/0")).unwrap();
    for lookups in 1..12 {
        let mut replaced = std::fs::File::open(folder.path().join("c/0")).unwrap();
        RENAMED_LOCKS.set(lookups);
        let store = LocalStore::new(folder.path());
        store.put("c/0", &[b"new"], Condition::Always).unwrap();
        assert_eq!(RENAMED_LOCKS.get(), 0);
        assert_eq!(std::fs::read(folder.path().join("c/0")).unwrap(), b"new");
        let mut old = Vec::new();
        std::io::Read::read_to_end(&mut replaced, &mut old).unwrap();
        assert_eq!(old, before, "a reader's file was written into");
        store.put("c/0", &[&before], Condition::Always).unwrap();
    }
}

#[test]
fn a_cached_absence_is_neither_read_as_fill_nor_written_over() {
    let folder = tempfile::tempdir().unwrap();
    one_shard().create_from(on_this_thread(folder.path()), 1_u8).unwrap();
    CACHED_ABSENCE.set(true);
    let location = on_this_thread(folder.path());
    assert_eq!(all(&Array::open(&location).unwrap()), [1; 4]);
    CACHED_ABSENCE.set(true);
    let blind = location.store().put("c/0", &[b""], Condition::Absent);
    assert!(matches!(blind, Err(Error::Conflict { .. })), "{blind:?}");
}

#[test]
fn a_stale_file_is_read_again() {
    let folder = tempfile::tempdir().unwrap();
    let array = one_shard().create_from(on_this_thread(folder.path()), 1_u8).unwrap();
    let calls: [&dyn Fn(); 3] = [
        &|| assert_eq!(array.read::<u8>(s![3]).unwrap(), 1),
        &|| array.write(s![0], 2_u8).unwrap(),
        &|| assert_eq!(all(&Array::open(array.location()).unwrap()), [2, 1, 1, 1]),
    ];
    for call in calls {
        for stale in 1..=4 {
            STALE_READS.set(stale);
            call();
            assert_eq!(STALE_READS.get(), 0);
        }
    }
    LOCK_ERROR.set(libc::ESTALE);
    array.write(.., 3_u8).unwrap();
    assert_eq!((LOCK_ERROR.get(), all(&array)), (0, vec![3; 4]));
}

#[test]
fn without_locks_only_a_single_writer_writes() {
    for code in [libc::ENOLCK, libc::ENOSYS, libc::EOPNOTSUPP] {
        let folder = tempfile::tempdir().unwrap();
        let location = on_this_thread(folder.path());
        LOCK_ERROR.set(code);
        let refusal = one_shard().create(&location).unwrap_err().to_string();
        assert!(refusal.contains("no lock") && refusal.contains("single_writer"), "{refusal}");

        let location = location.with_options(|options| options.single_writer = true);
        let mut array = one_shard().overwrite(true).create_from(&location, 1_u8).unwrap();
        array.write(s![0], 2_u8).unwrap();
        array.append(0, [3_u8]).unwrap();
        array.resize([6]).unwrap();
        assert_eq!(all(&array), [2, 1, 1, 1, 3, 0]);
        assert!(zarr_tools::verify(&location).unwrap().is_empty());
    }
}
