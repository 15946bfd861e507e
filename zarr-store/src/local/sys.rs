//! What differs between operating systems.
#![allow(unsafe_code)]

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{STALE_ATTEMPTS, is_overtaken, unless_missing};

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

/// What is at `path` now. NFS answers `stat` from a cache for up to a minute, and asks its server
/// when a file is opened.
pub(super) fn look_up(path: &Path) -> io::Result<Option<Metadata>> {
    let look = || open_options(false).read(true).open(path)?.metadata();
    let mut attempts = (0..STALE_ATTEMPTS).map(|_| look());
    let found = attempts.find(|found| !found.as_ref().is_err_and(is_overtaken));
    unless_missing(found.unwrap_or_else(look))
}

/// Whether the file system is one that no other machine shares, so that `stat` is never stale.
#[cfg(target_os = "linux")]
pub(super) fn is_on_this_machine(file: &File) -> bool {
    use std::os::fd::AsRawFd;
    /// ext4, XFS, Btrfs, ZFS, tmpfs and overlayfs.
    const UNSHARED: [u32; 6] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0x0102_1994, 0x794c_7630];
    // SAFETY: `statfs` is plain data.
    let mut about: libc::statfs = unsafe { std::mem::zeroed() };
    // SAFETY: the descriptor is open, and the pointer is to a `statfs`.
    let has_answered = unsafe { libc::fstatfs(file.as_raw_fd(), &mut about) } == 0;
    has_answered && UNSHARED.contains(&(about.f_type as u32))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn is_on_this_machine(_: &File) -> bool {
    false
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
    use std::os::fd::IntoRawFd;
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

    /// NFS and Lustre may report a failed write only when a descriptor is closed. This closes a
    /// duplicate, so the lock stays.
    pub fn check_writes(file: &File) -> io::Result<()> {
        let duplicate = file.try_clone()?.into_raw_fd();
        // SAFETY: the descriptor is ours alone, and is not used again.
        match unsafe { libc::close(duplicate) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Whether a lock has failed because the file system or its mount has none.
    pub fn lacks_locks(error: &io::Error) -> bool {
        let codes = [libc::ENOLCK, libc::ENOSYS, libc::EOPNOTSUPP, libc::EINVAL];
        error.raw_os_error().is_some_and(|code| codes.contains(&code))
    }

    pub fn sync_folder(folder: &Path) -> io::Result<()> {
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

    pub fn check_writes(_: &File) -> io::Result<()> {
        Ok(())
    }

    pub fn lacks_locks(error: &io::Error) -> bool {
        error.kind() == io::ErrorKind::Unsupported
    }

    pub fn sync_folder(_folder: &Path) -> io::Result<()> {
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
