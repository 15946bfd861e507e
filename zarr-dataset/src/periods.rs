//! Cuts an axis of times at each new month or year.

use zarr_array::grid::Axis;
use zarr_array::{Index, Selection, VaryingDimension};
use zarr_tiled::TiledDimension;

use crate::dates::{DAY, Dates, Moment};
use crate::time::Time;
use crate::{Dataset, Error, Result, Variable};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Period {
    Month,
    Year,
}

impl Period {
    /// The period of the dimension that `zarr-tiled` stores under `name`.
    pub fn of_dimension(name: &str) -> Option<Self> {
        match name {
            "zarrkit.months" => Some(Self::Month),
            "zarrkit.years" => Some(Self::Year),
            _ => None,
        }
    }
}

impl Dataset {
    /// The edges of the periods among the steps `index` of `dimension`. They go on without end if
    /// the steps are even parts of a day, or one in each month.
    pub(crate) fn periods(&self, dimension: &str, index: &Index, period: Period) -> Result<Axis> {
        let coordinate = self.coordinate(dimension);
        let Some((coordinate, time)) = coordinate.and_then(|it| Some((it, it.time.as_ref()?)))
        else {
            return Err(Error::Invalid(format!(
                "{dimension:?} cannot be cut by month or year, since it has no coordinate of dates"
            )));
        };
        let selection = Selection::axes([index.clone()]);
        let steps = moments(coordinate, time, &selection)?;
        let Some(&first) = steps.first() else {
            return Err(Error::Invalid(format!(
                "{dimension:?} has no date at which a month could begin"
            )));
        };
        let step = match (&steps[1..], self.bounds_of(coordinate)) {
            ([second, ..], _) => second - first,
            ([], Some(bounds)) => match moments(bounds, time, &selection)?[..] {
                [start, end] if end > start => end - start,
                _ => DAY,
            },
            ([], None) => DAY,
        };
        edges(&time.dates, &steps, step, period).ok_or_else(|| no_dates(coordinate))
    }
}

fn no_dates(variable: &Variable) -> Error {
    Error::Invalid(format!("{:?} has a value that is missing or no date", variable.name()))
}

fn moments(variable: &Variable, time: &Time, selection: &Selection) -> Result<Vec<Moment>> {
    let time = variable.time.as_ref().unwrap_or(time);
    let numbers = variable.numbers(selection)?.into_iter();
    let moment = |number| time.moment(number?).filter(|&at| time.dates.date(at).is_some());
    numbers.map(moment).collect::<Option<_>>().ok_or_else(|| no_dates(variable))
}

/// `step` is the time from the first of `steps` to the second.
fn edges(dates: &Dates, steps: &[Moment], step: i128, period: Period) -> Option<Axis> {
    let start = dates.date(steps[0])?;
    if step > 0 && DAY % step == 0 && steps.windows(2).all(|pair| pair[1] - pair[0] == step) {
        let days = match period {
            Period::Month => dates.calendar.months(start.year, start.month, start.day),
            Period::Year => dates.calendar.years(start.year, start.month, start.day),
        };
        let steps = days.ok()?.scaled((DAY / step) as u64).ok()?;
        return Some(steps.skipping((start.since_midnight / step) as u64).ok()?.into());
    }
    let months: Vec<u64> = steps.iter().map(|&step| dates.month_at(step)).collect::<Option<_>>()?;
    let is_monthly = (28 * DAY..=31 * DAY).contains(&step)
        && months.windows(2).all(|pair| pair[1] == pair[0] + 1);
    let months_in_one = if period == Period::Year { 12 } else { 1 };
    if is_monthly {
        let whole = TiledDimension::new([months_in_one]).ok()?;
        return Some(whole.skipping(months[0] % months_in_one).ok()?.into());
    }
    let runs = months.chunk_by(|a, b| a / months_in_one == b / months_in_one);
    Some(VaryingDimension::new(runs.map(|run| run.len() as u64)).ok()?.into())
}
