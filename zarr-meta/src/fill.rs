//! Single elements in JSON, as fill values are written.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use crate::{DataType, Error, Field, Json, JsonObject, Number, Result};

impl DataType {
    /// zarr-python's default fill value: "not a time" for times, otherwise zero or empty.
    pub fn default_element(&self) -> Vec<u8> {
        match self {
            Self::DateTime(_) | Self::TimeDelta(_) => i64::MIN.to_le_bytes().into(),
            _ => vec![0; self.size().unwrap_or(0)],
        }
    }

    /// The bytes of the element that `json` spells as a fill value.
    ///
    /// ```
    /// use zarr_meta::DataType;
    ///
    /// let element = DataType::Float32.element_from_json(&"-Infinity".into())?;
    /// assert_eq!(element, f32::NEG_INFINITY.to_le_bytes());
    /// assert!(DataType::UInt8.element_from_json(&256.into()).is_err());
    /// # Ok::<(), zarr_meta::Error>(())
    /// ```
    pub fn element_from_json(&self, json: &Json) -> Result<Vec<u8>> {
        let mut element = self
            .parse_element(json)
            .filter(|element| self.size().is_none_or(|size| element.len() <= size))
            .ok_or_else(|| Error::expected(&format!("a value of type {self}"), json))?;
        element.resize(self.size().unwrap_or(element.len()), 0);
        Ok(element)
    }

    /// As [`element_from_json`](Self::element_from_json), but also takes the wrong spellings that other
    /// programs store, where their meaning is clear.
    pub(crate) fn stored_fill_from_json(&self, json: &Json) -> Result<Vec<u8>> {
        self.element_from_json(json).or_else(|error| {
            let respelled = self.respelled(json).ok_or(error.clone())?;
            self.element_from_json(&respelled).map_err(|_| error)
        })
    }

    fn respelled(&self, json: &Json) -> Option<Json> {
        Some(match (self, json) {
            (Self::Bool, Json::String(text)) => text.to_lowercase().parse::<bool>().ok()?.into(),
            (Self::Bool, _) => (json.to_int::<i128>()? != 0).into(),
            (_, Json::Bool(flag)) if self.number_bits().is_some() => u8::from(*flag).into(),
            // NumPy cuts it short.
            (Self::Utf32(length), Json::String(text)) => {
                String::from_iter(text.chars().take(*length)).into()
            }
            // It is not base64, so it is the text itself.
            (Self::NullTerminated(_) | Self::Bytes, Json::String(text)) => text.bytes().collect(),
            (Self::Raw(_) | Self::Struct(_), Json::Int(0)) => {
                BASE64.encode(vec![0; self.size()?]).into()
            }
            // GDAL gives only the real part.
            _ if self.complex_part().is_some() => vec![json.clone(), 0.into()].into(),
            _ => return None,
        })
    }

    fn parse_element(&self, json: &Json) -> Option<Vec<u8>> {
        let base64 = || BASE64.decode(json.as_str()?).ok();
        if let Some(part) = self.complex_part() {
            let [real, imaginary] = json.as_array()? else { return None };
            return Some([part.parse_element(real)?, part.parse_element(imaginary)?].concat());
        }
        match (self, json) {
            (Self::Bool, Json::Bool(value)) => Some(vec![(*value).into()]),
            (Self::Bool, _) => Some(vec![json.to_int().filter(|flag: &u8| *flag <= 1)?]),
            // Older writers gave every array the fill value 0. zarr-python reads it as the text
            // "0" for variable-length strings, and refuses it for the other kinds.
            (Self::String, Json::Int(_) | Json::Float(_)) => Some(json.to_string().into()),
            (Self::Utf32(_) | Self::NullTerminated(_) | Self::Bytes, Json::Int(0)) => {
                Some(Vec::new())
            }
            (Self::String, _) => Some(json.as_str()?.into()),
            (Self::Utf32(_), _) => {
                Some(json.as_str()?.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect())
            }
            (Self::Bytes | Self::NullTerminated(_) | Self::Raw(_), Json::Array(bytes)) => {
                bytes.iter().map(Json::to_int).collect()
            }
            (Self::Bytes | Self::NullTerminated(_) | Self::Raw(_), _) => base64(),
            (Self::Struct(fields), Json::Object(values)) => parse_record(fields, values),
            (Self::Struct(_), _) => base64().filter(|record| Some(record.len()) == self.size()),
            (Self::DateTime(_) | Self::TimeDelta(_), Json::String(text)) if text == "NaT" => {
                Some(self.default_element())
            }
            _ => self.parse_number(json),
        }
    }

