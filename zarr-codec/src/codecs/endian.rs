//! The `bytes` codec, and the byte order of a v2 data type.

use std::sync::Arc;

use zarr_meta::{ByteOrder, DataType};

use super::{Built, Outcome};
use crate::{ChunkType, Codec, Role, Settings, Sink};

#[derive(Debug)]
pub(crate) struct Endian {
    data_type: DataType,
    order: ByteOrder,
    /// The bits that count in each byte of an element. Empty if all do.
    masks: Vec<u8>,
}

impl Endian {
    pub fn new(data_type: &DataType, order: ByteOrder) -> Self {
        let masks = if has_spare_bits(data_type) { masks(data_type) } else { Vec::new() };
        Self { data_type: data_type.clone(), order, masks }
    }
}

/// Writers may leave anything in the bits above a number of less than a byte.
fn has_spare_bits(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(fields) => fields.iter().any(|field| has_spare_bits(&field.data_type)),
        other => matches!(other.number_bits(), Some(2..8)),
    }
}

fn masks(data_type: &DataType) -> Vec<u8> {
    match (data_type, data_type.number_bits()) {
        (DataType::Struct(fields), _) => {
            fields.iter().flat_map(|field| masks(&field.data_type)).collect()
        }
        (_, Some(bits @ 2..8)) => vec![(1 << bits) - 1; data_type.size().unwrap_or(0)],
        _ => vec![0xff; data_type.size().unwrap_or(0)],
    }
}

/// zarr-python goes by the size of a struct's fields, even where they are byte strings.
fn has_wide_field(data_type: &DataType) -> bool {
    let DataType::Struct(fields) = data_type else { return false };
    fields.iter().any(|field| field.data_type.size() > Some(1))
}

pub(super) fn bytes(settings: &mut Settings, chunk: &ChunkType) -> Built {
    let data_type = chunk.data_type.clone();
    if data_type.size().is_none() {
        return Err(
            format!("{data_type} has no fixed size and needs vlen-utf8 or vlen-bytes").into()
        );
    }
    let has_order = data_type.word_size() > 1;
    // Structs were first written with no order.
    let is_required = has_order && !matches!(data_type, DataType::Struct(_));
    let endian: String =
        if is_required { settings.required("endian")? } else { settings.or("endian", "little")? };
    if !has_order && !has_wide_field(&data_type) {
        settings.store("endian", None);
    }
    let order = match endian.as_str() {
        "big" if has_order => ByteOrder::Big,
        "big" | "little" => ByteOrder::Little,
        other => return Err(format!(r#"endian {other:?} is not "little" or "big""#).into()),
    };
    Ok(Arc::new(Endian::new(&data_type, order)))
}

impl Codec for Endian {
    fn role(&self) -> Role {
        Role::ArrayToBytes
    }

    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        // In slabs, so that the swap finds the copy still in the cache.
        let slab = (16usize << 10).next_multiple_of(self.data_type.size().unwrap_or(1));
        for (to, from) in output.grow(input.len())?.chunks_mut(slab).zip(input.chunks(slab)) {
            to.copy_from_slice(from);
            self.data_type.swap_bytes(&self.order, to);
            to.iter_mut().zip(self.masks.iter().cycle()).for_each(|(byte, mask)| *byte &= mask);
        }
        Ok(())
    }

    fn decode(&self, input: &[u8], shape: &[u64], output: &mut Sink) -> Outcome {
        self.encode(input, shape, output)
    }

    fn encoded_len(&self, len: usize) -> Option<usize> {
        Some(len)
    }

    fn is_identity(&self) -> bool {
        self.order == ByteOrder::Little && self.masks.is_empty()
    }
}
