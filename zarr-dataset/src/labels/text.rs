//! Labels as the command spells them. What a word means depends on the coordinate.

use zarr_array::DataType;
use zarr_array::meta::Number;

use super::{Kind, Label, Labels};
use crate::{Error, Result};

/// The items of `[a,b]`, which commas outside quotes part. `None` if `text` is no list.
pub(super) fn items(text: &str) -> Option<impl Iterator<Item = &str>> {
    let mut is_quoted = false;
    Some(text.trim().strip_prefix('[')?.strip_suffix(']')?.split(move |letter| {
        is_quoted ^= letter == '"';
        letter == ',' && !is_quoted
    }))
}

impl Labels<'_> {
    /// One label or a range.
    pub(super) fn parse(&self, text: &str) -> Result<Label> {
        let text = unquoted(text.trim());
        let ends = match self.kind {
            Kind::Texts(_) => None,
            Kind::Dates(_) => split_dates(text),
            Kind::Numbers(_) => text.split_once(':'),
        };
        let Some((start, end)) = ends else { return self.word(text) };
        let end_of = |word: &str| (!word.is_empty()).then(|| self.word(word)).transpose();
        Ok(Label::range(end_of(start.trim())?, end_of(end.trim())?))
    }

    fn word(&self, word: &str) -> Result<Label> {
        if !matches!(self.kind, Kind::Numbers(_)) {
            return Ok(word.into());
        }
        let is_bool = *self.coordinate.array().data_type() == DataType::Bool;
        let flag = word.to_ascii_lowercase().parse::<bool>().ok().filter(|_| is_bool);
        let label = number(word).map(|number| match number {
            Number::Int(value) => Label::Integer(value),
            Number::Float(value) => Label::Float(value),
        });
        let label = label.or(flag.map(Label::from));
        label.or_else(|| duration(word).map(Label::Duration)).ok_or_else(|| {
            let (name, extent) = (self.coordinate.name(), self.extent());
            Error::Invalid(format!("{word:?} is not a number, as {name:?} needs; {extent}"))
        })
    }
}

pub(super) fn number(word: &str) -> Option<Number> {
    let float = || word.parse().ok().filter(|value: &f64| !value.is_nan());
    word.parse().ok().map(Number::Int).or_else(|| float().map(Number::Float))
}

/// Reads a number and a unit, such as `24h` or `1.5 days`, as nanoseconds.
pub(super) fn duration(text: &str) -> Option<i128> {
    let (count, unit) = text.split_at(text.find(char::is_alphabetic)?);
    crate::duration::length(number(count.trim())?, crate::duration::named(unit)?)
}

fn unquoted(text: &str) -> &str {
    let inside = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

/// A colon separates two dates if a year or nothing follows it. Otherwise it is part of a time.
fn split_dates(label: &str) -> Option<(&str, &str)> {
    let begins_a_date = |rest: &str| {
        let digits = rest.trim_start_matches('-').chars().take_while(char::is_ascii_digit).count();
        rest.is_empty() || digits > 2
    };
    let mut colons = label.match_indices(':').map(|(at, _)| (&label[..at], label[at + 1..].trim()));
    colons.find(|(before, after)| !before.contains(['T', ' ']) || begins_a_date(after))
}
