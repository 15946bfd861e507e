//! numcodecs's arithmetic filters. They round as NumPy does, and refuse a value that does not fit.

use std::sync::Arc;

use zarr_meta::{ByteOrder, DataType, Json, Number, ZarrFormat};

use super::numeric::{Numeric, is_same, is_same_kind, show};
use super::vectors::{self, Line};
use super::{Built, Outcome};
use crate::misfit::Misfit;
use crate::{Buffer, ChunkType, Codec, Fault, Role, Settings, Sink};

#[derive(Debug)]
struct Filter {
    decoded: Numeric,
    encoded: Numeric,
    operation: Operation,
    fill: Number,
    /// What the chunk holds, if `decoded` takes its bytes for other numbers.
    other_type: Option<Json>,
}

#[derive(Debug, Clone, Copy)]
enum Operation {
    AsType,
    Delta,
    Quantize { scale: f64 },
    ScaleOffset { scale: Number, offset: Number },
}

pub(super) fn astype(settings: &mut Settings, chunk: &ChunkType) -> Built {
    let encoded = named_type(settings, "encode_dtype", None, chunk)?;
    let decoded = input_type(settings, "decode_dtype", chunk)?;
    filter(decoded, encoded, Operation::AsType, chunk)
}

pub(super) fn delta(settings: &mut Settings, chunk: &ChunkType) -> Built {
    with_types(settings, chunk, Operation::Delta)
}

pub(super) fn quantize(settings: &mut Settings, chunk: &ChunkType) -> Built {
    let scale = settings.for_encoder(|settings| {
        let digits: i32 = settings.required("digits")?;
        if !chunk.data_type.is_float() || !(-300..=300).contains(&digits) {
            return Err("it takes floats, and digits from -300 to 300".into());
        }
        Ok((f64::from(digits) * std::f64::consts::LOG2_10).ceil().exp2())
    })?;
    with_types(settings, chunk, Operation::Quantize { scale })
}

pub(super) fn fixed_scale_offset(settings: &mut Settings, chunk: &ChunkType) -> Built {
    let scale = number(settings, "scale")?;
    let operation = Operation::ScaleOffset { scale, offset: number(settings, "offset")? };
    with_types(settings, chunk, operation)
}

/// Whether it is an integer decides the type that NumPy computes in.
fn number(settings: &mut Settings, key: &str) -> Result<Number, Fault> {
    let mut json = settings.json(key).unwrap_or_default();
    if let Some(Ok(unquoted)) = json.as_str().map(|text| Json::parse(text.as_bytes())) {
        json = unquoted;
        settings.replace(key, json.clone());
    }
    match json {
        Json::Int(value) if i64::try_from(value).is_ok() => Ok(Number::Int(value)),
        other => Ok(Number::Float(other.as_f64().ok_or(format!("{key} must be a number"))?)),
    }
}

fn with_types(settings: &mut Settings, chunk: &ChunkType, operation: Operation) -> Built {
    let decoded = input_type(settings, "dtype", chunk)?;
    let encoded = named_type(settings, "astype", Some(&decoded), chunk)?;
    filter(decoded, encoded, operation, chunk)
}

fn filter(decoded: Numeric, encoded: Numeric, operation: Operation, chunk: &ChunkType) -> Built {
    let is_time = |of: &DataType| matches!(of, DataType::DateTime(_) | DataType::TimeDelta(_));
    let (from, to) = (&decoded.data_type, &encoded.data_type);
    if matches!(operation, Operation::AsType) && is_time(from) && is_time(to) && from != to {
        return Err(format!("it cannot convert {from} to {to}").into());
    }
    let held = &chunk.data_type;
    let has_same_numbers = held == from
        || held.complex_part().as_ref() == Some(from)
        || (is_time(held) && *from == DataType::Int64);
    let has_same_order = decoded.size == 1 || decoded.order == chunk.byte_order;
    let other_type =
        (!(has_same_numbers && has_same_order)).then(|| held.to_numpy(&chunk.byte_order));
    let fill = held.load(&chunk.fill).unwrap_or(Number::Int(0));
    Ok(Arc::new(Filter { decoded, encoded, operation, fill, other_type }))
}

fn input_type(settings: &mut Settings, key: &str, chunk: &ChunkType) -> Result<Numeric, Fault> {
    let actual = Numeric::new(&chunk.data_type, &chunk.byte_order);
    match chunk.zarr_format {
        ZarrFormat::V2 => settings.infer(key, chunk.data_type.to_numpy(&chunk.byte_order)),
        ZarrFormat::V3 => settings.infer(key, chunk.data_type.to_string()),
    }
    let declared = named_type(settings, key, None, chunk)?;
    // v2 filters may view memory as any type. In v3 the chunk must keep its shape.
    if chunk.zarr_format == ZarrFormat::V3 && actual?.size != declared.size {
        return Err(format!(
            "{key} is {} and the chunk holds {}",
            declared.data_type, chunk.data_type
        )
        .into());
    }
    Ok(declared)
}

