//! Turns the arguments of `create_array` into a builder.

use pyo3::prelude::*;
use zarr_array::grid::Axis;
use zarr_array::meta::{ByteOrder, KeyEncoding};
use zarr_array::{
    Array, ArrayBuilder, CodecSpec, DataType, DimensionGrid, Json, VaryingDimension, ZarrFormat,
};
use zarr_tiled::TiledDimension;

use crate::error::Result;

/// See `Description` in `_native.pyi`. The strings that are not names hold JSON.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Description {
    shape: Vec<u64>,
    pub numpy_type: String,
    chunks: Option<Vec<GivenAxis>>,
    shards: Option<Vec<GivenAxis>>,
    filters: Vec<String>,
    serializer: Option<String>,
    compressors: Option<Vec<String>>,
    fill_element: Option<Vec<u8>>,
    has_null_fill: bool,
    fortran_order: bool,
    zarr_format: u8,
    attributes: String,
    key_encoding: Option<(String, char)>,
    dimension_names: Option<Vec<Option<String>>>,
    overwrite: bool,
}

#[derive(FromPyObject)]
pub enum GivenAxis {
    Fixed(u64),
    Listed(Vec<u64>),
    Calendar(Calendar),
}

impl GivenAxis {
    pub fn into_axis(self) -> Result<Axis> {
        Ok(match self {
            Self::Fixed(length) => length.into(),
            Self::Listed(edges) => VaryingDimension::new(edges)?.into(),
            Self::Calendar(calendar) => calendar.dimension()?.into(),
        })
    }
}

pub fn axes(given: Vec<GivenAxis>) -> Result<Vec<Axis>> {
    given.into_iter().map(GivenAxis::into_axis).collect()
}

/// See `Calendar` in `_calendar.py`.
#[derive(FromPyObject)]
pub struct Calendar {
    #[pyo3(attribute("_text"))]
    text: String,
}

impl Calendar {
    pub fn dimension(&self) -> Result<TiledDimension> {
        Ok(self.text.parse::<TiledDimension>()?)
    }
}

/// The JSON of the settings that an array would store for a calendar such as `months:2020-01-01`.
#[pyfunction]
pub fn calendar_settings(text: &str) -> Result<String> {
    let spec = text.parse::<TiledDimension>()?.spec();
    Ok(Json::from(spec.map(|spec| spec.configuration)).to_string())
}

fn json(text: &str) -> Result<Json> {
    Ok(Json::parse(text.as_bytes())?)
}

fn codec(text: &str) -> Result<CodecSpec> {
    let json = json(text)?;
    Ok(if json.get("id").is_some() { CodecSpec::from_v2(json) } else { CodecSpec::from_v3(json) }?)
}

pub fn codecs(texts: &[String]) -> Result<Vec<CodecSpec>> {
    texts.iter().map(|text| codec(text)).collect()
}

/// Parses the JSON that `dtype_to_json` in `_elements.py` makes.
pub fn data_type(numpy_type: &str) -> Result<(DataType, ByteOrder)> {
    Ok(match numpy_type {
        r#""T""# => (DataType::String, Default::default()),
        r#""O""# => (DataType::Bytes, Default::default()),
        fixed => DataType::from_numpy(&json(fixed)?)?,
    })
}

impl Description {
    pub fn builder(self) -> Result<ArrayBuilder> {
        let (data_type, byte_order) = data_type(&self.numpy_type)?;
        let is_v2 = self.zarr_format == 2;
        let mut builder = Array::builder(&self.shape, data_type.clone())
            .zarr_format(if is_v2 { ZarrFormat::V2 } else { ZarrFormat::V3 })
            .filters(codecs(&self.filters)?)
            .fortran_order(self.fortran_order)
            .overwrite(self.overwrite);
        // In v3 zarr-python takes the order from the `bytes` codec alone.
        if is_v2 {
            builder = builder.byte_order(byte_order);
        }
        if let Some(chunks) = self.chunks {
            builder = builder.chunk_axes(axes(chunks)?);
        }
        if let Some(shards) = self.shards {
            builder = builder.shard_axes(axes(shards)?);
        }
        if let Some(serializer) = self.serializer {
            builder = builder.serializer(codec(&serializer)?);
        }
        if let Some(compressors) = self.compressors {
            builder = builder.compressors(codecs(&compressors)?);
        }
        if let Some(element) = self.fill_element {
            builder = builder.fill_value(data_type.element_to_json(&element));
        }
        if self.has_null_fill {
            builder = builder.fill_value(Json::Null);
        }
        if let Some((name, separator)) = self.key_encoding {
            builder = builder.key_encoding(if name == "v2" {
                KeyEncoding::V2(separator)
            } else {
                KeyEncoding::Default(separator)
            });
        }
        if let Some(names) = self.dimension_names {
            builder = builder.dimension_names(names.iter().map(Option::as_deref));
        }
        for (name, value) in json(&self.attributes)?.into_attributes()? {
            builder = builder.attribute(&name, value);
        }
        Ok(builder)
    }
}
