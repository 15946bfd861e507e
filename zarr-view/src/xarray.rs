//! What xarray stores in different places in the two formats.
//!
//! It names the axes in an attribute in v2, and in `dimension_names` in v3. It takes a value for
//! missing if that is the fill value in v2, and if it is an attribute's in v3.

use zarr_array::meta::{ArrayMetadata, DataType, Json, JsonObject, Number, ZarrFormat};
use zarr_array::{Array, ArrayBuilder, Result};

pub(crate) const V2_NAMES: &str = "_ARRAY_DIMENSIONS";
pub(crate) const V3_MISSING: &str = "_FillValue";

/// What xarray finds in an array of either format.
pub trait Xarray {
    /// The names of the axes, from wherever the format keeps them: `dimension_names`, xarray's
    /// `_ARRAY_DIMENSIONS` or netCDF-C's references.
    fn dimension_names(&self) -> Option<Vec<Option<String>>>;

    /// The element other than NaN that xarray takes for missing: the fill value in v2, and the
    /// attribute `_FillValue` in v3. An array whose axes are not all named has none.
    fn missing_value(&self) -> Option<Vec<u8>>;
}

impl Xarray for Array {
    fn dimension_names(&self) -> Option<Vec<Option<String>>> {
        Meaning::by_rules_of(self.metadata().zarr_format(), self.metadata()).names
    }

    fn missing_value(&self) -> Option<Vec<u8>> {
        Meaning::by_rules_of(self.metadata().zarr_format(), self.metadata()).missing
    }
}

/// As [`ArrayBuilder::like`]. Between formats, the names of the axes and the value for missing data
/// also go where xarray looks for them, which can change the fill value.
///
/// # Errors
///
/// Those of `ArrayBuilder::like`.
pub fn like(metadata: &ArrayMetadata, format: ZarrFormat) -> Result<ArrayBuilder> {
    let translated = (metadata.zarr_format() != format).then(|| translated(metadata));
    ArrayBuilder::like(translated.as_ref().unwrap_or(metadata), format)
}

/// What an array says, in either format.
#[derive(Debug)]
#[non_exhaustive]
pub struct Meaning {
    /// Those of the axes.
    pub names: Option<Vec<Option<String>>>,
    /// The element that stands for a missing value. NaN needs none.
    pub missing: Option<Vec<u8>>,
    /// The other attributes.
    pub attributes: JsonObject,
}

impl Meaning {
    /// `format` says by which rules to read `metadata`.
    pub(crate) fn by_rules_of(format: ZarrFormat, metadata: &ArrayMetadata) -> Self {
        let data_type = &metadata.data_type;
        let mut attributes = metadata.attributes.clone();
        let mut names = names_in_attributes(metadata);
        if names.is_some() {
            attributes.shift_remove(V2_NAMES);
        }
        names = metadata.dimension_names.clone().or(names).or_else(|| netcdf_names(metadata));
        if format == ZarrFormat::V3 && metadata.shape.is_empty() {
            names = Some(Vec::new());
        }
        let mut meaning = Self { names, missing: None, attributes };
        if !meaning.is_for_xarray() {
            return meaning;
        }
        let fill = metadata.fill_value.clone().filter(|_| format == ZarrFormat::V2);
        let declared = meaning.attributes.get(V3_MISSING).and_then(|json| decode(data_type, json));
        let missing = fill.or(declared).filter(|element| encode(data_type, element).is_some());
        if missing.is_some() {
            meaning.attributes.shift_remove(V3_MISSING);
        }
        meaning.missing = missing.filter(|element| !data_type.has_nan(element));
        meaning
    }

    /// What the array means as a v3 array, after a translation if it is not one.
    pub fn in_v3(metadata: &ArrayMetadata) -> Self {
        let translated = (metadata.zarr_format() == ZarrFormat::V2).then(|| translated(metadata));
        Self::by_rules_of(ZarrFormat::V3, translated.as_ref().unwrap_or(metadata))
    }

    /// xarray opens only arrays whose axes all have names.
    pub fn is_for_xarray(&self) -> bool {
        self.names.as_ref().is_some_and(|names| names.iter().all(Option::is_some))
    }
}

fn names_in_attributes(metadata: &ArrayMetadata) -> Option<Vec<Option<String>>> {
    let names: Vec<_> = metadata.attributes.get(V2_NAMES)?.deserialize().ok()?;
    (names.len() == metadata.shape.len()).then_some(names)
}

