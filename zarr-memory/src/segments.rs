//! Bounded memory for decoded chunks.
//!
//! To fault in a chunk's own small pages takes longer than LZ4 takes to fill them. So chunks lie
//! side by side in segments that are large enough for huge pages, and the segment that was used
//! least recently is evicted whole.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::{Bytes, BytesMut};
use zarr_codec::zeroed;

/// Into how many segments the memory is divided, unless they would be larger than `MAX_SEGMENT`.
const SEGMENTS: usize = 16;
const MAX_SEGMENT: usize = 64 << 20;
/// The memory that an entry takes beside its bytes.
const ENTRY_OVERHEAD: usize = 320;

pub(super) struct Segments<K, V> {
    /// Each with the number of its segment.
    entries: HashMap<K, (V, u64)>,
    segments: BTreeMap<u64, Segment<K>>,
    /// The number of the segment that is being filled, and the rest of its memory.
    newest: u64,
    free: BytesMut,
    /// Counts the insertions. Uses between two of them are equally recent, so most write nothing.
    clock: u64,
    pub bytes: usize,
    /// For the caller to drop once it holds no lock.
    pub evicted: Vec<V>,
}

struct Segment<K> {
    size: usize,
    /// All that were put in it.
    keys: Vec<K>,
    last_use: AtomicU64,
}

impl<K, V> Default for Segments<K, V> {
    fn default() -> Self {
        Self {
            entries: HashMap::new(),
            segments: BTreeMap::new(),
            newest: 0,
            free: BytesMut::new(),
            clock: 0,
            bytes: 0,
            evicted: Vec::new(),
        }
    }
}

impl<K: Hash + Eq + Clone, V> Segments<K, V> {
    pub fn get(&self, key: &K) -> Option<&V> {
        let (value, segment) = self.entries.get(key)?;
        let last_use = &self.segments.get(segment)?.last_use;
        if last_use.load(Ordering::Relaxed) != self.clock {
            last_use.store(self.clock, Ordering::Relaxed);
        }
        Some(value)
    }

    /// Memory to fill with no lock held, and its segment. `None` if `len` bytes cannot be had.
    pub fn reserve(&mut self, len: usize, max_bytes: usize) -> Option<(BytesMut, u64)> {
        if len > self.free.len() {
            // A whole number of such chunks, so that no memory is left over.
            let size = ((max_bytes / SEGMENTS).min(MAX_SEGMENT) / len.max(1)).max(1) * len;
            self.trim(max_bytes.checked_sub(size + ENTRY_OVERHEAD)?);
            self.free = BytesMut::from(Bytes::from(zeroed::<u8>(size).ok()?));
            self.newest += 1;
            let segment = Segment { size, keys: Vec::new(), last_use: self.clock.into() };
            self.segments.insert(self.newest, segment);
            self.bytes += size;
        }
        Some((self.free.split_to(len), self.newest))
    }

    /// Does nothing if the segment has been evicted since its memory was reserved.
    pub fn insert(&mut self, key: K, value: V, segment: u64, max_bytes: usize) {
        let Some(Segment { keys, last_use, .. }) = self.segments.get_mut(&segment) else { return };
        keys.push(key.clone());
        *last_use = self.clock.into();
        self.clock += 1;
        self.bytes += ENTRY_OVERHEAD;
        self.entries.insert(key, (value, segment));
        self.trim(max_bytes);
    }

    pub fn remove(&mut self, key: &K) {
        self.entries.remove(key);
    }

    fn pop_least_recent(&mut self) -> Option<(u64, Segment<K>)> {
        let segments = self.segments.iter();
        let (&number, _) = segments.min_by_key(|(_, it)| it.last_use.load(Ordering::Relaxed))?;
        self.segments.remove_entry(&number)
    }

    pub fn trim(&mut self, max_bytes: usize) {
        while self.bytes > max_bytes
            && let Some((evicted, Segment { size, keys, .. })) = self.pop_least_recent()
        {
            self.bytes -= size + keys.len() * ENTRY_OVERHEAD;
            for key in &keys {
                // A newer version may be in another segment.
                if self.entries.get(key).is_some_and(|(_, segment)| *segment == evicted) {
                    self.evicted.extend(self.entries.remove(key).map(|(value, _)| value));
                }
            }
            if evicted == self.newest {
                self.free = BytesMut::new();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEN: usize = 10_000;
    const MAX: usize = 64 * LEN;

    fn add(segments: &mut Segments<u32, u32>, key: u32, value: u32) {
        let (_, segment) = segments.reserve(LEN, MAX).unwrap();
        segments.insert(key, value, segment, MAX);
        assert!(segments.bytes <= MAX);
    }

    #[test]
    fn what_is_read_outlives_what_is_not() {
        let mut segments = Segments::default();
        for key in 0..1000 {
            add(&mut segments, key, key);
            assert_eq!(segments.get(&0), Some(&0));
        }
        assert_eq!(segments.get(&500), None);
        assert!((970..1000).all(|key| segments.get(&key) == Some(&key)));
        segments.trim(0);
        assert_eq!((segments.bytes, segments.entries.len()), (0, 0));
    }

    #[test]
    fn a_replaced_entry_stays_when_its_old_segment_goes() {
        let mut segments = Segments::default();
        (0..40).for_each(|key| add(&mut segments, key, 0));
        add(&mut segments, 0, 1);
        (40..80).for_each(|key| add(&mut segments, key, 0));
        assert_eq!(segments.get(&1), None);
        assert_eq!(segments.get(&0), Some(&1));
    }

    #[test]
    fn too_large_a_chunk_is_refused_and_evicts_nothing() {
        let mut segments = Segments::default();
        add(&mut segments, 0, 0);
        assert!(segments.reserve(MAX, MAX).is_none());
        assert_eq!(segments.get(&0), Some(&0));
    }
}
