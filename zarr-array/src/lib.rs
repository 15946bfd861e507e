//! Zarr v2 and v3 arrays and groups.
//!
//! An [`Array`] has three verbs, [`read`](Array::read), [`read_into`](Array::read_into) and
//! [`write`](Array::write), and each takes one [`Selection`].
//!
//! ```
//! use zarr_array::store::MemoryStore;
//! use zarr_array::{Array, DataType, s};
//!
//! let store = MemoryStore::default();
//! let array = Array::builder([100, 100], DataType::Float32)
//!     .chunks([10, 10])
//!     .shards([50, 100])
//!     .compressors([])
//!     .fill_value(-1)
//!     .create(&store)?;
//! array.write(s![0, ..3], [1.0_f32, 2.0, 3.0])?;
//!
//! let row: Vec<f32> = Array::open(&store)?.read(s![0, ..4])?;
//! assert_eq!(row, [1.0, 2.0, 3.0, -1.0]);
//! # Ok::<(), zarr_array::Error>(())
//! ```

mod access;
mod array;
#[cfg(feature = "async")]
mod asynchronous;
mod attributes;
mod builder;
mod coordination;
mod create;
mod destination;
mod document;
mod driver;
mod error;
mod group;
mod lease;
mod limits;
mod location;
mod netcdf;
mod object;
mod options;
pub mod pipeline;
pub mod raw;
mod read;
mod remove;
mod retry;
mod shapes;
#[cfg(test)]
#[path = "../tests/simulation/mod.rs"]
mod simulation;
mod state;
mod takeover;
mod threads;
mod transfer;
mod write;

pub use array::Array;
#[cfg(feature = "async")]
pub use asynchronous::{AsyncArray, AsyncGroup, AsyncStreamWriter};
pub use builder::{ArrayBuilder, IndexLocation, UnfinishedArray};
pub use bytes::Bytes;
pub use driver::{Monitor, Parallel};
pub use error::{Error, LeaseKind, Staleness};
pub use group::{DeferredConsolidation, Group, Node};
pub use location::{IntoLocation, Location};
pub use options::{Network, Options};
pub use threads::Threads;
pub use write::{StreamOptions, StreamWriter};
pub use zarr_grid::{DimensionGrid, FixedDimension, VaryingDimension};
pub use zarr_index::{Index, Selection, s};
pub use zarr_memory::{ChunkCache, IndexCache, parse_size};
pub use zarr_meta::{
    ArrayMetadata, CodecSpec, DataType, GroupMetadata, Json, JsonObject, ZarrFormat,
};
pub use zarr_shard::InnerOrder;
#[cfg(feature = "ndarray")]
pub use zarr_values::ndarray;
pub use zarr_values::{
    Complex, Complex32, Complex64, DateTime64, Element, Input, IntoShape, Readable, Target,
    TimeDelta64, Values, ValuesMut, ValuesRef, bf16, f16,
};
pub use {
    zarr_codec as codec, zarr_grid as grid, zarr_index as index, zarr_meta as meta,
    zarr_shard as shard, zarr_store as store, zarr_values as values,
};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
