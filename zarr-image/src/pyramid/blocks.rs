//! The blocks in which each level is put together. A block holds whole stored objects, and whole
//! blocks of the level before it.

use zarr_array::values::element_count;

use crate::plan::PlannedLevel;

/// A block of the first level grows to this size, so that each call has work for all threads.
const WORTHWHILE: u64 = 32 << 20;

/// The least common multiple. On overflow it saturates, which callers take for a whole axis.
pub(super) fn common_multiple(a: u64, b: u64) -> u64 {
    fn gcd(a: u64, b: u64) -> u64 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    (a / gcd(a, b)).saturating_mul(b)
}

/// The shape of each level's blocks, none longer than its axis.
pub(super) struct Blocks {
    pub shapes: Vec<Vec<u64>>,
    element_size: u64,
}

impl Blocks {
    /// The smallest blocks such that each level's block holds a whole number of that level's `units`.
    pub fn new(levels: &[PlannedLevel], units: &[Vec<u64>], element_size: u64) -> Self {
        let mut shapes = Vec::<Vec<u64>>::new();
        for (nth, level) in levels.iter().enumerate() {
            let along = |axis: usize| {
                let whole = level.shape[axis].max(1);
                let from_above = match shapes.last().map(|above| above[axis]) {
                    Some(above) if above >= levels[nth - 1].shape[axis] => whole,
                    Some(above) if level.halved[axis] => above / 2,
                    above => above.unwrap_or(1),
                };
                let pairs =
                    if levels.get(nth + 1).is_some_and(|next| next.halved[axis]) { 2 } else { 1 };
                common_multiple(common_multiple(from_above, units[nth][axis]), pairs).min(whole)
            };
            let shape = (0..level.shape.len()).map(along).collect();
            shapes.push(shape);
        }
        Self { shapes, element_size }
    }

    /// As [`new`](Self::new), but small blocks are enlarged as far as `memory` allows.
    pub fn grown(
        levels: &[PlannedLevel],
        units: &[Vec<u64>],
        element_size: u64,
        memory: u64,
    ) -> Self {
        let mut units = units.to_vec();
        let mut blocks = Self::new(levels, &units, element_size);
        while blocks.size(0) < WORTHWHILE {
            let is_short = |&axis: &usize| blocks.shapes[0][axis] < levels[0].shape[axis];
            let Some(axis) = (0..units[0].len()).rfind(is_short) else { break };
            units[0][axis] = blocks.shapes[0][axis].saturating_mul(2);
            let larger = Self::new(levels, &units, element_size);
            if larger.memory() > memory {
                break;
            }
            blocks = larger;
        }
        blocks
    }

    pub fn size(&self, level: usize) -> u64 {
        element_count(&self.shapes[level]).saturating_mul(self.element_size)
    }

    /// The least in which all levels can be put together.
    pub fn memory(&self) -> u64 {
        self.memory_for(self.shapes.len() - 1)
    }

    /// The same for one block of `level`. One of each level up to it is held, and one of those also
    /// encoded and halved.
    pub fn memory_for(&self, level: usize) -> u64 {
        let sizes = || (0..=level).map(|level| self.size(level));
        sizes().fold(sizes().max().unwrap_or(0), u64::saturating_add)
    }
}
