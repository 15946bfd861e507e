use std::num::NonZeroU64;

use crate::{DimensionGrid, Error, Result, Run};

/// Chunks of one size, without end. Every look-up is O(1).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FixedDimension(NonZeroU64);

impl FixedDimension {
    /// Fails if `size` is 0.
    pub fn new(size: u64) -> Result<Self> {
        NonZeroU64::new(size).map(Self).ok_or_else(|| Error::Edges("a length of 0".into()))
    }
}

impl DimensionGrid for FixedDimension {
    fn chunk_start(&self, chunk: u64) -> u64 {
        chunk.saturating_mul(self.0.get())
    }

    fn chunk_at(&self, index: u64) -> u64 {
        index / self.0
    }

    fn run_at(&self, _chunk: u64) -> Run {
        Run { size: self.0.get(), count: u64::MAX }
    }
}
