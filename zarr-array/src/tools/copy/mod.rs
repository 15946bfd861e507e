//! Copies an array or a hierarchy, with a new layout if one is wanted.
//!
//! Until a node is whole, its `zarr.json` is a marker with a field that no reader understands, so
//! every reader refuses it.

mod encoded;
mod values;

use std::path::PathBuf;

use zarr_meta::{ArrayMetadata, GroupMetadata, Json, ZarrFormat};
use zarr_store::Condition;

use super::{Progress, Tally, all_nodes, size_of};
use crate::create::Documents;
use crate::document::{self, UNFINISHED_COPY, V3};
use crate::state::State;
use crate::{Array, ArrayBuilder, Error, Location, Node, Result};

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

/// One node of the copy.
struct Planned {
    location: Location,
    documents: Documents,
    /// The source, and a handle that writes the copy's chunks before it has a document.
    arrays: Option<(Array, Array)>,
    /// What the marker holds, so that a resumed copy is known to be the same.
    intent: Json,
}

/// Copies `source` and all below it to `destination`. Every node is checked before anything is
/// written. Chunks that are absent stay so, and ones whose encoding stays are not decoded,
/// unless the fill value changes.
pub fn copy(
    source: &Node,
    destination: &Location,
    options: &CopyOptions,
    progress: Progress,
) -> Result<()> {
    destination.check_writable()?;
    if source.location().overlaps(destination) {
        return Err(Error::Invalid(format!(
            "{:?} and {:?} overlap",
            source.location().to_string(),
            destination.to_string()
        )));
    }
    let destination = destination.clone().with_options(|options| options.single_writer = true);
    let nodes = all_nodes(source)?
        .into_iter()
        .map(|(path, node)| plan(node?, destination.join(&path)?, options));
    let nodes: Vec<Planned> = nodes.collect::<Result<_>>()?;
    let arrays = nodes.iter().filter_map(|node| node.arrays.as_ref());
    let tally = Tally::new(
        progress,
        arrays.map(|(source, _)| size_of(source)).fold(0, u64::saturating_add),
    );

    let root = &nodes[0];
    let is_resumed = root.begin(options)?;
    root.copy_chunks(options, is_resumed, &tally)?;
    for node in &nodes[1..] {
        if !is_resumed || document::fetch_main(&node.location)?.is_none() {
            node.mark()?;
        } else if !node.is_marked()? {
            tally.add(node.arrays.as_ref().map_or(0, |(source, _)| size_of(source)));
            continue;
        }
        node.copy_chunks(options, is_resumed, &tally)?;
        node.finish()?;
    }
    root.finish()?;
    match Node::open(
        source.location().clone().with_options(|options| options.use_consolidated = Some(true)),
    )? {
        Node::Group(group) if group.uses_consolidated() => {
            crate::Group::open(destination)?.consolidate()
        }
        _ => Ok(()),
    }
}

fn plan(source: Node, location: Location, options: &CopyOptions) -> Result<Planned> {
    let from = Json::from(source.location().identity());
    let (documents, arrays, document) = match source {
        Node::Group(group) => {
            let mut metadata =
                GroupMetadata::new(options.zarr_format.unwrap_or(group.metadata().zarr_format));
            metadata.attributes = group.attributes().clone();
            if metadata.zarr_format == group.metadata().zarr_format {
                metadata.extensions = group.metadata().extensions.clone();
            }
            (Documents::of_group(&location, &metadata)?, None, metadata.to_json())
        }
        Node::Array(array) => {
            let mut state = State::new(&location, new_metadata(&array, &location, options)?, None)?;
            let document = state.metadata.to_json();
            let documents = Documents::new(
                &location,
                state.document_name(),
                &document,
                &state.metadata.attributes,
            )?;
            state.is_unannounced = true;
            let target = Array::from_state(state);
            if encoded::object_cost(&array, &target)?.is_none_or(|cost| cost > options.memory) {
                values::check_memory(&array, &target, options.memory)?;
            }
            (documents, Some((array, target)), document)
        }
    };
    let intent =
        Json::object([("must_understand", true.into()), ("source", from), ("metadata", document)]);
    Ok(Planned { location, documents, arrays, intent })
}

fn new_metadata(
    array: &Array,
    location: &Location,
    options: &CopyOptions,
) -> Result<ArrayMetadata> {
    let format = options.zarr_format.unwrap_or(array.metadata().zarr_format());
    if options.layout.is_none() && format == array.metadata().zarr_format() {
        return Ok(array.metadata().clone());
    }
    let builder = ArrayBuilder::like(array.metadata(), format)?;
    let builder = options.layout.iter().fold(builder, |builder, change| change(array, builder));
    let named =
        |error| Error::Invalid(format!("cannot copy {:?}: {error}", array.location().to_string()));
    let mut metadata = builder.metadata(location, format).map_err(named)?;
    let source = array.metadata();
    if (&metadata.shape, &metadata.data_type) != (&source.shape, &source.data_type) {
        return Err(Error::Invalid("a copy keeps the shape and the data type".into()));
    }
    if format == source.zarr_format() {
        metadata.extensions = source.extensions.clone();
    }
    Ok(metadata)
}

impl Planned {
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

    /// Claims the root of the copy, and says whether an earlier one is being resumed.
    fn begin(&self, options: &CopyOptions) -> Result<bool> {
        if options.resume && self.is_marked()? {
            return Ok(true);
        }
        let stored = document::read(&self.location, V3).ok().flatten();
        if !options.overwrite && stored.is_some_and(|stored| stored.get(UNFINISHED_COPY).is_some())
        {
            return Err(Error::UnfinishedCopy { location: self.location.to_string() });
        }
        self.documents.prepare(&self.location, options.overwrite)?;
        // Nodes below a folder that is no node would become members of the copy.
        let store = self.location.store();
        if let Some((key, _)) = store
            .walk(self.location.path())?
            .into_iter()
            .find(|(key, _)| document::ALL.iter().any(|name| key.ends_with(name)))
        {
            return Err(Error::Occupied {
                location: self.location.to_string(),
                problem: format!("it holds {key:?}"),
            });
        }
        self.mark().map(|()| false)
    }

    fn mark(&self) -> Result<()> {
        document::put(
            &self.location,
            V3,
            &document::encode(&self.location, V3, &self.marker())?,
            Condition::Always,
        )
    }

    fn copy_chunks(&self, options: &CopyOptions, is_resumed: bool, tally: &Tally) -> Result<()> {
        let Some((source, target)) = &self.arrays else { return Ok(()) };
        let job = Job { source, target, options, is_resumed, tally, weight: size_of(source) };
        match encoded::object_cost(source, target)?.filter(|&cost| cost <= options.memory) {
            Some(cost) => job.move_encoded(cost),
            None => job.copy_values(),
        }
    }

    fn finish(&self) -> Result<()> {
        self.documents.replace_marker(&self.location)
    }
}

/// The chunks of one array.
#[derive(Clone, Copy)]
struct Job<'a> {
    source: &'a Array,
    target: &'a Array,
    options: &'a CopyOptions<'a>,
    is_resumed: bool,
    tally: &'a Tally<'a>,
    /// This job's share of the progress.
    weight: u64,
}

impl Job<'_> {
    /// The objects that an interrupted copy has stored. Each was stored in one step.
    fn already_stored(&self) -> Result<std::collections::HashSet<zarr_grid::Coordinates>> {
        let stored = if self.is_resumed { super::stored_chunks(self.target)? } else { None };
        Ok(stored.into_iter().flatten().map(|(chunk, _)| chunk).collect())
    }
}
