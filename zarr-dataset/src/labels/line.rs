//! The values of a coordinate as points on a line, which are compared exactly.

use std::cmp::Ordering;

use zarr_array::meta::Number;

/// All from one number to another, both included.
#[derive(Debug, Clone, Copy)]
pub(super) struct Interval {
    pub low: Number,
    pub high: Number,
}

impl Interval {
    pub fn of_integers(low: i128, high: i128) -> Self {
        Self { low: Number::Int(low), high: Number::Int(high) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Order {
    Rising,
    Falling,
    Unsorted,
}

pub(super) struct Line {
    /// `None` where a value is missing.
    values: Vec<Option<Number>>,
    /// The positions of the known values, by value and then by position.
    sorted: Vec<usize>,
    /// How the values that are not missing are sorted.
    pub order: Order,
    /// Between neighbouring values that differ. Both are 0 if there are none.
    pub smallest_step: f64,
    pub largest_step: f64,
}

impl Line {
    pub fn new(values: Vec<Option<Number>>) -> Self {
        let sorted = Vec::new();
        let mut line =
            Self { values, sorted, order: Order::Unsorted, smallest_step: 0.0, largest_step: 0.0 };
        let mut sorted = Vec::from_iter((0..line.len()).filter(|&at| line.values[at].is_some()));
        sorted.sort_by(|&a, &b| compare(line.value(a), line.value(b)));
        line.sorted = sorted;
        if line.known().is_sorted_by(|&a, &b| compare(a, b).is_le()) {
            line.order = Order::Rising;
        } else if line.known().is_sorted_by(|&a, &b| compare(a, b).is_ge()) {
            line.order = Order::Falling;
        }
        let step = |pair: &[usize]| distance(line.value(pair[0]), line.value(pair[1])).to_f64();
        let steps = line.sorted.windows(2).map(step).filter(|step| step.is_normal());
        let extremes = (steps.clone().reduce(f64::min).unwrap_or(0.0), steps.fold(0.0, f64::max));
        (line.smallest_step, line.largest_step) = extremes;
        line
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn value(&self, position: usize) -> Number {
        self.values[position].unwrap_or(Number::Float(f64::NAN))
    }

    /// The values that are not missing, in the order of the axis.
    pub fn known(&self) -> impl DoubleEndedIterator<Item = Number> + Clone {
        self.values.iter().flatten().copied()
    }

    pub fn count_known(&self) -> usize {
        self.sorted.len()
    }

    /// The interval from the lowest value to the highest.
    pub fn extent(&self) -> Option<Interval> {
        let (&low, &high) = self.sorted.first().zip(self.sorted.last())?;
        Some(Interval { low: self.value(low), high: self.value(high) })
    }

    fn count_below(&self, number: Number) -> usize {
        self.sorted.partition_point(|&at| compare(self.value(at), number).is_lt())
    }

    /// The positions of the values in `interval`, by value.
    pub fn within(&self, interval: Interval) -> &[usize] {
        let rest = &self.sorted[self.count_below(interval.low)..];
        &rest[..rest.partition_point(|&at| compare(self.value(at), interval.high).is_le())]
    }

    /// The positions of the values in `interval`, in the order of the axis.
    pub fn positions(&self, interval: Interval) -> Vec<usize> {
        let mut positions = self.within(interval).to_vec();
        positions.sort_unstable();
        positions
    }

    /// The nearest value, and how far it is. Of two that are as near, xarray takes the higher.
    pub fn nearest(&self, wanted: Number) -> Option<(Number, f64)> {
        let above = self.count_below(wanted);
        let neighbours = [Some(above), above.checked_sub(1)].into_iter().flatten();
        let values = neighbours.filter_map(|nth| Some(self.value(*self.sorted.get(nth)?)));
        let best = values.min_by(|&a, &b| compare(distance(a, wanted), distance(b, wanted)))?;
        Some((best, distance(best, wanted).to_f64()))
    }

    /// The values between two ends that come in either order. `None` is that end of a sorted axis.
    pub fn between(&self, start: Option<Interval>, end: Option<Interval>) -> Vec<usize> {
        let (low, high) = if self.order == Order::Falling { (end, start) } else { (start, end) };
        let all =
            Interval { low: Number::Float(f64::NEG_INFINITY), high: Number::Float(f64::INFINITY) };
        let (first, second) = (low.unwrap_or(all), high.unwrap_or(all));
        self.positions(match compare(first.low, second.high) {
            Ordering::Greater => Interval { low: second.low, high: first.high },
            _ => Interval { low: first.low, high: second.high },
        })
    }

    /// What xarray makes of a range on an axis that is not sorted, or that has missing values: the
    /// steps from where the one label is to where the other is. `None` if that gives nothing.
    pub fn run(&self, start: Option<Interval>, end: Option<Interval>) -> Option<Vec<usize>> {
        if self.order != Order::Unsorted && self.count_known() == self.len() {
            return None;
        }
        let place = |label| Some(self.positions(label)).filter(|found| is_run(found));
        let first = start.map_or(Some(0), |label| place(label)?.first().copied())?;
        let last = end.map_or(Some(self.len() - 1), |label| place(label)?.last().copied())?;
        (first <= last).then(|| (first..=last).collect())
    }
}

/// Whether each position follows the one before.
pub(super) fn is_run(positions: &[usize]) -> bool {
    positions.windows(2).all(|pair| pair[0] + 1 == pair[1])
}

/// Compares exactly, without turning an integer into a float.
pub(super) fn compare(first: Number, second: Number) -> Ordering {
    if let (Number::Int(first), Number::Int(second)) = (first, second) {
        return first.cmp(&second);
    }
    let rounded = first.to_f64().partial_cmp(&second.to_f64()).unwrap_or(Ordering::Equal);
    rounded.then_with(|| first.to_int().cmp(&second.to_int()))
}

fn distance(first: Number, second: Number) -> Number {
    let whole = |number: Number| match number {
        Number::Float(value) if value.fract() != 0.0 || value.abs() > 1e38 => None,
        _ => Some(number.to_int()),
    };
    match whole(first).zip(whole(second)) {
        Some((first, second)) => Number::Int(first.saturating_sub(second).saturating_abs()),
        None if first == second => Number::Int(0),
        None => Number::Float((first.to_f64() - second.to_f64()).abs()),
    }
}
