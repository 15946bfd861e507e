//! Carries a part from the result of a transform to its source.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use zarr_grid::order::unravel;
use zarr_grid::{Bounds, Coordinates};

use super::{Map, Transform, count, with_room};
use crate::part::{Axis, Form, Indices, PointTable, Start};
use crate::resolve::listed;
use crate::{Part, Result};

/// Fewer elements than this are cheaper as points than as a part of their own.
const WORTH_A_PART: u64 = 16;

impl Transform {
    /// The elements of the source that `part` selects of the result, each with the same place.
    /// It fails if there is no memory for their indices.
    ///
    /// ```
    /// use zarr_index::{Part, Transform, s};
    ///
    /// let backwards = Transform::select(&[10], &s![..;-4])?;
    /// let mut moves = Vec::new();
    /// backwards.apply(&Part::whole(&[3]))?.for_each_rows(&[10], &mut |rows| moves.extend(rows.elements()));
    /// assert_eq!(moves, [(1, 2), (5, 1), (9, 0)]);
    /// # Ok::<(), zarr_index::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// It may if `part` reaches outside the result.
    pub fn apply(&self, part: &Part) -> Result<Part> {
        let form = match &part.form {
            _ if part.count() == 0 => Form::Union(Arc::new([])),
            Form::Product(axes) => return self.apply_to_product(axes, part.start),
            Form::Points { table, range, stride } => {
                let mut coordinates = with_room((range.len() * self.maps.len()) as u64)?;
                coordinates.extend(range.clone().flat_map(|at| self.source_of(table.point(at))));
                self.points(coordinates, table.places[range.clone()].into(), *stride)
            }
            Form::Union(parts) => {
                Form::Union(parts.iter().map(|part| self.apply(part)).collect::<Result<_>>()?)
            }
        };
        Ok(Part { form, start: part.start })
    }

    fn points(&self, coordinates: Vec<u64>, places: Vec<usize>, stride: usize) -> Form {
        let range = 0..places.len();
        let table = Arc::new(PointTable { rank: self.maps.len(), coordinates, places });
        Form::Points { table, range, stride }
    }

    /// An axis that moves one axis of the source alone stays an axis. The others are spelled out.
    fn apply_to_product(&self, axes: &[Axis], start: Start) -> Result<Part> {
        let varies = |axis: &usize| axes[*axis].indices.count() > 1;
        let is_alone = |axis: usize| {
            let mut users = self.maps.iter().filter(|map| map.axes().contains(&axis));
            users.next().is_some_and(|map| map.axes().into_iter().filter(varies).eq([axis]))
                && users.next().is_none()
        };
        let (kept, spelled): (Axes, Axes) = (0..axes.len()).partition(|&axis| is_alone(axis));
        let spelled = Spelled::of(axes, spelled);
        let each = count(&Spelled::of(axes, kept.clone()).counts);
        if spelled.count() > 1 && each < WORTH_A_PART {
            return self.apply_by_points(axes, start);
        }

        let mut result = Coordinates::from_iter(axes.iter().map(|axis| axis.indices.nth(0).0));
        let moved = |map: &Map| {
            let axis = map.axes().into_iter().find(|axis| kept.contains(axis))?;
            Some(axes[axis].with(map.of_indices(axis, &axes[axis].indices, &result)))
        };
        let moved = SmallVec::<[_; 4]>::from_iter(self.maps.iter().map(moved));
        let mut product = |nth| {
            let place = start.place + spelled.set(nth, &mut result);
            let along = |(map, moved): (&Map, &Option<Axis>)| {
                moved.clone().unwrap_or_else(|| {
                    let index = map.at(&result);
                    Axis { indices: Indices::span(index..index + 1), stride: 0, result_axis: None }
                })
            };
            let form = Form::Product(self.maps.iter().zip(&moved).map(along).collect());
            Part { form, start: Start { place, ..start } }
        };
        if spelled.count() == 1 {
            return Ok(product(0));
        }
        let mut parts = with_room(spelled.count())?;
        parts.extend((0..spelled.count()).map(product));
        Ok(Part { form: Form::Union(parts.into()), start })
    }

