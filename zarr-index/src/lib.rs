//! NumPy's selections, and their projection onto chunks.
//!
//! A [`Selection`] is what the user asks for. Resolved against a grid it becomes a [`Part`]: a set
//! of elements, each paired with its place in the result. A part [splits](Part::split)
//! into one part for each chunk that it touches, and those split again for shards.
//!
//! ```
//! use zarr_grid::{ChunkGrid, Edges};
//! use zarr_index::s;
//!
//! let grid = ChunkGrid::from_edges(&[100, 100], &[Edges::Fixed(10), Edges::Fixed(50)])?;
//! let resolved = s![5..25, -1].resolve(&grid)?;
//! assert_eq!(resolved.shape(), [20]);
//!
//! let split = resolved.into_part().split(grid.dimensions())?;
//! assert_eq!(split.len(), 3);
//! assert_eq!(split.chunk(2)[..], [2, 1]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An *index* says where an element is in the array or in a chunk, and its *place* says where it
//! goes in the result, or comes from in a write. A part shows both in two ways:
//!
//! | Method | Gives | Suits |
//! |---|---|---|
//! | [`Part::axes`], [`Part::points`] | Indices and places along each axis | An array library, or a request to a server |
//! | [`Part::for_each_rows`] | Runs of flat offsets and flat places | A copy between two buffers |
//!
//! For lazy arrays, a [`Transform`] makes one step of any chain of selections, transposes and new
//! axes, and a [`Join`] cuts a part along arrays that lie one after another.

mod axes;
mod join;
mod narrow;
mod parse;
mod part;
mod resolve;
mod rows;
mod selection;
mod split;
mod transform;

pub use axes::{AxisPart, AxisSlice};
pub use join::Join;
pub use part::Part;
pub use resolve::Resolved;
pub use rows::Rows;
pub use selection::{AxisRange, Index, Integer, Selection};
pub use split::Split;
pub use transform::{IndexArray, Transform};

/// What is wrong with a selection.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An index is outside its axis.
    #[error("index {index} is out of bounds for axis {axis} of length {length}")]
    #[allow(missing_docs)]
    OutOfBounds { index: i128, axis: usize, length: u64 },
    /// The selection does not fit the array in another way.
    #[error("invalid selection: {0}")]
    Invalid(String),
    /// The text is not a selection.
    #[error("cannot read the selection at {text:?}: {problem}")]
    #[allow(missing_docs)]
    Syntax { text: String, problem: &'static str },
    /// The list of the chunks that the selection touches does not fit in memory.
    #[error("the selection touches too many chunks")]
    TooManyChunks,
    /// Nor do the indices of the scattered elements that it takes.
    #[error("there is no memory for the indices of the selection")]
    TooManyIndices,
}

type Result<T> = std::result::Result<T, Error>;
