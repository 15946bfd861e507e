//! Bounded memory for decoded chunks.
//!
//! To fault in a chunk's own small pages takes longer than LZ4 takes to fill them. So chunks lie
//! side by side on shelves, which are large enough for huge pages, and leave a shelf at a time.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

use bytes::{Bytes, BytesMut};
use zarr_codec::zeroed;

/// Into how many shelves the memory is divided, unless they would be larger than `MAX_SHELF`.
const SHELVES: usize = 16;
const MAX_SHELF: usize = 64 << 20;
/// The memory that an entry takes beside its bytes.
const ENTRY_OVERHEAD: usize = 320;

#[derive(Debug)]
pub(super) struct Shelves<K, V> {
    entries: HashMap<K, (V, u64)>,
    shelves: HashMap<u64, Shelf<K>>,
    /// The shelves' numbers, in the order in which they may have to go.
    queue: VecDeque<u64>,
    /// The shelf that is being filled, and the rest of its memory.
    open: (u64, BytesMut),
    last_number: u64,
    bytes: usize,
}

#[derive(Debug)]
struct Shelf<K> {
    keys: Vec<K>,
    bytes: usize,
    was_read: bool,
}

/// Memory on a shelf. It is filled with no lock held.
pub(super) struct Space {
    pub memory: BytesMut,
    pub shelf: u64,
}

impl<K, V> Default for Shelves<K, V> {
    fn default() -> Self {
        Self {
            entries: HashMap::new(),
            shelves: HashMap::new(),
            queue: VecDeque::new(),
            open: Default::default(),
            last_number: 0,
            bytes: 0,
        }
    }
}

impl<K: Hash + Eq + Clone, V> Shelves<K, V> {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn get(&mut self, key: &K) -> Option<&V> {
        let (value, shelf) = self.entries.get(key)?;
        self.shelves.get_mut(shelf)?.was_read = true;
        Some(value)
    }

    /// `None` if `len` bytes are too many, or cannot be had.
    pub fn reserve(&mut self, len: usize, max_bytes: usize) -> Option<Space> {
        if len > self.open.1.len() {
            // A whole number of such chunks, so that no memory is left over.
            let size = ((max_bytes / SHELVES).min(MAX_SHELF) / len.max(1)).max(1) * len;
            self.trim(max_bytes.checked_sub(size + ENTRY_OVERHEAD)?);
            let memory = BytesMut::from(Bytes::from(zeroed::<u8>(size).ok()?));
            self.last_number += 1;
            self.open = (self.last_number, memory);
            let shelf = Shelf { keys: Vec::new(), bytes: size, was_read: false };
            self.shelves.insert(self.last_number, shelf);
            self.queue.push_back(self.last_number);
            self.bytes += size;
        }
        Some(Space { memory: self.open.1.split_to(len), shelf: self.open.0 })
    }

    /// Does nothing if the shelf has gone since its space was reserved.
    pub fn insert(&mut self, key: K, value: V, number: u64, max_bytes: usize) {
        let Some(shelf) = self.shelves.get_mut(&number) else { return };
        shelf.keys.push(key.clone());
        shelf.bytes += ENTRY_OVERHEAD;
        self.bytes += ENTRY_OVERHEAD;
        self.entries.insert(key, (value, number));
        self.trim(max_bytes);
    }

    pub fn remove(&mut self, key: &K) {
        self.entries.remove(key);
    }

    /// The oldest shelves go first. One that has been read from gets another turn.
    pub fn trim(&mut self, max_bytes: usize) {
        while self.bytes > max_bytes
            && let Some(number) = self.queue.pop_front()
        {
            let shelf = self.shelves.get_mut(&number).expect("it was in the queue");
            if std::mem::take(&mut shelf.was_read) {
                self.queue.push_back(number);
            } else {
                self.discard(number);
            }
        }
    }

    fn discard(&mut self, number: u64) {
        let Some(shelf) = self.shelves.remove(&number) else { return };
        self.bytes -= shelf.bytes;
        for key in &shelf.keys {
            // A newer version may be on another shelf.
            if self.entries.get(key).is_some_and(|(_, home)| *home == number) {
                self.entries.remove(key);
            }
        }
        if self.open.0 == number {
            self.open = Default::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEN: usize = 10_000;
    const MAX: usize = 64 * LEN;

    fn add(shelves: &mut Shelves<u32, u32>, key: u32, value: u32) {
        let space = shelves.reserve(LEN, MAX).unwrap();
        shelves.insert(key, value, space.shelf, MAX);
        assert!(shelves.bytes() <= MAX);
    }

    #[test]
    fn what_is_read_outlives_what_is_not() {
        let mut shelves = Shelves::default();
        for key in 0..1000 {
            add(&mut shelves, key, key);
            assert_eq!(shelves.get(&0), Some(&0));
        }
        assert_eq!(shelves.get(&500), None);
        assert!((970..1000).all(|key| shelves.get(&key) == Some(&key)));
        shelves.trim(0);
        assert_eq!((shelves.bytes(), shelves.entries.len()), (0, 0));
    }

    #[test]
    fn a_replaced_entry_stays_when_its_old_shelf_goes() {
        let mut shelves = Shelves::default();
        (0..40).for_each(|key| add(&mut shelves, key, 0));
        add(&mut shelves, 0, 1);
        (40..80).for_each(|key| add(&mut shelves, key, 0));
        assert_eq!(shelves.get(&1), None);
        assert_eq!(shelves.get(&0), Some(&1));
    }

    #[test]
    fn too_large_a_chunk_is_refused_and_evicts_nothing() {
        let mut shelves = Shelves::default();
        add(&mut shelves, 0, 0);
        assert!(shelves.reserve(MAX, MAX).is_none());
        assert_eq!(shelves.get(&0), Some(&0));
    }
}
