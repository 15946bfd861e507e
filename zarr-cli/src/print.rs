//! Values and names as text.

use std::io::{self, Write};

use zarr_array::meta::{Field, Number};
use zarr_array::{DataType, Json, Values};

/// Shows control characters as escapes, so that stored text cannot drive the terminal.
pub fn escaped(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        let turns_text = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if letter.is_control() || turns_text {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

/// Cuts long text short for a table or a list.
pub fn shortened(text: String) -> String {
    if text.chars().count() > 60 {
        text.chars().take(57).chain("...".chars()).collect()
    } else {
        text
    }
}

/// An element as JSON. A float has the fewest digits that read back as the same value of its type.
pub fn json(data_type: &DataType, element: &[u8]) -> Json {
    if let Some(part) = data_type.complex_part() {
        return element.chunks(element.len() / 2).map(|half| json(&part, half)).collect();
    }
    let value = match data_type.load(element) {
        Some(Number::Float(value)) if value.is_finite() => value,
        _ => return data_type.element_to_json(element),
    };
    match data_type {
        DataType::Float32 => format!("{:e}", value as f32).parse::<f64>().ok().into(),
        DataType::Float16 | DataType::BFloat16 => shortest_half(data_type, element, value),
        _ => data_type.element_to_json(element),
    }
}

/// Rust has no shortest form for 16-bit floats, so each number of digits is tried.
fn shortest_half(data_type: &DataType, element: &[u8], value: f64) -> Json {
    for digits in 0..5 {
        let rounded = Json::from(format!("{value:.digits$e}").parse().unwrap_or(value));
        if data_type.element_from_json(&rounded).is_ok_and(|back| back == element) {
            return rounded;
        }
    }
    value.into()
}

/// An element as one word of text. Strings are quoted.
pub fn text(data_type: &DataType, element: &[u8]) -> String {
    let bare = |json: &Json| json.as_str().map_or_else(|| json.to_string(), str::to_owned);
    match (data_type, json(data_type, element)) {
        (DataType::String | DataType::Utf32(_), Json::String(text)) => format!("{text:?}"),
        (DataType::Bytes | DataType::Raw(_), _) => byte_string(element),
        (DataType::NullTerminated(_), _) => {
            let padding = element.iter().rev().take_while(|&&byte| byte == 0).count();
            byte_string(&element[..element.len() - padding])
        }
        (DataType::DateTime(_) | DataType::TimeDelta(_), ticks) if ticks == i64::MIN.into() => {
            "NaT".into()
        }
        (DataType::Struct(fields), _) => record(fields, element),
        (_, Json::Array(parts)) => {
            format!("{}+{}j", bare(&parts[0]), bare(&parts[1])).replace("+-", "-")
        }
        (_, other) => bare(&other),
    }
}

fn byte_string(bytes: &[u8]) -> String {
    format!("b\"{}\"", bytes.escape_ascii())
}

fn record(fields: &[Field], mut element: &[u8]) -> String {
    let mut texts = Vec::new();
    for Field { data_type, .. } in fields {
        let bytes = element.split_off(..data_type.size().unwrap_or(0)).unwrap_or_default();
        texts.push(text(data_type, bytes));
    }
    format!("({})", texts.join(","))
}

/// Prints the elements of an array in C order, as they arrive in slabs.
pub struct Printer {
    shape: Vec<u64>,
    as_json: bool,
    printed: u64,
}

impl Printer {
    pub fn new(shape: &[u64], as_json: bool) -> Self {
        Self { shape: shape.to_vec(), as_json, printed: 0 }
    }

    /// How many axes, from the last, have just come to their end.
    fn axes_ended(&self) -> usize {
        let mut rest = self.printed;
        let mut ended = 0;
        for &length in self.shape.iter().rev() {
            if !rest.is_multiple_of(length) {
                break;
            }
            rest /= length;
            ended += 1;
        }
        ended
    }

    /// Text has a line for each row, or for each element of one axis, and an empty line between planes.
    pub fn print(&mut self, out: &mut dyn Write, values: &Values) -> io::Result<()> {
        for element in values.elements() {
            let ended = self.axes_ended();
            match (self.as_json, self.printed) {
                (true, 0) => write!(out, "{}", "[".repeat(ended))?,
                (true, _) => write!(out, "{}, {}", "]".repeat(ended), "[".repeat(ended))?,
                (false, 0) => {}
                (false, _) if ended == 0 && self.shape.len() > 1 => write!(out, " ")?,
                (false, _) => write!(out, "{}", "\n".repeat(ended.clamp(1, 2)))?,
            }
            if self.as_json {
                write!(out, "{}", json(values.data_type(), element))?;
            } else {
                write!(out, "{}", text(values.data_type(), element))?;
            }
            self.printed += 1;
        }
        Ok(())
    }

    pub fn finish(self, out: &mut dyn Write) -> io::Result<()> {
        match (self.as_json, self.printed) {
            (true, 0) => writeln!(out, "[]"),
            (true, _) => writeln!(out, "{}", "]".repeat(self.shape.len())),
            (false, 0) => Ok(()),
            (false, _) => writeln!(out),
        }
    }
}

/// Tells the user something that is no failure.
pub fn remark(text: &str) {
    let _ = writeln!(io::stderr(), "note: {}", escaped(text));
}

/// Tells the user why the command has failed.
pub fn failure(text: &str) {
    let _ = writeln!(io::stderr(), "zarrkit: {}", escaped(text));
}
