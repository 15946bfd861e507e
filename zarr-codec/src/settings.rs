//! A codec's configuration.

use std::ops::RangeInclusive;

use serde::de::DeserializeOwned;
use zarr_meta::{CodecSpec, Json, JsonObject, ZarrFormat};

use crate::Fault;

/// A codec's configuration while its factory reads it.
///
/// What is read is also what gets stored: keys in the order of reading, with defaults filled in.
/// A key that is never read is an error. (A v3 `numcodecs.*` codec is stored as it was given.)
#[derive(Debug)]
pub struct Settings {
    given: JsonObject,
    /// `None` for a key that is known but not stored.
    read: Vec<(String, Option<Json>)>,
    stored_as_given: bool,
    always_stored: bool,
}

impl Settings {
    /// Lets `read` take the settings from `spec`, and then rewrites `spec` to its stored form.
    #[doc(hidden)]
    pub fn read<T>(
        spec: &mut CodecSpec,
        format: ZarrFormat,
        read: impl FnOnce(&mut Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let stored_as_given = format == ZarrFormat::V3 && spec.name.starts_with("numcodecs.");
        let given = spec.configuration.clone().unwrap_or_default();
        let mut settings =
            Self { given, read: Vec::new(), stored_as_given, always_stored: stored_as_given };
        if stored_as_given {
            settings.given.shift_remove("id");
        }
        let result = read(&mut settings)?;

        let Self { given, read, always_stored, .. } = settings;
        if let Some(key) = given.keys().find(|key| read.iter().all(|(known, _)| known != *key)) {
            return Err(format!("unknown setting {key:?}").into());
        }
        let stored = if stored_as_given {
            given
        } else {
            read.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
        };
        spec.configuration = (always_stored || !stored.is_empty()).then_some(stored);
        Ok(result)
    }

    /// The JSON of a setting, unless it is absent or `null`.
    pub fn json(&mut self, key: &str) -> Option<Json> {
        let value = self.given.get(key).cloned();
        self.store(key, value.clone());
        value.filter(|value| *value != Json::Null)
    }

    /// A setting that may be absent.
    pub fn optional<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, Fault> {
        self.json(key).map(|value| convert(key, &value)).transpose()
    }

    /// A setting that must be given.
    pub fn required<T: DeserializeOwned>(&mut self, key: &str) -> Result<T, Fault> {
        self.optional(key)?.ok_or_else(|| format!("the setting {key:?} is missing").into())
    }

    /// A setting with a default.
    pub fn or<T: DeserializeOwned>(
        &mut self,
        key: &str,
        default: impl Into<Json>,
    ) -> Result<T, Fault> {
        let value = self.json(key).unwrap_or_else(|| default.into());
        let converted = convert(key, &value);
        self.store(key, Some(value));
        converted
    }

    /// An integer setting with a default and a range.
    pub fn within(
        &mut self,
        key: &str,
        default: i32,
        range: RangeInclusive<i32>,
    ) -> Result<i32, Fault> {
        match self.or(key, default)? {
            value if range.contains(&value) => Ok(value),
            value => {
                Err(format!("{key} {value} is not from {} to {}", range.start(), range.end())
                    .into())
            }
        }
    }

    /// Changes what is stored under `key`. `None` leaves it out.
    pub fn store(&mut self, key: &str, value: Option<Json>) {
        match self.read.iter_mut().find(|(known, _)| known == key) {
            Some(entry) => entry.1 = value,
            None => self.read.push((key.to_owned(), value)),
        }
    }

    /// Supplies a value that follows from the data, and stores it even in a `numcodecs.*` codec.
    pub(crate) fn infer(&mut self, key: &str, value: impl Into<Json>) {
        if self.given.get(key).is_none_or(|given| *given == Json::Null) {
            self.given.insert(key.to_owned(), value.into());
        }
    }

    /// Stores `"configuration": {}` where there are no settings.
    pub(crate) fn store_even_if_empty(&mut self) {
        self.always_stored = true;
    }

    /// Whether this is the v3 wrapper of a numcodecs codec.
    pub(crate) fn is_v3_numcodec(&self) -> bool {
        self.stored_as_given
    }
}

fn convert<T: DeserializeOwned>(key: &str, value: &Json) -> Result<T, Fault> {
    // netCDF writes the numbers in a codec's settings as strings.
    let unquoted = || Json::Int(value.as_str()?.parse().ok()?).deserialize().ok();
    value
        .deserialize()
        .or_else(|error| unquoted().ok_or_else(|| format!("setting {key:?}: {error}").into()))
}
