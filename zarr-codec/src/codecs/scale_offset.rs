//! `scale_offset`: stores `(x - offset) * scale` in the same type. Integers must stay exact.

use std::sync::Arc;

use zarr_meta::{DataType, Number};

use super::numeric::Numeric;
use super::{Built, Outcome};
use crate::{ChunkType, Codec, Fault, Role, Settings, Sink};

#[derive(Debug)]
struct ScaleOffset {
    of: Numeric,
    offset: Number,
    scale: Number,
}

pub(super) fn scale_offset(settings: &mut Settings, chunk: &ChunkType) -> Built {
    if matches!(chunk.data_type, DataType::Bool | DataType::DateTime(_) | DataType::TimeDelta(_)) {
        return Err(format!("it works on integers and real floats, not {}", chunk.data_type).into());
    }
    let of = Numeric::little(&chunk.data_type)?;
    let mut setting = |key, default: u8| {
        let json = settings.json(key).unwrap_or(default.into());
        if json.as_f64() == Some(default.into()) {
            settings.store(key, None);
        }
        of.parse(&json).map_err(|error| format!("{key}: {error}"))
    };
    let (offset, scale) = (setting("offset", 0)?, setting("scale", 1)?);
    if scale.to_f64() == 0.0 {
        return Err("the scale must not be 0".into());
    }
    Ok(Arc::new(ScaleOffset { of, offset, scale }))
}

impl ScaleOffset {
    #[inline(always)]
    fn forward(&self, value: Number, of: &Numeric) -> Result<Number, Fault> {
        match value {
            Number::Float(value) => {
                Ok(Number::Float(of.round(value - self.offset.to_f64()) * self.scale.to_f64()))
            }
            Number::Int(value) => {
                self.exact(value, (value - self.offset.to_int()).checked_mul(self.scale.to_int()))
            }
        }
    }

    #[inline(always)]
    fn backward(&self, value: Number, of: &Numeric) -> Result<Number, Fault> {
        match value {
            Number::Float(value) => {
                Ok(Number::Float(of.round(value / self.scale.to_f64()) + self.offset.to_f64()))
            }
            Number::Int(value) => {
                let scale = self.scale.to_int();
                self.exact(
                    value,
                    (value % scale == 0).then(|| value / scale + self.offset.to_int()),
                )
            }
        }
    }

    fn exact(&self, value: i128, result: Option<i128>) -> Result<Number, Fault> {
        let result = result.map(Number::Int).filter(|&result| self.of.narrow(result) == result);
        result.ok_or_else(|| {
            format!("the result for {value} is not a value of {}", self.of.data_type).into()
        })
    }
}

impl Codec for ScaleOffset {
    fn role(&self) -> Role {
        Role::ArrayToArray
    }

    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        self.of.map(
            input,
            &self.of,
            output,
            #[inline(always)]
            |value, of, _| self.forward(value, of),
        )
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        self.of.map(
            input,
            &self.of,
            output,
            #[inline(always)]
            |value, of, _| self.backward(value, of),
        )
    }

    fn encoded_len(&self, len: usize) -> Option<usize> {
        Some(len)
    }

    fn encoded_type(&self, chunk: &mut ChunkType) -> Outcome {
        let fill = self
            .forward(self.of.load(&chunk.fill), &self.of)
            .map_err(|error| format!("fill value: {error}"))?;
        chunk.fill = self.of.element(fill);
        Ok(())
    }
}
