//! The `chunk_grid` field.

use crate::fields::{self, named_json};
use crate::{CodecSpec, Error, Json, Result};

/// `count` chunks in a row that all have the edge length `size`.
///
/// ```
/// use zarr_meta::Run;
///
/// let runs = Run::merge([31, 31, 30].map(|size| Run { size, count: 1 }));
/// assert_eq!(runs, [Run { size: 31, count: 2 }, Run { size: 30, count: 1 }]);
/// assert_eq!(Run::total(&runs)?, 92);
/// # Ok::<(), zarr_meta::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Run {
    pub size: u64,
    pub count: u64,
}

impl Run {
    /// Joins neighbours of equal size.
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
    pub fn total(runs: &[Run]) -> Result<u64> {
        let mut total: u64 = 0;
        for run in runs {
            if run.size == 0 || run.count == 0 {
                return Err(Error::invalid("edge lengths and run lengths must be at least 1"));
            }
            let sum = run.size.checked_mul(run.count).and_then(|span| total.checked_add(span));
            total = sum.ok_or_else(|| Error::invalid("the edges add up to more than 2^64-1"))?;
        }
        Ok(total)
    }

    /// Reads a size, or a size and a count.
    fn from_json(json: Json) -> Result<Self> {
        if json.as_array().is_none() {
            return Ok(Self { size: edge(json)?, count: 1 });
        }
        let [size, count] = fields::pair(json, "[size, count]")?;
        Ok(Self { size: edge(size)?, count: fields::unsigned(count)? })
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
    /// These lengths, as one fixed length if only the last is shorter.
    ///
    /// ```
    /// use zarr_meta::Edges;
    ///
    /// assert_eq!(Edges::of_runs(Edges::Fixed(10).runs_within(25)), Edges::Fixed(10));
    /// ```
    pub fn of_runs(runs: impl IntoIterator<Item = Run>) -> Self {
        let runs = Run::merge(runs);
        match runs[..] {
            [] => Self::Fixed(1),
            [all] => Self::Fixed(all.size),
            [most, Run { size, count: 1 }] if size < most.size => Self::Fixed(most.size),
            _ => Self::Runs(runs),
        }
    }

    /// The lengths of the chunks within `extent`, of which the last may be cut short.
    pub fn runs_within(&self, extent: u64) -> Vec<Run> {
        let runs = match self {
            Self::Fixed(size) => &[Run { size: *size, count: u64::MAX }][..],
            Self::Runs(runs) => runs,
        };
        let mut within = Vec::new();
        let mut left = extent;
        for run in runs {
            let count = run.count.min(left.checked_div(run.size).unwrap_or(0));
            within.extend((count > 0).then_some(Run { count, ..*run }));
            left -= count * run.size;
            if count < run.count {
                within.extend((left > 0).then_some(Run { size: left, count: 1 }));
                break;
            }
        }
        within
    }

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
            return edge(json).map(Self::Fixed);
        }
        let runs = fields::list(json, Run::from_json)?;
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

/// zarr-python has written `true` for 1 and `false` for 0.
fn edge(json: Json) -> Result<u64> {
    json.as_bool().map_or_else(|| fields::unsigned(json), |flag| Ok(flag.into()))
}

/// How an array is cut into chunks.
///
/// ```
/// use zarr_meta::{Edges, GridMetadata, Run};
///
/// let listed = Edges::Runs(vec![Run { size: 31, count: 1 }, Run { size: 28, count: 1 }]);
/// assert!(GridMetadata::new(vec![listed, Edges::Fixed(100)]).is_rectilinear());
/// ```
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

    /// Reads a list of chunk lengths, and says whether it needed one of zarr-python's repairs. A
    /// length of 0, under which nothing can have been stored, is the `least` that its axis can have.
    /// zarr 3.2 put lists of edges among the lengths.
    pub(crate) fn from_chunk_shape(json: Json, least: &[Json]) -> Result<(Self, bool)> {
        let mut grid = Self::new(fields::list(fields::bracketed(json), Edges::from_json)?);
        let mut is_repaired = grid.is_rectilinear();
        for (axis, edges) in grid.axes.iter_mut().enumerate() {
            if *edges == Edges::Fixed(0) {
                *edges = Edges::Fixed(least.get(axis).and_then(Json::to_int).unwrap_or(1));
                is_repaired = true;
            }
        }
        Ok((grid, is_repaired))
    }

    /// Also says whether the grid needed repair.
    pub(crate) fn from_v3(json: Json, codecs: &[CodecSpec]) -> Result<(Self, bool)> {
        let (name, mut settings) = fields::named(json)?;
        let grid = match name.as_str() {
            "regular" => {
                let inner_chunks =
                    codecs.iter().find_map(|codec| codec.get("chunk_shape")?.as_array());
                settings.required("chunk_shape", |json| {
                    Self::from_chunk_shape(json, inner_chunks.unwrap_or_default())
                })?
            }
            "rectilinear" => {
                settings.constant("kind", "inline")?;
                let axes = settings
                    .required("chunk_shapes", |json| fields::list(json, Edges::from_json))?;
                let named_rectilinear = axes.iter().all(|edges| matches!(edges, Edges::Fixed(_)));
                (Self { axes, named_rectilinear }, false)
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
            let problem =
                format!("it has {} axes and the shape has {}", self.axes.len(), shape.len());
            return Err(Error::invalid(problem));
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
