//! One timed run, as `compare` asks for it. The zarrs runner compiles this file too.
//!
//! The job is the first line of standard input. The runner opens the array and prints `ready`. At
//! the next line it does the work, prints its seconds and peak KiB, and then the values' digest.

use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::Result;

/// A range on each of three axes.
pub type Region = [Range<u64>; 3];

/// The calls of a workload.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", content = "argument", rename_all = "snake_case")]
pub enum Work {
    /// One read of everything, with the allocation of its result.
    ReadAll,
    /// One read for each region.
    ReadEach(Vec<Region>),
    /// All regions at once, by whatever means the engine has.
    ReadBatch(Vec<Region>),
    /// One read for each list of a matrix's rows.
    ReadRows(Vec<Vec<u64>>),
    /// One read of these coordinates.
    ReadPoints(Vec<[u64; 3]>),
    /// One read with this step on every axis.
    ReadStrided(u64),
    /// One write of everything, into an empty array.
    Write,
    /// One write of everything, over an array that already holds it.
    Overwrite,
    /// One element, in memory, into a shard of 32³ that is full of this value. Zero is the fill
    /// value. The first 8³ elements are checked.
    WriteOne(u8),
}

/// What a runner is asked to do.
#[derive(Debug, Deserialize)]
pub struct Job {
    /// Which of the engine's settings to use.
    pub variant: String,
    /// The path or URL of the array.
    pub location: String,
    /// The file of the values to write: in C order, and strings with a newline after each.
    pub values: PathBuf,
    /// Whether to take and give F-ordered memory, if the engine can.
    pub fortran: bool,
    /// The calls to time.
    pub work: Work,
}

impl Job {
    /// Reads it from standard input.
    pub fn receive() -> Result<Self> {
        Ok(serde_json::from_str(&next_line()?)?)
    }
}

fn next_line() -> Result<String> {
    Ok(std::io::stdin().lines().next().ok_or("standard input has closed")??)
}

fn wait_for_start() -> Result<()> {
    println!("ready");
    next_line().map(drop)
}

fn report_time(time: Duration) -> Result<()> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    println!("{} {}", time.as_secs_f64(), peak.ok_or("no peak memory")?.trim());
    Ok(())
}

/// Times one call.
pub fn timed<T>(run: impl FnOnce() -> Result<T>) -> Result<T> {
    wait_for_start()?;
    let start = Instant::now();
    let result = run()?;
    report_time(start.elapsed())?;
    Ok(result)
}

/// Times a call that is too short to time once: the best in a fifth of a second.
pub fn timed_in_a_loop(mut run: impl FnMut() -> Result<()>) -> Result<()> {
    wait_for_start()?;
    let start = Instant::now();
    let mut best = Duration::MAX;
    while start.elapsed() < Duration::from_millis(200) {
        let began = Instant::now();
        run()?;
        best = best.min(began.elapsed());
    }
    report_time(best)
}

/// The CRC-32C of values, in the form that [`Job::values`] has.
#[derive(Debug)]
pub struct Digest(crc_fast::Digest);

impl Default for Digest {
    fn default() -> Self {
        Self(crc_fast::Digest::new(crc_fast::CrcAlgorithm::Crc32Iscsi))
    }
}

impl Digest {
    /// Adds elements of a fixed size.
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// Adds one string.
    pub fn add_string(&mut self, string: &[u8]) {
        self.add(string);
        self.add(b"\n");
    }

    /// Prints it.
    pub fn report(self) {
        println!("{}", self.0.finalize());
    }
}
