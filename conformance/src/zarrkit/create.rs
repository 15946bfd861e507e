//! New nodes, from a request's settings and not its `document`, so that the defaults are tested too.

use zarr_array::meta::KeyEncoding;
use zarr_array::{
    Array, ArrayBuilder, CodecSpec, DataType, GroupMetadata, IndexLocation, InnerOrder, Json,
    Location, VaryingDimension, ZarrFormat,
};

use crate::json::{entries, field, items, numbers, text};

fn codec(json: &Json) -> CodecSpec {
    CodecSpec::from_v3(json.clone()).expect("a codec")
}

fn format_of(request: &Json) -> ZarrFormat {
    if request.get("format") == Some(&2.into()) { ZarrFormat::V2 } else { ZarrFormat::V3 }
}

pub fn group_metadata(request: &Json) -> GroupMetadata {
    let mut metadata = GroupMetadata::new(format_of(request));
    metadata.attributes = field(request, "attributes").as_object().expect("attributes").clone();
    metadata
}

pub fn builder(request: &Json) -> ArrayBuilder {
    let (data_type, byte_order) = match field(request, "dtype") {
        // NumPy has no name for it.
        name if name.as_str() == Some("bfloat16") => (DataType::BFloat16, Default::default()),
        name => DataType::from_numpy(name).expect("a data type"),
    };
    let mut builder = Array::builder(numbers(field(request, "shape")), data_type)
        .byte_order(byte_order)
        .zarr_format(format_of(request));
    for (key, value) in entries(request) {
        builder = apply(builder, key, value);
    }
    builder
}

fn apply(builder: ArrayBuilder, key: &str, value: &Json) -> ArrayBuilder {
    match key {
        "op" | "store" | "path" | "document" | "shape" | "dtype" | "format" => builder,
        "write_empty_chunks" | "inner_order" => builder,
        "chunks" => with_edges(builder.chunks(sizes(value)), value, ArrayBuilder::chunks_along),
        "shards" => with_edges(builder.shards(sizes(value)), value, ArrayBuilder::shards_along),
        "inner_shards" => {
            items(value).iter().map(numbers).fold(builder, ArrayBuilder::inner_shards)
        }
        "index_codecs" => builder.index_codecs(items(value).iter().map(codec)),
        "index_location" if text(value) == "start" => builder.index_location(IndexLocation::Start),
        "index_location" => builder.index_location(IndexLocation::End),
        "filters" => builder.filters(items(value).iter().map(codec)),
        "serializer" => builder.serializer(codec(value)),
        "compressors" => builder.compressors(items(value).iter().map(codec)),
        "fill" => builder.fill_value(value.clone()),
        "order" => builder.fortran_order(text(value) == "F"),
        "overwrite" => builder.overwrite(*value == Json::Bool(true)),
        "attributes" => entries(value)
            .fold(builder, |builder, (name, value)| builder.attribute(name, value.clone())),
        "dimension_names" => builder.dimension_names(items(value).iter().map(Json::as_str)),
        "key_encoding" => builder.key_encoding(key_encoding(value)),
        other => panic!("unknown setting {other:?}"),
    }
}

/// The size along each axis of `grid`. One that has a list of edges gets those afterwards.
fn sizes(grid: &Json) -> Vec<u64> {
    items(grid).iter().map(|axis| axis.as_int().unwrap_or(1)).collect()
}

fn with_edges(
    mut builder: ArrayBuilder,
    grid: &Json,
    along: fn(ArrayBuilder, usize, VaryingDimension) -> ArrayBuilder,
) -> ArrayBuilder {
    for (axis, edges) in items(grid).iter().enumerate() {
        if edges.as_array().is_some() {
            builder = along(builder, axis, VaryingDimension::new(numbers(edges)).expect("edges"));
        }
    }
    builder
}

fn key_encoding(json: &Json) -> KeyEncoding {
    let (name, separator): (String, char) = json.deserialize().expect("a name and a separator");
    if name == "v2" { KeyEncoding::V2(separator) } else { KeyEncoding::Default(separator) }
}

/// Adds the settings that belong to the handle and are not stored.
pub fn with_unstored_settings(location: Location, request: &Json) -> Location {
    location.with_options(|options| {
        if let Some(keeps_empty) = request.get("write_empty_chunks") {
            options.write_empty_chunks = *keeps_empty == Json::Bool(true);
        }
        if let Some(order) = request.get("inner_order") {
            options.inner_order = inner_order(text(order));
        }
    })
}

fn inner_order(name: &str) -> InnerOrder {
    match name {
        "morton" => InnerOrder::Morton,
        "lexicographic" => InnerOrder::Lexicographic,
        "colexicographic" => InnerOrder::Colexicographic,
        "unordered" => InnerOrder::Unordered,
        other => panic!("unknown order {other:?}"),
    }
}
