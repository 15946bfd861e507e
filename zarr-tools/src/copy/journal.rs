//! Records in the root's marker which objects are stored, and from which state of the source.
//! A resumed copy keeps nothing else.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, UNIX_EPOCH};

use serde::Deserialize;
use zarr_array::grid::Coordinates;
use zarr_array::meta::Json;
use zarr_array::store::ByteRange;
use zarr_array::{Error, Location, Parallel, Result, raw};

use super::encoded::Route;
use super::prepare::Planned;
use super::versions::{MOST_OBJECTS, Versions, digest};
use crate::contents::{contents, size_in};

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
    let file = raw::get(location, &location.key(name), ByteRange::NONE, None)?;
    Ok(file.map_or(ABSENT, |file| {
        let time = file.stored_by.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        digest(format!("{} {}", file.size, time.unwrap_or_default().as_nanos()))
    }))
}

/// Syncs `objects` of a node, and returns the name and the stamp of each.
fn seal(node: &Planned<'_>, objects: &[Coordinates]) -> Result<Vec<(String, u64)>> {
    let Some(target) = &node.target else { return Ok(Vec::new()) };
    let location = target.location();
    // Only values can turn out to need no object.
    let may_be_absent = node.route() == Some(Route::Values);
    let listed = match may_be_absent && location.is_remote() {
        true => contents(target)?.chunks,
        false => None,
    };
    let stamped = |object: &Coordinates| {
        let name = target.metadata().key_encoding.key(object);
        let is_absent = listed.as_ref().is_some_and(|all| size_in(all, object).is_none());
        let stamp = if is_absent { ABSENT } else { stamp(location, &name)? };
        Ok((may_be_absent || stamp != ABSENT).then_some((name, stamp)))
    };
    raw::sync(location, objects.iter().map(|at| raw::object_key(target, at)))?;
    objects.iter().map(stamped).filter_map(Result::transpose).collect()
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
        // The versions of a view's chunks are not noted.
        let array = node.source.array().filter(|array| array.location().computed().is_none())?;
        let read = self.versions.read_of(array)?;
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

    /// Takes the objects that a checkpoint has synced out of the `names` of a node.
    pub fn keep_unsynced(&self, node: usize, names: &mut Vec<String>) {
        if let Some(synced) = self.book().stored.get(&node) {
            names.retain(|name| !synced.contains_key(name));
        }
    }

    /// Says that `objects` of a node are as they will stay. It makes a checkpoint if one is due.
    pub fn note(&self, node: usize, objects: impl IntoIterator<Item = Coordinates>) -> Result<()> {
        let start = Instant::now();
        {
            let mut book = self.book();
            let room = MOST_OBJECTS.saturating_sub(book.count + book.new.len());
            book.new.extend(objects.into_iter().take(room).map(|object| (node, object)));
            if book.is_saving || start < *book.due.get_or_insert(start + INTERVAL) {
                return Ok(());
            }
            book.is_saving = true;
        }
        self.checkpoint()?;
        let mut book = self.book();
        book.due = Some(Instant::now() + INTERVAL.max(start.elapsed() * SPACING));
        book.is_saving = false;
        Ok(())
    }

    /// Records the new objects, once a power cut can no longer empty them.
    pub fn checkpoint(&self) -> Result<()> {
        let root = &self.nodes[0].location;
        let new = std::mem::take(&mut self.book().new);
        if new.is_empty() || root.store().capabilities().is_transaction || self.versions.is_full() {
            return Ok(());
        }
        let mut by_node = BTreeMap::<usize, Vec<Coordinates>>::new();
        new.into_iter().for_each(|(node, object)| by_node.entry(node).or_default().push(object));
        let seal = |(node, objects): (usize, Vec<_>)| {
            seal(&self.nodes[node], &objects).map(|stored| self.keep(node, stored))
        };
        Parallel::on(&[root]).for_each(by_node, |_| 0, seal)?;
        match self.write() {
            // The last checkpoint stays true.
            Err(Error::Store(zarr_array::store::Error::TooLarge { .. })) => Ok(()),
            written => written,
        }
    }

    /// Replaces all that the marker says.
    pub fn write(&self) -> Result<()> {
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
        raw::replace_intent(&root.location, &intent)
    }
}
