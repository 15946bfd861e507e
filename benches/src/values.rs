//! The values that the arrays hold.

use std::f32::consts::{PI, TAU};

use fastrand::Rng;
use rayon::prelude::*;
use zarr_array::{Array, DataType, Element};

use crate::Result;

/// `value` at each `[z, y, x]`, with a generator seeded for each plane. A matrix is one plane.
fn tabulate<T: Send>(array: &Array, value: impl Fn([u64; 3], &mut Rng) -> T + Sync) -> Vec<T> {
    let &[ref planes @ .., height, width] = array.shape() else {
        unreachable!("only the strings have one axis")
    };
    let value = &value;
    let plane = |z| {
        let mut rng = Rng::with_seed(z);
        (0..height * width).map(move |nth| value([z, nth / width, nth % width], &mut rng))
    };
    (0..planes.iter().product()).into_par_iter().flat_map_iter(plane).collect()
}

fn normal(rng: &mut Rng) -> f32 {
    (-2.0 * (1.0 - rng.f32()).ln()).sqrt() * (TAU * rng.f32()).cos()
}

pub fn ramp(array: &Array) -> Result<()> {
    Ok(array.write(.., tabulate(array, |[z, y, x], _| (x + y * y / 32 + z * z * z) as u16))?)
}

/// Normal around 280 with a deviation of 10, rounded to a tenth.
pub fn temperatures(array: &Array) -> Result<()> {
    Ok(array.write(.., tabulate(array, |_, rng| (2800.0 + 100.0 * normal(rng)).round() / 10.0))?)
}

/// A smooth field with a little noise, kept to 12 bits of mantissa, or packed in steps of 0.01.
pub fn weather(array: &Array) -> Result<()> {
    let height = array.shape()[array.shape().len() - 2] as f32;
    let values = tabulate(array, |place, rng| {
        let [t, y, x] = place.map(|index| index as f32);
        let waves = 8.0 * (x / 37.0 + t / 5.0).sin() * (y / 23.0).cos();
        let value = 250.0 + 40.0 * (PI * y / height).sin() + waves + 0.2 * normal(rng);
        f32::from_bits(value.to_bits() & !0x7ff)
    });
    match array.data_type() {
        DataType::Int16 => write_as(array, values, |value| ((value - 270.0) * 100.0) as i16),
        DataType::Float64 => write_as(array, values, f64::from),
        _ => Ok(array.write(.., values)?),
    }
}

/// Bright blobs on a dark ground, with shot noise.
pub fn camera(array: &Array) -> Result<()> {
    let values = tabulate(array, |place, rng| {
        let [z, y, x] = place.map(|index| index as f32);
        let light = 900.0 * ((z / 9.0).sin() * (y / 17.0).sin() * (x / 13.0).sin()).max(0.0);
        (100.0 + light + (9.0 + light).sqrt() * normal(rng)) as u16
    });
    match array.data_type() {
        DataType::UInt8 => write_as(array, values, |count| (count / 5) as u8),
        DataType::Float32 => write_as(array, values, f32::from),
        _ => Ok(array.write(.., values)?),
    }
}

fn write_as<T, U: Element>(array: &Array, values: Vec<T>, cast: fn(T) -> U) -> Result<()> {
    Ok(array.write(.., Vec::from_iter(values.into_iter().map(cast)))?)
}

pub fn cell_names(array: &Array) -> Result<()> {
    let mut rng = Rng::with_seed(0);
    let names = (0..array.shape()[0]).map(|_| format!("cell-{}", rng.u64(..1 << 40)));
    Ok(array.write(.., Vec::from_iter(names))?)
}
