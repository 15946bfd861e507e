//! Copies of all descendants' documents, kept in one place so that listing takes one request.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;
use zarr_meta::{GroupMetadata, Json, JsonObject, OddPart, Oddity, ZarrFormat};
use zarr_store::{check_key, join};

use super::copies::{copies_in, file_of, has_copies, replace_file};
use super::{Found, Group, Node, gone};
use crate::document::{
    self, Documents, Guess, Lookup, V2_ATTRIBUTES, V2_CONSOLIDATED, V2_GROUP, V3,
};
use crate::driver::{Io, Tasks};
use crate::remove::is_chunk_key;
use crate::retry::Attempts;
use crate::{Error, Location, Result};

/// Consolidated documents, by their key in the store.
#[derive(Debug)]
pub(crate) struct Snapshot(BTreeMap<String, Json>);

impl Snapshot {
    /// A `.zmetadata` that cannot be used becomes an oddity of the group.
    pub async fn load(
        lookup: &mut Lookup<'_>,
        group: &mut GroupMetadata,
    ) -> Result<Option<Arc<Self>>> {
        let location = lookup.location;
        let (documents, name) = match group.zarr_format {
            ZarrFormat::V3 => (group.consolidated.clone(), V3),
            ZarrFormat::V2 => {
                let Some(file) = lookup.get(V2_CONSOLIDATED).await? else { return Ok(None) };
                match document::parse(location, V2_CONSOLIDATED, &file.bytes) {
                    // Its chunks are in other files, and would all read as absent.
                    Ok(file) if file.get("record_size").is_some() => {
                        return Err(crate::Error::Unsupported(format!(
                            "{:?} holds Kerchunk's references in Parquet; write them as JSON",
                            location.to_string()
                        )));
                    }
                    Ok(mut file) => (copies_in(&mut file, ZarrFormat::V2).map(take), ""),
                    Err(error) => {
                        group.oddities.push(Oddity::new(OddPart::Consolidated, error));
                        return Ok(None);
                    }
                }
            }
        };
        let by_key = |documents: JsonObject| {
            // A path with an empty name in it would make a group its own member.
            let valid = documents.into_iter().filter(|(path, _)| check_key(path).is_ok());
            valid.map(|(path, json)| (join(&location.key(&path), name), json)).collect()
        };
        Ok(documents.map(|documents| Arc::new(Self(by_key(documents)))))
    }

    /// The name and contents of a node's main document.
    fn main(&self, location: &Location) -> Option<(&'static str, Json)> {
        let get = |name| Some((name, self.0.get(&location.key(name))?.clone()));
        let (name, mut main) = document::MAIN.into_iter().find_map(get)?;
        if let Json::Object(fields) = &mut main {
            fields.shift_remove("consolidated_metadata");
        }
        Some((name, main))
    }

    pub async fn open(self: &Arc<Self>, io: Io<'_>, location: &Location) -> Result<Option<Node>> {
        let Some((name, main)) = self.main(location) else { return Ok(None) };
        let attributes = self.0.get(&location.key(V2_ATTRIBUTES)).cloned().unwrap_or_default();
        let attributes =
            attributes.into_attributes().map_err(|error| Oddity::new(OddPart::Attributes, error));
        let metadata = document::interpret(location, name, (main, Vec::new()), attributes)?;
        Node::new(io, location, metadata, None, Some(self.clone())).await.map(Some)
    }

    /// A node's documents as they would be stored on their own.
    pub fn documents(&self, location: &Location) -> Option<Documents> {
        let (name, main) = self.main(location)?;
        let attributes = self.0.get(&location.key(V2_ATTRIBUTES));
        Some(Documents {
            name,
            main: format!("{main:#}").into(),
            v2_attributes: attributes.map(|attributes| Ok(format!("{attributes:#}").into())),
        })
    }

    /// Gives v2 documents that lack `.zattrs` the attributes that are here.
    pub fn complete(&self, location: &Location, documents: &mut Documents) {
        let attributes = self.0.get(&location.key(V2_ATTRIBUTES));
        let attributes =
            attributes.filter(|json| json.as_object().is_some_and(|all| !all.is_empty()));
        if documents.zarr_format() == ZarrFormat::V2 && documents.v2_attributes.is_none() {
            documents.v2_attributes = attributes.map(|json| Ok(format!("{json:#}").into()));
        }
    }

