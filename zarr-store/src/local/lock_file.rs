//! `<key>.__lock`: both the lock on a key and the file in which its next version is written.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IoSlice, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::mount::forget_name;
use super::sys::{self, WAIT_TO_CHANGE, WAIT_TO_OPEN, patiently};
use super::{LocalStore, is_overtaken, unless_missing};
use crate::key::LOCK_SUFFIX;
use crate::{Error, Lock, LockOptions, Lockable, MemoryStore, PerProcess, Result};

/// A folder can be tidied away between making it and using it, but not again and again.
const FOLDER_ATTEMPTS: usize = 8;

pub(super) struct LockFile {
    pub file: File,
    /// `None` unless the file is ours and still has that name.
    path: Option<PathBuf>,
    _stand_in: Option<Lock>,
}

/// The pauses between tries. The system has no wait for a lock that ends by itself.
struct Wait {
    start: Instant,
    options: LockOptions,
}

impl Wait {
    fn is_over(&self) -> bool {
        self.start.elapsed() >= self.options.timeout
    }

    fn pause(&self) {
        let pause = self.start.elapsed() / 16;
        std::thread::sleep(pause.clamp(Duration::from_micros(20), Duration::from_millis(5)));
    }
}

fn lock_path(target: &Path) -> PathBuf {
    let mut path = target.as_os_str().to_owned();
    path.push(LOCK_SUFFIX);
    path.into()
}

/// Stands in for the file system's locks where it has none. It keeps only this process's threads apart.
static LOCKS_IN_PROCESS: PerProcess<MemoryStore> = PerProcess::new();

/// The file, and whether we have created it. `None` if it went away just now.
fn create_or_open(path: &Path) -> io::Result<Option<(File, bool)>> {
    let mut attempts = 0;
    loop {
        // An exclusive creation always asks an NFS server, where a plain one trusts a cached name.
        match sys::open_options(true).write(true).create_new(true).open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound && attempts < FOLDER_ATTEMPTS => {
                unless_missing(fs::create_dir_all(path.parent().ok_or(error)?))?;
                attempts += 1;
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => break,
            created => return created.map(|file| Some((file, true))),
        }
    }
    forget_name(path);
    let opened = unless_missing(sys::open_options(true).write(true).open(path))?;
    Ok(opened.map(|file| (file, false)))
}

impl LockFile {
    /// Waits for the lock on `key`, whose file is `target`, making its folder if need be.
    pub fn acquire(
        store: &LocalStore,
        action: &'static str,
        key: &str,
        target: &Path,
        options: LockOptions,
    ) -> Result<Self> {
        let path = lock_path(target);
        let wait = Wait { start: Instant::now(), options };
        loop {
            match Self::try_file(store, &path, target, &wait) {
                Ok(Some(lock)) => return Ok(lock),
                Err(cause) if !is_overtaken(&cause) => return Err(Error::io(action, key, cause)),
                _ if wait.is_over() => return Err(options.timed_out(key)),
                _ => wait.pause(),
            }
        }
    }

