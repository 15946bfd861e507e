//! Runs a case's operations through zarrkit's API. A malformed fixture is a panic.

use zarr_array::meta::KeyEncoding;
use zarr_array::{
    Array, CodecSpec, DataType, Group, GroupMetadata, IndexLocation, InnerOrder, Json, Location,
    Node, Selection, Values,
};
use zarr_array::{VaryingDimension, ZarrFormat};

use crate::Failure;
use crate::case::{blob_bytes, compare};

pub fn field<'a>(json: &'a Json, key: &str) -> &'a Json {
    json.get(key).unwrap_or_else(|| panic!("the fixture lacks {key:?}"))
}

pub fn text(json: &Json) -> &str {
    json.as_str().expect("a string")
}

pub fn items(json: &Json) -> &[Json] {
    json.as_array().expect("a list")
}

pub fn entries(json: &Json) -> impl Iterator<Item = (&String, &Json)> {
    json.as_object().expect("an object").iter()
}

fn numbers(json: &Json) -> Vec<u64> {
    json.deserialize().expect("a list of numbers")
}

fn codec(json: &Json) -> CodecSpec {
    CodecSpec::from_v3(json.clone()).expect("a codec")
}

fn format_of(operation: &Json) -> ZarrFormat {
    if operation.get("format") == Some(&2.into()) { ZarrFormat::V2 } else { ZarrFormat::V3 }
}

pub struct Replay {
    root: Location,
    /// The node that was last created or opened.
    node: Option<Node>,
}

impl Replay {
    pub fn new(root: Location) -> Self {
        Self { root, node: None }
    }

    pub fn run(&mut self, operation: &Json) -> Result<(), Failure> {
        let location = self.root.join(operation.get("path").map_or("", text))?;
        let shape = || numbers(field(operation, "shape"));
        let values = |array: &Array| {
            let size =
                shape().iter().product::<u64>() * array.data_type().size().unwrap_or(0) as u64;
            let bytes = operation
                .get("values")
                .and_then(blob_bytes)
                .unwrap_or_else(|| formula(text(field(operation, "formula")), size));
            Values::from_bytes(array.data_type().clone(), &shape(), bytes)
        };
        let change_attributes = |attributes: &mut zarr_array::meta::JsonObject| {
            items(field(operation, "remove"))
                .iter()
                .for_each(|name| drop(attributes.shift_remove(text(name))));
            attributes.extend(
                entries(field(operation, "set")).map(|(name, value)| (name.clone(), value.clone())),
            );
        };
        match (text(field(operation, "op")), &mut self.node) {
            ("array", node) => *node = Some(Node::Array(create_array(location, operation)?)),
            ("group", node) => {
                let mut metadata = GroupMetadata::new(format_of(operation));
                metadata.attributes =
                    field(operation, "attributes").as_object().expect("attributes").clone();
                *node = Some(Node::Group(Group::create_with(location, metadata)?));
            }
            ("open", node) => *node = Some(Node::open(location)?),
            ("consolidate", node) => {
                let mut group = Group::open(location)?;
                group.consolidate()?;
                *node = Some(Node::Group(group));
            }
            ("write", Some(Node::Array(array))) => {
                array.write(selection(operation)?, values(array)?)?
            }
            ("read", Some(Node::Array(array))) => {
                let found: Values = array.read(selection(operation)?)?;
                assert_eq!(found.shape(), shape());
                compare("the selection", &found.to_bytes(), field(operation, "values"))?;
            }
            ("append", Some(Node::Array(array))) => {
                _ = array.append(field(operation, "axis").deserialize()?, values(array)?)?
            }
            ("resize", Some(Node::Array(array))) => array.resize(shape())?,
            ("attributes", Some(Node::Array(array))) => {
                array.update_attributes(change_attributes)?
            }
            ("attributes", Some(Node::Group(group))) => {
                group.update_attributes(change_attributes)?
            }
            ("delete", Some(Node::Group(group))) => group.delete(text(field(operation, "path")))?,
            (other, _) => panic!("cannot replay {other:?} here"),
        }
        Ok(())
    }
}

