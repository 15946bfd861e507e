//! Chunk keys.

use std::fmt::Write;

use crate::fields::{self, named_json};
use crate::{Error, Json, Result};

/// How chunk coordinates become a key. Each variant holds its separator, `/` or `.`.
///
/// ```
/// use zarr_meta::KeyEncoding;
///
/// assert_eq!(KeyEncoding::Default('/').key(&[1, 20]), "c/1/20");
/// assert_eq!(KeyEncoding::V2('.').coordinates("1.20", 2), Some(vec![1, 20]));
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyEncoding {
    /// `c/1/2`, and `c` with no axes.
    Default(char),
    /// `1.2`, and `0` with no axes.
    V2(char),
}

impl KeyEncoding {
    /// The character between coordinates.
    pub fn separator(self) -> char {
        let (Self::Default(separator) | Self::V2(separator)) = self;
        separator
    }

    /// The key of a chunk, relative to its array.
    pub fn key(self, coordinates: &[u64]) -> String {
        let mut key = String::with_capacity(32);
        match self {
            Self::Default(_) => key.push('c'),
            Self::V2(_) if coordinates.is_empty() => key.push('0'),
            Self::V2(_) => {}
        }
        for coordinate in coordinates {
            if !key.is_empty() {
                key.push(self.separator());
            }
            write!(key, "{coordinate}").expect("writing to a string cannot fail");
        }
        key
    }

    /// The coordinates for which [`key`](Self::key) gives exactly `key`.
    pub fn coordinates(self, key: &str, rank: usize) -> Option<Vec<u64>> {
        let numbers = key.split(self.separator()).skip(matches!(self, Self::Default(_)).into());
        let coordinates: Vec<u64> =
            numbers.take(rank).map(|n| n.parse().ok()).collect::<Option<_>>()?;
        (coordinates.len() == rank && self.key(&coordinates) == key).then_some(coordinates)
    }

    pub(crate) fn from_v3(json: Json) -> Result<Self> {
        let (name, mut settings) = fields::named(json)?;
        let separator = settings.optional("separator", separator);
        let encoding = match name.as_str() {
            "default" => Self::Default(separator?.unwrap_or('/')),
            "v2" => Self::V2(separator?.unwrap_or('.')),
            _ => return Err(Error::Unsupported { kind: "chunk key encoding", name }),
        };
        settings.finish()?;
        Ok(encoding)
    }

    pub(crate) fn to_v3(self) -> Json {
        let name = if matches!(self, Self::V2(_)) { "v2" } else { "default" };
        named_json(name, [("separator", self.separator().to_string().into())])
    }
}

/// Whether `key`, relative to an array, has the form of a chunk's key in some encoding.
/// This does not ask the metadata, which may be what is damaged.
pub fn is_chunk_key(key: &str) -> bool {
    let mut names = key.split(['/', '.']).enumerate();
    names.all(|(at, name)| {
        (at == 0 && name == "c")
            || (!name.is_empty() && name.bytes().all(|byte| byte.is_ascii_digit()))
    })
}

pub(crate) fn separator(json: Json) -> Result<char> {
    match json.as_str() {
        Some("/") => Ok('/'),
        Some(".") => Ok('.'),
        _ => Err(Error::expected(r#"the separator "/" or ".""#, &json)),
    }
}
