//! The arrays and workloads that the benchmarks share. `docs/performance.md` describes them.

pub mod arrays;
#[cfg(unix)]
pub mod floor;
pub mod job;
pub mod scaling;
mod values;
pub mod workloads;

/// Any error. A benchmark just stops on it.
pub type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;
