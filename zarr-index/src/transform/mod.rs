//! Selections, transposes and new axes as one thing, which composes.

mod apply;
mod grid;

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use zarr_grid::Coordinates;
use zarr_grid::order::unravel;

use crate::part::Form;
use crate::resolve::position;
use crate::{Error, Resolved, Result, Selection};

/// As in NumPy.
const MAX_RANK: usize = 64;

/// Says for each element of a result which element of a source it is. Any chain of selections,
/// transposes and new axes is one transform.
///
/// ```
/// use zarr_index::{Transform, s};
///
/// // In NumPy: source[::-3, [7, 1]].T[0]
/// let picked = Transform::select(&[10, 8], &s![..;-3, [7, 1]])?;
/// let turned = picked.then(&Transform::transpose(picked.shape(), &[1, 0])?)?;
/// let row = turned.then(&Transform::select(turned.shape(), &s![0])?)?;
/// assert_eq!(row.shape(), [4]);
/// assert_eq!(row.source_of(&[1])[..], [6, 7]);
/// # Ok::<(), zarr_index::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transform {
    source_shape: Coordinates,
    shape: Coordinates,
    /// One for each axis of the source.
    maps: Vec<Map>,
}

/// An index of the source, as a function of the indices of the result.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Map {
    Fixed(u64),
    /// The step is 1 along an axis with fewer than two elements.
    Slice {
        axis: usize,
        start: i128,
        step: i128,
    },
    /// The indices are in C order of these axes of the result, each of which comes with its length.
    Table {
        axes: SmallVec<[(usize, u64); 2]>,
        indices: Arc<[u64]>,
    },
}

/// One of the arrays of indices in [`Transform::take`].
#[derive(Debug, Clone)]
pub struct IndexArray {
    /// The axis of the source that it indexes.
    pub axis: usize,
    /// Its own shape.
    pub shape: Vec<u64>,
    /// In C order. Negative ones count from the end.
    pub indices: Vec<i64>,
}

impl Map {
    fn whole(axis: usize) -> Self {
        Self::Slice { axis, start: 0, step: 1 }
    }

    fn at(&self, result: &[u64]) -> u64 {
        match self {
            Self::Fixed(index) => *index,
            Self::Slice { axis, start, step } => (start + step * i128::from(result[*axis])) as u64,
            Self::Table { axes, indices } => {
                indices
                    [axes.iter().fold(0, |at, &(axis, length)| at * length + result[axis]) as usize]
            }
        }
    }

    /// Those of the result on which it depends.
    fn axes(&self) -> SmallVec<[usize; 2]> {
        match self {
            Self::Fixed(_) => SmallVec::new(),
            Self::Slice { axis, .. } => smallvec![*axis],
            Self::Table { axes, .. } => axes.iter().map(|(axis, _)| *axis).collect(),
        }
    }
}

fn invalid<T>(problem: String) -> Result<T> {
    Err(Error::Invalid(problem))
}

fn count(shape: &[u64]) -> u64 {
    shape.iter().copied().fold(1, u64::saturating_mul)
}

fn with_room<T>(count: u64) -> Result<Vec<T>> {
    let mut items = Vec::new();
    let count = usize::try_from(count).map_err(|_| Error::TooManyIndices)?;
    items.try_reserve_exact(count).map_err(|_| Error::TooManyIndices)?;
    Ok(items)
}

impl Transform {
    fn new(source: &[u64], shape: Coordinates, maps: impl Iterator<Item = Map>) -> Result<Self> {
        if shape.len() > MAX_RANK {
            return invalid(format!("the result would have more than {MAX_RANK} axes"));
        }
        Ok(Self { source_shape: source.into(), shape, maps: maps.collect() })
    }

    /// What `selection` takes from a source of `shape`. It fails if that does not fit the shape, or
    /// counts [blocks](Selection::blocks).
    pub fn select(shape: &[u64], selection: &Selection) -> Result<Self> {
        Ok(Self::of(shape, &selection.resolve_in(shape, None)?))
    }

