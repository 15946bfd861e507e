//! Checks a selection against an array and turns it into a part.

use std::sync::Arc;

use smallvec::SmallVec;
use zarr_grid::{ChunkGrid, Coordinates};

use crate::part::{Axis, Form, Picks, PointTable};
use crate::selection::Kind;
use crate::{Error, Index, Part, Result, Selection};

/// A selection that is known to fit an array.
#[derive(Debug, Clone)]
pub struct Resolved {
    shape: Coordinates,
    /// Axes that are in the result have a stride of 1 for now, and the others 0.
    pub(crate) part: Part,
}

impl Resolved {
    /// The shape of the result.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// The part for a buffer that holds the result in C order.
    pub fn into_part(self) -> Part {
        let mut strides: SmallVec<[usize; 6]> = smallvec::smallvec![1; self.shape.len()];
        for axis in (1..strides.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(self.shape[axis] as usize);
        }
        self.into_strided_part(0, &strides)
    }

    /// The part for a result that begins at `start` in its buffer and has these strides, all
    /// counted in elements. A stride of 0 repeats the same values along its axis.
    pub fn into_strided_part(mut self, start: usize, strides: &[usize]) -> Part {
        self.part.start.place = start;
        let mut strides = strides.iter().copied();
        match &mut self.part.form {
            Form::Product(axes) => {
                let kept = axes.iter_mut().filter(|axis| axis.stride == 1);
                kept.for_each(|axis| axis.stride = strides.next().unwrap_or(0));
            }
            Form::Points { stride, .. } => *stride = strides.next().unwrap_or(0),
            Form::Union(_) => {}
        }
        self.part
    }
}

impl Selection {
    /// Checks the selection against the grid's shape.
    pub fn resolve(&self, grid: &ChunkGrid) -> Result<Resolved> {
        let shape = grid.shape();
        match &self.0 {
            Kind::Axes(indices) => product(indices, shape.len(), |axis, index| {
                Ok((picks(index, axis, shape[axis])?, !matches!(index, Index::At(_))))
            }),
            Kind::Blocks(inner) => match &inner.0 {
                Kind::Axes(indices) => product(indices, shape.len(), |axis, index| {
                    Ok((blocks(index, axis, grid)?, true))
                }),
                _ => Err(bad_blocks()),
            },
            Kind::Points { coordinates, count, rank } => {
                if *count > 0 && *rank != Some(shape.len()) {
                    return Err(Error::Invalid(format!(
                        "each point needs {} coordinates",
                        shape.len()
                    )));
                }
                let axes = (0..shape.len()).cycle();
                let checked =
                    coordinates.iter().zip(axes).map(|(&at, axis)| position(at, axis, shape[axis]));
                Ok(points(checked.collect::<Result<_>>()?, *count, shape.len()))
            }
            Kind::Mask(mask) => masked(mask, shape),
        }
    }
}

/// `resolve` gives the picks of an axis, and whether the axis is in the result.
fn product(
    indices: &[Index],
    rank: usize,
    resolve: impl Fn(usize, &Index) -> Result<(Picks, bool)>,
) -> Result<Resolved> {
    let (before, after) = match indices.iter().position(|index| *index == Index::Ellipsis) {
        Some(at) => (&indices[..at], &indices[at + 1..]),
        None => (indices, &[][..]),
    };
    if after.contains(&Index::Ellipsis) {
        return Err(Error::Invalid("`...` can stand only once".into()));
    }
    let given = before.len() + after.len();
    let implied = rank.checked_sub(given).ok_or_else(|| {
        Error::Invalid(format!("there are {given} indices and the array has {rank} axes"))
    })?;
    let implied = std::iter::repeat_n(&Index::Ellipsis, implied);

    let (mut shape, mut axes) = (Coordinates::new(), SmallVec::new());
    for (axis, index) in before.iter().chain(implied).chain(after).enumerate() {
        let (picks, kept) = resolve(axis, index)?;
        shape.extend(kept.then(|| picks.count()));
        axes.push(Axis { picks, stride: kept.into() });
    }
    Ok(Resolved { shape, part: Part::new(Form::Product(axes)) })
}

fn position(index: i128, axis: usize, length: u64) -> Result<u64> {
    let at = if index < 0 { index + i128::from(length) } else { index };
    u64::try_from(at).ok().filter(|&at| at < length).ok_or(Error::OutOfBounds {
        index,
        axis,
        length,
    })
}

