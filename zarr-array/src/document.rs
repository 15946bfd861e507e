//! Reads and writes the JSON documents of a node, in either format.

use zarr_meta::{ArrayMetadata, GroupMetadata, Json, JsonObject, ZarrFormat};
use zarr_store::{ByteRange, Condition, Fetched};

use crate::{Error, Location, Result, retry};

pub(crate) const V3: &str = "zarr.json";
pub(crate) const V2_ARRAY: &str = ".zarray";
pub(crate) const V2_GROUP: &str = ".zgroup";
pub(crate) const V2_ATTRIBUTES: &str = ".zattrs";
pub(crate) const V2_CONSOLIDATED: &str = ".zmetadata";
/// The field of the marker that stands in for a node until its copy is whole.
pub(crate) const UNFINISHED_COPY: &str = "unfinished_copy";
/// The documents that make a folder a node, in their order of precedence.
pub(crate) const MAIN: [&str; 3] = [V3, V2_ARRAY, V2_GROUP];
pub(crate) const ALL: [&str; 5] = [V3, V2_ARRAY, V2_GROUP, V2_ATTRIBUTES, V2_CONSOLIDATED];

pub(crate) fn array_document(format: ZarrFormat) -> &'static str {
    if format == ZarrFormat::V2 { V2_ARRAY } else { V3 }
}

pub(crate) fn group_document(format: ZarrFormat) -> &'static str {
    if format == ZarrFormat::V2 { V2_GROUP } else { V3 }
}

#[allow(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub(crate) enum Metadata {
    Array(ArrayMetadata),
    Group(GroupMetadata),
}

pub(crate) fn invalid(location: &Location, name: &str) -> impl Fn(zarr_meta::Error) -> Error {
    move |cause| Error::Metadata { key: location.key(name), cause }
}

pub(crate) fn fetch(location: &Location, name: &str) -> Result<Option<Fetched>> {
    let range = ByteRange::Whole { limit: location.options().max_metadata_size };
    Ok(location.store().get(&location.key(name), range, None)?)
}

pub(crate) fn parse(location: &Location, name: &str, fetched: &Fetched) -> Result<Json> {
    Json::parse(&fetched.bytes).map_err(invalid(location, name))
}

pub(crate) fn read(location: &Location, name: &str) -> Result<Option<Json>> {
    fetch(location, name)?.map(|fetched| parse(location, name, &fetched)).transpose()
}

/// The name and bytes of the document that makes the location a node.
pub(crate) fn fetch_main(location: &Location) -> Result<Option<(&'static str, Fetched)>> {
    MAIN.into_iter()
        .find_map(|name| fetch(location, name).map(|found| Some(name).zip(found)).transpose())
        .transpose()
}

/// Makes sense of the main document `name`. Only v2 calls `attributes`.
pub(crate) fn interpret(
    location: &Location,
    name: &str,
    document: Json,
    attributes: impl FnOnce() -> Result<Option<Json>>,
) -> Result<Metadata> {
    if document.get(UNFINISHED_COPY).is_some() {
        return Err(Error::UnfinishedCopy { location: location.to_string() });
    }
    let metadata = match name {
        V2_ARRAY => ArrayMetadata::from_v2(document, v2_attributes(location, attributes()?)?)
            .map(Metadata::Array),
        V2_GROUP => GroupMetadata::from_v2(document, v2_attributes(location, attributes()?)?)
            .map(Metadata::Group),
        _ if is_group(name, &document) => GroupMetadata::from_v3(document).map(Metadata::Group),
        _ => ArrayMetadata::from_v3(document).map(Metadata::Array),
    };
    metadata.map_err(invalid(location, name))
}

pub(crate) fn is_group(name: &str, document: &Json) -> bool {
    name == V2_GROUP
        || (name == V3 && document.get("node_type").and_then(Json::as_str) == Some("group"))
}

pub(crate) fn v2_attributes(location: &Location, document: Option<Json>) -> Result<JsonObject> {
    match document {
        None | Some(Json::Null) => Ok(JsonObject::new()),
        Some(Json::Object(attributes)) => Ok(*attributes),
        Some(other) => Err(invalid(location, V2_ATTRIBUTES)(zarr_meta::Error::Invalid {
            field: String::new(),
            problem: format!("expected an object, found {}", other.excerpt()),
        })),
    }
}

/// The stored text of a document. One that could not be read back is refused.
pub(crate) fn encode(location: &Location, name: &str, document: &Json) -> Result<String> {
    let text =
        if name == V2_CONSOLIDATED { format!("{document}") } else { format!("{document:#}") };
    let (size, limit) = (text.len() as u64, location.options().max_metadata_size);
    if size > limit {
        return Err(zarr_store::Error::TooLarge { key: location.key(name), size, limit }.into());
    }
    Json::parse(text.as_bytes()).map_err(invalid(location, name))?;
    Ok(text)
}

pub(crate) fn put(location: &Location, name: &str, text: &str, condition: Condition) -> Result<()> {
    Ok(location.store().put(&location.key(name), &[text.as_bytes()], condition)?)
}

/// Replaces a document with what `change` makes of its current state, unless that is `None`.
/// `change` runs again if another writer comes in between.
pub(crate) fn update(
    location: &Location,
    name: &str,
    mut change: impl FnMut(Option<Json>) -> Result<Option<Json>>,
) -> Result<()> {
    location.check_writable()?;
    retry::on_conflict(location, || {
        let seen = fetch(location, name)?;
        let current = seen.as_ref().map(|seen| parse(location, name, seen)).transpose()?;
        let Some(document) = change(current)? else { return Ok(()) };
        let condition = retry::unchanged(location, &location.key(name), seen.as_ref())?;
        put(location, name, &encode(location, name, &document)?, condition)
    })
}

/// Changes `.zattrs`, and returns its new contents.
pub(crate) fn update_v2_attributes(
    location: &Location,
    mut change: impl FnMut(&mut JsonObject),
) -> Result<JsonObject> {
    let mut attributes = JsonObject::new();
    update(location, V2_ATTRIBUTES, |current| {
        attributes = v2_attributes(location, current)?;
        change(&mut attributes);
        Ok(Some(attributes.clone().into()))
    })?;
    Ok(attributes)
}
