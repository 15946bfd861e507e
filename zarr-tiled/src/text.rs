//! Calendars, dates and time axes as people write them.

use std::fmt;
use std::str::FromStr;

use crate::calendar::{Date, Unit};
use crate::{Calendar, Error, TiledDimension};

pub(crate) const STEPS: &str = "a number of steps a day, from 1 up";

fn not(text: &str, expected: &'static str) -> Error {
    Error::Syntax { found: format!("{text:?}"), expected }
}

impl FromStr for Calendar {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.trim().to_ascii_lowercase().as_str() {
            "proleptic_gregorian" => Ok(Self::ProlepticGregorian),
            "standard" | "gregorian" => Ok(Self::Standard),
            "julian" => Ok(Self::Julian),
            "noleap" | "365_day" => Ok(Self::NoLeap),
            "all_leap" | "366_day" => Ok(Self::AllLeap),
            "360_day" => Ok(Self::Days360),
            _ => Err(not(
                name,
                "one of the calendars proleptic_gregorian, standard, julian, noleap, all_leap and 360_day",
            )),
        }
    }
}

impl fmt::Display for Calendar {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::ProlepticGregorian => "proleptic_gregorian",
            Self::Standard => "standard",
            Self::Julian => "julian",
            Self::NoLeap => "noleap",
            Self::AllLeap => "all_leap",
            Self::Days360 => "360_day",
        })
    }
}

/// Takes a time of day too, as in CF's units, if that is midnight.
impl FromStr for Date {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let (day, time) = text.split_once(['T', ' ']).unwrap_or((text, ""));
        let date = parse_day(day).ok_or_else(|| not(text, "a date written as YYYY-MM-DD"))?;
        if !time.trim_end_matches('Z').chars().all(|c| "0:. ".contains(c)) {
            return Err(not(text, "at midnight, where the axis must start"));
        }
        Ok(date)
    }
}

fn parse_day(text: &str) -> Option<Date> {
    let (rest, day) = text.rsplit_once('-')?;
    let (year, month) = rest.rsplit_once('-')?;
    // 01-02-03 could mean several days.
    if year.trim_start_matches(['-', '+']).len() < 4 {
        return None;
    }
    Some(Date { year: year.parse().ok()?, month: month.parse().ok()?, day: day.parse().ok()? })
}

impl fmt::Display for Date {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let sign = if self.year < 0 { "-" } else { "" };
        write!(out, "{sign}{:04}-{:02}-{:02}", self.year.unsigned_abs(), self.month, self.day)
    }
}

impl FromStr for TiledDimension {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let Some((unit, rest)) = text.split_once(':') else {
            return Err(not(text, "a calendar such as months:2020-01-01"));
        };
        let unit = match unit.trim() {
            "months" => Unit::Months,
            "years" => Unit::Years,
            other => return Err(not(other, "`months` or `years`")),
        };
        let (rest, calendar) = match rest.split_once('@') {
            Some((rest, name)) => (rest, name.parse()?),
            None => (rest, Calendar::default()),
        };
        let (start, steps) = rest.rsplit_once('x').unwrap_or((rest, "1"));
        let Ok(steps_per_day @ 1..) = steps.trim().replace('_', "").parse::<u64>() else {
            return Err(not(steps, STEPS));
        };
        calendar.days_in(unit, start.parse()?)?.scaled(steps_per_day)
    }
}
