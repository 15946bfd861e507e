//! Removes a node and its descendants, and nothing else.

use std::collections::{BTreeMap, BTreeSet};

use zarr_meta::GroupMetadata;
use zarr_store::Condition;

use crate::document::{self, Documents, V3};
use crate::driver::{Io, Tasks};
use crate::{Location, Result};

/// Whether `key`, relative to an array, has the form of a chunk's key in some encoding.
/// This does not ask the metadata, which may be what is damaged.
pub(crate) fn is_chunk_key(key: &str) -> bool {
    let mut names = key.split(['/', '.']).enumerate();
    names.all(|(at, name)| {
        (at == 0 && name == "c")
            || (!name.is_empty() && name.bytes().all(|byte| byte.is_ascii_digit()))
    })
}

fn split_name(key: &str) -> (&str, &str) {
    key.rsplit_once('/').unwrap_or(("", key))
}

/// The keys of one node.
#[derive(Default)]
struct Keys<'a> {
    documents: BTreeSet<&'a str>,
    /// Those that look like chunks.
    chunks: Vec<&'a str>,
}

/// The keys of each node, by its folder.
fn by_node(keys: &[String]) -> BTreeMap<&str, Keys<'_>> {
    let names = || keys.iter().map(|key| split_name(key));
    let is_main = |(_, name): &(&str, &str)| document::MAIN.contains(name);
    let mut nodes: BTreeMap<_, _> =
        names().filter(is_main).map(|(folder, _)| (folder, Keys::default())).collect();
    for (key, (folder, name)) in keys.iter().zip(names()) {
        let mut above =
            std::iter::successors(Some(folder), |&at| (!at.is_empty()).then(|| split_name(at).0));
        let Some(owner) = above.find(|folder| nodes.contains_key(folder)) else { continue };
        let node = nodes.entry(owner).or_default();
        if is_chunk_key(key[owner.len()..].trim_start_matches('/')) {
            node.chunks.push(key);
        } else if owner == folder && document::ALL.contains(&name) {
            node.documents.insert(name);
        }
    }
    nodes
}

/// Removes the documents and chunks under `location`. Other files stay.
pub(crate) async fn remove_node(io: Io<'_>, location: &Location) -> Result<()> {
    let mut keys = Vec::new();
    let add = |key, _| {
        keys.push(key);
        Ok(())
    };
    io.walk_all(location, location.path(), add).await?;
    let mut levels = BTreeMap::<usize, Vec<_>>::new();
    for (folder, keys) in by_node(&keys) {
        let depth = if folder.is_empty() { 0 } else { folder.split('/').count() };
        levels
            .entry(depth)
            .or_default()
            .push((location.join(&folder[location.path().len()..])?, keys));
    }
    for nodes in levels.values().rev() {
        let remove = |io, nth: usize| remove_one(io, &nodes[nth].0, &nodes[nth].1);
        io.for_each(Tasks::of_requests(nodes.len()), remove).await?;
    }
    io.tidy(location)
}

async fn remove_one(io: Io<'_>, node: &Location, keys: &Keys<'_>) -> Result<()> {
    let is_emptied = !keys.chunks.is_empty() && holds_chunks(io, node).await?;
    if is_emptied {
        // An array first becomes a group. After a crash it then announces no data, and can still
        // be removed.
        let mut marker = GroupMetadata::default();
        marker.attributes.insert(BEING_DELETED.to_owned(), true.into());
        document::put(io, node, V3, format!("{:#}", marker.to_json()), Condition::Always).await?;
        let tasks = Tasks::new(keys.chunks.len(), 32 << 10);
        io.for_each(tasks, |io, nth| io.delete(node, keys.chunks[nth], Condition::Always)).await?;
    }
    // A main document goes last.
    for name in document::ALL.iter().rev() {
        if keys.documents.contains(name) || (is_emptied && *name == V3) {
            io.delete(node, &node.key(name), Condition::Always).await?;
        }
    }
    Ok(())
}

const BEING_DELETED: &str = "being_deleted";

/// False for an ordinary group, in which a file named `1` is the user's own.
pub(crate) async fn holds_chunks(io: Io<'_>, node: &Location) -> Result<bool> {
    let Some(documents) = Documents::fetch_main(io, node).await? else { return Ok(false) };
    let (document, _) = documents.parse(node).unwrap_or_default();
    Ok(!documents.is_group(node).unwrap_or(false)
        || document.get(document::UNFINISHED_COPY).is_some()
        || document.get("attributes").is_some_and(|all| all.get(BEING_DELETED).is_some()))
}
