//! Copies an array or a hierarchy, with a new layout if one is wanted.
//!
//! Until a node is whole, its `zarr.json` is a marker with a field that no reader understands, so
//! every reader refuses it.

mod encoded;
mod lossy;
mod plan;
mod values;

use std::collections::HashSet;
use std::path::PathBuf;

use zarr_meta::{GroupMetadata, Json, OddPart, ZarrFormat};
use zarr_store::{ByteRange, Condition};

use self::plan::{Consolidation, Planned, Planner};
use super::members::{Member, live_members};
use super::{Progress, Tally, size_of};
use crate::document::{self, Documents, UNFINISHED_COPY, V2_CONSOLIDATED, V3};
use crate::threads::Scoped;
use crate::{Array, ArrayBuilder, Error, Group, Location, Node, Result, write};

/// How to [`copy`].
#[non_exhaustive]
pub struct CopyOptions<'a> {
    /// The format of the copy. By default each node keeps its own.
    pub zarr_format: Option<ZarrFormat>,
    /// Changes the layout. It is given each array and a builder for one like it.
    #[allow(clippy::type_complexity)]
    pub layout: Option<&'a dyn Fn(&Array, ArrayBuilder) -> ArrayBuilder>,
    /// The memory for values and chunks, in bytes. Default 512 MiB. Variable-length elements are
    /// reckoned at 32 bytes each.
    pub memory: u64,
    /// Where an uncompressed intermediate copy goes, when the two layouts cut across each other
    /// too much for the memory. By default the system's folder for temporary files.
    pub scratch: PathBuf,
    /// Removes a Zarr node that is at the destination.
    pub overwrite: bool,
    /// Goes on with an unfinished copy of the same source and layout, if there is one.
    pub resume: bool,
}

