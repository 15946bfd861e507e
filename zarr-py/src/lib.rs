//! `zarrkit._native`. The package in `python/` is its only caller, and `_native.pyi` describes it.
#![cfg(feature = "python")]

mod array;
mod create;
mod elements;
mod error;
mod group;
mod image;
mod label;
mod location;
mod netcdf;
mod pipeline;
mod python_store;
mod selection;
mod stats;
mod stream;
mod strings;
mod tools;
mod update;
mod view;
mod watch;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::image::{Image, pyramid};
    #[pymodule_export]
    use crate::tools::{copy, diff, is_archive, verify};
    #[pymodule_export]
    use crate::{
        array::Array, create::calendar_settings, error::UnfinishedError,
        group::DeferredConsolidation, group::Group, location::Location, pipeline::Pipeline,
        stats::stats, stream::Stream, update::update, view::View,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Returns the exit status.
    #[pyo3::pyfunction]
    fn run_command(python: pyo3::Python, arguments: Vec<std::ffi::OsString>) -> u8 {
        python.detach(|| zarr_cli::run(arguments))
    }

    #[pyo3::pyfunction]
    fn parse_size(text: &str) -> Option<u64> {
        zarr_array::parse_size(text)
    }

    /// Returns the size that it had.
    #[pyo3::pyfunction]
    fn set_cache_size(max_bytes: usize) -> usize {
        let cache = zarr_array::ChunkCache::default();
        let before = cache.max_bytes();
        cache.set_max_bytes(max_bytes);
        before
    }
}
