//! Takes an unfinished copy up again, with only those objects that a fresh one would store too.

use std::collections::BTreeMap;

use zarr_array::meta::Json;
use zarr_array::raw::names::{V2_CONSOLIDATED, V3};
use zarr_array::store::ByteRange;
use zarr_array::{Error, Parallel, Result, raw};

use super::journal::{ABSENT, Entry, Journal, PROGRESS, stamp};
use super::prepare::{PLAN, Planned};
use crate::contents::{Stored, chunk_at, contents, size_in};

/// What the marker of an unfinished copy at `root` holds. One of something else is an error.
pub(super) fn unfinished(root: &Planned<'_>) -> Result<Option<Json>> {
    let Some(intent) = raw::intent(&root.location)? else { return Ok(None) };
    let agrees = |field| intent.get(field) == root.intent.get(field);
    let has_plan = intent.get(PLAN).is_some();
    let problem = if !agrees("source") || !agrees("metadata") || (has_plan && !agrees(PLAN)) {
        "has another source or layout or other options, or the source's nodes, attributes or \
         files have changed since"
    } else if !has_plan && may_hold_strays(root)? {
        "does not say which nodes and files its source had"
    } else {
        return Ok(Some(intent));
    };
    Err(Error::Occupied {
        location: root.location.to_string(),
        problem: format!("the unfinished copy there {problem}; overwrite it"),
    })
}

/// Whether there may be anything that this copy would not replace.
fn may_hold_strays(root: &Planned<'_>) -> Result<bool> {
    let Some(target) = &root.target else { return Ok(true) };
    let is_replaced = |name: &String| name == V3 || root.files.contains(name);
    Ok(!contents(target)?.others.iter().all(is_replaced))
}

/// Marks every node as unfinished, and deletes the objects that `intent` does not vouch for.
/// Returns the others, for each node.
pub(super) fn take_up(
    tasks: Parallel,
    nodes: &[Planned<'_>],
    intent: &Json,
    journal: &Journal<'_>,
) -> Result<Vec<Vec<Stored>>> {
    let sorted = tasks.map(nodes, |_| 0, |node| sort_objects(tasks, node, intent, journal))?;
    // Each step is stored before the next, so that this too can be interrupted.
    journal.write()?;
    for is_group in [true, false] {
        let some = nodes.iter().filter(|node| node.source.is_group() == is_group);
        tasks.for_each(some, |_| 0, hide)?;
    }
    let (kept, stale): (Vec<_>, Vec<_>) = sorted.into_iter().unzip();
    let stale = stale.concat();
    let root = &nodes[0].location;
    tasks.for_each(&stale, |_| 0, |key| raw::delete(root, key))?;
    raw::sync(root, stale)?;
    Ok(kept)
}

/// The objects of a node's copy that stay, and the keys of the others.
fn sort_objects(
    tasks: Parallel,
    node: &Planned<'_>,
    intent: &Json,
    journal: &Journal<'_>,
) -> Result<(Vec<Stored>, Vec<String>)> {
    let Some(target) = &node.target else { return Ok(Default::default()) };
    let recorded = recorded_objects(tasks, node, intent, journal)?;
    let listed = contents(target)?.chunks.unwrap_or_default();
    let (mut kept, mut stored) = (Vec::new(), Vec::new());
    for (name, then) in recorded {
        let Some(chunk) = chunk_at(target, &name) else { continue };
        let size = size_in(&listed, &chunk);
        if then == size.map_or(Ok(ABSENT), |_| stamp(&node.location, &name))? {
            kept.push((chunk, size.unwrap_or(0)));
            stored.push((name, then));
        }
    }
    kept.sort_unstable();
    journal.keep(node.number, stored);
    let stale = listed.iter().filter(|(chunk, _)| size_in(&kept, chunk).is_none());
    let stale = stale.map(|(chunk, _)| raw::object_key(target, chunk)).collect();
    Ok((kept, stale))
}

/// There are none if the node's source has changed, or may have.
fn recorded_objects(
    tasks: Parallel,
    node: &Planned<'_>,
    intent: &Json,
    journal: &Journal<'_>,
) -> Result<BTreeMap<String, u64>> {
    let entry = intent.get(PROGRESS).and_then(|all| all.get(&node.source.path));
    let entry = entry.and_then(|entry| entry.deserialize::<Entry>().ok());
    let Some((source, mut entry)) = node.source.array().zip(entry) else {
        return Ok(BTreeMap::new());
    };
    entry.read.retain(|name| chunk_at(source, name).is_some());
    let location = source.location();
    // The source's store notes the versions.
    let look = |name| raw::get(location, &location.key(name), ByteRange::NONE, None).map(drop);
    tasks.for_each(entry.read.iter().map(String::as_str), |_| 0, look)?;
    let is_unchanged = journal.source_of(node).is_some_and(|(_, now)| now == entry.source);
    Ok(if is_unchanged { entry.stored } else { BTreeMap::new() })
}

/// Makes every reader refuse a node that the last run may have finished.
fn hide(node: &Planned<'_>) -> Result<()> {
    let location = &node.location;
    if !node.source.path.is_empty() {
        node.mark()?;
    }
    // A reader of v2 alone does not see the marker.
    if node.documents.name != V3 {
        for name in [V2_CONSOLIDATED, node.documents.name] {
            raw::delete(location, &location.key(name))?;
            raw::sync(location, [location.key(name)])?;
        }
    }
    Ok(())
}
