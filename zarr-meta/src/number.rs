//! Elements as numbers, for code that learns their type at run time.

use std::ops::RangeInclusive;

use half::{bf16, f16};

use crate::DataType;

/// The exact value of an integer or floating-point element.
///
/// ```
/// use zarr_meta::{DataType, Number};
///
/// let mut element = [0; 2];
/// DataType::Float16.store(Number::Int(3), &mut element);
/// assert_eq!(DataType::Float16.load(&element), Some(Number::Float(3.0)));
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    /// The nearest `f64`.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            // Through `i64` where possible, since that is one instruction.
            Self::Int(value) => i64::try_from(value).map_or_else(|_| value as f64, |v| v as f64),
            Self::Float(value) => value,
        }
    }

    /// The integer part. It is 0 for `NaN`.
    #[inline]
    pub fn to_int(self) -> i128 {
        match self {
            Self::Int(value) => value,
            Self::Float(value) if value.abs() < 9e18 => (value as i64).into(),
            Self::Float(value) => value as i128,
        }
    }
}

impl DataType {
    /// Whether this is a real floating-point type.
    #[inline]
    pub fn is_float(&self) -> bool {
        self.float_format().is_some()
    }

    /// The bits that count in each number of an element: 1 for bool, 4 for `int4`, 32 for
    /// `complex64`. `None` if the elements are not numbers.
    pub fn number_bits(&self) -> Option<u32> {
        if let Some(part) = self.complex_part() {
            return part.number_bits();
        }
        match (self.int_range(), self.float_format()) {
            (Some(range), _) => Some((range.end() - range.start()).count_ones()),
            (_, Some(format)) => Some(format.bits()),
            _ => (*self == Self::Bool).then_some(1),
        }
    }

    /// Whether `element` is a NaN, or has one as a part or a field.
    ///
    /// ```
    /// use zarr_meta::DataType;
    ///
    /// let element = [1.0, f32::NAN].map(f32::to_le_bytes).concat();
    /// assert!(DataType::Complex64.has_nan(&element));
    /// assert!(!DataType::Int64.has_nan(&element));
    /// ```
    pub fn has_nan(&self, mut element: &[u8]) -> bool {
        if let Self::Struct(fields) = self {
            return fields.iter().any(|field| {
                let bytes = element.split_off(..field.data_type.size().unwrap_or(0));
                field.data_type.has_nan(bytes.unwrap_or_default())
            });
        }
        match self.complex_part() {
            Some(part) => element.chunks(part.word_size()).any(|half| part.has_nan(half)),
            None => self.load(element).is_some_and(|number| number.to_f64().is_nan()),
        }
    }

    /// The values that the type holds, if it is an integer type or counts ticks of time.
    ///
    /// ```
    /// assert_eq!(zarr_meta::DataType::Int4.int_range(), Some(-8..=7));
    /// ```
    #[inline]
    pub fn int_range(&self) -> Option<RangeInclusive<i128>> {
        let signed = |bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
        let unsigned = |bits: u32| 0..=(1 << bits) - 1;
        Some(match self {
            Self::Int2 => signed(2),
            Self::Int4 => signed(4),
            Self::Int8 => signed(8),
            Self::Int16 => signed(16),
            Self::Int32 => signed(32),
            Self::Int64 | Self::DateTime(_) | Self::TimeDelta(_) => signed(64),
            Self::UInt2 => unsigned(2),
            Self::UInt4 => unsigned(4),
            Self::UInt8 => unsigned(8),
            Self::UInt16 => unsigned(16),
            Self::UInt32 => unsigned(32),
            Self::UInt64 => unsigned(64),
            _ => return None,
        })
    }

    /// The value of one element. `None` if the type is not bool, an integer, a real float or a
    /// time, or if `element` has another size.
    #[inline(always)]
    pub fn load(&self, element: &[u8]) -> Option<Number> {
        macro_rules! load {
            ($variant:ident, $type:ty) => {
                Number::$variant(<$type>::from_le_bytes(element.try_into().ok()?).into())
            };
        }
        let byte = || <[u8; 1]>::try_from(element).ok().map(|[byte]| byte);
        Some(match self {
            Self::Int2 => Number::Int(((byte()? << 6) as i8 >> 6).into()),
            Self::Int4 => Number::Int(((byte()? << 4) as i8 >> 4).into()),
            Self::UInt2 => Number::Int((byte()? & 0x03).into()),
            Self::UInt4 => Number::Int((byte()? & 0x0f).into()),
            Self::SmallFloat(small) => Number::Float(small.load(byte()?)),
            Self::Bool => Number::Int((*element.first()? != 0).into()),
            Self::Int8 => load!(Int, i8),
            Self::Int16 => load!(Int, i16),
            Self::Int32 => load!(Int, i32),
            Self::Int64 | Self::DateTime(_) | Self::TimeDelta(_) => load!(Int, i64),
            Self::UInt8 => load!(Int, u8),
            Self::UInt16 => load!(Int, u16),
            Self::UInt32 => load!(Int, u32),
            Self::UInt64 => load!(Int, u64),
            Self::Float16 => load!(Float, f16),
            Self::BFloat16 => load!(Float, bf16),
            Self::Float32 => load!(Float, f32),
            Self::Float64 => load!(Float, f64),
            _ => return None,
        })
    }

    /// Casts `value` into one element as C does: floats round to the nearest, and integers are
    /// truncated and wrap around. `None` where [`load`](Self::load) gives `None`.
    #[inline(always)]
    pub fn store(&self, value: Number, element: &mut [u8]) -> Option<()> {
        fn put<const N: usize>(bytes: [u8; N], element: &mut [u8]) -> Option<()> {
            <&mut [u8; N]>::try_from(element).ok().map(|element| *element = bytes)
        }
        match self {
            Self::Bool => put([u8::from(value.to_f64() != 0.0)], element),
            Self::Int2 | Self::UInt2 => put([value.to_int() as u8 & 0x03], element),
            Self::Int4 | Self::UInt4 => put([value.to_int() as u8 & 0x0f], element),
            Self::SmallFloat(small) => put([small.store(value.to_f64())], element),
            Self::Int8 | Self::UInt8 => put([value.to_int() as u8], element),
            Self::Int16 | Self::UInt16 => put((value.to_int() as u16).to_le_bytes(), element),
            Self::Int32 | Self::UInt32 => put((value.to_int() as u32).to_le_bytes(), element),
            Self::Int64 | Self::UInt64 | Self::DateTime(_) | Self::TimeDelta(_) => {
                put((value.to_int() as u64).to_le_bytes(), element)
            }
            Self::Float16 => {
                put(f16::from_f32(round_to_odd(value.to_f64())).to_le_bytes(), element)
            }
            Self::BFloat16 => {
                put(bf16::from_f32(round_to_odd(value.to_f64())).to_le_bytes(), element)
            }
            Self::Float32 => match value {
                Number::Int(value) => put((value as f32).to_le_bytes(), element),
                Number::Float(value) => put((value as f32).to_le_bytes(), element),
            },
            Self::Float64 => put(value.to_f64().to_le_bytes(), element),
            _ => None,
        }
    }
}

/// Narrows so that a second rounding, to 16 bits, gives what a single one would.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() {
        return nearest;
    }
    let towards_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(towards_zero | 1)
}
