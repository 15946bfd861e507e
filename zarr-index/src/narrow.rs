//! Selects within the result of a selection.

use std::ops::Range;

use crate::part::{Form, Indices};
use crate::{Error, Index, Resolved, Result, Selection};

impl Resolved {
    /// The selection that gives only some of this one's result: along each axis of the result,
    /// the places in these ranges, one range after another.
    ///
    /// ```
    /// use zarr_grid::{ChunkGrid, Edges};
    /// use zarr_index::s;
    ///
    /// // The first two and the last of a long result, as for a preview.
    /// let grid = ChunkGrid::from_edges(&[100], &[Edges::Fixed(10)])?;
    /// let tens = s![..;10].resolve(&grid)?;
    /// assert_eq!(tens.narrow(&[vec![0..2, 9..10]])?, s![[0, 10, 90]]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn narrow(&self, places: &[Vec<Range<u64>>]) -> Result<Selection> {
        let fits = |(ranges, &length): (&Vec<Range<u64>>, &u64)| {
            ranges.iter().all(|range| range.start <= range.end && range.end <= length)
        };
        if places.len() != self.shape().len() || !places.iter().zip(self.shape()).all(fits) {
            return Err(Error::Invalid(format!(
                "{places:?} is not within a result of shape {:?}",
                self.shape()
            )));
        }
        let mut places = places.iter();
        Ok(match &self.part.form {
            Form::Product(axes) => {
                Selection::axes(axes.iter().map(|axis| match (axis.result_axis, &axis.indices) {
                    (None, &Indices::Slice { start, .. }) => start.into(),
                    (_, indices) => narrow_axis(indices, places.next().map_or(&[], Vec::as_slice)),
                }))
            }
            Form::Points { table, .. } => Selection::points(
                places.flatten().cloned().flatten().map(|place| table.point(place as usize)),
            ),
            Form::Union(_) => unreachable!("a selection never resolves to a union"),
        })
    }
}

fn narrow_axis(indices: &Indices, ranges: &[Range<u64>]) -> Index {
    let places = ranges.iter().cloned().flatten();
    match *indices {
        Indices::Slice { start, step, count, reversed, .. } => {
            let at = |place: u64| start + step * if reversed { count - 1 - place } else { place };
            match ranges {
                [one] if !one.is_empty() => {
                    let step = if reversed { -i128::from(step) } else { step.into() };
                    Index::stepped(at(one.start)..=at(one.end - 1), step)
                }
                _ => Vec::from_iter(places.map(at)).into(),
            }
        }
        Indices::List { ref items, .. } => {
            let mut by_place = vec![0; items.len()];
            items.iter().for_each(|&(index, place)| by_place[place as usize] = index);
            Vec::from_iter(places.map(|place| by_place[place as usize])).into()
        }
    }
}
