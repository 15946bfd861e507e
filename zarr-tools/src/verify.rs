//! Decodes everything under a node.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Mutex, PoisonError};

use zarr_array::grid::order::unravel;
use zarr_array::meta::{OddPart, Oddity};
use zarr_array::raw::{self, Member};
use zarr_array::values::element_count;
use zarr_array::{Array, Error, Group, IntoLocation, Monitor, Node, Parallel, Result};

use zarr_view::View;

use crate::blocks::chunk_shape;
use crate::contents::{Listing, Stored};
use crate::extras::{Extra, ExtraKind, extras, has_hidden_array, misnamed_chunks};
use crate::members::{expect_arrays, live_members};
use crate::{bytes_of, for_each_stored, size_of, with_progress};

/// The most bytes that are fetched and not yet decoded.
const UNDER_WAY: u64 = 32 << 20;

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
    /// The attributes say something of the hierarchy that is not so. Only a crate that knows their
    /// convention finds this.
    Untrue(String),
    /// A stream has filled the array only in part. It is running, has ended early or was killed.
    #[non_exhaustive]
    Incomplete {
        /// The frames that are there, which is also where the next stream goes on.
        position: u64,
        /// The frames that the shape has room for.
        frames: u64,
    },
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

impl Finding {
    fn new(key: impl Into<String>, problem: Problem) -> Self {
        Self { key: key.into(), problem }
    }
}

impl Problem {
    /// Whether values or attributes cannot be read or trusted. Stray keys and the like are no damage.
    pub fn is_damage(&self) -> bool {
        match self {
            Self::Odd(oddity) => matches!(oddity.part, OddPart::Attributes | OddPart::Consolidated),
            other => matches!(other, Self::Damaged(_) | Self::Unopened(_) | Self::Untrue(_)),
        }
    }
}

/// One line, which begins with a word for the kind of problem.
impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let key = if self.key.is_empty() { "/" } else { &self.key };
        match &self.problem {
            Problem::Damaged(Error::Chunk { cause, .. }) => write!(out, "damaged  {key}: {cause}"),
            Problem::Damaged(error) => write!(out, "damaged  {key}: {error}"),
            Problem::Unopened(error) => write!(out, "unopened {key}: {error}"),
            Problem::Odd(oddity) if self.problem.is_damage() => {
                write!(out, "damaged  {key}: {oddity}")
            }
            Problem::Odd(oddity) => write!(out, "odd      {key}: {oddity}"),
            Problem::Untrue(text) => write!(out, "untrue   {key}: {text}"),
            Problem::Incomplete { position, frames } => {
                write!(out, "partial  {key}: a stream has filled {position} of its {frames} frames")
            }
            Problem::LeftoverLock => write!(out, "lock     {key}"),
            Problem::StaleConsolidated => {
                write!(out, "stale    {key}: the consolidated metadata differs")
            }
            Problem::Stray => write!(out, "stray    {key}"),
        }
    }
}

/// Decodes every stored chunk under `root`, and returns all that is amiss, sorted by key.
/// Nothing is changed. In a store that cannot list, every chunk of the grid is tried.
/// The node at `root` need not open.
///
/// # Errors
///
/// [`Error::NotFound`] if there is no node. Damage is a finding, and no error.
pub fn verify(root: impl IntoLocation) -> Result<Vec<Finding>> {
    verify_with(root, |_| Ok(Vec::new()))
}

/// As [`verify`], and also asks `untruths` what each group's attributes say that is [not so](Problem::Untrue).
/// It fails as either does.
pub fn verify_with(
    root: impl IntoLocation,
    untruths: impl Fn(&Group) -> Result<Vec<String>>,
) -> Result<Vec<Finding>> {
    let root = &root.into_location()?;
    let root = &root.clone().with_options(|options| {
        options.network.max_bytes = options.network.max_bytes.min(UNDER_WAY);
        options.require_chunks = false;
    });
    let members = live_members(root)?;
    let found = with_progress(|progress| {
        expect_arrays(progress, &members);
        Parallel::on(&[root]).map(&members, |_| 0, |it| check_member(it, &members, progress))
    })?;
    let mut findings = Vec::from_iter(found.into_iter().flatten());
    let root_opens = members.first().is_some_and(|root| root.node.is_ok());
    for Member { node, location, .. } in members {
        let untrue = match &node {
            Ok(Node::Group(group)) if root_opens => untruths(group)?,
            _ => Vec::new(),
        };
        let problems = match node {
            Ok(node) => node.oddities().iter().cloned().map(Problem::Odd).collect(),
            Err(error) => vec![Problem::Unopened(error)],
        };
        let problems = problems.into_iter().chain(untrue.into_iter().map(Problem::Untrue));
        findings.extend(problems.map(|problem| Finding::new(location.path(), problem)));
    }
    for name in raw::leftover_locks(root)? {
        findings.push(Finding { key: format!("{name}.__lock"), problem: Problem::LeftoverLock });
    }
    findings.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(findings)
}

