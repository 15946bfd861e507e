//! Groups as OME-Zarr sees them: images with typed axes, levels of resolution, channels and labels.
//!
//! ```
//! use zarr_array::{Array, DataType, Location, store::MemoryStore};
//! use zarr_image::{Image, ImageOptions, pyramid};
//!
//! let store = Location::new(MemoryStore::default());
//! let builder = Array::builder([2, 3], DataType::UInt8).compressors([]);
//! let plane = builder.create_from(store.join("plane")?, [1_u8, 3, 10, 5, 7, 20])?;
//! let mut options = ImageOptions::default();
//! options.compressors = Some(Vec::new());
//! pyramid(plane.location(), &store.join("image")?, &options)?;
//!
//! let image = Image::open(store.join("image")?)?;
//! assert_eq!(image.levels()[1].array.read::<Vec<u8>>(..)?, [4, 15]);
//! assert_eq!(image.levels()[1].scale, [2.0, 2.0]);
//! # Ok::<(), zarr_array::Error>(())
//! ```
//!
//! [`Image::stream`] builds the levels from a camera's frames. [`apply_changes`] keeps the images
//! in a copy valid, and [`verify`] checks them. This crate uses only the public API of the others.

mod axes;
mod channels;
mod copy;
mod first;
mod image;
mod level;
mod multiscale;
mod ome;
mod options;
mod place;
mod plan;
mod pyramid;
mod reduce;
mod seed;
mod stream;
mod tiling;
mod units;
mod verify;

pub use axes::Axis;
pub use channels::Channel;
pub use copy::apply_changes;
pub use image::{Image, Level};
pub use level::{select, selection};
pub use options::{ImageOptions, Scale};
pub use pyramid::pyramid;
pub use stream::ImageStream;
pub use verify::verify;
use zarr_array::{Error, Location};
pub use zarr_view::Method;

fn invalid(location: &Location, cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("{:?}: {cause}", location.to_string()))
}

/// `location`, set to ignore consolidated metadata, which may be out of date.
fn live(location: &Location) -> Location {
    location.clone().with_options(|options| options.use_consolidated = Some(false))
}
