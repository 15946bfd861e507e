//! Times one workload in a process of its own, as `compare/peers.py` does for Python.

use std::time::{Duration, Instant};

use zarr_array::Json;

use crate::Result;
use crate::workloads::{self, Workload};

/// From the command line: the engine's variant, the workload, and the path or URL of its array.
pub fn arguments() -> Result<(String, Workload, String)> {
    let [variant, nth, location] =
        <[String; 3]>::try_from(Vec::from_iter(std::env::args().skip(1)))
            .map_err(|_| "usage: VARIANT WORKLOAD LOCATION")?;
    Ok((
        variant,
        workloads::all().into_iter().nth(nth.parse()?).ok_or("no such workload")?,
        location,
    ))
}

/// The best time of at least four runs that last a second and a half, and the last result.
pub fn best<T>(mut run: impl FnMut() -> Result<T>) -> Result<(Duration, T)> {
    let start = Instant::now();
    let mut best = Duration::MAX;
    for runs in 1.. {
        let began = Instant::now();
        let result = run()?;
        best = best.min(began.elapsed());
        if (runs >= 4 && start.elapsed().as_millis() > 1500) || start.elapsed().as_secs() > 8 {
            return Ok((best, result));
        }
    }
    unreachable!("the loop has no end of its own")
}

/// Prints the time, the CRC-32 of the values, and the process's peak memory.
pub fn report(time: Duration, values: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<()> {
    let mut digest = crc_fast::Digest::new(crc_fast::CrcAlgorithm::Crc32IsoHdlc);
    let mut len = 0;
    for piece in values {
        digest.update(piece.as_ref());
        len += piece.as_ref().len();
    }
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok()
    });
    let fields = [
        ("seconds", time.as_secs_f64().into()),
        ("crc32", digest.finalize().into()),
        ("bytes", len.into()),
        ("peak_kib", peak.into()),
    ];
    println!("{}", Json::object(fields));
    Ok(())
}
