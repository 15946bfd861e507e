//! What is kept between reads. Each entry belongs to one version of one stored object.

mod chunks;
mod indexes;
mod segments;
mod uses;

use std::convert::Infallible;
use std::sync::{Mutex, PoisonError};

pub use chunks::ChunkCache;
pub(crate) use chunks::{Caching, ObjectCache};
pub(crate) use indexes::CacheScope;
pub use indexes::IndexCache;
pub use indexes::OpenShard;
use zarr_store::PerProcess;

/// Locks a cache's contents. The child of a fork starts with none.
fn with_locked<C: Default, T>(
    contents: &PerProcess<Mutex<C>>,
    work: impl FnOnce(&mut C) -> T,
) -> T {
    let Ok(contents) = contents.get_or_try_init(|| Ok::<_, Infallible>(Mutex::default()));
    work(&mut contents.lock().unwrap_or_else(PoisonError::into_inner))
}
