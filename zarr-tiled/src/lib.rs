//! Chunk edges that repeat for ever: any pattern, or the months and years of a calendar.
//!
//! This crate uses only the public API of `zarr-grid`, and so is a model for a dimension of your own.
//!
//! ```
//! use zarr_grid::DimensionGrid;
//! use zarr_tiled::{Calendar, TiledDimension};
//!
//! let months = TiledDimension::months(2024, 1, 1)?;
//! assert_eq!(months.chunk_size(1), 29);
//! assert_eq!(months.chunk_at(366), 12);
//! assert_eq!(Calendar::NoLeap.months(2024, 1, 1)?.chunk_size(1), 28);
//! # Ok::<(), zarr_tiled::Error>(())
//! ```
//!
//! An array remembers these dimensions. Their [`registry`] is `zarr-array`'s default, so it goes on
//! growing by them after it is opened again.

mod calendar;
mod spec;
mod text;

use zarr_grid::{DimensionGrid, DimensionSpec, Run, VaryingDimension};

pub use crate::calendar::Calendar;
use crate::calendar::TimeAxis;
pub use crate::spec::registry;

/// Why a dimension cannot be made.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The pattern is empty, has an edge of 0, or adds up to more than `u64` holds.
    #[error("a pattern needs edges that are at least 1 and add up to less than 2^64")]
    Pattern,
    /// The calendar has no such day.
    #[error("{year:04}-{month:02}-{day:02} is not a date")]
    #[allow(missing_docs)]
    Date { year: i32, month: u8, day: u8 },
    /// Some text or a stored setting is not what it should be.
    #[error("{found} is not {expected}")]
    #[non_exhaustive]
    #[allow(missing_docs)]
    Syntax { found: String, expected: &'static str },
}

/// A pattern of edges, repeated without end. A look-up is O(log pattern).
///
/// A calendar also parses from `UNIT:DATE`, where `xSTEPS` and `@CALENDAR` may follow:
///
/// ```
/// use zarr_tiled::{Calendar, TiledDimension};
///
/// let hourly: TiledDimension = "years:1850-01-01x24@noleap".parse()?;
/// assert_eq!(hourly, Calendar::NoLeap.years(1850, 1, 1)?.scaled(24)?);
/// # Ok::<(), zarr_tiled::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TiledDimension {
    /// The edges that come once, before the pattern, such as the rest of the first month.
    lead: Stretch,
    pattern: Stretch,
    /// What the edges were made from, if they are a calendar's.
    time_axis: Option<TimeAxis>,
    /// How much the first edge has been shortened.
    skipped: u64,
}

impl TiledDimension {
    /// Repeats `pattern`.
    pub fn new(pattern: impl IntoIterator<Item = u64>) -> Result<Self, Error> {
        Self::repeating(Stretch::of_edges(pattern)?)
    }

    /// One chunk for each month of the proleptic Gregorian calendar. See [`Calendar::months`].
    pub fn months(year: i32, month: u8, day: u8) -> Result<Self, Error> {
        Calendar::ProlepticGregorian.months(year, month, day)
    }

    /// One chunk for each year of the proleptic Gregorian calendar. See [`Calendar::years`].
    pub fn years(year: i32, month: u8, day: u8) -> Result<Self, Error> {
        Calendar::ProlepticGregorian.years(year, month, day)
    }

    /// Makes every edge `factor` times as long: 24 turns a calendar of days into one of hours.
    pub fn scaled(&self, factor: u64) -> Result<Self, Error> {
        let mut scaled = Self {
            lead: self.lead.scaled(factor)?,
            pattern: self.pattern.scaled(factor)?,
            time_axis: self.time_axis,
            skipped: self.skipped.checked_mul(factor).ok_or(Error::Pattern)?,
        };
        if let Some(time_axis) = &mut scaled.time_axis {
            // No larger than an edge, and those have just been found to fit.
            time_axis.steps_per_day *= factor;
        }
        Ok(scaled)
    }

