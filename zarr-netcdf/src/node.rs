//! A file's groups and variables, and the Zarr documents that stand for them.

use std::collections::BTreeMap;

use zarr_array::meta::{Edges, Encoding, GridMetadata, Number};
use zarr_array::store::check_key;
use zarr_array::{ArrayMetadata, DataType, GroupMetadata, Json, JsonObject};

use crate::chunks::Chunks;
use crate::fault::{Fault, Parsed, damaged, ensure, unsupported};

/// By their paths in the file. That of the root is empty.
pub(crate) type Nodes = BTreeMap<String, Node>;

#[derive(Debug)]
pub(crate) struct Node {
    pub details: Details,
    pub kind: Kind,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Group,
    Variable(Box<Chunks>),
    Refused(Fault),
}

/// What NetCDF says of a group or a variable, which is more than a Zarr document holds. A variable
/// that is refused has as much as could be read.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Details {
    /// In the order in which they were made, if the file records that.
    pub attributes: Vec<Attribute>,
    /// The names of a group's members, likewise.
    pub members: Vec<String>,
    /// The names of a group's own unlimited dimensions.
    pub unlimited: Vec<String>,
    /// The name and the length of each of a variable's dimensions.
    pub dimensions: Vec<(String, u64)>,
    /// That of a variable, if it can be read.
    pub data_type: Option<DataType>,
    /// The member is of a kind that NetCDF does not have, such as a variable of references.
    pub is_beyond_netcdf: bool,
}

/// An attribute with its type, which JSON does not keep.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Attribute {
    /// Its name.
    pub name: String,
    /// A list, unless there is exactly one element.
    pub value: Json,
    /// That of its elements. `None` for an attribute that NetCDF does not show.
    pub data_type: Option<DataType>,
}

impl Attribute {
    pub(crate) fn new(name: String, mut items: Vec<Json>, data_type: Option<DataType>) -> Self {
        let value = if items.len() == 1 { items.remove(0) } else { Json::Array(items) };
        Self { name, value, data_type }
    }
}

/// The value of one little-endian number.
pub(crate) fn number(data_type: &DataType, element: &[u8]) -> Option<Json> {
    Some(match data_type.load(element)? {
        Number::Float(value) => Json::Float(value),
        whole => Json::Int(whole.to_int()),
    })
}

/// The text of an attribute, as the netCDF4 package gives it.
pub(crate) fn text(bytes: &[u8]) -> Json {
    String::from_utf8_lossy(bytes).replace('\0', "").into()
}

/// NetCDF's value for cells that were never written, as a little-endian element.
pub(crate) fn default_fill(data_type: &DataType) -> Vec<u8> {
    let value = match data_type {
        DataType::Int8 => Json::Int(-127),
        DataType::Int16 => Json::Int(-32767),
        DataType::Int32 => Json::Int(-2147483647),
        DataType::Int64 => Json::Int(-9223372036854775806),
        DataType::UInt8 => u8::MAX.into(),
        DataType::UInt16 => u16::MAX.into(),
        DataType::UInt32 => u32::MAX.into(),
        DataType::UInt64 => (u64::MAX - 1).into(),
        DataType::Float32 | DataType::Float64 => Json::Float(9.969209968386869e36),
        _ => return data_type.default_element(),
    };
    data_type.element_from_json(&value).expect("each value fits its type")
}

/// Adds the member `name` to the group at `group`, which is there already.
pub(crate) fn add_member(nodes: &mut Nodes, group: &str, name: &str, node: Node) -> Parsed<()> {
    if name.contains('/') || name == "zarr.json" || check_key(name).is_err() {
        return Err(unsupported(format!("the name {name:?}")));
    }
    nodes
        .get_mut(group)
        .expect("a group comes before its members")
        .details
        .members
        .push(name.into());
    let earlier = nodes.insert(zarr_array::store::join(group, name), node);
    ensure(earlier.is_none(), "two members of a group have one name")
}

impl Node {
    /// Its `zarr.json`.
    pub fn document(&self) -> Parsed<String> {
        let entry = |it: &Attribute| (it.name.clone(), it.value.clone());
        let mut attributes = JsonObject::from_iter(self.details.attributes.iter().map(entry));
        let chunks = match &self.kind {
            Kind::Refused(fault) => return Err(fault.clone()),
            Kind::Variable(chunks) => chunks,
            Kind::Group => {
                let mut group = GroupMetadata::default();
                group.attributes = attributes;
                return Ok(format!("{:#}", group.to_json()));
            }
        };
        let data_type = &chunks.element.data_type;
        // xarray reads it as the bytes of an `f64`, in base64.
        if let Some(fill) = attributes.get_mut("_FillValue").filter(|_| data_type.is_float())
            && let Some(value) = fill.as_f64()
        {
            *fill = DataType::Bytes.element_to_json(&value.to_le_bytes());
        }
        let grid =
            GridMetadata::new(chunks.chunk_shape.iter().copied().map(Edges::Fixed).collect());
        let encoding = Encoding::V3 { codecs: chunks.codecs() };
        let array = ArrayMetadata::new(chunks.shape.clone(), data_type.clone(), grid, encoding);
        let mut array = array.map_err(damaged)?;
        let names = self.details.dimensions.iter().map(|(name, _)| Some(name.clone()));
        array.dimension_names = Some(names.collect());
        array.fill_value = Some(chunks.fill.clone());
        array.attributes = attributes;
        Ok(format!("{:#}", array.to_json()))
    }
}
