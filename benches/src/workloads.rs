//! What is timed. Every engine gets these as JSON, so all do the same.

use fastrand::Rng;
use serde::Serialize;
use zarr_array::{Array, raw};

use crate::arrays;
use crate::job::{Region, Work};

/// The table that a row belongs to.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Set {
    /// zstd or raw, and warm.
    First,
    /// Data as people store it.
    Second,
    /// The second set's kinds of data, with the shapes, types and levels that a seed picks.
    Varied,
}

/// One row of the comparison.
#[derive(Debug, Clone, Serialize)]
pub struct Workload {
    /// Its label.
    pub name: String,
    /// Its table.
    pub set: Set,
    /// The name of the array.
    pub array: String,
    /// The size of its values.
    pub bytes: u64,
    /// What is done to it.
    pub work: Work,
    /// Whether the array is reached through a server with a delay.
    pub remote: bool,
    /// Whether the array's files are first dropped from the page cache.
    pub cold: bool,
    /// Whether the values are in F-ordered memory.
    pub fortran: bool,
    /// Whether it is also timed with `exact_bytes` off.
    pub inexact: bool,
    /// Whether it only compares zarrkit with itself.
    pub alone: bool,
}

impl Workload {
    fn new(set: Set, array: &str, label: &str, work: Work) -> Self {
        Self {
            name: format!("{array}: {label}"),
            set,
            array: array.to_owned(),
            bytes: size_of_values(&empty(array)),
            work,
            remote: false,
            cold: false,
            fortran: array.starts_with("fortran"),
            inexact: false,
            alone: false,
        }
    }
}

/// All rows. `ZARRKIT_BENCH_SEED` picks the varied set, and is 1 by default.
pub fn all() -> Vec<Workload> {
    let seed = std::env::var("ZARRKIT_BENCH_SEED").unwrap_or_else(|_| "1".into());
    let varied = as_people_store_it(Set::Varied, &format!("-{seed}"));
    [as_people_store_it(Set::Second, ""), varied, first_set()].concat()
}

fn first_set() -> Vec<Workload> {
    let mut rng = Rng::with_seed(1);
    let chunks =
        Vec::from_iter((0..2000).map(|_| [(); 3].map(|()| rng.u64(..32) * 8).map(|at| at..at + 8)));
    let series = Vec::from_iter((0..200).map(|_| point_series(&mut rng, &[1460, 180, 360])));
    let points = Vec::from_iter((0..100_000).map(|_| [(); 3].map(|()| rng.u64(..256))));
    let row = |array, label, work| Workload::new(Set::First, array, label, work);
    let remote =
        |row: Workload| Workload { name: format!("remote {}", row.name), remote: true, ..row };
    let read_all = |array| row(array, "read all", Work::ReadAll);
    let write_all = |array| row(array, "write all", Work::Write);
    let overwrite = |array| row(array, "overwrite all", Work::Overwrite);
    vec![
        read_all("raw"),
        overwrite("raw"),
        read_all("zstd"),
        overwrite("zstd"),
        read_all("shard"),
        overwrite("shard"),
        read_all("climate"),
        row("climate", "200 point series", Work::ReadEach(series.clone())),
        row("climate", "every 4th on each axis", Work::ReadStrided(4)),
        read_all("monthly"),
        row("monthly", "5 point series", Work::ReadEach(series[..5].to_vec())),
        read_all("small"),
        row("small", "2,000 reads of one inner chunk", Work::ReadEach(chunks.clone())),
        row("small", "100,000 points in one read", Work::ReadPoints(points)),
        row("seed", "write one element to an empty shard", Work::WriteOne(0)),
        row("seed", "write one element to a full shard", Work::WriteOne(1)),
        remote(read_all("shard")),
        remote(read_all("climate")),
        remote(read_all("small")),
        remote(row("small", "2,000 inner chunks as a batch", Work::ReadBatch(chunks))),
        remote(write_all("zstd")),
        remote(write_all("climate")),
        remote(write_all("small")),
        Workload { alone: true, ..read_all("climate_listed") },
        Workload { alone: true, ..read_all("small_x10") },
    ]
}

/// `suffix` follows the names of the arrays.
fn as_people_store_it(set: Set, suffix: &str) -> Vec<Workload> {
    let shape = |kind| empty(&format!("{kind}{suffix}")).shape().to_vec();
    let (maps, volume, matrix) = (shape("maps"), shape("volume"), shape("rows"));
    let mut rng = Rng::with_seed(2);
    let series = Vec::from_iter((0..5).map(|_| point_series(&mut rng, &maps)));
    let planes = Vec::from_iter((0..64).map(|z| [z..z + 1, 0..volume[1], 0..volume[2]]));
    let crop = |_| [0, 1, 2].map(|axis| rng.u64(..=volume[axis] - 96)).map(|at| at..at + 96);
    let crops = Vec::from_iter((0..100).map(crop));
    let batches =
        Vec::from_iter((0..8).map(|_| Vec::from_iter((0..256).map(|_| rng.u64(..matrix[0])))));
    let row = |kind, label, work| Workload::new(set, &format!("{kind}{suffix}"), label, work);
    let read_all = |kind| row(kind, "read all", Work::ReadAll);
    let write_all = |kind| row(kind, "write all", Work::Write);
    let cold = |row: Workload| Workload { name: format!("{}, cold", row.name), cold: true, ..row };
    let crops = row("volume", "100 crops", Work::ReadEach(crops));
    vec![
        read_all("maps"),
        cold(read_all("maps")),
        row("maps", "5 point series", Work::ReadEach(series)),
        write_all("maps"),
        read_all("netcdf"),
        Workload { inexact: true, ..write_all("netcdf") },
        read_all("gzip"),
        Workload { inexact: true, ..write_all("gzip") },
        read_all("tiles"),
        cold(read_all("tiles")),
        write_all("tiles"),
        read_all("volume"),
        row("volume", "64 planes", Work::ReadEach(planes)),
        crops.clone(),
        cold(crops),
        write_all("volume"),
        read_all("fortran"),
        write_all("fortran"),
        read_all("strings"),
        write_all("strings"),
        read_all("files"),
        cold(read_all("files")),
        write_all("files"),
        row("rows", "8 batches of 256", Work::ReadRows(batches)),
    ]
}

fn empty(name: &str) -> Array {
    arrays::empty(name).expect("the seed is a number")
}

fn size_of_values(array: &Array) -> u64 {
    raw::layout(array).decoded_size(array.shape())
}

fn point_series(rng: &mut Rng, shape: &[u64]) -> Region {
    let y = rng.u64(..shape[1]);
    let x = rng.u64(..shape[2]);
    [0..shape[0], y..y + 1, x..x + 1]
}
