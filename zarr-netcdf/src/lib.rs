//! NetCDF and HDF5 files, and Kerchunk's references, as read-only Zarr stores.
//!
//! A file's header becomes Zarr v3 documents, and the key of each chunk stands for a range of the
//! file. The engine reads that as it does any other store.
//!
//! ```
//! use zarr_array::{Array, s};
//!
//! let location = zarr_netcdf::open("tests/files/classic.nc/packed", &Default::default())?;
//! let array = Array::open(location)?;
//! assert_eq!(array.shape(), [4, 5]);
//! assert_eq!(array.read::<Vec<i16>>(s![1, ..3])?, [5, 6, 7]);
//! # Ok::<(), zarr_array::Error>(())
//! ```
//!
//! An open file holds no descriptor, and reads a variable's index of chunks when that is first needed.
//!
//! A pattern such as `daily/*.nc`, or a [list of paths](open_many), opens as one dataset, in which the
//! files are joined by their coordinates.

mod chunks;
mod classic;
mod contiguous;
mod fault;
mod file;
mod hdf5;
mod joined;
mod keep;
mod locate;
mod many;
mod merge;
mod node;
mod pattern;
mod reader;
mod references;
mod store;

pub use joined::digest;
pub use locate::{
    check_not_in_file, is_current, is_in_file, may_be_file, open, open_file, open_in, open_with,
};
pub use many::open_many;
pub use node::{Attribute, Details};
pub use store::details;
