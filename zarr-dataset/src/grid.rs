//! The chunks and shards of one variable, and what a selection and a layout make of them.

use zarr_array::grid::{Axis, Edges, stored_edges};
use zarr_array::meta::Encoding;
use zarr_array::{Array, ArrayBuilder, VaryingDimension};

use crate::layout::by_name;
use crate::periods::Period;
use crate::{Cut, Error, Layout, Length, Result, Variable};

/// Gives the edges of the months or years along a dimension.
pub(crate) type Periods<'a> = &'a dyn Fn(&str, Period) -> Result<Axis>;

/// How many edges of a calendar are looked at to find a chunk length that divides all of them.
const TYPICAL_EDGES: u64 = 60;

#[derive(Debug, Clone)]
pub(crate) struct Grid {
    shape: Vec<u64>,
    dimensions: Vec<Option<String>>,
    chunks: Vec<Axis>,
    shards: Option<Vec<Axis>>,
    change: Change,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Change {
    None,
    /// Only the lengths differ, so the settings of the shards stay.
    Lengths,
    All,
}

impl Grid {
    pub fn uncut(shape: &[u64], dimensions: &[Option<String>]) -> Self {
        let chunks = shape.iter().map(|&length| length.max(1).into()).collect();
        let mut dimensions = dimensions.to_vec();
        dimensions.resize(shape.len(), None);
        Self { shape: shape.to_vec(), dimensions, chunks, shards: None, change: Change::None }
    }

    pub fn of(variable: &Variable) -> Result<Self> {
        let array = variable.array();
        let mut grid = Self::uncut(array.shape(), variable.dimensions());
        let axes = |edges: &[Edges]| -> Result<Vec<Axis>> {
            edges.iter().enumerate().map(|(axis, edges)| axis_of(array, axis, edges)).collect()
        };
        grid.chunks = axes(&array.chunk_shape())?;
        grid.shards = array.shard_shapes().first().map(|edges| axes(edges)).transpose()?;
        Ok(grid)
    }

    /// The grid for a part of `array` that has `shape`. No chunk is longer than its axis, and months
    /// begin where the part's do.
    pub fn cut_to(mut self, array: &Array, shape: &[u64], periods: Periods) -> Result<Self> {
        let whole = std::mem::replace(&mut self.shape, shape.to_vec());
        if !has_plain_shards(array) {
            return Ok(self);
        }
        for axis in (0..shape.len()).filter(|&axis| shape[axis] != whole[axis]) {
            let name = self.dimensions[axis].as_deref().unwrap_or_default();
            let shorten = |old: &Axis| shortened(old, shape[axis], |period| periods(name, period));
            self.chunks[axis] = shorten(&self.chunks[axis])?;
            if let Some(shards) = &mut self.shards {
                shards[axis] = holding(&shorten(&shards[axis])?, &self.chunks[axis], shape[axis])?;
            }
            self.change = Change::Lengths;
        }
        Ok(self)
    }

    /// This grid, for an array that will have `shape`.
    pub fn at(self, shape: &[u64]) -> Self {
        Self { shape: shape.to_vec(), ..self }
    }

    /// This grid, with the lengths that `layout` gives by name.
    pub fn with(mut self, layout: &Layout, periods: Periods) -> Result<Self> {
        let chunks = self.wanted(&layout.chunks, periods)?;
        let shards = self.wanted(&layout.shards, periods)?;
        if chunks.iter().chain(&shards).all(Option::is_none) {
            return Ok(self);
        }
        self.change = Change::All;
        let old_shards = self.shards.take();
        for (own, wanted) in self.chunks.iter_mut().zip(&chunks) {
            *own = wanted.as_ref().map_or_else(|| own.clone(), |(axis, _)| axis.clone());
        }
        if shards.iter().all(Option::is_none) {
            return Ok(self);
        }
        let mut objects = Vec::new();
        for (axis, wanted) in shards.into_iter().enumerate() {
            let length = self.shape[axis];
            let is_chunk_given = chunks[axis].is_some();
            let kept = old_shards.as_ref().unwrap_or(&self.chunks)[axis].clone();
            let (shard, is_exact) = wanted.unwrap_or((kept, false));
            let chunk = &mut self.chunks[axis];
            if !is_chunk_given && (is_exact || matches!(chunk, Axis::Varying(_))) {
                *chunk =
                    largest_divisor(common_factor(&shard, length)?, longest(chunk, length)?).into();
            }
            objects.push(if is_exact { shard } else { holding(&shard, chunk, length)? });
        }
        self.shards = Some(objects);
        Ok(self)
    }

