//! Decides which positions in a coordinate a label stands for: those that xarray's `sel` gives,
//! with the extras that [`Pick`](crate::Pick) lists, or an error.

mod circle;
mod label;
mod line;
mod text;

pub(crate) use self::circle::is_longitude;

use zarr_array::meta::Number;
use zarr_array::{DataType, Index, Json, Values};
use zarr_tiled::Calendar;

use self::circle::Circle;
pub use self::label::Label;
use self::line::{Interval, Line, Order, compare, is_run};
use crate::dates::{DAY, Date, SECOND, Span};
use crate::time::Time;
use crate::{Error, Result, Variable};

/// Coordinates that were summed up from steps such as 0.1 are off by less than this share of their size,
const ROUNDING: f64 = 1e-9;
/// and by less than this share of a step.
const ROUNDING_OF_A_STEP: f64 = 1e-6;

pub(crate) struct Labels<'a> {
    coordinate: &'a Variable,
    kind: Kind<'a>,
    line: Line,
    circle: Option<Circle>,
    /// Whether the stored values stand for floats.
    is_float: bool,
}

/// What the numbers on the line are.
enum Kind<'a> {
    /// The values, which are decoded into this type.
    Numbers(DataType),
    /// Dates, as moments.
    Dates(&'a Time),
    /// The [`rank`]s among these, which are sorted and distinct.
    Texts(Vec<String>),
}

impl<'a> Labels<'a> {
    /// Reads the first `length` values of `coordinate`, which has one axis.
    pub fn read(coordinate: &'a Variable, length: u64) -> Result<Self> {
        let selection = zarr_array::s![0..length];
        let data_type = coordinate.array().data_type();
        if matches!(data_type, DataType::String | DataType::Utf32(_) | DataType::NullTerminated(_))
        {
            let values: Values = coordinate.array().read(selection)?;
            let texts = Vec::from_iter(values.elements().map(|it| text_of(data_type, it)));
            let mut sorted = texts.clone();
            sorted.sort_unstable();
            sorted.dedup();
            let ranks = texts.iter().map(|text| Some(Number::Int(rank(&sorted, text))));
            let (line, kind) = (Line::new(ranks.collect()), Kind::Texts(sorted));
            return Ok(Self { coordinate, kind, line, circle: None, is_float: false });
        }
        let mut numbers = coordinate.numbers(selection)?;
        let is_float = numbers.iter().any(|number| matches!(number, Some(Number::Float(_))));
        if let Some(time) = &coordinate.time {
            for number in &mut numbers {
                *number = number.and_then(|number| time.moment(number)).map(Number::Int);
            }
            let (line, kind) = (Line::new(numbers), Kind::Dates(time));
            return Ok(Self { coordinate, kind, line, circle: None, is_float });
        }
        let decoded =
            coordinate.decode(Values::zeros(data_type.clone(), &[0])?)?.data_type().clone();
        if is_float && decoded != *data_type {
            numbers.iter_mut().flatten().for_each(|number| *number = rounded(*number, &decoded));
        }
        let (line, kind) = (Line::new(numbers), Kind::Numbers(decoded));
        Ok(Self { coordinate, kind, circle: Circle::of(coordinate, &line), line, is_float })
    }

    /// Whether both have the same values, however they are stored.
    pub fn equals(&self, other: &Self) -> bool {
        let is_same_kind = match (&self.kind, &other.kind) {
            (Kind::Texts(own), Kind::Texts(other)) => own == other,
            (Kind::Dates(own), Kind::Dates(other)) => own.dates.calendar == other.dates.calendar,
            (own, other) => matches!((own, other), (Kind::Numbers(_), Kind::Numbers(_))),
        };
        let mut pairs = self.line.known().zip(other.line.known());
        is_same_kind
            && self.line.count_known() == other.line.count_known()
            && pairs.all(|(own, other)| compare(own, other).is_eq())
    }

