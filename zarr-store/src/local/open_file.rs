//! The version of a file, which is the open file itself. A rename over its key does not change that.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::sys::{self, Stamp};
use super::unless_missing;

/// File times advance in ticks of the kernel, of up to 16 ms.
const TICK: Duration = Duration::from_millis(50);
/// Some file systems keep whole seconds, and FAT even ones.
const COARSE_TICK: Duration = Duration::from_millis(2050);

pub(super) struct OpenFile {
    pub file: File,
    pub stamp: Stamp,
    /// Since 1970. Where the system has it, this is the time that no program can set.
    changed: Option<Duration>,
    /// The clock has moved on from that time, so any other state of this key has a later one.
    is_settled: AtomicBool,
    is_on_this_machine: OnceLock<bool>,
}

impl OpenFile {
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        let Some(file) = unless_missing(sys::open_options(false).read(true).open(path))? else {
            // Data that is only linked to, as in git-annex, must not read as absent.
            let nearest = path.ancestors().find(|name| name.symlink_metadata().is_ok());
            return if nearest.is_some_and(|name| !name.exists() && name.is_symlink()) {
                Err(io::Error::other("it is behind a link to a missing file or folder"))
            } else {
                Ok(None)
            };
        };
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let stamp = Stamp::of(&metadata);
        let changed = sys::changed(&metadata);
        let is_on_this_machine = OnceLock::new();
        let open = Self { file, stamp, changed, is_settled: false.into(), is_on_this_machine };
        open.note_age();
        Ok(Some(open))
    }

    /// Whether `path` is this file, unchanged even by a program that sets its times back.
    pub fn is_still_at(&self, path: &Path) -> io::Result<bool> {
        // Before the check, so that any later change has a later time.
        self.note_age();
        let now = match *self.is_on_this_machine.get_or_init(|| sys::is_on_this_machine(&self.file))
        {
            true => unless_missing(path.metadata())?,
            false => sys::look_up(path)?,
        };
        Ok(self.is_same_as(now))
    }

    pub fn is_same_as(&self, now: Option<Metadata>) -> bool {
        now.is_some_and(|now| Stamp::of(&now) == self.stamp && sys::changed(&now) == self.changed)
    }

    pub fn stored_by(&self) -> Option<SystemTime> {
        let changed = UNIX_EPOCH.checked_add(self.changed?)?;
        // The time of modification is finer if we have set it, and other programs may set it back.
        self.stamp.modified.max(Some(changed)).min(changed.checked_add(TICK))
    }

    fn note_age(&self) {
        if self.is_settled.load(Ordering::Relaxed) {
            return;
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        if self.changed.is_some_and(|changed| is_settled(changed, now)) {
            self.is_settled.store(true, Ordering::Relaxed);
        }
    }

    /// Once the file is closed, its identity can go to another of the same length. Only the times
    /// then tell the two apart, so a file that was changed within this tick has no fingerprint.
    pub fn fingerprint(&self) -> Option<Vec<u8>> {
        let changed = self.changed.filter(|_| self.is_settled.load(Ordering::Relaxed))?;
        let modified = self.stamp.modified?.duration_since(UNIX_EPOCH).unwrap_or_default();
        let (device, number) = self.stamp.identity;
        let fields =
            [device, number, self.stamp.len, modified.as_nanos() as u64, changed.as_nanos() as u64];
        Some(bytemuck::cast_slice(&fields).into())
    }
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