    /// The path of every node below `folder`, relative to it.
    pub fn paths_below(&self, folder: &str) -> impl Iterator<Item = &str> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let keys =
            self.0.range(prefix.clone()..).map_while(move |(key, _)| key.strip_prefix(&prefix));
        let split = keys.filter_map(|key| key.rsplit_once('/'));
        split.filter(|(_, name)| document::MAIN.contains(name)).map(|(path, _)| path)
    }

    /// The folders in `folder` that are nodes or have one below them.
    pub fn folders(&self, folder: &str) -> impl Iterator<Item = String> {
        self.paths_below(folder).filter_map(|path| path.split('/').next()).map(str::to_owned)
    }

    pub fn children(&self, folder: &str) -> Vec<String> {
        let direct = self.paths_below(folder).filter(|path| !path.contains('/'));
        let mut names: Vec<String> = direct.map(str::to_owned).collect();
        names.dedup();
        names
    }
}

impl Group {
    /// Stores copies of all descendants' documents with this group. Every change of ours keeps them
    /// up to date; call this again after another program's. A node that the old copies describe and
    /// a walk does not reach stays in them, as long as there are chunks or nodes in its folder.
    ///
    /// It fails if the store cannot list, or if the copies are larger than a document [may
    /// be](crate::Options::max_metadata_size).
    pub fn consolidate(&mut self) -> Result<()> {
        self.change(async |group, io| {
            let (location, format) = (&group.location, group.metadata.zarr_format);
            // A writer that looks for copies just before the first are stored finds none to update.
            if !has_copies(io, location, format).await? {
                consolidate(io, location, format, BTreeSet::new()).await?;
            }
            consolidate(io, location, format, BTreeSet::new()).await
        })
    }

    /// All nodes below, with those at `unreached` and those that only the old copies name.
    pub(super) async fn descendants(
        &self,
        io: Io<'_>,
        mut unreached: BTreeSet<String>,
    ) -> Result<Found> {
        let mut nodes = self.walk_below(io, String::new()).await?;
        let mut lookup = Lookup::new(io, &self.location, Guess::V3);
        let old = Snapshot::load(&mut lookup, &mut GroupMetadata::clone(&self.metadata)).await?;
        unreached.extend(
            old.iter().flat_map(|old| old.paths_below(self.location.path())).map(str::to_owned),
        );
        for (path, _) in &nodes {
            unreached.remove(path);
        }
        let paths = &Vec::from_iter(unreached);
        let old = old.as_ref();
        let find = |io, nth: usize| async move {
            let node = find_unreached(io, &self.join(&paths[nth])?, old).await.transpose();
            Ok(node.map(|node| (paths[nth].clone(), node)))
        };
        nodes.extend(io.map(Tasks::of_requests(paths.len()), find).await?.into_iter().flatten());
        Ok(nodes)
    }
}

/// Also takes in the nodes at `unreached`, which may be below folders that are no groups.
pub(crate) async fn consolidate(
    io: Io<'_>,
    location: &Location,
    format: ZarrFormat,
    unreached: BTreeSet<String>,
) -> Result<()> {
    let location = &location.clone().with_options(|options| options.use_consolidated = Some(false));
    location.check_writable()?;
    let name = file_of(format);
    let mut attempts = Attempts::begin(io, location);
    loop {
        let seen = document::fetch(io, location, name).await?;
        let live = Group::reopen(io, location, format).await?;
        let copies = gather(io, &live, unreached.clone()).await?;
        let old = seen.as_ref().map(|seen| document::parse(location, name, &seen.bytes));
        let mut old = old.transpose()?;
        // As text, in which NaN equals itself.
        let text = |copies: Option<JsonObject>| Json::from(copies).to_string();
        let stored = old.as_mut().and_then(|old| copies_in(old, format));
        if text(stored.cloned()) == text(Some(copies.clone())) {
            return Ok(());
        }
        let file = if format == ZarrFormat::V2 {
            Json::object([("metadata", copies.into()), ("zarr_consolidated_format", 1.into())])
        } else {
            let metadata = GroupMetadata::from_v3(old.ok_or_else(|| gone(location))?);
            let mut metadata = metadata.map_err(document::invalid(location, V3))?;
            metadata.consolidated = Some(copies);
            metadata.to_json()
        };
        let Err(error) = replace_file(io, location, name, seen.as_ref(), &file).await else {
            return Ok(());
        };
        attempts.after(io, error).await?;
    }
}

