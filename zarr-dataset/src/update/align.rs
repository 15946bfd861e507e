//! Where the source's steps go along each dimension.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use zarr_array::meta::Number;
use zarr_array::{Index, Location, Parallel};

use super::labels::{Key, Labels};
use super::{Job, Stored};
use crate::dates::DAY;
use crate::{Dataset, Error, Result, Variable};

pub(super) type Alignments = BTreeMap<String, Alignment>;

/// One dimension of the source, as it lies in the target.
pub(super) struct Alignment {
    /// The length before the call.
    pub start: u64,
    /// And after it.
    pub end: u64,
    /// The number of steps in the source.
    pub count: u64,
    /// The place of each step in the target and in the source, in the target's order. `None` if
    /// they are the same.
    pairs: Option<Vec<(u64, u64)>>,
    /// `None` unless the steps are found by label.
    pub labels: Option<Labels>,
    /// Whether the dimension's coordinate is in a group above.
    pub is_inherited: bool,
}

/// The source's steps in a range of the target.
pub(super) struct Steps {
    pub target: Vec<Range<u64>>,
    pub source: Vec<Range<u64>>,
}

/// Consecutive positions as ranges.
fn runs(positions: impl Iterator<Item = u64>) -> Vec<Range<u64>> {
    let mut runs = Vec::<Range<u64>>::new();
    for position in positions {
        match runs.last_mut() {
            Some(run) if run.end == position => run.end += 1,
            _ => runs.push(position..position + 1),
        }
    }
    runs
}

/// The positions in `runs`, counted from `origin`.
pub(super) fn index(runs: &[Range<u64>], origin: u64) -> Index {
    match runs {
        [run] => (run.start - origin..run.end - origin).into(),
        _ => Vec::from_iter(runs.iter().cloned().flatten().map(|at| at - origin)).into(),
    }
}

impl Steps {
    pub fn count(&self) -> u64 {
        self.target.iter().map(|run| run.end - run.start).sum()
    }
}

impl Alignment {
    /// The alignment of a dimension whose steps go by position, and which does not grow.
    pub fn unchanged(length: u64) -> Self {
        Self {
            start: length,
            end: length,
            count: length,
            pairs: None,
            labels: None,
            is_inherited: false,
        }
    }

    pub fn within(&self, range: &Range<u64>) -> Steps {
        let Some(pairs) = &self.pairs else {
            let both = range.start..range.end.min(self.count);
            let runs = Vec::from_iter((!both.is_empty()).then_some(both));
            return Steps { target: runs.clone(), source: runs };
        };
        let [from, to] =
            [range.start, range.end].map(|at| pairs.partition_point(|pair| pair.0 < at));
        let pairs = pairs[from..to].iter();
        Steps {
            target: runs(pairs.clone().map(|pair| pair.0)),
            source: runs(pairs.map(|pair| pair.1)),
        }
    }

    /// The stored positions from the first that the source has to the last.
    pub fn overlap(&self) -> Range<u64> {
        let runs = self.within(&(0..self.start)).target;
        runs.first().zip(runs.last()).map_or(0..0, |(first, last)| first.start..last.end)
    }

    pub fn label(&self, position: u64) -> Option<String> {
        let labels = self.labels.as_ref()?;
        Some(labels.text(labels.all.get(position as usize)?))
    }

    /// Tells of a gap that moves the edges of a calendar away from its months.
    pub fn remark(&self, stored: &Dataset) -> Option<String> {
        let Labels { coordinate, all, .. } =
            self.labels.as_ref().filter(|_| self.end > self.start)?;
        let time = coordinate.time.as_ref()?;
        let steps_per_day = stored.variables().iter().find_map(|variable| {
            let dimension =
                variable.array().remembered_dimension(variable.axis_of(coordinate.name())?);
            let spec = dimension.ok()??.spec()?;
            spec.configuration.get("steps_per_day")?.to_int::<i128>().filter(|&count| count > 0)
        })?;
        let number = |key: &Key| if let Key::Number(number) = key { Some(*number) } else { None };
        let steps: Vec<Number> = all[self.start.saturating_sub(1) as usize..]
            .iter()
            .map(number)
            .collect::<Option<_>>()?;
        let next = |step| time.moment(step)?.checked_add(DAY / steps_per_day);
        let pair = steps.windows(2).find(|pair| next(pair[0]) != time.moment(pair[1]))?;
        let [before, after] = [pair[0], pair[1]].map(|number| coordinate.text(number));
        Some(format!(
            "{after} follows {before}, and the edges are for {steps_per_day} steps a day, so they \
             no longer follow the calendar; a copy can cut them anew"
        ))
    }
}

