//! Finds the positions in a coordinate that a number, a date, a text or a range stands for.

use std::ops::RangeInclusive;

use zarr_array::meta::Number;
use zarr_array::{DataType, Index, Json, Values};

use crate::dates::{Moment, Span};
use crate::time::Time;
use crate::{Error, Result, Variable};

/// Coordinates that were summed up from steps such as 0.1 are off by less than this share.
const ROUNDING: f64 = 1e-9;

pub(crate) struct Labels<'a> {
    coordinate: &'a Variable,
    /// Empty if there are texts.
    numbers: Vec<Option<Number>>,
    texts: Option<Vec<String>>,
}

/// Some positions, and whether they are the one value that a label names.
struct Found {
    positions: Vec<u64>,
    is_single: bool,
}

impl<'a> Labels<'a> {
    pub fn read(coordinate: &'a Variable, length: u64) -> Result<Self> {
        let selection = zarr_array::s![0..length];
        let data_type = coordinate.array().data_type();
        if !matches!(data_type, DataType::String | DataType::Utf32(_) | DataType::NullTerminated(_))
        {
            return Ok(Self { coordinate, numbers: coordinate.numbers(selection)?, texts: None });
        }
        let values: Values = coordinate.array().read(selection)?;
        let texts = values.elements().map(|element| text_of(data_type, element));
        Ok(Self { coordinate, numbers: Vec::new(), texts: Some(texts.collect()) })
    }

