//! Groups, and nodes of either kind.

mod consolidated;
mod copies;
mod deferred;
mod exclusion;
mod node;

use std::sync::Arc;

pub use deferred::DeferredConsolidation;
use futures_util::future::{FutureExt, LocalBoxFuture};
pub use node::Node;
use zarr_meta::{GroupMetadata, Json, JsonObject, OddPart, ZarrFormat};
use zarr_store::join;

pub(crate) use self::consolidated::{Snapshot, consolidate};
pub(crate) use self::copies::{
    Edit, edit_copies, is_only_consolidated, outdated_copies, refresh_copies_or_warn, renew_copies,
};
use crate::create::default_format;
use crate::document::{Documents, Guess, Update};
use crate::driver::{self, Io, Tasks};
use crate::limits::MAX_DEPTH;
use crate::{Array, Error, IntoLocation, Location, Result, document, remove};

/// Opening a node takes about as long as decoding this many bytes.
pub(crate) const NODE_COST: u64 = 32 << 10;

/// Nodes by their name or path.
type Found = Vec<(String, Result<Node>)>;

fn gone(location: &Location) -> Error {
    Error::NotFound { wanted: "group", location: location.to_string() }
}

pub(crate) fn too_deep(path: &str) -> Error {
    Error::Limit(format!("groups are nested deeper than the limit of {MAX_DEPTH} at {path:?}"))
}

/// An open group: attributes, and arrays and groups below it. Every call that reaches the store fails
/// if a request does, or if its [`Monitor`](crate::Monitor) is cancelled. A call that changes
/// something also fails if the group is gone, the store is read-only, or other writers keep it
/// waiting past the [timeout](crate::Options::conflict_timeout). Each method says when else it does.
///
/// ```
/// use zarr_array::store::MemoryStore;
/// use zarr_array::{Array, DataType, Group};
///
/// let root = Group::create(&MemoryStore::default())?;
/// Array::builder([10], DataType::Int8).compressors([]).create(root.join("a/b")?)?;
///
/// let paths: Vec<String> = root.walk()?.into_iter().map(|(path, _)| path).collect();
/// assert_eq!(paths, ["a", "a/b"]);
/// assert_eq!(root.array("a/b")?.shape(), [10]);
/// # Ok::<(), zarr_array::Error>(())
/// ```
#[derive(Clone)]
pub struct Group {
    location: Location,
    metadata: Arc<GroupMetadata>,
    /// The consolidated documents that stand in for the store, if they are used.
    snapshot: Option<Arc<Snapshot>>,
    warning: Option<Arc<str>>,
}

impl std::fmt::Debug for Group {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Group")
            .field("location", &self.location.to_string())
            .finish_non_exhaustive()
    }
}

impl Group {
    /// Opens the v3 or v2 group at a path, a URL or a store. Nothing is written. It fails if there is
    /// no group, if its metadata is invalid, or if it is an unfinished copy.
    pub fn open(location: impl IntoLocation) -> Result<Self> {
        Node::open_as(&location.into_location()?, Guess::Anything, "group")?.into_group()
    }

    /// The plan that opens a group which is known to be in `format`.
    pub(crate) async fn reopen(
        io: Io<'_>,
        location: &Location,
        format: ZarrFormat,
    ) -> Result<Self> {
        let guess = if format == ZarrFormat::V3 { Guess::V3 } else { Guess::Anything };
        Node::find(io, location, guess).await?.ok_or_else(|| gone(location))?.into_group()
    }

    /// Creates an empty group, and any missing parents, in the format of the group above or else v3.
    /// It fails if a node is in the way, an array is above it, or its name is one that Zarr reserves.
    pub fn create(location: impl IntoLocation) -> Result<Self> {
        let location = location.into_location()?;
        Self::create_at(&location, GroupMetadata::new(default_format(&location)?), false)
    }

    /// Creates an empty group with the format and attributes of `metadata`. It fails as
    /// [`create`](Self::create) does, and if the group above is in the other format.
    pub fn create_with(location: impl IntoLocation, metadata: GroupMetadata) -> Result<Self> {
        Self::create_at(&location.into_location()?, metadata, false)
    }