    /// For each axis that `cut` names: its edges, and whether they must be exactly those.
    fn wanted(&self, cut: &Option<Cut>, periods: Periods) -> Result<Vec<Option<(Axis, bool)>>> {
        let along = |(name, &length): (&Option<String>, &u64)| {
            let given = by_name(cut).iter().find(|(given, _)| Some(given) == name.as_ref());
            let Some((name, given)) = given else { return Ok(None) };
            Ok(Some(match (given, given.period()) {
                (Length::Edges(axis), _) => (axis.clone(), true),
                (_, Some(period)) => (periods(name, period)?, true),
                _ => (length.max(1).into(), false),
            }))
        };
        self.dimensions.iter().zip(&self.shape).map(along).collect()
    }

    pub fn apply(&self, builder: ArrayBuilder) -> ArrayBuilder {
        let builder = match self.change {
            Change::None => return builder,
            Change::Lengths => builder,
            Change::All => builder.without_grid(),
        };
        let builder = builder.chunk_axes(self.chunks.clone());
        match &self.shards {
            Some(shards) => builder.shard_axes(shards.clone()),
            None => builder,
        }
    }
}

/// Whether there are none, or one level with no other codec around it.
fn has_plain_shards(array: &Array) -> bool {
    match (array.shard_shapes().len(), &array.metadata().encoding) {
        (0, _) => true,
        (levels, Encoding::V3 { codecs }) => levels == 1 && codecs.len() == 1,
        _ => false,
    }
}

fn axis_of(array: &Array, axis: usize, edges: &Edges) -> Result<Axis> {
    match (edges, array.remembered_dimension(axis)) {
        (Edges::Fixed(length), _) => Ok(Axis::Fixed(*length)),
        (_, Ok(Some(dimension))) => Ok(Axis::Varying(dimension)),
        (Edges::Runs(runs), _) => {
            Ok(VaryingDimension::from_runs(runs).map_err(Error::invalid)?.into())
        }
    }
}

fn shortened(old: &Axis, length: u64, periods: impl Fn(Period) -> Result<Axis>) -> Result<Axis> {
    if let Axis::Varying(dimension) = old
        && let Some(period) = dimension.spec().and_then(|spec| Period::of_dimension(&spec.name))
        && let Ok(calendar) = periods(period)
    {
        return Ok(calendar);
    }
    Ok(longest(old, length)?.min(length.max(1)).into())
}

/// The lengths that the pieces have on an axis of `length`, and will have if it grows.
fn sizes(axis: &Axis, length: u64) -> Result<Vec<u64>> {
    let dimension = match axis {
        Axis::Varying(dimension) => dimension,
        Axis::Fixed(size) => return Ok(vec![*size]),
        _ => return Err(Error::invalid("this kind of axis is not known")),
    };
    let reach = dimension.end().unwrap_or_else(|| dimension.chunk_start(TYPICAL_EDGES).max(length));
    Ok(stored_edges(&**dimension, reach).map_err(Error::invalid)?.sizes().collect())
}

fn longest(axis: &Axis, length: u64) -> Result<u64> {
    Ok(sizes(axis, length)?.into_iter().max().unwrap_or(1))
}

fn common_factor(axis: &Axis, length: u64) -> Result<u64> {
    fn gcd(a: u64, b: u64) -> u64 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    Ok(sizes(axis, length)?.into_iter().fold(0, gcd).max(1))
}

/// The search is cut short for a huge `whole` with no such divisor near `most`.
fn largest_divisor(whole: u64, most: u64) -> u64 {
    let mut counts = (whole.div_ceil(most.max(1))..=whole).take(1 << 20);
    counts.find(|count| whole.is_multiple_of(*count)).map_or(1, |count| whole / count)
}

/// `shard`, or else a fixed length close to it that holds whole chunks.
fn holding(shard: &Axis, chunk: &Axis, length: u64) -> Result<Axis> {
    let Axis::Fixed(chunk) = *chunk else { return Ok(shard.clone()) };
    if common_factor(shard, length)?.is_multiple_of(chunk) {
        return Ok(shard.clone());
    }
    Ok(longest(shard, length)?.checked_next_multiple_of(chunk).unwrap_or(chunk).into())
}
