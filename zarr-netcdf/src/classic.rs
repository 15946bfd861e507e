//! The header of the classic formats: CDF-1, CDF-2 with 64-bit offsets, and CDF-5.

use zarr_array::meta::ByteOrder;
use zarr_array::{Bytes, DataType};

use crate::chunks::{Chunks, Element, Layout};
use crate::contiguous::Contiguous;
use crate::fault::{Parsed, damaged, ensure, size_of};
use crate::node::{self, Attribute, Details, Kind, Node, Nodes, add_member};
use crate::reader::Reader;

const DIMENSIONS: u64 = 10;
const VARIABLES: u64 = 11;
const ATTRIBUTES: u64 = 12;
/// netCDF-C's limits.
const LONGEST_NAME: u64 = 256;
const MOST_AXES: u64 = 1024;
const CHAR: DataType = DataType::NullTerminated(1);

struct Header<'a> {
    reader: &'a Reader<'a>,
    at: u64,
    version: u8,
}

struct Variable {
    name: String,
    /// The unlimited dimension has the length 0.
    dimensions: Vec<(String, u64)>,
    attributes: Vec<Attribute>,
    data_type: DataType,
    start: u64,
    has_records: bool,
    /// The bytes of one record, or of all if there are no records.
    size: u64,
}

pub(crate) fn read(reader: &Reader, version: u8) -> Parsed<Nodes> {
    let mut header = Header { reader, at: 4, version };
    let records = header.count()?;
    let dimensions = header.list(DIMENSIONS, |header| Ok((header.name()?, header.count()?)))?;
    let attributes = header.list(ATTRIBUTES, Header::attribute)?;
    let variables = header.list(VARIABLES, |header| header.variable(&dimensions))?;

    let in_records = Vec::from_iter(variables.iter().filter(|variable| variable.has_records));
    // A single variable's records are not padded.
    let stride = match in_records[..] {
        [only] => only.size,
        _ => in_records.iter().fold(0, |sum, it| it.size.next_multiple_of(4).saturating_add(sum)),
    };
    let is_streamed = records == if version == 5 { u64::MAX } else { u32::MAX.into() };
    let records = match in_records.first() {
        Some(first) if is_streamed => reader.file.size().saturating_sub(first.start) / stride,
        _ => records,
    };

    let unlimited = dimensions.iter().filter(|(_, length)| *length == 0);
    let unlimited = unlimited.map(|(name, _)| name.clone()).collect();
    let details = Details { attributes, unlimited, ..Details::default() };
    let mut nodes = Nodes::from([(String::new(), Node { details, kind: Kind::Group })]);
    for variable in variables {
        let count = if variable.has_records { records } else { 1 };
        if count > 0 {
            let end = size_of(&[count - 1], stride)? + variable.size;
            ensure(variable.start >= header.at, "a variable lies within the header")?;
            ensure(end.saturating_add(variable.start) <= reader.file.size(), "it is cut short")?;
        }
        let name = variable.name.clone();
        add_member(&mut nodes, "", &name, variable.into_node(records, stride))?;
    }
    Ok(nodes)
}

impl Variable {
    fn into_node(self, records: u64, stride: u64) -> Node {
        let Self { mut dimensions, attributes, data_type, start, has_records, size, .. } = self;
        if has_records {
            dimensions[0].1 = records;
        }
        let shape = Vec::from_iter(dimensions.iter().map(|(_, length)| *length));
        let record_stride = (has_records && stride != size).then_some(stride);
        let cells = Contiguous { start, record_stride };
        let size = element_size(&data_type);
        let declared = attributes.iter().find(|it| it.name == "_FillValue" && data_type != CHAR);
        let declared = declared.and_then(|it| data_type.element_from_json(&it.value).ok());
        let fill = declared.unwrap_or_else(|| node::default_fill(&data_type));
        let data_type_shown = Some(data_type.clone());
        let chunks = Chunks {
            element: Element { data_type, size, byte_order: ByteOrder::Big, text: None },
            chunk_shape: cells.chunk_shape(&shape, size),
            extent: shape.clone(),
            unwritten: fill.clone(),
            filters: Vec::new(),
            layout: Layout::Contiguous(cells),
            shape,
            fill,
        };
        let details =
            Details { attributes, dimensions, data_type: data_type_shown, ..Details::default() };
        Node { details, kind: Kind::Variable(chunks.into()) }
    }
}

