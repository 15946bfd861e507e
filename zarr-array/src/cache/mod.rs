//! What is kept between reads. Each entry belongs to one version of one stored object.

mod chunks;
mod indexes;
mod shelves;
mod uses;

pub use chunks::ChunkCache;
pub(crate) use chunks::{Caching, ChunkScope, ObjectCache};
pub use indexes::IndexCache;
pub(crate) use indexes::{CacheScope, OpenShard};
