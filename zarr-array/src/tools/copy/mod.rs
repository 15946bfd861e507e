//! Copies an array or a hierarchy, with a new layout if one is wanted.
//!
//! Until a node is whole, its `zarr.json` is a marker with a field that no reader understands, so
//! every reader refuses it.

mod encoded;
mod journal;
mod lossy;
mod node;
mod plan;
mod regroup;
mod resume;
mod values;
mod versions;
mod window;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use zarr_grid::Coordinates;
use zarr_index::{Resolved, Selection};
use zarr_meta::{JsonObject, OddPart, ZarrFormat};

use self::journal::Journal;
use self::node::Copying;
use self::plan::{Planned, Planner};
use self::versions::Versions;
use super::contents::Stored;
use super::extras::Inventory;
use super::members::{Member, live_members};
use super::{check_name, expect_arrays};
use crate::document::{self, UNFINISHED_COPY, V3};
use crate::driver::{self, Io, Tasks, batches};
use crate::group::{outdated_copies, renew_copies};
use crate::{Array, ArrayBuilder, Error, Group, Location, Node, Result, Threads};

/// How to [`copy`].
#[non_exhaustive]
pub struct CopyOptions<'a> {
    /// The format of the copy. By default each node keeps its own.
    pub zarr_format: Option<ZarrFormat>,
    /// Changes the layout. It is given each array and a builder for one like it.
    #[allow(clippy::type_complexity)]
    pub layout: Option<&'a dyn Fn(&Array, ArrayBuilder) -> ArrayBuilder>,
    /// Gives the attributes of a group's copy, unless they stay.
    #[allow(clippy::type_complexity)]
    pub group_attributes: Option<&'a dyn Fn(&Group) -> Option<JsonObject>>,
    /// Says which of the nodes below the source are copied, by their path. All by default.
    pub keep: Option<&'a dyn Fn(&str) -> bool>,
    /// Is shown the nodes that are copied, as the copy has found them, before it asks for their
    /// layouts, attributes and selections. An error ends the copy before anything is written.
    #[allow(clippy::type_complexity)]
    pub inspect: Option<&'a dyn Fn(&[Member]) -> Result<()>>,
    /// Gives the part of an array that is copied, unless that is all of it. It must keep every axis.
    #[allow(clippy::type_complexity)]
    pub selection: Option<&'a dyn Fn(&Array) -> Option<Selection>>,
    /// The memory for values and chunks, in bytes. Default 512 MiB. Variable-length elements are
    /// reckoned at 32 bytes each. Chunks that are not decoded get an eighth of it. Fewer threads
    /// work if it has no room for all.
    pub memory: u64,
    /// Where an uncompressed intermediate copy goes, when the two layouts cut across each other
    /// too much for the memory, and where chunks wait for a large shard. By default the system's folder for temporary files.
    pub scratch: PathBuf,
    /// Removes a Zarr node that is at the destination.
    pub overwrite: bool,
    /// Goes on with an unfinished copy of the same source and options, if there is one. An array
    /// whose chunks have changed since, or may have, is copied anew. Any other change is an error.
    pub resume: bool,
}

impl Default for CopyOptions<'_> {
    fn default() -> Self {
        Self {
            zarr_format: None,
            layout: None,
            group_attributes: None,
            keep: None,
            inspect: None,
            selection: None,
            memory: 512 << 20,
            scratch: std::env::temp_dir(),
            overwrite: false,
            resume: false,
        }
    }
}

/// Copies `source` and all below it to `destination`: its [`members`](super::members) and the files
/// beside them. Every node is checked before anything is written. Chunks that are absent stay so,
/// and ones whose encoding stays are not decoded, unless the fill value changes.
pub fn copy(source: &Node, destination: &Location, options: &CopyOptions) -> Result<()> {
    copy_at(source.location(), destination, options).map(drop)
}

/// As [`copy`], for a node that need not open. It returns remarks for the user, such as which arrays
/// have kept their layout because they do not open.
pub fn copy_at(
    source: &Location,
    destination: &Location,
    options: &CopyOptions,
) -> Result<Vec<String>> {
    destination.check_writable()?;
    if source.overlaps(destination) {
        let [source, destination] = [source, destination].map(Location::to_string);
        return Err(Error::Invalid(format!("{source:?} and {destination:?} overlap")));
    }
    let destination = &destination.clone().with_options(|options| options.single_writer = true);
    check_name(destination)?;
    let versions = Arc::new(Versions::of(source));
    let source = &source.through(versions.clone());
    let find = async |io: Io| survey(io, source, options).await;
    let (members, inventories) = driver::run_with(&[destination, source], find)?;
    options.inspect.map_or(Ok(()), |inspect| inspect(&members))?;
    let mut planner = Planner::new(&members, destination, options);
    let nodes = &planner.plan_all(inventories)?;

    let available = destination.options().threads.count();
    let threads = nodes.iter().map(|node| node.threads(options.memory, available)).min();
    let destination = &match threads.filter(|&threads| threads < available) {
        Some(fewer) => destination.clone().with_options(|own| own.threads = Threads::new(fewer)),
        None => destination.clone(),
    };
    let journal = &Journal::new(nodes, &versions);
    let threads = destination.options().threads.count();
    let plan = async |io: Io| copy_all(io, nodes, options, threads, journal).await;
    let outcome = driver::run_with(&[destination, source], plan);
    if outcome.as_ref().is_err_and(|error| !matches!(error, Error::Cancelled)) {
        // If this fails too, a resumed copy only has more to do.
        let _ = driver::run(destination, async |io| journal.checkpoint(io).await);
    }
    planner.remarks.extend(outcome?);
    Ok(planner.remarks)
}

