//! Dates in any of CF's calendars, as moments and as text.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use zarr_array::DimensionGrid;
use zarr_tiled::{Calendar, TiledDimension};

/// Nanoseconds since the first day that [`Dates`] has.
pub(crate) type Moment = i128;

pub(crate) const SECOND: i128 = 1_000_000_000;
pub(crate) const MINUTE: i128 = 60 * SECOND;
pub(crate) const HOUR: i128 = 60 * MINUTE;
pub(crate) const DAY: i128 = 24 * HOUR;

/// How far the calendars reach back before the year 1. It is a multiple of each one's cycle.
const EARLY_YEARS: i32 = 100_000_000;
const EARLY_MONTHS: u64 = EARLY_YEARS as u64 * 12;

/// The standard calendar's October 1582 goes from its 4th day to its 15th.
const REFORM_MONTH: u64 = EARLY_MONTHS + 1581 * 12 + 9;
const SKIPPED_DAYS: Range<u8> = 5..15;

/// A calendar, as a dimension with an index for each day and a chunk for each month.
#[derive(Debug, Clone)]
pub(crate) struct Dates {
    pub calendar: Calendar,
    /// The months before the year 1, in which the standard calendar is the Julian one.
    early: Arc<TiledDimension>,
    early_days: u64,
    /// The months from the year 1 on.
    months: Arc<TiledDimension>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Date {
    /// In the standard and Julian calendars the year -1 is followed by the year 1, as in cftime.
    pub year: i32,
    pub month: u8,
    pub day: u8,
    pub since_midnight: i128,
}

/// The time span that a date such as `2024-01` covers.
#[derive(Debug, Clone)]
pub(crate) struct Span {
    pub moments: Range<Moment>,
    pub names_a_day: bool,
}

impl Dates {
    pub fn of(calendar: Calendar) -> Self {
        // These two have thousands of months to count, and a dataset may have as many variables.
        static STANDARD: LazyLock<Dates> = LazyLock::new(|| Dates::new(Calendar::Standard));
        static ISO: LazyLock<Dates> = LazyLock::new(|| Dates::new(Calendar::ProlepticGregorian));
        match calendar {
            Calendar::Standard => STANDARD.clone(),
            Calendar::ProlepticGregorian => ISO.clone(),
            other => Self::new(other),
        }
    }

    fn new(calendar: Calendar) -> Self {
        let months_of = |calendar: Calendar| {
            Arc::new(calendar.months(1, 1, 1).expect("every calendar has that day"))
        };
        let months = months_of(calendar);
        let early = match calendar {
            Calendar::Standard => months_of(Calendar::Julian),
            _ => months.clone(),
        };
        Self { calendar, early_days: early.chunk_start(EARLY_MONTHS), early, months }
    }

    fn has_year_zero(&self) -> bool {
        !matches!(self.calendar, Calendar::Standard | Calendar::Julian)
    }

    /// Months are numbered from that of the first day, which is a January.
    pub fn month_at(&self, moment: Moment) -> Option<u64> {
        // Half of the range, so that no sum of days overflows.
        let day = u64::try_from(i64::try_from(moment.div_euclid(DAY)).ok()?).ok()?;
        Some(match day.checked_sub(self.early_days) {
            Some(day) => EARLY_MONTHS + self.months.chunk_at(day),
            None => self.early.chunk_at(day),
        })
    }

    pub fn month_start(&self, month: u64) -> Moment {
        DAY * match month.checked_sub(EARLY_MONTHS) {
            Some(month) => i128::from(self.early_days) + i128::from(self.months.chunk_start(month)),
            None => self.early.chunk_start(month).into(),
        }
    }

    /// The number of the January of `year`.
    fn january(&self, year: i32) -> Option<u64> {
        let before = match year {
            _ if year > 0 || self.has_year_zero() => i64::from(year) - 1,
            0 => return None,
            _ => year.into(),
        };
        u64::try_from(12 * (before + i64::from(EARLY_YEARS))).ok()
    }

    fn days_of(&self, month: u64) -> impl Iterator<Item = u8> {
        let is_reform = self.calendar == Calendar::Standard && month == REFORM_MONTH;
        let days = (1..=31).filter(move |day| !(is_reform && SKIPPED_DAYS.contains(day)));
        days.take(((self.month_start(month + 1) - self.month_start(month)) / DAY) as usize)
    }

