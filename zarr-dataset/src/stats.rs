//! Counts, extremes and the mean of a variable, in one pass.

use std::sync::{Mutex, PoisonError};

use zarr_array::DataType;
use zarr_array::meta::Number;

use crate::decode::Decoder;
use crate::{Result, Variable};

/// What [`Variable::stats`] finds.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Stats {
    /// The values that are not missing.
    pub count: u64,
    /// Those that are NaN, not a time, or the variable's missing value.
    pub missing: u64,
    /// The lowest.
    pub minimum: Option<Number>,
    /// The highest.
    pub maximum: Option<Number>,
    sum: Sum,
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

    #[inline(always)]
    fn reach(&mut self, number: Number) {
        if self.minimum.is_none_or(|lowest| is_below(number, lowest)) {
            self.minimum = Some(number);
        }
        if self.maximum.is_none_or(|highest| is_below(highest, number)) {
            self.maximum = Some(number);
        }
    }

    #[inline(always)]
    fn of_elements(stored: &DataType, decoder: &Decoder, bytes: &[u8]) -> Self {
        let mut stats = Self::default();
        for element in bytes.chunks_exact(stored.size().unwrap_or(1)) {
            let Some(number) = stored.load(element).and_then(|number| decoder.decode(number))
            else {
                stats.missing += 1;
                continue;
            };
            stats.count += 1;
            stats.sum.add(number.to_f64());
            stats.reach(number);
        }
        stats
    }

    /// The usual types get a loop of their own, which need not ask each element for its type.
    fn of_chunk(decoder: &Decoder, bytes: &[u8]) -> Self {
        match &decoder.stored {
            DataType::Float32 => Self::of_elements(&DataType::Float32, decoder, bytes),
            DataType::Float64 => Self::of_elements(&DataType::Float64, decoder, bytes),
            DataType::Int16 => Self::of_elements(&DataType::Int16, decoder, bytes),
            other => Self::of_elements(other, decoder, bytes),
        }
    }

    /// Those of the same values, `times` over.
    fn repeated(self, times: u64) -> Self {
        let sum = Sum { total: self.sum.value() * times as f64, lost: 0.0 };
        Self { count: self.count * times, missing: self.missing * times, sum, ..self }
    }

    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.missing += other.missing;
        self.sum.add(other.sum.total);
        if other.sum.lost.is_finite() {
            self.sum.add(other.sum.lost);
        }
        other.minimum.into_iter().chain(other.maximum).for_each(|number| self.reach(number));
    }
}

impl Variable {
    /// Goes through the [decoded](Self::decode) values, a stored chunk on each thread. With `is_raw` they
    /// are taken as they are stored. `None` unless they are real numbers or times.
    ///
    /// It fails as [`decode`](Self::decode) and reading the array do.
    pub fn stats(&self, is_raw: bool) -> Result<Option<Stats>> {
        let decoder =
            if is_raw { Decoder::raw(self.array().data_type()) } else { Decoder::of(self)? };
        let Some(decoder) = decoder else { return Ok(None) };
        let all = Mutex::new(Stats::default());
        let absent = zarr_tools::for_each_stored(self.array(), |values| {
            let stats = Stats::of_chunk(&decoder, &values.to_bytes());
            all.lock().unwrap_or_else(PoisonError::into_inner).merge(&stats);
        })?;
        let mut all = all.into_inner().unwrap_or_else(PoisonError::into_inner);
        if absent > 0 {
            let fill = Stats::of_chunk(&decoder, &self.array().metadata().fill_element());
            all.merge(&fill.repeated(absent));
        }
        Ok(Some(all))
    }
}
