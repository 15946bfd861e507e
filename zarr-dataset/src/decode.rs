//! CF's packing and masks, by the rules that xarray follows.

use zarr_array::meta::Number;
use zarr_array::{DataType, Json, Values};

use crate::time::is_duration;
use crate::{Error, Result, Variable};

/// Turns a variable's elements into the numbers that they stand for.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Decoder {
    /// The stored type, or its twin of the other signedness.
    pub stored: DataType,
    missing: Vec<Number>,
    scale: Option<f64>,
    offset: Option<f64>,
    /// Whether the lowest `int64` is "not a time".
    has_nat: bool,
}

impl Decoder {
    /// One that changes nothing. `None` unless the elements are real numbers or times.
    pub fn raw(data_type: &DataType) -> Option<Self> {
        data_type.load(&data_type.default_element())?;
        let has_nat = matches!(data_type, DataType::DateTime(_) | DataType::TimeDelta(_));
        let stored = data_type.clone();
        Some(Self { stored, missing: Vec::new(), scale: None, offset: None, has_nat })
    }

    pub fn of(variable: &Variable) -> Result<Option<Self>> {
        let data_type = variable.array().data_type();
        let Some(raw) = Self::raw(data_type) else { return Ok(None) };
        let stored = signedness(data_type, variable.attributes.get("_Unsigned"));
        let mut elements = Vec::from_iter(variable.array().missing_value());
        let declared = ["missing_value", "_FillValue"].map(|name| variable.attributes.get(name));
        for value in declared.into_iter().take(2 - elements.len()).flatten().flat_map(items) {
            elements.extend(element(data_type, value).or_else(|| element(&stored, value)));
        }
        if *data_type == DataType::Int64 && is_duration(&variable.attributes) {
            elements.push(i64::MIN.to_le_bytes().into());
        }
        let mut missing = Vec::from_iter(elements.iter().filter_map(|bytes| stored.load(bytes)));
        missing.retain(|number| !number.to_f64().is_nan());
        missing.dedup();
        Ok(Some(Self {
            scale: factor(variable, "scale_factor")?,
            offset: factor(variable, "add_offset")?,
            has_nat: raw.has_nat || variable.time.is_some(),
            missing,
            stored,
        }))
    }

    pub fn is_packed(&self) -> bool {
        self.scale.is_some() || self.offset.is_some()
    }

    pub fn missing(&self) -> &[Number] {
        &self.missing
    }

    /// The type that holds all decoded values, with NaN for the missing ones.
    pub fn decoded_type(&self) -> DataType {
        match self.stored.size() {
            _ if self.is_packed() => DataType::Float64,
            _ if self.missing.is_empty() || self.stored.is_float() => self.stored.clone(),
            Some(..=2) => DataType::Float32,
            _ => DataType::Float64,
        }
    }

    /// What a stored number stands for. `None` if it is missing.
    #[inline(always)]
    pub fn decode(&self, stored: Number) -> Option<Number> {
        let is_void = match stored {
            Number::Float(value) => value.is_nan(),
            Number::Int(value) => self.has_nat && value == i64::MIN.into(),
        };
        if is_void || self.missing.contains(&stored) {
            return None;
        }
        if !self.is_packed() {
            return Some(stored);
        }
        Some(Number::Float(
            stored.to_f64() * self.scale.unwrap_or(1.0) + self.offset.unwrap_or(0.0),
        ))
    }

    pub fn numbers<'a>(&'a self, values: &'a Values) -> impl Iterator<Item = Option<Number>> {
        values.elements().map(|element| self.decode(self.stored.load(element)?))
    }

    pub fn values(&self, stored: Values) -> Result<Values> {
        let data_type = self.decoded_type();
        if !data_type.is_float() && data_type == *stored.data_type() {
            return Ok(stored);
        }
        let mut decoded = Values::zeros(data_type.clone(), stored.shape())?;
        let cells = decoded.as_bytes_mut().unwrap_or_default();
        let cells = cells.chunks_exact_mut(data_type.size().unwrap_or(1));
        for (number, cell) in self.numbers(&stored).zip(cells) {
            data_type.store(number.unwrap_or(Number::Float(f64::NAN)), cell);
        }
        Ok(decoded)
    }
}

/// netCDF's attributes are lists, and some programs store one number as such.
fn items(value: &Json) -> &[Json] {
    value.as_array().unwrap_or(std::slice::from_ref(value))
}

/// An attribute that was set from a shell is often a number in quotes.
fn unquoted(value: &Json) -> Json {
    let parsed = value.as_str().and_then(|text| Json::parse(text.as_bytes()).ok());
    parsed.unwrap_or_else(|| value.clone())
}

fn element(data_type: &DataType, value: &Json) -> Option<Vec<u8>> {
    let value = &unquoted(value);
    let whole = value.to_int::<i64>().filter(|_| !data_type.is_float()).map(Json::from);
    data_type.element_from_json(whole.as_ref().unwrap_or(value)).ok()
}

fn factor(variable: &Variable, name: &str) -> Result<Option<f64>> {
    let Some(value) = variable.attributes.get(name) else { return Ok(None) };
    if let [one] = items(value)
        && let Some(number) = unquoted(one).as_f64()
    {
        return Ok(Some(number));
    }
    let (variable, value) = (variable.name(), value.excerpt());
    Err(Error::Invalid(format!("the {name} of {variable:?} is {value}, which is not a number")))
}

/// netCDF 3 has no unsigned types, and says with an attribute that one is meant.
fn signedness(data_type: &DataType, is_unsigned: Option<&Json>) -> DataType {
    use DataType::{Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64};
    for (signed, unsigned) in [(Int8, UInt8), (Int16, UInt16), (Int32, UInt32), (Int64, UInt64)] {
        match is_unsigned.and_then(Json::as_str) {
            Some("true") if *data_type == signed => return unsigned,
            Some("false") if *data_type == unsigned => return signed,
            _ => {}
        }
    }
    data_type.clone()
}
