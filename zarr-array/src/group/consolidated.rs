//! Copies of all descendants' documents, kept in one place so that listing takes one request.

use std::collections::BTreeMap;
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;
use zarr_meta::{GroupMetadata, Json, JsonObject, ZarrFormat};
use zarr_store::{check_key, join};

use super::{Group, Node};
use crate::document::{self, V2_ATTRIBUTES, V2_CONSOLIDATED, V2_GROUP, V3};
use crate::{Location, Result};

/// Consolidated documents, by their key in the store.
#[derive(Debug)]
pub(super) struct Snapshot(BTreeMap<String, Json>);

impl Snapshot {
    pub fn load(location: &Location, group: &GroupMetadata) -> Result<Option<Arc<Self>>> {
        if !location.options().use_consolidated.unwrap_or(location.store().capabilities().remote) {
            return Ok(None);
        }
        let (documents, name) = match group.zarr_format {
            ZarrFormat::V3 => (group.consolidated.clone(), V3),
            ZarrFormat::V2 => {
                (document::read(location, V2_CONSOLIDATED)?.as_ref().and_then(v2_documents), "")
            }
        };
        let by_key = |documents: JsonObject| {
            // A path with an empty name in it would make a group its own member.
            let valid = documents.into_iter().filter(|(path, _)| check_key(path).is_ok());
            valid.map(|(path, json)| (join(&location.key(&path), name), json)).collect()
        };
        Ok(documents.map(|documents| Arc::new(Self(by_key(documents)))))
    }

    pub fn open(self: &Arc<Self>, location: &Location) -> Result<Option<Node>> {
        let get = |name| self.0.get(&location.key(name)).cloned();
        let Some((name, mut main)) =
            document::MAIN.into_iter().find_map(|name| Some((name, get(name)?)))
        else {
            return Ok(None);
        };
        if let Json::Object(fields) = &mut main {
            fields.shift_remove("consolidated_metadata");
        }
        let metadata = document::interpret(location, name, main, || Ok(get(V2_ATTRIBUTES)))?;
        Node::new(location, metadata, None, Some(self.clone())).map(Some)
    }

    pub fn children(&self, folder: &str) -> Vec<String> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let below = self.0.range(prefix.clone()..).map_while(|(key, _)| key.strip_prefix(&prefix));
        let main = below
            .filter_map(|rest| rest.split_once('/'))
            .filter(|(_, name)| document::MAIN.contains(name));
        let mut names: Vec<String> = main.map(|(child, _)| child.to_owned()).collect();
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
    /// so call this again after a change.
    pub fn consolidate(&mut self) -> Result<()> {
        let live = Self::open(
            self.location.clone().with_options(|options| options.use_consolidated = Some(false)),
        )?;
        let mut nodes = live.walk()?;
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
                true
            })?,
        }
        self.refresh()
    }

    /// Changes the stored consolidated documents, if there are any.
    pub(super) fn change_consolidated(&self, change: impl Fn(&mut JsonObject)) -> Result<()> {
        match self.metadata.zarr_format {
            ZarrFormat::V3 => {
                self.modify_v3(|metadata| metadata.consolidated.as_mut().map(&change).is_some())
            }
            ZarrFormat::V2 => document::update(&self.location, V2_CONSOLIDATED, |file| {
                let mut documents = file.as_ref().and_then(v2_documents);
                documents.as_mut().map(&change);
                Ok(documents.map(v2_file))
            }),
        }
    }
}

/// The name, contents and attributes of a node's main document, as zarr-python consolidates it.
fn copy_of(location: &Location, node: Result<Node>) -> Result<(&'static str, Json, JsonObject)> {
    match node {
        Ok(Node::Array(array)) => Ok((
            array.state.document_name(),
            array.metadata().to_json(),
            array.attributes().clone(),
        )),
        Ok(Node::Group(group)) => {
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
            let (name, stored) = document::fetch_main(location)?.ok_or(error)?;
            let attributes =
                document::v2_attributes(location, document::read(location, V2_ATTRIBUTES)?)?;
            Ok((name, document::parse(location, name, &stored)?, attributes))
        }
    }
}