    /// As [`create_with`](Self::create_with), but first removes a Zarr node that is there. It fails
    /// as that does, except that the node is not in its way.
    pub fn overwrite(location: impl IntoLocation, metadata: GroupMetadata) -> Result<Self> {
        Self::create_at(&location.into_location()?, metadata, true)
    }

    fn create_at(
        location: &Location,
        mut metadata: GroupMetadata,
        overwrite: bool,
    ) -> Result<Self> {
        metadata.consolidated = None;
        Error::refuse(location, metadata.oddities.first())?;
        let documents = Documents::of_group(location, &metadata)?;
        let warning = driver::run(location, async |io| {
            documents.create(io, location, overwrite, None).await
        })?;
        Ok(Self { warning, ..Self::empty(location, metadata) })
    }

    /// A handle that knows of no members.
    fn empty(location: &Location, metadata: GroupMetadata) -> Self {
        let metadata = Arc::new(metadata);
        Self { location: location.clone(), metadata, snapshot: None, warning: None }
    }

    /// Reads the metadata again. It fails as [`open`](Self::open) does.
    pub fn refresh(&mut self) -> Result<()> {
        self.change(async |_, _| Ok(()))
    }

    /// Runs `plan`, and then reads the metadata again.
    fn change(&mut self, plan: impl AsyncFnOnce(&Self, Io) -> Result<()>) -> Result<()> {
        *self = driver::run(&self.location, async |io| {
            plan(self, io).await?;
            Self::reopen(io, &self.location, self.metadata.zarr_format).await
        })?;
        Ok(())
    }

    /// Whether it takes its members from consolidated metadata, as the
    /// [options](crate::Options::use_consolidated) allow.
    pub fn is_consolidated(&self) -> bool {
        self.snapshot.is_some()
    }

    /// See [`Array::warning`].
    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    /// Where the group is.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// All that is stored in the group's own document.
    pub fn metadata(&self) -> &GroupMetadata {
        &self.metadata
    }

    /// The user's attributes. They are empty if they do not parse, which the metadata's
    /// [`oddities`](GroupMetadata::oddities) then say.
    pub fn attributes(&self) -> &JsonObject {
        &self.metadata.attributes
    }

    /// The location `path` below this group, at which to create something. It fails as
    /// [`Location::join`] does.
    pub fn join(&self, path: &str) -> Result<Location> {
        self.location.join(path)
    }

    /// Opens the node at `path` below this group. It fails as [`join`](Self::join) and [`Node::open`]
    /// do.
    pub fn node(&self, path: &str) -> Result<Node> {
        let location = self.join(path)?;
        let found = driver::run(&location, async |io| self.find(io, &location).await)?;
        found.ok_or_else(|| Error::NotFound {
            wanted: "array or group",
            location: location.to_string(),
        })
    }

    /// Opens the array at `path` below this group. It fails as [`node`](Self::node) does, and if that
    /// is a group.
    pub fn array(&self, path: &str) -> Result<Array> {
        self.node(path)?.into_array()
    }

    /// Opens the group at `path` below this group. It fails as [`node`](Self::node) does, and if that
    /// is an array.
    pub fn group(&self, path: &str) -> Result<Group> {
        self.node(path)?.into_group()
    }

    /// A node that is newer than the consolidated metadata is still found.
    async fn find(&self, io: Io<'_>, location: &Location) -> Result<Option<Node>> {
        if let Some(snapshot) = &self.snapshot
            && let Some(node) = snapshot.open(io, location).await?
        {
            return Ok(Some(node));
        }
        Node::find(io, location, Guess::member_of(self.metadata.zarr_format)).await
    }

    /// The nodes directly below, by name. One that cannot be opened has its error in its place. It
    /// fails if the store cannot list, unless the group [is consolidated](Self::is_consolidated).
    pub fn members(&self) -> Result<Vec<(String, Result<Node>)>> {
        driver::run(&self.location, async |io| self.find_members(io).await)
    }

    async fn find_members(&self, io: Io<'_>) -> Result<Found> {
        let mut names = match &self.snapshot {
            Some(snapshot) => snapshot.children(self.location.path()),
            None => io.list(&self.location, self.location.path()).await?.folders,
        };
        names.sort();
        let tasks = Tasks::new(names.len(), NODE_COST);
        let open = async |io, name: &str| self.find(io, &self.join(name)?).await;
        let nodes =
            io.map(tasks, |io, nth| open(io, &names[nth]).map(|it| Ok(it.transpose()))).await?;
        Ok(names.into_iter().zip(nodes).filter_map(|(name, node)| Some((name, node?))).collect())
    }

