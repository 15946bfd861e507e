//! The calendars of the CF conventions, each as a cycle of years that repeats.

use std::ops::RangeInclusive;

use crate::{Error, Stretch, TiledDimension};

/// In the standard calendar, 15 October of this year follows 4 October.
const REFORM_YEAR: i64 = 1582;
const REFORM_MONTH: u8 = 10;
const SKIPPED_DAYS: RangeInclusive<u8> = 5..=14;

/// A calendar of the CF conventions. It parses from its names there, and prints as the first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Calendar {
    /// `proleptic_gregorian`: today's leap years at all times, as in ISO 8601 and NumPy.
    #[default]
    ProlepticGregorian,
    /// `standard` or `gregorian`: Julian from the year 1 to 4 October 1582, and Gregorian from the
    /// next day, which is 15 October.
    Standard,
    /// `julian`: every fourth year is a leap year. It starts with the year 1.
    Julian,
    /// `noleap` or `365_day`: no year is a leap year.
    NoLeap,
    /// `all_leap` or `366_day`: every year is a leap year.
    AllLeap,
    /// `360_day`: every month has 30 days.
    Days360,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unit {
    Months,
    Years,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Date {
    pub year: i32,
    pub month: u8,
    pub day: u8,
}

/// An axis of equal steps of time, which is cut at each new month or year.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct TimeAxis {
    pub unit: Unit,
    pub calendar: Calendar,
    pub start: Date,
    pub steps_per_day: u64,
}

impl Calendar {
    /// One chunk for each month, on an axis of days whose index 0 is the given date.
    /// The first chunk is short unless that is the first of a month.
    pub fn months(self, year: i32, month: u8, day: u8) -> Result<TiledDimension, Error> {
        self.days_in(Unit::Months, Date { year, month, day })
    }

    /// One chunk for each year, on an axis of days whose index 0 is the given date.
    /// The first chunk is short unless that is 1 January.
    pub fn years(self, year: i32, month: u8, day: u8) -> Result<TiledDimension, Error> {
        self.days_in(Unit::Years, Date { year, month, day })
    }

    /// An axis of days from `start`, with one chunk for each `unit`.
    pub(crate) fn days_in(self, unit: Unit, start: Date) -> Result<TiledDimension, Error> {
        if !self.has(start) {
            return Err(Error::Date { year: start.year, month: start.month, day: start.day });
        }
        // Months and years are both numbered from the start of the year 0.
        let year = i64::from(start.year);
        let mut days_gone = self.days_before(start);
        let (first, per_year) = match unit {
            Unit::Months => (year * 12 + i64::from(start.month - 1), 12),
            Unit::Years => (year, 1),
        };
        if unit == Unit::Years {
            days_gone += (1..start.month).map(|month| self.month_length(year, month)).sum::<u64>();
        }

        let mut first_repeated = if days_gone == 0 { first } else { first + 1 };
        if self == Self::Standard {
            first_repeated = first_repeated.max((REFORM_YEAR + 1) * per_year);
        }
        let mut lead = Vec::from_iter((first..first_repeated).map(|nth| self.length(unit, nth)));
        if let Some(edge) = lead.first_mut() {
            *edge -= days_gone;
        }
        let cycle = first_repeated..first_repeated + self.cycle_years() * per_year;
        Ok(TiledDimension {
            lead: Stretch::of_edges(lead)?,
            pattern: Stretch::of_edges(cycle.map(|nth| self.length(unit, nth)))?,
            time_axis: Some(TimeAxis { unit, calendar: self, start, steps_per_day: 1 }),
            skipped: 0,
        })
    }

    fn has(self, Date { year, month, day }: Date) -> bool {
        let starts_with_year_1 = matches!(self, Self::Standard | Self::Julian);
        if !(1..=12).contains(&month) || (starts_with_year_1 && year < 1) {
            return false;
        }
        let is_skipped = self.skips_days(year.into(), month) && SKIPPED_DAYS.contains(&day);
        !is_skipped && (1..=self.last_day(year.into(), month)).contains(&day)
    }

    /// The days of its month that come before `date`.
    fn days_before(self, Date { year, month, day }: Date) -> u64 {
        (1..day).filter(|&day| self.has(Date { year, month, day })).count() as u64
    }

    /// The days in the month or year with the number `nth`.
    fn length(self, unit: Unit, nth: i64) -> u64 {
        match unit {
            Unit::Months => self.month_length(nth.div_euclid(12), nth.rem_euclid(12) as u8 + 1),
            Unit::Years => (1..=12).map(|month| self.month_length(nth, month)).sum(),
        }
    }

    fn month_length(self, year: i64, month: u8) -> u64 {
        let skipped = if self.skips_days(year, month) { SKIPPED_DAYS.len() as u64 } else { 0 };
        u64::from(self.last_day(year, month)) - skipped
    }

    fn skips_days(self, year: i64, month: u8) -> bool {
        self == Self::Standard && year == REFORM_YEAR && month == REFORM_MONTH
    }

    fn last_day(self, year: i64, month: u8) -> u8 {
        match month {
            _ if self == Self::Days360 => 30,
            2 if self.is_leap(year) => 29,
            2 => 28,
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }

    fn is_leap(self, year: i64) -> bool {
        match self {
            Self::Julian => year % 4 == 0,
            Self::Standard if year <= REFORM_YEAR => year % 4 == 0,
            Self::Standard | Self::ProlepticGregorian => {
                year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
            }
            Self::AllLeap => true,
            Self::NoLeap | Self::Days360 => false,
        }
    }

    fn cycle_years(self) -> i64 {
        match self {
            Self::Standard | Self::ProlepticGregorian => 400,
            Self::Julian => 4,
            Self::NoLeap | Self::AllLeap | Self::Days360 => 1,
        }
    }
}