    fn apply_by_points(&self, axes: &[Axis], start: Start) -> Result<Part> {
        let all = Spelled::of(axes, (0..axes.len()).collect());
        let mut coordinates = with_room(all.count().saturating_mul(self.maps.len() as u64))?;
        let mut places = with_room(all.count())?;
        let mut result: Coordinates = smallvec![0; axes.len()];
        for nth in 0..all.count() {
            places.push(all.set(nth, &mut result));
            coordinates.extend(self.maps.iter().map(|map| map.at(&result)));
        }
        Ok(Part { form: self.points(coordinates, places, 1), start })
    }
}

type Axes = SmallVec<[usize; 6]>;

/// Every combination of the indices along some axes of a part.
struct Spelled<'a> {
    all: &'a [Axis],
    axes: Axes,
    counts: Coordinates,
}

impl<'a> Spelled<'a> {
    fn of(all: &'a [Axis], axes: Axes) -> Self {
        Self { counts: axes.iter().map(|&axis| all[axis].indices.count()).collect(), all, axes }
    }

    fn count(&self) -> u64 {
        count(&self.counts)
    }

    /// Puts the nth combination into `coordinates`, and returns what it adds to the place.
    fn set(&self, nth: u64, coordinates: &mut [u64]) -> usize {
        let along = |(&axis, at): (&usize, u64)| {
            let (index, place) = self.all[axis].indices.nth(at);
            coordinates[axis] = index;
            place as usize * self.all[axis].stride
        };
        self.axes.iter().zip(unravel(nth, &self.counts)).map(along).sum()
    }
}

impl Map {
    /// What it makes of `indices` along `axis`, where the other axes are as in `result`.
    fn of_indices(&self, axis: usize, indices: &Indices, result: &[u64]) -> Indices {
        let mut result = Coordinates::from(result);
        let mut nth = |nth| {
            let place;
            (result[axis], place) = indices.nth(nth);
            (self.at(&result), place)
        };
        let (&Self::Slice { step: times, .. }, &Indices::Slice { step, count, reversed, .. }) =
            (self, indices)
        else {
            return listed((0..indices.count()).map(nth).collect());
        };
        let (start, place) = nth(if times < 0 { count - 1 } else { 0 });
        let step = step * times.unsigned_abs() as u64;
        Indices::Slice { start, step, count, place, reversed: reversed != (times < 0) }
    }
}

impl Part {
    /// Its [`bounds`](Self::bounds), and the part as counted from their corner. It fails as [`Transform::apply`] does.
    pub fn in_its_bounds(&self) -> Result<Option<(Bounds, Self)>> {
        let Some(bounds) = self.bounds() else { return Ok(None) };
        let shift = |(axis, range): (usize, &std::ops::Range<u64>)| Map::Slice {
            axis,
            start: -i128::from(range.start),
            step: 1,
        };
        let ends = Coordinates::from_iter(bounds.iter().map(|range| range.end));
        let shifted = Transform::new(&ends, ends.clone(), bounds.iter().enumerate().map(shift))?;
        Ok(Some((bounds, shifted.apply(self)?)))
    }

    /// The smallest box around the part. `None` if nothing is selected.
    pub fn bounds(&self) -> Option<Bounds> {
        let hull = |ours: Bounds, theirs: Bounds| {
            ours.iter().zip(theirs).map(|(a, b)| a.start.min(b.start)..a.end.max(b.end)).collect()
        };
        match &self.form {
            Form::Product(axes) => {
                let span = |Axis { indices, .. }: &Axis| {
                    let last = indices.count().checked_sub(1)?;
                    Some(indices.nth(0).0..indices.nth(last).0 + 1)
                };
                axes.iter().map(span).collect()
            }
            Form::Points { table, range, .. } => {
                let cell = |at| table.point(at).iter().map(|&index| index..index + 1).collect();
                range.clone().map(cell).reduce(hull)
            }
            Form::Union(parts) => parts.iter().filter_map(Self::bounds).reduce(hull),
        }
    }
}
