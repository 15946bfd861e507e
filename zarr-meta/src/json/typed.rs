//! [`Json`] into a type of the caller's.

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::Error;

use super::deserialize::RAW_TEXT;
use super::{Json, JsonObject, surrogates};

type Result<T> = std::result::Result<T, Error>;

impl Json {
    /// Converts the value to a type of the caller's through serde.
    ///
    /// `NaN` and the infinities arrive in `f32` and `f64`, integers in any type that holds them
    /// exactly, and text as [`as_str`](Self::as_str) gives it. An `f32` is the nearest to a float,
    /// and an error beyond its range.
    ///
    /// A type that takes any value, such as `serde_json::Value` or an untagged enum, may turn what
    /// strict JSON lacks into `null`. So for those a `NaN`, an infinity or a lone surrogate is an
    /// error. `Json` itself takes everything.
    ///
    /// ```
    /// use zarr_meta::Json;
    ///
    /// let range = Json::parse(b"[0, Infinity]")?;
    /// assert_eq!(range.deserialize::<(u8, f64)>()?, (0, f64::INFINITY));
    /// assert!(range.deserialize::<serde_json::Value>().is_err());
    /// # Ok::<(), zarr_meta::Error>(())
    /// ```
    pub fn deserialize<T: DeserializeOwned>(&self) -> crate::Result<T> {
        T::deserialize(Value(self)).map_err(|error| crate::Error::invalid(error.to_string()))
    }
}

#[derive(Clone, Copy)]
struct Value<'a>(&'a Json);

/// An object's key, which can also stand for a number or a flag.
struct Key(Json);

fn entries(object: &JsonObject) -> impl Iterator<Item = (Key, Value<'_>)> {
    object.iter().map(|(key, value)| (Key(key.as_str().into()), Value(value)))
}

impl Value<'_> {
    /// Hands over the value as it is held.
    fn visit<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Json::Null => visitor.visit_unit(),
            Json::Bool(value) => visitor.visit_bool(*value),
            Json::Int(value) => visit_integer(*value, visitor),
            Json::BigInt(_) => visitor.visit_u128(self.0.to_u128().map_err(Error::custom)?),
            Json::Float(value) => visitor.visit_f64(*value),
            Json::String(text) => visitor.visit_str(text),
            Json::Array(items) => {
                SeqDeserializer::new(items.iter().map(Value)).deserialize_any(visitor)
            }
            Json::Object(object) => MapDeserializer::new(entries(object)).deserialize_any(visitor),
        }
    }

    /// Hands over a number as a float of the type `name`, to which `round` rounds.
    fn visit_float<'de, V: Visitor<'de>>(
        self,
        name: &str,
        round: fn(f64) -> f64,
        visitor: V,
    ) -> Result<V::Value> {
        let Some(rounded) = self.0.as_f64().map(round) else { return self.visit(visitor) };
        let is_held = match self.0 {
            Json::Float(value) => rounded.is_finite() == value.is_finite(),
            integer => format!("{rounded:.0}") == integer.to_string(),
        };
        if !is_held {
            return Err(Error::custom(format!("{name} cannot hold {}", self.0.excerpt())));
        }
        visitor.visit_f64(rounded)
    }
}

fn visit_integer<'de, V: Visitor<'de>>(value: i128, visitor: V) -> Result<V::Value> {
    if let Ok(value) = value.try_into() {
        return visitor.visit_u64(value);
    }
    if let Ok(value) = value.try_into() {
        return visitor.visit_i64(value);
    }
    visitor.visit_i128(value)
}

/// Defines each of the listed methods of `Deserializer` with the same body.
macro_rules! methods {
    (|$this:ident, $visitor:ident| $body:expr; $($name:ident $(($($unused:ty),*))?)*) => {$(
        fn $name<V: Visitor<'de>>($this, $($(_: $unused,)*)? $visitor: V) -> Result<V::Value> {
            $body
        }
    )*};
}

type Name = &'static str;
type Names = &'static [Name];

impl<'de> Deserializer<'de> for Value<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Json::Float(value) if !value.is_finite() => {
                Err(Error::custom(format!("{} can be read only into f32, f64 or Json", self.0)))
            }
            Json::String(text) => {
                visitor.visit_str(&surrogates::to_unicode(text).map_err(Error::custom)?)
            }
            Json::Object(object) => {
                let mut entries = Vec::new();
                for (key, value) in object.iter() {
                    let key = surrogates::to_unicode(key).map_err(Error::custom)?;
                    entries.push((key, Value(value)));
                }
                MapDeserializer::new(entries.into_iter()).deserialize_any(visitor)
            }
            _ => self.visit(visitor),
        }
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.visit_float("f32", |value| (value as f32).into(), visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.visit_float("f64", |value| value, visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if *self.0 == Json::Null { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: Name,
        visitor: V,
    ) -> Result<V::Value> {
        if name == RAW_TEXT {
            let entry = (RAW_TEXT, self.0.to_string());
            return visitor.visit_map(MapDeserializer::new([entry].into_iter()));
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: Name, _: Names, visitor: V) -> Result<V::Value> {
        match self.0 {
            Json::String(variant) => visitor.visit_enum(variant.as_str().into_deserializer()),
            Json::Object(object) if object.len() == 1 => visitor
                .visit_enum(MapAccessDeserializer::new(MapDeserializer::new(entries(object)))),
            _ => self.visit(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    methods! {
        |self, visitor| self.visit(visitor);
        deserialize_bool deserialize_char deserialize_str deserialize_string deserialize_identifier
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_bytes deserialize_byte_buf deserialize_unit deserialize_unit_struct(Name)
        deserialize_seq deserialize_tuple(usize) deserialize_tuple_struct(Name, usize)
        deserialize_map deserialize_struct(Name, Names)
    }
}

impl Key {
    /// The value that the key spells, or else its text.
    fn unquoted(self) -> Json {
        Json::parse(self.0.as_str().unwrap_or_default().as_bytes()).unwrap_or(self.0)
    }
}

impl<'de> Deserializer<'de> for Key {
    type Error = Error;

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: Name, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: Name,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value> {
        Value(&self.0).deserialize_enum(name, variants, visitor)
    }

    methods! {
        |self, visitor| Value(&self.unquoted()).visit(visitor);
        deserialize_bool deserialize_f32 deserialize_f64
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }

    methods! {
        |self, visitor| Value(&self.0).visit(visitor);
        deserialize_any deserialize_ignored_any
        deserialize_char deserialize_str deserialize_string deserialize_identifier
        deserialize_bytes deserialize_byte_buf deserialize_unit deserialize_unit_struct(Name)
        deserialize_seq deserialize_tuple(usize) deserialize_tuple_struct(Name, usize)
        deserialize_map deserialize_struct(Name, Names)
    }
}

impl IntoDeserializer<'_, Error> for Value<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl IntoDeserializer<'_, Error> for Key {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
