//! Keeps the copies of a node that the groups above it have in their consolidated metadata true.

use std::collections::BTreeSet;
use std::sync::Arc;

use zarr_meta::{Json, JsonObject, ZarrFormat};
use zarr_store::{Fetched, join};

use super::consolidated::{consolidate, copies_of, order_of};
use super::deferred::is_deferred;
use super::{Group, Node};
use crate::document::{self, Documents, Guess, V2_ATTRIBUTES, V2_CONSOLIDATED, V2_GROUP, V3};
use crate::driver::Io;
use crate::lease::Lease;
use crate::retry::{self, Attempts};
use crate::{Error, Location, Result, remove};

/// A group above a node that has consolidated metadata.
struct Holder {
    group: Location,
    format: ZarrFormat,
    /// The node's, below the group.
    path: String,
    /// The group's document or `.zmetadata`, as it was last seen, and parsed.
    file: Option<(Fetched, Json)>,
}

/// What becomes of a node's copies.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Edit {
    /// They become what is stored now.
    Refresh,
    /// The node is about to be replaced. They become those of an empty group, which describes no
    /// data and keeps the node's place.
    Blank,
    /// The node is about to be deleted.
    Drop,
}

/// The consolidated documents in a v3 group's document, or in `.zmetadata`.
pub(super) fn copies_in(document: &mut Json, format: ZarrFormat) -> Option<&mut JsonObject> {
    let block = if format == ZarrFormat::V3 {
        document.get_mut("consolidated_metadata")?
    } else {
        document
    };
    block.get_mut("metadata")?.as_object_mut()
}

pub(super) fn file_of(format: ZarrFormat) -> &'static str {
    if format == ZarrFormat::V3 { V3 } else { V2_CONSOLIDATED }
}

pub(super) async fn has_copies(io: Io<'_>, group: &Location, format: ZarrFormat) -> Result<bool> {
    Ok(with_copies(document::fetch(io, group, file_of(format)).await?, format).is_some())
}

/// Stores a group's `file` in place of the one that was `seen`. Its nodes were read after that, so
/// an older copy cannot replace a newer one.
pub(super) async fn replace_file(
    io: Io<'_>,
    group: &Location,
    name: &str,
    seen: Option<&Fetched>,
    file: &Json,
) -> Result<()> {
    let spaces = " ".repeat(seen.map_or(0, |seen| document::epoch(&seen.bytes)));
    let condition = retry::unchanged(group, &group.key(name), seen)?;
    Lease::confirm_groups(io, group).await?;
    document::put(io, group, name, document::encode(group, name, file)? + &spaces, condition).await
}

/// Beyond the store's root, the search ends at the first folder that is no group. For a refresh it
/// also ends at a group that has put refreshes off.
async fn holders(
    io: Io<'_>,
    node: &Location,
    format: ZarrFormat,
    edit: Edit,
) -> Result<Vec<Holder>> {
    let mut found = Vec::new();
    // A link has groups above it, and so has its target.
    let mut folders = vec![(node.clone(), String::new())];
    while let Some((folder, path)) = folders.pop() {
        folders.extend(folder.resolved().map(|real| (real, path.clone())));
        let Some((group, name)) = folder.above() else { continue };
        if edit == Edit::Refresh && is_deferred(&group) {
            continue;
        }
        let is_beyond = folder.path().is_empty();
        let path = join(&name, &path);
        let file = match document::fetch(io, &group, file_of(format)).await {
            // Credentials often reach no further than the store.
            Err(error) if is_beyond && error.is_forbidden() => continue,
            file => file?,
        };
        let is_v2_group = async || {
            format == ZarrFormat::V2
                && matches!(document::fetch(io, &group, V2_GROUP).await, Ok(Some(_)))
        };
        if file.is_none() && is_beyond && !is_v2_group().await {
            continue;
        }
        if let Some(file) = with_copies(file, format) {
            let group =
                group.clone().with_options(|options| options.use_consolidated = Some(false));
            found.push(Holder { group, format, path: path.clone(), file: Some(file) });
        }
        folders.push((group, path));
    }
    Ok(found)
}

