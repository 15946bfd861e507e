//! Removes a node and its descendants, and nothing else.

use std::collections::BTreeSet;

use zarr_meta::GroupMetadata;
use zarr_store::{Condition, join};

use crate::document::{self, Documents, V3};
use crate::{Location, Result, write};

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

/// Removes the documents and chunks under `location`. Other files stay.
pub(crate) fn remove_node(location: &Location) -> Result<()> {
    let store = location.store();
    let keys: Vec<String> = store.walk(location.path())?.into_iter().map(|(key, _)| key).collect();
    let names = || keys.iter().map(|key| split_name(key));
    let nodes: BTreeSet<&str> = names()
        .filter(|(_, name)| document::MAIN.contains(name))
        .map(|(folder, _)| folder)
        .collect();

    let (mut chunks, mut with_chunks) = (Vec::new(), BTreeSet::new());
    for key in &keys {
        let mut folders = std::iter::successors(Some(split_name(key).0), |&at| {
            (!at.is_empty()).then(|| split_name(at).0)
        });
        if let Some(node) = folders.find(|folder| nodes.contains(folder))
            && is_chunk_key(key[node.len()..].trim_start_matches('/'))
        {
            chunks.push(key);
            with_chunks.insert(node);
        }
    }
    let mut emptied = Vec::new();
    for &node in &with_chunks {
        if holds_chunks(location, node)? {
            // An array first becomes a group. After a crash it then announces no data, and can
            // still be removed.
            let mut marker = GroupMetadata::default();
            marker.attributes.insert(BEING_DELETED.to_owned(), true.into());
            store.put(
                &join(node, V3),
                &[format!("{:#}", marker.to_json()).as_bytes()],
                Condition::Always,
            )?;
            emptied.push(node);
        }
    }
    let is_emptied = |key: &str| {
        emptied.iter().any(|node| {
            node.is_empty() || key.strip_prefix(node).is_some_and(|rest| rest.starts_with('/'))
        })
    };
    chunks.retain(|key| is_emptied(key));
    write::for_each_key(location, chunks.len(), |nth| {
        Ok(store.delete(chunks[nth], Condition::Always)?)
    })?;

    // Children sort after their parents, and a main document goes last.
    let present: BTreeSet<String> =
        keys.iter().cloned().chain(emptied.iter().map(|node| join(node, V3))).collect();
    for node in nodes.iter().rev() {
        for key in document::ALL
            .iter()
            .rev()
            .map(|name| join(node, name))
            .filter(|key| present.contains(key))
        {
            store.delete(&key, Condition::Always)?;
        }
    }
    Ok(store.tidy(location.path())?)
}

const BEING_DELETED: &str = "being_deleted";

/// False for an ordinary group, in which a file named `1` is the user's own.
pub(crate) fn holds_chunks(root: &Location, node: &str) -> Result<bool> {
    let location = root.join(&node[root.path().len()..])?;
    let Some(documents) = Documents::fetch_main(&location)? else { return Ok(false) };
    let (document, _) = documents.parse(&location).unwrap_or_default();
    Ok(!documents.is_group(&location).unwrap_or(false)
        || document.get(document::UNFINISHED_COPY).is_some()
        || document.get("attributes").is_some_and(|all| all.get(BEING_DELETED).is_some()))
}
