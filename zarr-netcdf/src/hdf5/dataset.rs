//! One of HDF5's datasets, which is a variable, a dimension, or both.

use std::sync::OnceLock;

use hdf5_reader::Datatype;
use hdf5_reader::messages::dataspace::{self, DataspaceMessage, DataspaceType};
use hdf5_reader::messages::datatype::DatatypeMessage;
use hdf5_reader::messages::layout::{self, DataLayout};
use hdf5_reader::messages::{fill_value, filter_pipeline};
use zarr_array::{DataType, Json};

use super::dimensions::Dimensions;
use super::header::{
    DATA_LAYOUT, DATASPACE, DATATYPE, EXTERNAL_FILES, FILL_VALUE, FILTERS, Header, OLD_FILL_VALUE,
};
use super::strings::Heaps;
use super::{ChunkIndex, Hdf5, attributes, filters, types};
use crate::chunks::{Chunks, Element, Layout};
use crate::contiguous::Contiguous;
use crate::fault::{Parsed, ensure, size_of, unsupported};
use crate::node::{self, Attribute, Details, Kind, Node};

const NO_VARIABLE: &str = "This is a netCDF dimension but not a netCDF variable";

pub(super) struct Dataset {
    pub address: u64,
    pub extent: Vec<u64>,
    pub is_unlimited: Vec<bool>,
    pub is_scale: bool,
    pub is_only_a_dimension: bool,
    /// netCDF-C's number for the dimension that a scale is.
    pub dimension_id: Option<i64>,
    /// The same for each axis. Only a scale with several axes has nothing else to tell them by.
    pub axis_ids: Vec<i64>,
    /// The address of the scale of each axis.
    pub scales: Vec<Option<u64>>,
    /// The place in [`Dimensions`] of each axis, once it is assigned.
    pub axes: Vec<usize>,
    details: Details,
    /// With the extent as their shape.
    chunks: Parsed<Chunks>,
    /// Whether the file has a fill value for it. HDF5 and NetCDF have different defaults.
    has_fill: bool,
}

impl Dataset {
    pub fn read(file: &Hdf5, address: u64, header: &Header) -> Parsed<Self> {
        let space = file.parse(&header.body(file, DATASPACE)?, dataspace::parse)?;
        let limits = limits(file, &space)?;
        let stored = attributes::read(file, header)?;
        let heaps = &mut Heaps::new(file.format().on(file.storage.reader));
        let find = |name: &str| stored.iter().find(|it| it.name == name);
        let scales = find("DIMENSION_LIST").map(|it| it.scales(heaps)).transpose()?;
        let mut value = |name| -> Parsed<Json> {
            Ok(find(name).map(|it| it.value(heaps)).transpose()?.map_or(Json::Null, |it| it.value))
        };
        let is_scale = value("CLASS")?.as_str() == Some("DIMENSION_SCALE") && space.rank > 0;
        let is_only_a_dimension =
            is_scale && value("NAME")?.as_str().is_some_and(|name| name.starts_with(NO_VARIABLE));
        let dimension_id = value("_Netcdf4Dimid")?.as_int::<i32>().map(i64::from);
        let axis_ids = value("_Netcdf4Coordinates")?.deserialize().unwrap_or_default();

        let datatype = header.body(file, DATATYPE).and_then(|body| types::parse(&body));
        let element = datatype.clone().and_then(|message| types::element(file, &message));
        let (attributes, lack) = attributes::shown(file, stored, is_scale)?;
        let mut details = Details {
            attributes,
            data_type: element.as_ref().ok().map(|element| element.data_type.clone()),
            is_beyond_netcdf: datatype
                .as_ref()
                .is_ok_and(|it| types::is_beyond_netcdf(&it.datatype)),
            ..Details::default()
        };
        if let (Ok(datatype), Ok(element)) = (&datatype, &element)
            && details.attributes.iter().all(|it| it.name != "enum")
        {
            details.attributes.extend(labels(datatype, element));
        }
        let element = lack.map_or(element, Err);
        let fill = element.clone().and_then(|element| fill(file, header, &element));
        Ok(Self {
            is_unlimited: limits.iter().map(|&limit| limit == u64::MAX).collect(),
            scales: scales.unwrap_or_default(),
            axes: Vec::new(),
            has_fill: matches!(fill, Ok(Some(_))),
            chunks: element.and_then(|it| chunks(file, header, &space, limits, it, fill?)),
            extent: space.dims,
            address,
            is_scale,
            is_only_a_dimension,
            dimension_id,
            axis_ids,
            details,
        })
    }

    pub fn into_node(self, dimensions: &Dimensions) -> Node {
        let dimensions = Vec::from_iter(self.axes.iter().map(|&axis| dimensions.get(axis)));
        let shape = Vec::from_iter(dimensions.iter().map(|(_, length)| *length));
        let chunks = self.chunks.and_then(|mut chunks| {
            size_of(&shape, chunks.element.size)?;
            if shape != chunks.extent && !self.has_fill {
                chunks.fill = node::default_fill(&chunks.element.data_type);
            }
            Ok(Box::new(Chunks { shape, ..chunks }))
        });
        let kind = chunks.map_or_else(Kind::Refused, Kind::Variable);
        Node { details: Details { dimensions, ..self.details }, kind }
    }
}

/// The length that each axis may grow to. It is `u64::MAX` if there is no limit.
fn limits(file: &Hdf5, space: &DataspaceMessage) -> Parsed<Vec<u64>> {
    let no_limit = u64::MAX >> (64 - 8 * u32::from(file.length_size));
    let limits = space.max_dims.as_ref().unwrap_or(&space.dims);
    ensure(space.rank <= 32, "a dataset has too many axes")?;
    ensure(space.dims.iter().zip(limits).all(|(now, most)| now <= most), "a dataset is too long")?;
    Ok(limits.iter().map(|&limit| if limit == no_limit { u64::MAX } else { limit }).collect())
}