impl Job<'_> {
    /// `models` has the variables that will be created.
    pub(super) fn align(
        self,
        given: &Dataset,
        stored: &Stored,
        models: &Dataset,
        target: &Location,
    ) -> Result<Alignments> {
        let align = |(name, count): (&str, u64)| {
            let own = stored.dataset.coordinate(name);
            let length = own.map(|it| it.array().shape()[0]).or(stored.dataset.length(name));
            let alignment = match (given.coordinate(name), own, length) {
                (Some(new), Some(old), _) => self.by_label(new, old, true)?,
                (Some(new), None, None | Some(0)) => {
                    self.by_label(new, models.variable(name)?, false)?
                }
                (Some(new), None, Some(length)) => {
                    self.beside_no_coordinate(new, length, target)?
                }
                (None, _, length) => by_position(name, count, length.unwrap_or(count))?,
            };
            if alignment.end > alignment.start {
                stored.check_can_grow(name)?;
            }
            Ok::<_, Error>((name.to_owned(), alignment))
        };
        // Each may have a coordinate to fetch. All are awaited, so that the same refusal is told each time.
        let outcomes = Parallel::on(&[target]).map(
            given.dimensions(),
            |_| 0,
            |it| Ok::<_, Error>(align(it)),
        )?;
        outcomes.into_iter().collect()
    }

    fn by_label(
        self,
        given: &Variable,
        coordinate: &Variable,
        is_stored: bool,
    ) -> Result<Alignment> {
        let name = given.name();
        let mut labels = Labels::new(coordinate, given, self.read_all(given)?, is_stored)?;
        let (start, count) = (labels.all.len() as u64, given.array().shape()[0]);
        let is_appended = self.appends_along == Some(name);
        let mut pairs = None;
        if start == 0 && !is_appended {
            labels.take_all();
        } else if !labels.are_identical() {
            let may_grow = is_appended || self.appends_along.is_none();
            if !may_grow {
                by_position(name, count, start)?;
            }
            let found = labels.find()?;
            if !may_grow && found.contains(&None) {
                return Err(Error::Invalid(format!("{name:?} is stored with other values")));
            }
            let positions = labels.place(&found, is_appended)?;
            pairs.insert(Vec::from_iter(positions.into_iter().zip(0..))).sort_unstable();
        }
        labels.check_rounding()?;
        let end = labels.all.len() as u64;
        Ok(Alignment { start, end, count, pairs, labels: Some(labels), is_inherited: false })
    }

    /// Aligns a stored dimension whose labels are in a group above, or nowhere.
    fn beside_no_coordinate(
        self,
        given: &Variable,
        length: u64,
        target: &Location,
    ) -> Result<Alignment> {
        let name = given.name();
        let cannot_grow = || {
            Error::Invalid(format!(
                "the stored dimension {name:?} has no coordinate in its group, so it cannot grow"
            ))
        };
        if self.appends_along == Some(name) {
            return Err(cannot_grow());
        }
        let above = Dataset::above(target, BTreeSet::from([name]))?;
        let Some(inherited) = above.coordinate(name).filter(|it| it.array().shape() == [length])
        else {
            return by_position(name, given.array().shape()[0], length);
        };
        let alignment = self.by_label(given, inherited, true)?;
        (alignment.end == length)
            .then_some(Alignment { is_inherited: true, ..alignment })
            .ok_or_else(cannot_grow)
    }
}

fn by_position(name: &str, count: u64, length: u64) -> Result<Alignment> {
    if count != length {
        return Err(Error::Invalid(format!(
            "the dimension {name:?} has the length {count}, and the stored one {length}"
        )));
    }
    Ok(Alignment::unchanged(length))
}