fn selection(operation: &Json) -> Result<Selection, Failure> {
    let selection = field(operation, "selection");
    Ok(match (selection.get("blocks"), selection.get("points"), selection.get("mask")) {
        (Some(blocks), ..) => text(blocks).parse::<Selection>()?.blocks(),
        (_, Some(points), _) => Selection::points(points.deserialize::<Vec<Vec<i64>>>()?),
        (.., Some(mask)) => Selection::mask(mask.deserialize::<Vec<bool>>()?),
        _ => text(selection).parse()?,
    })
}

/// Passes on only what the case gives, so that the defaults are tested too.
fn create_array(mut location: Location, description: &Json) -> Result<Array, Failure> {
    let (data_type, byte_order) = DataType::from_numpy(field(description, "dtype"))?;
    let mut builder = Array::builder(numbers(field(description, "shape")), data_type)
        .byte_order(byte_order)
        .zarr_format(format_of(description));
    for (key, value) in entries(description) {
        let is_set = *value == Json::Bool(true);
        builder = match key.as_str() {
            "op" | "path" | "shape" | "dtype" | "format" => builder,
            "chunks" | "shards" => {
                let sizes: Vec<u64> =
                    items(value).iter().map(|edges| edges.as_int().unwrap_or(1)).collect();
                builder =
                    if key == "chunks" { builder.chunks(sizes) } else { builder.shards(sizes) };
                for (axis, edges) in
                    items(value).iter().enumerate().filter(|(_, edges)| edges.as_array().is_some())
                {
                    let edges = VaryingDimension::new(numbers(edges))?;
                    builder = if key == "chunks" {
                        builder.chunks_along(axis, edges)
                    } else {
                        builder.shards_along(axis, edges)
                    };
                }
                builder
            }
            "inner_shards" => items(value)
                .iter()
                .fold(builder, |builder, shape| builder.inner_shards(numbers(shape))),
            "index_codecs" => builder.index_codecs(items(value).iter().map(codec)),
            "index_location" => builder.index_location(if text(value) == "start" {
                IndexLocation::Start
            } else {
                IndexLocation::End
            }),
            "filters" => builder.filters(items(value).iter().map(codec)),
            "serializer" => builder.serializer(codec(value)),
            "compressors" => builder.compressors(items(value).iter().map(codec)),
            "fill" => builder.fill_value(value.clone()),
            "order" => builder.fortran_order(text(value) == "F"),
            "overwrite" => builder.overwrite(is_set),
            "attributes" => entries(value)
                .fold(builder, |builder, (name, value)| builder.attribute(name, value.clone())),
            "dimension_names" => builder.dimension_names(items(value).iter().map(Json::as_str)),
            "key_encoding" => {
                let (name, separator): (String, char) = value.deserialize()?;
                builder.key_encoding(if name == "v2" {
                    KeyEncoding::V2(separator)
                } else {
                    KeyEncoding::Default(separator)
                })
            }
            "write_empty_chunks" => {
                location = location.with_options(|options| options.write_empty_chunks = is_set);
                builder
            }
            "inner_order" => {
                let orders = [
                    InnerOrder::Morton,
                    InnerOrder::Lexicographic,
                    InnerOrder::Colexicographic,
                    InnerOrder::Unordered,
                ];
                let order = orders
                    .into_iter()
                    .find(|order| format!("{order:?}").eq_ignore_ascii_case(text(value)));
                location =
                    location.with_options(|options| options.inner_order = order.expect("an order"));
                builder
            }
            other => panic!("unknown setting {other:?}"),
        };
    }
    Ok(builder.create(location)?)
}

/// The twin of `formula` in `generator/values.py`.
fn formula(kind: &str, size: u64) -> Vec<u8> {
    let byte = |position: u64| {
        let mixed = position.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let noise = (mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 56;
        let ramp = (position / 4) >> (8 * (position % 4));
        match kind {
            "noise" => noise,
            "sparse" if position.is_multiple_of(2) => noise % 7,
            "sparse" => 0,
            "mixed" if (position / 5000).is_multiple_of(3) => noise % 16,
            _ => ramp,
        }
    };
    (0..size).map(|position| byte(position) as u8).collect()
}
