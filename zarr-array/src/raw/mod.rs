//! Nodes as they are stored: their documents as text, and their objects as bytes.
//!
//! This is for tools that must not decode what they move, or that work on nodes which do not open.
//! `zarr-tools` is written on it. Unlike a store's own methods, these calls can be
//! [cancelled](crate::Monitor) and keep to the [budgets](crate::Network). They count as no progress.
//! Each fails if a request to the store does, and says where else it can.

mod arrays;
mod members;
mod objects;
mod unfinished;

pub use self::arrays::*;
pub use self::members::{Member, members};
pub use self::objects::*;
pub use self::unfinished::*;
pub use crate::create::default_format;
pub use crate::destination::{Computed, Destination};
pub use crate::document::Documents;
pub use crate::netcdf::is_marked as is_from_netcdf;
pub use crate::read::read_parts;
pub use crate::remove::{is_bookkeeping, is_chunk_key};
pub use crate::transfer::{MEMORY_OF_AN_UPLOAD, Pinned, Sources, Spill};
pub use zarr_memory::OpenShard;
pub use zarr_memory::open_files_allowed;

/// The names that a node's own objects have.
pub mod names {
    pub use crate::document::{
        ALL as DOCUMENTS, V2_ARRAY, V2_ATTRIBUTES, V2_CONSOLIDATED, V2_GROUP, V3,
    };
    pub use crate::lease::{GROUP_LOCK, LEASE};
    pub use crate::remove::BEING_DELETED;
}
