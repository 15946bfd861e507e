//! The arithmetic of a mean, for each type.

use std::ops::{Add, AddAssign};

use bytemuck::Pod;
use half::{bf16, f16};

use super::Reducer;

pub(super) trait Pixel: Pod + PartialOrd {
    /// It holds the sum of sixteen terms.
    type Sum: Copy + Default + Add<Output = Self::Sum> + AddAssign;
    /// It holds that of [`Reducer::MOST_CELLS`].
    type Wide: Copy + Default + Add<Output = Self::Wide>;

    fn term(self) -> Self::Sum;

    fn wide(self) -> Self::Wide;

    /// Of `2^doublings` terms, which are at least two.
    fn mean(sum: Self::Sum, doublings: u32) -> Self;

    /// The same for any number of terms, and slower.
    fn mean_of(sum: Self::Wide, count: u32) -> Self;

    /// The next larger value.
    fn next(self) -> Self;

    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

macro_rules! integers {
    ($($pixel:ty => $sum:ty, $wide:ty);*) => {$(
        impl Pixel for $pixel {
            type Sum = $sum;
            type Wide = $wide;

            fn term(self) -> $sum {
                self.into()
            }

            fn wide(self) -> $wide {
                self.into()
            }

            fn mean(sum: $sum, doublings: u32) -> Self {
                let almost_half = (1 << (doublings - 1)) - 1;
                let is_odd = (sum >> doublings) & 1;
                ((sum + almost_half + is_odd) >> doublings) as Self
            }

            fn mean_of(sum: $wide, count: u32) -> Self {
                let count = <$wide>::from(count);
                let (whole, rest) = (sum.div_euclid(count), sum.rem_euclid(count));
                (whole + <$wide>::from(2 * rest + (whole & 1) > count)) as Self
            }

            fn next(self) -> Self {
                self.wrapping_add(1)
            }
        }
    )*};
}

integers!(
    u8 => i16, i64; i8 => i16, i64; u16 => i32, i64; i16 => i32, i64;
    u32 => i64, i64; i32 => i64, i64; u64 => i128, i128; i64 => i128, i128
);

macro_rules! floats {
    ($($pixel:ty => $narrow:expr),*) => {$(
        impl Pixel for $pixel {
            type Sum = f64;
            type Wide = f64;

            /// Divided first, which is exact, so that the largest floats do not overflow.
            fn term(self) -> f64 {
                f64::from(self) / 16.0
            }

            fn wide(self) -> f64 {
                f64::from(self) / Reducer::MOST_CELLS as f64
            }

            fn mean(sum: f64, doublings: u32) -> Self {
                $narrow(sum * f64::from(16_u8 >> doublings))
            }

            fn mean_of(sum: f64, count: u32) -> Self {
                $narrow(sum / f64::from(count) * Reducer::MOST_CELLS as f64)
            }

            fn next(self) -> Self {
                Self::from_bits(match f64::from(self) {
                    ..0.0 => self.to_bits() - 1,
                    0.0 => 1,
                    _ => self.to_bits() + 1,
                })
            }
        }
    )*};
}

floats!(f16 => f16::from_f64, bf16 => bf16::from_f64, f32 => |mean| mean as f32, f64 => std::convert::identity);
