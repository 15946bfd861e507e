//! Reads and writes the JSON documents of a node, in either format.

mod lookup;
mod stored;
mod update;

use bytes::Bytes;
pub(crate) use zarr_meta::NodeMetadata as Metadata;
use zarr_meta::{GroupMetadata, Json, JsonObject, OddPart, Oddity, ZarrFormat};
use zarr_store::{ByteRange, Condition, Fetched};

pub(crate) use self::lookup::{Guess, Lookup};
pub use self::stored::Documents;
pub(crate) use self::stored::interpret;
pub(crate) use self::update::{Update, epoch};
use crate::driver::Io;
use crate::{Error, Location, Result};

/// The document of a v3 array or group.
pub const V3: &str = "zarr.json";
/// The document of a v2 array.
pub const V2_ARRAY: &str = ".zarray";
/// The document of a v2 group.
pub const V2_GROUP: &str = ".zgroup";
/// The attributes of a v2 node.
pub const V2_ATTRIBUTES: &str = ".zattrs";
/// The consolidated metadata of a v2 group.
pub const V2_CONSOLIDATED: &str = ".zmetadata";
/// The field of the marker that stands in for a node until its copy is whole.
pub(crate) const UNFINISHED_COPY: &str = "unfinished_copy";
/// The attribute that says how far streams have filled an array.
pub(crate) const STREAM_RECORD: &str = "zarrkit.stream";
/// The documents that make a folder a node, in their order of precedence.
pub(crate) const MAIN: [&str; 3] = [V3, V2_ARRAY, V2_GROUP];
/// Every document that a node can have.
pub const ALL: [&str; 5] = [V3, V2_ARRAY, V2_GROUP, V2_ATTRIBUTES, V2_CONSOLIDATED];

pub(crate) fn array_document(format: ZarrFormat) -> &'static str {
    if format == ZarrFormat::V2 { V2_ARRAY } else { V3 }
}

pub(crate) fn group_document(format: ZarrFormat) -> &'static str {
    if format == ZarrFormat::V2 { V2_GROUP } else { V3 }
}

/// A `zarr.json` that every reader refuses. `intent` says what is being made in its place.
pub(crate) fn marker(intent: Json) -> Json {
    let mut marker = GroupMetadata::default();
    marker.extensions.insert(UNFINISHED_COPY.into(), intent);
    marker.to_json()
}

pub(crate) fn invalid(location: &Location, name: &str) -> impl Fn(zarr_meta::Error) -> Error {
    move |cause| Error::Metadata { key: location.key(name), cause }
}

pub(crate) async fn fetch(io: Io<'_>, location: &Location, name: &str) -> Result<Option<Fetched>> {
    let range = ByteRange::Whole { limit: location.options().max_metadata_size };
    io.get(location, &location.key(name), range, None).await
}

/// What tells at no cost whether a document has changed, if the store has that.
pub(crate) fn fingerprint(location: &Location, name: &str) -> Option<Vec<u8>> {
    location.store().current_fingerprint(&location.key(name))
}

pub(crate) fn parse(location: &Location, name: &str, text: &[u8]) -> Result<Json> {
    Json::parse(text).map_err(invalid(location, name))
}

pub(crate) async fn read(io: Io<'_>, location: &Location, name: &str) -> Result<Option<Json>> {
    fetch(io, location, name)
        .await?
        .map(|fetched| parse(location, name, &fetched.bytes))
        .transpose()
}

/// The attributes in the stored text of `.zattrs`.
fn v2_attributes(text: &[u8]) -> Result<JsonObject, Oddity> {
    let attributes = Json::parse(text).and_then(Json::into_attributes);
    attributes
        .map_err(|error| Oddity::new(OddPart::Attributes, format!("{V2_ATTRIBUTES:?}: {error}")))
}

/// The stored text of a document. One that could not be read back is refused.
pub(crate) fn encode(location: &Location, name: &str, document: &Json) -> Result<String> {
    let text =
        if name == V2_CONSOLIDATED { format!("{document}") } else { format!("{document:#}") };
    let size = text.len() as u64;
    let limit = location.options().max_metadata_size;
    if size > limit {
        return Err(zarr_store::Error::TooLarge { key: location.key(name), size, limit }.into());
    }
    Json::parse(text.as_bytes()).map_err(invalid(location, name))?;
    Ok(text)
}

/// Stores a document for good: neither a power cut nor a request of ours that comes late undoes it.
pub(crate) async fn put(
    io: Io<'_>,
    location: &Location,
    name: &str,
    text: impl Into<Bytes>,
    condition: Condition<'_>,
) -> Result<()> {
    let key = location.key(name);
    let unanswered = || location.unanswered_writes(&key);
    let before = unanswered();
    io.put_synced(location, &key, update::unlike_earlier(text.into(), before), condition).await?;
    if unanswered() > before {
        // The document is stored, so a failure here must not be taken for one of that.
        let _ = Box::pin(Update::of(location, name).begin_epoch(io)).await;
    }
    Ok(())
}

/// Deletes a document, so that a power cut cannot bring it back after what follows.
pub(crate) async fn delete(io: Io<'_>, location: &Location, name: &str) -> Result<()> {
    let key = location.key(name);
    io.delete(location, &key, Condition::Always).await?;
    io.sync(location, [key]).await
}

/// Changes `.zattrs`, and returns its new contents.
pub(crate) async fn update_v2_attributes(
    io: Io<'_>,
    location: &Location,
    mut change: impl FnMut(&mut JsonObject),
) -> Result<JsonObject> {
    let mut attributes = JsonObject::new();
    let change = |current: Option<Json>| {
        let stored = current.unwrap_or_default().into_attributes();
        attributes = stored.map_err(invalid(location, V2_ATTRIBUTES))?;
        change(&mut attributes);
        Ok(Some(attributes.clone().into()))
    };
    Update::of(location, V2_ATTRIBUTES).apply(io, change).await?;
    Ok(attributes)
}