fn check_member(member: &Member, members: &[Member], progress: &Monitor) -> Result<Vec<Finding>> {
    let (mut findings, others) = match member.array() {
        Some(array) if array.location().computed().is_some() => {
            (check_view(array, progress)?, Vec::new())
        }
        Some(array) => check_array(array, progress)?,
        None => (stale_copies(member, members)?, member.loose_keys.clone()),
    };
    if let Some(unfilled) = member.array().and_then(|it| raw::unfilled_frames(it.metadata())) {
        let problem = Problem::Incomplete { position: unfilled.start, frames: unfilled.end };
        findings.push(Finding::new(member.location.path(), problem));
    }
    findings.extend(extra_keys(member, &extras(member, others)));
    Ok(findings)
}

/// A view has no chunks of its own, so its values are read, up to the first that cannot be.
fn check_view(array: &Array, progress: &Monitor) -> Result<Vec<Finding>> {
    let outcome = for_each_stored(&View::of(array), 0, |_, _| Ok(()));
    progress.advance(size_of(array));
    let key = match &outcome {
        Err(Error::Cancelled | Error::Thread(_)) | Ok(()) => return outcome.map(|()| Vec::new()),
        Err(Error::Chunk { key, .. }) => key.clone(),
        Err(_) => array.location().path().into(),
    };
    Ok(Vec::from_iter(outcome.err().map(|error| Finding::new(key, Problem::Damaged(error)))))
}

/// The damaged chunks, and the keys that are no chunks.
fn check_array(array: &Array, progress: &Monitor) -> Result<(Vec<Finding>, Vec<String>)> {
    // An absent inner chunk is no damage, even if the fill value has no clear meaning.
    let mut metadata = array.metadata().clone();
    metadata.oddities.clear();
    let array = &raw::unannounced(array.location(), metadata)?;
    let counts = &array.grid().chunk_counts();
    let possible = element_count(counts);
    let share = size_of(array) / possible.max(1);
    let chunk_size = bytes_of(array, &chunk_shape(array));
    let findings = Mutex::new(Vec::new());
    let check = |(object, size): Stored| {
        match raw::check_object(array, &object, size) {
            Ok(()) => {}
            Err(error @ (Error::Cancelled | Error::Thread(_))) => return Err(error),
            Err(error) => {
                let finding =
                    Finding::new(raw::object_key(array, &object), Problem::Damaged(error));
                findings.lock().unwrap_or_else(PoisonError::into_inner).push(finding);
            }
        }
        progress.advance(share);
        Ok(())
    };

    let tasks = Parallel::on(&[array.location()]);
    let mut others = Vec::new();
    let mut seen = 0;
    if let Some(mut listing) = Listing::begin(array)? {
        while let Some(objects) = listing.next_chunks()? {
            seen += objects.len() as u64;
            tasks.for_each(objects, |_| chunk_size, check)?;
        }
        others = listing.into_others();
    } else {
        seen = possible;
        let all = (0..possible).map(|nth| (unravel(nth, counts), share));
        tasks.for_each(all, |_| chunk_size, check)?;
    }
    progress.advance(size_of(array).saturating_sub(share.saturating_mul(seen)));
    Ok((findings.into_inner().unwrap_or_else(PoisonError::into_inner), others))
}

/// The nodes below `group` that its consolidated metadata does not have as they are stored.
fn stale_copies(group: &Member, members: &[Member]) -> Result<Vec<Finding>> {
    let Some(copies) = group.consolidated_nodes()? else { return Ok(Vec::new()) };
    let folder = group.location.path();
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let stored = members.iter().filter(|member| member.is_stored);
    let live: BTreeMap<_, _> =
        stored.map(|member| (member.location.path(), &member.node)).collect();
    let mut paths: BTreeSet<&str> =
        live.keys().copied().chain(copies.keys().map(String::as_str)).collect();
    paths.retain(|path| *path != folder && path.starts_with(&prefix));
    // Consolidating does not look below a folder that is no group.
    let is_reached = |path: &str| {
        let mut above = path.match_indices('/').map(|(at, _)| &path[..at]);
        above.all(|above| above.len() <= folder.len() || live.contains_key(above))
    };

    let mut findings = Vec::new();
    for path in paths {
        let is_current = match (live.get(path), copies.get(path)) {
            (Some(Ok(Node::Array(live))), Some(Ok(Node::Array(copy)))) => {
                live.metadata() == copy.metadata()
            }
            (Some(Ok(Node::Group(live))), Some(Ok(Node::Group(copy)))) => {
                live.attributes() == copy.attributes()
            }
            (Some(_), None) => !is_reached(path),
            both => matches!(both, (Some(Err(_)), Some(Err(_)))),
        };
        if !is_current {
            findings.push(Finding { key: path.to_owned(), problem: Problem::StaleConsolidated });
        }
    }
    Ok(findings)
}

fn extra_keys(member: &Member, extras: &[Extra]) -> Vec<Finding> {
    let misnamed = member.array().and_then(|array| misnamed_chunks(array, extras));
    let mut misnamed = misnamed.filter(|_| !has_hidden_array(extras));
    let mut findings = Vec::new();
    for extra in extras.iter().filter(|extra| extra.kind != ExtraKind::HiddenDocument) {
        let damage = misnamed.take_if(|_| extra.kind == ExtraKind::Misnamed);
        let problem = damage.map_or(Problem::Stray, Problem::Damaged);
        findings.push(Finding { key: member.location.key(&extra.name), problem });
    }
    findings
}
