//! The version of a file: its stamp, and a way to read it in that state.

use std::borrow::Borrow;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::sys::{self, Kept, Stamp, WAIT_TO_OPEN, patiently};
use super::unless_missing;

/// File times advance in ticks of the kernel, of up to 16 ms.
const TICK: Duration = Duration::from_millis(50);
/// Some file systems keep whole seconds, and FAT even ones.
const COARSE_TICK: Duration = Duration::from_millis(2050);

pub(super) struct OpenFile {
    kept: Kept,
    pub stamp: Stamp,
    /// The clock has moved on from the time of change, so any other state of this key has a later one.
    is_settled: AtomicBool,
}

impl OpenFile {
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        let opened = patiently(WAIT_TO_OPEN, || sys::open_options(false).read(true).open(path));
        let Some(file) = unless_missing(opened)? else {
            // Data that is only linked to, as in git-annex, must not read as absent.
            let nearest = path.ancestors().find(|name| name.symlink_metadata().is_ok());
            return if nearest.is_some_and(|name| !name.exists() && name.is_symlink()) {
                Err(io::Error::other("it is behind a link to a missing file or folder"))
            } else {
                Ok(None)
            };
        };
        let stamp = sys::stamp(&file)?;
        if !stamp.is_file {
            return Err(io::Error::other("it is not a regular file"));
        }
        let open = Self { kept: Kept::new(file, path), stamp, is_settled: false.into() };
        open.note_age();
        Ok(Some(open))
    }

    /// Calls `work` with the file in the state in which it was opened.
    pub fn with_file<T>(&self, work: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        work(self.kept.file(&self.stamp)?.borrow())
    }

    /// Whether `path` is this file, unchanged even by a program that sets its times back.
    pub fn is_still_at(&self, path: &Path) -> io::Result<bool> {
        // Before the check, so that any later change has a later time.
        self.note_age();
        Ok(self.kept.look_again(path)?.is_some_and(|now| now == self.stamp))
    }

    pub fn stored_by(&self) -> Option<SystemTime> {
        let changed = UNIX_EPOCH.checked_add(self.stamp.changed?)?;
        // The time of modification is finer if we have set it, and other programs may set it back.
        self.stamp.modified.max(Some(changed)).min(changed.checked_add(TICK))
    }

    fn note_age(&self) {
        if self.is_settled.load(Ordering::Relaxed) {
            return;
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        if self.stamp.changed.is_some_and(|changed| is_settled(changed, now)) {
            self.is_settled.store(true, Ordering::Relaxed);
        }
    }

    /// Once the file is closed, its identity can go to another of the same length. Only the times
    /// then tell the two apart, so a file that was changed within this tick has no fingerprint.
    pub fn fingerprint(&self) -> Option<Vec<u8>> {
        fingerprint(&self.stamp).filter(|_| self.is_settled.load(Ordering::Relaxed))
    }
}

/// The fingerprint of what is at `path`, from one `stat`. It is empty if nothing is there.
pub(super) fn fingerprint_at(path: &Path, unshared_device: u64) -> Option<Vec<u8>> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?;
    let Some(stamp) = unless_missing(sys::stat(path)).ok()? else { return Some(Vec::new()) };
    let is_certain = stamp.identity.0 == unshared_device && is_settled(stamp.changed?, now);
    fingerprint(&stamp).filter(|_| is_certain)
}

fn fingerprint(stamp: &Stamp) -> Option<Vec<u8>> {
    let modified = stamp.modified?.duration_since(UNIX_EPOCH).unwrap_or_default();
    let (device, number) = stamp.identity;
    let (low, high) = (number as u64, (number >> 64) as u64);
    let (modified, changed) = (modified.as_nanos() as u64, stamp.changed?.as_nanos() as u64);
    Some(bytemuck::cast_slice(&[device, low, high, stamp.len, modified, changed]).into())
}

fn is_settled(changed: Duration, now: Duration) -> bool {
    let tick = if changed.subsec_nanos() == 0 { COARSE_TICK } else { TICK };
    now.saturating_sub(changed) > tick
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_settles_once_its_clock_has_ticked() {
        let settled =
            |changed, now| is_settled(Duration::from_millis(changed), Duration::from_millis(now));
        assert!(!settled(10_500, 10_516));
        assert!(settled(10_500, 10_600));
        assert!(!settled(10_000, 11_999), "whole seconds may be even seconds");
        assert!(settled(10_000, 12_100));
        assert!(!settled(20_500, 10_000), "the server's clock is ahead");
    }
}
