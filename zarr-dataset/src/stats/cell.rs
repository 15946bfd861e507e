//! The statistics of some values, which grow by one value or by those of others.

use zarr_array::meta::Number;

/// What [`Variable::stats`](crate::Variable::stats) finds.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Stats {
    /// The values that are not missing.
    pub count: u64,
    /// The number of values that are NaN, not a time, or the variable's missing value.
    pub missing: u64,
    /// The lowest value.
    pub minimum: Option<Number>,
    /// The highest value.
    pub maximum: Option<Number>,
    sum: Sum,
    spread: Spread,
}

/// Distances are taken from one of the values, so that a large mean does not drown a small spread.
#[derive(Debug, Clone, Copy, Default)]
struct Spread {
    from: f64,
    distances: f64,
    squares: f64,
}

/// Carries its rounding error along, so that the order of the chunks hardly matters.
#[derive(Debug, Clone, Copy, Default)]
struct Sum {
    total: f64,
    lost: f64,
}

impl Sum {
    #[inline(always)]
    fn add(&mut self, term: f64) {
        let total = self.total + term;
        let taken = total - self.total;
        self.lost += (self.total - (total - taken)) + (term - taken);
        self.total = total;
    }

    fn value(self) -> f64 {
        if self.total.is_finite() { self.total + self.lost } else { self.total }
    }
}

#[inline(always)]
fn is_below(first: Number, second: Number) -> bool {
    match (first, second) {
        (Number::Int(first), Number::Int(second)) => first < second,
        _ => first.to_f64() < second.to_f64(),
    }
}

impl Stats {
    /// `None` if all values are missing.
    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum.value() / self.count as f64)
    }

    /// The standard deviation of the values themselves, as NumPy's `std` gives it. `None` if all are missing.
    pub fn deviation(&self) -> Option<f64> {
        let (Spread { distances, squares, .. }, count) = (self.spread, self.count as f64);
        let variance = squares / count - (distances / count).powi(2);
        (self.count > 0).then(|| if variance < 0.0 { 0.0 } else { variance.sqrt() })
    }

    #[inline(always)]
    fn reach(&mut self, number: Number) {
        if self.minimum.is_none_or(|lowest| is_below(number, lowest)) {
            self.minimum = Some(number);
        }
        if self.maximum.is_none_or(|highest| is_below(highest, number)) {
            self.maximum = Some(number);
        }
    }

    /// `None` is a missing value.
    #[inline(always)]
    pub(super) fn add(&mut self, number: Option<Number>) {
        let Some(number) = number else { return self.missing += 1 };
        let value = number.to_f64();
        if self.count == 0 {
            self.spread.from = value;
        }
        let distance = value - self.spread.from;
        self.count += 1;
        self.sum.add(value);
        self.spread.distances += distance;
        self.spread.squares += distance * distance;
        self.reach(number);
    }

    /// The statistics of one value that is repeated `times` times.
    pub(super) fn of_repeated(number: Option<Number>, times: u64) -> Self {
        let mut one = Self::default();
        if times > 0 {
            one.add(number);
        }
        let sum = Sum { total: one.sum.value() * times as f64, lost: 0.0 };
        Self { count: one.count * times, missing: one.missing * times, sum, ..one }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.missing += other.missing;
        if other.count == 0 {
            return;
        }
        if self.count == 0 {
            self.spread.from = other.spread.from;
        }
        let (Spread { from, distances, squares }, count) = (other.spread, other.count as f64);
        let shift = from - self.spread.from;
        self.spread.distances += distances + count * shift;
        self.spread.squares += squares + shift * (2.0 * distances + count * shift);
        self.count += other.count;
        self.sum.add(other.sum.total);
        if other.sum.lost.is_finite() {
            self.sum.add(other.sum.lost);
        }
        other.minimum.into_iter().chain(other.maximum).for_each(|number| self.reach(number));
    }
}