    fn parse_number(&self, json: &Json) -> Option<Vec<u8>> {
        let mut element = vec![0; self.size()?];
        if let Some(hex) = json.as_str().and_then(|text| text.strip_prefix("0x")) {
            let bits =
                u64::from_str_radix(hex, 16).ok().filter(|_| hex.len() == 2 * element.len())?;
            return Some(bits.to_le_bytes().get(..element.len())?.into());
        }
        let number = match (self.int_range(), json.as_str()) {
            (Some(range), _) => Number::Int(json.to_int().filter(|value| range.contains(value))?),
            (None, Some(text)) => Number::Float(text.trim().parse().ok()?),
            (None, None) => Number::Float(json.as_f64()?),
        };
        self.store(number, &mut element)?;
        self.holds(number.to_f64(), &element).then_some(element)
    }

    /// False where a float type with no infinity has made `element` of a value that it lacks.
    fn holds(&self, value: f64, element: &[u8]) -> bool {
        let Some(format) = self.float_format().filter(|format| !format.has_infinity()) else {
            return true;
        };
        if value.is_nan() {
            return format.has_nan();
        }
        let highest = format.range()[1];
        !self.has_nan(element) && value.abs() <= highest + format.spacing(highest) / 2.0
    }

    /// As [`element_to_json`](Self::element_to_json), with each NaN as its bits.
    pub(crate) fn exact_element_to_json(&self, element: &[u8]) -> Json {
        self.spell(element, true)
    }

    /// The v3 fill-value spelling of an element. Every NaN becomes `"NaN"`.
    pub fn element_to_json(&self, element: &[u8]) -> Json {
        self.spell(element, false)
    }

    fn spell(&self, element: &[u8], keeps_bits: bool) -> Json {
        if let Some(part) = self.complex_part() {
            let (real, imaginary) = element.split_at(element.len() / 2);
            return vec![part.spell(real, keeps_bits), part.spell(imaginary, keeps_bits)].into();
        }
        match (self, self.load(element)) {
            (Self::Bool, Some(value)) => (value.to_int() != 0).into(),
            (_, Some(Number::Int(value))) => Json::Int(value),
            (_, Some(Number::Float(value))) if value.is_finite() => value.into(),
            (_, Some(Number::Float(value))) if value.is_nan() && keeps_bits => {
                let digits: String =
                    element.iter().rev().map(|byte| format!("{byte:02x}")).collect();
                format!("0x{digits}").into()
            }
            (_, Some(Number::Float(value))) => Json::Float(value).to_string().into(),
            (Self::String, _) => String::from_utf8_lossy(element).into_owned().into(),
            (Self::Utf32(_), _) => {
                let units = element.as_chunks().0.iter().map(|unit| u32::from_le_bytes(*unit));
                let text: String = units.map(|u| char::from_u32(u).unwrap_or('\u{fffd}')).collect();
                text.trim_end_matches('\0').into()
            }
            (Self::NullTerminated(_), _) => BASE64.encode(trim_nuls(element)).into(),
            (Self::Struct(fields), _) => {
                let mut rest = element;
                Json::object(fields.iter().map(|Field { name, data_type }| {
                    let bytes = rest.split_off(..data_type.size().unwrap_or(0));
                    (name, data_type.spell(bytes.unwrap_or_default(), keeps_bits))
                }))
            }
            _ => BASE64.encode(element).into(),
        }
    }
}

/// A field that is left out gets its default. A value that belongs to no field is refused.
fn parse_record(fields: &[Field], values: &JsonObject) -> Option<Vec<u8>> {
    let mut record = Vec::new();
    let mut used = 0;
    for Field { name, data_type } in fields {
        used += usize::from(values.contains_key(name));
        record.extend(match values.get(name) {
            Some(value) => data_type.element_from_json(value).ok()?,
            None => data_type.default_element(),
        });
    }
    (used == values.len()).then_some(record)
}

/// `element` without the zero bytes at its end, which pad a [`DataType::NullTerminated`].
///
/// ```
/// assert_eq!(zarr_meta::trim_nuls(b"a\0b\0\0"), b"a\0b");
/// ```
#[inline]
pub fn trim_nuls(element: &[u8]) -> &[u8] {
    let len = element.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    &element[..len]
}

/// Whether a fill value, or a part or a field of it, is spelled in hexadecimal.
pub(crate) fn is_given_as_bits(json: &Json) -> bool {
    match json {
        Json::String(text) => text.starts_with("0x"),
        Json::Array(parts) => parts.iter().any(is_given_as_bits),
        Json::Object(fields) => fields.values().any(is_given_as_bits),
        _ => false,
    }
}
