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
//!
//! [`NodeKind`] tells which kind of document some bytes are, and [`Json::attributes_mut`] edits
//! the attributes of one in place.
//!
//! # Serde
//!
//! These types implement `Serialize` and `Deserialize`. A value arrives exactly or is an error;
//! the implementations on [`Json`] say what each kind of format can hold.
//!
//! | Type | Its form |
//! |---|---|
//! | [`ArrayMetadata`], [`GroupMetadata`] | The document. v2 has other files too, so attributes are added in a field `.zattrs` and consolidated metadata in a field `.zmetadata`, if there are any |
//! | [`DataType`], [`GridMetadata`], [`KeyEncoding`] | As in a v3 document |
//! | [`CodecSpec`] | As in a v3 document. v2's form, with an `id`, is also read |
//! | [`ZarrFormat`] | 2 or 3 |
//!
//! ```
//! use zarr_meta::{GroupMetadata, ZarrFormat};
//!
//! let mut group = GroupMetadata::new(ZarrFormat::V2);
//! group.attributes.insert("title".into(), "Winds".into());
//! let text = serde_json::to_string(&group)?;
//! assert_eq!(text, r#"{"zarr_format":2,".zattrs":{"title":"Winds"}}"#);
//! assert_eq!(serde_json::from_str::<GroupMetadata>(&text)?, group);
//! # Ok::<(), serde_json::Error>(())
//! ```
//!
//! To store a document, format its `to_json` with `{:#}`. That gives zarr-python's bytes, and
//! holds `NaN` too.

#[cfg(target_endian = "big")]
compile_error!("zarrkit keeps elements little-endian in memory and needs a little-endian target");

mod array;
mod attributes;
mod codec_spec;
mod codecs;
mod data_type;
mod error;
mod fields;
mod fill;
mod float;
mod grid;
mod group;
mod json;
mod key;
mod kind;
mod lossy;
mod node;
mod number;
mod numpy;
mod oddity;
pub mod packing;
mod salvage;
mod serde_forms;
mod shards;
pub mod shuffle;
mod spelling;
mod translate;
mod v2;
mod v3;

pub use array::{ArrayMetadata, Encoding, ZarrFormat};
pub use codec_spec::CodecSpec;
pub use codecs::Codecs;
pub use data_type::{DataType, Field, TimeScale, TimeUnit};
pub use error::Error;
pub use fill::trim_nuls;
pub use float::{FloatFormat, SmallFloat};
pub use grid::{Edges, GridMetadata, Run};
pub use group::GroupMetadata;
pub use json::{Json, JsonObject};
pub use key::{KeyEncoding, is_chunk_key};
pub use kind::NodeKind;
pub use node::NodeMetadata;
pub use number::Number;
pub use numpy::ByteOrder;
pub use oddity::{OddPart, Oddity};
pub use salvage::salvage;
pub use shards::peel;

type Result<T> = std::result::Result<T, Error>;