/// What does not parse has no copies that anybody could read.
fn with_copies(file: Option<Fetched>, format: ZarrFormat) -> Option<(Fetched, Json)> {
    let file = file?;
    let mut document = Json::parse(&file.bytes).ok()?;
    copies_in(&mut document, format).is_some().then_some((file, document))
}

impl Holder {
    /// The path of the node that the copy under `key` is of.
    fn path_of<'k>(&self, key: &'k str) -> &'k str {
        if self.format == ZarrFormat::V3 { key } else { key.rsplit_once('/').map_or("", |it| it.0) }
    }

    fn has(&self, copies: &JsonObject, path: &str) -> bool {
        copies.keys().any(|key| self.path_of(key) == path)
    }

    /// The copy of the node's main document.
    fn take_copy(&mut self) -> Option<Json> {
        let (_, mut document) = self.file.take()?;
        let mut copies = std::mem::take(copies_in(&mut document, self.format)?).into_iter();
        let is_main = |key: &str| self.path_of(key) == self.path && !key.ends_with(V2_ATTRIBUTES);
        copies.find(|(key, _)| is_main(key)).map(|(_, copy)| copy)
    }

    fn is_at_or_below_node(&self, key: &str) -> bool {
        let rest = self.path_of(key).strip_prefix(&self.path);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// The copies of the node at `path`, as it is stored now. With `is_deep`, also those below it.
    async fn fetch(&self, io: Io<'_>, path: &str, is_deep: bool) -> Result<JsonObject> {
        let location = &self.group.join(path)?;
        let node = Node::find(io, location, Guess::member_of(self.format)).await.transpose();
        let mut nodes = match &node {
            // The end of that copy comes back here.
            None | Some(Err(Error::UnfinishedCopy { .. })) => return Ok(JsonObject::new()),
            Some(Ok(Node::Group(group))) if is_deep => {
                group.descendants(io, BTreeSet::new()).await?
            }
            _ => Vec::new(),
        };
        nodes.extend(node.map(|node| (String::new(), node)));
        let mut copies = JsonObject::new();
        for (below, node) in nodes {
            let path = join(path, &below);
            copies.extend(copies_of(io, &location.join(&below)?, node, &path, self.format).await?);
        }
        Ok(copies)
    }

    /// The copies that are to be added or replaced. A group that has no copy yet comes with all
    /// its members, since readers take the copies for all that there is.
    async fn new_copies(&self, io: Io<'_>, old: &JsonObject, edit: Edit) -> Result<JsonObject> {
        let is_known = self.has(old, &self.path);
        match edit {
            Edit::Refresh if is_known => self.fetch(io, &self.path, false).await,
            Edit::Refresh => {
                let mut above = self.path.match_indices('/').map(|(at, _)| &self.path[..at]);
                let first_unknown = above.find(|path| !self.has(old, path));
                self.fetch(io, first_unknown.unwrap_or(&self.path), true).await
            }
            Edit::Blank if old.keys().any(|key| self.is_at_or_below_node(key)) => {
                let location = self.group.join(&self.path)?;
                let blank =
                    Node::Group(Group::empty(&location, remove::being_deleted(self.format)));
                let copies = copies_of(io, &location, Ok(blank), &self.path, self.format).await?;
                Ok(JsonObject::from_iter(copies))
            }
            Edit::Blank | Edit::Drop => Ok(JsonObject::new()),
        }
    }

    /// Says whether that has changed anything.
    async fn edit(&self, io: Io<'_>, copies: &mut JsonObject, edit: Edit) -> Result<bool> {
        let new = self.new_copies(io, copies, edit).await?;
        let count = copies.len();
        let is_gone = new.is_empty() && self.has(copies, &self.path);
        copies.retain(|key, _| {
            // A refresh leaves the members of a group alone.
            let is_replaced = match edit {
                Edit::Refresh if !is_gone => self.path_of(key) == self.path,
                _ => self.is_at_or_below_node(key),
            };
            !is_replaced || new.contains_key(key)
        });
        let kept = copies.len();
        // As text, in which NaN equals itself and the order of fields counts.
        let is_new = |(key, copy): (&String, &Json)| {
            copies.get(key).is_none_or(|old| old.to_string() != copy.to_string())
        };
        let has_changed = kept < count || new.iter().any(is_new);
        copies.extend(new);
        if copies.len() > kept {
            copies.sort_by_cached_key(|key, _| order_of(self.path_of(key)));
        }
        Ok(has_changed)
    }

    async fn store(mut self, io: Io<'_>, edit: Edit) -> Result<()> {
        let name = file_of(self.format);
        let mut attempts = Attempts::begin(io, &self.group);
        while let Some((file, mut document)) = self.file.take()
            && let Some(copies) = copies_in(&mut document, self.format)
            && self.edit(io, copies, edit).await?
        {
            let stored = replace_file(io, &self.group, name, Some(&file), &document).await;
            let Err(error) = stored else { break };
            attempts.after(io, error).await?;
            self.file = with_copies(document::fetch(io, &self.group, name).await?, self.format);
        }
        Ok(())
    }
}

