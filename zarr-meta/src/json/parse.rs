use jiter::{Jiter, JiterError, Peek};

use super::{Json, JsonObject, surrogates};
use crate::{Error, Result};

impl Json {
    /// The deepest nesting of arrays and objects that is read or stored.
    pub const MAX_DEPTH: usize = 128;

    /// Parses UTF-8 text, with or without a byte-order mark. Of repeated keys the last one counts.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let text = str::from_utf8(text)
            .map_err(|error| Error::Syntax(format!("the text must be saved as UTF-8 ({error})")))?;
        let text = surrogates::with_stand_ins(text);
        let mut parser = Jiter::new(text.as_bytes()).with_allow_inf_nan();
        whole_text(&mut parser).map_err(|fault| match fault {
            Fault::Syntax(error) => Error::Syntax(error.description(&parser)),
            Fault::TooDeep => too_deep(),
        })
    }
}

pub(super) fn too_deep() -> Error {
    Error::Syntax(format!("nested deeper than the limit of {}", Json::MAX_DEPTH))
}

enum Fault {
    Syntax(JiterError),
    TooDeep,
}

impl From<JiterError> for Fault {
    fn from(error: JiterError) -> Self {
        Self::Syntax(error)
    }
}

fn whole_text(parser: &mut Jiter) -> std::result::Result<Json, Fault> {
    let first = parser.peek()?;
    let value = value(parser, first, 0)?;
    parser.finish()?;
    Ok(value)
}

fn value(parser: &mut Jiter, peek: Peek, depth: usize) -> std::result::Result<Json, Fault> {
    Ok(match peek {
        Peek::Array | Peek::Object if depth == Json::MAX_DEPTH => return Err(Fault::TooDeep),
        Peek::Null => parser.known_null().map(|()| Json::Null)?,
        Peek::True | Peek::False => parser.known_bool(peek)?.into(),
        Peek::String => parser.known_str()?.into(),
        Peek::Array => {
            let mut items = Vec::new();
            let mut next = parser.known_array()?;
            while let Some(peek) = next {
                items.push(value(parser, peek, depth + 1)?);
                next = parser.array_step()?;
            }
            Json::Array(items)
        }
        Peek::Object => {
            let mut object = JsonObject::new();
            let mut next = parser.known_object()?.map(str::to_owned);
            while let Some(key) = next {
                let peek = parser.peek()?;
                object.insert(key, value(parser, peek, depth + 1)?);
                next = parser.next_key()?.map(str::to_owned);
            }
            object.into()
        }
        _ => number(&String::from_utf8_lossy(parser.known_number_bytes(peek)?)),
    })
}

pub(super) fn number(text: &str) -> Json {
    if text.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit()) {
        text.parse().map_or_else(|_| Json::BigInt(text.to_owned()), Json::Int)
    } else {
        text.parse::<f64>().ok().into()
    }
}