fn picks(index: &Index, axis: usize, length: u64) -> Result<Picks> {
    let listed = |mut items: Vec<(u64, u64)>| {
        items.sort_unstable();
        Picks::List { range: 0..items.len(), items: items.into(), origin: 0 }
    };
    match index {
        Index::At(at) => position(*at, axis, length).map(|at| Picks::span(at..at + 1)),
        Index::Ellipsis => Ok(Picks::span(0..length)),
        Index::Slice { step: 0, .. } => {
            Err(Error::Invalid(format!("the step on axis {axis} is 0")))
        }
        Index::Slice { start, stop, step } => Ok(slice(*start, *stop, *step, length)),
        Index::Through { start, last, step } => {
            // Stepping from -1 to 0, or back, would jump to the other end of the axis.
            let stop =
                Some(last.saturating_add(step.signum())).filter(|stop| (*stop < 0) == (*last < 0));
            picks(&Index::Slice { start: *start, stop, step: *step }, axis, length)
        }
        Index::List(list) => {
            let items =
                list.iter().zip(0..).map(|(&at, place)| Ok((position(at, axis, length)?, place)));
            items.collect::<Result<_>>().map(listed)
        }
        Index::Mask(mask) if mask.len() as u64 == length => {
            Ok(listed(true_positions(mask).zip(0..).collect()))
        }
        Index::Mask(mask) => Err(Error::Invalid(format!(
            "the mask on axis {axis} has {} entries and the axis has {length}",
            mask.len()
        ))),
        Index::BadStep => Err(Error::Invalid(format!("axis {axis} has a step but no range"))),
    }
}

fn true_positions(mask: &[bool]) -> impl Iterator<Item = u64> {
    (0..).zip(mask).filter_map(|(at, selected)| selected.then_some(at))
}

fn slice(start: Option<i128>, stop: Option<i128>, step: i128, length: u64) -> Picks {
    let (length, reversed) = (i128::from(length), step < 0);
    let (lowest, highest) = if reversed { (-1, length - 1) } else { (0, length) };
    let clip = |at: i128| (if at < 0 { at + length } else { at }).clamp(lowest, highest);
    let (start, span) = if reversed {
        let start = start.map_or(highest, clip);
        (start, start - stop.map_or(lowest, clip))
    } else {
        let start = start.map_or(lowest, clip);
        (start, stop.map_or(highest, clip) - start)
    };
    if span <= 0 {
        return Picks::span(0..0);
    }
    let step = u64::try_from(step.unsigned_abs()).unwrap_or(u64::MAX);
    let count = (span as u64).div_ceil(step);
    let place = if reversed { count - 1 } else { 0 };
    Picks::Slice { start: start as u64 - place * step, step, count, place, reversed }
}

fn blocks(index: &Index, axis: usize, grid: &ChunkGrid) -> Result<Picks> {
    let (dimension, length) = (&grid.dimensions()[axis], grid.shape()[axis]);
    match picks(index, axis, dimension.chunk_count(length))? {
        Picks::Slice { start, step: 1, count, reversed: false, .. } => Ok(Picks::span(
            dimension.chunk_start(start)..dimension.chunk_start(start + count).min(length),
        )),
        _ => Err(bad_blocks()),
    }
}

fn bad_blocks() -> Error {
    Error::Invalid("blocks are selected with integers and ranges of step 1".into())
}

fn points(coordinates: Vec<u64>, count: usize, rank: usize) -> Resolved {
    let table = Arc::new(PointTable { rank, coordinates, places: (0..count).collect() });
    let part = Part::new(Form::Points { table, range: 0..count, stride: 1 });
    Resolved { shape: smallvec::smallvec![count as u64], part }
}

fn masked(mask: &[bool], shape: &[u64]) -> Result<Resolved> {
    if shape.iter().fold(1, |size: u64, &length| size.saturating_mul(length)) != mask.len() as u64 {
        let entries = mask.len();
        return Err(Error::Invalid(format!(
            "a mask of {entries} entries does not fit the shape {shape:?}"
        )));
    }
    let count = true_positions(mask).count();
    let mut coordinates = vec![0; count * shape.len()];
    for (point, mut rest) in coordinates.chunks_mut(shape.len().max(1)).zip(true_positions(mask)) {
        for (at, length) in point.iter_mut().zip(shape).rev() {
            (*at, rest) = (rest % length, rest / length);
        }
    }
    Ok(points(coordinates, count, shape.len()))
}
