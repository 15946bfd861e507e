//! Keeps the copies of a node that the groups above it have in their consolidated metadata true.

use std::io::ErrorKind;

use zarr_meta::{Json, JsonObject, ZarrFormat};
use zarr_store::{Fetched, join};

use super::consolidated::consolidate;
use crate::document::{self, Documents, V2_ATTRIBUTES, V2_CONSOLIDATED, V2_GROUP, V3};
use crate::driver::Io;
use crate::retry::{self, Attempts};
use crate::{Error, Location, Result, remove};

/// Consolidated metadata that has a copy of a node.
struct Holder {
    group: Location,
    format: ZarrFormat,
    /// The node's, below the group.
    path: String,
    /// The group's document or `.zmetadata`, as it was last seen.
    file: Option<Fetched>,
}

/// The consolidated documents in a v3 group's document, or in `.zmetadata`.
pub(super) fn copies_in(document: &mut Json, format: ZarrFormat) -> Option<&mut JsonObject> {
    fn field<'a>(object: &'a mut Json, name: &str) -> Option<&'a mut Json> {
        if let Json::Object(fields) = object { fields.get_mut(name) } else { None }
    }
    let block =
        if format == ZarrFormat::V3 { field(document, "consolidated_metadata")? } else { document };
    if let Json::Object(copies) = field(block, "metadata")? { Some(copies) } else { None }
}

fn file_of(format: ZarrFormat) -> &'static str {
    if format == ZarrFormat::V3 { V3 } else { V2_CONSOLIDATED }
}

/// The consolidated documents that `group` has now.
pub(super) async fn stored_copies(
    io: Io<'_>,
    group: &Location,
    format: ZarrFormat,
) -> Result<Option<JsonObject>> {
    let file = document::fetch(io, group, file_of(format)).await?;
    let mut file = file.and_then(|file| Json::parse(&file.bytes).ok()).unwrap_or_default();
    Ok(copies_in(&mut file, format).map(std::mem::take))
}

/// Beyond the store's root, the search ends at the first folder that is no group.
async fn holders(io: Io<'_>, node: &Location, format: ZarrFormat) -> Result<Vec<Holder>> {
    let mut found = Vec::new();
    let mut path = String::new();
    let mut folder = node.clone();
    while let Some((group, name)) = folder.above() {
        let is_beyond = folder.path().is_empty();
        path = join(&name, &path);
        let file = match document::fetch(io, &group, file_of(format)).await {
            // Credentials often reach no further than the store.
            Err(error) if is_beyond && is_forbidden(&error) => break,
            file => file?,
        };
        if file.is_none()
            && is_beyond
            && !(format == ZarrFormat::V2 && is_v2_group(io, &group).await)
        {
            break;
        }
        let holder = Holder { group: group.clone(), format, path: path.clone(), file };
        found.extend(holder.has_copy().then_some(holder));
        folder = group;
    }
    Ok(found)
}

fn is_forbidden(error: &Error) -> bool {
    match error {
        Error::Store(zarr_store::Error::Io { cause, .. }) => {
            cause.kind() == ErrorKind::PermissionDenied
        }
        other => matches!(other, Error::Store(zarr_store::Error::Forbidden { .. })),
    }
}

async fn is_v2_group(io: Io<'_>, folder: &Location) -> bool {
    matches!(document::fetch(io, folder, V2_GROUP).await, Ok(Some(_)))
}

impl Holder {
    /// What does not parse has no copies that anybody could read.
    fn has_copy(&self) -> bool {
        let file = self.file.as_ref().and_then(|file| Json::parse(&file.bytes).ok());
        copies_in(&mut file.unwrap_or_default(), self.format).is_some_and(|all| self.is_in(all))
    }

    fn is_in(&self, copies: &JsonObject) -> bool {
        copies.keys().any(|key| self.is_of_node(key))
    }

