//! The types that have our sealed traits. rustdoc leaves them out, so the compiler vouches for them.

use ndarray::{Array2, ArrayViewMut2};
use zarr_array::{
    Bytes, Complex, Complex32, Complex64, DateTime64, Element, Readable, Target, TimeDelta64,
    Values, ViewMut, bf16, f16,
};

macro_rules! implementations {
    ($bound:ident: $($type:ty),* $(,)?) => {{
        fn holds<T: $bound + ?Sized>() {}
        vec![$({
            holds::<$type>();
            format!("impl zarr_array::{} for {}", stringify!($bound), stringify!($type))
        }),*]
    }};
}

macro_rules! elements {
    ($($type:ty),* $(,)?) => {
        [implementations!(Element: $($type),*), implementations!(Readable: $($type),*)].concat()
    };
}

pub fn lines() -> Vec<String> {
    let elements = elements! {
        bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64,
        Complex32, Complex64, Complex<f16>, Complex<bf16>,
        DateTime64, TimeDelta64, String, Bytes,
        (u8,), (u8, f32), (u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8),
    };
    let targets = implementations! {
        Target: [u8], [u8; 1], Vec<u8>, Vec<String>, Values, ViewMut<'_>, Array2<u8>, ArrayViewMut2<'_, u8>,
    };
    [elements, implementations!(Element: &str), targets].concat()
}
