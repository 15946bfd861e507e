//! The chunks and shards that a user asks for.

use zarr_array::ArrayBuilder;
use zarr_array::grid::Axis;

use crate::grid::Grid;
use crate::periods::Period;
use crate::{Dataset, Error, Result};

/// New chunks and shards. What is not given stays, except that chunks alone remove shards.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Layout {
    /// The pieces that are compressed.
    pub chunks: Option<Cut>,
    /// The stored objects, each of which holds whole chunks. A cut with no axes removes them.
    pub shards: Option<Cut>,
}

/// How arrays are cut into chunks or into shards.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Cut {
    /// The edges along each axis, for the arrays that have so many.
    ByAxis(Vec<Axis>),
    /// Lengths along some dimensions, for every variable that has one of them. Other dimensions
    /// keep theirs, as far as chunks then fit into shards.
    ByName(Vec<(String, Length)>),
}

/// The length of the chunks or shards along a dimension.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Length {
    /// All of it.
    Whole,
    /// The steps of each month, by the dimension's coordinate.
    Month,
    /// The steps of each year.
    Year,
    /// These edges.
    Edges(Axis),
}

impl Length {
    /// `None` unless `word` is `month` or `year`, or their plural.
    pub fn of_period(word: &str) -> Option<Self> {
        match word.trim().trim_end_matches('s') {
            "month" => Some(Self::Month),
            "year" => Some(Self::Year),
            _ => None,
        }
    }

    pub(crate) fn period(&self) -> Option<Period> {
        match self {
            Self::Month => Some(Period::Month),
            Self::Year => Some(Period::Year),
            _ => None,
        }
    }
}

pub(crate) fn by_axis(cut: &Option<Cut>) -> Option<&[Axis]> {
    if let Some(Cut::ByAxis(axes)) = cut { Some(axes) } else { None }
}

pub(crate) fn by_name(cut: &Option<Cut>) -> &[(String, Length)] {
    if let Some(Cut::ByName(lengths)) = cut { lengths } else { &[] }
}

impl Layout {
    /// The number of axes that the chunks or shards are given for, unless they are given by name.
    pub fn rank(&self) -> Option<usize> {
        let axes = by_axis(&self.chunks).or(by_axis(&self.shards))?;
        (!axes.is_empty()).then_some(axes.len())
    }

    /// Gives a new array of `shape` these chunks and shards. An axis that is not named is not cut. It
    /// fails if a name is not in `dimensions` or is given twice, if a length is 0, or if one needs
    /// dates that the array does not have yet.
    pub fn apply(
        &self,
        builder: ArrayBuilder,
        shape: &[u64],
        dimensions: &[Option<String>],
    ) -> Result<ArrayBuilder> {
        self.check(&Vec::from_iter(dimensions.iter().flatten().map(String::as_str)))?;
        let no_dates = |name: &str, period| Dataset::default().periods(name, &(..).into(), period);
        let grid = Grid::uncut(shape, dimensions).with(self, &no_dates)?;
        Ok(self.apply_by_axis(grid.apply(builder)))
    }

    pub(crate) fn apply_by_axis(&self, mut builder: ArrayBuilder) -> ArrayBuilder {
        if let Some(axes) = by_axis(&self.chunks) {
            builder = builder.without_grid().chunk_axes(axes.to_vec());
        }
        match by_axis(&self.shards) {
            Some([]) => builder.without_shards(),
            Some(axes) => builder.without_shards().shard_axes(axes.to_vec()),
            None => builder,
        }
    }

    /// `known` are the dimensions that there are.
    pub(crate) fn check(&self, known: &[&str]) -> Result<()> {
        for lengths in [by_name(&self.chunks), by_name(&self.shards)] {
            for (at, (name, length)) in lengths.iter().enumerate() {
                if self.rank().is_some() {
                    return Err(Error::invalid("give both chunks and shards by name, or neither"));
                }
                if !known.contains(&name.as_str()) {
                    return Err(Error::unknown("dimension", name, known.iter().copied()));
                }
                if lengths[..at].iter().any(|(other, _)| other == name) {
                    return Err(Error::Invalid(format!("{name:?} is given two lengths")));
                }
                if matches!(length, Length::Edges(Axis::Fixed(0))) {
                    return Err(Error::Invalid(format!("the length along {name:?} cannot be 0")));
                }
            }
        }
        Ok(())
    }
}