    pub fn date(&self, moment: Moment) -> Option<Date> {
        let month = self.month_at(moment)?;
        let before = i32::try_from(month / 12).ok()? - EARLY_YEARS;
        let year = if before >= 0 || self.has_year_zero() { before + 1 } else { before };
        let day = self.days_of(month).nth(((moment - self.month_start(month)) / DAY) as usize)?;
        Some(Date { year, month: (month % 12) as u8 + 1, day, since_midnight: moment % DAY })
    }

    /// `None` if the calendar has no such day.
    pub fn moment(&self, Date { year, month, day, since_midnight }: Date) -> Option<Moment> {
        let months_before = month.checked_sub(1).filter(|&before| before < 12)?;
        let month = self.january(year)? + u64::from(months_before);
        let days_before = self.days_of(month).position(|known| known == day)?;
        Some(self.month_start(month) + days_before as i128 * DAY + since_midnight)
    }

    /// A moment in ISO 8601. The time of day is left out at midnight, unless `with_time` is set.
    pub fn text(&self, moment: Moment, with_time: bool) -> Option<String> {
        let Date { year, month, day, since_midnight: time } = self.date(moment)?;
        let sign = if year < 0 { "-" } else { "" };
        let mut text = format!("{sign}{:04}-{month:02}-{day:02}", year.unsigned_abs());
        if with_time || time != 0 {
            text +=
                &format!("T{:02}:{:02}:{:02}", time / HOUR, time / MINUTE % 60, time / SECOND % 60);
        }
        if time % SECOND != 0 {
            text += format!(".{:09}", time % SECOND).trim_end_matches('0');
        }
        Some(text)
    }

    /// Reads a date with as many of its parts as there are, from `2024` to `2024-1-31 6:00:00.5 +1:00`.
    pub fn parse(&self, text: &str) -> Option<Span> {
        let text = text.trim().trim_end_matches("UTC").trim_end_matches('Z').trim_end();
        let (date, time) = text.split_once(['T', ' ']).unwrap_or((text, ""));
        let (sign, date) = date.strip_prefix('-').map_or((1, date), |rest| (-1, rest));
        let parts: Vec<u32> =
            date.split('-').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        // 20240131 is no year.
        if date.split('-').next()?.len() > 7 {
            return None;
        }
        let year = sign * i32::try_from(parts[0]).ok()?;
        let january = self.january(year)?;
        let whole_months = |first: u64, count: u64| Span {
            moments: self.month_start(first)..self.month_start(first + count),
            names_a_day: false,
        };
        match parts[1..] {
            [] if time.is_empty() => Some(whole_months(january, 12)),
            [month @ 1..=12] if time.is_empty() => {
                Some(whole_months(january + u64::from(month - 1), 1))
            }
            [month, day] => {
                let (month, day) = (month.try_into().ok()?, day.try_into().ok()?);
                let midnight = self.moment(Date { year, month, day, since_midnight: 0 })?;
                let Range { start, end } = time_of_day(time)?;
                Some(Span { moments: midnight + start..midnight + end, names_a_day: true })
            }
            _ => None,
        }
    }
}

/// The span that a time of day covers, counted from midnight in UTC.
fn time_of_day(text: &str) -> Option<Range<i128>> {
    let (clock, zone) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
    let ahead = match zone.split_at_checked(1) {
        Some((sign, offset)) => zone_offset(offset)? * if sign == "-" { -1 } else { 1 },
        None => 0,
    };
    let Range { start, end } = clock_time(clock.trim())?;
    Some(start - ahead..end - ahead)
}

fn zone_offset(text: &str) -> Option<i128> {
    match text.split_at_checked(2) {
        Some((hours, minutes)) if text.len() == 4 && !text.contains(':') => {
            zone_offset(&format!("{hours}:{minutes}"))
        }
        _ => Some(clock_time(text)?.start),
    }
}

/// The span that a time such as `06:30` covers, counted from midnight.
pub(crate) fn clock_time(text: &str) -> Option<Range<i128>> {
    if text.is_empty() {
        return Some(0..DAY);
    }
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut units = [(HOUR, 24), (MINUTE, 60), (SECOND, 60)].into_iter();
    let mut start = 0;
    let mut precision = DAY;
    for part in whole.split(':') {
        let (unit, limit) = units.next()?;
        start += unit * i128::from(part.parse::<u8>().ok().filter(|&count| count < limit)?);
        precision = unit;
    }
    for digit in fraction.chars().take(9) {
        precision /= 10;
        start += precision * i128::from(digit.to_digit(10)?);
    }
    Some(start..start + precision)
}
