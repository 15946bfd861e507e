//! Copies an array or a hierarchy, with a new layout if one is wanted.
//!
//! Until a node is whole, its `zarr.json` is a marker with a field that no reader understands, so
//! every reader refuses it.

mod encoded;
mod journal;
mod lossy;
mod node;
mod plan;
mod prepare;
mod regroup;
mod resume;
mod values;
mod versions;

use std::collections::{BTreeMap, HashSet};

use zarr_array::grid::{Bounds, Coordinates};
use zarr_array::meta::OddPart;
use zarr_array::raw::{self, names};
use zarr_array::{Array, Error, IntoLocation, Location, Monitor, Parallel, Result};

use zarr_view::View;

use self::journal::Journal;
use self::node::Copying;
pub use self::plan::{CopyOptions, CopyPlan};
use self::prepare::{Planned, prepare};
use crate::contents::Stored;
use crate::members::{expect_arrays, sound};
use crate::{occupied, share_out, stored_boxes, with_progress};

/// Runs a [`CopyPlan`] with no edits, and returns its warnings.
///
/// # Errors
///
/// Those of [`CopyPlan::new`] and [`CopyPlan::run`].
pub fn copy(
    source: impl IntoLocation,
    destination: impl IntoLocation,
    options: &CopyOptions,
) -> Result<Vec<String>> {
    CopyPlan::new(source, destination, options)?.run()
}

impl CopyPlan {
    /// Makes the copy, and returns warnings for the user, such as which arrays have kept their
    /// layout because they do not open. Chunks that are absent stay so, and ones whose encoding stays
    /// are not decoded, unless the fill value changes.
    ///
    /// # Errors
    ///
    /// Before anything is written: [`Error::CannotCopy`] or [`Error::Odd`] if a node would lose
    /// something, [`Error::TooLittleMemory`], and [`Error::Occupied`] or [`Error::UnfinishedCopy`] if
    /// what is at the destination can be neither overwritten nor resumed.
    ///
    /// Later, leaving a copy that can be resumed: [`Error::Chunk`] for damage in the source, and
    /// `CannotCopy` if an inherited filter would change a value.
    pub fn run(mut self) -> Result<Vec<String>> {
        let members = std::mem::take(&mut self.members).into_iter().map(sound);
        self.members = members.collect::<Result<_>>()?;
        let mut warnings = std::mem::take(&mut self.warnings);
        let nodes = &prepare(&self, &mut warnings)?;
        let journal = &Journal::new(nodes, &self.versions);
        let outcome = with_progress(|progress| self.copy_all(nodes, journal, progress));
        if outcome.as_ref().is_err_and(|error| !matches!(error, Error::Cancelled)) {
            // If this fails too, a resumed copy only has more to do.
            let _ = journal.checkpoint();
        }
        outcome?;
        warnings.extend(raw::update_groups_above(&nodes[0].location, &nodes[0].documents)?);
        Ok(warnings)
    }

    fn tasks(&self) -> Parallel {
        Parallel::on(&[&self.destination, &self.source])
    }

    fn copy_all(&self, nodes: &[Planned], journal: &Journal, progress: &Monitor) -> Result<()> {
        expect_arrays(progress, &self.members);
        let tasks = self.tasks();
        let earlier = if self.options.resume { resume::unfinished(&nodes[0])? } else { None };
        let kept = match earlier {
            Some(intent) => Some(resume::take_up(tasks, nodes, &intent, journal)?),
            None => begin(nodes, self.options.overwrite).map(|()| None)?,
        };
        let options = self.destination.options();
        let copying = Copying { options, tasks, journal, progress, kept: kept.as_deref() };
        // A group is marked before its members, and finished after them.
        let mut levels = BTreeMap::<usize, Vec<&Planned>>::new();
        for group in nodes.iter().filter(|node| node.source.is_group()) {
            levels.entry(group.source.path.split_terminator('/').count()).or_default().push(group);
        }
        for groups in levels.values() {
            tasks.for_each(groups, |_| 0, |group| copying.fill(group))?;
        }
        let arrays = nodes.iter().filter(|node| !node.source.is_group());
        let copy = |array| copying.fill(array).and_then(|()| copying.finish(array));
        copying.tasks_for_bytes().for_each(arrays, |array| array.most_in_memory, copy)?;
        for groups in levels.values().rev() {
            tasks.for_each(groups, |_| 0, |group| copying.finish(group))?;
        }
        Ok(())
    }
}

/// Claims the root of the copy.
fn begin(nodes: &[Planned], overwrite: bool) -> Result<()> {
    let root = &nodes[0];
    let files = nodes.iter().flat_map(|node| node.files.iter().map(|name| node.location.key(name)));
    let files: HashSet<String> = files.collect();
    // Nodes below a folder that is no node would become members of the copy.
    let is_in_the_way = |key: &str| match files.contains(key) {
        true => !overwrite,
        false => names::DOCUMENTS.iter().any(|name| key.ends_with(name)),
    };
    raw::make_room(&root.location, &root.documents, overwrite, &is_in_the_way)?;
    root.mark()
}

fn cannot_copy(location: &Location, problem: impl ToString) -> Error {
    Error::CannotCopy { location: location.to_string(), problem: problem.to_string() }
}

/// Whether a chunk that is absent in `source` reads the same, bit for bit and to every reader, if it
/// is absent in `target`.
fn keeps_absent(source: &Array, target: &Array) -> bool {
    let from = source.metadata();
    let to = target.metadata();
    from.fill_element() == to.fill_element()
        && from.oddity(OddPart::FillValue) == to.oddity(OddPart::FillValue)
        && (to.fill_value.is_some() || from.fill_value.is_none())
}

/// The copy of one array's chunks.
#[derive(Clone, Copy)]
struct ArrayCopy<'a> {
    source: &'a Array,
    target: &'a Array,
    /// What the target holds: the source, or a selection of it.
    values: &'a View,
    /// The source's objects. `None` if its store cannot list.
    stored: Option<&'a [Stored]>,
    /// The objects that stay as an interrupted copy has left them, which may be absent.
    done: &'a [Stored],
    /// The number of the node, unless the target is a scratch copy.
    node: Option<usize>,
    copying: Copying<'a>,
    /// Its share of the progress.
    worth: u64,
}

impl ArrayCopy<'_> {
    /// Boxes of the target outside which it needs no chunk. `None` if it may need all.
    fn occupied(self) -> Result<Option<Vec<Bounds>>> {
        let Self { source, values, stored, .. } = self;
        Ok(match stored {
            _ if !keeps_absent(source, self.target) => None,
            _ if source.location().computed().is_some() => Some(stored_boxes(values)?),
            Some(stored)
                if values.as_stored().is_some() || !source.location().options().require_chunks =>
            {
                Some(
                    values
                        .occupied(|array, wanted| occupied::boxes_within(array, stored, wanted))?,
                )
            }
            _ => None,
        })
    }

    /// Lets a resumed copy keep these objects of the target.
    fn note_stored(self, objects: impl IntoIterator<Item = Coordinates>) -> Result<()> {
        self.node.map_or(Ok(()), |node| self.copying.journal.note(node, objects))
    }

    /// `task`, which also counts as one of `count` equal parts of the progress.
    fn counted<I>(self, count: u64, task: impl Fn(I) -> Result<()>) -> impl Fn(I) -> Result<()> {
        let progress = self.copying.progress;
        let share = share_out(progress, self.worth, count);
        move |item| task(item).map(|()| progress.advance(share))
    }
}
