//! Generates the arrays.

use std::f32::consts::{PI, TAU};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use rayon::prelude::*;
use zarr_array::{Array, ArrayBuilder, CodecSpec, DataType, Values, VaryingDimension, ZarrFormat};
use zarr_tiled::TiledDimension;

use crate::Result;

const CUBE: [u64; 3] = [512, 1024, 1024];
const CLIMATE: [u64; 3] = [1460, 180, 360];

/// Stores an array's values in it.
type Fill = fn(&Array) -> Result<()>;

/// The folder that holds the arrays: `ZARRKIT_BENCH_DATA`, or else `target/bench-data`.
pub fn folder() -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/bench-data");
    std::env::var_os("ZARRKIT_BENCH_DATA").map_or_else(default, Into::into)
}

/// One shard of `side`³ inner chunks of one byte each, in an array of twice that side.
pub fn seed(side: u64) -> ArrayBuilder {
    Array::builder([2 * side; 3], DataType::UInt8).chunks([1; 3]).shards([side; 3]).compressors([])
}

fn definition(name: &str) -> Result<(ArrayBuilder, Fill)> {
    let floats = |shape: &[u64]| Array::builder(shape, DataType::Float32);
    let counts = |shape: &[u64]| Array::builder(shape, DataType::UInt16);
    let small = |depth| counts(&[depth, 256, 256]).chunks([8; 3]).shards([128; 3]);
    let climate = floats(&CLIMATE).chunks([73, 10, 10]);
    let v2 = |builder: ArrayBuilder, compressor| {
        builder.zarr_format(ZarrFormat::V2).compressors([compressor])
    };
    let blosc = |name: &str, level: u64| {
        CodecSpec::new("blosc").with("cname", name).with("clevel", level).with("blocksize", 0)
    };
    let lz4_v2 = blosc("lz4", 5).with("shuffle", 1);
    let lz4 = |size: u64| [blosc("lz4", 5).with("shuffle", "shuffle").with("typesize", size)];
    Ok(match name {
        "raw" => (counts(&CUBE).chunks([256; 3]).compressors([]), ramp),
        "zstd" => (counts(&CUBE).chunks([256; 3]), ramp),
        "shard" => (counts(&CUBE).chunks([64; 3]).shards([256; 3]), ramp),
        "small" => (small(256), ramp),
        "small_x10" => (small(2560), ramp),
        "climate" => (climate.shards([365, 180, 360]), temperatures),
        "climate_listed" => {
            (climate.shards_along(0, VaryingDimension::new([365; 4])?), temperatures)
        }
        "monthly" => {
            let months = TiledDimension::months(2021, 1, 1)?;
            (floats(&CLIMATE).chunks([1, 90, 90]).shards_along(0, months), temperatures)
        }
        "seed" => (seed(32), |_| Ok(())),
        "maps" => (v2(floats(&[96, 721, 1440]), lz4_v2).chunks([1, 721, 1440]), weather),
        "netcdf" => {
            let zlib = v2(floats(&[240, 360, 720]), CodecSpec::new("zlib").with("level", 4));
            let shuffle = CodecSpec::new("shuffle").with("elementsize", 4);
            (zlib.chunks([24, 90, 180]).filters([shuffle]), weather)
        }
        "gzip" => {
            let gzip = CodecSpec::new("gzip").with("level", 5);
            (counts(&[128, 1024, 1024]).chunks([64; 3]).compressors([gzip]), camera)
        }
        "tiles" => {
            let bitshuffled = blosc("zstd", 1).with("shuffle", 2);
            (v2(counts(&[128, 1024, 1024]), bitshuffled).chunks([1, 256, 256]), camera)
        }
        "volume" => {
            (counts(&[256, 768, 768]).chunks([64; 3]).shards([256; 3]).compressors(lz4(2)), camera)
        }
        "fortran" => {
            let chunked = v2(floats(&[240, 360, 720]), lz4_v2).chunks([60, 90, 180]);
            (chunked.fortran_order(true), weather)
        }
        "strings" => (Array::builder([3_000_000], DataType::String).chunks([100_000]), cell_names),
        "files" => (counts(&[160, 512, 512]).chunks([8, 16, 16]), camera),
        "rows" => {
            let sharded = floats(&[100_000, 1000]).chunks([64, 1000]).shards([25_600, 1000]);
            (sharded.compressors(lz4(4)), weather)
        }
        _ => return Err(format!("there is no array {name:?}").into()),
    })
}

/// The path of the array, which is generated if it is not there yet.
pub fn path(name: &str) -> Result<PathBuf> {
    let path = folder().join(name);
    let unfinished = folder().join("unfinished");
    if !path.exists() {
        let (builder, fill) = definition(name)?;
        fill(&builder.overwrite(true).create(&unfinished)?)?;
        std::fs::rename(unfinished, &path)?;
    }
    Ok(path)
}

/// Saves the array's values in a plain file beside it, from which writers load them quickly.
pub fn save_values(name: &str) -> Result<()> {
    let file = folder().join(format!("{name}.values"));
    if file.exists() {
        return Ok(());
    }
    let array = Array::open(path(name)?)?;
    let unfinished = folder().join("unfinished.values");
    if *array.data_type() == DataType::String {
        std::fs::write(&unfinished, array.read::<Vec<String>>(..)?.join("\n") + "\n")?;
    } else {
        std::fs::write(&unfinished, array.read::<Values>(..)?.to_bytes())?;
    }
    Ok(std::fs::rename(unfinished, file)?)
}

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

fn ramp(array: &Array) -> Result<()> {
    Ok(array.write(.., tabulate(array, |[z, y, x], _| (x + y * y / 32 + z * z * z) as u16))?)
}

/// Normal around 280 with a deviation of 10, rounded to a tenth.
fn temperatures(array: &Array) -> Result<()> {
    Ok(array.write(.., tabulate(array, |_, rng| (2800.0 + 100.0 * normal(rng)).round() / 10.0))?)
}

/// A smooth field with a little noise, kept to 12 bits of mantissa.
fn weather(array: &Array) -> Result<()> {
    let height = array.shape()[array.shape().len() - 2] as f32;
    let values = tabulate(array, |place, rng| {
        let [t, y, x] = place.map(|index| index as f32);
        let waves = 8.0 * (x / 37.0 + t / 5.0).sin() * (y / 23.0).cos();
        let value = 250.0 + 40.0 * (PI * y / height).sin() + waves + 0.2 * normal(rng);
        f32::from_bits(value.to_bits() & !0x7ff)
    });
    Ok(array.write(.., values)?)
}

/// Bright blobs on a dark ground, with shot noise.
fn camera(array: &Array) -> Result<()> {
    let values = tabulate(array, |place, rng| {
        let [z, y, x] = place.map(|index| index as f32);
        let light = 900.0 * ((z / 9.0).sin() * (y / 17.0).sin() * (x / 13.0).sin()).max(0.0);
        (100.0 + light + (9.0 + light).sqrt() * normal(rng)) as u16
    });
    Ok(array.write(.., values)?)
}

fn cell_names(array: &Array) -> Result<()> {
    let mut rng = Rng::with_seed(0);
    let names = (0..array.shape()[0]).map(|_| format!("cell-{}", rng.u64(..1 << 40)));
    Ok(array.write(.., Vec::from_iter(names))?)
}
