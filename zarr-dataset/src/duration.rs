//! Durations, in nanoseconds. Their units are those of times.

use zarr_array::meta::{Number, TimeUnit};
use zarr_array::{DataType, JsonObject};

use crate::Variable;
use crate::dates::SECOND;
use crate::time::Time;

/// The duration that the number 1 stands for in `variable`, if it holds durations.
pub(crate) fn unit_of(variable: &Variable) -> Option<i128> {
    match variable.array().data_type() {
        own @ DataType::TimeDelta(_) => tick_of(own),
        _ => named(variable.attributes.get("units")?.as_str()?),
    }
}

/// The duration of one tick of NumPy's `timedelta64`. Months and years have no fixed length.
pub(crate) fn tick_of(data_type: &DataType) -> Option<i128> {
    let DataType::TimeDelta(scale) = data_type else { return None };
    let is_fixed = !matches!(scale.unit, TimeUnit::Years | TimeUnit::Months);
    Time::of_type(&DataType::DateTime(*scale)).filter(|_| is_fixed).map(|time| time.tick())
}

/// The length of a unit such as `h` or `days`.
pub(crate) fn named(unit: &str) -> Option<i128> {
    let units =
        JsonObject::from_iter([("units".into(), format!("{unit} since 1970-01-01").into())]);
    Some(Time::of(&DataType::Float64, &units).ok()??.tick())
}

/// The length of `count` ticks.
pub(crate) fn length(count: Number, tick: i128) -> Option<i128> {
    match count {
        Number::Int(count) => count.checked_mul(tick),
        Number::Float(count) => nanoseconds(count, tick),
    }
}

/// The ticks in `length`: an integer if they are whole, and otherwise the nearest float.
pub(crate) fn count(length: i128, tick: i128) -> Option<Number> {
    Some(match length.checked_rem(tick)? {
        0 => Number::Int(length / tick),
        _ => Number::Float(length as f64 / tick as f64),
    })
}

/// Rounded to what the float can tell apart, so that 1/24 of a day is a whole hour.
fn nanoseconds(count: f64, tick: i128) -> Option<i128> {
    if !count.is_finite() {
        return None;
    }
    let whole = (count.trunc() as i128).checked_mul(tick)?;
    if count.fract() == 0.0 {
        return Some(whole);
    }
    let exact = whole.checked_add((count.fract() * tick as f64) as i128)?;
    let error = count.abs() * f64::EPSILON * tick as f64;
    let mut grains = (3..9).map(|digits| 10_i128.pow(digits));
    let grain = grains.find(|&grain| grain as f64 > 2.0 * error).unwrap_or(SECOND);
    Some(exact.checked_add(grain / 2)?.div_euclid(grain) * grain)
}
