//! What is timed. The Python peers get these as JSON, so every engine does the same.

use std::ops::Range;

use fastrand::Rng;
use zarr_array::Json;

/// A range on each of three axes.
pub type Region = [Range<u64>; 3];

/// The calls of a workload.
#[derive(Debug, Clone)]
pub enum Work {
    /// One read of everything, with the allocation of its result.
    ReadAll,
    /// One read for each region.
    ReadEach(Vec<Region>),
    /// All regions at once, by whatever means the engine has.
    ReadBatch(Vec<Region>),
    /// One read of these coordinates.
    ReadPoints(Vec<[u64; 3]>),
    /// One read with this step on every axis.
    ReadStrided(u64),
    /// One write of everything, over an array that already holds it.
    Overwrite,
    /// One element, in memory, into a shard whose other inner chunks are all there or all absent.
    #[allow(missing_docs)]
    WriteOne { full: bool },
}

/// One row of the comparison.
#[derive(Debug, Clone)]
pub struct Workload {
    /// Its label.
    pub name: String,
    /// The name of the array.
    pub array: &'static str,
    /// What is done to it.
    pub work: Work,
    /// Whether the array is reached through a server with a delay.
    pub remote: bool,
    /// The speed-up over the fastest peer to aim for. Rows with none compare zarrkit with itself.
    pub target: Option<f64>,
}

/// All rows.
pub fn all() -> Vec<Workload> {
    let mut rng = Rng::with_seed(1);
    let chunks =
        Vec::from_iter((0..2000).map(|_| [(); 3].map(|()| rng.u64(..32) * 8).map(|at| at..at + 8)));
    let series = Vec::from_iter(
        (0..200)
            .map(|_| (rng.u64(..180), rng.u64(..360)))
            .map(|(y, x)| [0..1460, y..y + 1, x..x + 1]),
    );
    let points = Vec::from_iter((0..100_000).map(|_| [(); 3].map(|()| rng.u64(..256))));
    let row = |label: &str, array, work, target| Workload {
        name: format!("{label}, {array}"),
        array,
        work,
        remote: false,
        target,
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
        row("write one element, empty shard", "seed", Work::WriteOne { full: false }, Some(3.0)),
        row("write one element, full shard", "seed", Work::WriteOne { full: true }, Some(3.0)),
        read_all("monthly", Some(1.5)),
        row("5 point series", "monthly", Work::ReadEach(series[..5].to_vec()), Some(1.5)),
        remote(read_all("shard", Some(1.5))),
        remote(read_all("climate", Some(1.5))),
        remote(read_all("small", Some(1.5))),
        remote(row("2,000 inner chunks as a batch", "small", Work::ReadBatch(chunks), Some(2.0))),
        read_all("climate_listed", None),
        read_all("small_x10", None),
        remote(row("overwrite all", "zstd", Work::Overwrite, Some(1.3))),
        remote(row("overwrite all", "climate", Work::Overwrite, Some(1.3))),
        remote(row("overwrite all", "small", Work::Overwrite, Some(1.3))),
    ]
}

impl Workload {
    /// The form that `compare` reads.
    pub fn to_json(&self) -> Json {
        let regions = |regions: &[Region]| {
            regions
                .iter()
                .map(|region| Json::from_iter(region.iter().map(|axis| vec![axis.start, axis.end])))
                .collect()
        };
        let (kind, argument) = match &self.work {
            Work::ReadAll => ("read_all", Json::Null),
            Work::ReadEach(each) => ("read_each", regions(each)),
            Work::ReadBatch(each) => ("read_batch", regions(each)),
            Work::ReadPoints(points) => {
                ("read_points", points.iter().map(|point| point.to_vec()).collect())
            }
            Work::ReadStrided(step) => ("read_strided", (*step).into()),
            Work::Overwrite => ("overwrite", Json::Null),
            Work::WriteOne { full } => ("write_one", (*full).into()),
        };
        Json::object([
            ("name", self.name.as_str().into()),
            ("array", self.array.into()),
            ("kind", kind.into()),
            ("argument", argument),
            ("remote", self.remote.into()),
            ("target", self.target.into()),
        ])
    }
}
