//! Removes a node and its descendants, and nothing else.

use std::collections::{BTreeMap, BTreeSet};

pub use zarr_meta::is_chunk_key;
use zarr_meta::{GroupMetadata, Json, ZarrFormat};
use zarr_store::Condition;

use crate::coordination::Coordination;
use crate::document::{self, Documents, Update, V2_ARRAY, V2_CONSOLIDATED, V2_GROUP, V3};
use crate::driver::{Io, Tasks};
use crate::lease::{GROUP_LOCK, LEASE, Lease, STREAM_LOCK, TURN};
use crate::{Error, Location, Result};

/// Whether `key`, relative to an array, is one by which writers to a bucket take turns.
pub fn is_bookkeeping(key: &str) -> bool {
    let is_lease = matches!(split_name(key), ("" | GROUP_LOCK | STREAM_LOCK, LEASE));
    is_lease || key.strip_suffix(TURN).is_some_and(is_chunk_key)
}

fn split_name(key: &str) -> (&str, &str) {
    key.rsplit_once('/').unwrap_or(("", key))
}

/// The keys of one node.
#[derive(Default)]
struct Keys<'a> {
    documents: BTreeSet<&'a str>,
    /// Those that look like chunks, and the bookkeeping of their writers.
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
        let inner_key = key[owner.len()..].trim_start_matches('/');
        if is_chunk_key(inner_key) || is_bookkeeping(inner_key) {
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
    Lease::confirm_groups(io, location).await?;
    let mut levels = BTreeMap::<usize, Vec<_>>::new();
    for (folder, keys) in by_node(&keys) {
        let depth = if folder.is_empty() { 0 } else { folder.split('/').count() };
        levels
            .entry(depth)
            .or_default()
            .push((location.join(&folder[location.path().len()..])?, keys));
    }
    // Consolidated metadata would go on describing the arrays while their chunks are deleted.
    for nodes in levels.values().take(levels.len().saturating_sub(1)) {
        let forget = |io, nth: usize| forget_members(io, &nodes[nth].0, &nodes[nth].1);
        io.for_each(Tasks::of_requests(nodes.len()), forget).await?;
    }
    for nodes in levels.values().rev() {
        let remove = |io, nth: usize| remove_one(io, &nodes[nth].0, &nodes[nth].1);
        io.for_each(Tasks::of_requests(nodes.len()), remove).await?;
    }
    io.tidy(location)
}

async fn forget_members(io: Io<'_>, node: &Location, keys: &Keys<'_>) -> Result<()> {
    if keys.documents.contains(V2_CONSOLIDATED) {
        document::delete(io, node, V2_CONSOLIDATED).await?;
    }
    if !keys.documents.contains(V3) {
        return Ok(());
    }
    let without_copies = |document| {
        let Some(Json::Object(mut fields)) = document else { return Ok(None) };
        Ok(fields.shift_remove("consolidated_metadata").map(|_| Json::Object(fields)))
    };
    // Whoever changes a node that is being removed loses the change anyway.
    let node = &node.clone().with_options(|options| options.single_writer = true);
    match Update::of(node, V3).apply(io, without_copies).await {
        // No reader finds copies in a document that does not parse.
        Ok(_) | Err(Error::Metadata { .. }) => Ok(()),
        Err(error) => Err(error),
    }
}

/// Makes every reader refuse a group that is about to be replaced, since it loses its members one
/// by one. `old` is its document.
pub(crate) async fn hide_group(io: Io<'_>, group: &Location, old: &Documents) -> Result<()> {
    let marker = format!("{:#}", document::marker(REPLACED_GROUP.into()));
    document::put(io, group, V3, marker, Condition::Always).await?;
    if old.zarr_format() == ZarrFormat::V2 {
        for name in [V2_CONSOLIDATED, V2_GROUP] {
            document::delete(io, group, name).await?;
        }
    }
    Ok(())
}

pub(crate) fn is_replaced_group(intent: &Json) -> bool {
    intent.as_str() == Some(REPLACED_GROUP)
}

/// What an array becomes before its chunks are deleted.
pub(crate) fn being_deleted(format: ZarrFormat) -> GroupMetadata {
    let mut marker = GroupMetadata::new(format);
    marker.attributes.insert(BEING_DELETED.to_owned(), true.into());
    marker
}

async fn remove_one(io: Io<'_>, node: &Location, keys: &Keys<'_>) -> Result<()> {
    let is_emptied = !keys.chunks.is_empty() && holds_chunks(io, node).await?;
    if is_emptied {
        // An array first becomes a group. After a crash it then announces no data, and can still
        // be removed.
        if Coordination::of(node).shows_unfinished_work() {
            let marker = format!("{:#}", being_deleted(ZarrFormat::V3).to_json());
            document::put(io, node, V3, marker, Condition::Always).await?;
        }
        // A reader of v2 alone does not see the marker.
        if keys.documents.contains(V2_ARRAY) {
            document::delete(io, node, V2_ARRAY).await?;
        }
        let tasks = Tasks::new(keys.chunks.len(), 32 << 10);
        io.for_each(tasks, |io, nth| io.delete(node, keys.chunks[nth], Condition::Always)).await?;
        // Otherwise a power cut could bring them back under the next array's document.
        io.sync(node, keys.chunks.iter().map(|key| key.to_string())).await?;
    }
    // A main document goes last.
    for name in document::ALL.iter().rev() {
        let is_there = match *name {
            V3 if is_emptied => true,
            V2_ARRAY if is_emptied => false,
            name => keys.documents.contains(name),
        };
        if is_there {
            document::delete(io, node, name).await?;
        }
    }
    Ok(())
}

/// The attribute of the group that an array becomes while its chunks are deleted.
pub const BEING_DELETED: &str = "being_deleted";
const REPLACED_GROUP: &str = "a group that is being replaced";

/// False for an ordinary group, in which a file named `1` is the user's own.
pub(crate) async fn holds_chunks(io: Io<'_>, node: &Location) -> Result<bool> {
    let Some(documents) = Documents::fetch_main(io, node).await? else { return Ok(false) };
    let (document, _) = documents.parse(node).unwrap_or_default();
    Ok(!documents.is_group(node).unwrap_or(false)
        || document.get(document::UNFINISHED_COPY).is_some_and(|intent| !is_replaced_group(intent))
        || document.get("attributes").is_some_and(|all| all.get(BEING_DELETED).is_some()))
}
