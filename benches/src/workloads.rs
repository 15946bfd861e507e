//! What is timed. Every engine gets these as JSON, so all do the same.

use fastrand::Rng;
use serde::Serialize;

use crate::job::{Region, Work};

/// The table that a row belongs to.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Set {
    /// zstd or raw, and warm.
    First,
    /// Data as people store it.
    Second,
}

/// One row of the comparison.
#[derive(Debug, Clone, Serialize)]
pub struct Workload {
    /// Its label.
    pub name: String,
    /// Its table.
    pub set: Set,
    /// The name of the array.
    pub array: &'static str,
    /// What is done to it.
    pub work: Work,
    /// Whether the array is reached through a server with a delay.
    pub remote: bool,
    /// Whether the array's files are first dropped from the page cache.
    pub cold: bool,
    /// Whether the values are in F-ordered memory.
    pub fortran: bool,
    /// Whether the target is for `exact_bytes` off. The default is then timed as well.
    pub inexact: bool,
    /// The speed-up over the fastest peer to aim for. Rows with none compare zarrkit with itself.
    pub target: Option<f64>,
}

impl Workload {
    fn new(set: Set, name: String, array: &'static str, work: Work, target: Option<f64>) -> Self {
        let fortran = array == "fortran";
        Self { name, set, array, work, remote: false, cold: false, fortran, inexact: false, target }
    }
}

/// All rows.
pub fn all() -> Vec<Workload> {
    [first_set(), second_set()].concat()
}

fn first_set() -> Vec<Workload> {
    let mut rng = Rng::with_seed(1);
    let chunks =
        Vec::from_iter((0..2000).map(|_| [(); 3].map(|()| rng.u64(..32) * 8).map(|at| at..at + 8)));
    let series = Vec::from_iter((0..200).map(|_| point_series(&mut rng, [1460, 180, 360])));
    let points = Vec::from_iter((0..100_000).map(|_| [(); 3].map(|()| rng.u64(..256))));
    let row = |label: &str, array, work, target| {
        Workload::new(Set::First, format!("{label}, {array}"), array, work, target)
    };
    let remote =
        |row: Workload| Workload { name: format!("remote: {}", row.name), remote: true, ..row };
    let read_all = |array, target| row("read all", array, Work::ReadAll, target);
    vec![
        read_all("raw", Some(3.0)),
        read_all("zstd", Some(1.7)),
        read_all("shard", Some(1.2)),
        read_all("climate", Some(1.4)),
        read_all("small", Some(2.5)),
        row("2,000 reads of one inner chunk", "small", Work::ReadEach(chunks.clone()), Some(3.0)),
        row("200 point series", "climate", Work::ReadEach(series.clone()), Some(1.6)),
        row("100,000 points in one read", "small", Work::ReadPoints(points), Some(3.0)),
        row("every 4th on each axis", "climate", Work::ReadStrided(4), Some(1.1)),
        row("overwrite all", "raw", Work::Overwrite, Some(1.3)),
        row("overwrite all", "zstd", Work::Overwrite, Some(1.3)),
        row("overwrite all", "shard", Work::Overwrite, Some(1.0)),
        row("write one element, empty shard", "seed", Work::WriteOne(0), Some(3.0)),
        row("write one element, full shard", "seed", Work::WriteOne(1), Some(3.0)),
        read_all("monthly", Some(1.5)),
        row("5 point series", "monthly", Work::ReadEach(series[..5].to_vec()), Some(1.5)),
        remote(read_all("shard", Some(1.5))),
        remote(read_all("climate", Some(1.5))),
        remote(read_all("small", Some(1.5))),
        remote(row("2,000 inner chunks as a batch", "small", Work::ReadBatch(chunks), Some(2.0))),
        remote(row("write all", "zstd", Work::Write, Some(1.3))),
        remote(row("write all", "climate", Work::Write, Some(1.3))),
        remote(row("write all", "small", Work::Write, Some(1.3))),
        read_all("climate_listed", None),
        read_all("small_x10", None),
    ]
}

fn second_set() -> Vec<Workload> {
    let mut rng = Rng::with_seed(2);
    let series = Vec::from_iter((0..5).map(|_| point_series(&mut rng, [96, 721, 1440])));
    let planes = Vec::from_iter((0..64).map(|z| [z..z + 1, 0..768, 0..768]));
    let crops = Vec::from_iter(
        (0..100).map(|_| [256, 768, 768].map(|side| rng.u64(..=side - 96)).map(|at| at..at + 96)),
    );
    let batches =
        Vec::from_iter((0..8).map(|_| Vec::from_iter((0..256).map(|_| rng.u64(..100_000)))));
    let row = |array, label: &str, work, target| {
        Workload::new(Set::Second, format!("{array}, {label}"), array, work, Some(target))
    };
    let read_all = |array, target| row(array, "all", Work::ReadAll, target);
    let write = |array, target| row(array, "write", Work::Write, target);
    let cold =
        |array, label, work, target| Workload { cold: true, ..row(array, label, work, target) };
    vec![
        read_all("maps", 1.5),
        row("maps", "series", Work::ReadEach(series), 3.0),
        write("maps", 1.5),
        cold("maps", "cold", Work::ReadAll, 1.3),
        read_all("netcdf", 1.8),
        Workload { inexact: true, ..write("netcdf", 2.0) },
        read_all("gzip", 1.6),
        Workload { inexact: true, ..write("gzip", 1.3) },
        read_all("tiles", 1.5),
        write("tiles", 1.1),
        cold("tiles", "cold", Work::ReadAll, 1.4),
        read_all("volume", 2.2),
        write("volume", 1.2),
        row("volume", "planes", Work::ReadEach(planes), 2.0),
        row("volume", "crops", Work::ReadEach(crops.clone()), 1.5),
        cold("volume", "cold-crops", Work::ReadEach(crops), 1.5),
        read_all("fortran", 1.3),
        write("fortran", 1.3),
        read_all("strings", 3.0),
        write("strings", 2.0),
        read_all("files", 2.0),
        write("files", 1.0),
        cold("files", "cold", Work::ReadAll, 1.3),
        row("rows", "batches", Work::ReadRows(batches), 1.6),
    ]
}

fn point_series(rng: &mut Rng, [steps, height, width]: [u64; 3]) -> Region {
    let y = rng.u64(..height);
    let x = rng.u64(..width);
    [0..steps, y..y + 1, x..x + 1]
}
