use std::fmt::{self, Formatter, Write};

use super::{Json, surrogates};

impl fmt::Display for Json {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write_value(out, self, 0)
    }
}

fn write_value(out: &mut Formatter, value: &Json, depth: usize) -> fmt::Result {
    match value {
        Json::Null => out.write_str("null"),
        Json::Bool(value) => write!(out, "{value}"),
        Json::Int(value) => write!(out, "{value}"),
        Json::BigInt(digits) => out.write_str(digits),
        Json::Float(value) => write_float(out, *value),
        Json::String(text) => write_string(out, text),
        Json::Array(items) => {
            write_entries(out, ['[', ']'], items.iter().map(|item| (None, item)), depth)
        }
        Json::Object(object) => {
            let entries = object.iter().map(|(key, value)| (Some(key.as_str()), value));
            write_entries(out, ['{', '}'], entries, depth)
        }
    }
}

fn write_entries<'a>(
    out: &mut Formatter,
    [open, close]: [char; 2],
    entries: impl ExactSizeIterator<Item = (Option<&'a str>, &'a Json)>,
    depth: usize,
) -> fmt::Result {
    let indented = out.alternate() && entries.len() > 0;
    out.write_char(open)?;
    for (position, (key, value)) in entries.enumerate() {
        if position > 0 {
            out.write_str(if indented { "," } else { ", " })?;
        }
        if indented {
            write!(out, "\n{:1$}", "", 2 * depth + 2)?;
        }
        if let Some(key) = key {
            write_string(out, key)?;
            out.write_str(": ")?;
        }
        write_value(out, value, depth + 1)?;
    }
    if indented {
        write!(out, "\n{:1$}", "", 2 * depth)?;
    }
    out.write_char(close)
}

/// Python escapes what serde_json does, and also everything outside printable ASCII.
fn write_string(out: &mut Formatter, text: &str) -> fmt::Result {
    for unit in surrogates::units(&serde_json::to_string(text).map_err(|_| fmt::Error)?) {
        match u8::try_from(unit) {
            Ok(ascii @ ..0x7f) => out.write_char(ascii.into())?,
            _ => write!(out, "\\u{unit:04x}")?,
        }
    }
    Ok(())
}

/// Python's `repr`. The digits come from ryu, because `{:e}` breaks ties the other way.
fn write_float(out: &mut Formatter, value: f64) -> fmt::Result {
    if value.is_nan() {
        return out.write_str("NaN");
    }
    if value.is_sign_negative() {
        out.write_char('-')?;
    }
    if value.is_infinite() {
        return out.write_str("Infinity");
    }
    let mut buffer = ryu::Buffer::new();
    let text = buffer.format_finite(value.abs());
    if let Some((digits, exponent)) = text.split_once('e') {
        let exponent: i32 = exponent.parse().map_err(|_| fmt::Error)?;
        write!(out, "{digits}e{exponent:+03}")
    } else if let Some(digits) = text.strip_prefix("0.0000") {
        // The one decade that ryu writes out and Python does not.
        let (first, rest) = digits.split_at(1);
        write!(out, "{first}{}{rest}e-05", if rest.is_empty() { "" } else { "." })
    } else {
        out.write_str(text)
    }
}