    /// The same for a selection that has been resolved against `shape`.
    pub fn of(shape: &[u64], resolved: &Resolved) -> Self {
        let table = |axis, indices: Arc<[u64]>| Map::Table {
            axes: smallvec![(axis, indices.len() as u64)],
            indices,
        };
        let maps = match &resolved.part.form {
            Form::Points { table: points, range, .. } => (0..shape.len())
                .map(|axis| table(0, range.clone().map(|at| points.point(at)[axis]).collect()))
                .collect(),
            _ => Vec::from_iter(resolved.part.axes().into_iter().flatten().map(|taken| {
                match (taken.result_axis(), taken.as_slice()) {
                    (Some(axis), None) => table(axis, taken.to_vec().into()),
                    (Some(axis), Some(slice)) => {
                        let step = if slice.count > 1 { slice.step } else { 1 };
                        Map::Slice { axis, start: slice.start.into(), step }
                    }
                    (None, slice) => Map::Fixed(slice.map_or(0, |slice| slice.start)),
                }
            })),
        };
        Self { source_shape: shape.into(), shape: resolved.shape().into(), maps }
    }

    /// Axis `n` of the result is axis `order[n]` of the source. It fails unless `order` has each
    /// axis once.
    pub fn transpose(shape: &[u64], order: &[usize]) -> Result<Self> {
        let place = |axis| order.iter().position(|&given| given == axis).map(Map::whole);
        match (0..shape.len()).map(place).collect::<Option<Vec<_>>>() {
            Some(maps) if order.len() == shape.len() => {
                Self::new(shape, order.iter().map(|&axis| shape[axis]).collect(), maps.into_iter())
            }
            _ => {
                invalid(format!("the order {order:?} must have each of {} axes once", shape.len()))
            }
        }
    }

    /// Adds an axis of length 1, which is `axis` of the result. It fails if the result has no such axis.
    pub fn new_axis(shape: &[u64], axis: usize) -> Result<Self> {
        if axis > shape.len() {
            return invalid(format!("a new axis is at most {}, and not {axis}", shape.len()));
        }
        let mut longer = Coordinates::from(shape);
        longer.insert(axis, 1);
        Self::new(
            shape,
            longer,
            (0..shape.len()).map(|at| Map::whole(at + usize::from(at >= axis))),
        )
    }

    /// Repeats the source until it has the shape `result`, and drops leading axes of length 1 that
    /// are too many, as NumPy's assignment does. It fails where that would.
    pub fn broadcast(shape: &[u64], result: &[u64]) -> Result<Self> {
        let map = |(at, &length): (usize, &u64)| match (at + result.len()).checked_sub(shape.len())
        {
            Some(axis) if result[axis] == length => Some(Map::whole(axis)),
            _ => (length == 1).then_some(Map::Fixed(0)),
        };
        match shape.iter().enumerate().map(map).collect::<Option<Vec<_>>>() {
            Some(maps) => Self::new(shape, result.into(), maps.into_iter()),
            None => invalid(format!("the shape {shape:?} does not broadcast to {result:?}")),
        }
    }

    /// NumPy's indexing by arrays. They are broadcast together, and their axes come in the result
    /// after `first` of the axes that none of them indexes.
    ///
    /// It fails if they do not broadcast, index one axis twice, or have an index that is out of bounds.
    pub fn take(shape: &[u64], arrays: &[IndexArray], first: usize) -> Result<Self> {
        let rank = arrays.iter().map(|array| array.shape.len()).max().unwrap_or(0);
        let mut paired: Coordinates = smallvec![1; rank];
        for array in arrays {
            for (all, &length) in paired.iter_mut().rev().zip(array.shape.iter().rev()) {
                if length != 1 && *all != 1 && *all != length {
                    let shapes = Vec::from_iter(arrays.iter().map(|array| &array.shape));
                    return invalid(format!(
                        "index arrays of the shapes {shapes:?} do not broadcast"
                    ));
                }
                *all = if length == 1 { *all } else { length };
            }
        }
        let array_for = |axis| arrays.iter().find(|array| array.axis == axis);
        let kept = Vec::from_iter((0..shape.len()).filter(|&axis| array_for(axis).is_none()));
        if kept.len() + arrays.len() != shape.len()
            || first > kept.len()
            || arrays.iter().any(|array| count(&array.shape) != array.indices.len() as u64)
        {
            return invalid(
                "each index array needs an axis of its own, and a shape that fits".into(),
            );
        }
        let map = |(axis, &length): (usize, &u64)| {
            let Some(array) = array_for(axis) else {
                let nth = kept.partition_point(|&other| other < axis);
                return Ok(Map::whole(if nth < first { nth } else { nth + rank }));
            };
            let own = (rank - array.shape.len()..).zip(array.shape.iter().copied());
            let axes = own.filter(|&(at, length)| length == paired[at]);
            let indices = array.indices.iter().map(|&at| position(at.into(), axis, length));
            Ok(Map::Table {
                axes: axes.map(|(at, length)| (first + at, length)).collect(),
                indices: indices.collect::<Result<_>>()?,
            })
        };
        let maps = shape.iter().enumerate().map(map).collect::<Result<Vec<_>>>()?;
        let mut result = Coordinates::from_iter(kept.iter().map(|&axis| shape[axis]));
        result.insert_from_slice(first, &paired);
        Self::new(shape, result, maps.into_iter())
    }

