//! Groups, and nodes of either kind.

mod consolidated;
mod node;

use std::sync::Arc;

pub use node::Node;
use zarr_meta::{GroupMetadata, JsonObject, OddPart, ZarrFormat};
use zarr_store::join;

pub(crate) use self::consolidated::Snapshot;
use crate::create::Parents;
use crate::document::Documents;
use crate::{Array, Error, IntoLocation, Location, Result, document, remove};

/// A hierarchy deeper than this is taken for a loop of links.
pub(crate) const MAX_DEPTH: usize = 32;

pub(crate) fn too_deep(path: &str) -> Error {
    Error::Invalid(format!("groups are nested deeper than the limit of {MAX_DEPTH} at {path:?}"))
}

/// An open group: attributes, and arrays and groups below it.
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
#[derive(Debug, Clone)]
pub struct Group {
    location: Location,
    metadata: Arc<GroupMetadata>,
    /// The consolidated documents that stand in for the store, if they are used.
    snapshot: Option<Arc<Snapshot>>,
}

impl Group {
    /// Opens the v3 or v2 group at a path, a URL or a store. Nothing is written.
    pub fn open(location: impl IntoLocation) -> Result<Self> {
        let location = location.into_location()?;
        Node::find(&location)?
            .ok_or_else(|| Error::NotFound { wanted: "group", location: location.to_string() })?
            .into_group()
    }

    /// Creates an empty group, and any missing parents, in the format of the group above or else v3.
    pub fn create(location: impl IntoLocation) -> Result<Self> {
        let location = location.into_location()?;
        let format = Parents::of(&location)?.zarr_format.unwrap_or_default();
        Self::create_with(location, GroupMetadata::new(format))
    }

    /// Creates an empty group with the format and attributes of `metadata`.
    pub fn create_with(location: impl IntoLocation, metadata: GroupMetadata) -> Result<Self> {
        Self::store_new(location.into_location()?, metadata, false)
    }

    /// As [`create_with`](Self::create_with), but first removes a Zarr node that is there.
    pub fn overwrite(location: impl IntoLocation, metadata: GroupMetadata) -> Result<Self> {
        Self::store_new(location.into_location()?, metadata, true)
    }

    fn store_new(location: Location, mut metadata: GroupMetadata, overwrite: bool) -> Result<Self> {
        metadata.consolidated = None;
        Error::refuse(&location, metadata.oddities.first())?;
        Documents::of_group(&location, &metadata)?.create(&location, overwrite)?;
        Ok(Self { location, metadata: Arc::new(metadata), snapshot: None })
    }

    /// Reads the metadata again.
    pub fn refresh(&mut self) -> Result<()> {
        *self = Self::open(&self.location)?;
        Ok(())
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

    /// The location `path` below this group, at which to create something.
    pub fn join(&self, path: &str) -> Result<Location> {
        self.location.join(path)
    }

    /// Opens the node at `path` below this group.
    pub fn node(&self, path: &str) -> Result<Node> {
        let location = self.join(path)?;
        self.find(&location)?.ok_or_else(|| Error::NotFound {
            wanted: "array or group",
            location: location.to_string(),
        })
    }

    /// Opens the array at `path` below this group.
    pub fn array(&self, path: &str) -> Result<Array> {
        self.node(path)?.into_array()
    }

    /// Opens the group at `path` below this group.
    pub fn group(&self, path: &str) -> Result<Group> {
        self.node(path)?.into_group()
    }

    /// A node that is newer than the consolidated metadata is still found.
    fn find(&self, location: &Location) -> Result<Option<Node>> {
        let copy =
            self.snapshot.as_ref().map(|snapshot| snapshot.open(location)).transpose()?.flatten();
        copy.map_or_else(|| Node::find(location), |node| Ok(Some(node)))
    }

    /// The nodes directly below, by name. One that cannot be opened has its error in its place.
    pub fn members(&self) -> Result<Vec<(String, Result<Node>)>> {
        let names = match &self.snapshot {
            Some(snapshot) => snapshot.children(self.location.path()),
            None => self.location.store().list(self.location.path())?.folders,
        };
        let found = std::sync::Mutex::new(Vec::new());
        crate::write::for_each_key(&self.location, names.len(), |nth| {
            let node = self.join(&names[nth]).and_then(|location| self.find(&location)).transpose();
            found
                .lock()
                .unwrap_or_else(std::sync::PoisonError::into_inner)
                .extend(node.map(|node| (names[nth].clone(), node)));
            Ok(())
        })?;
        let mut members = found.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
        members.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(members)
    }

    /// All nodes below, by path, each group before its members.
    pub fn walk(&self) -> Result<Vec<(String, Result<Node>)>> {
        let mut found = Vec::new();
        self.walk_into("", &mut found)?;
        Ok(found)
    }

    fn walk_into(&self, prefix: &str, found: &mut Vec<(String, Result<Node>)>) -> Result<()> {
        if prefix.split('/').count() > MAX_DEPTH {
            return Err(too_deep(prefix));
        }
        for (name, node) in self.members()? {
            let path = join(prefix, &name);
            let group = if let Ok(Node::Group(group)) = &node { Some(group.clone()) } else { None };
            found.push((path.clone(), node));
            group.map_or(Ok(()), |group| group.walk_into(&path, found))?;
        }
        Ok(())
    }

    /// Removes the node at `path` and all below it, also from this group's consolidated metadata.
    /// Files that are not part of a node stay.
    pub fn delete(&mut self, path: &str) -> Result<()> {
        let (location, path) = (self.join(path)?, path.trim_matches('/'));
        location.check_writable()?;
        if path.is_empty() || Documents::fetch_main(&location)?.is_none() {
            return Err(Error::NotFound { wanted: "member", location: location.to_string() });
        }
        let is_removed = |key: &str| {
            key.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.change_consolidated(|documents| documents.retain(|key, _| !is_removed(key)))?;
        remove::remove_node(&location)?;
        self.refresh()
    }

    /// Changes the attributes that are stored now, so that other handles' changes stand.
    /// `change` runs again if another writer comes in between.
    pub fn update_attributes(&mut self, mut change: impl FnMut(&mut JsonObject)) -> Result<()> {
        if self.metadata.zarr_format == ZarrFormat::V2 {
            document::fetch(&self.location, document::V2_GROUP)?.ok_or_else(|| self.gone())?;
            let attributes = document::update_v2_attributes(&self.location, change)?;
            self.change_consolidated(|documents| {
                drop(documents.insert(document::V2_ATTRIBUTES.into(), attributes.clone().into()))
            })?;
        } else {
            self.modify_v3(|metadata| {
                Error::refuse(&self.location, metadata.oddity(OddPart::Attributes))?;
                change(&mut metadata.attributes);
                Ok(true)
            })?;
        }
        self.refresh()
    }

    /// `change` says whether there is anything to store.
    fn modify_v3(&self, mut change: impl FnMut(&mut GroupMetadata) -> Result<bool>) -> Result<()> {
        document::update(&self.location, document::V3, |stored| {
            let metadata = GroupMetadata::from_v3(stored.ok_or_else(|| self.gone())?);
            let mut metadata = metadata.map_err(document::invalid(&self.location, document::V3))?;
            Ok(change(&mut metadata)?.then(|| metadata.to_json()))
        })
    }

    fn gone(&self) -> Error {
        Error::NotFound { wanted: "group", location: self.location.to_string() }
    }
}