    pub fn find(&self, label: &Label) -> Result<Index> {
        let Label::List(items) = label else {
            let positions = self.positions(label)?;
            return Ok(match positions[..] {
                [only] if self.names_one_step(label) => (only as u64).into(),
                _ => index_of(positions),
            });
        };
        self.each(items.iter().map(|item| match (item, &self.kind) {
            // xarray takes each date in a list for the instant at which it begins.
            (Label::Text(text), Kind::Dates(time)) => {
                let instant = self.instant(self.span(time, text)?.moments.start);
                self.expect_some(self.line.positions(instant), &format_args!("the start of {text}"))
            }
            _ => self.positions(item),
        }))
    }

    /// Finds a label that is spelled as for the command.
    pub fn find_text(&self, text: &str) -> Result<Index> {
        match text::items(text) {
            Some(items) => self.each(items.map(|item| self.positions(&self.parse(item)?))),
            None => self.find(&self.parse(text)?),
        }
    }

    fn each(&self, found: impl Iterator<Item = Result<Vec<usize>>>) -> Result<Index> {
        Ok(index_of(found.collect::<Result<Vec<_>>>()?.concat()))
    }

    fn names_one_step(&self, label: &Label) -> bool {
        match (label, &self.kind) {
            (Label::Text(text), Kind::Dates(time)) => {
                time.dates.parse(text).is_some_and(|span| span.names_a_day)
            }
            _ => !matches!(label, Label::Range { .. }),
        }
    }

    /// The positions that `label` selects. It fails if there are none.
    fn positions(&self, label: &Label) -> Result<Vec<usize>> {
        let positions = match (label, &self.kind, number_of(label)) {
            (Label::Range { step: 0, .. }, ..) => return Err(Error::invalid("a step cannot be 0")),
            (Label::Range { start, end, step }, ..) => {
                let all = self.range(label, start.as_deref(), end.as_deref())?;
                all.into_iter().step_by(*step).collect()
            }
            (_, Kind::Numbers(_), Some(number)) => self.nearest(number)?,
            (Label::Text(text), Kind::Numbers(_), _) => {
                let duration = text::duration(text).and_then(|it| self.duration(it));
                self.line.positions(duration.ok_or_else(|| self.mismatch(label))?)
            }
            _ => self.line.positions(self.interval(label)?),
        };
        if let (Kind::Texts(texts), Label::Text(text), []) = (&self.kind, label, &positions[..]) {
            return Err(Error::unknown("label", text, texts.iter().map(String::as_str)));
        }
        self.expect_some(positions, label)
    }

    /// The nearest value. It is refused for a label far off the axis, and for an identifier.
    fn nearest(&self, label: Number) -> Result<Vec<usize>> {
        let (found, reach) = match &self.circle {
            Some(circle) => (circle.nearest(self, label.to_f64()), circle.step),
            None => (self.line.nearest(self.as_held(label)), self.line.largest_step),
        };
        let reach = reach.max(self.slack(label.to_f64()));
        let Some((value, distance)) = found.filter(|&(_, distance)| distance <= reach) else {
            return Ok(Vec::new());
        };
        let is_measure = self.is_float || self.circle.is_some() || self.units().is_some();
        if let (Number::Int(label), false, true) = (label, is_measure, distance > 0.0) {
            return Err(Error::Invalid(format!(
                "{:?} has nothing at {label}, and integers with no units must be equal; the nearest is {}",
                self.name(),
                value.to_int()
            )));
        }
        Ok(self.line.positions(Interval { low: value, high: value }))
    }

    fn range(
        &self,
        range: &Label,
        start: Option<&Label>,
        end: Option<&Label>,
    ) -> Result<Vec<usize>> {
        if start.is_none() && end.is_none() {
            return Ok((0..self.line.len()).collect());
        }
        let first = start.map(|label| self.interval(label)).transpose()?;
        let last = end.map(|label| self.interval(label)).transpose()?;
        let order = self.circle.as_ref().map_or(self.line.order, |circle| circle.order);
        let needs_order = start.is_none() || end.is_none() || matches!(self.kind, Kind::Texts(_));
        let run = self.line.run(first, last);
        let crosses_a_jump = order == Order::Rising && self.line.order == Order::Unsorted;
        match run {
            Some(run) if needs_order || crosses_a_jump => return Ok(run),
            None if needs_order && order == Order::Unsorted => {
                return Err(Error::Invalid(format!(
                    "{:?} is not sorted, so {range} needs labels that it has once, and in that order",
                    self.name()
                )));
            }
            _ => {}
        }
        let degrees = |end: Option<&Label>| Some(number_of(end?)?.to_f64());
        let between = match (&self.circle, degrees(start), degrees(end)) {
            (Some(circle), Some(from), Some(to)) => circle.between(self, from, to)?,
            (Some(circle), Some(from), None) => circle.open(self, from, true)?,
            (Some(circle), None, Some(to)) => circle.open(self, to, false)?,
            _ => self.line.between(first, last),
        };
        match run.filter(|run| *run != between) {
            None => Ok(between),
            Some(run) => Err(Error::Invalid(format!(
                "{range} has two meanings, since {:?} is not sorted or has missing values: select the \
                 positions {}:{} for the steps from the one label to the other, or give an end that is \
                 no label for all values between them",
                self.name(),
                run[0],
                run[0] + run.len()
            ))),
        }
    }

