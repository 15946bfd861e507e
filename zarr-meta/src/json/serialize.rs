//! [`Json`] into any serde format.

use serde::ser::{Error, Serialize, SerializeMap, Serializer};

use super::{Json, surrogates};

/// Gives the exact value or fails. What fails here can still be written with `Display`.
///
/// | Value | Text formats, and `serde_json::Value` | Binary formats |
/// |---|---|---|
/// | `NaN` and the infinities | An error, since `serde_json` would write `null` | Exact |
/// | An integer of 65 to 128 bits | Exact if the format holds it, or else its error | The same |
/// | A larger integer, or a lone surrogate | An error | An error |
///
/// ```
/// use zarr_meta::Json;
///
/// let large = Json::parse(b"[1180591620717411303425]")?;
/// assert_eq!(serde_json::to_string(&large)?, "[1180591620717411303425]");
/// assert!(serde_json::to_value(&large).is_err());
/// assert!(serde_json::to_string(&Json::Float(f64::NAN)).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
impl Serialize for Json {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Located { value: self, key: None }.serialize(out)
    }
}

/// A value and the nearest key above it, which an error names.
struct Located<'a> {
    value: &'a Json,
    key: Option<&'a str>,
}

impl Located<'_> {
    fn refuse<E: Error>(&self, problem: impl ToString) -> E {
        E::custom(crate::Error::invalid(problem.to_string()).within(self.key.unwrap_or_default()))
    }

    fn integer<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if let Some(value) = self.value.as_int() {
            return out.serialize_i64(value);
        }
        if let Some(value) = self.value.as_int() {
            return out.serialize_u64(value);
        }
        if let Some(value) = self.value.as_int() {
            return out.serialize_i128(value);
        }
        out.serialize_u128(self.value.to_u128().map_err(|error| self.refuse(error))?)
    }
}

impl Serialize for Located<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let unicode = |text| surrogates::to_unicode(text).map_err(|error| self.refuse(error));
        match self.value {
            Json::Null => out.serialize_unit(),
            Json::Bool(value) => out.serialize_bool(*value),
            Json::Int(_) | Json::BigInt(_) => self.integer(out),
            Json::Float(value) if !value.is_finite() && out.is_human_readable() => {
                Err(self.refuse(format!("strict JSON cannot hold {}", self.value)))
            }
            Json::Float(value) => out.serialize_f64(*value),
            Json::String(text) => out.serialize_str(&unicode(text)?),
            Json::Array(items) => {
                out.collect_seq(items.iter().map(|value| Located { value, key: self.key }))
            }
            Json::Object(object) => {
                let mut map = out.serialize_map(Some(object.len()))?;
                for (key, value) in object.iter() {
                    map.serialize_entry(&unicode(key)?, &Located { value, key: Some(key) })?;
                }
                map.end()
            }
        }
    }
}
