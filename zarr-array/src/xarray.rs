//! What xarray stores in different places in the two formats.
//!
//! It names the axes in an attribute in v2, and in `dimension_names` in v3. It takes a value for
//! missing if that is the fill value in v2, and if it is an attribute's in v3.

use zarr_meta::{ArrayMetadata, DataType, Json, JsonObject, Number, ZarrFormat};

const V2_NAMES: &str = "_ARRAY_DIMENSIONS";
const V3_MISSING: &str = "_FillValue";
/// In v3 a missing float is the bytes of an `f64`, in base64 as raw bytes are.
const FLOAT_BYTES: DataType = DataType::Raw(8);

/// What an array says, in either format.
pub(crate) struct Meaning {
    pub names: Option<Vec<Option<String>>>,
    /// The element that stands for a missing number. NaN needs none.
    pub missing: Option<Vec<u8>>,
    /// The other attributes.
    pub attributes: JsonObject,
}

impl Meaning {
    pub fn of(metadata: &ArrayMetadata) -> Self {
        let (data_type, mut attributes) = (&metadata.data_type, metadata.attributes.clone());
        let is_v2 = metadata.zarr_format() == ZarrFormat::V2;
        let mut names = metadata.dimension_names.clone();
        if is_v2 {
            names = attributes.get(V2_NAMES).and_then(|names| names.deserialize().ok());
            names.take_if(|names| names.len() != metadata.shape.len());
            attributes.retain(|name, _| names.is_none() || name != V2_NAMES);
        }
        let mut meaning = Self { names, missing: None, attributes };
        let is_time = matches!(data_type, DataType::DateTime(_) | DataType::TimeDelta(_));
        if meaning.is_for_xarray() && !is_time && data_type.load(&metadata.fill_element()).is_some()
        {
            let declared =
                meaning.attributes.get(V3_MISSING).and_then(|json| decode(data_type, json));
            meaning.attributes.retain(|name, _| declared.is_none() || name != V3_MISSING);
            let missing = metadata.fill_value.clone().filter(|_| is_v2).or(declared);
            meaning.missing = missing.filter(|element| !is_nan(data_type, element));
        }
        meaning
    }

    /// xarray opens only arrays whose axes all have names.
    pub fn is_for_xarray(&self) -> bool {
        self.names.as_ref().is_some_and(|names| names.iter().all(Option::is_some))
    }
}

/// `metadata` with the names, attributes and fill value that mean the same in the other format.
pub(crate) fn translated(metadata: &ArrayMetadata) -> ArrayMetadata {
    let (meaning, data_type) = (Meaning::of(metadata), &metadata.data_type);
    let mut other = metadata.clone();
    (other.attributes, other.dimension_names) = (meaning.attributes.clone(), None);
    if metadata.zarr_format() == ZarrFormat::V2 {
        let missing =
            meaning.missing.map(|element| (V3_MISSING.into(), encode(data_type, &element)));
        other.attributes.extend(missing);
        other.dimension_names = meaning.names;
        return other;
    }
    if meaning.is_for_xarray() {
        other.fill_value =
            meaning.missing.or(other.fill_value.filter(|fill| is_nan(data_type, fill)));
    }
    other.attributes.extend(meaning.names.map(|names| (V2_NAMES.into(), names.into())));
    other
}

fn is_nan(data_type: &DataType, element: &[u8]) -> bool {
    data_type.load(element).is_some_and(|number| number.to_f64().is_nan())
}

fn encode(data_type: &DataType, element: &[u8]) -> Json {
    match data_type.load(element) {
        Some(Number::Float(value)) => FLOAT_BYTES.element_to_json(&value.to_le_bytes()),
        _ => data_type.element_to_json(element),
    }
}

fn decode(data_type: &DataType, json: &Json) -> Option<Vec<u8>> {
    let bytes = FLOAT_BYTES
        .element_from_json(json)
        .ok()
        .filter(|_| data_type.is_float() && json.as_str().is_some());
    let float =
        bytes.and_then(|bytes| Some(Json::Float(f64::from_le_bytes(bytes.try_into().ok()?))));
    data_type.element_from_json(float.as_ref().unwrap_or(json)).ok()
}
