//! The indices that a picture takes along one axis.

use zarr_array::Index;
use zarr_array::index::AxisPart;

#[derive(Clone)]
pub enum Cells {
    Even { start: u64, step: i128, count: u64 },
    Listed(Vec<u64>),
}

impl Cells {
    pub fn of(axis: AxisPart) -> Self {
        match axis.as_slice() {
            Some(slice) => Self::Even { start: slice.start, step: slice.step, count: slice.count },
            None => Self::Listed(axis.to_vec()),
        }
    }

    pub fn one(index: u64) -> Self {
        Self::Even { start: index, step: 1, count: 1 }
    }

    pub fn count(&self) -> u64 {
        match self {
            Self::Even { count, .. } => *count,
            Self::Listed(indices) => indices.len() as u64,
        }
    }

    pub fn nth(&self, nth: u64) -> u64 {
        match self {
            Self::Even { start, step, .. } => (i128::from(*start) + i128::from(nth) * step) as u64,
            Self::Listed(indices) => indices[nth as usize],
        }
    }

    pub fn last(&self) -> u64 {
        self.nth(self.count() - 1)
    }

    /// How far neighbours are apart. A list may need every cell.
    pub fn spacing(&self) -> f64 {
        match self {
            Self::Even { step, .. } => step.unsigned_abs() as f64,
            Self::Listed(_) => 1.0,
        }
    }

    pub fn reverse(&mut self) {
        let last = self.last();
        match self {
            Self::Even { start, step, .. } => (*start, *step) = (last, -*step),
            Self::Listed(indices) => indices.reverse(),
        }
    }

    /// The cell at the middle of each of `count` equal parts, in a level that is `coarseness` times
    /// as coarse and `length` long.
    pub fn sampled(&self, count: u64, coarseness: f64, length: u64) -> Self {
        if count == self.count() && coarseness == 1.0 && self.nth(0).max(self.last()) < length {
            return self.clone();
        }
        let middle =
            |part: u64| u128::from(2 * part + 1) * u128::from(self.count()) / u128::from(2 * count);
        let index = |part| ((self.nth(middle(part) as u64) as f64 + 0.5) / coarseness) as u64;
        Self::Listed((0..count).map(|part| index(part).min(length.saturating_sub(1))).collect())
    }

    pub fn index(&self) -> Index {
        match self {
            Self::Even { start, step, .. } => {
                let stop = Some(i128::from(self.last()) + step.signum()).filter(|&stop| stop >= 0);
                Index::Slice { start: Some((*start).into()), stop, step: *step }
            }
            Self::Listed(indices) => indices.into(),
        }
    }
}