fn named_type(
    settings: &mut Settings,
    key: &str,
    default: Option<&Numeric>,
    chunk: &ChunkType,
) -> Result<Numeric, Fault> {
    let mut numeric = match settings.json(key) {
        Some(name) => {
            let (data_type, order) = DataType::from_numpy(&name)?;
            Numeric::new(&data_type, &order)?
        }
        None => default.cloned().ok_or_else(|| format!("the setting {key:?} is missing"))?,
    };
    settings.store(key, Some(numeric.data_type.to_numpy(&numeric.order)));
    if chunk.zarr_format == ZarrFormat::V3 {
        // There only the `bytes` codec sees another order.
        numeric.order = ByteOrder::Little;
    }
    Ok(numeric)
}

/// One step of NumPy arithmetic between an array of type `of` and a Python scalar or a like value.
#[inline(always)]
fn step(
    of: &Numeric,
    a: Number,
    b: Number,
    int: fn(i128, i128) -> i128,
    float: fn(f64, f64) -> f64,
) -> Number {
    match (a, b) {
        (Number::Int(a), Number::Int(b)) => of.narrow(Number::Int(int(a, b))),
        _ if of.data_type.is_float() => {
            Number::Float(of.round(float(a.to_f64(), of.round(b.to_f64()))))
        }
        _ => Number::Float(float(a.to_f64(), b.to_f64())),
    }
}

#[inline(always)]
fn add(of: &Numeric, a: Number, b: Number) -> Number {
    step(of, a, b, i128::wrapping_add, |a, b| a + b)
}

#[inline(always)]
fn subtract(of: &Numeric, a: Number, b: Number) -> Number {
    step(of, a, b, i128::wrapping_sub, |a, b| a - b)
}

#[inline(always)]
fn multiply(of: &Numeric, a: Number, b: Number) -> Number {
    step(of, a, b, i128::wrapping_mul, |a, b| a * b)
}

/// The type in which NumPy adds up steps of the type `encoded`, if that is not `decoded`.
fn wider_sum(encoded: &Numeric, decoded: &Numeric) -> Result<Option<Numeric>, Fault> {
    let float_size = |of: &Numeric| if of.data_type.is_float() { of.size } else { 2 * of.size };
    let wider = match float_size(encoded).max(float_size(decoded)) {
        _ if !encoded.data_type.is_float() && !decoded.data_type.is_float() => return Ok(None),
        2 => DataType::Float16,
        4 => DataType::Float32,
        _ => DataType::Float64,
    };
    (wider != decoded.data_type).then(|| Numeric::little(&wider)).transpose()
}

/// x86 gives the lowest 32- or 64-bit integer for a float that has no integer value.
#[inline(always)]
fn like_x86(value: Number, target: &Numeric) -> Number {
    match (value, &target.data_type) {
        (Number::Float(float), _) if float.is_finite() || target.data_type.is_float() => value,
        (Number::Int(_), _) | (_, DataType::Bool) => value,
        (_, DataType::Int32) => Number::Int(i32::MIN.into()),
        _ => Number::Int(i64::MIN.into()),
    }
}

/// Turns a chunk's values, one after another, into the steps between them.
struct DeltaEncoder {
    previous: Option<Number>,
    /// What a reader will have added up so far, if the values are integers.
    sum: Option<Number>,
    wider: Option<Numeric>,
}

impl DeltaEncoder {
    /// The step, and whether a reader gets `value` back from it.
    #[inline(always)]
    fn next(&mut self, value: Number, of: &Numeric, to: &Numeric) -> (Number, bool) {
        let before = self.previous.replace(value);
        let step = if let Some(before) = before { subtract(of, value, before) } else { value };
        let stored = to.narrow(step);
        let comes_back = if of.data_type.is_float() {
            // After a NaN or an infinity, the running sum never recovers.
            let back = before.map_or(stored, |before| add(of, before, stored));
            is_same_kind(value.to_f64(), back.to_f64())
                && (to.data_type.is_float() || stored.to_f64() == step.to_f64())
        } else {
            of.narrow(accumulate(&mut self.sum, stored, self.wider.as_ref().unwrap_or(of))) == value
        };
        (step, comes_back)
    }
}

/// The inverse of `(value - offset) * scale`, for a `stored` number of the type `of`.
#[inline(always)]
fn unscale(of: &Numeric, stored: Number, scale: Number, offset: Number) -> Number {
    let quotient = step(of, Number::Float(stored.to_f64()), scale, |a, _| a, |a, b| a / b);
    add(of, quotient, offset)
}

