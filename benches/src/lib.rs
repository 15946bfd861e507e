//! The arrays and workloads that the benchmarks share. `docs/performance.md` describes them.

pub mod arrays;
pub mod job;
pub mod workloads;

/// Any error. A benchmark just stops on it.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
