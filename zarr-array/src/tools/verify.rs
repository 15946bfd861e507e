//! Decodes everything under a node.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use zarr_grid::Coordinates;
use zarr_grid::order::unravel;
use zarr_index::Part;
use zarr_store::{ByteRange, join};

use super::{Progress, Tally, all_nodes, size_of, stored_chunks};
use crate::{Array, Error, Group, Json, Location, Node, Result, Values, document, write};

/// What is wrong with a key.
#[derive(Debug)]
#[non_exhaustive]
pub enum Problem {
    /// The chunk cannot be fetched or decoded.
    Damaged(Error),
    /// The node's metadata is damaged or unsupported, so nothing in it was checked.
    Unopened(Error),
    /// The key is no document, and no chunk within an array's shape.
    Stray,
    /// A lock file that no writer holds. The next write to its key removes it.
    LeftoverLock,
    /// The consolidated metadata lacks this node, or has another version of it or one that is gone.
    StaleConsolidated,
}

/// One result of [`verify`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The key, or the path of a node, in the store.
    pub key: String,
    /// What is wrong with it.
    pub problem: Problem,
}

/// Decodes every stored chunk under `root`, and returns all that is amiss, sorted by key.
/// Nothing is changed. In a store that cannot list, every chunk of the grid is tried.
pub fn verify(root: &Node, progress: Progress) -> Result<Vec<Finding>> {
    let (mut findings, mut nodes) = (Vec::new(), BTreeMap::new());
    for (path, node) in all_nodes(root)? {
        let key = root.location().key(&path);
        let node = node.map_err(|error| {
            findings.push(Finding { key: key.clone(), problem: Problem::Unopened(error) })
        });
        nodes.insert(key, node.ok());
    }
    let arrays = || {
        nodes
            .values()
            .filter_map(|node| if let Some(Node::Array(array)) = node { Some(array) } else { None })
    };
    let tally = Tally::new(progress, arrays().map(size_of).fold(0, u64::saturating_add));
    for node in nodes.values().flatten() {
        match node {
            Node::Array(array) => findings.extend(damaged_chunks(array, &tally)?),
            Node::Group(group) => findings.extend(stale_copies(group, &nodes)?),
        }
    }
    match loose_files(root.location(), &nodes) {
        Err(Error::Store(zarr_store::Error::Unsupported(_))) => {}
        found => findings.extend(found?),
    }
    findings.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(findings)
}

fn damaged_chunks(array: &Array, tally: &Tally) -> Result<Vec<Finding>> {
    let (state, counts) = (&array.state, array.grid().chunk_counts());
    let stored = stored_chunks(array)?;
    let count = stored.as_ref().map_or(crate::data::element_count(&counts) as usize, Vec::len);
    let chunk = |nth: usize| {
        stored.as_ref().map_or_else(|| unravel(nth as u64, &counts), |stored| stored[nth].0.clone())
    };
    let decode = |chunk: &Coordinates, key: &str| {
        let (stored, shape) =
            (state.location.store().get(key, ByteRange::ALL, None)?, state.grid.chunk(chunk).shape);
        // Every element goes to the same place, so no result is held.
        let (mut sink, part) = (
            Values::zeros(array.data_type().clone(), &[])?,
            Part::uniform(shape.iter().map(|&length| 0..length)),
        );
        let read = stored
            .map(|stored| state.layout.read(Some(&stored.bytes), &shape, &part, sink.cells_mut()));
        read.unwrap_or(Ok(())).map_err(|cause| Error::chunk(key, cause))
    };
    let (findings, share) = (Mutex::new(Vec::new()), size_of(array) / count.max(1) as u64);
    write::for_each_object(
        &state.location,
        &state.location.options().threads.workers(),
        count,
        share,
        |nth| {
            let (chunk, key) = (chunk(nth), state.key(&chunk(nth)));
            if let Err(error) = decode(&chunk, &key) {
                findings
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push(Finding { key, problem: Problem::Damaged(error) });
            }
            tally.add(share);
            Ok(())
        },
    )?;
    tally.add(size_of(array) - share * count as u64);
    Ok(findings.into_inner().unwrap_or_else(PoisonError::into_inner))
}

type Nodes = BTreeMap<String, Option<Node>>;

fn stale_copies(group: &Group, live: &Nodes) -> Result<Vec<Finding>> {
    let location = group.location();
    let copy = Group::open(
        location.clone().with_options(|options| options.use_consolidated = Some(true)),
    )?;
    if !copy.uses_consolidated() {
        return Ok(Vec::new());
    }
    let summary = |node: &Node| {
        (
            node.attributes().clone(),
            if let Node::Array(array) = node { array.metadata().to_json() } else { Json::Null },
        )
    };
    let copies: BTreeMap<_, _> = copy
        .walk()?
        .into_iter()
        .map(|(path, node)| (location.key(&path), node.ok().as_ref().map(summary)))
        .collect();
    let is_below = |key: &&String| {
        *key != location.path()
            && (location.path().is_empty() || key.starts_with(&format!("{}/", location.path())))
    };
    let keys: std::collections::BTreeSet<&String> =
        live.keys().filter(is_below).chain(copies.keys()).collect();
    let is_stale = |key: &&String| {
        live.get(*key).map(|node| node.as_ref().map(summary)).as_ref() != copies.get(*key)
    };
    Ok(keys
        .into_iter()
        .filter(is_stale)
        .map(|key| Finding { key: key.clone(), problem: Problem::StaleConsolidated })
        .collect())
}

fn loose_files(root: &Location, nodes: &Nodes) -> Result<Vec<Finding>> {
    let (store, mut findings) = (root.store(), Vec::new());
    for (key, _) in store.walk(root.path())? {
        let mut owners = key.rmatch_indices('/').map(|(at, _)| &key[..at]).chain([""]);
        let belongs = owners.find_map(|folder| Some((folder, nodes.get(folder)?))).is_some_and(
            |(folder, node)| match node {
                _ if document::ALL.iter().any(|name| join(folder, name) == key) => true,
                Some(Node::Array(array)) => super::chunk_at(array, &key).is_some(),
                Some(Node::Group(_)) => nodes.contains_key(&key),
                None => true,
            },
        );
        findings.extend((!belongs).then(|| Finding { key: key.clone(), problem: Problem::Stray }));
    }
    for name in store.leftover_locks(root.path())? {
        findings.push(Finding { key: format!("{name}.__lock"), problem: Problem::LeftoverLock });
    }
    Ok(findings)
}