/// The nodes to copy, and what each one's folder holds.
async fn survey(
    io: Io<'_>,
    source: &Location,
    options: &CopyOptions<'_>,
) -> Result<(Vec<Member>, Vec<Inventory>)> {
    let mut members = live_members(io, source).await?;
    if let Some(keep) = options.keep {
        members.retain(|member| member.path.is_empty() || keep(&member.path));
    }
    let members: Vec<Member> =
        members.into_iter().map(Member::into_sound).collect::<Result<_>>()?;
    let inventories =
        io.map(Tasks::of_requests(members.len()), |io, nth| members[nth].inventory(io)).await?;
    Ok((members, inventories))
}

/// Returns a remark if consolidated metadata above the copy could not follow.
async fn copy_all(
    io: Io<'_>,
    nodes: &[Planned<'_>],
    options: &CopyOptions<'_>,
    threads: usize,
    journal: &Journal<'_>,
) -> Result<Option<String>> {
    expect_arrays(io, nodes.iter().map(|node| node.source));
    io.expect_sync();
    let root = &nodes[0];
    let earlier = if options.resume { resume::unfinished(io, root).await? } else { None };
    let kept = match earlier {
        Some(intent) => Some(resume::take_up(io, nodes, &intent, journal).await?),
        None => begin(io, nodes, options).await.map(|()| None)?,
    };
    let CopyOptions { memory, ref scratch, .. } = *options;
    let copying = Copying { memory, threads, scratch, journal, kept: kept.as_deref() };
    // A group is marked before its members, and finished after them.
    let mut levels = BTreeMap::<usize, Vec<&Planned>>::new();
    for group in nodes.iter().filter(|node| node.source.is_group()) {
        levels.entry(group.source.path.split_terminator('/').count()).or_default().push(group);
    }
    for groups in levels.values() {
        io.for_each(Tasks::of_requests(groups.len()), |io, nth| copying.fill(io, groups[nth]))
            .await?;
    }
    let arrays = nodes.iter().filter(|node| !node.source.is_group());
    for batch in batches(arrays, copying.memory_for_bytes(), |node| node.most_in_memory()) {
        io.for_each(Tasks::of_requests(batch.len()), |io, nth| copying.array(io, batch[nth]))
            .await?;
    }
    for groups in levels.values().rev() {
        io.for_each(Tasks::of_requests(groups.len()), |io, nth| copying.finish(io, groups[nth]))
            .await?;
    }
    let renewed = renew_copies(io, &root.location, &root.documents).await;
    Ok(renewed.err().map(|cause| outdated_copies(&root.location, cause)))
}

/// Claims the root of the copy.
async fn begin(io: Io<'_>, nodes: &[Planned<'_>], options: &CopyOptions<'_>) -> Result<()> {
    let root = &nodes[0];
    let location = &root.location;
    let parents = root.documents.check_parents(io, location).await?;
    let present = io.walk(location, location.path()).await?;
    if !present.objects.is_empty() || present.next.is_some() {
        make_room(io, nodes, options.overwrite).await?;
    }
    parents.create(io, root.documents.zarr_format()).await?;
    root.mark(io).await
}

async fn make_room(io: Io<'_>, nodes: &[Planned<'_>], overwrite: bool) -> Result<()> {
    let root = &nodes[0];
    let location = &root.location;
    let stored = document::read(io, location, V3).await.ok().flatten();
    if !overwrite && stored.is_some_and(|stored| stored.get(UNFINISHED_COPY).is_some()) {
        return Err(Error::UnfinishedCopy { location: location.to_string() });
    }
    root.documents.make_room(io, location, overwrite).await?;
    let files = nodes.iter().flat_map(|node| node.files.iter().map(|name| node.location.key(name)));
    let files: HashSet<String> = files.collect();
    // Nodes below a folder that is no node would become members of the copy.
    let is_in_the_way = |key: &str| match files.contains(key) {
        true => !overwrite,
        false => document::ALL.iter().any(|name| key.ends_with(name)),
    };
    let check = |key: String, _| match is_in_the_way(&key) {
        true => Err(Error::Occupied {
            location: location.to_string(),
            problem: format!("it holds {key:?}"),
        }),
        false => Ok(()),
    };
    io.walk_all(location, location.path(), check).await
}

/// Whether a chunk that is absent in `source` reads the same, bit for bit and to every reader, if it
/// is absent in `target`.
fn keeps_absent(source: &Array, target: &Array) -> bool {
    let from = source.metadata();
    let to = target.metadata();
    from.fill_element() == to.fill_element()
        && from.oddity(OddPart::FillValue) == to.oddity(OddPart::FillValue)
        && (to.fill_value.is_some() || from.fill_value.is_none())
}

/// The chunks of one array.
#[derive(Clone, Copy)]
struct Job<'a> {
    source: &'a Array,
    target: &'a Array,
    /// The part of the source that the target holds, unless that is all of it.
    window: Option<&'a Resolved>,
    /// The source's objects. `None` if its store cannot list.
    stored: Option<&'a [Stored]>,
    /// The objects that stay as an interrupted copy has left them, which may be absent.
    done: &'a [Stored],
    /// The number of the node, unless the target is a scratch copy.
    node: Option<usize>,
    copying: Copying<'a>,
    /// This job's share of the progress.
    worth: u64,
}

impl Job<'_> {
    /// Lets a resumed copy keep these objects of the target.
    async fn note_stored(
        self,
        io: Io<'_>,
        objects: impl IntoIterator<Item = Coordinates>,
    ) -> Result<()> {
        let Some(node) = self.node else { return Ok(()) };
        self.copying.journal.note(io, node, objects).await
    }
}
