//! Chunk grids. A [`ChunkGrid`] has one [`DimensionGrid`] for each axis, which says where chunks
//! begin along it. [`ChunkGrid::chunks_in`] goes through the chunks of a box.
//!
//! Other crates can implement that trait, test the result with [`check_laws`], and add it to a
//! [`Registry`] so that arrays can remember it.
//!
//! ```
//! use zarr_grid::{DimensionGrid, VaryingDimension};
//!
//! let months = VaryingDimension::new([31, 28, 31])?;
//! assert_eq!(months.chunk_at(45), 1);
//! assert_eq!(months.chunk_start(2), 59);
//! # Ok::<(), zarr_grid::Error>(())
//! ```

mod axis;
mod beyond;
mod chunks;
mod dimension;
mod fixed;
pub mod frames;
mod grid;
mod laws;
pub mod order;
mod registry;
pub mod remembered;
mod varying;

pub use axis::Axis;
pub use beyond::Beyond;
pub use chunks::{Chunk, Chunks};
pub use dimension::{DimensionGrid, check_edges, stored_edges};
pub use fixed::{FixedDimension, automatic_chunks};
pub use grid::{ChunkGrid, ChunkSpec};
pub use laws::check_laws;
pub use registry::{DimensionSpec, Registry};
pub use varying::VaryingDimension;
pub use zarr_meta::{Edges, Json, JsonObject, Run};

/// One number for each axis. It does not allocate for the usual ranks.
pub type Coordinates = smallvec::SmallVec<[u64; 6]>;

/// A box: one range for each axis. It does not allocate for the usual ranks.
pub type Bounds = smallvec::SmallVec<[std::ops::Range<u64>; 6]>;

/// What is wrong with a grid.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The edges cannot form a grid over the shape.
    #[error("invalid chunk edges: {0}")]
    Edges(String),
    /// A [`DimensionGrid`] contradicts itself.
    #[error("the dimension breaks a law: {0}")]
    Law(String),
    /// A box has another number of axes than the array, runs backwards, or reaches past the end.
    #[error("the box {bounds:?} is not within the shape {shape:?}")]
    #[non_exhaustive]
    #[allow(missing_docs)]
    Outside { bounds: Vec<std::ops::Range<u64>>, shape: Vec<u64> },
    /// Stored edges are not those of a dimension.
    #[error("the edges do not follow the dimension: {0}")]
    Mismatch(String),
    /// The [`Registry`] has no dimension of this name.
    #[error("the dimension {name:?} is not registered")]
    #[non_exhaustive]
    #[allow(missing_docs)]
    Unregistered { name: String },
    /// A registered dimension refuses its settings.
    #[error("the settings of the dimension {name:?} are wrong: {problem}")]
    #[non_exhaustive]
    #[allow(missing_docs)]
    Settings { name: String, problem: String },
}

type Result<T> = std::result::Result<T, Error>;