    /// The part of the line that one label covers.
    fn interval(&self, label: &Label) -> Result<Interval> {
        let interval = match (label, &self.kind) {
            (Label::Text(text), Kind::Texts(texts)) => {
                let rank = rank(texts, text);
                Some(Interval::of_integers(rank, rank))
            }
            (Label::Text(text), Kind::Dates(time)) => {
                let moments = self.span(time, text)?.moments;
                Some(Interval::of_integers(moments.start, moments.end - 1))
            }
            (&Label::Date { year, month, day, nanosecond_of_day, calendar }, Kind::Dates(time)) => {
                let own = time.dates.calendar;
                if let Some(other) = calendar.filter(|&other| !agree(own, other, year)) {
                    return Err(Error::Invalid(format!(
                        "{label} is in the {other} calendar, and {:?} in the {own} calendar",
                        self.name()
                    )));
                }
                let date = Date { year, month, day, since_midnight: nanosecond_of_day.into() };
                let moment = time.dates.moment(date).filter(|_| date.since_midnight < DAY);
                moment.map(|moment| self.instant(moment))
            }
            (Label::Duration(nanoseconds), Kind::Numbers(_)) => self.duration(*nanoseconds),
            (_, Kind::Numbers(_)) => number_of(label).map(|number| self.around(number)),
            _ => None,
        };
        interval.ok_or_else(|| self.mismatch(label))
    }

    fn span(&self, time: &Time, text: &str) -> Result<Span> {
        time.dates.parse(text).ok_or_else(|| {
            Error::Invalid(format!(
                "{text:?} is not a date such as 2024-01 or 2024-01-31T06:00 in the {} calendar of {:?}; {}",
                time.dates.calendar,
                self.name(),
                self.extent()
            ))
        })
    }

    /// Programs round times that are stored as floats in different ways.
    fn instant(&self, moment: i128) -> Interval {
        let step =
            if self.line.smallest_step > 0.0 { self.line.smallest_step as i128 } else { DAY };
        let slack = if self.is_float { step.min(SECOND / 10) / 1000 } else { 0 };
        Interval::of_integers(moment - slack, moment + slack)
    }

    /// `None` unless the coordinate holds durations.
    fn duration(&self, nanoseconds: i128) -> Option<Interval> {
        let unit = crate::duration::unit_of(self.coordinate).filter(|&unit| unit > 0)?;
        Some(self.around(crate::duration::count(nanoseconds, unit)?))
    }

    /// `number` rounded to the coordinate's type, since 47.1 is another number in `float32`.
    fn as_held(&self, number: Number) -> Number {
        match &self.kind {
            Kind::Numbers(data_type) if self.is_float => rounded(number, data_type),
            _ => number,
        }
    }

    /// `number`, and what differs from it only by rounding.
    fn around(&self, number: Number) -> Interval {
        let held = self.as_held(number);
        if !self.is_float || held.to_f64().is_infinite() {
            return Interval { low: held, high: held };
        }
        let (held, slack) = (held.to_f64(), self.slack(held.to_f64()));
        Interval { low: Number::Float(held - slack), high: Number::Float(held + slack) }
    }

    fn slack(&self, number: f64) -> f64 {
        let size = if self.circle.is_some() { 360.0 } else { number.abs() };
        match self.line.smallest_step {
            _ if !self.is_float || number.is_infinite() => 0.0,
            0.0 => size * f64::EPSILON,
            step => (size.max(step) * ROUNDING).min(step * ROUNDING_OF_A_STEP),
        }
    }

