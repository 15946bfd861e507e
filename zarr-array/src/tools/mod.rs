//! Jobs on whole arrays and hierarchies: measure, verify, compare and copy.

mod blocks;
mod copy;
mod diff;
mod usage;
mod verify;

use std::sync::atomic::{AtomicU64, Ordering};

pub use copy::{CopyOptions, copy};
pub use diff::{Difference, diff, diff_bytes};
pub use usage::{ShardEntry, Usage, shard_entries, usage};
pub use verify::{Finding, Problem, verify};
use zarr_grid::Coordinates;

use crate::{Array, Node, Result};

/// Is told the work that is done and the work in all, in bytes, from any thread.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

struct Tally<'a> {
    progress: Progress<'a>,
    done: AtomicU64,
    total: u64,
}

impl<'a> Tally<'a> {
    fn new(progress: Progress<'a>, total: u64) -> Self {
        Self { progress, done: AtomicU64::new(0), total }
    }

    fn add(&self, bytes: u64) {
        (self.progress)(
            self.done.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes),
            self.total,
        );
    }
}

/// The node under the empty path, and then all below it. Consolidated metadata is used only where
/// the store cannot list, since it may be out of date.
fn all_nodes(root: &Node) -> Result<Vec<(String, Result<Node>)>> {
    let root = match Node::open(
        root.location().clone().with_options(|options| options.use_consolidated = Some(false)),
    )? {
        Node::Group(live) if can_list(&live) => Node::Group(live),
        Node::Group(_) => root.clone(),
        array => array,
    };
    let below = if let Node::Group(group) = &root { group.walk()? } else { Vec::new() };
    Ok([(String::new(), Ok(root))].into_iter().chain(below).collect())
}

fn can_list(group: &crate::Group) -> bool {
    !matches!(
        group.location().store().list(group.location().path()),
        Err(zarr_store::Error::Unsupported(_))
    )
}

/// The coordinates of the chunk at `key` in the store, if that is one within the array's shape.
fn chunk_at(array: &Array, key: &str) -> Option<Coordinates> {
    let name = key.strip_prefix(array.location().path())?.trim_start_matches('/');
    let chunk = array.metadata().key_encoding.coordinates(name, array.shape().len())?;
    chunk
        .iter()
        .zip(array.grid().chunk_counts())
        .all(|(&at, count)| at < count)
        .then(|| chunk.into())
}

/// The coordinates and size of each stored object, or `None` if the store cannot list.
fn stored_chunks(array: &Array) -> Result<Option<Vec<(Coordinates, u64)>>> {
    let (store, mut found, mut folders) =
        (array.location().store(), Vec::new(), vec![array.location().path().to_owned()]);
    // `walk` does not follow links to folders, and a chunk behind one must not count as absent.
    while let Some(folder) = folders.pop() {
        let keys = match store.walk(&folder) {
            Err(zarr_store::Error::Unsupported(_)) => return Ok(None),
            keys => keys?,
        };
        for (key, size) in keys {
            let name = key[array.location().path().len()..].trim_start_matches('/');
            match chunk_at(array, &key) {
                Some(chunk) => found.push((chunk, size)),
                None if crate::remove::is_chunk_key(name)
                    && name.split('/').count() <= array.shape().len()
                    && !name.contains('.') =>
                {
                    folders.extend(
                        store.get(&key, zarr_store::ByteRange::NONE, None).is_err().then_some(key),
                    );
                }
                None => {}
            }
        }
    }
    Ok(Some(found))
}

fn size_of(array: &Array) -> u64 {
    array.state.layout.decoded_size(array.shape())
}
