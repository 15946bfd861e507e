//! Zarr v2 and v3 metadata: documents, data types and fill values, with JSON laid out as
//! zarr-python writes it. This crate does no I/O.
//!
//! ```
//! use zarr_meta::{ArrayMetadata, DataType, Json};
//!
//! let document = Json::parse(br#"{
//!     "zarr_format": 3, "node_type": "array", "shape": [10], "data_type": "float32",
//!     "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [4]}},
//!     "chunk_key_encoding": "default", "fill_value": "NaN",
//!     "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}]
//! }"#)?;
//! let array = ArrayMetadata::from_v3(document)?;
//! assert_eq!(array.data_type, DataType::Float32);
//! assert_eq!(array.key_encoding.key(&[2]), "c/2");
//! # Ok::<(), zarr_meta::Error>(())
//! ```

#[cfg(target_endian = "big")]
compile_error!("zarrkit keeps elements little-endian in memory and needs a little-endian target");

mod array;
mod codec_spec;
mod data_type;
mod error;
mod fields;
mod fill;
mod float;
mod grid;
mod group;
mod json;
mod key;
mod number;
mod numpy;
mod oddity;
mod spelling;
mod v2;
mod v3;

pub use array::{ArrayMetadata, Encoding, ZarrFormat};
pub use codec_spec::CodecSpec;
pub use data_type::{DataType, Field, TimeScale, TimeUnit};
pub use error::Error;
#[doc(hidden)]
pub use float::FloatFormat;
pub use float::SmallFloat;
pub use grid::{Edges, GridMetadata, Run};
pub use group::GroupMetadata;
pub use json::{Json, JsonObject};
pub use key::KeyEncoding;
pub use number::Number;
pub use numpy::ByteOrder;
pub use oddity::{OddPart, Oddity};

type Result<T> = std::result::Result<T, Error>;