/// The copies of all nodes below the group `live`.
async fn gather(io: Io<'_>, live: &Group, unreached: BTreeSet<String>) -> Result<JsonObject> {
    let location = &live.location;
    Error::refuse(location, live.metadata.oddity(OddPart::Attributes))?;
    let mut nodes = live.descendants(io, unreached).await?;
    // A marker among the copies would make readers refuse the whole group. Its node is added once it is whole.
    nodes.retain(|(_, node)| !matches!(node, Err(Error::UnfinishedCopy { .. })));
    nodes.sort_by_cached_key(|(path, _)| order_of(path));

    let format = live.metadata.zarr_format;
    let mut documents = JsonObject::new();
    if format == ZarrFormat::V2 {
        documents.insert(V2_GROUP.into(), live.metadata.to_json());
        documents.insert(V2_ATTRIBUTES.into(), live.attributes().clone().into());
    }
    for (path, node) in nodes {
        documents.extend(copies_of(io, &live.join(&path)?, node, &path, format).await?);
    }
    Ok(documents)
}

/// The entries that stand for `node` in consolidated metadata of `format`, where it has `path`.
pub(super) async fn copies_of(
    io: Io<'_>,
    location: &Location,
    node: Result<Node>,
    path: &str,
    format: ZarrFormat,
) -> Result<Vec<(String, Json)>> {
    let (name, main, attributes) = copy_of(io, location, node).await?;
    Ok(match (format, name) {
        (ZarrFormat::V3, V3) => vec![(path.to_owned(), main)],
        (ZarrFormat::V2, name) if name != V3 => {
            vec![(join(path, V2_ATTRIBUTES), attributes.into()), (join(path, name), main)]
        }
        // A node of the other format is no member for other readers.
        _ => Vec::new(),
    })
}

/// zarr-python's order. It leaves ties to chance, and here they stay in byte order.
pub(super) fn order_of(path: &str) -> (usize, String, String) {
    let folded = caseless::default_case_fold_str(&path.nfkc().collect::<String>());
    (path.matches('/').count(), folded, path.to_owned())
}

/// The stored node, or else the `old` copy if that is all that describes some objects.
async fn find_unreached(
    io: Io<'_>,
    location: &Location,
    old: Option<&Arc<Snapshot>>,
) -> Result<Option<Node>> {
    let stored = Node::find(io, location, Guess::Anything).await?;
    let Some(old) = old.filter(|_| stored.is_none()) else { return Ok(stored) };
    // Removing a node leaves the user's own files.
    let mut holds_zarr = false;
    let look = |key: String, _| {
        let name = key.rsplit('/').next().unwrap_or_default();
        holds_zarr |= is_chunk_key(name) || document::MAIN.contains(&name);
        Ok(())
    };
    io.walk_all(location, location.path(), look).await?;
    if holds_zarr { old.open(io, location).await } else { Ok(None) }
}

/// The name, contents and attributes of a node's main document, as zarr-python consolidates it.
async fn copy_of(
    io: Io<'_>,
    location: &Location,
    node: Result<Node>,
) -> Result<(&'static str, Json, JsonObject)> {
    match node {
        Ok(Node::Array(array)) => {
            array.state.require(OddPart::Attributes)?;
            array.state.check_rewritable()?;
            Ok((
                array.state.document_name(),
                array.metadata().to_json(),
                array.attributes().clone(),
            ))
        }
        Ok(Node::Group(group)) => {
            Error::refuse(location, group.metadata.oddity(OddPart::Attributes))?;
            let mut metadata = GroupMetadata::clone(&group.metadata);
            metadata.consolidated = Some(JsonObject::new());
            if metadata.zarr_format == ZarrFormat::V2 {
                let block = [
                    ("metadata", JsonObject::new().into()),
                    ("must_understand", false.into()),
                    ("kind", "inline".into()),
                ];
                metadata.extensions.insert("consolidated_metadata".into(), Json::object(block));
                metadata.consolidated = None;
            }
            Ok((
                document::group_document(metadata.zarr_format),
                metadata.to_json(),
                metadata.attributes,
            ))
        }
        // Other readers may have the codec or type that we lack, so its document goes in as it is.
        Err(error) => {
            let documents =
                Lookup::run(io, location, Guess::V3, Documents::look_up).await?.ok_or(error)?;
            let attributes = documents.parse_v2_attributes();
            let attributes = attributes.map_err(|oddity| Error::odd(location, &oddity))?;
            Ok((documents.name, documents.parse_whole(location)?, attributes))
        }
    }
}
