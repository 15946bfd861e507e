//! The Gregorian calendar, which repeats every 400 years.

use crate::{Error, TiledDimension};

const CYCLE_YEARS: i64 = 400;

impl TiledDimension {
    /// One chunk for each calendar month, on an axis of days whose index 0 is the given date.
    /// The first chunk is short unless that is the first of a month.
    pub fn months(year: i32, month: u8, day: u8) -> Result<Self, Error> {
        check_date(year, month, day)?;
        let first = i64::from(year) * 12 + i64::from(month - 1);
        let months = (first..first + CYCLE_YEARS * 12)
            .map(|nth| days_in_month(nth.div_euclid(12), nth.rem_euclid(12) as u8 + 1));
        Ok(Self { skipped: u64::from(day - 1), ..Self::new(months)? })
    }

    /// One chunk for each calendar year, on an axis of days whose index 0 is the given date.
    /// The first chunk is short unless that is 1 January.
    pub fn years(year: i32, month: u8, day: u8) -> Result<Self, Error> {
        check_date(year, month, day)?;
        let days_before =
            |year: i64, month: u8| (1..month).map(|month| days_in_month(year, month)).sum::<u64>();
        let years = (0..CYCLE_YEARS).map(|nth| days_before(i64::from(year) + nth, 13));
        Ok(Self {
            skipped: days_before(year.into(), month) + u64::from(day - 1),
            ..Self::new(years)?
        })
    }
}

fn check_date(year: i32, month: u8, day: u8) -> Result<(), Error> {
    let exists =
        (1..=12).contains(&month) && (1..=days_in_month(year.into(), month)).contains(&day.into());
    if exists { Ok(()) } else { Err(Error::Date { year, month, day }) }
}

fn days_in_month(year: i64, month: u8) -> u64 {
    match month {
        2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}
