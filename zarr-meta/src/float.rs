//! Floating-point formats, and the bits of those that fit in a byte.

use crate::DataType;

/// A floating-point type of 8, 6 or 4 bits. Each takes one byte in memory, from its lowest bit up.
///
/// The names give the bits of the exponent and of the mantissa. `Fn` has no infinities, `Fnuz` has no
/// negative zero either, and `Fnu` has neither a sign nor a zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum SmallFloat {
    E2M1Fn,
    E2M3Fn,
    E3M2Fn,
    E3M4,
    E4M3,
    E4M3B11Fnuz,
    E4M3Fn,
    E4M3Fnuz,
    E5M2,
    E5M2Fnuz,
    E8M0Fnu,
}

/// Which bit patterns are not finite numbers.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Specials {
    None,
    /// The highest exponent is for the infinities and the NaNs.
    Ieee,
    /// NaN has all bits of the exponent and the mantissa set.
    AllOnesIsNan,
    NegativeZeroIsNan,
}

/// The values that a floating-point type holds.
///
/// ```
/// let half = zarr_meta::DataType::Float16.float_format().unwrap();
/// assert_eq!(half.range(), [-65504.0, 65504.0]);
/// assert_eq!(half.spacing(2048.0), 2.0);
/// ```
#[derive(Debug, Clone, Copy)]
pub struct FloatFormat {
    exponent_bits: u32,
    /// The stored bits of the mantissa.
    pub mantissa_bits: u32,
    bias: i32,
    specials: Specials,
}

const fn format(
    exponent_bits: u32,
    mantissa_bits: u32,
    bias: i32,
    specials: Specials,
) -> FloatFormat {
    FloatFormat { exponent_bits, mantissa_bits, bias, specials }
}

#[rustfmt::skip]
const SMALL_FLOATS: [(SmallFloat, &str, FloatFormat); 11] = [
    (SmallFloat::E2M1Fn, "float4_e2m1fn", format(2, 1, 1, Specials::None)),
    (SmallFloat::E2M3Fn, "float6_e2m3fn", format(2, 3, 1, Specials::None)),
    (SmallFloat::E3M2Fn, "float6_e3m2fn", format(3, 2, 3, Specials::None)),
    (SmallFloat::E3M4, "float8_e3m4", format(3, 4, 3, Specials::Ieee)),
    (SmallFloat::E4M3, "float8_e4m3", format(4, 3, 7, Specials::Ieee)),
    (SmallFloat::E4M3B11Fnuz, "float8_e4m3b11fnuz", format(4, 3, 11, Specials::NegativeZeroIsNan)),
    (SmallFloat::E4M3Fn, "float8_e4m3fn", format(4, 3, 7, Specials::AllOnesIsNan)),
    (SmallFloat::E4M3Fnuz, "float8_e4m3fnuz", format(4, 3, 8, Specials::NegativeZeroIsNan)),
    (SmallFloat::E5M2, "float8_e5m2", format(5, 2, 15, Specials::Ieee)),
    (SmallFloat::E5M2Fnuz, "float8_e5m2fnuz", format(5, 2, 16, Specials::NegativeZeroIsNan)),
    (SmallFloat::E8M0Fnu, "float8_e8m0fnu", format(8, 0, 127, Specials::AllOnesIsNan)),
];

impl DataType {
    /// The format, if this is a real floating-point type.
    #[inline]
    pub fn float_format(&self) -> Option<FloatFormat> {
        Some(match self {
            Self::SmallFloat(small) => small.format(),
            Self::BFloat16 => format(8, 7, 127, Specials::Ieee),
            Self::Float16 => format(5, 10, 15, Specials::Ieee),
            Self::Float32 => format(8, 23, 127, Specials::Ieee),
            Self::Float64 => format(11, 52, 1023, Specials::Ieee),
            _ => return None,
        })
    }
}

/// 2 to a power from -1074 to 1023, exactly.
fn power_of_two(exponent: i32) -> f64 {
    match exponent {
        ..-1022 => f64::from_bits(1 << (exponent + 1074)),
        _ => f64::from_bits(((exponent + 1023) as u64) << 52),
    }
}

impl FloatFormat {
    /// Whether the infinities are among the values.
    pub fn has_infinity(self) -> bool {
        self.specials == Specials::Ieee
    }

