//! The header of a `.npy` file: a magic string, a length, and a Python dict.

use std::io::{Read, Write};
use std::iter::Peekable;
use std::str::Chars;

use anyhow::{Context, Result, bail, ensure};
use zarr_array::Json;

const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_LENGTH: u32 = 16 << 20;
const ALIGNMENT: usize = 64;
/// NumPy leaves room for this many digits in the first length, so that a file can grow in place.
const GROWTH_DIGITS: usize = 21;

pub struct Header {
    /// The data type, with lists for Python's tuples.
    pub description: Json,
    pub fortran_order: bool,
    pub shape: Vec<u64>,
}

impl Header {
    pub fn read(reader: &mut impl Read) -> Result<Self> {
        let mut start = [0; 8];
        let has_magic = reader.read_exact(&mut start).is_ok() && start.starts_with(MAGIC);
        ensure!(!start.starts_with(b"PK"), "it is a zip archive, such as a .npz; unpack it first");
        ensure!(has_magic, "it does not start with NumPy's magic string");
        let version = start[MAGIC.len()];
        ensure!((1..=3).contains(&version), "its version is {version}, not 1, 2 or 3");

        let mut length = [0; 4];
        reader.read_exact(&mut length[..if version == 1 { 2 } else { 4 }])?;
        let length = u32::from_le_bytes(length);
        ensure!(length <= MAX_LENGTH, "its header is longer than {MAX_LENGTH} bytes");
        let mut bytes = vec![0; length as usize];
        reader.read_exact(&mut bytes).context("its header is cut short")?;
        // Versions 1 and 2 are in Latin-1.
        let text = match version {
            3 => String::from_utf8(bytes)?,
            _ => bytes.into_iter().map(char::from).collect(),
        };
        Self::parse(&text).context("its header is invalid")
    }

    fn parse(text: &str) -> Result<Self> {
        let dict = Json::parse(python_as_json(text)?.as_bytes())?;
        let lengths = dict.get("shape").and_then(Json::as_array);
        let shape = lengths.and_then(|lengths| lengths.iter().map(Json::to_int).collect());
        let fortran_order = dict.get("fortran_order").and_then(Json::as_bool);
        Ok(Self {
            description: dict.get("descr").context("it has no `descr`")?.clone(),
            fortran_order: fortran_order.context("`fortran_order` is not True or False")?,
            shape: shape.context("`shape` is not a tuple of lengths")?,
        })
    }
}

/// Writes the header for elements in C order, as NumPy would.
pub fn write(out: &mut dyn Write, description: &Json, shape: &[u64]) -> Result<()> {
    let lengths: Vec<String> = shape.iter().map(u64::to_string).collect();
    let dict = format!(
        "{{'descr': {}, 'fortran_order': False, 'shape': ({}{}), }}{}",
        python_type(description),
        lengths.join(", "),
        if shape.len() == 1 { "," } else { "" },
        " ".repeat(lengths.first().map_or(0, |first| GROWTH_DIGITS - first.len())),
    );
    let (version, length_size) =
        if dict.len() + ALIGNMENT < u16::MAX.into() { (1, 2) } else { (2, 4) };
    let unpadded = MAGIC.len() + 2 + length_size + dict.len() + 1;
    let text = format!("{dict}{}\n", " ".repeat(ALIGNMENT - unpadded % ALIGNMENT));
    let length = u32::try_from(text.len())?.to_le_bytes();
    Ok(out.write_all(&[MAGIC, &[version, 0], &length[..length_size], text.as_bytes()].concat())?)
}

/// A type code, or a list of the fields' names and types. It is in ASCII.
fn python_type(description: &Json) -> String {
    let Some(fields) = description.as_array() else {
        return python_quoted(description.as_str().unwrap_or_default());
    };
    let tuple = |field: &Json| {
        let parts: Vec<String> = field.as_array().into_iter().flatten().map(python_type).collect();
        format!("({})", parts.join(", "))
    };
    format!("[{}]", fields.iter().map(tuple).collect::<Vec<_>>().join(", "))
}

fn python_quoted(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\'' | '\\' => format!("\\{letter}"),
        ' '..='~' => letter.into(),
        _ => format!("\\U{:08x}", u32::from(letter)),
    };
    format!("'{}'", String::from_iter(text.chars().map(escape)))
}

/// Respells a Python literal, so that the JSON parser can check and read it.
fn python_as_json(text: &str) -> Result<String> {
    let mut json = String::new();
    let mut rest = text.chars().peekable();
    while let Some(letter) = rest.next() {
        match letter {
            '\'' | '"' => json += &Json::from(python_string(&mut rest, letter)?).to_string(),
            '(' => json.push('['),
            ')' | ']' | '}' => {
                json.truncate(json.strip_suffix(',').unwrap_or(&json).len());
                json.push(if letter == ')' { ']' } else { letter });
            }
            // Python 2 marks long integers and text so.
            'L' if json.ends_with(|last: char| last.is_ascii_digit()) => {}
            'u' if matches!(rest.peek(), Some('\'' | '"')) => {}
            _ if letter.is_whitespace() => {}
            _ => json.push(letter.to_ascii_lowercase()),
        }
    }
    Ok(json)
}

/// The rest of a string, with the escapes that Python's `repr` uses.
fn python_string(rest: &mut Peekable<Chars>, quote: char) -> Result<String> {
    let mut text = String::new();
    loop {
        match rest.next().context("a string does not end")? {
            '\\' => text.push(escaped_letter(rest)?),
            letter if letter == quote => return Ok(text),
            letter => text.push(letter),
        }
    }
}

fn escaped_letter(rest: &mut Peekable<Chars>) -> Result<char> {
    let digits = match rest.next() {
        Some('n') => return Ok('\n'),
        Some('r') => return Ok('\r'),
        Some('t') => return Ok('\t'),
        Some(letter @ ('\\' | '\'' | '"')) => return Ok(letter),
        Some('x') => 2,
        Some('u') => 4,
        Some('U') => 8,
        _ => bail!("a string has an unknown escape"),
    };
    let code = u32::from_str_radix(&rest.take(digits).collect::<String>(), 16);
    code.ok().and_then(char::from_u32).context("an escape in a string is no character")
}
