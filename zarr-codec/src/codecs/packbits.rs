//! numcodecs's packbits: the number of padding bits, then eight booleans to a byte.

use std::sync::Arc;

use zarr_meta::DataType;

use super::{Built, Outcome, element_count};
use crate::{ChunkType, Codec, Role, Settings, Shape, Sink};

#[derive(Debug)]
struct PackBits {
    is_bool: bool,
}

pub(super) fn packbits(_: &mut Settings, chunk: &ChunkType) -> Built {
    match &chunk.data_type {
        DataType::Bool => Ok(Arc::new(PackBits { is_bool: true })),
        // numcodecs takes any bytes for flags.
        DataType::Int8 | DataType::UInt8 if chunk.lenient => {
            Ok(Arc::new(PackBits { is_bool: false }))
        }
        other => Err(format!("it packs bool, not {other}").into()),
    }
}

impl Codec for PackBits {
    fn role(&self) -> Role {
        Role::ArrayToArray
    }

    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        if !self.is_bool && input.iter().any(|&flag| flag > 1) {
            return Err("a value other than 0 and 1 would be lost".into());
        }
        output.extend(&[(input.len().wrapping_neg() % 8) as u8])?;
        for (byte, flags) in output.grow(input.len().div_ceil(8))?.iter_mut().zip(input.chunks(8)) {
            *byte =
                flags.iter().enumerate().map(|(at, &flag)| u8::from(flag != 0) << (7 - at)).sum();
        }
        Ok(())
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        let (&padding, bytes) = input.split_first().ok_or("it is empty")?;
        let count = (bytes.len() * 8)
            .checked_sub(padding.into())
            .ok_or("the padding is longer than the bits")?;
        for (flags, byte) in output.grow(count)?.chunks_mut(8).zip(bytes) {
            flags.iter_mut().enumerate().for_each(|(at, flag)| *flag = byte >> (7 - at) & 1);
        }
        Ok(())
    }

    fn encoded_len(&self, len: usize) -> Option<usize> {
        Some(1 + len.div_ceil(8))
    }

    fn encoded_type(&self, chunk: &mut ChunkType) -> Outcome {
        chunk.data_type = DataType::UInt8;
        chunk.rank = 1;
        Ok(())
    }

    fn encoded_shape(&self, shape: &mut Shape) -> Outcome {
        *shape = smallvec::smallvec![1 + element_count(shape).div_ceil(8) as u64];
        Ok(())
    }
}
