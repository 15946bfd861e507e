//! HDF5's types as Zarr's.

use hdf5_reader::io::Cursor;
use hdf5_reader::messages::datatype::{self, DatatypeMessage};
use hdf5_reader::{ByteOrder as Order, CompoundField, Datatype, StringSize, VarLenKind};
use zarr_array::DataType;
use zarr_array::meta::{ByteOrder, Field};

use super::{Hdf5, Text};
use crate::chunks::Element;
use crate::fault::{Parsed, ensure, unsupported};

const ODD_NUMBERS: &str = "numbers of an unusual width or layout";

pub(super) fn parse(body: &[u8]) -> Parsed<DatatypeMessage> {
    let parsed = datatype::parse(&mut Cursor::new(body), body.len())?;
    match has_usual_numbers(&parsed.datatype, &mut &body[..]) {
        true => Ok(parsed),
        false => Err(unsupported(ODD_NUMBERS)),
    }
}

/// `hdf5-reader` takes a number's size for its whole description, so bfloat16 would pass for float16
/// and 12 bits for 16. This looks for the usual description of each number in the message's `body`.
fn has_usual_numbers(datatype: &Datatype, body: &mut &[u8]) -> bool {
    let usual = match *datatype {
        Datatype::FixedPoint { size: size @ ..=8, signed, byte_order } => {
            let flags = u8::from(byte_order == Order::BigEndian) | u8::from(signed) << 3;
            vec![flags, 0, 0, size, 0, 0, 0, 0, 0, size * 8, 0]
        }
        Datatype::FloatingPoint { size: size @ (2 | 4 | 8), byte_order } => {
            let flags = u8::from(byte_order == Order::BigEndian) | 0x20;
            let (bits, exponent) = (size * 8, [5, 8, 11][usize::from(size / 4)]);
            let mantissa = bits - 1 - exponent;
            let [low, high] = ((1_u16 << (exponent - 1)) - 1).to_le_bytes();
            let head = [flags, bits - 1, 0, size, 0, 0, 0, 0, 0, bits, 0];
            [&head[..], &[mantissa, exponent, 0, mantissa, low, high, 0, 0]].concat()
        }
        Datatype::FixedPoint { .. } | Datatype::FloatingPoint { .. } => return false,
        Datatype::Compound { ref fields, .. } => {
            return fields.iter().all(|field| has_usual_numbers(&field.datatype, body));
        }
        Datatype::VarLen { kind: VarLenKind::String, .. } => return true,
        Datatype::Enum { ref base, .. }
        | Datatype::Array { ref base, .. }
        | Datatype::VarLen { ref base, .. } => return has_usual_numbers(base, body),
        _ => return true,
    };
    let found = body.windows(usual.len()).position(|part| part == usual);
    found.inspect(|at| *body = &body[at + usual.len()..]).is_some()
}

/// The type and the byte order of a number, or of the numbers of an enumeration.
pub(super) fn number(datatype: &Datatype) -> Option<(DataType, ByteOrder)> {
    let (kind, size, order) = match *datatype {
        Datatype::FixedPoint { size, signed: true, byte_order } => ("int", size, byte_order),
        Datatype::FixedPoint { size, byte_order, .. } => ("uint", size, byte_order),
        Datatype::FloatingPoint { size, byte_order } => ("float", size, byte_order),
        Datatype::Enum { ref base, .. } => return number(base),
        _ => return None,
    };
    let order = if order == Order::BigEndian { ByteOrder::Big } else { ByteOrder::Little };
    Some((format!("{kind}{}", u32::from(size) * 8).parse().ok()?, order))
}

/// Whether the netCDF4 package leaves a variable of this type out.
pub(super) fn is_beyond_netcdf(datatype: &Datatype) -> bool {
    use Datatype::{Array, Bitfield, Opaque, Reference};
    matches!(datatype, Array { .. } | Bitfield { .. } | Opaque { .. } | Reference { .. })
}

pub(super) fn element(file: &Hdf5, message: &DatatypeMessage) -> Parsed<Element> {
    let size = u64::from(message.size);
    let text = |padding| Some(Text { format: file.format(), padding });
    let ((data_type, byte_order), text) = match &message.datatype {
        Datatype::String { size: StringSize::Fixed(1), .. } => {
            ((DataType::NullTerminated(1), ByteOrder::Little), None)
        }
        Datatype::String { size: StringSize::Fixed(_), padding, .. } => {
            ((DataType::String, ByteOrder::Little), text(Some(*padding)))
        }
        Datatype::VarLen { kind: VarLenKind::String, .. } => {
            ensure(size == 8 + u64::from(file.offset_size), "a string has the wrong size")?;
            ((DataType::String, ByteOrder::Little), text(None))
        }
        Datatype::Compound { fields, .. } => (record(fields, size)?, None),
        Datatype::VarLen { .. } => return Err(unsupported("sequences of varying length")),
        Datatype::Array { .. } => return Err(unsupported("an array type")),
        Datatype::Bitfield { .. } => return Err(unsupported("bit fields")),
        Datatype::Opaque { .. } => return Err(unsupported("an opaque type")),
        Datatype::Reference { .. } => return Err(unsupported("references")),
        other => (number(other).ok_or_else(|| unsupported(ODD_NUMBERS))?, None),
    };
    ensure(data_type.size().is_none_or(|ours| ours as u64 == size), "a type has two sizes")?;
    Ok(Element { data_type, size, byte_order, text })
}

fn record(fields: &[CompoundField], size: u64) -> Parsed<(DataType, ByteOrder)> {
    let refusal = || unsupported("a compound type that is not just numbers side by side");
    let (mut ours, mut end, mut shared_order) = (Vec::new(), 0, None);
    for CompoundField { name, byte_offset, datatype } in fields {
        let (data_type, order) = number(datatype).ok_or_else(refusal)?;
        let size = data_type.size().ok_or_else(refusal)? as u64;
        if u64::from(*byte_offset) != end
            || (size > 1 && *shared_order.get_or_insert(order.clone()) != order)
        {
            return Err(refusal());
        }
        end += size;
        ours.push(Field { name: name.clone(), data_type });
    }
    let record = DataType::Struct(ours);
    if end != size || record.validate().is_err() {
        return Err(refusal());
    }
    Ok((record, shared_order.unwrap_or(ByteOrder::Little)))
}
