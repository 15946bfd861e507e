//! Checks a selection against an array and turns it into a part.

use std::sync::Arc;

use smallvec::SmallVec;
use zarr_grid::{ChunkGrid, Coordinates};

use crate::part::{Axis, Form, Indices, PointTable};
use crate::selection::Kind;
use crate::{Error, Index, Part, Result, Selection};

/// A selection that is known to fit an array.
#[derive(Debug, Clone)]
pub struct Resolved {
    shape: Coordinates,
    /// Its strides are 0 until the buffer is known.
    pub(crate) part: Part,
}

impl Resolved {
    /// The shape of the result.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// The same elements, with the result running backwards along its `axis`.
    pub fn reversed(mut self, axis: usize) -> Self {
        let Some(last) = self.shape.get(axis).and_then(|length| length.checked_sub(1)) else {
            return self;
        };
        match &mut self.part.form {
            Form::Product(axes) => {
                for kept in axes.iter_mut().filter(|kept| kept.result_axis == Some(axis as u32)) {
                    kept.indices.reverse(last);
                }
            }
            Form::Points { table, .. } => {
                let points = (0..=last as usize).rev().flat_map(|at| table.point(at));
                let coordinates = points.copied().collect();
                *table = Arc::new(PointTable {
                    rank: table.rank,
                    coordinates,
                    places: table.places.clone(),
                });
            }
            Form::Union(_) => {}
        }
        self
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
    ///
    /// ```
    /// use zarr_grid::{ChunkGrid, Edges};
    /// use zarr_index::s;
    ///
    /// // Three elements into the second column of a buffer that is four wide.
    /// let grid = ChunkGrid::from_edges(&[10], &[Edges::Fixed(10)])?;
    /// let part = s![5..8].resolve(&grid)?.into_strided_part(1, &[4]);
    /// let mut moves = Vec::new();
    /// part.for_each_rows(&[10], &mut |rows| moves.extend(rows.elements()));
    /// assert_eq!(moves, [(5, 1), (6, 5), (7, 9)]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn into_strided_part(mut self, start: usize, strides: &[usize]) -> Part {
        self.part.start.place = start;
        let mut strides = strides.iter().copied();
        match &mut self.part.form {
            Form::Product(axes) => {
                let kept = axes.iter_mut().filter(|axis| axis.result_axis.is_some());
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
        self.resolve_in(grid.shape(), Some(grid))
    }

    /// Whether it counts [blocks](Self::blocks), and so means nothing without a grid.
    pub fn counts_blocks(&self) -> bool {
        matches!(self.0, Kind::Blocks(_))
    }

    pub(crate) fn resolve_in(&self, shape: &[u64], grid: Option<&ChunkGrid>) -> Result<Resolved> {
        match &self.0 {
            Kind::Axes(indices) => product(indices, shape.len(), |axis, index| {
                Ok((along_axis(index, axis, shape[axis])?, !matches!(index, Index::At(_))))
            }),
            Kind::Blocks(inner) => match (&inner.0, grid) {
                (Kind::Axes(indices), Some(grid)) => {
                    product(indices, shape.len(), |axis, index| {
                        Ok((blocks(index, axis, grid)?, true))
                    })
                }
                (_, None) => Err(Error::Invalid("there are no blocks to count".into())),
                _ => Err(bad_blocks()),
            },
            Kind::Points { count: 1.., rank, .. } if *rank != Some(shape.len()) => {
                Err(Error::Invalid(format!("each point needs {} coordinates", shape.len())))
            }
            Kind::Points { coordinates, count, .. } => {
                let axes = (0..shape.len()).cycle();
                let checked =
                    coordinates.iter().zip(axes).map(|(&at, axis)| position(at, axis, shape[axis]));
                Ok(points(checked.collect::<Result<_>>()?, *count, shape.len()))
            }
            Kind::Mask(mask) => masked(mask, shape),
        }
    }
}

/// `resolve` gives the indices of an axis, and whether the axis is in the result.
fn product(
    indices: &[Index],
    rank: usize,
    resolve: impl Fn(usize, &Index) -> Result<(Indices, bool)>,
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

    let mut shape = Coordinates::new();
    let mut axes = SmallVec::new();
    for (axis, index) in before.iter().chain(implied).chain(after).enumerate() {
        let (indices, is_kept) = resolve(axis, index)?;
        let result_axis = is_kept.then_some(shape.len() as u32);
        if is_kept {
            shape.push(indices.count());
        }
        axes.push(Axis { indices, stride: 0, result_axis });
    }
    Ok(Resolved { shape, part: Part::new(Form::Product(axes)) })
}

pub(crate) fn position(index: i128, axis: usize, length: u64) -> Result<u64> {
    let at = if index < 0 { index + i128::from(length) } else { index };
    match u64::try_from(at) {
        Ok(at) if at < length => Ok(at),
        _ => Err(Error::OutOfBounds { index, axis, length }),
    }
}

/// `items` are pairs of an index and its place.
pub(crate) fn listed(mut items: Vec<(u64, u64)>) -> Indices {
    items.sort_unstable();
    Indices::List { range: 0..items.len(), items: items.into(), origin: 0 }
}

fn along_axis(index: &Index, axis: usize, length: u64) -> Result<Indices> {
    match index {
        Index::At(at) => position(*at, axis, length).map(|at| Indices::span(at..at + 1)),
        Index::Ellipsis => Ok(Indices::span(0..length)),
        Index::Slice { step: 0, .. } => {
            Err(Error::Invalid(format!("the step on axis {axis} is 0")))
        }
        Index::Slice { start, stop, step } => Ok(slice(*start, *stop, *step, length)),
        Index::Through { start, last, step } => {
            // Stepping from -1 to 0, or back, would jump to the other end of the axis.
            let stop =
                Some(last.saturating_add(step.signum())).filter(|stop| (*stop < 0) == (*last < 0));
            along_axis(&Index::Slice { start: *start, stop, step: *step }, axis, length)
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
    }
}

fn true_positions(mask: &[bool]) -> impl Iterator<Item = u64> {
    (0..).zip(mask).filter_map(|(at, selected)| selected.then_some(at))
}

fn slice(start: Option<i128>, stop: Option<i128>, step: i128, length: u64) -> Indices {
    let length = i128::from(length);
    let reversed = step < 0;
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
        return Indices::span(0..0);
    }
    let step = u64::try_from(step.unsigned_abs()).unwrap_or(u64::MAX);
    let count = (span as u64).div_ceil(step);
    let place = if reversed { count - 1 } else { 0 };
    Indices::Slice { start: start as u64 - place * step, step, count, place, reversed }
}

fn blocks(index: &Index, axis: usize, grid: &ChunkGrid) -> Result<Indices> {
    let dimension = &grid.dimensions()[axis];
    let length = grid.shape()[axis];
    match along_axis(index, axis, dimension.chunk_count(length))? {
        Indices::Slice { start, step: 1, count, reversed: false, .. } => Ok(Indices::span(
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
    let part = Part::new(Form::Points { table, range: 0..count, stride: 0 });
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
            *at = rest % length;
            rest /= length;
        }
    }
    Ok(points(coordinates, count, shape.len()))
}
