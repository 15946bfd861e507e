//! Selects within the result of a selection.

use std::ops::Range;

use crate::part::{Form, Picks};
use crate::{Error, Index, Resolved, Result, Selection};

impl Resolved {
    /// The selection that gives only some of this one's result: along each axis of the result,
    /// the places in these ranges, one range after another.
    #[doc(hidden)]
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
                Selection::axes(axes.iter().map(|axis| match (axis.stride, &axis.picks) {
                    (0, &Picks::Slice { start, .. }) => start.into(),
                    (_, picks) => narrow_axis(picks, places.next().map_or(&[], Vec::as_slice)),
                }))
            }
            Form::Points { table, .. } => Selection::points(
                places.flatten().cloned().flatten().map(|place| table.point(place as usize)),
            ),
            Form::Union(_) => unreachable!("a selection never resolves to a union"),
        })
    }
}

fn narrow_axis(picks: &Picks, ranges: &[Range<u64>]) -> Index {
    let places = ranges.iter().cloned().flatten();
    match *picks {
        Picks::Slice { start, step, count, reversed, .. } => {
            let at = |place: u64| start + step * if reversed { count - 1 - place } else { place };
            match ranges {
                [one] if !one.is_empty() => Index::from(at(one.start)..=at(one.end - 1))
                    .step(if reversed { -i128::from(step) } else { step.into() }),
                _ => Vec::from_iter(places.map(at)).into(),
            }
        }
        Picks::List { ref items, .. } => {
            let mut by_place = vec![0; items.len()];
            items.iter().for_each(|&(index, place)| by_place[place as usize] = index);
            Vec::from_iter(places.map(|place| by_place[place as usize])).into()
        }
    }
}
