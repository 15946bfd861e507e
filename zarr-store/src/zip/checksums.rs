//! Puts an entry's checksum together from the ranges that are read, in any order.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use flate2::Crc;

/// Reads that are scattered wider than this will hardly cover the entry.
const MAX_STRETCHES: usize = 4096;

/// The version of a stored entry. It has the end and the checksum of each stretch that has been
/// read, by its start.
#[derive(Default)]
pub(super) struct Checksums(Mutex<BTreeMap<u64, (u64, Crc)>>);

impl Checksums {
    /// The checksum of all `size` bytes, if `bytes` were the last that it lacked.
    pub fn add(&self, mut start: u64, bytes: &[u8], size: u64) -> Option<u32> {
        if bytes.is_empty() && size > 0 {
            return None;
        }
        let mut end = start + bytes.len() as u64;
        let mut crc = Crc::new();
        crc.update(bytes);
        if (start, end) == (0, size) {
            return Some(crc.sum());
        }
        let mut stretches = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let before = stretches.range(..end).next_back().map(|(&start, &(end, _))| start..end);
        if stretches.len() > MAX_STRETCHES || before.as_ref().is_some_and(|other| other.end > start)
        {
            return None;
        }
        if let Some(before) = before.filter(|before| before.end == start) {
            let (_, mut joined) = stretches.remove(&before.start)?;
            joined.combine(&crc);
            crc = joined;
            start = before.start;
        }
        if let Some((after_end, after)) = stretches.remove(&end) {
            crc.combine(&after);
            end = after_end;
        }
        if (start, end) == (0, size) {
            return Some(crc.sum());
        }
        stretches.insert(start, (end, crc));
        None
    }
}
