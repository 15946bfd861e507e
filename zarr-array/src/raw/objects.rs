//! Reads, lists and stores objects by their keys in a location's store.

use bytes::Bytes;
use zarr_shard::Piece;
use zarr_store::{ByteRange, Condition, Fetched, Listing, Page, Pending, Version};

use crate::driver::{run, run_with};
use crate::transfer::{self, Sources, Target, memory_to_store};
use crate::{Error, Location, Result};

/// `key`, which is within the folder `location`, without that folder.
pub fn relative<'a>(location: &Location, key: &'a str) -> &'a str {
    key[location.path().len()..].trim_start_matches('/')
}

/// A range of an object, or `None` if it is absent. It is a conflict if it is not at `version`.
pub fn get(
    location: &Location,
    key: &str,
    range: ByteRange,
    version: Option<&Version>,
) -> Result<Option<Fetched>> {
    run(location, async |io| io.get(location, key, range, version).await)
}

/// Deletes an object, if it is there.
pub fn delete(location: &Location, key: &str) -> Result<()> {
    run(location, async |io| io.delete(location, key, Condition::Always).await)
}

/// Waits until the objects at `keys`, or their absence, would outlast a power cut.
pub fn sync(location: &Location, keys: impl IntoIterator<Item = String>) -> Result<()> {
    run(location, async |io| io.sync(location, keys).await)
}

/// What is directly in the folder `location`. `None` if the store cannot list.
pub fn list(location: &Location) -> Result<Option<Listing>> {
    if_listable(run(location, async |io| io.list(location, location.path()).await))
}

/// The key and the size of each object under a folder, a page at a time.
pub struct Pages<'a> {
    location: &'a Location,
    first: Option<Page>,
    next: Option<Pending<Page>>,
}

/// Lists all that is under `folder`. `None` if the store cannot list.
pub fn walk<'a>(location: &'a Location, folder: &str) -> Result<Option<Pages<'a>>> {
    let first = if_listable(run(location, async |io| io.walk(location, folder).await))?;
    Ok(first.map(|page| Pages { location, first: Some(page), next: None }))
}

pub(super) fn if_listable<T>(listed: Result<T>) -> Result<Option<T>> {
    match listed {
        Err(Error::Store(zarr_store::Error::Unlistable)) => Ok(None),
        listed => listed.map(Some),
    }
}

impl Iterator for Pages<'_> {
    type Item = Result<Vec<(String, u64)>>;

    fn next(&mut self) -> Option<Self::Item> {
        let fetch = |request| run(self.location, async |io| io.send(self.location, request).await);
        let page = self.first.take().map(Ok).or_else(|| self.next.take().map(fetch))?;
        Some(page.map(|page| {
            self.next = page.next;
            page.objects
        }))
    }
}

/// The lock files under `location` that no writer holds.
pub fn leftover_locks(location: &Location) -> Result<Vec<String>> {
    Ok(if_listable(run(location, async |io| io.leftover_locks(location)))?.unwrap_or_default())
}

fn locations<'a>(first: &'a Location, sources: Sources<'a>) -> Vec<&'a Location> {
    std::iter::once(first).chain(sources.objects.iter().map(|object| object.location)).collect()
}

/// Stores an object that is made of new bytes and of ranges of `sources`, in parts if it is large.
/// A disk starts on it at once, so that a later [`sync`] is short. It is a conflict if a source has
/// changed.
///
/// # Panics
///
/// If a piece names a source that is not there.
pub fn store_pieces(
    location: &Location,
    key: &str,
    pieces: Vec<Piece>,
    sources: Sources<'_>,
) -> Result<()> {
    run_with(&locations(location, sources), async |io| {
        io.expect_sync();
        let _room = io.room_to_store(location, memory_to_store(&pieces)).await;
        let target = Target::new(location, key, Condition::Always);
        transfer::store_pieces(io, target, pieces, sources).await
    })
}

/// The bytes of each of `pieces`, whose ranges are those of `source`. Ranges that lie close together
/// come in one request. It is a conflict if the source has changed.
///
/// # Panics
///
/// If a piece names another source than 0.
pub fn fetch_pieces(source: transfer::Pinned<'_>, pieces: Vec<Piece>) -> Result<Vec<Bytes>> {
    let sources = Sources { objects: &[source], spill: None };
    run(source.location, async |io| sources.fetch(io, pieces).await)
}
