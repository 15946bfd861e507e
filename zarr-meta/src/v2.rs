//! The `.zarray` document.

use crate::fields::{self, Fields};
use crate::{
    ArrayMetadata, ByteOrder, CodecSpec, DataType, Edges, Encoding, Error, GridMetadata, Json,
    JsonObject, KeyEncoding, Result, key,
};

impl ArrayMetadata {
    /// Reads a `.zarray` document, given the contents of `.zattrs`.
    pub fn from_v2(document: Json, attributes: JsonObject) -> Result<Self> {
        let mut document = Fields::new(document)?;
        document.constant("zarr_format", 2)?;
        let shape = document.required("shape", |json| fields::list(json, fields::unsigned))?;
        let grid =
            document.required("chunks", |json| GridMetadata::from_chunk_shape(json, &shape))?;
        let filters =
            document.optional("filters", |json| fields::list(json, CodecSpec::from_v2))?;
        let filters = filters.unwrap_or_default();
        let compressor = document.optional("compressor", CodecSpec::from_v2)?;
        let (data_type, byte_order) = document.required("dtype", |json| match json.as_str() {
            Some("|O") => {
                Ok((object_type(filters.first().or(compressor.as_ref()))?, ByteOrder::Little))
            }
            _ => DataType::from_numpy(&json),
        })?;
        let fill_value = document.optional("fill_value", |json| {
            let mut element = data_type.element_from_json(&json)?;
            if matches!(data_type, DataType::Struct(_)) {
                data_type.swap_bytes(&byte_order, &mut element);
            }
            Ok(element)
        })?;
        let fortran_order = document.required("order", |json| match json.as_str() {
            Some(order @ ("C" | "F")) => Ok(order == "F"),
            _ => Err(Error::expected(r#""C" or "F""#, &json)),
        })?;
        let separator = document.optional("dimension_separator", key::separator)?;

        let metadata = Self {
            key_encoding: KeyEncoding::V2(separator.unwrap_or('.')),
            encoding: Encoding::V2 { byte_order, fortran_order, filters, compressor },
            dimension_names: None,
            extensions: document.0,
            shape,
            data_type,
            grid,
            fill_value,
            attributes,
        };
        metadata.validate()?;
        Ok(metadata)
    }
}

/// The first codec of an object array says what kind of objects it holds.
fn object_type(codec: Option<&CodecSpec>) -> Result<DataType> {
    match codec.map(|codec| codec.name.as_str()) {
        Some("vlen-utf8") => Ok(DataType::String),
        Some("vlen-bytes") => Ok(DataType::Bytes),
        Some(name) => Err(Error::Unsupported { kind: "object codec", name: name.to_owned() }),
        None => Err(Error::invalid("an object array needs the filter vlen-utf8 or vlen-bytes")),
    }
}

pub(crate) fn document(
    array: &ArrayMetadata,
    byte_order: &ByteOrder,
    fortran_order: bool,
    filters: &[CodecSpec],
    compressor: Option<&CodecSpec>,
) -> Json {
    let fill = array.fill_value.clone().map(|mut element| match &array.data_type {
        // A record is written as its stored bytes, not field by field.
        record @ DataType::Struct(_) => {
            record.swap_bytes(byte_order, &mut element);
            DataType::Bytes.element_to_json(&element)
        }
        other => other.element_to_json(&element),
    });
    let filters =
        (!filters.is_empty()).then(|| Json::from_iter(filters.iter().map(CodecSpec::to_v2)));
    let known = [
        ("shape", array.shape.clone().into()),
        ("chunks", array.grid.axes.iter().map(Edges::to_json).collect()),
        ("dtype", array.data_type.to_numpy(byte_order)),
        ("fill_value", fill.into()),
        ("order", if fortran_order { "F" } else { "C" }.into()),
        ("filters", filters.into()),
        ("dimension_separator", array.key_encoding.separator().to_string().into()),
        ("compressor", compressor.map(CodecSpec::to_v2).into()),
        ("zarr_format", 2.into()),
    ];
    let extensions = array.extensions.iter().map(|(name, value)| (name.as_str(), value.clone()));
    Json::object(known.into_iter().chain(extensions))
}
