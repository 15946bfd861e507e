//! `zarrkit._native`. The package in `python/` is its only caller, and `_native.pyi` describes it.
#![cfg(feature = "python")]

mod array;
mod create;
mod elements;
mod error;
mod location;
mod pipeline;
mod python_store;
mod selection;
mod strings;
mod watch;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{array::Array, create::calendar_settings, location::Location, pipeline::Pipeline};

    /// Returns the size that it had.
    #[pyo3::pyfunction]
    fn set_cache_size(max_bytes: usize) -> usize {
        let cache = zarr_array::ChunkCache::default();
        let before = cache.max_bytes();
        cache.set_max_bytes(max_bytes);
        before
    }
}
