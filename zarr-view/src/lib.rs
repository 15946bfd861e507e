//! Lazy slices, casts and joins of Zarr arrays.
//!
//! A [`View`] is a shape, a type, names, attributes and a recipe for its values. Making one does no
//! I/O. Reading any list of them is one plan, in which the requests of all arrays go out together
//! and each chunk is decoded once.
//!
//! ```
//! use zarr_array::{Array, DataType, s, store::MemoryStore};
//! use zarr_view::{View, read_batch};
//!
//! let day = |values: [i16; 2]| {
//!     Array::builder([2], DataType::Int16).compressors([]).create_from(&MemoryStore::default(), values)
//! };
//! let days = View::stack(&[View::of(&day([1, 2])?), View::of(&day([3, 4])?)], 0)?;
//! let by_place = days.transpose(&[1, 0])?.astype(DataType::Float32)?;
//! assert_eq!(by_place.read::<Vec<f32>>(s![0])?, [1.0, 3.0]);
//!
//! let ends = [days.select(s![0])?, days.select(s![-1, ..;-1])?];
//! assert_eq!(read_batch::<Vec<i16>>(&ends)?, [[1, 2], [4, 3]]);
//! # Ok::<(), zarr_array::Error>(())
//! ```
//!
//! A view goes where a location or [an array](View::to_array) goes, so `zarr-tools` copies and
//! compares it, and `zarr-image` makes a pyramid of it. `zarr-dataset` adds what needs CF's
//! conventions: decoding, and joins and means that know of packed and missing values. This crate
//! uses only the public API of `zarr-array`.

mod blocks;
mod downsample;
mod elements;
mod join;
mod metadata;
mod mount;
mod plan;
mod read;
mod view;
pub mod xarray;

pub use mount::mount;
pub use read::{read_batch, read_batch_into};
pub use view::View;
pub use zarr_array::values::{Conversion, Method, Reducer, Rounding};