    pub fn find(&self, label: &str) -> Result<Index> {
        let label = label.trim();
        if let Some(list) = label.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            let mut positions = Vec::new();
            for item in items(list) {
                positions.extend(self.positions(item.trim())?.positions);
            }
            return Ok(positions.into());
        }
        let Found { positions, is_single } = self.positions(label)?;
        Ok(match positions[..] {
            [only] if is_single => only.into(),
            [first, ..] if positions.iter().copied().eq(first..first + positions.len() as u64) => {
                (first..first + positions.len() as u64).into()
            }
            _ => positions.into(),
        })
    }

    /// There is at least one.
    fn positions(&self, label: &str) -> Result<Found> {
        let label = label.trim_matches(['"', '\'']);
        if let Some(texts) = &self.texts {
            let positions = where_true(texts.iter().map(|text| text == label));
            if positions.is_empty() {
                return Err(Error::unknown("label", label, texts.iter().map(String::as_str)));
            }
            return Ok(Found { positions, is_single: true });
        }
        let found = match &self.coordinate.time {
            Some(time) => self.by_date(time, label)?,
            None => self.by_number(label)?,
        };
        if found.positions.is_empty() {
            let name = self.coordinate.name();
            return Err(Error::Invalid(format!(
                "{name:?} has nothing at {label}; {}",
                self.extent()
            )));
        }
        Ok(found)
    }

    fn known(&self) -> impl DoubleEndedIterator<Item = Number> {
        self.numbers.iter().flatten().copied()
    }

    fn extent(&self) -> String {
        let (Some(first), Some(last)) = (self.known().next(), self.known().next_back()) else {
            return "it is empty".into();
        };
        let [first, last] = [first, last].map(|number| self.coordinate.text(number));
        let units = self.coordinate.attributes.get("units").and_then(Json::as_str);
        let units = units.filter(|_| !self.coordinate.is_time()).map(|units| format!(" {units}"));
        format!(
            "it has {} steps from {first} to {last}{}",
            self.numbers.len(),
            units.unwrap_or_default()
        )
    }

    fn falls(&self) -> bool {
        let ends = self.known().next().zip(self.known().next_back());
        ends.is_some_and(|(first, last)| first.to_f64() > last.to_f64())
    }

    fn by_date(&self, time: &Time, label: &str) -> Result<Found> {
        let parse = |text: &str| {
            time.dates.parse(text).ok_or_else(|| {
                Error::Invalid(format!(
                    "{text:?} is not a date such as 2024-01 or 2024-01-31T06:00 in the {} calendar of {:?}; {}",
                    time.dates.calendar,
                    self.coordinate.name(),
                    self.extent()
                ))
            })
        };
        let inclusive = |span: Span| span.moments.start..=span.moments.end - 1;
        let (wanted, is_single) = match split_dates(label) {
            Some(ends) => {
                let all = Moment::MIN..=Moment::MAX;
                (self.between(ends, all, |text| parse(text).map(inclusive))?, false)
            }
            None => parse(label).map(|span| (inclusive(span.clone()), span.names_a_day))?,
        };
        let moments = self.numbers.iter().map(|number| time.moment((*number)?));
        let positions = where_true(moments.map(|at| at.is_some_and(|at| wanted.contains(&at))));
        Ok(Found { positions, is_single })
    }

    fn by_number(&self, label: &str) -> Result<Found> {
        let Some(ends) = label.split_once(':') else {
            return Ok(Found { positions: Vec::from_iter(self.nearest(label)?), is_single: true });
        };
        self.check_seam(ends)?;
        let widen = |number: f64| {
            let slack = number.abs().max(self.largest_step()).min(f64::MAX) * ROUNDING;
            let slack = if self.coordinate.array().data_type().is_float() { slack } else { 0.0 };
            number - slack..=number + slack
        };
        let all = f64::NEG_INFINITY..=f64::INFINITY;
        let wanted = self.between(ends, all, |text| self.number(text).map(widen))?;
        let is_wanted =
            |number: &Option<Number>| number.is_some_and(|at| wanted.contains(&at.to_f64()));
        Ok(Found { positions: where_true(self.numbers.iter().map(is_wanted)), is_single: false })
    }

    /// A range of longitudes that is meant to go round the axis's end would give another region.
    fn check_seam(&self, (from, to): (&str, &str)) -> Result<()> {
        let units =
            self.coordinate.attributes.get("units").and_then(Json::as_str).unwrap_or_default();
        let name = self.coordinate.name();
        let is_longitude = units.ends_with("_east") || ["lon", "longitude"].contains(&name);
        let (Ok(from), Ok(to), true) =
            (self.number(from), self.number(to), is_longitude && !self.falls())
        else {
            return Ok(());
        };
        let has =
            |wanted: RangeInclusive<f64>| self.known().any(|at| wanted.contains(&at.to_f64()));
        let is_turned = |turn: f64| {
            let mut turned =
                self.known().map(Number::to_f64).filter(|at| !(from..=to).contains(at));
            has(from..=to) && turned.any(|at| (from..=to).contains(&(at + turn)))
        };
        if from - to > 180.0 && from - to < 359.0 || is_turned(360.0) || is_turned(-360.0) {
            return Err(Error::Invalid(format!(
                "{from}:{to} goes round the end of {name:?}; {}, so give a list of two ranges, as in [350:,:30]",
                self.extent()
            )));
        }
        Ok(())
    }

    /// All from one end to the other. One that is left out is that end of the axis.
    fn between<T: Copy + PartialOrd>(
        &self,
        (from, to): (&str, &str),
        all: RangeInclusive<T>,
        parse: impl Fn(&str) -> Result<RangeInclusive<T>>,
    ) -> Result<RangeInclusive<T>> {
        let (low, high) = if self.falls() { (to, from) } else { (from, to) };
        let parse = |text: &str| if text.trim().is_empty() { Ok(all.clone()) } else { parse(text) };
        let low = parse(low)?;
        let high = parse(high)?;
        let is_reversed = low.start() > high.end();
        Ok(if is_reversed { *high.start()..=*low.end() } else { *low.start()..=*high.end() })
    }

    /// As the coordinate would hold it, since 47.1 is another number in `float32`.
    fn number(&self, text: &str) -> Result<f64> {
        let Some(number) = text.trim().parse::<f64>().ok().filter(|number| !number.is_nan()) else {
            let (name, extent) = (self.coordinate.name(), self.extent());
            return Err(Error::Invalid(format!(
                "{text:?} is not a number, as {name:?} needs; {extent}"
            )));
        };
        let is_single = *self.coordinate.array().data_type() == DataType::Float32;
        Ok(if is_single { f64::from(number as f32) } else { number })
    }

    fn largest_step(&self) -> f64 {
        let steps = self.known().zip(self.known().skip(1));
        steps.map(|(a, b)| (a.to_f64() - b.to_f64()).abs()).fold(0.0, f64::max)
    }

    /// Far off the axis the nearest would mislead, as with a longitude of -9 on one from 0 to 360.
    fn nearest(&self, label: &str) -> Result<Option<u64>> {
        let wanted = self.number(label)?;
        let distance = |number: Number| match (number, label.parse::<i128>()) {
            (Number::Int(own), Ok(wanted)) => own.abs_diff(wanted) as f64,
            _ => (number.to_f64() - wanted).abs(),
        };
        let numbers = (0..).zip(&self.numbers).filter_map(|(at, number)| Some((at, (*number)?)));
        // Of two that are as near, xarray takes the higher.
        let best = numbers.min_by(|(_, a), (_, b)| {
            distance(*a).total_cmp(&distance(*b)).then(b.to_f64().total_cmp(&a.to_f64()))
        });
        let reach = if self.numbers.len() > 1 { self.largest_step() } else { f64::INFINITY };
        Ok(best.filter(|(_, number)| distance(*number) <= reach).map(|(at, _)| at))
    }
}

/// Splits at the commas outside quotes.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    list.split(move |letter| {
        is_quoted ^= letter == '"';
        letter == ',' && !is_quoted
    })
}

fn where_true(flags: impl Iterator<Item = bool>) -> Vec<u64> {
    (0..).zip(flags).filter_map(|(at, is_set)| is_set.then_some(at)).collect()
}

/// A colon parts two dates if a year or nothing is on its far side, and no minutes or seconds.
fn split_dates(label: &str) -> Option<(&str, &str)> {
    let begins_a_date = |rest: &str| {
        let digits = rest.trim_start_matches('-').chars().take_while(char::is_ascii_digit).count();
        rest.is_empty() || digits > 2
    };
    let mut colons = label.match_indices(':').map(|(at, _)| (&label[..at], label[at + 1..].trim()));
    colons.find(|(before, after)| !before.contains(['T', ' ']) || begins_a_date(after))
}

fn text_of(data_type: &DataType, element: &[u8]) -> String {
    match data_type {
        DataType::Utf32(_) => {
            data_type.element_to_json(element).as_str().unwrap_or_default().into()
        }
        _ => String::from_utf8_lossy(element).trim_end_matches('\0').into(),
    }
}
