//! What differs between operating systems.
#![allow(unsafe_code)]

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::time::{Duration, SystemTime};

/// Tells one state of a file from another. The identity cannot be reused while the file is open,
/// and the length and time catch writers that change it in place.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    pub identity: (u64, u64),
    pub len: u64,
    pub modified: Option<SystemTime>,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            identity: identity(metadata),
            len: metadata.len(),
            modified: metadata.modified().ok(),
        }
    }
}

/// Appends the start of `range` to `target`, and returns how much that was. It stops at any failure,
/// since file systems refuse this in many ways, and a plain copy of the rest reports a real one.
#[cfg(target_os = "linux")]
pub(super) fn copy_in_kernel(source: &File, range: std::ops::Range<u64>, target: &File) -> u64 {
    use std::os::fd::AsRawFd;
    let Ok(mut offset) = libc::off64_t::try_from(range.start) else { return 0 };
    while (offset as u64) < range.end {
        let len = (range.end - offset as u64).min(1 << 30) as usize;
        let from = source.as_raw_fd();
        let to = target.as_raw_fd();
        // SAFETY: both descriptors are open, and a null offset means the target's own position.
        if unsafe { libc::copy_file_range(from, &mut offset, to, std::ptr::null_mut(), len, 0) }
            <= 0
        {
            break;
        }
    }
    offset as u64 - range.start
}

#[cfg(not(target_os = "linux"))]
pub(super) fn copy_in_kernel(_: &File, _: std::ops::Range<u64>, _: &File) -> u64 {
    0
}

pub(super) use files::*;
pub(super) use locks::*;

#[cfg(unix)]
mod files {
    use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};

    use super::*;

    pub fn identity(metadata: &Metadata) -> (u64, u64) {
        (metadata.dev(), metadata.ino())
    }

    pub fn changed(metadata: &Metadata) -> Option<Duration> {
        Some(Duration::new(
            metadata.ctime().try_into().ok()?,
            metadata.ctime_nsec().try_into().ok()?,
        ))
    }

    /// Opening a pipe does not wait, and a lock file is never reached through a link.
    pub fn open_options(is_lock: bool) -> OpenOptions {
        let mut options = File::options();
        options.custom_flags(libc::O_NONBLOCK | if is_lock { libc::O_NOFOLLOW } else { 0 });
        options
    }

    pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        file.read_exact_at(buffer, offset)
    }

    pub fn sync_folder(folder: &std::path::Path) -> io::Result<()> {
        File::open(folder)?.sync_all()
    }
}

#[cfg(windows)]
mod files {
    use std::os::windows::fs::{FileExt, MetadataExt};

    use super::*;

    pub fn identity(metadata: &Metadata) -> (u64, u64) {
        (0, metadata.creation_time())
    }

    pub fn changed(metadata: &Metadata) -> Option<Duration> {
        metadata.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()
    }

    pub fn open_options(_is_lock: bool) -> OpenOptions {
        File::options()
    }

    pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let mut done = 0;
        while done < buffer.len() {
            match file.seek_read(&mut buffer[done..], offset + done as u64)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                read => done += read,
            }
        }
        Ok(())
    }

    pub fn sync_folder(_folder: &std::path::Path) -> io::Result<()> {
        Ok(())
    }
}

/// Open-file-description locks, as TensorStore takes them. `File::lock` is `flock`, which does not
/// exclude those.
#[cfg(target_os = "linux")]
mod locks {
    use std::os::fd::AsRawFd;

    use super::*;

    /// Returns the kind of lock that the call leaves in its request.
    fn control(file: &File, command: libc::c_int, kind: libc::c_int) -> io::Result<libc::c_int> {
        // SAFETY: `flock` is plain data, and all zeros mean the whole file.
        let mut request: libc::flock = unsafe { std::mem::zeroed() };
        request.l_type = kind as _;
        // SAFETY: the descriptor is open, and these commands take a pointer to a `flock`.
        while unsafe { libc::fcntl(file.as_raw_fd(), command, &mut request) } != 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok(request.l_type.into())
    }

    pub fn lock(file: &File) -> io::Result<()> {
        control(file, libc::F_OFD_SETLKW, libc::F_WRLCK).map(drop)
    }

    pub fn unlock(file: &File) -> io::Result<()> {
        control(file, libc::F_OFD_SETLK, libc::F_UNLCK).map(drop)
    }

    pub fn is_locked(file: &File) -> io::Result<bool> {
        Ok(control(file, libc::F_OFD_GETLK, libc::F_RDLCK)? != libc::F_UNLCK)
    }
}

#[cfg(not(target_os = "linux"))]
mod locks {
    use super::*;

    pub fn lock(file: &File) -> io::Result<()> {
        file.lock()
    }

    pub fn unlock(file: &File) -> io::Result<()> {
        file.unlock()
    }

    pub fn is_locked(file: &File) -> io::Result<bool> {
        match file.try_lock_shared() {
            Ok(()) => file.unlock().map(|()| false),
            Err(std::fs::TryLockError::WouldBlock) => Ok(true),
            Err(error) => Err(error.into()),
        }
    }
}