impl Default for CopyOptions<'_> {
    fn default() -> Self {
        Self {
            zarr_format: None,
            layout: None,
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
pub fn copy(
    source: &Node,
    destination: &Location,
    options: &CopyOptions,
    progress: Progress,
) -> Result<()> {
    copy_at(source.location(), destination, options, progress).map(drop)
}

/// As [`copy`], for a node that need not open. It returns remarks for the user, such as which arrays
/// have kept their layout because they do not open.
pub fn copy_at(
    source: &Location,
    destination: &Location,
    options: &CopyOptions,
    progress: Progress,
) -> Result<Vec<String>> {
    destination.check_writable()?;
    if source.overlaps(destination) {
        let [source, destination] = [source, destination].map(Location::to_string);
        return Err(Error::Invalid(format!("{source:?} and {destination:?} overlap")));
    }
    let destination = destination.clone().with_options(|options| options.single_writer = true);
    let members: Vec<Member> =
        live_members(source)?.into_iter().map(Member::into_sound).collect::<Result<_>>()?;
    let mut planner = Planner::new(&members, &destination, options);
    let nodes: Vec<Planned> =
        members.iter().map(|member| planner.plan(member)).collect::<Result<_>>()?;
    let tally = Tally::of_arrays(progress, &members);

    let is_resumed = begin(&nodes, options)?;
    let mut unfinished_groups = Vec::new();
    for (nth, node) in nodes.iter().enumerate() {
        if nth > 0 && !node.claim(is_resumed)? {
            tally.add(node.source.array().map_or(0, size_of));
            continue;
        }
        node.copy_chunks(options, is_resumed, &tally)?;
        node.copy_files(options)?;
        if node.source.is_group() {
            unfinished_groups.push(node);
        } else {
            node.finish()?;
        }
    }
    unfinished_groups.into_iter().rev().try_for_each(Planned::finish)?;
    Ok(planner.remarks)
}

/// Claims the root of the copy, and says whether an earlier one is being resumed.
fn begin(nodes: &[Planned], options: &CopyOptions) -> Result<bool> {
    let root = &nodes[0];
    let location = &root.location;
    if options.resume && root.is_marked()? {
        return Ok(true);
    }
    let stored = document::read(location, V3).ok().flatten();
    if !options.overwrite && stored.is_some_and(|stored| stored.get(UNFINISHED_COPY).is_some()) {
        return Err(Error::UnfinishedCopy { location: location.to_string() });
    }
    root.documents.prepare(location, options.overwrite)?;
    let files = nodes.iter().flat_map(|node| node.files.iter().map(|name| node.location.key(name)));
    let files: HashSet<String> = files.collect();
    // Nodes below a folder that is no node would become members of the copy.
    let is_in_the_way = |key: &str| {
        if files.contains(key) {
            return !options.overwrite;
        }
        document::ALL.iter().any(|name| key.ends_with(name))
    };
    let present = location.store().walk(location.path())?;
    if let Some((key, _)) = present.iter().find(|(key, _)| is_in_the_way(key)) {
        let problem = format!("it holds {key:?}");
        return Err(Error::Occupied { location: location.to_string(), problem });
    }
    root.mark().map(|()| false)
}

impl Planned<'_> {
    fn marker(&self) -> Json {
        let mut marker = GroupMetadata::default();
        marker.extensions.insert(UNFINISHED_COPY.into(), self.intent.clone());
        marker.to_json()
    }

    /// Whether an unfinished copy is here. One of something else is an error.
    fn is_marked(&self) -> Result<bool> {
        match document::read(&self.location, V3)?
            .as_ref()
            .and_then(|stored| stored.get(UNFINISHED_COPY))
        {
            Some(intent) if *intent != self.intent => Err(Error::Occupied {
                location: self.location.to_string(),
                problem: "the unfinished copy there has another source or layout".into(),
            }),
            found => Ok(found.is_some()),
        }
    }

    /// Marks the node as unfinished. False if the copy that is being resumed has finished it.
    fn claim(&self, is_resumed: bool) -> Result<bool> {
        if is_resumed && Documents::fetch_main(&self.location)?.is_some() {
            return self.is_marked();
        }
        self.mark().map(|()| true)
    }

    fn mark(&self) -> Result<()> {
        document::put(
            &self.location,
            V3,
            document::encode(&self.location, V3, &self.marker())?,
            Condition::Always,
        )
    }

    fn copy_chunks(&self, options: &CopyOptions, is_resumed: bool, tally: &Tally) -> Result<()> {
        let (Some(source), Some(target)) = (self.source.array(), &self.target) else {
            return Ok(());
        };
        let checked_filter = lossy::inherited_filter(source, target);
        let checked_filter = checked_filter.as_deref();
        let job = Job {
            source,
            target,
            checked_filter,
            options,
            is_resumed,
            tally,
            weight: size_of(source),
        };
        match encoded::object_cost(source, target)?.filter(|&cost| cost <= options.memory) {
            Some(cost) => job.move_encoded(cost),
            None => job.copy_values(),
        }
    }

    /// Hidden documents go last, so that they announce no chunk that is not there yet.
    fn copy_files(&self, options: &CopyOptions) -> Result<()> {
        let (documents, files): (Vec<_>, Vec<_>) =
            self.files.iter().partition(|name| document::ALL.contains(&name.as_str()));
        // Their sizes are not known, so each is reckoned at a share of the memory.
        let size = options.memory / 8;
        let workers = Scoped::new(self.location.options().threads.count());
        write::for_each_object(&self.location, &workers, files.len(), size, |nth| {
            self.copy_file(files[nth])
        })?;
        documents.into_iter().try_for_each(|name| self.copy_file(name))
    }

    fn copy_file(&self, name: &str) -> Result<()> {
        let source = &self.source.location;
        let key = source.key(name);
        let fetched = source.store().get(&key, ByteRange::ALL, None)?;
        let bytes = fetched.ok_or_else(|| super::unreadable(&key))?.bytes;
        document::put(&self.location, name, bytes, Condition::Always)
    }

    fn finish(&self) -> Result<()> {
        self.documents.replace_marker(&self.location)?;
        match self.consolidation {
            Consolidation::Renewed => {
                let snapshot = self.source.snapshot.iter();
                let listed =
                    snapshot.flat_map(|snapshot| snapshot.paths_below(self.source.location.path()));
                Group::open(&self.location)?.consolidate_also(listed.map(str::to_owned).collect())
            }
            Consolidation::AsItIs if self.documents.name != V3 => self.copy_file(V2_CONSOLIDATED),
            _ => Ok(()),
        }
    }
}

/// Whether a chunk that is absent in `source` reads the same, bit for bit and to every reader, if it
/// is absent in `target`.
fn keeps_absent(source: &Array, target: &Array) -> bool {
    let (from, to) = (source.metadata(), target.metadata());
    from.fill_element() == to.fill_element()
        && from.oddity(OddPart::FillValue) == to.oddity(OddPart::FillValue)
        && (to.fill_value.is_some() || from.fill_value.is_none())
}

/// The chunks of one array.
#[derive(Clone, Copy)]
struct Job<'a> {
    source: &'a Array,
    target: &'a Array,
    /// What is written through this filter is read back.
    checked_filter: Option<&'a str>,
    options: &'a CopyOptions<'a>,
    is_resumed: bool,
    tally: &'a Tally<'a>,
    /// This job's share of the progress.
    weight: u64,
}

impl Job<'_> {
    /// The objects that an interrupted copy has stored. Each was stored in one step.
    fn already_stored(&self) -> Result<HashSet<zarr_grid::Coordinates>> {
        let stored = if self.is_resumed { super::stored_chunks(self.target)? } else { None };
        Ok(stored.into_iter().flatten().map(|(chunk, _)| chunk).collect())
    }
}
