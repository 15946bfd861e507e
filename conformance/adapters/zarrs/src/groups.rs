//! Groups and consolidated metadata.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use zarrs::metadata_ext::group::consolidated_metadata::{
    ConsolidatedMetadata, ConsolidatedMetadataKind,
};
use zarrs::node::{Node, NodeMetadata};
use zarrs::storage::{StorePrefix, WritableStorageTraits};

use crate::{Group, Result, Store, edit_attributes, text, unsupported};

fn store_new(store: Arc<Store>, path: &str, is_v2: bool, attributes: &Value) -> Result<Group> {
    let document = match is_v2 {
        true => json!({"zarr_format": 2}),
        false => json!({"zarr_format": 3, "node_type": "group"}),
    };
    let mut group = Group::new_with_metadata(store, path, serde_json::from_value(document)?)?;
    *group.attributes_mut() = serde_json::from_value(attributes.clone())?;
    group.store_metadata()?;
    Ok(group)
}

/// zarrs leaves this to its caller.
pub fn create_parents(store: &Arc<Store>, path: &str, request: &Value) -> Result<()> {
    for (end, _) in path.trim_end_matches('/').match_indices('/') {
        let parent = &path[..end.max(1)];
        if Group::open(store.clone(), parent).is_err() {
            store_new(store.clone(), parent, request["format"] == 2, &json!({}))?;
        }
    }
    Ok(())
}

pub fn erase(store: &Store, path: &str) -> Result<()> {
    let prefix = StorePrefix::new(format!("{path}/").trim_start_matches('/'))?;
    Ok(store.erase_prefix(&prefix)?)
}

pub fn create(store: Arc<Store>, path: &str, request: &Value) -> Result<Group> {
    create_parents(&store, path, request)?;
    store_new(store, path, request["format"] == 2, &request["attributes"])
}

pub fn consolidate(store: Arc<Store>, path: &str) -> Result<Group> {
    let mut group = Group::open(store.clone(), path)?;
    let metadata = Node::open(&store, path)?.consolidate_metadata().unwrap_or_default();
    let kind = ConsolidatedMetadataKind::Inline;
    group.set_consolidated_metadata(Some(ConsolidatedMetadata { metadata, kind }));
    if group.consolidated_metadata().is_none() {
        return unsupported("consolidated metadata in v2");
    }
    group.store_metadata()?;
    Ok(group)
}

pub fn answer(group: &mut Group, request: &Value) -> Result<Value> {
    match text(&request["op"]) {
        "describe" => return Ok(json!({"kind": "group", "attributes": group.attributes()})),
        "members" => return members(group),
        "consolidated" => return consolidated(group),
        "attributes" => {
            edit_attributes(group.attributes_mut(), request);
            group.store_metadata()?;
        }
        "delete" => delete(group, text(&request["path"]))?,
        other => return unsupported(other),
    }
    Ok(json!({}))
}

fn delete(group: &mut Group, member: &str) -> Result<()> {
    erase(&group.storage(), &format!("{}/{member}", group.path()))?;
    let Some(mut copies) = group.consolidated_metadata() else { return Ok(()) };
    copies.metadata.retain(|path, _| !format!("{path}/").starts_with(&format!("{member}/")));
    Ok(group.set_consolidated_metadata(Some(copies)).store_metadata()?)
}

fn kind(metadata: &NodeMetadata) -> &'static str {
    match metadata {
        NodeMetadata::Array(_) => "array",
        NodeMetadata::Group(_) => "group",
    }
}

fn members(group: &Group) -> Result<Value> {
    let mut members = Map::new();
    for child in group.children(false)? {
        members.insert(child.name().to_string(), kind(child.metadata()).into());
    }
    Ok(json!({"members": members}))
}

fn consolidated(group: &Group) -> Result<Value> {
    if serde_json::to_value(group.metadata())?["zarr_format"] == 2 {
        return unsupported("consolidated metadata in v2");
    }
    let mut copies = Map::new();
    for (path, metadata) in group.consolidated_metadata().unwrap_or_default().metadata {
        // A v3 document has all the other fields of a description.
        let mut description = serde_json::to_value(&metadata)?;
        description["kind"] = kind(&metadata).into();
        if description["attributes"].is_null() {
            description["attributes"] = json!({});
        }
        copies.insert(path, description);
    }
    Ok(json!({"consolidated": copies}))
}
