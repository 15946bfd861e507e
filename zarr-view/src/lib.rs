//! Lazy views of arrays.

pub mod xarray;