/// How far `fixedscaleoffset` may round an integer: half a step, and the fraction that is cut off
/// on the way back.
fn integer_rounding(scale: Number, offset: Number) -> f64 {
    match (scale, offset) {
        (Number::Int(_), Number::Int(_)) => 0.0,
        _ => 0.5 / scale.to_f64().abs() + 1.0,
    }
}

/// Adds `step` to the running `sum` in the type `of`, and gives the new sum.
#[inline(always)]
fn accumulate(sum: &mut Option<Number>, step: Number, of: &Numeric) -> Number {
    let step = of.narrow(step);
    *sum.insert(if let Some(sum) = *sum { add(of, sum, step) } else { step })
}

impl Filter {
    fn keeps_type(&self) -> bool {
        let Self { decoded, encoded, .. } = self;
        decoded.data_type == encoded.data_type && decoded.order == encoded.order
    }

    /// `convert` gives the number to store, and whether the value will come back from it.
    #[inline(always)]
    fn encode_with(
        &self,
        input: &[u8],
        output: &mut Sink,
        mut convert: impl FnMut(Number, &Numeric, &Numeric) -> (Number, bool),
    ) -> Outcome {
        let mut misfit = None;
        self.decoded.map(
            input,
            &self.encoded,
            output,
            #[inline(always)]
            |value, of, to| {
                let (converted, comes_back) = convert(value, of, to);
                // Any value but the fill value is the better one to name.
                if !comes_back && misfit.is_none_or(|first| is_same(first, self.fill)) {
                    misfit = Some(value);
                }
                Ok(like_x86(converted, to))
            },
        )?;
        misfit.map_or(Ok(()), |value| Err(self.refusal(value)))
    }

    fn refusal(&self, value: Number) -> Fault {
        let (shown, stored) = (show(value), &self.encoded.data_type);
        let is_fill = is_same(value, self.fill);
        let problem = match self.operation {
            Operation::AsType => format!("{shown} does not fit {stored}"),
            Operation::Quantize { .. } | Operation::ScaleOffset { .. } => {
                format!("{shown} does not fit {stored} once it is scaled")
            }
            Operation::Delta if self.decoded.data_type.is_float() => format!(
                "{shown} would be lost: it follows a NaN or an infinity, or the step to it does not fit {stored}"
            ),
            Operation::Delta => {
                format!("the step to {shown} does not fit {stored}, and values would be lost")
            }
        };
        // Padding in the middle of a chunk can spoil the sums of the values that follow it.
        if matches!(self.operation, Operation::Delta) && !is_fill {
            return problem.into();
        }
        Misfit::fault(problem, is_fill)
    }

    fn encode_each(&self, input: &[u8], output: &mut Sink) -> Outcome {
        match self.operation {
            Operation::AsType => self.encode_with(
                input,
                output,
                #[inline(always)]
                |value, _, to| (value, to.holds(value)),
            ),
            Operation::Delta => {
                let wider = wider_sum(&self.encoded, &self.decoded)?;
                let mut encoder = DeltaEncoder { previous: None, sum: None, wider };
                self.encode_with(
                    input,
                    output,
                    #[inline(always)]
                    |value, of, to| encoder.next(value, of, to),
                )
            }
            Operation::Quantize { scale } => self.encode_with(
                input,
                output,
                #[inline(always)]
                |value, of, to| {
                    let scaled =
                        multiply(of, value, Number::Float(scale)).to_f64().round_ties_even();
                    let rounded = of.round(scaled / of.round(scale));
                    let is_kept = is_same_kind(value.to_f64(), rounded);
                    (Number::Float(rounded), is_kept && to.holds(Number::Float(rounded)))
                },
            ),
            Operation::ScaleOffset { scale, offset } => self.encode_with(
                input,
                output,
                #[inline(always)]
                |value, of, to| {
                    let scaled = match multiply(of, subtract(of, value, offset), scale) {
                        Number::Float(scaled) => Number::Float(scaled.round_ties_even()),
                        whole => whole,
                    };
                    // The arithmetic on either way can overflow too.
                    let back = unscale(to, to.narrow(scaled), scale, offset);
                    let is_kept = match of.narrow(back) {
                        Number::Float(cast) => is_same_kind(value.to_f64(), cast),
                        Number::Int(cast) => {
                            let error = cast.abs_diff(value.to_int()) as f64;
                            back.to_f64().is_finite() && error <= integer_rounding(scale, offset)
                        }
                    };
                    (scaled, is_kept && to.holds(scaled))
                },
            ),
        }
    }