    /// Whether `key` is that of a copy of the node, or of something below it.
    fn is_of_node(&self, key: &str) -> bool {
        key.strip_prefix(&self.path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Makes `documents` the only copies at or below the node's path.
    fn replace(&self, copies: &mut JsonObject, documents: &Documents) -> Result<()> {
        let main = documents.parse_whole(&self.group)?;
        let mut new = JsonObject::new();
        if self.format == ZarrFormat::V3 {
            new.insert(self.path.clone(), main);
        } else {
            let attributes = documents.parse_v2_attributes();
            let attributes = attributes.map_err(|oddity| Error::odd(&self.group, &oddity))?;
            new.insert(join(&self.path, V2_ATTRIBUTES), attributes.into());
            new.insert(join(&self.path, documents.name), main);
        }
        copies.retain(|key, _| !self.is_of_node(key) || new.contains_key(key));
        copies.extend(new);
        Ok(())
    }

    /// The text of `file` with `documents` as the node's, or with none. `None` if that is no change.
    fn changed(&self, file: &Fetched, documents: Option<&Documents>) -> Result<Option<String>> {
        let name = file_of(self.format);
        let mut file = document::parse(&self.group, name, &file.bytes)?;
        let old = file.to_string();
        match (copies_in(&mut file, self.format).filter(|all| self.is_in(all)), documents) {
            (Some(copies), Some(documents)) => self.replace(copies, documents)?,
            (Some(copies), None) => copies.retain(|key, _| !self.is_of_node(key)),
            (None, _) => {}
        }
        (file.to_string() != old).then(|| document::encode(&self.group, name, &file)).transpose()
    }

    /// Stores what `documents` gives as the node's copy. It is asked after the group's version was
    /// seen, so an older copy cannot replace a newer one.
    async fn store(
        mut self,
        io: Io<'_>,
        documents: impl AsyncFn() -> Result<Option<Documents>>,
    ) -> Result<()> {
        let name = file_of(self.format);
        let mut attempts = Attempts::begin(io, &self.group);
        while let Some(file) = self.file.take() {
            let Some(text) = self.changed(&file, documents().await?.as_ref())? else { break };
            let condition = retry::unchanged(&self.group, &self.group.key(name), Some(&file))?;
            let Err(error) = document::put(io, &self.group, name, text, condition).await else {
                break;
            };
            attempts.after(io, error).await?;
            self.file = document::fetch(io, &self.group, name).await?;
        }
        Ok(())
    }
}

/// Brings every copy of an array up to date. It adds none.
pub(crate) async fn refresh_copies(io: Io<'_>, array: &Location, format: ZarrFormat) -> Result<()> {
    let documents = async || {
        let found = Documents::fetch(io, array).await?;
        Ok(found.filter(|found| found.zarr_format() == format))
    };
    for holder in holders(io, array, format).await? {
        Box::pin(holder.store(io, &documents)).await?;
    }
    Ok(())
}

/// The same for a node that has replaced another, and has `documents`.
pub(crate) async fn renew_copies(io: Io<'_>, node: &Location, documents: &Documents) -> Result<()> {
    let format = documents.zarr_format();
    if !documents.is_group(node)? {
        return refresh_copies(io, node, format).await;
    }
    consolidate_above(io, node, format).await
}

/// Consolidates each group again that has copies of the group `node`.
pub(super) async fn consolidate_above(
    io: Io<'_>,
    node: &Location,
    format: ZarrFormat,
) -> Result<()> {
    for Holder { group, path, .. } in holders(io, node, format).await? {
        Box::pin(consolidate(io, &group, format, [path].into())).await?;
    }
    Ok(())
}

/// What to tell the user if that has failed.
pub(crate) fn outdated_copies(node: &Location, cause: impl std::fmt::Display) -> String {
    format!(
        "{:?} has changed, and consolidated metadata above it may not show that: {cause}; \
         consolidate that group again",
        node.to_string()
    )
}

/// Removes the copies of a node that is about to be deleted.
pub(super) async fn drop_copies(io: Io<'_>, node: &Location, format: ZarrFormat) -> Result<()> {
    for holder in holders(io, node, format).await? {
        holder.store(io, async || Ok(None)).await?;
    }
    Ok(())
}

/// Makes the copies of a node that is about to be replaced those of an empty group. They then
/// describe no data, and still keep the node's place for [`renew_copies`].
pub(crate) async fn blank_copies(io: Io<'_>, node: &Location, format: ZarrFormat) -> Result<()> {
    let blank = async || Documents::of_group(node, &remove::being_deleted(format)).map(Some);
    for holder in holders(io, node, format).await? {
        holder.store(io, &blank).await?;
    }
    Ok(())
}
