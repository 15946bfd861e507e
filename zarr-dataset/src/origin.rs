//! The date after "since" in the units of a time.
//!
//! cftime reads the start of that text and ignores the rest. xarray first asks pandas, which knows
//! more spellings. We read all of the text or refuse it.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use zarr_tiled::Calendar;

use crate::dates::{Date, Dates, HOUR, MINUTE, Moment, clock_time};

/// The years for which xarray asks pandas.
const YEARS_OF_PANDAS: RangeInclusive<i32> = 1678..=2261;

/// Each captures the year, the month, the day and what follows. Only the first is known to cftime.
static DATES: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        r"^([+-]?\d{1,7})-(\d\d?)-(\d\d?)(\D.*)?$",
        r"^(\d{4})[/.](\d\d?)[/.](\d\d?)(\D.*)?$",
        r"^(\d{4})(\d\d)(\d\d)(\d{4}|\d{6}|\D.*)?$",
        r"^(\d{1,4})(?:-(\d\d?))?$",
    ]
    .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
});

static TIME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?xi)^
        (?: (?<before_clock> [T_] | \s* )
            (?<clock> \d\d? (?: :\d\d? (?: :\d\d? (?:\.\d*)? )? )? | \d{4} | \d{6} ) )?
        (?: \s* (?<name> Z | UTC | GMT ) )?
        (?: (?<before_zone> \s*[+-] | \s+ )
            (?<hours> \d\d?? ) (?: :? (?<minutes> \d\d ) )? )?
        (?: \s* (?<last_name> Z | UTC | GMT ) )?
    $";
    Regex::new(pattern).expect("the pattern is valid")
});

/// `text` is the origin in `units`. The error says what is wrong with it.
pub(crate) fn parse(units: &str, text: &str, dates: &Dates) -> Result<Moment, String> {
    let unknown = || "its origin is not a date such as 1970-01-01 00:00:00".to_owned();
    let mut forms = DATES.iter().enumerate();
    let (form, date) =
        forms.find_map(|(nth, form)| Some((nth, form.captures(text)?))).ok_or_else(unknown)?;
    let part = |nth| date.get(nth).map(|part| part.as_str());
    let time = TIME.captures(part(4).unwrap_or_default()).ok_or_else(unknown)?;

    let [year, month, day] =
        [1, 2, 3].map(|nth| part(nth).and_then(|digits| digits.parse().ok()).unwrap_or(1));
    let midnight = dates
        .moment(Date { year, month: month as u8, day: day as u8, since_midnight: 0 })
        .ok_or_else(|| format!("the {} calendar has no such day", dates.calendar))?;
    let clock = clock(named(&time, "clock")).ok_or("its origin has no such time of day")?;
    let ahead = zone(&time).ok_or("the time zone of its origin has more than one meaning")?;

    let goes_to_pandas =
        matches!(dates.calendar, Calendar::Standard | Calendar::ProlepticGregorian)
            && YEARS_OF_PANDAS.contains(&year)
            && has_unit_of_pandas(units)
            && named(&time, "before_clock") != "_";
    let is_cut_short = form == 0 && is_cut_short_by_cftime(&time, clock, ahead);
    // pandas takes a zone with no sign for the time of day.
    let has_bare_zone =
        !named(&time, "hours").is_empty() && named(&time, "before_zone").trim().is_empty();
    let misleads_pandas = has_bare_zone && clock != 0;
    if (is_cut_short && !goes_to_pandas) || (misleads_pandas && (is_cut_short || form > 0)) {
        return Err("cftime and xarray would ignore a part of its origin; write that as in \
                    1970-01-01 06:00:00 +01:00"
            .into());
    }
    Ok(midnight + clock - ahead)
}

fn has_unit_of_pandas(units: &str) -> bool {
    let unit = units.split_once(" since ").unwrap_or_default().0.trim().to_ascii_lowercase();
    let unit = unit.trim_end_matches('s');
    ["day", "hour", "minute"].contains(&unit) || unit.ends_with("second")
}

fn named<'a>(captures: &Captures<'a>, name: &str) -> &'a str {
    captures.name(name).map_or("", |found| found.as_str())
}

/// A time of day, counted from midnight. `0630` is 06:30.
fn clock(text: &str) -> Option<i128> {
    if text.contains(':') || text.len() <= 2 {
        return Some(clock_time(text)?.start);
    }
    let pairs = Vec::from_iter((0..text.len()).step_by(2).filter_map(|at| text.get(at..at + 2)));
    Some(clock_time(&pairs.join(":"))?.start)
}

/// How far the zone is ahead of UTC. Programs disagree on one with no sign, on `UTC+1`, and on a `-`
/// straight after the day.
fn zone(time: &Captures) -> Option<i128> {
    let [hours, minutes] = ["hours", "minutes"].map(|name| named(time, name).parse().unwrap_or(0));
    let size: i128 = hours * HOUR + minutes * MINUTE;
    let before = named(time, "before_zone");
    let is_clear = hours < 24
        && minutes < 60
        && named(time, "name").is_empty()
        && named(time, "last_name").is_empty()
        && !(before == "-" && named(time, "clock").is_empty());
    match before.trim() {
        _ if size == 0 => Some(0),
        "+" if is_clear => Some(size),
        "-" if is_clear => Some(-size),
        _ => None,
    }
}

/// cftime stops at an hour with no minutes, and at a second space.
fn is_cut_short_by_cftime(time: &Captures, clock: i128, ahead: i128) -> bool {
    let text = named(time, "clock");
    let stops_at_clock =
        !text.is_empty() && (!text.contains(':') || named(time, "before_clock").len() > 1);
    let stops_at_zone = stops_at_clock || named(time, "before_zone").len() > 2;
    (stops_at_clock && clock != 0) || (stops_at_zone && ahead != 0)
}
