//! Copies one node: its marker, its chunks, its files and at last its documents.

use zarr_array::raw::names::{DOCUMENTS, V2_CONSOLIDATED, V3};
use zarr_array::raw::{self, MEMORY_OF_AN_UPLOAD};
use zarr_array::store::{ByteRange, Version};
use zarr_array::{Monitor, Options, Parallel, Result};

use super::ArrayCopy;
use super::encoded::{Route, copy_object};
use super::journal::Journal;
use super::prepare::{Consolidation, Planned};
use crate::contents::{Stored, all_keys};
use crate::{size_of, unreadable};

/// So much of a file comes with the first request. Most have no more.
pub(super) const START_OF_A_FILE: u64 = 256 << 10;

/// What all nodes of one copy share.
#[derive(Clone, Copy)]
pub(super) struct Copying<'a> {
    /// Those of the destination.
    pub options: &'a Options,
    pub tasks: Parallel,
    pub journal: &'a Journal<'a>,
    pub progress: &'a Monitor,
    /// In a resumed copy: the objects that stay, for each node.
    pub kept: Option<&'a [Vec<Stored>]>,
}

impl Planned<'_> {
    pub fn mark(&self) -> Result<()> {
        raw::mark(&self.location, &self.documents, self.intent.clone())
    }

    /// `None` unless this is an array that opens.
    pub fn route(&self) -> Option<Route> {
        self.values.as_ref().map(|(_, route)| *route)
    }
}

impl Copying<'_> {
    /// The memory for what is moved without being decoded.
    pub fn memory_for_bytes(self) -> u64 {
        self.options.memory / 8
    }

    pub fn tasks_for_bytes(self) -> Parallel {
        self.tasks.within(self.memory_for_bytes())
    }

    /// Marks the node, unless it is marked already, and stores all but its documents.
    pub fn fill(self, node: &Planned) -> Result<()> {
        if !node.source.path.is_empty() && self.kept.is_none() {
            node.mark()?;
        }
        self.copy_chunks(node)?;
        self.copy_files(node)
    }

    fn copy_chunks(self, node: &Planned) -> Result<()> {
        let (Some(source), Some(target), Some((values, route))) =
            (node.source.array(), &node.target, &node.values)
        else {
            return Ok(());
        };
        let copy = ArrayCopy {
            source,
            target,
            values,
            stored: node.stored.as_deref(),
            done: self.kept.map_or(&[], |kept| &kept[node.number]),
            node: Some(node.number),
            copying: self,
            worth: size_of(source),
        };
        match route {
            Route::Same => copy.copy_objects(),
            Route::Moved => copy.move_objects(),
            Route::Regroup => copy.regroup(),
            Route::Values => copy.copy_values(),
        }
    }

    /// Hidden documents go last, so that they announce no chunk that is not there yet.
    fn copy_files(self, node: &Planned) -> Result<()> {
        let (documents, files): (Vec<_>, Vec<_>) =
            node.files.iter().partition(|name| DOCUMENTS.contains(&name.as_str()));
        let tasks = self.tasks_for_bytes();
        let copy_if_small = |name: &&String| copy_file(node, name, START_OF_A_FILE);
        let are_copied = tasks.map(&files, |_| START_OF_A_FILE, copy_if_small)?;
        let large = files.iter().zip(are_copied).filter(|(_, is_copied)| !is_copied);
        tasks.map(large, |_| MEMORY_OF_AN_UPLOAD, |(name, _)| copy_file(node, name, u64::MAX))?;
        documents.into_iter().try_for_each(|name| copy_file(node, name, u64::MAX).map(drop))
    }

    pub fn finish(self, node: &Planned) -> Result<()> {
        self.sync(node)?;
        raw::finish(&node.location, &node.documents)?;
        match node.consolidation {
            Consolidation::Renewed => {
                let listed = node.source.consolidated_paths().unwrap_or_default();
                raw::consolidate(&node.location, node.documents.zarr_format(), listed)
            }
            Consolidation::AsItIs if node.documents.name != V3 => {
                copy_file(node, V2_CONSOLIDATED, u64::MAX).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Syncs what the node's documents will announce, as far as no checkpoint has.
    fn sync(self, node: &Planned) -> Result<()> {
        let location = &node.location;
        if !location.needs_sync() {
            return Ok(());
        }
        let mut names = match node.target {
            Some(_) => Vec::from_iter(all_keys(location)?.into_iter().flatten().map(|it| it.0)),
            None => node.files.clone(),
        };
        self.journal.keep_unsynced(node.number, &mut names);
        raw::sync(location, names.iter().map(|name| location.key(name)))
    }
}

/// False if the file is longer than `most`, and so is left for later.
fn copy_file(node: &Planned, name: &str, most: u64) -> Result<bool> {
    let source = &node.source.location;
    let key = source.key(name);
    let start = raw::get(source, &key, ByteRange::Span(0..START_OF_A_FILE), None)?;
    let mut start = start.ok_or_else(|| unreadable(&key))?;
    if start.size > most {
        return Ok(false);
    }
    if (start.bytes.len() as u64) < start.size
        && !start.version.as_ref().is_some_and(Version::is_strong)
    {
        let whole = raw::get(source, &key, ByteRange::ALL, start.version.as_ref())?;
        start = whole.ok_or_else(|| unreadable(&key))?;
    }
    copy_object((source, &key), &start, (&node.location, &node.location.key(name)))?;
    Ok(true)
}