    /// The same edges on an axis that begins `steps` later, such as at 06:00. That must leave
    /// something of the first edge.
    pub fn skipping(mut self, steps: u64) -> Result<Self, Error> {
        if steps == 0 {
            return Ok(self);
        }
        let first = if self.lead.chunks == 0 { &self.pattern } else { &self.lead };
        let mut runs = Vec::from_iter(first.edges.runs());
        let size = runs[0].size.checked_sub(steps).ok_or(Error::Pattern)?;
        runs[0].count -= 1;
        runs.retain(|run| run.count > 0);
        self.lead = Stretch::of_runs([Run { size, count: 1 }].into_iter().chain(runs))?;
        self.skipped = self.skipped.checked_add(steps).ok_or(Error::Pattern)?;
        Ok(self)
    }

    fn repeating(pattern: Stretch) -> Result<Self, Error> {
        if pattern.length == 0 {
            return Err(Error::Pattern);
        }
        Ok(Self { lead: Stretch::of_edges([])?, pattern, time_axis: None, skipped: 0 })
    }
}

impl DimensionGrid for TiledDimension {
    fn chunk_start(&self, chunk: u64) -> u64 {
        let Self { lead, pattern, .. } = self;
        let Some(chunk) = chunk.checked_sub(lead.chunks) else {
            return lead.edges.chunk_start(chunk);
        };
        let periods = (chunk / pattern.chunks).saturating_mul(pattern.length);
        let within = pattern.edges.chunk_start(chunk % pattern.chunks);
        lead.length.saturating_add(periods).saturating_add(within)
    }

    fn chunk_at(&self, index: u64) -> u64 {
        let Self { lead, pattern, .. } = self;
        let Some(index) = index.checked_sub(lead.length) else {
            return lead.edges.chunk_at(index);
        };
        let periods = index / pattern.length * pattern.chunks;
        lead.chunks + periods + pattern.edges.chunk_at(index % pattern.length)
    }

    fn run_at(&self, chunk: u64) -> Run {
        let Self { lead, pattern, .. } = self;
        let Some(chunk) = chunk.checked_sub(lead.chunks) else {
            return lead.edges.run_at(chunk);
        };
        let run = pattern.edges.run_at(chunk % pattern.chunks);
        // Equal edges go on for ever, and with no lead they are stored as a regular grid.
        let is_uniform = pattern.edges.run_at(0).count == pattern.chunks;
        if is_uniform { Run { count: u64::MAX, ..run } } else { run }
    }

    fn spec(&self) -> Option<DimensionSpec> {
        let spec = match &self.time_axis {
            Some(time_axis) => spec::of_time_axis(time_axis),
            None => spec::of_pattern(&self.pattern),
        };
        Some(if self.skipped == 0 { spec } else { spec.with(spec::SKIPPED, self.skipped) })
    }
}

/// A list of edges, with its totals.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Stretch {
    edges: VaryingDimension,
    chunks: u64,
    length: u64,
}

impl Stretch {
    fn of_edges(edges: impl IntoIterator<Item = u64>) -> Result<Self, Error> {
        Self::of_runs(edges.into_iter().map(|size| Run { size, count: 1 }))
    }

    fn of_runs(runs: impl IntoIterator<Item = Run>) -> Result<Self, Error> {
        let edges = VaryingDimension::from_runs(&Run::merge(runs)).map_err(|_| Error::Pattern)?;
        let length = edges.end().ok_or(Error::Pattern)?;
        Ok(Self { chunks: edges.chunk_count(length), edges, length })
    }

    fn scaled(&self, factor: u64) -> Result<Self, Error> {
        self.length.checked_mul(factor).ok_or(Error::Pattern)?;
        Self::of_runs(self.edges.runs().map(|run| Run { size: run.size * factor, ..run }))
    }
}
