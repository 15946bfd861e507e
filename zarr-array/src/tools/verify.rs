//! Decodes everything under a node.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use zarr_grid::Coordinates;
use zarr_grid::order::unravel;
use zarr_meta::Oddity;

use super::contents::{if_listable, relative};
use super::members::{ExtraKind, Member, has_hidden_array, live_members, misnamed_chunks};
use super::{Progress, Tally, size_of, stored_chunks};
use crate::{Array, Error, Location, Node, Result, write};

/// What is wrong with a key.
#[derive(Debug)]
#[non_exhaustive]
pub enum Problem {
    /// The chunk cannot be fetched or decoded, or is under a key at which no reader looks.
    Damaged(Error),
    /// The node's metadata is damaged or unsupported, so nothing in it was checked.
    Unopened(Error),
    /// The key is no document, and no chunk within an array's shape.
    Stray,
    /// A lock file that no writer holds. The next write to its key removes it.
    LeftoverLock,
    /// The consolidated metadata lacks this node, or has another version of it or one that is gone.
    StaleConsolidated,
    /// A part of the node's metadata cannot be used. The rest was checked.
    Odd(Oddity),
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
    verify_at(root.location(), progress)
}

/// As [`verify`], for a node that need not open.
pub fn verify_at(root: &Location, progress: Progress) -> Result<Vec<Finding>> {
    let members = live_members(root)?;
    let tally = Tally::of_arrays(progress, &members);
    let mut findings = Vec::new();
    for member in &members {
        if let Some(array) = member.array() {
            findings.extend(damaged_chunks(array, &tally)?);
        }
        findings.extend(stale_copies(member, &members)?);
        findings.extend(extra_keys(member)?);
    }
    for Member { node, location, .. } in members {
        let problems = match node {
            Ok(node) => node.oddities().iter().cloned().map(Problem::Odd).collect(),
            Err(error) => vec![Problem::Unopened(error)],
        };
        let key = location.path();
        findings.extend(problems.into_iter().map(|problem| Finding { key: key.into(), problem }));
    }
    for name in if_listable(root.store().leftover_locks(root.path()))?.unwrap_or_default() {
        findings.push(Finding { key: format!("{name}.__lock"), problem: Problem::LeftoverLock });
    }
    findings.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(findings)
}

fn damaged_chunks(array: &Array, tally: &Tally) -> Result<Vec<Finding>> {
    // An absent inner chunk is no damage, even if the fill value has no clear meaning.
    let mut metadata = array.metadata().clone();
    metadata.oddities.clear();
    let state = &array.state.successor(metadata, None)?;
    let counts = array.grid().chunk_counts();
    let stored = stored_chunks(array)?;
    let count = stored.as_ref().map_or(crate::data::element_count(&counts) as usize, Vec::len);
    let chunk = |nth: usize| {
        stored.as_ref().map_or_else(|| unravel(nth as u64, &counts), |stored| stored[nth].0.clone())
    };
    let decode = |chunk: &Coordinates, key: &str| {
        let Some(stored) = state.fetch_whole(key)? else { return Ok(()) };
        let shape = state.grid.chunk(chunk).shape;
        state.check_decodes(key, Some(&stored.bytes), &shape, &shape)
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

/// The nodes below `group` that its consolidated metadata does not have as they are stored.
fn stale_copies(group: &Member, members: &[Member]) -> Result<Vec<Finding>> {
    let Some(snapshot) = &group.snapshot else { return Ok(Vec::new()) };
    let folder = group.location.path();
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let stored = members.iter().filter(|member| member.is_stored);
    let live: BTreeMap<_, _> =
        stored.map(|member| (member.location.path(), &member.node)).collect();
    let mut paths: BTreeSet<&str> = live.keys().copied().chain(snapshot.paths_below("")).collect();
    paths.retain(|path| *path != folder && path.starts_with(&prefix));
    // Consolidating does not look below a folder that is no group.
    let is_reached = |path: &str| {
        let mut above = path.match_indices('/').map(|(at, _)| &path[..at]);
        above.all(|above| above.len() <= folder.len() || live.contains_key(above))
    };

    let mut findings = Vec::new();
    for path in paths {
        let copy = snapshot.open(&group.location.join(relative(&group.location, path))?);
        let is_current = match (live.get(path), &copy) {
            (Some(Ok(Node::Array(live))), Ok(Some(Node::Array(copy)))) => {
                live.metadata() == copy.metadata()
            }
            (Some(Ok(Node::Group(live))), Ok(Some(Node::Group(copy)))) => {
                live.attributes() == copy.attributes()
            }
            (Some(_), Ok(None)) => !is_reached(path),
            (live, copy) => matches!((live, copy), (Some(Err(_)), Err(_))),
        };
        if !is_current {
            findings.push(Finding { key: path.to_owned(), problem: Problem::StaleConsolidated });
        }
    }
    Ok(findings)
}

fn extra_keys(member: &Member) -> Result<Vec<Finding>> {
    if member.node.is_err() && !member.is_group() {
        return Ok(Vec::new());
    }
    let extras = member.extras()?;
    let misnamed = member.array().and_then(|array| misnamed_chunks(array, &extras));
    let mut misnamed = misnamed.filter(|_| !has_hidden_array(&extras));
    let mut findings = Vec::new();
    for extra in extras.iter().filter(|extra| extra.kind != ExtraKind::HiddenDocument) {
        let damage = misnamed.take_if(|_| extra.kind == ExtraKind::Misnamed);
        let problem = damage.map_or(Problem::Stray, Problem::Damaged);
        findings.push(Finding { key: member.location.key(&extra.name), problem });
    }
    Ok(findings)
}
