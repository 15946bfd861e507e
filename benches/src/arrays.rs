//! Generates the arrays.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use zarr_array::store::MemoryStore;
use zarr_array::{Array, ArrayBuilder, CodecSpec, DataType, Values, VaryingDimension, ZarrFormat};
use zarr_tiled::TiledDimension;

use crate::Result;
use crate::values::{camera, cell_names, ramp, temperatures, weather};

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

/// A name such as `maps-7` stands for an array of that kind, with the settings that the seed picks.
fn definition(name: &str) -> Result<(ArrayBuilder, Fill)> {
    if let Some((kind, seed)) = name.split_once('-') {
        let seed = kind.bytes().fold(seed.parse()?, |seed: u64, letter| {
            seed.wrapping_mul(31).wrapping_add(letter.into())
        });
        return as_people_store_it(kind, &Choices(Some(Rng::with_seed(seed).into())));
    }
    let counts = |shape: &[u64]| Array::builder(shape, DataType::UInt16);
    let small = |depth| counts(&[depth, 256, 256]).chunks([8; 3]).shards([128; 3]);
    let climate = Array::builder(CLIMATE, DataType::Float32).chunks([73, 10, 10]);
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
            (climate.chunks([1, 90, 90]).shards_along(0, months), temperatures)
        }
        "seed" => (seed(32), |_| Ok(())),
        kind => as_people_store_it(kind, &Choices(None))?,
    })
}

struct Choices(Option<RefCell<Rng>>);

impl Choices {
    /// The first without a seed, and otherwise one of the others.
    fn of<T: Clone, const N: usize>(&self, usual: T, others: [T; N]) -> T {
        self.0.as_ref().and_then(|rng| rng.borrow_mut().choice(others)).unwrap_or(usual)
    }
}

fn as_people_store_it(kind: &str, one: &Choices) -> Result<(ArrayBuilder, Fill)> {
    use DataType::{Float32, Float64, Int16, UInt8, UInt16};
    let data_type = match kind {
        "maps" | "netcdf" | "rows" => one.of(Float32, [Float32, Float64, Int16]),
        "gzip" | "tiles" | "volume" | "files" => one.of(UInt16, [UInt8, UInt16, Float32]),
        "fortran" => Float32,
        "strings" => DataType::String,
        _ => return Err(format!("there is no array {kind:?}").into()),
    };
    let size = data_type.size().unwrap_or(0) as u64;
    let v3 = |shape: &[u64]| Array::builder(shape, data_type.clone());
    let v2 = |shape: &[u64]| v3(shape).zarr_format(ZarrFormat::V2);
    let level = |name, level: u64| CodecSpec::new(name).with("level", level);
    let zstd = || [level("zstd", one.of(0, [1, 2, 5])).with("checksum", false)];
    let blosc = |usual: (&str, u64)| {
        let (name, level) = one.of(usual, [("lz4", 1), ("lz4", 9), ("zstd", 2), ("zstd", 3)]);
        CodecSpec::new("blosc").with("cname", name).with("clevel", level).with("blocksize", 0)
    };
    let lz4_v2 = || [blosc(("lz4", 5)).with("shuffle", 1)];
    let lz4_v3 = || [blosc(("lz4", 5)).with("shuffle", "shuffle").with("typesize", size)];
    Ok(match kind {
        "maps" => {
            let shape =
                one.of([96, 721, 1440], [[400, 181, 360], [120, 361, 720], [30, 600, 1500]]);
            let chunks = [one.of(1, [1, 2, 6]), shape[1], shape[2]];
            (v2(&shape).chunks(chunks).compressors(lz4_v2()), weather)
        }
        "netcdf" => {
            let shape = one.of([120, 360, 720], [[365, 145, 192], [100, 300, 420]]);
            let chunks = one.of([24, 90, 180], [[1, 145, 192], [10, 50, 60], [73, 29, 48]]);
            let shuffle = CodecSpec::new("shuffle").with("elementsize", size);
            let zlib = level("zlib", one.of(4, [1, 2, 5]));
            (v2(&shape).chunks(chunks).filters([shuffle]).compressors([zlib]), weather)
        }
        "gzip" => {
            let shape = one.of([64, 512, 1024], [[100, 400, 400], [40, 600, 700]]);
            let chunks = one.of([64; 3], [[32; 3], [20, 128, 128], [50; 3]]);
            (v3(&shape).chunks(chunks).compressors([level("gzip", one.of(5, [1, 3, 6]))]), camera)
        }
        "tiles" => {
            let shape = one.of([128, 1024, 1024], [[20, 1500, 2000], [60, 900, 1100]]);
            let side = one.of(256, [200, 512, 1024]);
            let compressor = blosc(("zstd", 1)).with("shuffle", one.of(2, [1, 2]));
            (v2(&shape).chunks([1, side, side]).compressors([compressor]), camera)
        }
        "volume" => {
            let shape = one.of([256, 768, 768], [[200, 500, 700], [300, 450, 450]]);
            let chunks = one.of([64; 3], [[32; 3], [16, 128, 128], [48; 3]]);
            let sharded = v3(&shape).chunks(chunks).shards(chunks.map(|side| 4 * side));
            (sharded.compressors(one.of(lz4_v3(), [lz4_v3(), zstd()])), camera)
        }
        "fortran" => {
            let shape = one.of([240, 360, 720], [[365, 200, 400], [100, 500, 700]]);
            let chunks = one.of([60, 90, 180], [[100, 100, 100], [25, 200, 50]]);
            (v2(&shape).chunks(chunks).fortran_order(true).compressors(lz4_v2()), weather)
        }
        "strings" => {
            let names = v3(&[one.of(3_000_000, [1_200_000, 2_500_000])]);
            (names.chunks([one.of(100_000, [20_000, 250_000])]).compressors(zstd()), cell_names)
        }
        "files" => {
            let shape = one.of([160, 512, 512], [[100, 400, 400], [60, 500, 600]]);
            let chunks = one.of([8, 16, 16], [[10, 20, 20], [1, 50, 50], [16; 3]]);
            (v3(&shape).chunks(chunks).compressors(zstd()), camera)
        }
        _ => {
            let [rows, columns] = one.of([100_000, 1000], [[200_000, 200], [20_000, 2000]]);
            let chunk = one.of(64, [16, 100, 256]);
            let sharded = v3(&[rows, columns]).chunks([chunk, columns]);
            (sharded.shards([400 * chunk, columns]).compressors(lz4_v3()), weather)
        }
    })
}

/// The array with no values, in memory.
pub fn empty(name: &str) -> Result<Array> {
    Ok(definition(name)?.0.create(&MemoryStore::default())?)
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
