//! Turns the arguments of `create_array` into a builder.

use pyo3::prelude::*;
use zarr_array::meta::KeyEncoding;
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
    numpy_type: String,
    chunks: Option<Vec<Axis>>,
    shards: Option<Vec<Axis>>,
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
enum Axis {
    Fixed(u64),
    Listed(Vec<u64>),
    Calendar(Calendar),
}

#[derive(FromPyObject)]
pub struct Calendar {
    unit: String,
    year: i32,
    month: u8,
    day: u8,
    steps_per_day: u64,
}

impl Calendar {
    pub fn dimension(&self) -> Result<TiledDimension> {
        let days =
            if self.unit == "years" { TiledDimension::years } else { TiledDimension::months };
        Ok(days(self.year, self.month, self.day)?.scaled(self.steps_per_day)?)
    }
}

fn json(text: &str) -> Result<Json> {
    Ok(Json::parse(text.as_bytes())?)
}

fn codec(text: &str) -> Result<CodecSpec> {
    let json = json(text)?;
    Ok(if json.get("id").is_some() { CodecSpec::from_v2(json) } else { CodecSpec::from_v3(json) }?)
}

fn codecs(texts: &[String]) -> Result<Vec<CodecSpec>> {
    texts.iter().map(|text| codec(text)).collect()
}

impl Description {
    pub fn builder(self) -> Result<ArrayBuilder> {
        let (data_type, byte_order) = match self.numpy_type.as_str() {
            r#""T""# => (DataType::String, Default::default()),
            r#""O""# => (DataType::Bytes, Default::default()),
            fixed => DataType::from_numpy(&json(fixed)?)?,
        };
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
        for (axes, are_shards) in [(self.chunks, false), (self.shards, true)] {
            builder = axes
                .into_iter()
                .try_fold(builder, |builder, axes| cut(builder, axes, are_shards))?;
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
        let attributes = json(&self.attributes)?.as_object().cloned().unwrap_or_default();
        Ok(attributes
            .into_iter()
            .fold(builder, |builder, (name, value)| builder.attribute(&name, value)))
    }
}

fn cut(builder: ArrayBuilder, axes: Vec<Axis>, are_shards: bool) -> Result<ArrayBuilder> {
    fn along(
        builder: ArrayBuilder,
        are_shards: bool,
        axis: usize,
        dimension: impl DimensionGrid + 'static,
    ) -> ArrayBuilder {
        if are_shards {
            builder.shards_along(axis, dimension)
        } else {
            builder.chunks_along(axis, dimension)
        }
    }
    // An axis that varies gets a stand-in, which its dimension then replaces.
    let sizes = Vec::from_iter(
        axes.iter().map(|axis| if let Axis::Fixed(size) = axis { *size } else { 1 }),
    );
    let builder = if are_shards { builder.shards(sizes) } else { builder.chunks(sizes) };
    axes.into_iter().enumerate().try_fold(builder, |builder, (at, axis)| {
        Ok(match axis {
            Axis::Fixed(_) => builder,
            Axis::Listed(edges) => along(builder, are_shards, at, VaryingDimension::new(edges)?),
            Axis::Calendar(calendar) => along(builder, are_shards, at, calendar.dimension()?),
        })
    })
}
