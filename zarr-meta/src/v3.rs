//! The `zarr.json` of an array.

use crate::fields::{self, Fields};
use crate::{
    ArrayMetadata, CodecSpec, DataType, Encoding, Error, GridMetadata, Json, KeyEncoding, Result,
};

impl ArrayMetadata {
    /// Reads a `zarr.json` document.
    pub fn from_v3(document: Json) -> Result<Self> {
        let mut document = Fields::new(document)?;
        document.constant("zarr_format", 3)?;
        document.constant("node_type", "array")?;
        let shape = document.required("shape", |json| fields::list(json, fields::unsigned))?;
        let data_type = document.required("data_type", DataType::from_v3)?;
        let grid = document.required("chunk_grid", |json| GridMetadata::from_v3(json, &shape))?;
        let key_encoding = document.required("chunk_key_encoding", KeyEncoding::from_v3)?;
        let fill = document.required("fill_value", |json| data_type.element_from_json(&json))?;
        let codecs = document.required("codecs", |json| fields::list(json, CodecSpec::from_v3))?;
        let attributes = document.optional("attributes", fields::object)?.unwrap_or_default();
        let dimension_names = document.optional("dimension_names", |json| {
            fields::list(json, |name| {
                (name != Json::Null).then(|| fields::string(name)).transpose()
            })
        })?;
        let transformers = document
            .optional("storage_transformers", |json| fields::list(json, ignorable_transformer))?
            .filter(|transformers| !transformers.is_empty());
        let mut extensions = document.into_extensions()?;
        extensions
            .extend(transformers.map(|list| ("storage_transformers".to_owned(), list.into())));

        let metadata = Self {
            fill_value: Some(fill),
            encoding: Encoding::V3 { codecs },
            shape,
            data_type,
            grid,
            key_encoding,
            attributes,
            dimension_names,
            extensions,
        };
        metadata.validate()?;
        Ok(metadata)
    }
}

fn ignorable_transformer(json: Json) -> Result<Json> {
    if fields::can_be_ignored(&json) {
        return Ok(json);
    }
    Err(Error::Unsupported { kind: "storage transformer", name: fields::named(json)?.0 })
}

pub(crate) fn document(array: &ArrayMetadata, codecs: &[CodecSpec]) -> Json {
    let head = [
        ("shape", array.shape.clone().into()),
        ("data_type", array.data_type.to_v3()),
        ("chunk_grid", array.grid.to_v3()),
        ("chunk_key_encoding", array.key_encoding.to_v3()),
        ("fill_value", array.data_type.element_to_json(&array.fill_element())),
        ("codecs", codecs.to_vec().into()),
        ("attributes", array.attributes.clone().into()),
    ];
    let names = array.dimension_names.clone().filter(|names| !names.is_empty());
    let tail = [
        ("zarr_format", 3.into()),
        ("node_type", "array".into()),
        ("storage_transformers", Json::Array(Vec::new())),
    ];
    let extensions = array.extensions.iter().map(|(name, value)| (name.as_str(), value.clone()));
    let names = names.map(|names| ("dimension_names", names.into()));
    Json::object(head.into_iter().chain(names).chain(tail).chain(extensions))
}
