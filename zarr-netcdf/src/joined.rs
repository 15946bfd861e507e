//! Joined files as a hierarchy of views, with what NetCDF says of each node.

use std::any::Any;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::Arc;

use zarr_array::store::{
    self, ByteRange, Capabilities, Fetched, Listable, Listing, Store, Version,
};
use zarr_array::{DataType, GroupMetadata, Json, JsonObject, Location, Options, Result, Values};
use zarr_view::View;

use crate::node::{Attribute, Details};

/// The maps go by the paths of the nodes.
#[derive(Default)]
pub(crate) struct Hierarchy {
    /// The key and the size of each.
    pub files: Vec<(String, u64)>,
    groups: BTreeMap<String, GroupMetadata>,
    views: BTreeMap<String, View>,
    details: BTreeMap<String, Details>,
    refused: BTreeMap<String, String>,
}

/// The store of the views' documents, and beside them the nodes that are refused.
#[derive(Debug)]
pub(crate) struct JoinedStore {
    documents: Arc<dyn Store>,
    pub details: BTreeMap<String, Details>,
    refused: BTreeMap<String, String>,
    digest: u64,
}

/// A number that changes with the names, sizes, metadata and coordinates of joined files. With it,
/// two processes of one program can tell that they have opened the same dataset. `None` unless
/// `location` is in joined files.
pub fn digest(location: &Location) -> Option<u64> {
    JoinedStore::of(location).map(|store| store.digest)
}

impl Hierarchy {
    pub fn add_group(&mut self, path: String, details: Details) {
        let mut group = GroupMetadata::default();
        group
            .attributes
            .extend(details.attributes.iter().map(|it| (it.name.clone(), it.value.clone())));
        self.groups.insert(path.clone(), group);
        self.details.insert(path, details);
    }

    /// `model` is the variable in the file that the view has its attributes from.
    pub fn add_variable(&mut self, path: String, mut model: Details, view: View) {
        model.take_attributes(view.attributes());
        model.data_type = Some(view.data_type().clone());
        self.views.insert(path.clone(), view);
        self.details.insert(path, model);
    }

    pub fn refuse(&mut self, path: String, details: Option<Details>, cause: String) {
        self.details.extend(details.map(|details| (path.clone(), details)));
        self.refused.insert(path, cause);
    }

    pub fn mount(self, name: &str, options: &Options) -> Result<Location> {
        let digest = self.digest()?;
        let Self { groups, views, details, refused, .. } = self;
        let root = zarr_view::mount(name, &groups, views, options)?;
        let documents = root.store().clone();
        Ok(root.through(Arc::new(JoinedStore { documents, details, refused, digest })))
    }

    fn digest(&self) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        (&self.files, format!("{:?}", self.details)).hash(&mut hasher);
        for (path, view) in &self.views {
            if matches!(view.dimension_names(), Some([Some(name)]) if path.rsplit('/').next() == Some(name))
            {
                view.read::<Values>(..)?.elements().for_each(|label| label.hash(&mut hasher));
            }
        }
        Ok(hasher.finish())
    }
}

impl Details {
    /// Keeps only the `joined` attributes, and takes the texts that a join may have changed.
    pub(crate) fn take_attributes(&mut self, joined: &JsonObject) {
        self.attributes.retain(|it| joined.contains_key(&it.name));
        for name in ["units", "coordinates"] {
            let Some(value @ Json::String(_)) = joined.get(name).cloned() else { continue };
            match self.attributes.iter_mut().find(|it| it.name == name) {
                Some(own) if own.data_type == Some(DataType::String) => own.value = value,
                Some(_) => {}
                None => self.attributes.push(Attribute::new(
                    name.into(),
                    vec![value],
                    Some(DataType::String),
                )),
            }
        }
    }
}

impl JoinedStore {
    pub fn of(location: &Location) -> Option<&Self> {
        (&**location.store() as &dyn Any).downcast_ref()
    }

    /// Fails if `key` is that of a refused node, or is below one.
    fn check(&self, key: &str) -> store::Result<()> {
        let mut paths = key.match_indices('/').map(|(at, _)| &key[..at]).chain([key]);
        let Some((path, cause)) = paths.find_map(|path| self.refused.get_key_value(path)) else {
            return Ok(());
        };
        Err(store::Error::io("join", path, io::Error::new(io::ErrorKind::Unsupported, &**cause)))
    }
}

impl Store for JoinedStore {
    fn get(
        &self,
        key: &str,
        range: ByteRange,
        version: Option<&Version>,
    ) -> store::Result<Option<Fetched>> {
        self.check(key)?;
        self.documents.get(key, range, version)
    }

    fn capabilities(&self) -> Capabilities {
        self.documents.capabilities()
    }

    fn address(&self) -> Option<String> {
        self.documents.address()
    }

    fn as_listable(&self) -> Option<&dyn Listable> {
        Some(self)
    }
}

impl Listable for JoinedStore {
    fn list(&self, folder: &str) -> store::Result<Listing> {
        self.check(folder)?;
        let mut listing = self.documents.list(folder)?;
        let refused = self.refused.keys().map(|path| path.rsplit_once('/').unwrap_or(("", path)));
        listing
            .folders
            .extend(refused.filter(|(group, _)| *group == folder).map(|(_, name)| name.into()));
        listing.folders.sort();
        Ok(listing)
    }
}