    /// That of the result.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// That of the source.
    pub fn source_shape(&self) -> &[u64] {
        &self.source_shape
    }

    /// Whether the result is the source itself.
    pub fn is_identity(&self) -> bool {
        self.shape == self.source_shape
            && self.maps.iter().enumerate().all(|(axis, map)| *map == Map::whole(axis))
    }

    /// The element of the source that is at these coordinates of the result.
    ///
    /// # Panics
    ///
    /// It may if they are outside the result.
    pub fn source_of(&self, result: &[u64]) -> Coordinates {
        self.maps.iter().map(|map| map.at(result)).collect()
    }

    /// The axis of the source along which `axis` of the result runs. A new axis has none, nor has
    /// one of scattered points.
    pub fn source_axis(&self, axis: usize) -> Option<usize> {
        let mut users = self.maps.iter().enumerate().filter(|(_, map)| map.axes().contains(&axis));
        let (source, map) = users.next()?;
        (users.next().is_none() && map.axes().len() == 1).then_some(source)
    }

    /// `next` of the result of this one. It fails if `next` is for another shape, or if there is
    /// no memory for the indices.
    pub fn then(&self, next: &Self) -> Result<Self> {
        if self.shape != next.source_shape {
            let [ours, theirs] = [&self.shape, &next.source_shape];
            return invalid(format!("a transform of the shape {theirs:?} cannot follow {ours:?}"));
        }
        let maps = self.maps.iter().map(|map| next.through(map)).collect::<Result<Vec<_>>>()?;
        Self::new(&self.source_shape, next.shape.clone(), maps.into_iter())
    }

    /// `map`, which is a function of our source's indices, as one of our result's.
    fn through(&self, map: &Map) -> Result<Map> {
        if let Map::Slice { axis, start, step } = *map
            && let Map::Slice { axis, start: first, step: times } = self.maps[axis]
        {
            let start = if self.shape[axis] == 0 { 0 } else { start + step * first };
            let step = if self.shape[axis] > 1 { step * times } else { 1 };
            return Ok(Map::Slice { axis, start, step });
        }
        let inputs = map.axes();
        let mut axes = Vec::from_iter(inputs.iter().flat_map(|&axis| self.maps[axis].axes()));
        axes.sort_unstable();
        axes.dedup();
        let lengths = Vec::from_iter(axes.iter().map(|&axis| self.shape[axis]));
        let mut result: Coordinates = smallvec![0; self.shape.len()];
        let mut between: Coordinates = smallvec![0; self.maps.len()];
        let mut indices = with_room(count(&lengths))?;
        indices.extend((0..count(&lengths)).map(|nth| {
            axes.iter().zip(unravel(nth, &lengths)).for_each(|(&axis, at)| result[axis] = at);
            inputs.iter().for_each(|&axis| between[axis] = self.maps[axis].at(&result));
            map.at(&between)
        }));
        if axes.is_empty() {
            return Ok(Map::Fixed(indices[0]));
        }
        Ok(Map::Table { axes: axes.into_iter().zip(lengths).collect(), indices: indices.into() })
    }
}
