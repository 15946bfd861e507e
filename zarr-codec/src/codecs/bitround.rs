//! `bitround`: rounds away low bits, ties to even, so that the rest compresses better.

use std::sync::Arc;

use zarr_meta::{DataType, Number};

use super::numeric::Numeric;
use super::{Built, Outcome};
use crate::{ChunkType, Codec, Fault, Role, Settings, Sink};

#[derive(Debug)]
struct BitRound {
    /// The type itself for integers. For floats, the unsigned integer of the same width.
    word: Numeric,
    mantissa_bits: Option<u32>,
    keep: u32,
}

pub(super) fn bitround(settings: &mut Settings, chunk: &ChunkType) -> Built {
    let rounding = settings.for_encoder(|settings| rounding(settings, chunk).map(Some))?;
    // Decoding is a copy, whatever the type is.
    let unused =
        BitRound { word: Numeric::little(&DataType::UInt8)?, mantissa_bits: None, keep: 8 };
    Ok(Arc::new(rounding.unwrap_or(unused)))
}

fn rounding(settings: &mut Settings, chunk: &ChunkType) -> Result<BitRound, Fault> {
    let keep = settings.required("keepbits")?;
    let part = chunk.data_type.complex_part().unwrap_or(chunk.data_type.clone());
    let mantissa_bits = part.float_format().map(|format| format.mantissa_bits);
    let word = match (mantissa_bits, part.size()) {
        (Some(_), Some(2)) => DataType::UInt16,
        (Some(_), Some(4)) => DataType::UInt32,
        (Some(_), Some(8)) => DataType::UInt64,
        (None, _) if part.int_range().is_some() && keep > 0 => part,
        _ => return Err(format!("it cannot keep {keep} bits of {part}").into()),
    };
    Ok(BitRound { word: Numeric::new(&word, &chunk.byte_order)?, mantissa_bits, keep })
}

fn round_off(bits: u128, dropped: u32) -> u128 {
    if dropped == 0 {
        return bits;
    }
    let below_half = (1 << (dropped - 1)) - 1;
    (bits + below_half + (bits >> dropped & 1)) >> dropped << dropped
}

impl BitRound {
    fn round_integer(&self, value: i128) -> i128 {
        let magnitude = value.unsigned_abs();
        let dropped = (u128::BITS - magnitude.leading_zeros()).saturating_sub(self.keep);
        let [rounded, truncated] = [round_off(magnitude, dropped), magnitude >> dropped << dropped]
            .map(|magnitude| magnitude as i128 * value.signum());
        if self.word.narrow(Number::Int(rounded)) == Number::Int(rounded) {
            rounded
        } else {
            truncated
        }
    }
}

impl Codec for BitRound {
    fn role(&self) -> Role {
        Role::ArrayToArray
    }

    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        let word = &self.word;
        let Some(dropped) = self.mantissa_bits.map(|bits| bits.saturating_sub(self.keep)) else {
            return word.map(input, word, output, |value, _, _| {
                Ok(Number::Int(self.round_integer(value.to_int())))
            });
        };
        // As `round_off`, in a form that is vectorised.
        let below_half = (1_u64 << dropped).div_ceil(2) - 1;
        let odd = u64::from(dropped > 0);
        word.map(
            input,
            word,
            output,
            #[inline(always)]
            |value, _, _| {
                let bits = value.to_int() as u64;
                let raised = bits.wrapping_add(below_half + (bits >> dropped & odd));
                Ok(Number::Int((raised & u64::MAX << dropped).into()))
            },
        )
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        output.extend(input)
    }

    fn encoded_len(&self, len: usize) -> Option<usize> {
        Some(len)
    }
}