    /// `None` if the holder before us has renamed or removed the file, as it does unless it crashes.
    fn try_file(
        store: &LocalStore,
        path: &Path,
        target: &Path,
        wait: &Wait,
    ) -> io::Result<Option<Self>> {
        let Some((file, is_new)) = patiently(WAIT_TO_OPEN, || create_or_open(path))? else {
            return Ok(None);
        };
        let stand_in = loop {
            match sys::try_lock(&file) {
                Ok(true) => break None,
                Ok(false) if wait.is_over() => return Ok(None),
                Ok(false) => wait.pause(),
                Err(error) if !sys::lacks_locks(&error) => return Err(error),
                Err(_) if wait.options.single_writer => {
                    let locks = LOCKS_IN_PROCESS.get_or_default();
                    let Ok(held) = locks.lock(&path.to_string_lossy(), wait.options) else {
                        return Ok(None);
                    };
                    break Some(held);
                }
                Err(error) => {
                    return Err(io::Error::other(format!(
                        "the file system gives no lock ({error}); if there is only one writer, set \
                         the option `single_writer`"
                    )));
                }
            }
        };
        let mut lock = Self { file, path: None, _stand_in: stand_in };
        let held = sys::stamp(&lock.file)?;
        let may_be_shared = store.mount().unshared_device != Some(held.identity.0);
        let is_untouched = is_new && held.len == 0;
        if !is_untouched || store.mount().caches_names {
            forget_name(path);
        }
        let look_up = |name| {
            if may_be_shared { sys::look_up(name) } else { unless_missing(sys::stat(name)) }
        };
        let is_at = |name| match look_up(name) {
            // On Windows a deleted file can keep its name until we too have closed it.
            Err(error) if sys::is_busy(&error) => Ok(false),
            named => named.map(|named| named.is_some_and(|named| named.identity == held.identity)),
        };
        // NFS may still know the live object by the name under which it was written.
        let may_be_live = !is_untouched && may_be_shared;
        if !is_at(path)? || (may_be_live && is_at(target)?) {
            return Ok(None);
        }
        // A crashed writer has left these bytes. We start a new file, so that we never write into
        // one that could be an object.
        if held.len > 0 {
            unless_missing(patiently(WAIT_TO_CHANGE, || fs::remove_file(path)))?;
            return Ok(None);
        }
        lock.path = Some(path.to_owned());
        Ok(Some(lock))
    }

    pub fn is_held(target: &Path) -> io::Result<bool> {
        let path = lock_path(target);
        let file = patiently(WAIT_TO_OPEN, || sys::open_options(true).read(true).open(&path));
        match unless_missing(file.and_then(|file| sys::is_locked(&file))) {
            Err(error) if is_overtaken(&error) || sys::lacks_locks(&error) => Ok(false),
            held => Ok(held?.unwrap_or(false)),
        }
    }

    pub fn append(&mut self, pieces: &[impl AsRef<[u8]>]) -> io::Result<()> {
        let file = &mut self.file;
        let pieces = pieces.iter().map(AsRef::as_ref).filter(|piece| !piece.is_empty());
        let mut slices: Vec<IoSlice> = pieces.map(IoSlice::new).collect();
        let mut rest = &mut slices[..];
        while !rest.is_empty() {
            match file.write_vectored(rest) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(written) => IoSlice::advance_slices(&mut rest, written),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn append_from(&mut self, source: &File, mut range: Range<u64>) -> io::Result<()> {
        let file = &mut self.file;
        range.start += sys::copy_in_kernel(source, range.clone(), file);
        let mut buffer = vec![0; (range.end - range.start).min(256 << 10) as usize];
        while !range.is_empty() {
            let len = (range.end - range.start).min(buffer.len() as u64) as usize;
            sys::read_exact_at(source, &mut buffer[..len], range.start)?;
            file.write_all(&buffer[..len])?;
            range.start += len as u64;
        }
        Ok(())
    }

    /// Makes what has been appended the contents of `target` in one step.
    pub fn commit(&mut self, target: &Path, must_sync: bool) -> io::Result<()> {
        // TensorStore tells versions apart by inode and time. Inodes are reused and the kernel's
        // own times can be coarse. This fails only on another user's leftover file.
        let _ = self.file.set_modified(sys::time_for_successor(target));
        sys::check_writes(&self.file)?;
        if must_sync {
            sys::sync(&self.file)?;
        }
        if let Some(path) = &self.path {
            patiently(WAIT_TO_CHANGE, || fs::rename(path, target))?;
        }
        self.path = None;
        Ok(())
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // If this fails, the next writer takes the file over.
        let _ = self.path.as_ref().map(fs::remove_file);
        // Closing is not enough: a forked child may share the descriptor.
        let _ = sys::unlock(&self.file);
    }
}
