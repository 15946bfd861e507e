//! The attributes of a group or a dataset.

use hdf5_reader::io::Cursor;
use hdf5_reader::messages::attribute_info;
use hdf5_reader::messages::dataspace::{self, DataspaceMessage};
use hdf5_reader::{Datatype, StringPadding, StringSize, VarLenKind, dtype_element_size};
use zarr_array::{Bytes, DataType, Json};

use super::header::{ATTRIBUTE, ATTRIBUTE_INFO, DATASPACE, DATATYPE, Header};
use super::strings::{Heaps, unpadded};
use super::{Hdf5, types};
use crate::fault::{Fault, Parsed, damaged, ensure, size_of, unsupported};
use crate::node::{self, Attribute};

/// These only say how NetCDF is laid out in HDF5.
const BOOKKEEPING: [&str; 6] = [
    "DIMENSION_LIST",
    "REFERENCE_LIST",
    "_Netcdf4Coordinates",
    "_Netcdf4Dimid",
    "_NCProperties",
    "_nc3_strict",
];
/// So do these, on a dimension scale. netCDF-C hides them everywhere.
const OF_SCALES: [&str; 2] = ["CLASS", "NAME"];

/// An attribute as it is stored.
pub(super) struct Stored {
    pub name: String,
    datatype: Bytes,
    space: DataspaceMessage,
    data: Bytes,
}

/// In the order in which they were made, if the object records that, and otherwise as stored.
pub(super) fn read(file: &Hdf5, header: &Header) -> Parsed<Vec<Stored>> {
    let info = header.parse(file, ATTRIBUTE_INFO, attribute_info::parse)?;
    let mut found = Vec::new();
    for message in header.all(ATTRIBUTE) {
        found.push((message.order.map(u32::from), Stored::parse(file, &message.body(file)?)?));
    }
    if let Some(info) = info {
        for (order, body) in
            file.in_heap(info.fractal_heap_address, info.btree_name_index_address)?
        {
            let order = info.creation_order_tracked.then_some(order);
            found.push((order, Stored::parse(file, &body.into())?));
        }
    }
    found.sort_by_key(|(order, _)| *order);
    Ok(found.into_iter().map(|(_, stored)| stored).collect())
}

/// Those that are the user's, and have a value outside the file. One whose type we lack is given as
/// its bytes. It may say how a variable is packed, so the fault comes back too.
pub(super) fn shown(
    file: &Hdf5,
    stored: Vec<Stored>,
    is_scale: bool,
) -> Parsed<(Vec<Attribute>, Option<Fault>)> {
    let heaps = &mut Heaps::new(file.format().on(file.storage.reader));
    let (mut shown, mut lack) = (Vec::new(), None);
    for stored in stored {
        let is_of_scales = OF_SCALES.contains(&&*stored.name);
        if BOOKKEEPING.contains(&&*stored.name) || (is_scale && is_of_scales) {
            continue;
        }
        match stored.value(heaps) {
            Ok(attribute) if is_of_scales => shown.push(Attribute { data_type: None, ..attribute }),
            Ok(attribute) => shown.push(attribute),
            Err(Fault::Unsupported(_)) if stored.has_references() => {}
            Err(Fault::Unsupported(feature)) => {
                lack = Some(unsupported(format!("{feature} in the attribute {:?}", stored.name)));
                let bytes = DataType::Bytes.element_to_json(&stored.data);
                shown.push(Attribute::new(stored.name, vec![bytes], None));
            }
            Err(damage) => return Err(damage),
        }
    }
    Ok((shown, lack))
}

impl Stored {
    /// `hdf5-reader` refuses an attribute of a named type, such as an enumeration's `_FillValue`.
    fn parse(file: &Hdf5, body: &Bytes) -> Parsed<Self> {
        let mut cursor = Cursor::new(body);
        let (version, flags) = (cursor.read_u8()?, cursor.read_u8()?);
        ensure((1..=3).contains(&version), "an attribute has an unknown version")?;
        let lengths = [cursor.read_u16_le()?, cursor.read_u16_le()?, cursor.read_u16_le()?];
        cursor.skip(usize::from(version == 3))?;
        let mut part = |len: u16, kind: u16, shared_flag: u8| {
            let bytes = body.slice_ref(cursor.read_bytes(len.into())?);
            if version == 1 {
                cursor.align(8)?;
            } else if flags & shared_flag != 0 {
                return file.shared(kind, &bytes);
            }
            Ok(bytes)
        };
        let name = part(lengths[0], 0, 0)?;
        let name = String::from_utf8_lossy(unpadded(&name, StringPadding::NullTerminate)).into();
        let datatype = part(lengths[1], DATATYPE, 1)?;
        let space = file.parse(&part(lengths[2], DATASPACE, 2)?, dataspace::parse)?;
        Ok(Self { name, datatype, space, data: body.slice(cursor.position() as usize..) })
    }

