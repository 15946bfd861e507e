//! Decodes everything under a node.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Mutex, PoisonError};

use zarr_grid::order::unravel;
use zarr_meta::{OddPart, Oddity};

use super::blocks::chunk_shape;
use super::contents::{Listing, Stored, if_listable, relative};
use super::extras::{Extra, ExtraKind, has_hidden_array, misnamed_chunks};
use super::members::{Member, live_members};
use super::{expect_arrays, size_of};
use crate::driver::{self, Io, Tasks};
use crate::object::Object;
use crate::state::State;
use crate::values::element_count;
use crate::write::Unfilled;
use crate::{Array, Error, Location, Node, Result};

/// The most bytes that are fetched and not yet decoded.
const UNDER_WAY: u64 = 32 << 20;
/// The memory for the chunks of one array that are being decoded, unless one alone needs more.
const MEMORY: u64 = 512 << 20;
/// An object up to this size is fetched in one request.
const SMALL_OBJECT: u64 = 1 << 20;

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
    /// For a check outside this crate.
    pub fn new(key: impl Into<String>, problem: Problem) -> Self {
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
pub fn verify(root: &Node) -> Result<Vec<Finding>> {
    verify_at(root.location())
}

/// As [`verify`], for a node that need not open.
pub fn verify_at(root: &Location) -> Result<Vec<Finding>> {
    let root = &root.clone().with_options(|options| {
        options.network.max_bytes = options.network.max_bytes.min(UNDER_WAY);
        options.require_chunks = false;
    });
    driver::run_with(&[root], async |io| find_all(io, root).await)
}

async fn find_all(io: Io<'_>, root: &Location) -> Result<Vec<Finding>> {
    let members = live_members(io, root).await?;
    expect_arrays(io, &members);
    let check = |io, nth: usize| check_member(io, &members[nth], &members);
    let mut findings = Vec::from_iter(
        io.map(Tasks::of_requests(members.len()), check).await?.into_iter().flatten(),
    );
    for Member { node, location, .. } in members {
        let problems = match node {
            Ok(node) => node.oddities().iter().cloned().map(Problem::Odd).collect(),
            Err(error) => vec![Problem::Unopened(error)],
        };
        let key = location.path();
        findings.extend(problems.into_iter().map(|problem| Finding { key: key.into(), problem }));
    }
    for name in if_listable(io.leftover_locks(root))?.unwrap_or_default() {
        findings.push(Finding { key: format!("{name}.__lock"), problem: Problem::LeftoverLock });
    }
    findings.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(findings)
}

async fn check_member(io: Io<'_>, member: &Member, members: &[Member]) -> Result<Vec<Finding>> {
    let (mut findings, others) = match member.array() {
        Some(array) => check_array(io, array).await?,
        None => (stale_copies(io, member, members).await?, member.loose_keys.clone()),
    };
    if let Some(metadata) = member.array().map(Array::metadata)
        && let Some(record) = Unfilled::of(metadata)
    {
        let problem =
            Problem::Incomplete { position: record.position, frames: record.end(metadata) };
        findings.push(Finding::new(member.location.path(), problem));
    }
    findings.extend(extra_keys(member, &member.extras(others)));
    Ok(findings)
}

/// The damaged chunks, and the keys that are no chunks.
async fn check_array(io: Io<'_>, array: &Array) -> Result<(Vec<Finding>, Vec<String>)> {
    // An absent inner chunk is no damage, even if the fill value has no clear meaning.
    let mut metadata = array.metadata().clone();
    metadata.oddities.clear();
    let check =
        &Check { state: array.state.successor(metadata, None)?, findings: Mutex::default() };
    let counts = &array.grid().chunk_counts();
    let possible = element_count(counts);
    let share = size_of(array) / possible.max(1);
    let chunk_size = array.state.layout.decoded_size(&chunk_shape(array));
    let tasks = |count: usize| {
        Tasks::new(count, share.saturating_add(4 << 10))
            .within(MEMORY, chunk_size)
            .worth(share * count as u64)
    };

    let mut others = Vec::new();
    let mut unseen = size_of(array);
    if let Some(mut listing) = Listing::begin(io, array).await? {
        while let Some(chunks) = listing.next_chunks(io).await? {
            io.for_each(tasks(chunks.len()), |io, nth| check.object(io, chunks[nth].clone()))
                .await?;
            unseen = unseen.saturating_sub(share * chunks.len() as u64);
        }
        others = listing.into_others();
    } else {
        let all = tasks(usize::try_from(possible).unwrap_or(usize::MAX));
        io.for_each(all, |io, nth| check.object(io, (unravel(nth as u64, counts), share))).await?;
        unseen -= share * possible;
    }
    io.advance(unseen);
    let findings =
        std::mem::take(&mut *check.findings.lock().unwrap_or_else(PoisonError::into_inner));
    Ok((findings, others))
}

struct Check {
    state: State,
    findings: Mutex<Vec<Finding>>,
}

impl Check {
    async fn object(&self, io: Io<'_>, (chunk, size): Stored) -> Result<()> {
        let object = Object::at(&self.state, chunk);
        let small_size = (size <= SMALL_OBJECT).then_some(size);
        let error = match self.state.check_object(io, &object, small_size).await {
            Ok(_) => return Ok(()),
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => error,
        };
        let finding = Finding { key: object.key, problem: Problem::Damaged(error) };
        self.findings.lock().unwrap_or_else(PoisonError::into_inner).push(finding);
        Ok(())
    }
}

/// The nodes below `group` that its consolidated metadata does not have as they are stored.
async fn stale_copies(io: Io<'_>, group: &Member, members: &[Member]) -> Result<Vec<Finding>> {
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
        let copy = snapshot.open(io, &group.location.join(relative(&group.location, path))?).await;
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
