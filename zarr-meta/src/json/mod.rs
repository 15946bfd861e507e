//! JSON as Python reads and writes it.

mod deserialize;
mod from_serde;
mod parse;
mod serialize;
mod surrogates;
mod typed;
mod write;

use crate::{Error, Result};

/// A JSON object that keeps its keys in insertion order.
pub type JsonObject = indexmap::IndexMap<String, Json>;

/// A JSON value. Unlike `serde_json::Value` it holds all that Python puts in attributes: `NaN`,
/// infinities and integers of any size. A lone surrogate such as `\udcb0` is held as U+FDD0 followed
/// by `dcb0`, and is written as it was.
///
/// `{}` formats it on one line and `{:#}` with an indent of two, both as Python's `json` does.
///
/// ```
/// use zarr_meta::Json;
///
/// let mut json = Json::parse(br#"{"range": [0, 1e3], "missing": NaN}"#)?;
/// json.get_mut("range").and_then(Json::as_array_mut).unwrap().push("K".into());
/// assert_eq!(json.to_string(), r#"{"range": [0, 1000.0, "K"], "missing": NaN}"#);
/// # Ok::<(), zarr_meta::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[allow(missing_docs)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    Int(i128),
    /// The decimal digits of an integer that does not fit `Int`.
    BigInt(String),
    Float(f64),
    String(String),
    Array(Vec<Json>),
    Object(Box<JsonObject>),
}

impl Json {
    /// An object with the given entries, in their order.
    pub fn object<K: Into<String>>(entries: impl IntoIterator<Item = (K, Json)>) -> Self {
        entries.into_iter().map(|(key, value)| (key.into(), value)).collect::<JsonObject>().into()
    }

    /// The value under `key`, if this is an object that has it.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.as_object()?.get(key)
    }

    /// As [`get`](Self::get), to change the value in place.
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Json> {
        self.as_object_mut()?.get_mut(key)
    }

    /// The entries, if this is an object.
    pub fn as_object(&self) -> Option<&JsonObject> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// The entries to change, if this is an object. `shift_remove` keeps the others in order.
    pub fn as_object_mut(&mut self) -> Option<&mut JsonObject> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// The items, if this is an array.
    pub fn as_array(&self) -> Option<&[Json]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The items to change, if this is an array.
    pub fn as_array_mut(&mut self) -> Option<&mut Vec<Json>> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The value, if this is `true` or `false`.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(*value) } else { None }
    }

    /// The value, if this is an integer in the range of `T`.
    pub fn as_int<T: TryFrom<i128>>(&self) -> Option<T> {
        if let Self::Int(value) = self { T::try_from(*value).ok() } else { None }
    }

    /// The value, if this is an integer in the range of `T`, also when it is written as `3.0` or
    /// `"3"`.
    pub fn to_int<T: TryFrom<i128>>(&self) -> Option<T> {
        let whole = |value: f64| (value.fract() == 0.0).then_some(value as i128);
        let value = match self {
            Self::Int(value) => *value,
            Self::Float(value) => whole(*value)?,
            Self::String(text) => {
                text.trim().parse().ok().or_else(|| whole(text.trim().parse().ok()?))?
            }
            _ => return None,
        };
        T::try_from(value).ok()
    }

    /// The nearest `f64`, if this is a number.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(value) => Some(*value as f64),
            Self::BigInt(digits) => digits.parse().ok(),
            Self::Float(value) => Some(*value),
            _ => None,
        }
    }

    /// The value of a `BigInt`, if serde has a type for it.
    fn to_u128(&self) -> Result<u128> {
        let too_large = |_| Error::invalid(format!("{} has more than 128 bits", self.excerpt()));
        self.to_string().parse().map_err(too_large)
    }

    /// The value on one line, cut to at most 80 characters for a message.
    pub fn excerpt(&self) -> String {
        let mut text = self.to_string();
        if text.len() > 80 {
            text.replace_range(77.., "...");
        }
        text
    }
}

/// Floats compare by their text, so `NaN` equals itself and `-0.0` differs from `0.0`.
impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => {
                a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
            }
            (Self::BigInt(a), Self::BigInt(b)) | (Self::String(a), Self::String(b)) => a == b,
            (Self::Array(a), Self::Array(b)) => a == b,
            (Self::Object(a), Self::Object(b)) => a == b,
            _ => false,
        }
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        use serde_json::Value;
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => value.into(),
            // Its text is exact even with `arbitrary_precision`.
            Value::Number(number) => parse::number(&number.to_string()),
            Value::String(text) => surrogates::from_unicode(text).into(),
            Value::Array(items) => items.into(),
            Value::Object(map) => Self::object(
                map.into_iter().map(|(key, value)| (surrogates::from_unicode(key), value.into())),
            ),
        }
    }
}

macro_rules! json_from {
    ($($source:ty),* => |$value:ident| $json:expr) => {$(
        impl From<$source> for Json {
            fn from($value: $source) -> Self {
                $json
            }
        }
    )*};
}

json_from!(bool => |value| Json::Bool(value));
json_from!(i8, i16, i32, i64, u8, u16, u32, u64, usize => |value| Json::Int(value as i128));
json_from!(f32 => |value| Json::Float(value.into()));
json_from!(f64 => |value| Json::Float(value));
json_from!(&str => |value| Json::String(value.into()));
json_from!(String => |value| Json::String(value));
json_from!(JsonObject => |value| Json::Object(Box::new(value)));

impl<T: Into<Json>> From<Vec<T>> for Json {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Json>> FromIterator<T> for Json {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }
}