    fn name(&self) -> &str {
        self.coordinate.name()
    }

    fn units(&self) -> Option<&str> {
        let units = self.coordinate.attributes.get("units").and_then(Json::as_str);
        units.filter(|units| !["", "1"].contains(units) && !self.coordinate.is_time())
    }

    fn expect_some(&self, found: Vec<usize>, label: &dyn std::fmt::Display) -> Result<Vec<usize>> {
        if found.is_empty() {
            let (name, extent) = (self.name(), self.extent());
            return Err(Error::Invalid(format!("{name:?} has nothing at {label}; {extent}")));
        }
        Ok(found)
    }

    fn mismatch(&self, label: &Label) -> Error {
        let given = match label {
            Label::Float(number) if number.is_nan() => "the missing value",
            Label::Integer(_) | Label::Float(_) => "the number",
            Label::Text(_) => "the text",
            Label::Date { .. } => "the date",
            Label::Duration(_) => "the duration",
            Label::Range { .. } => "the inner range",
            Label::List(_) => "the inner list",
        };
        let held = match self.kind {
            Kind::Numbers(_) => "numbers",
            Kind::Dates(_) => "dates",
            Kind::Texts(_) => "texts",
        };
        let (name, extent) = (self.name(), self.extent());
        Error::Invalid(format!(
            "{given} {label} is no label among the {held} of {name:?}; {extent}"
        ))
    }

    fn extent(&self) -> String {
        let ends = self.line.known().next().zip(self.line.known().next_back());
        let extremes = self.line.extent().map(|extent| (extent.low, extent.high));
        let order = self.circle.as_ref().map_or(self.line.order, |circle| circle.order);
        let Some((first, last)) = (if order == Order::Unsorted { extremes } else { ends }) else {
            return "it is empty".into();
        };
        let [first, last] = [first, last].map(|value| match &self.kind {
            Kind::Numbers(_) => self.coordinate.text(value),
            Kind::Dates(time) => time.dates.text(value.to_int(), false).unwrap_or("?".into()),
            Kind::Texts(texts) => texts[value.to_int() as usize / 2].clone(),
        });
        let units = self.units().map(|units| format!(" {units}")).unwrap_or_default();
        format!("it has {} steps from {first} to {last}{units}", self.line.len())
    }
}

/// A number that is too large for the type stays as it is.
fn rounded(number: Number, float: &DataType) -> Number {
    let mut element = float.default_element();
    let held = float.store(number, &mut element).and_then(|()| float.load(&element));
    held.filter(|held| held.to_f64().is_finite()).unwrap_or(number)
}

fn number_of(label: &Label) -> Option<Number> {
    match *label {
        Label::Integer(number) => Some(Number::Int(number)),
        Label::Float(number) if !number.is_nan() => Some(Number::Float(number)),
        _ => None,
    }
}

/// Whether two calendars give the days of `year` the same names.
fn agree(first: Calendar, second: Calendar, year: i32) -> bool {
    let is_gregorian =
        |calendar| matches!(calendar, Calendar::Standard | Calendar::ProlepticGregorian);
    first == second || (is_gregorian(first) && is_gregorian(second) && year > 1582)
}

fn index_of(positions: Vec<usize>) -> Index {
    match positions[..] {
        [first, ..] if is_run(&positions) => {
            (first as u64..(first + positions.len()) as u64).into()
        }
        _ => Index::List(positions.into_iter().map(|position| position as i128).collect()),
    }
}

/// A number that sorts as `text` does. It is odd for one of the `sorted`, and even between them.
fn rank(sorted: &[String], text: &str) -> i128 {
    match sorted.binary_search_by(|own| own.as_str().cmp(text)) {
        Ok(nth) => 2 * nth as i128 + 1,
        Err(nth) => 2 * nth as i128,
    }
}

fn text_of(data_type: &DataType, element: &[u8]) -> String {
    match data_type {
        DataType::Utf32(_) => {
            data_type.element_to_json(element).as_str().unwrap_or_default().into()
        }
        _ => String::from_utf8_lossy(element).trim_end_matches('\0').into(),
    }
}
