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

/// The shape of chunks that zarr-python chooses if none is given. The target grows slowly with the array, and the axes are halved in turn
/// until a chunk is within half of it.
pub fn automatic_chunks(shape: &[u64], element_size: usize) -> Vec<u64> {
    const KIB: f64 = 1024.0;
    const LARGEST: f64 = 64.0 * KIB * KIB;
    let bytes = |chunk: &[u64]| {
        chunk.iter().map(|&length| length as f64).product::<f64>() * element_size as f64
    };
    let mut chunk: Vec<u64> = shape.iter().map(|&length| length.max(1)).collect();
    let target =
        (256.0 * KIB * (bytes(&chunk) / (KIB * KIB)).log10().exp2()).clamp(128.0 * KIB, LARGEST);
    for axis in (0..shape.len()).cycle() {
        if bytes(&chunk) < LARGEST.min(1.5 * target) || chunk.iter().all(|&length| length == 1) {
            break;
        }
        chunk[axis] = chunk[axis].div_ceil(2);
    }
    chunk
}