    fn encode_numbers(&self, input: &[u8], output: &mut Sink) -> Outcome {
        let Self { decoded: from, encoded: to, .. } = self;
        let is_done = match self.operation {
            Operation::Delta if self.keeps_type() => vectors::delta(from, input, output)?,
            Operation::ScaleOffset { scale, offset } => {
                Line::new(offset, scale).pack(from, to, input, output)?
            }
            _ => false,
        };
        if is_done { Ok(()) } else { self.encode_each(input, output) }
    }

    /// Rounding means nothing to bytes that are taken for another type, so each must come back.
    fn encode_other_type(&self, held: &Json, input: &[u8], output: &mut Sink) -> Outcome {
        let (mut encoded, mut back) = (Buffer::default(), Buffer::default());
        let outcome = self.encode_numbers(input, &mut Sink::unlimited(&mut encoded));
        output.extend(&encoded)?;
        outcome?;
        self.decode(&encoded, &[], &mut Sink::unlimited(&mut back))?;
        if back[..] == *input {
            return Ok(());
        }
        let declared = self.decoded.data_type.to_numpy(&self.decoded.order);
        Err(format!(
            "it is set up for {declared} and the chunk holds {held}, so values would change"
        )
        .into())
    }

    fn decode_each(&self, input: &[u8], output: &mut Sink) -> Outcome {
        let Self { encoded: from, decoded: to, .. } = self;
        match self.operation {
            Operation::AsType | Operation::Quantize { .. } => {
                from.map(input, to, output, |value, _, _| Ok(value))
            }
            Operation::Delta => {
                let mut sum = None;
                if let Some(wider) = wider_sum(from, to)? {
                    return from.map(input, to, output, |step, _, _| {
                        Ok(accumulate(&mut sum, step, &wider))
                    });
                }
                from.map(
                    input,
                    to,
                    output,
                    #[inline(always)]
                    |step, _, of| Ok(accumulate(&mut sum, step, of)),
                )
            }
            Operation::ScaleOffset { scale, offset } => from.map(
                input,
                to,
                output,
                #[inline(always)]
                |value, of, _| Ok(unscale(of, value, scale, offset)),
            ),
        }
    }
}

impl Codec for Filter {
    fn role(&self) -> Role {
        Role::ArrayToArray
    }

    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        match &self.other_type {
            Some(held) => self.encode_other_type(held, input, output),
            None => self.encode_numbers(input, output),
        }
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        let Self { encoded: from, decoded: to, .. } = self;
        let is_done = match self.operation {
            Operation::Delta if self.keeps_type() => vectors::undo_delta(from, input, output)?,
            Operation::ScaleOffset { scale, offset } => {
                Line::new(offset, scale).unpack(from, to, input, output)?
            }
            _ => false,
        };
        if is_done { Ok(()) } else { self.decode_each(input, output) }
    }

    fn encoded_len(&self, len: usize) -> Option<usize> {
        self.decoded.converted_len(len, &self.encoded)
    }

    fn encoded_type(&self, chunk: &mut ChunkType) -> Outcome {
        chunk.fill = self.encoded.element(self.decoded.load(&chunk.fill));
        chunk.data_type = self.encoded.data_type.clone();
        chunk.byte_order = self.encoded.order.clone();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use DataType::*;

    use super::*;
    use crate::codecs::numeric::testing::{assert_alike, chunks};

    #[test]
    fn the_vector_loops_agree_with_the_general_ones() {
        let types = [Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Float32, Float64];
        let types = types.map(|data_type| Numeric::little(&data_type).unwrap());
        let operations = [
            Operation::Delta,
            Operation::ScaleOffset { scale: Number::Int(2), offset: Number::Int(-3) },
            Operation::ScaleOffset { scale: Number::Float(10.1), offset: Number::Float(0.3) },
            Operation::ScaleOffset { scale: Number::Float(0.01), offset: Number::Int(-9000) },
            Operation::ScaleOffset { scale: Number::Float(1.2e-38), offset: Number::Int(0) },
        ];
        for (decoded, encoded) in types.iter().flat_map(|a| types.iter().map(move |b| (a, b))) {
            for operation in operations {
                let filter = Filter {
                    decoded: decoded.clone(),
                    encoded: encoded.clone(),
                    operation,
                    fill: Number::Int(0),
                    other_type: None,
                };
                for chunk in chunks(decoded) {
                    assert_alike(
                        encoded,
                        |output| filter.encode(&chunk, &[], output),
                        |output| filter.encode_each(&chunk, output),
                    );
                }
                for chunk in chunks(encoded) {
                    assert_alike(
                        decoded,
                        |output| filter.decode(&chunk, &[], output),
                        |output| filter.decode_each(&chunk, output),
                    );
                }
            }
        }
    }
}
