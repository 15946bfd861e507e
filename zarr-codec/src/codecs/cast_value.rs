//! `cast_value`: converts numbers to another type, by rules that leave nothing undefined.

use std::cmp::Ordering;
use std::sync::Arc;

use serde::Deserialize;
use zarr_meta::{DataType, Json, Number};

use super::numeric::{Numeric, show};
use super::{Built, Outcome};
use crate::{ChunkType, Codec, Fault, Role, Settings, Sink};

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Rounding {
    NearestEven,
    NearestAway,
    TowardsZero,
    TowardsPositive,
    TowardsNegative,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum OutOfRange {
    Clamp,
    Wrap,
}

/// One direction of the codec.
#[derive(Debug)]
struct Cast {
    target: Numeric,
    rounding: Rounding,
    out_of_range: Option<OutOfRange>,
    mapped: Vec<(Number, Number)>,
}

#[derive(Debug)]
struct CastValue {
    forward: Cast,
    backward: Cast,
}

pub(super) fn cast_value(settings: &mut Settings, chunk: &ChunkType) -> Built {
    let stored = DataType::from_v3(
        settings.json("data_type").ok_or(r#"the setting "data_type" is missing"#)?,
    )?;
    let numeric = |data_type: &DataType| match data_type {
        DataType::Bool | DataType::DateTime(_) | DataType::TimeDelta(_) => {
            Err(format!("it works on integers and real floats, not {data_type}").into())
        }
        _ => Numeric::little(data_type),
    };
    let (decoded, encoded) = (numeric(&chunk.data_type)?, numeric(&stored)?);
    let rounding = settings.or("rounding", "nearest-even")?;
    if rounding == Rounding::NearestEven {
        settings.store("rounding", None);
    }
    let out_of_range = settings.optional("out_of_range")?;
    if out_of_range == Some(OutOfRange::Wrap) && stored.is_float() {
        return Err(format!("values cannot wrap around in {stored}").into());
    }
    let map = settings.json("scalar_map").unwrap_or(Json::object::<&str>([]));
    let directions = ["encode", "decode"];
    if map.as_object().is_none_or(|map| map.keys().any(|key| !directions.contains(&key.as_str()))) {
        return Err(r#"scalar_map must be an object with "encode" and "decode""#.into());
    }
    let cast = |direction, source: &Numeric, target: &Numeric| -> Result<Cast, Fault> {
        let pairs = map
            .get(direction)
            .map_or(Some(&[][..]), Json::as_array)
            .ok_or("scalar_map needs lists")?;
        let mapped = pairs.iter().map(|pair| match pair.as_array() {
            Some([from, to]) => Ok((source.parse(from)?, target.parse(to)?)),
            _ => Err(Fault::from("scalar_map needs pairs")),
        });
        Ok(Cast {
            target: target.clone(),
            rounding,
            out_of_range,
            mapped: mapped.collect::<Result<_, _>>()?,
        })
    };
    let (forward, backward) =
        (cast("encode", &decoded, &encoded)?, cast("decode", &encoded, &decoded)?);
    Ok(Arc::new(CastValue { forward, backward }))
}

impl Cast {
    fn apply(&self, value: Number) -> Result<Number, Fault> {
        let is_nan = |number: Number| number.to_f64().is_nan();
        if let Some((_, to)) =
            self.mapped.iter().find(|(from, _)| *from == value || (is_nan(*from) && is_nan(value)))
        {
            return Ok(*to);
        }
        let cast = if self.target.data_type.is_float() {
            self.to_float(value)
        } else {
            self.to_int(value)
        };
        cast.ok_or_else(|| {
            format!("{} is outside the range of {}", show(value), self.target.data_type).into()
        })
    }

    fn to_int(&self, value: Number) -> Option<Number> {
        let range = self.target.data_type.int_range()?;
        let rounded = match value {
            Number::Int(_) => value,
            Number::Float(float) if !float.is_finite() => return None,
            Number::Float(float) => Number::Float(match self.rounding {
                Rounding::NearestEven => float.round_ties_even(),
                Rounding::NearestAway => float.round(),
                Rounding::TowardsZero => float.trunc(),
                Rounding::TowardsPositive => float.ceil(),
                Rounding::TowardsNegative => float.floor(),
            }),
        };
        let whole = rounded.to_int();
        Some(Number::Int(match self.out_of_range {
            _ if range.contains(&whole) => whole,
            Some(OutOfRange::Clamp) => whole.clamp(*range.start(), *range.end()),
            // A float too large for `i128` is a multiple of 2^64. Storing wraps the others.
            Some(OutOfRange::Wrap) if rounded.to_f64().abs() > 1e38 => 0,
            Some(OutOfRange::Wrap) => whole,
            None => return None,
        }))
    }

    fn to_float(&self, value: Number) -> Option<Number> {
        let nearest = self.target.narrow(value).to_f64();
        if !value.to_f64().is_finite() {
            return Some(value);
        }
        let result = if nearest.is_finite() { self.redirect(value, nearest) } else { nearest };
        (result.is_finite() || self.out_of_range == Some(OutOfRange::Clamp))
            .then_some(Number::Float(result))
    }

    /// Moves from the nearest float to its neighbour where the rounding mode wants that one.
    fn redirect(&self, value: Number, nearest: f64) -> f64 {
        let error = |candidate: f64| match value {
            Number::Int(value) => (candidate as i128).saturating_sub(value) as f64,
            Number::Float(value) => candidate - value,
        };
        let side = error(nearest).partial_cmp(&0.0).unwrap_or(Ordering::Equal);
        if side == Ordering::Equal || self.rounding == Rounding::NearestEven {
            return nearest;
        }
        let too_far_out = (side == Ordering::Greater) == nearest.is_sign_positive();
        let mut bits = [0; 8];
        self.target.data_type.store(Number::Float(nearest), &mut bits[..self.target.size]);
        let bits = u64::from_le_bytes(bits).wrapping_add_signed(if too_far_out { -1 } else { 1 });
        let neighbour = self.target.load(&bits.to_le_bytes()[..self.target.size]).to_f64();
        let moves = match self.rounding {
            Rounding::TowardsZero => too_far_out,
            Rounding::TowardsPositive => side == Ordering::Less,
            Rounding::TowardsNegative => side == Ordering::Greater,
            _ => !too_far_out && error(neighbour) == -error(nearest),
        };
        if moves { neighbour } else { nearest }
    }
}

impl Codec for CastValue {
    fn role(&self) -> Role {
        Role::ArrayToArray
    }

    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        self.backward
            .target
            .map(input, &self.forward.target, output, |value, _, _| self.forward.apply(value))
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        self.forward
            .target
            .map(input, &self.backward.target, output, |value, _, _| self.backward.apply(value))
    }

    fn encoded_len(&self, len: usize) -> Option<usize> {
        self.backward.target.converted_len(len, &self.forward.target)
    }

    fn encoded_type(&self, chunk: &mut ChunkType) -> Outcome {
        let fill = self.forward.apply(self.backward.target.load(&chunk.fill));
        chunk.fill =
            self.forward.target.element(fill.map_err(|error| format!("fill value: {error}"))?);
        chunk.data_type = self.forward.target.data_type.clone();
        Ok(())
    }
}
