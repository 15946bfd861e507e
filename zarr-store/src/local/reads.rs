//! Notices reads that wait for the disk, and asks the kernel for bytes ahead of time.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::sys;

#[derive(Debug, Default)]
pub(super) struct Reads {
    pub stalls: AtomicU64,
    /// The system cannot say whether a read would wait.
    is_opaque: AtomicBool,
}

impl Reads {
    /// It takes one call if the bytes are in the page cache, so to look costs nothing.
    pub fn read_exact_at(&self, file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        if self.is_opaque.load(Ordering::Relaxed) {
            return sys::read_exact_at(file, buffer, offset);
        }
        let done = match read_cached(file, buffer, offset) {
            Ok(done) if done == buffer.len() => return Ok(()),
            Ok(done) => done,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
            // If the fault is the file's, the plain read reports it.
            Err(_) => {
                self.is_opaque.store(true, Ordering::Relaxed);
                return sys::read_exact_at(file, buffer, offset);
            }
        };
        self.stalls.fetch_add(1, Ordering::Relaxed);
        sys::read_exact_at(file, &mut buffer[done..], offset + done as u64)
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn read_cached(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    use std::os::fd::AsRawFd;
    let offset = offset.try_into().map_err(|_| io::ErrorKind::InvalidInput)?;
    let space = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    // SAFETY: the descriptor is open, and the one vector is a slice that we may write.
    let done = unsafe { libc::preadv2(file.as_raw_fd(), &space, 1, offset, libc::RWF_NOWAIT) };
    usize::try_from(done).map_err(|_| io::Error::last_os_error())
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn read_cached(_: &File, _: &mut [u8], _: u64) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(target_os = "linux")]
pub(super) fn read_ahead(file: &File, range: Range<u64>) -> io::Result<()> {
    use std::os::fd::AsRawFd;
    /// The kernel cuts longer advice short at the device's largest request, which is seldom less.
    const PIECE: u64 = 512 << 10;
    for start in range.clone().step_by(PIECE as usize) {
        let len = PIECE.min(range.end - start);
        // SAFETY: the descriptor is open, and advice changes no contents.
        unsafe {
            libc::posix_fadvise(file.as_raw_fd(), start as _, len as _, libc::POSIX_FADV_WILLNEED)
        };
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn read_ahead(_: &File, _: Range<u64>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