/// Zarr has no enumerations, so the names of the numbers go in an attribute.
fn labels(message: &DatatypeMessage, element: &Element) -> Option<Attribute> {
    let Datatype::Enum { members, .. } = &message.datatype else { return None };
    let labels = members.iter().filter_map(|member| {
        let mut value = member.value.clone();
        element.data_type.swap_bytes(&element.byte_order, &mut value);
        Some((member.name.clone(), node::number(&element.data_type, &value)?))
    });
    Some(Attribute::new("enum".into(), vec![Json::object(labels)], None))
}

/// As a little-endian element, or as text.
fn fill(file: &Hdf5, header: &Header, element: &Element) -> Parsed<Option<Vec<u8>>> {
    let message = match header.parse(file, FILL_VALUE, fill_value::parse_new)? {
        None => header.parse(file, OLD_FILL_VALUE, fill_value::parse_old)?,
        message => message,
    };
    let Some(mut fill) = message.and_then(|message| message.value) else { return Ok(None) };
    ensure(fill.len() as u64 == element.size, "a fill value has the wrong size")?;
    if let Some(text) = &element.text {
        let text = text.strings(file.storage.reader).get(&fill)?.to_vec();
        ensure(str::from_utf8(&text).is_ok(), "a fill value is not UTF-8")?;
        return Ok(Some(text));
    }
    element.data_type.swap_bytes(&element.byte_order, &mut fill);
    Ok(Some(fill))
}

fn chunks(
    file: &Hdf5,
    header: &Header,
    space: &DataspaceMessage,
    limits: Vec<u64>,
    element: Element,
    fill: Option<Vec<u8>>,
) -> Parsed<Chunks> {
    if space.dataspace_type == DataspaceType::Null {
        return Err(unsupported("a null dataspace"));
    }
    if header.has(EXTERNAL_FILES) {
        return Err(unsupported("data in other files"));
    }
    let described = header.parse(file, FILTERS, filter_pipeline::parse)?;
    let described = described.iter().flat_map(|pipeline| &pipeline.filters);
    let filters: Vec<_> =
        described.map(|it| filters::codec(it, element.size)).collect::<Parsed<_>>()?;
    ensure(filters.len() <= 32, "a dataset has too many filters")?;
    let (layout, chunk_shape) = layout(file, header, &space.dims, limits, element.size)?;
    let is_chunked = matches!(layout, Layout::Chunked(..));
    ensure(is_chunked || filters.is_empty(), "a dataset has filters and no chunks")?;
    let fill = fill.unwrap_or_else(|| DataType::default_element(&element.data_type));
    let (shape, extent, unwritten) = (space.dims.clone(), space.dims.clone(), fill.clone());
    Ok(Chunks { element, shape, extent, chunk_shape, fill, unwritten, filters, layout })
}

/// Also gives the shape of the chunks.
fn layout(
    file: &Hdf5,
    header: &Header,
    extent: &[u64],
    limits: Vec<u64>,
    element_size: u64,
) -> Parsed<(Layout, Vec<u64>)> {
    let mut body = header.body(file, DATA_LAYOUT)?.to_vec();
    ensure(body.len() >= 3, "a layout is cut short")?;
    let version = body[0];
    if version < 3 {
        // The first two versions are laid out alike, and `hdf5-reader` has only the first right.
        body[0] = version.min(1);
        if body[2] == 0 {
            return Err(unsupported("the compact layout of HDF5 1.4"));
        }
    }
    if version > 3 && file.length_size != 8 {
        return Err(unsupported("short lengths with the layouts of HDF5 1.10"));
    }
    let total = size_of(extent, element_size)?;
    match file.parse(&body, layout::parse)?.layout {
        DataLayout::Compact { data } => {
            ensure(data.len() as u64 == total, "a dataset's size disagrees with its shape")?;
            Ok((Layout::Compact(data.into()), extent.iter().map(|&length| length.max(1)).collect()))
        }
        DataLayout::Contiguous { address, size } => {
            let start = address.saturating_add(file.storage.base);
            let cells = Contiguous { start, record_stride: None };
            let chunk_shape = cells.chunk_shape(extent, element_size);
            ensure(size == total || version < 3, "a dataset's size disagrees with its shape")?;
            if file.is_undefined(address) || total == 0 {
                return Ok((Layout::Unwritten, chunk_shape));
            }
            let end = start.saturating_add(total);
            ensure(end <= file.storage.reader.file.size(), "a dataset lies past its end")?;
            Ok((Layout::Contiguous(cells), chunk_shape))
        }
        DataLayout::Chunked { address, mut dims, element_size: mut stated, chunk_indexing } => {
            if version > 3 {
                stated = dims.pop().unwrap_or(0);
            }
            let chunk_shape = Vec::from_iter(dims.into_iter().map(u64::from));
            let fits = chunk_shape.len() == extent.len() && u64::from(stated) == element_size;
            ensure(
                fits && size_of(&chunk_shape, element_size)? > 0,
                "chunks do not fit their dataset",
            )?;
            let has_plain_edges = version > 3 && body[2] & 1 != 0;
            let format = file.format();
            let index =
                ChunkIndex { format, address, kind: chunk_indexing, limits, has_plain_edges };
            Ok((Layout::Chunked(index, OnceLock::new()), chunk_shape))
        }
    }
}
