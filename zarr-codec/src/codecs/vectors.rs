//! The usual cases of the arithmetic filters, as loops that compile to vector code for the processor
//! that runs them. Each appends to its output and gives `true`, or leaves the chunk to the filter's
//! general code, which defines the results and names the faults.

use std::ops::{Add, Div, Mul, Sub};

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use multiversion::multiversion;
use zarr_meta::{ByteOrder, DataType, Number};

use super::numeric::Numeric;
use crate::{Fault, Sink};

type Done = Result<bool, Fault>;

/// Adding this to a smaller number leaves that, rounded to even, in the low bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;

trait Float:
    Pod + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    fn nearest(value: f64) -> Self;
}

impl Float for f32 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }
}

/// `None` unless the values can be used as they lie.
fn little(of: &Numeric) -> Option<&DataType> {
    (of.order == ByteOrder::Little).then_some(&of.data_type)
}

/// Runs `$body` with `$name` as the Rust type of `$of`, if that is one of those listed.
macro_rules! with_type {
    ($of:expr, [$($variant:ident: $type:ty),*] as $name:ident => $body:expr) => {
        match little($of) {
            $(Some(DataType::$variant) => {
                type $name = $type;
                $body
            })*
            _ => Ok(false),
        }
    };
}

macro_rules! with_float {
    ($of:expr, $name:ident => $body:expr) => {
        with_type!($of, [Float32: f32, Float64: f64] as $name => $body)
    };
}

macro_rules! with_short_integer {
    ($of:expr, $name:ident => $body:expr) => {
        with_type!($of, [Int8: i8, UInt8: u8, Int16: i16, UInt16: u16, Int32: i32] as $name => $body)
    };
}

/// The sign makes no difference to sums that wrap.
macro_rules! with_unsigned {
    ($of:expr, $name:ident => $body:expr) => {
        with_type!($of, [
            Int8: u8, UInt8: u8, Int16: u16, UInt16: u16,
            Int32: u32, UInt32: u32, Int64: u64, UInt64: u64
        ] as $name => $body)
    };
}

#[inline(always)]
fn elements<T: Pod>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(pod_read_unaligned)
}

/// Whether all results are good. The loop does not stop at a bad one, which would keep it scalar.
#[multiversion(targets("x86_64+avx2"))]
fn store_all<T: Pod>(results: impl Iterator<Item = (T, bool)>, output: &mut [u8]) -> bool {
    let mut are_good = true;
    for ((result, is_good), to) in results.zip(output.chunks_exact_mut(size_of::<T>())) {
        to.copy_from_slice(bytes_of(&result));
        are_good &= is_good;
    }
    are_good
}

/// `convert` gives a result, and whether it is good.
fn map<A: Pod, B: Pod>(
    input: &[u8],
    output: &mut Sink,
    convert: impl FnMut(A) -> (B, bool),
) -> Done {
    append::<A, B>(input, output, |space| store_all(elements(input).map(convert), space))
}

fn append<A, B>(input: &[u8], output: &mut Sink, fill: impl FnOnce(&mut [u8]) -> bool) -> Done {
    if input.is_empty() || !input.len().is_multiple_of(size_of::<A>()) {
        return Ok(false);
    }
    let len = input.len() / size_of::<A>() * size_of::<B>();
    Ok(output.fill_up_to(len, |space| Ok(if fill(space) { len } else { 0 }))? > 0)
}

/// Keeps the first value, and then the `step` to each from the one before.
fn steps<T: Pod>(input: &[u8], output: &mut Sink, step: impl Fn(T, T) -> (T, bool)) -> Done {
    append::<T, T>(input, output, |space| {
        let (first, rest) = space.split_at_mut(size_of::<T>());
        first.copy_from_slice(&input[..size_of::<T>()]);
        let pairs = elements(input).zip(elements(&input[size_of::<T>()..]));
        store_all(pairs.map(|(before, value)| step(before, value)), rest)
    })
}

pub(super) fn delta(of: &Numeric, input: &[u8], output: &mut Sink) -> Done {
    if of.data_type.is_float() {
        return with_float!(of, F => steps(input, output, |before: F, value| {
            let step = value - before;
            (step, before.is_finite() & ((before + step).is_finite() | !value.is_finite()))
        }));
    }
    with_unsigned!(of, U => steps(input, output, |before, value: U| (value.wrapping_sub(before), true)))
}

/// Each sum needs the one before, so this loop is scalar.
pub(super) fn undo_delta(of: &Numeric, input: &[u8], output: &mut Sink) -> Done {
    fn sums<T: Pod>(input: &[u8], output: &mut Sink, mut sum: T, add: impl Fn(T, T) -> T) -> Done {
        map(input, output, move |step| {
            sum = add(sum, step);
            (sum, true)
        })
    }
    if of.data_type.is_float() {
        // Only a negative zero leaves every first value as it is.
        return with_float!(of, F => sums(input, output, -0.0, F::add));
    }
    with_unsigned!(of, U => sums(input, output, 0, U::wrapping_add))
}

/// The two numbers of `(x - offset) * scale`.
#[derive(Clone, Copy)]
pub(super) struct Line {
    offset: f64,
    scale: f64,
}

impl Line {
    pub fn new(offset: Number, scale: Number) -> Self {
        Self { offset: offset.to_f64(), scale: scale.to_f64() }
    }

    #[inline(always)]
    fn forward<F: Float>(self, value: F) -> F {
        (value - F::nearest(self.offset)) * F::nearest(self.scale)
    }

    #[inline(always)]
    fn backward<F: Float>(self, value: F) -> F {
        value / F::nearest(self.scale) + F::nearest(self.offset)
    }

    /// `scale_offset` on floats.
    pub fn apply(self, of: &Numeric, input: &[u8], output: &mut Sink) -> Done {
        with_float!(of, F => map(input, output, |value: F| {
            let result = self.forward(value);
            (result, result.is_finite() | !value.is_finite())
        }))
    }

    pub fn undo(self, of: &Numeric, input: &[u8], output: &mut Sink) -> Done {
        with_float!(of, F => map(input, output, |value: F| (self.backward(value), true)))
    }

    /// `fixedscaleoffset` from floats to integers.
    #[expect(clippy::useless_conversion, reason = "`F` is also `f32`")]
    pub fn pack(self, from: &Numeric, to: &Numeric, input: &[u8], output: &mut Sink) -> Done {
        with_float!(from, F => with_short_integer!(to, I => {
            let comes_back = |end: I| F::nearest(self.backward(f64::from(end))).is_finite();
            if !(comes_back(I::MIN) && comes_back(I::MAX)) {
                return Ok(false);
            }
            map(input, output, |value: F| {
                let scaled = f64::from(self.forward(value));
                let is_small = scaled.abs() <= i32::MAX.into();
                let rounded = (scaled + ROUNDER).to_bits() as i32;
                (rounded as I, is_small & (i32::from(rounded as I) == rounded))
            })
        }))
    }

    pub fn unpack(self, from: &Numeric, to: &Numeric, input: &[u8], output: &mut Sink) -> Done {
        with_short_integer!(from, I => with_float!(to, F => map(input, output, |value: I| {
            (F::nearest(self.backward(f64::from(value))), true)
        })))
    }
}