fn element_size(data_type: &DataType) -> u64 {
    data_type.size().expect("the classic types have fixed sizes") as u64
}

impl Header<'_> {
    /// Everything is padded to four bytes.
    fn bytes(&mut self, len: u64) -> Parsed<Bytes> {
        let bytes = self.reader.bytes(self.at, len)?;
        self.at += len.next_multiple_of(4);
        Ok(bytes)
    }

    fn integer(&mut self, len: u64) -> Parsed<u64> {
        Ok(self.bytes(len)?.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    fn count(&mut self) -> Parsed<u64> {
        self.integer(if self.version == 5 { 8 } else { 4 })
    }

    fn name(&mut self) -> Parsed<String> {
        let len = self.count()?;
        ensure((1..=LONGEST_NAME).contains(&len), "a name is empty or too long")?;
        let bytes = self.bytes(len)?;
        let name = str::from_utf8(&bytes).map_err(|_| damaged("a name is not UTF-8"))?;
        Ok(name.trim_end_matches('\0').into())
    }

    fn list<T>(
        &mut self,
        tag: u64,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let (found, count) = (self.integer(4)?, self.count()?);
        ensure(found == tag || (found, count) == (0, 0), "a list of the header has the wrong tag")?;
        (0..count).map(|_| item(self)).collect()
    }

    fn data_type(&mut self) -> Parsed<DataType> {
        use DataType::*;
        let all =
            [Int8, CHAR, Int16, Int32, Float32, Float64, UInt8, UInt16, UInt32, Int64, UInt64];
        let known = if self.version == 5 { &all[..] } else { &all[..6] };
        let found = known.get((self.integer(4)? as usize).wrapping_sub(1));
        found.cloned().ok_or_else(|| damaged("a type is unknown"))
    }

    fn attribute(&mut self) -> Parsed<Attribute> {
        let (name, data_type, count) = (self.name()?, self.data_type()?, self.count()?);
        let size = element_size(&data_type);
        let mut bytes = self.bytes(size_of(&[count], size)?)?.to_vec();
        if data_type == CHAR {
            return Ok(Attribute::new(name, vec![node::text(&bytes)], Some(DataType::String)));
        }
        self.reader.count(count * 32)?;
        data_type.swap_bytes(&ByteOrder::Big, &mut bytes);
        let numbers = bytes.chunks(size as usize).filter_map(|it| node::number(&data_type, it));
        Ok(Attribute::new(name, numbers.collect(), Some(data_type)))
    }

    fn variable(&mut self, all: &[(String, u64)]) -> Parsed<Variable> {
        let (name, rank) = (self.name()?, self.count()?);
        ensure(rank <= MOST_AXES, "a variable has too many dimensions")?;
        let dimension = |_| {
            let found = usize::try_from(self.count()?).ok().and_then(|id| all.get(id));
            found.cloned().ok_or_else(|| damaged("a variable has an unknown dimension"))
        };
        let dimensions: Vec<_> = (0..rank).map(dimension).collect::<Parsed<_>>()?;
        let attributes = self.list(ATTRIBUTES, Self::attribute)?;
        let (data_type, stated_size) = (self.data_type()?, self.count()?);
        let start = self.integer(if self.version == 1 { 4 } else { 8 })?;

        let shape = Vec::from_iter(dimensions.iter().map(|(_, length)| *length));
        let has_records = shape.first() == Some(&0);
        let size = size_of(&shape[usize::from(has_records)..], element_size(&data_type))?;
        ensure(size > 0, "an unlimited dimension is not a variable's first")?;
        // The format has no checksum, so this is the only check of the lengths and the type. The
        // field is too short for a large variable, and SciPy leaves it 0 if there are no records.
        let agrees = (size..size + 4).contains(&stated_size) || stated_size == 0 || size >= 1 << 31;
        ensure(agrees, "a variable's size disagrees with its shape")?;
        Ok(Variable { name, dimensions, attributes, data_type, start, has_records, size })
    }
}
