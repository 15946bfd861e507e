//! Values and names as text.

use std::io::{self, Write};

use zarr_array::meta::Number;
use zarr_array::{DataType, Json, Values};

/// Shows control characters as escapes, so that stored text cannot drive the terminal.
pub fn escaped(text: &str) -> String {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .flat_map(|c| if is_unsafe(c) { c.escape_default().collect() } else { vec![c] })
        .collect()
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
    match (data_type, data_type.load(element)) {
        (DataType::Float32, Some(Number::Float(value))) if value.is_finite() => {
            format!("{:e}", value as f32).parse::<f64>().ok().into()
        }
        (DataType::Float16 | DataType::BFloat16, Some(Number::Float(value)))
            if value.is_finite() =>
        {
            let rounded = (0..5)
                .filter_map(|digits| format!("{value:.digits$e}").parse::<f64>().ok())
                .map(Json::from);
            rounded
                .into_iter()
                .find(|short| data_type.element_from_json(short).is_ok_and(|back| back == element))
                .unwrap_or(value.into())
        }
        _ => data_type.element_to_json(element),
    }
}

/// An element as one word of text. Strings are quoted.
pub fn text(data_type: &DataType, element: &[u8]) -> String {
    let bare = |json: &Json| json.as_str().map_or_else(|| json.to_string(), str::to_owned);
    match (data_type, json(data_type, element)) {
        (DataType::String | DataType::Utf32(_), Json::String(text)) => format!("{text:?}"),
        (DataType::Bytes | DataType::Raw(_) | DataType::NullTerminated(_), _) => {
            let padding = element
                .iter()
                .rev()
                .take_while(|&&byte| byte == 0 && matches!(data_type, DataType::NullTerminated(_)));
            format!("b\"{}\"", element[..element.len() - padding.count()].escape_ascii())
        }
        (DataType::DateTime(_) | DataType::TimeDelta(_), ticks) if ticks == i64::MIN.into() => {
            "NaT".into()
        }
        (DataType::Struct(fields), _) => {
            let mut rest = element;
            let fields = fields.iter().map(|field| {
                text(
                    &field.data_type,
                    rest.split_off(..field.data_type.size().unwrap_or(0)).unwrap_or_default(),
                )
            });
            format!("({})", fields.collect::<Vec<_>>().join(","))
        }
        (_, Json::Array(parts)) => {
            format!("{}+{}j", bare(&parts[0]), bare(&parts[1])).replace("+-", "-")
        }
        (_, other) => bare(&other),
    }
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
        let ends = |&&length: &&u64| rest.is_multiple_of(length).then(|| rest /= length).is_some();
        self.shape.iter().rev().take_while(ends).count()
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
