//! Reads and rewrites one stored object of an array, be it a plain chunk, a shard or a shard of
//! shards. This crate does no I/O and starts no threads.
//!
//! An array's codecs compile to a [`Layout`], which [reads](Layout::read) any part of an object
//! that is in memory. A [`Reader`] reads one that is not, by telling you which byte ranges to fetch.
//! A [`Draft`] turns an old object and new values into new bytes and ranges to keep.
//!
//! ```
//! use zarr_index::Part;
//! use zarr_meta::{ArrayMetadata, CodecSpec, DataType, Edges, Encoding, GridMetadata};
//! use zarr_shard::{Cells, CellsMut, Draft, Layout, LayoutOptions, Outcome, Serial};
//!
//! let codecs = vec![CodecSpec::sharding(&[2], [CodecSpec::new("bytes")])];
//! let grid = GridMetadata::new(vec![Edges::Fixed(4)]);
//! let mut metadata = ArrayMetadata::new(vec![4], DataType::UInt8, grid, Encoding::V3 { codecs })?;
//! let layout = Layout::new(&mut metadata, &LayoutOptions::default())?;
//!
//! let mut draft = Draft::new(&layout, &[4], None)?;
//! draft.write(&Part::whole(&[4]), Cells::Fixed(&[0, 0, 7, 8]), &Serial)?;
//! let Outcome::Stored(pieces) = draft.finish()? else { unreachable!() };
//! let shard = pieces.concat();
//! assert_eq!(shard.len(), 2 + 2 * 16 + 4); // One inner chunk, the index and its checksum.
//!
//! let mut values = [9; 4];
//! layout.read(Some(&shard), &[4], &Part::whole(&[4]), CellsMut::Fixed(&mut values))?;
//! assert_eq!(values, [0, 0, 7, 8]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assembly;
mod blocks;
mod cache;
mod cells;
mod decode;
mod draft;
mod fill;
mod index;
mod index_step;
mod layout;
mod leaf;
mod old;
mod order;
mod piece;
mod ranges;
mod read;
mod sharding;
mod step;
mod workers;

pub use cache::{DecodedChunks, Keep};
pub use cells::{Cells, CellsMut, Convert, Output, gather};
pub use draft::{Draft, Outcome};
pub use index::ShardIndex;
pub use layout::{Layout, LayoutOptions};
pub use order::InnerOrder;
pub use piece::Piece;
pub use read::Reader;
pub use step::{IndexKey, Need, Step};
pub use workers::{Serial, Workers, try_map};

/// Why a stored object cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A codec failed.
    #[error(transparent)]
    Codec(#[from] zarr_codec::Error),
    /// The selection cannot be split.
    #[error(transparent)]
    Selection(#[from] zarr_index::Error),
    /// The shard's index, or one entry in it, is damaged.
    #[error("damaged shard index: {0}")]
    Index(String),
    /// A chunk is not stored, and the reader was told to require it.
    #[error("it is missing")]
    Missing,
    /// A chunk is not stored, and the metadata does not say clearly what it then holds.
    #[error("it is absent, and the fill value has no clear meaning: {0}")]
    UnclearFill(String),
    /// The caller's shape, buffer or order of calls is wrong.
    #[error("{0}")]
    Invalid(String),
    /// One of the above, within an inner chunk.
    #[error("inner chunk {chunk:?}: {cause}")]
    Inner {
        /// The inner chunk's coordinates in its shard.
        chunk: Vec<u64>,
        /// What went wrong in it.
        cause: Box<Error>,
    },
}

impl Error {
    /// Whether the stored bytes are at fault.
    pub fn is_damage(&self) -> bool {
        use zarr_codec::Error::{Decode, Length};
        match self {
            Self::Index(_) | Self::Codec(Decode { .. } | Length { .. }) => true,
            Self::Inner { cause, .. } => cause.is_damage(),
            _ => false,
        }
    }

    fn within(self, chunk: &[u64]) -> Self {
        Self::Inner { chunk: chunk.to_vec(), cause: Box::new(self) }
    }

    /// `path` has the inner chunks that lead to the error, outermost first.
    fn below(self, path: &[zarr_grid::Coordinates]) -> Self {
        path.iter().rev().fold(self, |error, chunk| error.within(chunk))
    }

    fn from_fault(fault: zarr_codec::Fault) -> Self {
        Self::Invalid(fault.to_string())
    }
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// An empty list with room for `count` items, or an error if the allocator refuses.
fn with_room<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    let bytes = count as u128 * size_of::<T>() as u128;
    items.try_reserve_exact(count).map_err(|_| zarr_codec::Error::OutOfMemory { bytes })?;
    Ok(items)
}
