//! The `chunk_grid` field.

use crate::fields::{self, named_json};
use crate::{Error, Json, Result};

/// `count` chunks in a row that all have the edge length `size`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Run {
    pub size: u64,
    pub count: u64,
}

impl Run {
    /// Joins neighbours of equal size.
    #[doc(hidden)]
    pub fn merge(runs: impl IntoIterator<Item = Run>) -> Vec<Run> {
        let mut merged: Vec<Run> = Vec::new();
        for run in runs {
            match merged.last_mut() {
                Some(last)
                    if last.size == run.size && last.count.checked_add(run.count).is_some() =>
                {
                    last.count += run.count;
                }
                _ => merged.push(run),
            }
        }
        merged
    }

    /// The sum of all edges. Fails on a zero, or if the sum is beyond `u64`.
    #[doc(hidden)]
    pub fn total(runs: &[Run]) -> Result<u64> {
        runs.iter().try_fold(0, |sum: u64, run| {
            if run.size == 0 || run.count == 0 {
                return Err(Error::invalid("edge lengths and run lengths must be at least 1"));
            }
            let sum = run.size.checked_mul(run.count).and_then(|span| sum.checked_add(span));
            sum.ok_or_else(|| Error::invalid("the edges add up to more than 2^64-1"))
        })
    }
}

/// The chunk edge lengths along one axis.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Edges {
    /// One length, repeated without end.
    Fixed(u64),
    /// Listed lengths. They may reach beyond the array's shape.
    Runs(Vec<Run>),
}

impl Edges {
    /// Each length that occurs, at least once.
    pub fn sizes(&self) -> impl Iterator<Item = u64> + Clone {
        let (fixed, runs) = match self {
            Self::Fixed(size) => (Some(*size), &[][..]),
            Self::Runs(runs) => (None, &runs[..]),
        };
        fixed.into_iter().chain(runs.iter().map(|run| run.size))
    }

    fn from_json(json: Json) -> Result<Self> {
        if json.as_array().is_none() {
            return fields::unsigned(json).map(Self::Fixed);
        }
        let runs = fields::list(json, |item| {
            if item.as_array().is_none() {
                return Ok(Run { size: fields::unsigned(item)?, count: 1 });
            }
            let [size, count] = fields::pair(item, "[size, count]")?;
            Ok(Run { size: fields::unsigned(size)?, count: fields::unsigned(count)? })
        })?;
        Run::total(&runs)?;
        Ok(Self::Runs(Run::merge(runs)))
    }

    pub(crate) fn to_json(&self) -> Json {
        let item = |&Run { size, count }| {
            if count == 1 { Json::from(size) } else { vec![size, count].into() }
        };
        match self {
            Self::Fixed(size) => (*size).into(),
            Self::Runs(runs) => runs.iter().map(item).collect(),
        }
    }
}

/// How an array is cut into chunks.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GridMetadata {
    /// The edges along each axis.
    pub axes: Vec<Edges>,
    /// Keeps the name `rectilinear` for a grid that was stored so with only fixed axes.
    named_rectilinear: bool,
}

impl GridMetadata {
    /// A grid that is regular if all axes are fixed, and rectilinear otherwise.
    pub fn new(axes: Vec<Edges>) -> Self {
        Self { axes, named_rectilinear: false }
    }

    /// Whether the grid is stored with the rectilinear extension.
    pub fn is_rectilinear(&self) -> bool {
        self.named_rectilinear || self.axes.iter().any(|edges| matches!(edges, Edges::Runs(_)))
    }

    /// Reads a list of chunk lengths. Some writers put 0 on an axis of length 0.
    pub(crate) fn from_chunk_shape(json: Json, shape: &[u64]) -> Result<Self> {
        let sizes = fields::list(json, fields::unsigned)?.into_iter().enumerate();
        let repaired = sizes.map(|(axis, size)| size.max((shape.get(axis) == Some(&0)).into()));
        Ok(Self::new(repaired.map(Edges::Fixed).collect()))
    }

    pub(crate) fn from_v3(json: Json, shape: &[u64]) -> Result<Self> {
        let (name, mut settings) = fields::named(json)?;
        let grid = match name.as_str() {
            "regular" => {
                settings.required("chunk_shape", |json| Self::from_chunk_shape(json, shape))?
            }
            "rectilinear" => {
                settings.constant("kind", "inline")?;
                let axes = settings
                    .required("chunk_shapes", |json| fields::list(json, Edges::from_json))?;
                let named_rectilinear = axes.iter().all(|edges| matches!(edges, Edges::Fixed(_)));
                Self { axes, named_rectilinear }
            }
            _ => return Err(Error::Unsupported { kind: "chunk grid", name }),
        };
        settings.finish()?;
        Ok(grid)
    }

    pub(crate) fn to_v3(&self) -> Json {
        let axes = self.axes.iter().map(Edges::to_json).collect();
        if self.is_rectilinear() {
            named_json("rectilinear", [("kind", "inline".into()), ("chunk_shapes", axes)])
        } else {
            named_json("regular", [("chunk_shape", axes)])
        }
    }

    pub(crate) fn validate(&self, shape: &[u64]) -> Result<()> {
        if self.is_rectilinear() && !cfg!(feature = "rectilinear") {
            return Err(Error::RectilinearDisabled);
        }
        if self.axes.len() != shape.len() {
            let (grid, array) = (self.axes.len(), shape.len());
            return Err(Error::invalid(format!("it has {grid} axes and the shape has {array}")));
        }
        for (axis, (edges, &extent)) in self.axes.iter().zip(shape).enumerate() {
            let problem = match edges {
                Edges::Fixed(0) => "the chunk length must be at least 1".to_owned(),
                Edges::Fixed(size) if extent.checked_next_multiple_of(*size).is_none() => {
                    "the last chunk ends beyond 2^64-1".to_owned()
                }
                Edges::Fixed(_) => continue,
                Edges::Runs(runs) => match Run::total(runs)? {
                    total if total >= extent => continue,
                    total => format!("the edges add up to {total}, short of the length {extent}"),
                },
            };
            return Err(Error::invalid(format!("on axis {axis} {problem}")));
        }
        Ok(())
    }
}
