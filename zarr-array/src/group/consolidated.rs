//! Copies of all descendants' documents, kept in one place so that listing takes one request.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;
use zarr_meta::{GroupMetadata, Json, JsonObject, OddPart, Oddity, ZarrFormat};
use zarr_store::{check_key, join};

use super::{Group, Node};
use crate::document::{self, Documents, Metadata, V2_ATTRIBUTES, V2_CONSOLIDATED, V2_GROUP, V3};
use crate::remove::is_chunk_key;
use crate::{Error, Location, Result};

/// Consolidated documents, by their key in the store.
#[derive(Debug)]
pub(crate) struct Snapshot(BTreeMap<String, Json>);

impl Snapshot {
    /// A `.zmetadata` that cannot be used becomes an oddity of the group.
    pub fn load(location: &Location, group: &mut GroupMetadata) -> Result<Option<Arc<Self>>> {
        let (documents, name) = match group.zarr_format {
            ZarrFormat::V3 => (group.consolidated.clone(), V3),
            ZarrFormat::V2 => match document::read(location, V2_CONSOLIDATED) {
                Err(error @ Error::Metadata { .. }) => {
                    group.oddities.push(Oddity::new(OddPart::Consolidated, error));
                    return Ok(None);
                }
                file => (file?.as_ref().and_then(v2_documents), ""),
            },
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
        self.consolidate_also(BTreeSet::new())
    }

    /// Also takes in the nodes at `unreached`, which may be below folders that are no groups.
    pub(crate) fn consolidate_also(&mut self, mut unreached: BTreeSet<String>) -> Result<()> {
        let live = Self::open(
            self.location.clone().with_options(|options| options.use_consolidated = Some(false)),
        )?;
        Error::refuse(&self.location, live.metadata.oddity(OddPart::Attributes))?;
        let mut nodes = live.walk()?;
        let old = Snapshot::load(&live.location, &mut GroupMetadata::clone(&live.metadata))?;
        unreached.extend(
            old.iter().flat_map(|old| old.paths_below(live.location.path())).map(str::to_owned),
        );
        for (path, _) in &nodes {
            unreached.remove(path);
        }
        for path in unreached {
            let node = find_unreached(&live.join(&path)?, old.as_ref()).transpose();
            nodes.extend(node.map(|node| (path, node)));
        }
        // zarr-python's order. It leaves ties to chance, and here they stay in byte order.
        nodes.sort_by_cached_key(|(path, _)| {
            (
                path.matches('/').count(),
                caseless::default_case_fold_str(&path.nfkc().collect::<String>()),
                path.clone(),
            )
        });
        let (format, mut documents) = (live.metadata.zarr_format, JsonObject::new());
        if format == ZarrFormat::V2 {
            documents.insert(V2_GROUP.into(), live.metadata.to_json());
            documents.insert(V2_ATTRIBUTES.into(), live.attributes().clone().into());
        }
        for (path, node) in nodes {
            let (name, main, attributes) = copy_of(&live.join(&path)?, node)?;
            match (format, name) {
                (ZarrFormat::V3, V3) => documents.extend([(path, main)]),
                (ZarrFormat::V2, name) if name != V3 => {
                    documents.extend([
                        (join(&path, V2_ATTRIBUTES), attributes.into()),
                        (join(&path, name), main),
                    ]);
                }
                // A node of the other format is no member for other readers.
                _ => {}
            }
        }
        match format {
            ZarrFormat::V2 => document::update(&self.location, V2_CONSOLIDATED, |_| {
                Ok(Some(v2_file(documents.clone())))
            })?,
            ZarrFormat::V3 => self.modify_v3(|metadata| {
                metadata.consolidated = Some(documents.clone());
                Ok(true)
            })?,
        }
        self.refresh()
    }

    /// Changes the stored consolidated documents, if there are any.
    pub(super) fn change_consolidated(&self, change: impl Fn(&mut JsonObject)) -> Result<()> {
        match self.metadata.zarr_format {
            ZarrFormat::V3 => {
                self.modify_v3(|metadata| Ok(metadata.consolidated.as_mut().map(&change).is_some()))
            }
            ZarrFormat::V2 => document::update(&self.location, V2_CONSOLIDATED, |file| {
                let Some(Json::Object(mut file)) = file else { return Ok(None) };
                let Some(Json::Object(documents)) = file.get_mut("metadata") else {
                    return Ok(None);
                };
                change(documents);
                Ok(Some(Json::Object(file)))
            }),
        }
    }
}

/// The stored node, or else the `old` copy if that is all that describes some objects.
fn find_unreached(location: &Location, old: Option<&Arc<Snapshot>>) -> Result<Option<Node>> {
    let stored = Node::find(location)?;
    let Some(old) = old.filter(|_| stored.is_none()) else { return Ok(stored) };
    // Removing a node leaves the user's own files.
    let is_zarr = |name: &str| is_chunk_key(name) || document::MAIN.contains(&name);
    let keys = location.store().walk(location.path())?;
    if keys.iter().filter_map(|(key, _)| key.rsplit('/').next()).any(is_zarr) {
        return old.open(location);
    }
    Ok(None)
}

/// The name, contents and attributes of a node's main document, as zarr-python consolidates it.
fn copy_of(location: &Location, node: Result<Node>) -> Result<(&'static str, Json, JsonObject)> {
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
            let documents = Documents::fetch(location)?.ok_or(error)?;
            let attributes = documents.parse_v2_attributes();
            let attributes = attributes.map_err(|oddity| Error::odd(location, &oddity))?;
            Ok((documents.name, documents.parse_whole(location)?, attributes))
        }
    }
}
