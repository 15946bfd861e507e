//! Compares two arrays or hierarchies.

mod bytes;
mod metadata;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use zarr_array::raw::names::LEASE;
use zarr_array::raw::{self, Member, members};
use zarr_array::store::{self, join};
use zarr_array::{IntoLocation, Location, Monitor, Parallel, Result};

use self::bytes::diff_keys;
use crate::contents::all_keys;
use crate::extras::{Extra, ExtraKind, has_hidden_array, inventory};
use crate::members::{expect_arrays, live_members, sound};
use crate::{size_of, with_progress};

/// One way in which the two sides differ.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The path of the node, or the key, relative to the roots.
    pub path: String,
    /// What differs, with the first side named first.
    pub description: String,
}

impl std::fmt::Display for Difference {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "/{}: {}", self.path, self.description)
    }
}

fn only_in(is_first: bool) -> String {
    format!("only in the {}", if is_first { "first" } else { "second" })
}

/// The memory for what is held of one side.
fn memory_of_a_side(first: &Location) -> u64 {
    first.options().memory / 4
}

fn tasks(roots: [&Location; 2]) -> Parallel {
    Parallel::on(&roots).within(memory_of_a_side(roots[0]))
}

/// Does `work` for the two sides at once. Both run to their end, so that the same error is told each time.
fn both<S: Send, T: Send>(
    roots: [&Location; 2],
    sides: [S; 2],
    work: impl Fn(S) -> Result<T> + Sync,
) -> Result<[T; 2]> {
    let outcomes = tasks(roots).map(sides, |_| 0, |side| Ok::<_, zarr_array::Error>(work(side)))?;
    let mut results = outcomes.into_iter().collect::<Result<Vec<_>>>()?.into_iter();
    Ok([(); 2].map(|()| results.next().expect("there is one for each side")))
}

/// Compares what two nodes mean: members, shapes, types, fill values, names, attributes, values and
/// the files beside them. Formats, grids and codecs may differ. All NaNs are equal. Arrays that do not
/// open are compared by their documents and bytes.
///
/// # Errors
///
/// [`NotFound`](zarr_array::Error::NotFound) if a side has no node, the error of a node whose
/// document is damaged, and [`Chunk`](zarr_array::Error::Chunk) for a chunk that is.
pub fn diff(first: impl IntoLocation, second: impl IntoLocation) -> Result<Vec<Difference>> {
    let first = &first.into_location()?;
    let second = &second.into_location()?;
    with_progress(|progress| diff_nodes([first, second], progress))
}

fn diff_nodes(roots: [&Location; 2], progress: &Monitor) -> Result<Vec<Difference>> {
    let [ours, theirs] = both(roots, roots, Side::find)?;
    expect_arrays(progress, ours.members.values());
    let mut differences = Vec::new();
    let mut pairs = Vec::new();
    for path in BTreeSet::from_iter(ours.members.keys().chain(theirs.members.keys())) {
        match (ours.members.get(path), theirs.members.get(path)) {
            (Some(a), Some(b)) => pairs.push([a, b]),
            (a, _) => differences
                .push(Difference { path: path.clone(), description: only_in(a.is_some()) }),
        }
    }
    let mut files = [BTreeSet::new(), BTreeSet::new()];
    let size = |[a, _]: &[&Member; 2]| a.array().map_or(0, size_of);
    let found = tasks(roots).map(pairs.clone(), size, |pair| diff_pair(pair, progress))?;
    for ([a, _], (descriptions, keys)) in pairs.into_iter().zip(found) {
        let difference = |description| Difference { path: a.path.clone(), description };
        differences.extend(descriptions.into_iter().map(difference));
        files.iter_mut().zip(keys).for_each(|(all, more)| all.extend(more));
    }
    // What a web server holds beside the nodes cannot be known.
    if ours.can_list && theirs.can_list {
        differences.extend(diff_keys(roots, files.each_ref(), None)?);
    }
    differences.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(differences)
}

struct Side {
    members: BTreeMap<String, Member>,
    can_list: bool,
}

impl Side {
    fn find(root: &Location) -> Result<Self> {
        let mut members = BTreeMap::new();
        for member in live_members(root)? {
            members.insert(member.path.clone(), sound(member)?);
        }
        // No node has this name, so the answer is short.
        let can_list = raw::walk(root, &root.key(".zarray.none"))?.is_some();
        Ok(Self { members, can_list })
    }
}

/// How two nodes at one path differ, and the keys of each that are still to be compared as bytes.
fn diff_pair([a, b]: [&Member; 2], progress: &Monitor) -> Result<(Vec<String>, [Vec<String>; 2])> {
    let mut descriptions = metadata::differences(a, b);
    let [ours, theirs] = both([&a.location, &b.location], [a, b], inventory)?;
    if let (Some(first), Some(second)) = (a.array(), b.array())
        && first.shape() == second.shape()
        && first.data_type() == second.data_type()
    {
        let stored = [ours.chunks.as_deref(), theirs.chunks.as_deref()];
        descriptions.extend(values::difference([first, second], stored, progress)?);
    }
    Ok((descriptions, [files(a, &ours.extras), files(b, &theirs.extras)]))
}

fn files(member: &Member, extras: &[Extra]) -> Vec<String> {
    let is_hidden = has_hidden_array(extras);
    let is_compared = |extra: &&Extra| match extra.kind {
        ExtraKind::File => true,
        ExtraKind::Misnamed => !is_hidden,
        ExtraKind::HiddenDocument | ExtraKind::Outside => false,
    };
    extras.iter().filter(is_compared).map(|extra| join(&member.path, &extra.name)).collect()
}

/// Compares the keys under two locations, and their bytes. Leases are left out.
///
/// # Errors
///
/// [`NotFound`](zarr_array::Error::NotFound) if a side has no node, and
/// [`Unlistable`](store::Error::Unlistable) if its store cannot list.
pub fn diff_bytes(first: impl IntoLocation, second: impl IntoLocation) -> Result<Vec<Difference>> {
    let first = &first.into_location()?;
    let second = &second.into_location()?;
    let roots = [first, second];
    let [(ours, size), (theirs, _)] = both(roots, roots, keys_of_node)?;
    with_progress(|progress| {
        progress.expect(size);
        diff_keys(roots, [&ours, &theirs], Some(progress))
    })
}

/// The keys below a node, and the bytes that they hold.
fn keys_of_node(root: &Location) -> Result<(BTreeSet<String>, u64)> {
    // Two paths that are mistyped must not come out equal.
    if !raw::has_document(root)? {
        members(root)?;
    }
    let mut keys = all_keys(root)?.ok_or(store::Error::Unlistable)?;
    keys.retain(|(name, _)| name.rsplit('/').next() != Some(LEASE));
    let total = keys.iter().map(|(_, size)| *size).fold(0, u64::saturating_add);
    Ok((keys.into_iter().map(|(name, _)| name).collect(), total))
}