    fn has_references(&self) -> bool {
        fn has(datatype: &Datatype) -> bool {
            match datatype {
                Datatype::Compound { fields, .. } => fields.iter().any(|it| has(&it.datatype)),
                Datatype::Array { base, .. } | Datatype::VarLen { base, .. } => has(base),
                other => matches!(other, Datatype::Reference { .. }),
            }
        }
        types::parse(&self.datatype).is_ok_and(|message| has(&message.datatype))
    }

    fn elements(&self) -> Parsed<(Datatype, std::slice::Chunks<'_, u8>)> {
        let message = types::parse(&self.datatype)?;
        let len = size_of(&[self.space.num_elements().map_err(damaged)?], message.size.into())?;
        let data = self.data.get(..len as usize).filter(|_| message.size > 0);
        let data = data.ok_or_else(|| damaged("an attribute is shorter than its shape"))?;
        Ok((message.datatype, data.chunks(message.size as usize)))
    }

    pub fn value(&self, heaps: &mut Heaps) -> Parsed<Attribute> {
        let (datatype, elements) = self.elements()?;
        let mut items: Vec<Json> = match datatype {
            // To NetCDF, a single string is so many characters, and may have NUL among them.
            Datatype::String { padding: StringPadding::NullTerminate, .. }
                if self.space.rank == 0 =>
            {
                elements.map(node::text).collect()
            }
            _ => elements.map(|it| json(heaps, &datatype, it)).collect::<Parsed<_>>()?,
        };
        let data_type = match datatype {
            Datatype::String { .. } if items.is_empty() => {
                items.push("".into());
                Some(DataType::String)
            }
            Datatype::String { .. } | Datatype::VarLen { kind: VarLenKind::String, .. } => {
                Some(DataType::String)
            }
            _ => types::number(&datatype).map(|(data_type, _)| data_type),
        };
        for &length in self.space.dims.iter().skip(1).rev().filter(|_| self.space.rank > 1) {
            heaps.file.storage.reader.count(32 * items.len() as u64)?;
            let rows = items.chunks(length.max(1) as usize);
            items = rows.map(|row| Json::Array(row.to_vec())).collect();
        }
        Ok(Attribute::new(self.name.clone(), items, data_type))
    }

    /// For `DIMENSION_LIST`: the address of the last scale that is attached to each axis.
    pub fn scales(&self, heaps: &mut Heaps) -> Parsed<Vec<Option<u64>>> {
        let size = usize::from(heaps.file.offset_size);
        let last = |reference| {
            let last = heaps.get(reference, size)?.rchunks(size).next();
            Ok(last.map(|address| Cursor::new(address).read_uvar(size)).transpose()?)
        };
        self.elements()?.1.map(last).collect()
    }
}

fn json(heaps: &mut Heaps, datatype: &Datatype, element: &[u8]) -> Parsed<Json> {
    heaps.file.storage.reader.count(32)?;
    let short = || damaged("a value is shorter than its type");
    let list = |heaps: &mut Heaps, base: &Datatype, items: &[u8]| {
        let items = items.chunks(dtype_element_size(base)?.max(1));
        items.map(|item| json(heaps, base, item)).collect::<Parsed<Json>>()
    };
    match datatype {
        Datatype::String { size: StringSize::Fixed(size), padding, .. } => {
            Ok(node::text(unpadded(element.get(..*size as usize).ok_or_else(short)?, *padding)))
        }
        Datatype::VarLen { kind: VarLenKind::String, .. } => Ok(node::text(heaps.get(element, 1)?)),
        Datatype::VarLen { base, .. } if !matches!(**base, Datatype::Reference { .. }) => {
            let items = heaps.get(element, dtype_element_size(base)?)?.to_vec();
            list(heaps, base, &items)
        }
        Datatype::Array { base, .. } => {
            list(heaps, base, element.get(..dtype_element_size(datatype)?).ok_or_else(short)?)
        }
        Datatype::Compound { fields, .. } => {
            let entries = fields.iter().map(|field| {
                let rest = element.get(field.byte_offset as usize..).ok_or_else(short)?;
                heaps.file.storage.reader.count(field.name.len() as u64)?;
                Ok((field.name.clone(), json(heaps, &field.datatype, rest)?))
            });
            Ok(Json::object(entries.collect::<Parsed<Vec<_>>>()?))
        }
        Datatype::Opaque { .. } | Datatype::Bitfield { .. } => {
            let bytes = element.get(..dtype_element_size(datatype)?).ok_or_else(short)?;
            Ok(DataType::Bytes.element_to_json(bytes))
        }
        _ => {
            let (data_type, order) =
                types::number(datatype).ok_or_else(|| unsupported("a type"))?;
            let size = data_type.size().ok_or_else(short)?;
            let mut bytes = element.get(..size).ok_or_else(short)?.to_vec();
            data_type.swap_bytes(&order, &mut bytes);
            node::number(&data_type, &bytes).ok_or_else(short)
        }
    }
}
