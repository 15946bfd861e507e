//! Generates the arrays.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use zarr_array::{Array, ArrayBuilder, DataType, VaryingDimension};
use zarr_tiled::TiledDimension;

use crate::Result;

const CUBE: [u64; 3] = [512, 1024, 1024];
const CLIMATE: [u64; 3] = [1460, 180, 360];

/// The folder that holds the arrays: `ZARRKIT_BENCH_DATA`, or else `target/bench-data`.
pub fn folder() -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/bench-data");
    std::env::var_os("ZARRKIT_BENCH_DATA").map_or_else(default, Into::into)
}

/// One shard of `side`³ inner chunks of one byte each, in an array of twice that side.
pub fn seed(side: u64) -> ArrayBuilder {
    Array::builder([2 * side; 3], DataType::UInt8).chunks([1; 3]).shards([side; 3]).compressors([])
}

fn builder(name: &str) -> Result<ArrayBuilder> {
    let cube = Array::builder(CUBE, DataType::UInt16);
    let climate = Array::builder(CLIMATE, DataType::Float32);
    let small =
        |depth| Array::builder([depth, 256, 256], DataType::UInt16).chunks([8; 3]).shards([128; 3]);
    Ok(match name {
        "raw" => cube.chunks([256; 3]).compressors([]),
        "zstd" => cube.chunks([256; 3]),
        "shard" => cube.chunks([64; 3]).shards([256; 3]),
        "small" => small(256),
        "small_x10" => small(2560),
        "climate" => climate.chunks([73, 10, 10]).shards([365, 180, 360]),
        "climate_listed" => {
            climate.chunks([73, 10, 10]).shards_along(0, VaryingDimension::new([365; 4])?)
        }
        "monthly" => {
            climate.chunks([1, 90, 90]).shards_along(0, TiledDimension::months(2021, 1, 1)?)
        }
        _ => return Err(format!("there is no array {name:?}").into()),
    })
}

/// The path of the array, which is generated if it is not there yet.
pub fn path(name: &str) -> Result<PathBuf> {
    let path = folder().join(name);
    let unfinished = folder().join("unfinished");
    if !path.exists() {
        let array = builder(name)?.overwrite(true).create(&unfinished)?;
        let &[depth, height, width] = array.shape() else {
            unreachable!("all arrays have three axes")
        };
        let planes = (0..depth).into_par_iter();
        if *array.data_type() == DataType::UInt16 {
            let ramp = |z: u64| {
                (0..height)
                    .flat_map(move |y| (0..width).map(move |x| (x + y * y / 32 + z * z * z) as u16))
            };
            array.write(.., planes.flat_map_iter(ramp).collect::<Vec<_>>())?;
        } else {
            array.write(
                ..,
                planes.flat_map_iter(|day| temperatures(day, height * width)).collect::<Vec<_>>(),
            )?;
        }
        std::fs::rename(unfinished, &path)?;
    }
    Ok(path)
}

/// Normal around 280 with a deviation of 10, rounded to a tenth.
fn temperatures(seed: u64, count: u64) -> impl Iterator<Item = f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count).map(move |_| {
        let normal =
            (-2.0 * (1.0 - rng.f32()).ln()).sqrt() * (std::f32::consts::TAU * rng.f32()).cos();
        (2800.0 + 100.0 * normal).round() / 10.0
    })
}