/// Older netCDF-C has only the paths of the dimensions, in `.zarray`.
fn netcdf_names(metadata: &ArrayMetadata) -> Option<Vec<Option<String>>> {
    let (_, block) =
        metadata.extensions.iter().find(|(name, _)| name.eq_ignore_ascii_case("_nczarr_array"))?;
    let paths: Vec<String> = block.get("dimrefs")?.deserialize().ok()?;
    let names = paths.iter().map(|path| path.rsplit('/').next().map(str::to_owned));
    (paths.len() == metadata.shape.len()).then(|| names.collect())
}

/// `metadata` with the names, attributes and fill value that mean the same in the other format.
fn translated(metadata: &ArrayMetadata) -> ArrayMetadata {
    let data_type = &metadata.data_type;
    let meaning = Meaning::by_rules_of(metadata.zarr_format(), metadata);
    let mut other = metadata.clone();
    other.attributes = meaning.attributes.clone();
    other.dimension_names = None;
    if metadata.zarr_format() == ZarrFormat::V2 {
        let missing = meaning.missing.and_then(|element| encode(data_type, &element));
        other.attributes.extend(missing.map(|json| (V3_MISSING.into(), json)));
        other.dimension_names = meaning.names;
        return other;
    }
    if meaning.is_for_xarray() && is_masked(data_type) {
        other.fill_value =
            meaning.missing.or(other.fill_value.filter(|fill| data_type.has_nan(fill)));
    }
    other.attributes.extend(meaning.names.map(|names| (V2_NAMES.into(), names.into())));
    other
}

/// What `copy`, which is in the other format, does not say of `metadata`. It is for the user.
pub fn lost_in_translation(metadata: &ArrayMetadata, copy: &ArrayMetadata) -> Option<String> {
    let data_type = &metadata.data_type;
    let fill = metadata.fill_value.as_ref()?;
    let meaning = Meaning::by_rules_of(metadata.zarr_format(), metadata);
    if !meaning.is_for_xarray() || !is_masked(data_type) {
        return None;
    }
    let shown = data_type.element_to_json(fill);
    if metadata.zarr_format() == ZarrFormat::V3 {
        let is_chosen = *fill != data_type.default_element() && !data_type.has_nan(fill);
        let is_lost = is_chosen && copy.fill_value.as_ref() != Some(fill);
        return is_lost.then(|| {
            format!(
                "the fill value {shown} is not kept, since in v2 xarray would take it for missing"
            )
        });
    }
    if encode(data_type, fill).is_none() {
        return Some("in v3, xarray cannot take its fill value for missing".into());
    }
    let declared = metadata.attributes.get(V3_MISSING)?;
    let is_same = decode(data_type, declared)
        .is_some_and(|element| data_type.element_to_json(&element) == shown);
    (!is_same).then(|| format!("the attribute {V3_MISSING} = {declared} is not kept, since xarray goes by the fill value {shown}"))
}

fn is_masked(data_type: &DataType) -> bool {
    !matches!(data_type, DataType::DateTime(_) | DataType::TimeDelta(_))
}

/// The attribute that xarray reads as `element`, if there is one.
pub(crate) fn encode(data_type: &DataType, element: &[u8]) -> Option<Json> {
    if let Some(part) = data_type.complex_part() {
        let parts = element.chunks(element.len() / 2).map(|half| encode(&part, half));
        return parts.collect();
    }
    match (data_type, data_type.load(element)) {
        _ if !is_masked(data_type) => None,
        // The bytes of an `f64`, in base64.
        (_, Some(Number::Float(value))) => {
            Some(DataType::Bytes.element_to_json(&value.to_le_bytes()))
        }
        (_, Some(_)) | (DataType::String | DataType::Utf32(_), _) => {
            Some(data_type.element_to_json(element))
        }
        (DataType::NullTerminated(_), _) if element.is_ascii() => {
            Some(str::from_utf8(element).ok()?.trim_end_matches('\0').into())
        }
        _ => None,
    }
}

pub(crate) fn decode(data_type: &DataType, json: &Json) -> Option<Vec<u8>> {
    if let (Some(part), Some([real, imaginary])) = (data_type.complex_part(), json.as_array()) {
        return Some([decode(&part, real)?, decode(&part, imaginary)?].concat());
    }
    let plain = match json.as_str() {
        Some(text) if matches!(data_type, DataType::NullTerminated(_)) => text.bytes().collect(),
        Some(_) if data_type.is_float() => float_in_base64(json).map_or(json.clone(), Json::Float),
        _ => json.clone(),
    };
    data_type.element_from_json(&plain).ok()
}

fn float_in_base64(json: &Json) -> Option<f64> {
    Some(f64::from_le_bytes(DataType::Bytes.element_from_json(json).ok()?.try_into().ok()?))
}
