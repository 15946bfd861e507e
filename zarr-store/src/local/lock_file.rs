//! `<key>.__lock`: both the lock on a key and the file in which its next version is written.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IoSlice, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::sys::{self, WAIT_TO_CHANGE, WAIT_TO_OPEN, patiently};
use super::{is_overtaken, unless_missing};
use crate::key::LOCK_SUFFIX;
use crate::{Lock, MemoryStore, PerProcess, Store};

/// A folder can be tidied away between making it and using it, but not again and again.
const FOLDER_ATTEMPTS: usize = 8;
/// On NFS, each holder that comes before us can leave us with a stale file.
const STALE_LOCK_ATTEMPTS: usize = 10_000;

pub(super) struct LockFile {
    file: File,
    /// `None` unless the file is ours and still has that name.
    path: Option<PathBuf>,
    /// Left behind by a writer that crashed.
    has_content: bool,
    _stand_in: Option<Lock>,
}

fn lock_path(target: &Path) -> PathBuf {
    let mut path = target.as_os_str().to_owned();
    path.push(LOCK_SUFFIX);
    path.into()
}

/// Stands in for the file system's locks where it has none. It keeps only this process's threads apart.
fn lock_in_process(path: &Path) -> io::Result<Option<Lock>> {
    static LOCKS: PerProcess<MemoryStore> = PerProcess::new();
    let locks = LOCKS.get_or_try_init(|| io::Result::Ok(MemoryStore::default()))?;
    locks.lock(&path.to_string_lossy()).map_err(io::Error::other)
}

fn open_or_create(path: &Path) -> io::Result<File> {
    let open = || sys::open_options(true).write(true).create(true).truncate(false).open(path);
    for _ in 0..FOLDER_ATTEMPTS {
        match open() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                unless_missing(fs::create_dir_all(path.parent().ok_or(error)?))?;
            }
            opened => return opened,
        }
    }
    open()
}

impl LockFile {
    /// Waits for the lock on `target`, making its folder if need be.
    pub fn acquire(target: &Path, needs_locks: bool) -> io::Result<Self> {
        let path = lock_path(target);
        let mut stale = 0;
        loop {
            match Self::try_file(&path, needs_locks) {
                Ok(Some(lock)) => return Ok(lock),
                Ok(None) => {}
                Err(error) if is_overtaken(&error) && stale < STALE_LOCK_ATTEMPTS => stale += 1,
                Err(error) => return Err(error),
            }
        }
    }

    /// `None` if the holder before us has renamed or removed the file, as it does unless it crashes.
    fn try_file(path: &Path, needs_locks: bool) -> io::Result<Option<Self>> {
        let file = patiently(WAIT_TO_OPEN, || open_or_create(path))?;
        let stand_in = match sys::lock(&file) {
            Ok(()) => None,
            Err(error) if !sys::lacks_locks(&error) => return Err(error),
            Err(_) if !needs_locks => lock_in_process(path)?,
            Err(error) => {
                return Err(io::Error::other(format!(
                    "the file system gives no lock ({error}); if there is only one writer, set the \
                     option `single_writer`"
                )));
            }
        };
        let mut lock = Self { file, path: None, has_content: false, _stand_in: stand_in };
        let held = sys::stamp(&lock.file)?;
        let named = match sys::look_up(path) {
            // On Windows a deleted file can keep its name until we too have closed it.
            Err(error) if sys::is_busy(&error) => None,
            named => named?,
        };
        if named.is_none_or(|named| named.identity != held.identity) {
            return Ok(None);
        }
        lock.path = Some(path.to_owned());
        lock.has_content = held.len > 0;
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

    /// The file, without what a crashed writer has left in it.
    fn own_file(&mut self) -> io::Result<&mut File> {
        if std::mem::take(&mut self.has_content) {
            self.file.set_len(0)?;
        }
        Ok(&mut self.file)
    }

    pub fn append(&mut self, pieces: &[impl AsRef<[u8]>]) -> io::Result<()> {
        let file = self.own_file()?;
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
        let file = self.own_file()?;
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
    pub fn commit(&mut self, target: &Path, durable: bool) -> io::Result<()> {
        self.own_file()?;
        // TensorStore tells versions apart by inode and time. Inodes are reused and the kernel's
        // own times can be coarse. This fails only on another user's leftover file.
        let _ = self.file.set_modified(sys::time_for_successor(target));
        sys::check_writes(&self.file)?;
        if durable {
            self.file.sync_all()?;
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