    /// Whether NaN is among the values.
    pub fn has_nan(self) -> bool {
        self.specials != Specials::None
    }

    /// The lowest and the highest finite value.
    pub fn range(self) -> [f64; 2] {
        let highest = self.magnitude(self.highest_code());
        [if self.is_scale() { self.magnitude(0) } else { -highest }, highest]
    }

    /// The distance between the values around a finite `value`, if the exponent had no upper limit.
    pub fn spacing(self, value: f64) -> f64 {
        power_of_two(self.exponent(value) - self.mantissa_bits as i32)
    }

    pub(crate) fn bits(self) -> u32 {
        self.exponent_bits + self.mantissa_bits + u32::from(!self.is_scale())
    }

    /// Whether the values are only positive powers of two.
    fn is_scale(self) -> bool {
        self.mantissa_bits == 0
    }

    fn lowest_exponent(self) -> i32 {
        i32::from(!self.is_scale()) - self.bias
    }

    fn exponent(self, value: f64) -> i32 {
        ((value.abs().to_bits() >> 52) as i32 - 1023).max(self.lowest_exponent())
    }

    fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    /// A code is the bits of the exponent and the mantissa. They rise with the magnitude.
    fn highest_code(self) -> u64 {
        let special_codes = match self.specials {
            Specials::Ieee => 1 << self.mantissa_bits,
            Specials::AllOnesIsNan => 1,
            Specials::None | Specials::NegativeZeroIsNan => 0,
        };
        self.sign_bit() - 1 - special_codes
    }

    fn magnitude(self, code: u64) -> f64 {
        let exponent = (code >> self.mantissa_bits) as i32 - self.bias;
        let leading_one = u64::from(exponent >= self.lowest_exponent()) << self.mantissa_bits;
        let significand = leading_one | code & ((1 << self.mantissa_bits) - 1);
        significand as f64
            * power_of_two(exponent.max(self.lowest_exponent()) - self.mantissa_bits as i32)
    }

    /// The code that is nearest to a finite `value`. It is above the highest on overflow.
    fn nearest_code(self, value: f64) -> u64 {
        let significand = (value.abs() / self.spacing(value)).round_ties_even() as u64;
        let above_lowest = (self.exponent(value) - self.lowest_exponent()) as u64;
        ((above_lowest << self.mantissa_bits) + significand).saturating_sub(self.is_scale().into())
    }

    fn nan(self) -> u64 {
        match self.specials {
            Specials::Ieee => (self.highest_code() + 1) | 1 << (self.mantissa_bits - 1),
            Specials::AllOnesIsNan => self.sign_bit() - 1,
            // ml_dtypes gives negative zero where there is no NaN.
            Specials::NegativeZeroIsNan | Specials::None => self.sign_bit(),
        }
    }
}

impl SmallFloat {
    pub(crate) fn name(self) -> &'static str {
        SMALL_FLOATS[self as usize].1
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        SMALL_FLOATS.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    fn format(self) -> FloatFormat {
        SMALL_FLOATS[self as usize].2
    }

    pub(crate) fn load(self, byte: u8) -> f64 {
        let format = self.format();
        let is_negative = u64::from(byte) & format.sign_bit() != 0;
        let code = u64::from(byte) & (format.sign_bit() - 1);
        let magnitude = match format.specials {
            Specials::NegativeZeroIsNan if is_negative && code == 0 => return f64::NAN,
            Specials::Ieee if code == format.highest_code() + 1 => f64::INFINITY,
            _ if code > format.highest_code() => return f64::NAN,
            _ => format.magnitude(code),
        };
        if is_negative { -magnitude } else { magnitude }
    }

    /// Rounds to the nearest. What is too large becomes infinite, or else NaN, or else the highest.
    pub(crate) fn store(self, value: f64) -> u8 {
        let format = self.format();
        if value.is_nan() || (format.is_scale() && value <= 0.0) {
            return format.nan() as u8;
        }
        let nearest = if value.is_finite() { format.nearest_code(value) } else { u64::MAX };
        let code = match format.specials {
            Specials::NegativeZeroIsNan if nearest == 0 => return 0,
            _ if nearest <= format.highest_code() => nearest,
            Specials::Ieee => format.highest_code() + 1,
            Specials::None => format.highest_code(),
            _ => return format.nan() as u8,
        };
        (code | if value.is_sign_negative() { format.sign_bit() } else { 0 }) as u8
    }
}
