//! Copies of all descendants' documents, kept in one place so that listing takes one request.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;
use zarr_meta::{GroupMetadata, Json, JsonObject, OddPart, Oddity, ZarrFormat};
use zarr_store::{check_key, join};

use super::{Found, Group, Node};
use crate::document::{
    self, Documents, Guess, Lookup, Metadata, V2_ATTRIBUTES, V2_CONSOLIDATED, V2_GROUP, V3,
};
use crate::driver::{Io, Tasks};
use crate::remove::is_chunk_key;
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
                match document::parse(location, V2_CONSOLIDATED, &file) {
                    Ok(file) => (v2_documents(&file), ""),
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

    pub fn open(self: &Arc<Self>, location: &Location) -> Result<Option<Node>> {
        let Some((name, main)) = self.main(location) else { return Ok(None) };
        let attributes = self.0.get(&location.key(V2_ATTRIBUTES)).cloned().unwrap_or_default();
        let attributes =
            attributes.into_attributes().map_err(|error| Oddity::new(OddPart::Attributes, error));
        let metadata = Metadata::new(location, name, (main, Vec::new()), attributes)?;
        Node::new(location, metadata, None, Some(self.clone())).map(Some)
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

fn v2_documents(file: &Json) -> Option<JsonObject> {
    file.get("metadata")?.as_object().cloned()
}

fn v2_file(documents: JsonObject) -> Json {
    Json::object([("metadata", documents.into()), ("zarr_consolidated_format", 1.into())])
}

impl Group {
    /// Stores copies of all descendants' documents with this group. They are not kept up to date,
    /// so call this again after a change. A node that the old copies describe and a walk does not
    /// reach stays in them, as long as there are chunks or nodes in its folder.
    pub fn consolidate(&mut self) -> Result<()> {
        self.change(async |group, io| {
            consolidate(io, &group.location, group.metadata.zarr_format, BTreeSet::new()).await
        })
    }

    /// Changes the stored consolidated documents, if there are any.
    pub(super) async fn change_consolidated(
        &self,
        io: Io<'_>,
        change: impl Fn(&mut JsonObject),
    ) -> Result<()> {
        if self.metadata.zarr_format == ZarrFormat::V3 {
            return self
                .modify_v3(io, |group| Ok(group.consolidated.as_mut().map(&change).is_some()))
                .await;
        }
        let change_file = |file| {
            let Some(Json::Object(mut file)) = file else { return Ok(None) };
            let Some(Json::Object(documents)) = file.get_mut("metadata") else { return Ok(None) };
            change(documents);
            Ok(Some(Json::Object(file)))
        };
        document::update(io, &self.location, V2_CONSOLIDATED, change_file).await
    }

    /// All nodes below, with those at `unreached` and those that only the old copies name.
    async fn descendants(&self, io: Io<'_>, mut unreached: BTreeSet<String>) -> Result<Found> {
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
    let live = Group::reopen(io, location, format).await?;
    Error::refuse(location, live.metadata.oddity(OddPart::Attributes))?;
    let mut nodes = live.descendants(io, unreached).await?;
    nodes.sort_by_cached_key(|(path, _)| order_of(path));

    let format = live.metadata.zarr_format;
    let mut documents = JsonObject::new();
    if format == ZarrFormat::V2 {
        documents.insert(V2_GROUP.into(), live.metadata.to_json());
        documents.insert(V2_ATTRIBUTES.into(), live.attributes().clone().into());
    }
    for (path, node) in nodes {
        let (name, main, attributes) = copy_of(io, &live.join(&path)?, node).await?;
        match (format, name) {
            (ZarrFormat::V3, V3) => documents.extend([(path, main)]),
            (ZarrFormat::V2, name) if name != V3 => {
                documents.insert(join(&path, V2_ATTRIBUTES), attributes.into());
                documents.insert(join(&path, name), main);
            }
            // A node of the other format is no member for other readers.
            _ => {}
        }
    }
    if format == ZarrFormat::V2 {
        return document::update(io, location, V2_CONSOLIDATED, |_| {
            Ok(Some(v2_file(documents.clone())))
        })
        .await;
    }
    let replace = |metadata: &mut GroupMetadata| {
        metadata.consolidated = Some(documents.clone());
        Ok(true)
    };
    live.modify_v3(io, replace).await
}

/// zarr-python's order. It leaves ties to chance, and here they stay in byte order.
fn order_of(path: &str) -> (usize, String, String) {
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
    if holds_zarr { old.open(location) } else { Ok(None) }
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
            let documents = Documents::fetch(io, location).await?.ok_or(error)?;
            let attributes = documents.parse_v2_attributes();
            let attributes = attributes.map_err(|oddity| Error::odd(location, &oddity))?;
            Ok((documents.name, documents.parse_whole(location)?, attributes))
        }
    }
}
