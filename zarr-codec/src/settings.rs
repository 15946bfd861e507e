//! A codec's configuration.

use std::ops::RangeInclusive;

use serde::de::DeserializeOwned;
use zarr_meta::{CodecSpec, Json, JsonObject, ZarrFormat};

use crate::{ChunkType, Fault};

/// A codec's configuration while its factory reads it.
///
/// What is read is also what gets stored: keys in the order of reading, with defaults filled in.
/// A number or a flag in another spelling, such as `"3"`, `3.0` or `"NO"`, counts as the plain one.
/// A key that is never read is an error. (A v3 `numcodecs.*` codec is stored as it was given.)
#[derive(Debug)]
pub struct Settings {
    given: JsonObject,
    /// `None` for a key that is known but not stored.
    read: Vec<(String, Option<Json>)>,
    /// This is the v3 wrapper of a numcodecs codec, which is stored as it was given.
    pub(crate) is_v3_numcodec: bool,
    /// `"configuration": {}` is stored where there are no settings.
    pub(crate) always_stored: bool,
    lenient: bool,
    /// The stored bytes say all that the decoder needs, so no unknown key can matter to it.
    all_for_encoder: bool,
    encoder_fault: Option<Fault>,
}

impl Settings {
    /// Lets `read` take the settings from `spec`, and then rewrites `spec` to its stored form.
    /// [`Registry`](crate::Registry) does this for its codecs; call it for one that is built
    /// through [`Chain::from_v3_with`](crate::Chain::from_v3_with).
    ///
    /// The second result is a fault that stops only encoding, and `spec` is then left as it was.
    /// Only the built-in codecs have such faults, and only if `chunk` is lenient.
    ///
    /// ```
    /// use zarr_codec::{ChunkType, Settings};
    /// use zarr_meta::{CodecSpec, DataType, Json};
    ///
    /// let mut spec = CodecSpec::new("example.pack").with("level", "3");
    /// let chunk = ChunkType::new(DataType::UInt8, 1);
    /// let (level, _) = Settings::read(&mut spec, &chunk, |settings| {
    ///     settings.or::<bool>("checksum", false)?;
    ///     settings.within("level", 1, 0..=9)
    /// })?;
    /// assert_eq!(level, 3);
    /// assert_eq!(Json::from(spec.configuration).to_string(), r#"{"checksum": false, "level": 3}"#);
    /// # Ok::<(), zarr_codec::Fault>(())
    /// ```
    pub fn read<T>(
        spec: &mut CodecSpec,
        chunk: &ChunkType,
        read: impl FnOnce(&mut Self) -> Result<T, Fault>,
    ) -> Result<(T, Option<Fault>), Fault> {
        let is_v3_numcodec =
            chunk.zarr_format == ZarrFormat::V3 && spec.name.starts_with("numcodecs.");
        let mut settings = Self {
            given: spec.configuration.clone().unwrap_or_default(),
            read: Vec::new(),
            is_v3_numcodec,
            always_stored: is_v3_numcodec,
            lenient: chunk.lenient,
            all_for_encoder: false,
            encoder_fault: None,
        };
        if is_v3_numcodec {
            settings.given.shift_remove("id");
        }
        let result = read(&mut settings)?;
        if settings.all_for_encoder {
            settings.for_encoder(|settings| settings.check_all_read())?;
        } else {
            settings.check_all_read()?;
        }
        if settings.encoder_fault.is_some() {
            return Ok((result, settings.encoder_fault));
        }

        let stored = if is_v3_numcodec {
            settings.given
        } else {
            settings.read.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
        };
        spec.configuration = (settings.always_stored || !stored.is_empty()).then_some(stored);
        Ok((result, None))
    }

    fn check_all_read(&self) -> Result<(), Fault> {
        match self.given.keys().find(|key| self.read.iter().all(|(known, _)| known != *key)) {
            Some(key) => Err(format!("unknown setting {key:?}").into()),
            None => Ok(()),
        }
    }

    /// Reads what decoding does not need. In a lenient chain a fault here stops only encoding, and
    /// the result is then a default that is never used.
    pub(crate) fn for_encoder<T: Default>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        match read(self) {
            Err(fault) if self.lenient => {
                self.encoder_fault.get_or_insert(fault);
                Ok(T::default())
            }
            result => result,
        }
    }

    /// As [`for_encoder`](Self::for_encoder), for a compressor whose streams describe themselves.
    #[allow(dead_code, reason = "every such compressor is behind a feature")]
    pub(crate) fn all_for_encoder<T: Default>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.all_for_encoder = true;
        self.for_encoder(read)
    }

    /// The JSON of a setting, unless it is absent or `null`.
    pub fn json(&mut self, key: &str) -> Option<Json> {
        let value = self.given.get(key).cloned();
        self.store(key, value.clone());
        value.filter(|value| *value != Json::Null)
    }

    /// A setting that may be absent.
    pub fn optional<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, Fault> {
        self.json(key).map(|value| self.convert(key, value)).transpose()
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
        self.convert(key, value)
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

    /// Puts `value` in place of what was given, also in a `numcodecs.*` codec.
    pub(crate) fn replace(&mut self, key: &str, value: Json) {
        if let Some(given) = self.given.get_mut(key) {
            *given = value.clone();
        }
        self.store(key, Some(value));
    }

    /// Takes `value` as a `T`, and stores it in the spelling that was understood.
    fn convert<T: DeserializeOwned>(&mut self, key: &str, value: Json) -> Result<T, Fault> {
        let error = match value.deserialize() {
            Ok(converted) => {
                self.store(key, Some(value));
                return Ok(converted);
            }
            Err(error) => error,
        };
        for respelled in [as_numbers(&value), as_flag(&value).into()] {
            if respelled != Json::Null
                && let Ok(converted) = respelled.deserialize()
            {
                self.replace(key, respelled);
                return Ok(converted);
            }
        }
        Err(format!("setting {key:?}: {error}").into())
    }

    /// Supplies a value that follows from the data, and stores it even in a `numcodecs.*` codec.
    pub(crate) fn infer(&mut self, key: &str, value: impl Into<Json>) {
        if self.given.get(key).is_none_or(|given| *given == Json::Null) {
            self.given.insert(key.to_owned(), value.into());
        }
    }
}

/// `value` with plain numbers in place of text, whole floats and flags.
fn as_numbers(value: &Json) -> Json {
    if let Some(whole) = value.to_int() {
        return Json::Int(whole);
    }
    match value {
        Json::Bool(flag) => u8::from(*flag).into(),
        Json::String(text) => text.trim().parse().map_or_else(|_| value.clone(), Json::Float),
        Json::Array(items) => items.iter().map(as_numbers).collect(),
        Json::Object(fields) => {
            Json::object(fields.iter().map(|(key, item)| (key, as_numbers(item))))
        }
        _ => value.clone(),
    }
}

/// GDAL writes its options as they were typed.
fn as_flag(value: &Json) -> Option<bool> {
    match value.as_str().map(str::to_ascii_lowercase).as_deref() {
        Some("yes" | "true" | "on") => Some(true),
        Some("no" | "false" | "off") => Some(false),
        _ => value.to_int().filter(|number: &u8| *number <= 1).map(|number| number == 1),
    }
}
