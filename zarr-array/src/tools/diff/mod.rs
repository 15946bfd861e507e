//! Compares two arrays or hierarchies.

mod bytes;
mod metadata;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use zarr_store::join;

use self::bytes::diff_keys;
use super::contents::{if_listable, relative};
use super::extras::{Extra, ExtraKind, has_hidden_array};
use super::members::{Member, find_members, live_members};
use super::{expect_arrays, size_of};
use crate::document::Documents;
use crate::driver::{self, Io, Tasks, batches};
use crate::lease::LEASE;
use crate::{Location, Node, Result};

/// One way in which the two sides differ.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The path of the node, or the key, relative to the roots.
    pub path: String,
    /// What differs, with the first side named first.
    pub description: String,
}

fn only_in(is_first: bool) -> String {
    format!("only in the {}", if is_first { "first" } else { "second" })
}

/// Compares what two nodes mean: members, shapes, types, fill values, names, attributes, values and
/// the files beside them. Formats, grids and codecs may differ. All NaNs are equal. Arrays that do not
/// open are compared by their documents and bytes.
pub fn diff(first: &Node, second: &Node) -> Result<Vec<Difference>> {
    diff_at(first.location(), second.location())
}

/// As [`diff`], for nodes that need not open.
pub fn diff_at(first: &Location, second: &Location) -> Result<Vec<Difference>> {
    driver::run_with(&[first, second], async |io| diff_nodes(io, first, second).await)
}

async fn diff_nodes(io: Io<'_>, first: &Location, second: &Location) -> Result<Vec<Difference>> {
    let (ours, theirs) = io.join(Side::find(io, first), || Side::find(io, second)).await?;
    expect_arrays(io, ours.members.values());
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
    for batch in batches(pairs, values::MEMORY, |[a, _]| a.array().map_or(0, size_of)) {
        for found in
            io.map(Tasks::of_requests(batch.len()), |io, nth| diff_pair(io, batch[nth])).await?
        {
            differences.extend(found.differences);
            files.iter_mut().zip(found.files).for_each(|(all, more)| all.extend(more));
        }
    }
    // What a web server holds beside the nodes cannot be known.
    if ours.can_list && theirs.can_list {
        differences.extend(diff_keys(io, [first, second], files.each_ref(), false).await?);
    }
    differences.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(differences)
}

struct Side {
    members: BTreeMap<String, Member>,
    can_list: bool,
}

impl Side {
    async fn find(io: Io<'_>, root: &Location) -> Result<Self> {
        let mut members = BTreeMap::new();
        for member in live_members(io, root).await? {
            members.insert(member.path.clone(), member.into_sound()?);
        }
        // No node has this name, so the answer is short.
        let can_list = if_listable(io.list(root, &root.key(".zarray.none")).await)?.is_some();
        Ok(Self { members, can_list })
    }
}

/// What is known of two nodes at one path.
struct Compared {
    differences: Vec<Difference>,
    /// The keys of each side that are still to be compared as bytes.
    files: [Vec<String>; 2],
}

async fn diff_pair(io: Io<'_>, [a, b]: [&Member; 2]) -> Result<Compared> {
    let mut descriptions = metadata::differences(a, b);
    let (ours, theirs) = io.join(a.inventory(io), || b.inventory(io)).await?;
    if let (Some(first), Some(second)) = (a.array(), b.array())
        && first.shape() == second.shape()
        && first.data_type() == second.data_type()
    {
        let stored = [ours.chunks.as_deref(), theirs.chunks.as_deref()];
        descriptions.extend(values::difference(io, [first, second], stored).await?);
    }
    let differences = descriptions
        .into_iter()
        .map(|description| Difference { path: a.path.clone(), description });
    Ok(Compared {
        differences: differences.collect(),
        files: [files(a, &ours.extras), files(b, &theirs.extras)],
    })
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
pub fn diff_bytes(first: &Location, second: &Location) -> Result<Vec<Difference>> {
    driver::run_with(&[first, second], async |io| {
        let ((ours, size), (theirs, _)) =
            io.join(all_keys(io, first), || all_keys(io, second)).await?;
        io.expect(size);
        diff_keys(io, [first, second], [&ours, &theirs], true).await
    })
}

/// The keys below a node, and the bytes that they hold.
async fn all_keys(io: Io<'_>, root: &Location) -> Result<(BTreeSet<String>, u64)> {
    if Documents::fetch_main(io, root).await?.is_none() {
        find_members(io, root).await?;
    }
    let mut keys = BTreeSet::new();
    let mut total = 0_u64;
    let add = |key: String, size| {
        if key.rsplit('/').next() != Some(LEASE) {
            keys.insert(relative(root, &key).to_owned());
            total = total.saturating_add(size);
        }
        Ok(())
    };
    io.walk_all(root, root.path(), add).await?;
    Ok((keys, total))
}
