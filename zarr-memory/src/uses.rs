//! Remembers which chunks were used lately, in little memory.

/// A chunk whose slot another one has taken is forgotten, which only delays its caching.
const SLOTS: usize = 1 << 16;

#[derive(Debug, Default)]
pub(super) struct Uses {
    /// A chunk's hash, and the clock at its last use.
    slots: Vec<(u64, u64)>,
    /// The decoded bytes of all chunks that were used so far and not found in the cache.
    clock: u64,
}

impl Uses {
    /// Whether a cache of `max_bytes` would still have the chunk, had it kept all since its last
    /// use. If not, to keep it now would most likely be in vain too.
    pub fn note(&mut self, hash: u64, len: u64, max_bytes: u64) -> bool {
        if self.slots.is_empty() {
            self.slots = vec![(0, 0); SLOTS];
        }
        let slot = &mut self.slots[hash as usize % SLOTS];
        let (seen, then) = std::mem::replace(slot, (hash, self.clock));
        let is_recent = seen == hash && self.clock.wrapping_sub(then) <= max_bytes;
        self.clock = self.clock.wrapping_add(len);
        is_recent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_counts_as_reuse_only_if_it_fits() {
        for (chunks, fits) in [(10, true), (11, false)] {
            let mut uses = Uses::default();
            assert!((1..=chunks).all(|hash| !uses.note(hash, 100, 1000)));
            assert!((1..=chunks).all(|hash| uses.note(hash, 100, 1000) == fits));
        }
    }
}
