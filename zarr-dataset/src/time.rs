//! What the numbers of a time variable count.

pub(crate) use zarr_array::meta::packing::is_duration;
use zarr_array::meta::{Number, TimeScale, TimeUnit};
use zarr_array::{DataType, Json, JsonObject};
use zarr_tiled::Calendar;

use crate::dates::{DAY, Dates, HOUR, MINUTE, Moment, SECOND};
use crate::{duration, origin};

#[derive(Debug, Clone)]
pub(crate) struct Time {
    pub dates: Dates,
    origin: Moment,
    tick: Tick,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Tick {
    Nanoseconds(i128),
    Months(i128),
}

impl PartialEq for Time {
    fn eq(&self, other: &Self) -> bool {
        self.dates.calendar == other.dates.calendar
            && self.origin == other.origin
            && self.tick == other.tick
    }
}

impl Time {
    /// `None` if the numbers are no times, or count what has no fixed length, such as months. The
    /// error says why times have no sure dates.
    pub fn of(data_type: &DataType, attributes: &JsonObject) -> Result<Option<Self>, String> {
        let is_number = data_type.is_float() || data_type.int_range().is_some();
        let units = attributes.get("units").and_then(Json::as_str).unwrap_or_default();
        let Some((unit, origin)) = split(units).filter(|_| is_number) else {
            return Ok(Self::of_type(data_type));
        };
        if let DataType::DateTime(_) = data_type {
            return Ok(Self::of_type(data_type));
        }
        let name = attributes.get("calendar").and_then(Json::as_str).unwrap_or("standard");
        let calendar = match name.trim().to_ascii_lowercase().as_str() {
            "none" => return Ok(None),
            "tai" => Ok(Calendar::ProlepticGregorian),
            name => name.parse(),
        };
        let known = *calendar.as_ref().unwrap_or(&Calendar::Standard);
        let Some(tick) = cf_unit(&unit.to_ascii_lowercase(), known) else { return Ok(None) };
        let dates = Dates::of(calendar.map_err(|cause| cause.to_string())?);
        let origin = origin::parse(units, origin, &dates)?;
        Ok(Some(Self { origin, dates, tick: Tick::Nanoseconds(tick) }))
    }

    /// The time unit and origin of NumPy's `datetime64`.
    pub fn of_type(data_type: &DataType) -> Option<Self> {
        let DataType::DateTime(scale) = data_type else { return None };
        let dates = Dates::of(Calendar::ProlepticGregorian);
        let origin = dates.parse("1970")?.moments.start;
        Some(Self { dates, origin, tick: numpy_tick(*scale)? })
    }

    /// The moment that has the date and the time of day which `number` has in `other`.
    pub fn moment_of(&self, number: Number, other: &Self) -> Option<Moment> {
        let moment = other.moment(number)?;
        if self.dates.calendar == other.dates.calendar {
            return Some(moment);
        }
        self.dates.moment(other.dates.date(moment)?)
    }

    /// The number for `moment`, or the nearest float. Months are rounded down.
    pub fn count_at(&self, moment: Moment) -> Option<Number> {
        match self.tick {
            Tick::Nanoseconds(tick) => duration::count(moment.checked_sub(self.origin)?, tick),
            Tick::Months(tick) => {
                let month = |moment| self.dates.month_at(moment).map(i128::from);
                Some(Number::Int((month(moment)? - month(self.origin)?).checked_div(tick)?))
            }
        }
    }

    /// About how many nanoseconds the number 1 stands for.
    pub fn tick(&self) -> i128 {
        match self.tick {
            Tick::Nanoseconds(tick) => tick,
            Tick::Months(months) => months * 30 * DAY,
        }
    }

    pub fn moment(&self, number: Number) -> Option<Moment> {
        let elapsed = match (self.tick, number) {
            (Tick::Nanoseconds(tick), count) => duration::length(count, tick)?,
            (Tick::Months(tick), count) => {
                let first = i128::from(self.dates.month_at(self.origin)?);
                let month = count.to_int().checked_mul(tick)?.checked_add(first)?;
                return Some(self.dates.month_start(month.try_into().ok()?));
            }
        };
        self.origin.checked_add(elapsed)
    }

    pub fn text(&self, number: Number, with_time: bool) -> Option<String> {
        self.dates.text(self.moment(number)?, with_time)
    }
}

/// The unit and the origin. "days since sowing" has none, since a date has digits.
fn split(units: &str) -> Option<(&str, &str)> {
    let (unit, rest) = units.trim().split_once(char::is_whitespace)?;
    let (since, origin) = rest.trim_start().split_once(char::is_whitespace)?;
    let has_digits = origin.contains(|letter: char| letter.is_ascii_digit());
    (since.eq_ignore_ascii_case("since") && has_digits).then(|| (unit, origin.trim_start()))
}

/// Months and years have a length only in calendars where they are all alike.
fn cf_unit(name: &str, calendar: Calendar) -> Option<i128> {
    Some(match (name, name.trim_end_matches('s'), calendar) {
        (_, "day" | "d", _) => DAY,
        (_, "hour" | "hr" | "h", _) => HOUR,
        (_, "minute" | "min", _) => MINUTE,
        ("s", ..) | (_, "second" | "sec", _) => SECOND,
        ("ms", ..) | (_, "millisecond" | "millisec" | "msec", _) => 1_000_000,
        ("us", ..) | (_, "microsecond" | "microsec", _) => 1_000,
        ("ns", ..) | (_, "nanosecond", _) => 1,
        (_, "month", Calendar::Days360) => 30 * DAY,
        (_, "common_year", Calendar::NoLeap) => 365 * DAY,
        _ => return None,
    })
}

fn numpy_tick(TimeScale { unit, factor }: TimeScale) -> Option<Tick> {
    let factor = i128::from(factor);
    let length = match unit {
        TimeUnit::Years => return Some(Tick::Months(12 * factor)),
        TimeUnit::Months => return Some(Tick::Months(factor)),
        TimeUnit::Weeks => 7 * DAY,
        TimeUnit::Days => DAY,
        TimeUnit::Hours => HOUR,
        TimeUnit::Minutes => MINUTE,
        TimeUnit::Seconds => SECOND,
        TimeUnit::Milliseconds => 1_000_000,
        TimeUnit::Microseconds => 1_000,
        TimeUnit::Nanoseconds => 1,
        _ => return None,
    };
    Some(Tick::Nanoseconds(length * factor))
}
