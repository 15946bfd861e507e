//! [`Json`] from any serde format.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::{Json, JsonObject, surrogates};

/// Asked for a newtype of this name, `serde_json` answers with a map from the name to the value's
/// text. Only so does an integer beyond 64 bits get here unrounded. Other formats ignore the name.
pub(super) const RAW_TEXT: &str = "$serde_json::private::RawValue";
/// How `serde_json` hands over a number if any crate has turned on its `arbitrary_precision`.
const NUMBER_TEXT: &str = "$serde_json::private::Number";

/// Reads from any format that describes itself. Byte strings, keys that are not text and nesting
/// beyond [`Json::MAX_DEPTH`] are errors.
///
/// From `serde_json`'s text, integers of any size and lone surrogates arrive exactly. The exception
/// is within `#[serde(flatten)]` and untagged or internally tagged enums: there `serde_json` has
/// made a float of an integer beyond 64 bits before this type sees it.
///
/// ```
/// use zarr_meta::Json;
///
/// let large: Json = serde_json::from_str("1180591620717411303425")?;
/// assert_eq!(large, Json::Int((1 << 70) + 1));
/// # Ok::<(), serde_json::Error>(())
/// ```
impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_newtype_struct(RAW_TEXT, Builder { depth: 0 })
    }
}

/// Builds a value that lies within `depth` arrays and objects.
#[derive(Clone, Copy)]
struct Builder {
    depth: usize,
}

impl Builder {
    fn deeper<E: Error>(self) -> Result<Self, E> {
        if self.depth == Json::MAX_DEPTH {
            return Err(E::custom(super::parse::too_deep()));
        }
        Ok(Self { depth: self.depth + 1 })
    }

    fn is_followed_by_text(self, key: &str) -> bool {
        key == NUMBER_TEXT || (key == RAW_TEXT && self.depth == 0)
    }
}

impl<'de> DeserializeSeed<'de> for Builder {
    type Value = Json;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Json, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Builder {
    type Value = Json;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_none<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<Json, D::Error> {
        input.deserialize_any(self)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, input: D) -> Result<Json, D::Error> {
        input.deserialize_any(self)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Json, E> {
        Ok(value.into())
    }

    fn visit_i128<E>(self, value: i128) -> Result<Json, E> {
        Ok(Json::Int(value))
    }

    fn visit_u128<E>(self, value: u128) -> Result<Json, E> {
        Ok(value.try_into().map_or_else(|_| Json::BigInt(value.to_string()), Json::Int))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(surrogates::from_unicode(text.to_owned()).into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Json, A::Error> {
        let inner = self.deeper()?;
        let mut items = Vec::new();
        while let Some(item) = input.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Json::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Json, A::Error> {
        let inner = self.deeper()?;
        let mut object = JsonObject::new();
        while let Some(key) = input.next_key::<String>()? {
            if object.is_empty() && self.is_followed_by_text(&key) {
                let text: String = input.next_value()?;
                return Json::parse(text.as_bytes()).map_err(Error::custom);
            }
            object.insert(surrogates::from_unicode(key), input.next_value_seed(inner)?);
        }
        Ok(object.into())
    }
}
