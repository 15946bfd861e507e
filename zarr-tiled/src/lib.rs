//! Chunk edges that repeat for ever: any pattern, or calendar months and years.
//!
//! This crate uses only the public API of `zarr-grid`, and so is a model for a dimension of your own.
//!
//! ```
//! use zarr_grid::DimensionGrid;
//! use zarr_tiled::TiledDimension;
//!
//! let months = TiledDimension::months(2024, 1, 1)?;
//! assert_eq!(months.chunk_size(1), 29);
//! assert_eq!(months.chunk_at(366), 12);
//! # Ok::<(), zarr_tiled::Error>(())
//! ```

mod calendar;

use zarr_grid::{DimensionGrid, Run, VaryingDimension};

/// Why a dimension cannot be made.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The pattern is empty, has an edge of 0, or adds up to more than `u64` holds.
    #[error("a pattern needs edges that are at least 1 and add up to less than 2^64")]
    Pattern,
    /// There is no such day.
    #[error("{year:04}-{month:02}-{day:02} is not a date")]
    #[allow(missing_docs)]
    Date { year: i32, month: u8, day: u8 },
}

/// A pattern of edges, repeated without end. A look-up is O(log pattern).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TiledDimension {
    pattern: VaryingDimension,
    /// The chunks and the indices in one period.
    chunks: u64,
    period: u64,
    /// How much of the first chunk lies before index 0.
    skipped: u64,
}

impl TiledDimension {
    /// Repeats `pattern`.
    pub fn new(pattern: impl IntoIterator<Item = u64>) -> Result<Self, Error> {
        let pattern = VaryingDimension::new(pattern).map_err(|_| Error::Pattern)?;
        let period = pattern.end().filter(|&period| period > 0).ok_or(Error::Pattern)?;
        Ok(Self { chunks: pattern.chunk_count(period), pattern, period, skipped: 0 })
    }

    /// Makes every edge `factor` times as long: 24 turns a calendar of days into one of hours.
    pub fn scaled(&self, factor: u64) -> Result<Self, Error> {
        self.period.checked_mul(factor).ok_or(Error::Pattern)?;
        let scaled =
            Self::new((0..self.chunks).map(|chunk| self.pattern.chunk_size(chunk) * factor))?;
        Ok(Self { skipped: self.skipped * factor, ..scaled })
    }
}

impl DimensionGrid for TiledDimension {
    fn chunk_start(&self, chunk: u64) -> u64 {
        let periods = u128::from(chunk / self.chunks) * u128::from(self.period);
        let start = periods + u128::from(self.pattern.chunk_start(chunk % self.chunks));
        start.saturating_sub(self.skipped.into()).try_into().unwrap_or(u64::MAX)
    }

    fn chunk_at(&self, index: u64) -> u64 {
        let (index, period) =
            (u128::from(index) + u128::from(self.skipped), u128::from(self.period));
        (index / period) as u64 * self.chunks + self.pattern.chunk_at((index % period) as u64)
    }

    /// A pattern of equal edges is then stored as a regular grid.
    fn run_at(&self, chunk: u64) -> Run {
        let is_regular = self.skipped == 0 && self.pattern.run_at(0).count == self.chunks;
        Run { size: self.chunk_size(chunk), count: if is_regular { u64::MAX } else { 1 } }
    }
}
