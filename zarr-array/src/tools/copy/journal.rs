//! Records in the root's marker which objects are stored, and from which state of the source.
//! A resumed copy keeps nothing else.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, UNIX_EPOCH};

use serde::Deserialize;
use zarr_grid::Coordinates;
use zarr_meta::Json;
use zarr_store::ByteRange;

use super::encoded::Route;
use super::plan::Planned;
use super::versions::{MOST_OBJECTS, Versions, digest};
use crate::coordination::Coordination;
use crate::document::{UNFINISHED_COPY, Update, V3};
use crate::driver::{Io, Tasks};
use crate::tools::contents::{contents, size_in};
use crate::{Error, Location, Result};

/// The field of the marker that has an [`Entry`] for the path of each array that is begun.
pub(super) const PROGRESS: &str = "progress";
/// The least time between two checkpoints.
const INTERVAL: Duration = Duration::from_secs(1);
/// After a checkpoint, the copy goes on for this many times as long as that took.
const SPACING: u32 = 20;

/// What is stored of one array.
#[derive(Deserialize)]
pub(super) struct Entry {
    /// See [`Journal::source_of`].
    pub source: u64,
    pub read: Vec<String>,
    /// The [`stamp`] of each object, by its name.
    pub stored: BTreeMap<String, u64>,
}

pub(super) struct Journal<'a> {
    nodes: &'a [Planned<'a>],
    versions: &'a Versions,
    book: Mutex<Book>,
}

#[derive(Default)]
struct Book {
    /// The objects since the last checkpoint, each with the number of its node.
    new: Vec<(usize, Coordinates)>,
    /// By the number of the node.
    stored: BTreeMap<usize, BTreeMap<String, u64>>,
    count: usize,
    due: Option<Instant>,
    is_saving: bool,
}

/// The stamp of an object that holds only the fill value, and so is not stored.
pub(super) const ABSENT: u64 = 0;
/// In a bucket, more than that is not worth a request.
const PRESENT: u64 = 1;

/// For an object that is there, what shows whether it has been touched since.
pub(super) fn stamp(location: &Location, name: &str) -> Result<u64> {
    if location.is_remote() {
        return Ok(PRESENT);
    }
    let file = location.store().get(&location.key(name), ByteRange::NONE, None)?;
    Ok(file.map_or(ABSENT, |file| {
        let time = file.stored_by.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        digest(format!("{} {}", file.size, time.unwrap_or_default().as_nanos()))
    }))
}

/// Syncs `objects` of a node, and returns the name and the stamp of each.
async fn seal(
    io: Io<'_>,
    node: &Planned<'_>,
    objects: &[Coordinates],
) -> Result<Vec<(String, u64)>> {
    let Some(target) = &node.target else { return Ok(Vec::new()) };
    let location = target.location();
    // Only values can turn out to need no object.
    let may_be_absent = node.route() == Some(Route::Values);
    let listed = match may_be_absent && location.is_remote() {
        true => contents(io, target).await?.chunks,
        false => None,
    };
    let stamped = |object: &Coordinates| {
        let name = target.metadata().key_encoding.key(object);
        let is_absent = listed.as_ref().is_some_and(|all| size_in(all, object).is_none());
        let stamp = if is_absent { ABSENT } else { stamp(location, &name)? };
        Ok((may_be_absent || stamp != ABSENT).then_some((name, stamp)))
    };
    io.sync(location, objects.iter().map(|at| target.state.key(at))).await?;
    io.compute(u64::MAX, |_| objects.iter().map(stamped).filter_map(Result::transpose).collect())
        .await
}

impl<'a> Journal<'a> {
    pub fn new(nodes: &'a [Planned<'a>], versions: &'a Versions) -> Self {
        Self { nodes, versions, book: Mutex::default() }
    }

    fn book(&self) -> MutexGuard<'_, Book> {
        self.book.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The names of the objects that were read of a node's source, and a digest of their versions
    /// and of the source's listing.
    pub fn source_of(&self, node: &Planned) -> Option<(Vec<String>, u64)> {
        let read = self.versions.read_of(node.source.array()?)?;
        let listed = node.stored.iter().flatten().flat_map(|(chunk, _)| chunk.iter().copied());
        let numbers = read.iter().map(|(_, version)| *version).chain(listed);
        let state = digest(Vec::from_iter(numbers.flat_map(u64::to_le_bytes)));
        Some((read.into_iter().map(|(name, _)| name).collect(), state))
    }

    /// Adds objects, by name and stamp, that are safe to record.
    pub fn keep(&self, node: usize, stored: Vec<(String, u64)>) {
        let mut book = self.book();
        book.count += stored.len();
        book.stored.entry(node).or_default().extend(stored);
    }

    /// Says that `objects` of a node are as they will stay. It makes a checkpoint if one is due.
    pub async fn note(
        &self,
        io: Io<'_>,
        node: usize,
        objects: impl IntoIterator<Item = Coordinates>,
    ) -> Result<()> {
        let start = io.now();
        {
            let mut book = self.book();
            let room = MOST_OBJECTS.saturating_sub(book.count + book.new.len());
            book.new.extend(objects.into_iter().take(room).map(|object| (node, object)));
            if book.is_saving || start < *book.due.get_or_insert(start + INTERVAL) {
                return Ok(());
            }
            book.is_saving = true;
        }
        Box::pin(self.checkpoint(io)).await?;
        let mut book = self.book();
        book.due = Some(io.now() + INTERVAL.max(io.since(start) * SPACING));
        book.is_saving = false;
        Ok(())
    }

    /// Records the new objects, once a power cut can no longer empty them.
    pub async fn checkpoint(&self, io: Io<'_>) -> Result<()> {
        let root = &self.nodes[0].location;
        let new = std::mem::take(&mut self.book().new);
        if new.is_empty()
            || !Coordination::of(root).shows_unfinished_work()
            || self.versions.is_full()
        {
            return Ok(());
        }
        let mut by_node = BTreeMap::<usize, Vec<Coordinates>>::new();
        new.into_iter().for_each(|(node, object)| by_node.entry(node).or_default().push(object));
        let new = Vec::from_iter(by_node);
        let seal = |io, nth: usize| seal(io, &self.nodes[new[nth].0], &new[nth].1);
        for ((node, _), stored) in
            new.iter().zip(io.map(Tasks::of_requests(new.len()), seal).await?)
        {
            self.keep(*node, stored);
        }
        match self.write(io).await {
            // The last checkpoint stays true.
            Err(Error::Store(zarr_store::Error::TooLarge { .. })) => Ok(()),
            written => written,
        }
    }

    /// Replaces all that the marker says.
    pub async fn write(&self, io: Io<'_>) -> Result<()> {
        let entry = |(&number, stored): (&usize, &BTreeMap<String, u64>)| {
            let node = &self.nodes[number];
            let (read, source) = self.source_of(node)?;
            let stored = Json::object(stored.iter().map(|(name, &stamp)| (&**name, stamp.into())));
            let fields = [("source", source.into()), ("read", read.into()), ("stored", stored)];
            Some((node.source.path.clone(), Json::object(fields)))
        };
        let root = &self.nodes[0];
        let mut intent = root.intent.clone();
        if let Some(fields) = intent.as_object_mut() {
            fields
                .insert(PROGRESS.into(), Json::object(self.book().stored.iter().filter_map(entry)));
        }
        let replace = |marker: Option<Json>| {
            Ok(marker.and_then(|mut marker| {
                *marker.get_mut(UNFINISHED_COPY)? = intent.clone();
                Some(marker)
            }))
        };
        Update::of(&root.location, V3).apply(io, replace).await.map(drop)
    }
}
