//! The order in which inner chunks are stored.

use zarr_codec::zeroed;

use crate::Result;

/// The order of the inner chunks within a shard that is written. Any order can be read, and the
/// choice is not stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum InnerOrder {
    /// Along a Z curve, so that neighbours on any axis lie close together.
    #[default]
    Morton,
    /// C order.
    Lexicographic,
    /// Fortran order.
    Colexicographic,
    /// Whatever is convenient. As in zarr-python, that is C order.
    Unordered,
}

/// An order for one shape of shard. Chunks are named by their position in C order.
#[derive(Debug)]
pub(crate) struct Sequence {
    pub positions: Vec<u32>,
    /// The inverse of `positions`.
    pub ranks: Vec<u32>,
}

impl Sequence {
    /// `counts` has the inner chunks along each axis. Their product fits `u32`.
    pub fn new(order: InnerOrder, counts: &[u64]) -> Result<Self> {
        let len = counts.iter().product::<u64>() as usize;
        let mut keys = zeroed::<u64>(len)?;
        let mut positions = zeroed::<u32>(len)?;
        let mut ranks = zeroed::<u32>(len)?;
        // A chunk's sort key is the sum of one term for each axis.
        let mut stride = len;
        for (axis, &count) in counts.iter().enumerate() {
            stride /= count as usize;
            for at in 0..count {
                let term = term(order, counts, axis, at);
                let rows = keys.chunks_mut(stride).skip(at as usize).step_by(count as usize);
                rows.flatten().for_each(|key| *key += term);
            }
        }
        (0..).zip(&mut positions).for_each(|(nth, position)| *position = nth);
        positions.sort_unstable_by_key(|&position| keys[position as usize]);
        (0..).zip(&positions).for_each(|(rank, &position)| ranks[position as usize] = rank);
        Ok(Self { positions, ranks })
    }
}

fn term(order: InnerOrder, counts: &[u64], axis: usize, coordinate: u64) -> u64 {
    match order {
        InnerOrder::Lexicographic | InnerOrder::Unordered => {
            coordinate * counts[axis + 1..].iter().product::<u64>()
        }
        InnerOrder::Colexicographic => coordinate * counts[..axis].iter().product::<u64>(),
        // Bits interleave with axis 0 lowest. An axis drops out once its bits are used up, which
        // keeps the order and makes the key fit 64 bits.
        InnerOrder::Morton => (0..bit_length(coordinate))
            .map(|bit| {
                let below = |(other, &count): (usize, &u64)| {
                    bit_length(count - 1).min(bit + u32::from(other < axis))
                };
                (coordinate >> bit & 1) << counts.iter().enumerate().map(below).sum::<u32>()
            })
            .sum(),
    }
}

fn bit_length(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}
