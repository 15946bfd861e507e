//! `<key>.__lock`: both the lock on a key and the file in which its next version is written.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IoSlice, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::sys::{self, Stamp};
use super::unless_missing;
use crate::key::LOCK_SUFFIX;

/// A folder can be tidied away between making it and using it, but not again and again.
const FOLDER_ATTEMPTS: usize = 8;

pub(super) struct LockFile {
    file: File,
    /// `None` once the file has become the object.
    path: Option<PathBuf>,
    /// Left behind by a writer that crashed.
    has_content: bool,
}

fn lock_path(target: &Path) -> PathBuf {
    let mut path = target.as_os_str().to_owned();
    path.push(LOCK_SUFFIX);
    path.into()
}

impl LockFile {
    /// Waits for the lock on `target`, making its folder if need be.
    pub fn acquire(target: &Path) -> io::Result<Self> {
        let path = lock_path(target);
        let mut attempts = 0;
        loop {
            let file = match sys::open_options(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(&path)
            {
                Err(error) if error.kind() == ErrorKind::NotFound && attempts < FOLDER_ATTEMPTS => {
                    attempts += 1;
                    unless_missing(fs::create_dir_all(path.parent().ok_or(error)?))?;
                    continue;
                }
                opened => opened?,
            };
            sys::lock(&file).map_err(|error| {
                io::Error::other(format!("the file system gives no lock: {error}"))
            })?;
            // The holder before us has renamed or removed the file, unless it crashed.
            let held = Stamp::of(&file.metadata()?);
            if unless_missing(fs::symlink_metadata(&path))?
                .is_some_and(|named| Stamp::of(&named).identity == held.identity)
            {
                return Ok(Self { file, path: Some(path), has_content: held.len > 0 });
            }
            sys::unlock(&file)?;
        }
    }

    pub fn is_held(target: &Path) -> io::Result<bool> {
        let file = unless_missing(sys::open_options(true).read(true).open(lock_path(target)))?;
        file.map_or(Ok(false), |file| sys::is_locked(&file))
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
        let _ = self.file.set_modified(SystemTime::now());
        if durable {
            self.file.sync_all()?;
        }
        self.path.as_ref().map_or(Ok(()), |path| fs::rename(path, target))?;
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
