//! `vlen-utf8` and `vlen-bytes`: the number of elements, then the chunk's decoded form as it is.

use std::sync::Arc;

use zarr_meta::DataType;

use super::{Built, Outcome, element_count};
use crate::{ChunkType, Codec, Role, Settings, Sink, variable};

#[derive(Debug)]
struct Vlen {
    is_text: bool,
}

pub(super) fn utf8(settings: &mut Settings, chunk: &ChunkType) -> Built {
    build(settings, chunk, DataType::String)
}

pub(super) fn bytes(settings: &mut Settings, chunk: &ChunkType) -> Built {
    build(settings, chunk, DataType::Bytes)
}

fn build(settings: &mut Settings, chunk: &ChunkType, wanted: DataType) -> Built {
    settings.always_stored = true;
    if chunk.data_type != wanted {
        return Err(format!("it encodes {wanted}, not {}", chunk.data_type).into());
    }
    Ok(Arc::new(Vlen { is_text: wanted == DataType::String }))
}

impl Vlen {
    fn check(&self, packed: &[u8], count: usize) -> Outcome {
        // Short lengths are ASCII too, so one pass over the chunk settles most.
        let may_be_invalid = self.is_text && !packed.is_ascii();
        variable::for_each(packed, count, |at, element| {
            if may_be_invalid && str::from_utf8(element).is_err() {
                return Err(format!("element {at} is not valid UTF-8").into());
            }
            Ok(())
        })
    }
}

impl Codec for Vlen {
    fn role(&self) -> Role {
        Role::ArrayToBytes
    }

    fn encode(&self, input: &[u8], shape: &[u64], output: &mut Sink) -> Outcome {
        let count = element_count(shape);
        self.check(input, count)?;
        output.extend(&u32::try_from(count)?.to_le_bytes())?;
        output.extend(input)
    }

    fn decode(&self, input: &[u8], shape: &[u64], output: &mut Sink) -> Outcome {
        let (header, packed) = input.split_first_chunk().ok_or("the header is cut short")?;
        let found = u32::from_le_bytes(*header) as usize;
        let count = element_count(shape);
        if found != count {
            return Err(format!("it holds {found} elements where {count} are expected").into());
        }
        self.check(packed, count)?;
        output.extend(packed)
    }

    fn encoded_len(&self, len: usize) -> Option<usize> {
        len.checked_add(4)
    }
}
