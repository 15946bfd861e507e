//! `scale_offset`: stores `(x - offset) * scale` in the same type. Each step must fit that type,
//! and integers must stay exact.

use std::sync::Arc;

use zarr_meta::Number;

use super::numeric::{Numeric, show};
use super::vectors::Line;
use super::{Built, Outcome};
use crate::{ChunkType, Codec, Fault, Role, Settings, Sink};

#[derive(Debug)]
struct ScaleOffset {
    of: Numeric,
    offset: Number,
    scale: Number,
    /// The highest finite value, if the type has no infinity to overflow to.
    ceiling: Option<f64>,
}

pub(super) fn scale_offset(settings: &mut Settings, chunk: &ChunkType) -> Built {
    let of = Numeric::plain(&chunk.data_type)?;
    let offset = setting(settings, "offset", 0, &of)?;
    let scale = setting(settings, "scale", 1, &of)?;
    if scale.to_f64() == 0.0 {
        return Err("the scale must not be 0".into());
    }
    let format = of.data_type.float_format().filter(|format| !format.has_infinity());
    let codec = ScaleOffset { ceiling: format.map(|format| format.range()[1]), of, offset, scale };
    settings.for_encoder(|_| codec.encoded_fill(chunk))?;
    Ok(Arc::new(codec))
}

fn setting(settings: &mut Settings, key: &str, default: u8, of: &Numeric) -> Result<Number, Fault> {
    let Some(json) = settings.json(key).filter(|json| json.as_f64() != Some(default.into())) else {
        settings.store(key, None);
        let default = Number::Int(default.into());
        return Ok(if of.data_type.is_float() { Number::Float(default.to_f64()) } else { default });
    };
    Ok(of.parse(&json).map_err(|error| format!("{key}: {error}"))?)
}

impl ScaleOffset {
    fn encode_each(&self, input: &[u8], output: &mut Sink) -> Outcome {
        self.of.map(
            input,
            &self.of,
            output,
            #[inline(always)]
            |value, of, _| self.forward(value, of),
        )
    }

    fn decode_each(&self, input: &[u8], output: &mut Sink) -> Outcome {
        self.of.map(
            input,
            &self.of,
            output,
            #[inline(always)]
            |value, of, _| self.backward(value, of),
        )
    }

    #[inline(always)]
    fn forward(&self, value: Number, of: &Numeric) -> Result<Number, Fault> {
        let result = match value {
            Number::Float(value) => self
                .float(value - self.offset.to_f64(), of)
                .and_then(|moved| self.float(moved * self.scale.to_f64(), of))
                .filter(|result| result.is_finite() || !value.is_finite())
                .map(Number::Float),
            Number::Int(value) => int(value - self.offset.to_int(), of)
                .and_then(|moved| int(moved.checked_mul(self.scale.to_int())?, of))
                .map(Number::Int),
        };
        result.ok_or_else(|| self.does_not_fit(value))
    }

    #[inline(always)]
    fn backward(&self, value: Number, of: &Numeric) -> Result<Number, Fault> {
        let result = match value {
            Number::Float(value) => self
                .float(value / self.scale.to_f64(), of)
                .and_then(|unscaled| self.float(unscaled + self.offset.to_f64(), of))
                .map(Number::Float),
            Number::Int(value) if value % self.scale.to_int() != 0 => None,
            Number::Int(value) => int(value / self.scale.to_int(), of)
                .and_then(|unscaled| int(unscaled + self.offset.to_int(), of))
                .map(Number::Int),
        };
        result.ok_or_else(|| self.does_not_fit(value))
    }

    /// The result of one step in a float type.
    #[inline(always)]
    fn float(&self, exact: f64, of: &Numeric) -> Option<f64> {
        let rounded = of.round(exact);
        let is_lost = of.size == 1
            && self.ceiling.is_some_and(|ceiling| {
                exact.abs() > ceiling || (rounded.is_nan() && !exact.is_nan())
            });
        (!is_lost).then_some(rounded)
    }

    #[cold]
    fn does_not_fit(&self, value: Number) -> Fault {
        format!("the result for {} is not a value of {}", show(value), self.of.data_type).into()
    }

    fn encoded_fill(&self, chunk: &ChunkType) -> Result<Vec<u8>, Fault> {
        let fill = self.forward(self.of.load(&chunk.fill), &self.of);
        Ok(self.of.element(fill.map_err(|error| format!("fill value: {error}"))?))
    }
}

/// The result of one step in an integer type.
#[inline(always)]
fn int(exact: i128, of: &Numeric) -> Option<i128> {
    (of.narrow(Number::Int(exact)) == Number::Int(exact)).then_some(exact)
}

impl Codec for ScaleOffset {
    fn role(&self) -> Role {
        Role::ArrayToArray
    }

    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        let is_done = Line::new(self.offset, self.scale).apply(&self.of, input, output)?;
        if is_done { Ok(()) } else { self.encode_each(input, output) }
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        let is_done = Line::new(self.offset, self.scale).undo(&self.of, input, output)?;
        if is_done { Ok(()) } else { self.decode_each(input, output) }
    }

    fn encoded_len(&self, len: usize) -> Option<usize> {
        Some(len)
    }

    fn encoded_type(&self, chunk: &mut ChunkType) -> Outcome {
        chunk.change_fill(&self.of.data_type, self.encoded_fill(chunk));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use zarr_meta::DataType;

    use super::*;
    use crate::codecs::numeric::testing::{assert_alike, chunks};

    #[test]
    fn the_vector_loops_agree_with_the_general_ones() {
        for data_type in [DataType::Float32, DataType::Float64] {
            let of = &Numeric::little(&data_type).unwrap();
            let [offset, scale] = [0.3, 10.1].map(|value| of.narrow(Number::Float(value)));
            let codec = ScaleOffset { of: of.clone(), offset, scale, ceiling: None };
            for chunk in &Vec::from_iter(chunks(of)) {
                assert_alike(
                    of,
                    |to| codec.encode(chunk, &[], to),
                    |to| codec.encode_each(chunk, to),
                );
                assert_alike(
                    of,
                    |to| codec.decode(chunk, &[], to),
                    |to| codec.decode_each(chunk, to),
                );
            }
        }
    }
}