pub(crate) async fn edit_copies(
    io: Io<'_>,
    node: &Location,
    format: ZarrFormat,
    edit: Edit,
) -> Result<()> {
    if edit == Edit::Refresh && is_deferred(node) {
        return Ok(());
    }
    for holder in holders(io, node, format, edit).await? {
        Box::pin(holder.store(io, edit)).await?;
    }
    Ok(())
}

/// Brings the copies of a new or changed node up to date. The change itself has succeeded, so a
/// failure is a warning.
pub(crate) async fn refresh_copies_or_warn(
    io: Io<'_>,
    node: &Location,
    format: ZarrFormat,
) -> Option<Arc<str>> {
    let refreshed = edit_copies(io, node, format, Edit::Refresh).await;
    refreshed.err().map(|cause| outdated_copies(node, cause).into())
}

/// The same for a node that was stored with all its members, and has `documents`.
pub(crate) async fn renew_copies(io: Io<'_>, node: &Location, documents: &Documents) -> Result<()> {
    let format = documents.zarr_format();
    if !documents.is_group(node)? {
        return edit_copies(io, node, format, Edit::Refresh).await;
    }
    consolidate_above(io, node, format).await
}

/// Consolidates each group above the group `node` again.
pub(super) async fn consolidate_above(
    io: Io<'_>,
    node: &Location,
    format: ZarrFormat,
) -> Result<()> {
    for mut holder in holders(io, node, format, Edit::Refresh).await? {
        // A node that a walk does not reach keeps the place that it has.
        let listed = holder.take_copy().map(|_| holder.path.clone());
        Box::pin(consolidate(io, &holder.group, format, listed.into_iter().collect())).await?;
    }
    Ok(())
}

/// Whether a node that has no document of its own is still there, as its copy describes it.
pub(crate) async fn is_only_consolidated(
    io: Io<'_>,
    node: &Location,
    format: ZarrFormat,
) -> Result<bool> {
    let has_copy =
        |mut holder: Holder| holder.take_copy().is_some_and(|it| it.get("shape").is_some());
    if !holders(io, node, format, Edit::Drop).await?.into_iter().any(has_copy) {
        return Ok(false);
    }
    // Another program may have deleted it and left the copy. A web server cannot tell us.
    let listing = match io.list(node, node.path()).await {
        Err(Error::Store(zarr_store::Error::Unlistable)) => return Ok(true),
        Err(error) if error.is_forbidden() => return Ok(true),
        listing => listing?,
    };
    let mut names = listing.objects.iter().map(|(name, _)| name).chain(&listing.folders);
    let is_other_node = names.clone().any(|name| document::MAIN.contains(&name.as_str()));
    Ok(!is_other_node && names.any(|name| remove::is_chunk_key(name)))
}

/// What to tell the user if that has failed.
pub(crate) fn outdated_copies(node: &Location, cause: impl std::fmt::Display) -> String {
    format!(
        "{:?} has changed, and consolidated metadata above it may not show that: {cause}; \
         consolidate that group again",
        node.to_string()
    )
}
