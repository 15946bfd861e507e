//! The memory that all calls of a process share, and the limits on it. This crate reads no store.
//!
//! A [`ChunkCache`] keeps decoded chunks between reads, and an [`IndexCache`] the indexes of shards.
//! Each entry belongs to one version of one stored object. A [`Budget`] bounds what is under way,
//! such as the bytes that have been requested and not yet decoded.
//!
//! ```
//! let budget = zarr_memory::Budget::new(100);
//! let call = budget.share();
//! let first = pollster::block_on(call.take(60));
//! // Another 60 would wait for this.
//! drop(first);
//! pollster::block_on(call.take(60));
//! ```

mod admission;
mod budget;
mod chunks;
mod indexes;
mod limit;
mod machine;
mod segments;
mod size;
mod uses;

use std::sync::{PoisonError, RwLock};

pub use budget::{Budget, Permit, Share};
pub use chunks::{Caching, ChunkCache, ObjectCache};
pub use indexes::{CacheScope, IndexCache, OpenShard};
pub use limit::Limits;
pub use machine::{memory_allowed, open_files_allowed};
pub use size::parse_size;
use zarr_store::PerProcess;

/// Looks into a cache's contents, beside other readers. The child of a fork starts with none.
fn with_shared<C: Default, T>(contents: &PerProcess<RwLock<C>>, work: impl FnOnce(&C) -> T) -> T {
    let contents = contents.get_or_default();
    work(&contents.read().unwrap_or_else(PoisonError::into_inner))
}

/// Changes them, with no other thread beside it.
fn with_locked<C: Default, T>(
    contents: &PerProcess<RwLock<C>>,
    work: impl FnOnce(&mut C) -> T,
) -> T {
    let contents = contents.get_or_default();
    work(&mut contents.write().unwrap_or_else(PoisonError::into_inner))
}
