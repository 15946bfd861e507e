//! Halves of UTF-16 pairs that stand alone, as Python writes for a file name that is not UTF-8.
//!
//! A Rust string cannot hold one, so in memory it is [`MARK`] and the four digits of its escape.

use std::borrow::Cow;

use crate::{Error, Json, Result};

/// A noncharacter, which Unicode sets aside for a program's own use.
const MARK: char = '\u{fdd0}';
const ESCAPED_MARK: &str = r"\ufdd0";

fn unit(text: &str) -> Option<u16> {
    let digits = text.get(..4).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
    u16::from_str_radix(digits?, 16).ok()
}

fn escaped_unit(text: &str) -> Option<u16> {
    unit(text.strip_prefix(r"\u")?)
}

/// The unit that `text` stands for when it follows the mark.
fn marked_unit(text: &str) -> Option<u16> {
    let unit = unit(text).filter(|unit| matches!(unit, 0xd800..=0xdfff | 0xfdd0))?;
    text.starts_with(&format!("{unit:04x}")).then_some(unit)
}

/// JSON text in which each lone surrogate's escape has become that of its stand-in.
pub(super) fn with_stand_ins(json: &str) -> Cow<'_, str> {
    if !json.contains(r"\u") && !json.contains(MARK) {
        return json.into();
    }
    let json = json.replace(MARK, ESCAPED_MARK);
    let mut result = String::with_capacity(json.len());
    let mut rest = json.as_str();
    while let Some(at) = rest.find('\\') {
        result.push_str(&rest[..at]);
        rest = &rest[at..];
        let after = rest.get(6..).unwrap_or_default();
        let copied = match (escaped_unit(rest), escaped_unit(after)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => 12,
            (Some(0xfdd0), _) if marked_unit(after).is_none() => 6,
            // A real mark that would be taken for a stand-in gets one itself.
            (Some(unit @ (0xd800..=0xdfff | 0xfdd0)), _) => {
                result.push_str(&format!("{ESCAPED_MARK}{unit:04x}"));
                rest = after;
                continue;
            }
            _ if rest.starts_with(r"\\") => 2,
            _ => 1,
        };
        result.push_str(&rest[..copied]);
        rest = &rest[copied..];
    }
    (result + rest).into()
}

/// The UTF-16 units of `text`, with surrogates in place of their stand-ins.
pub(super) fn units(text: &str) -> impl Iterator<Item = u16> {
    text.split(MARK).enumerate().flat_map(|(nth, piece)| {
        let (first, rest) = match marked_unit(piece) {
            _ if nth == 0 => (None, piece),
            Some(unit) => (Some(unit), &piece[4..]),
            None => (Some(MARK as u16), piece),
        };
        first.into_iter().chain(rest.encode_utf16())
    })
}

/// The text that `held` stands for. Fails if it has a lone surrogate.
pub(super) fn to_unicode(held: &str) -> Result<Cow<'_, str>> {
    if !held.contains(MARK) {
        return Ok(held.into());
    }
    let Ok(text) = String::from_utf16(&Vec::from_iter(units(held))) else {
        let shown = Json::from(held).excerpt();
        return Err(Error::invalid(format!("{shown} has a lone surrogate, so it is not Unicode")));
    };
    Ok(text.into())
}

/// How `text` is held: a real mark that would be taken for a stand-in gets one itself.
pub(super) fn from_unicode(text: String) -> String {
    if !text.contains(MARK) {
        return text;
    }
    let mut held = String::new();
    for (at, letter) in text.char_indices() {
        held.push(letter);
        if letter == MARK && marked_unit(&text[at + MARK.len_utf8()..]).is_some() {
            held.push_str("fdd0");
        }
    }
    held
}