    /// All nodes below, by path, each group before its members. It fails as
    /// [`members`](Self::members) does, and if groups nest more than 32 deep.
    pub fn walk(&self) -> Result<Vec<(String, Result<Node>)>> {
        driver::run(&self.location, async |io| self.walk_below(io, String::new()).await)
    }

    /// The paths begin with `prefix`. Boxed, since groups nest.
    fn walk_below<'a>(&'a self, io: Io<'a>, prefix: String) -> LocalBoxFuture<'a, Result<Found>> {
        Box::pin(async move {
            if prefix.split('/').count() > MAX_DEPTH {
                return Err(too_deep(&prefix));
            }
            let members = self.find_members(io).await?;
            let groups = Vec::from_iter(members.iter().filter_map(|(name, node)| match node {
                Ok(Node::Group(group)) => Some((join(&prefix, name), group)),
                _ => None,
            }));
            let walk = |io, nth: usize| groups[nth].1.walk_below(io, groups[nth].0.clone());
            let mut below = io.map(Tasks::new(groups.len(), NODE_COST), walk).await?.into_iter();
            let mut found = Vec::new();
            for (name, node) in members {
                let is_group = matches!(node, Ok(Node::Group(_)));
                found.push((join(&prefix, &name), node));
                found.extend(if is_group { below.next() } else { None }.unwrap_or_default());
            }
            Ok(found)
        })
    }

    /// Removes the node at `path` and all below it, also from all consolidated metadata above it.
    /// Files that are not part of a node stay.
    ///
    /// It fails if there is no such node.
    pub fn delete(&mut self, path: &str) -> Result<()> {
        let (location, format) = (self.join(path)?, self.metadata.zarr_format);
        location.check_writable()?;
        self.change(async |group, io| {
            let is_member = location.path() != group.location.path();
            if !is_member || Documents::fetch_main(io, &location).await?.is_none() {
                return Err(Error::NotFound { wanted: "member", location: location.to_string() });
            }
            edit_copies(io, &location, format, Edit::Drop).await?;
            remove::remove_node(io, &location).await
        })
    }

    /// Changes the attributes that are stored now, so that other handles' changes stand.
    /// `change` runs again if another writer comes in between.
    ///
    /// It fails if the stored attributes do not parse.
    pub fn update_attributes(&mut self, mut change: impl FnMut(&mut JsonObject)) -> Result<()> {
        self.store_attributes(&mut change)
    }

    fn store_attributes(&mut self, change: &mut dyn FnMut(&mut JsonObject)) -> Result<()> {
        let mut warning = None;
        self.change(async |group, io| {
            group.change_attributes(io, change).await?;
            warning = refresh_copies_or_warn(io, &group.location, group.metadata.zarr_format).await;
            Ok(())
        })?;
        self.warning = warning;
        Ok(())
    }

    async fn change_attributes(
        &self,
        io: Io<'_>,
        mut change: impl FnMut(&mut JsonObject),
    ) -> Result<()> {
        let location = &self.location;
        if self.metadata.zarr_format == ZarrFormat::V3 {
            let change = |stored: Option<Json>| {
                let metadata = GroupMetadata::from_v3(stored.ok_or_else(|| gone(location))?);
                let mut metadata = metadata.map_err(document::invalid(location, document::V3))?;
                Error::refuse(location, metadata.oddity(OddPart::Attributes))?;
                change(&mut metadata.attributes);
                Ok(Some(metadata.to_json()))
            };
            return Update::of(location, document::V3).apply(io, change).await.map(drop);
        }
        document::fetch(io, location, document::V2_GROUP).await?.ok_or_else(|| gone(location))?;
        let attributes = document::update_v2_attributes(io, location, change).await?;
        let replace = |file: Option<Json>| {
            let mut file = file.unwrap_or_default();
            let Some(copies) = copies::copies_in(&mut file, ZarrFormat::V2) else {
                return Ok(None);
            };
            copies.insert(document::V2_ATTRIBUTES.into(), attributes.clone().into());
            Ok(Some(file))
        };
        Update::of(location, document::V2_CONSOLIDATED).apply(io, replace).await.map(drop)
    }
}
