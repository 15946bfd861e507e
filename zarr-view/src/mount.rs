//! Lets a view go where an array goes: a store has its document, and the engine asks the view for
//! its values.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use zarr_array::index::Part;
use zarr_array::raw::names::{DOCUMENTS, V2_ARRAY, V2_ATTRIBUTES, V3};
use zarr_array::raw::{Computed, Destination, Documents};
use zarr_array::store::{
    self, ByteRange, Capabilities, Fetched, Listable, Listing, Store, Version, join,
};
use zarr_array::{
    Array, Bytes, Error, GroupMetadata, IntoLocation, Location, Options, Result, ZarrFormat,
};

use crate::View;
use crate::read::run;

/// By their paths.
#[derive(Debug)]
struct Views(BTreeMap<String, View>);

#[derive(Debug)]
struct DocumentStore {
    name: String,
    documents: BTreeMap<String, Bytes>,
    views: Arc<Views>,
}

/// A read-only hierarchy with these `groups` and `views` at their paths, where the root's is empty.
/// It opens as any other does. Messages call it `name`.
///
/// It fails if a path is not valid, and as [`View::metadata`] does.
pub fn mount(
    name: &str,
    groups: &BTreeMap<String, GroupMetadata>,
    views: BTreeMap<String, View>,
    options: &Options,
) -> Result<Location> {
    let with_options = |location: Location| location.with_options(|own| *own = options.clone());
    let root = with_options(Location::new(store::MemoryStore::default()));
    let mut documents = BTreeMap::new();
    let mut add = |path: &str, node: Documents| {
        documents.extend(
            node.v2_attributes.into_iter().flatten().map(|it| (join(path, V2_ATTRIBUTES), it)),
        );
        documents.insert(join(path, node.name), node.main);
    };
    for (path, group) in groups {
        add(path, Documents::of_group(&root.join(path)?, group)?);
    }
    for (path, view) in &views {
        let metadata = view.metadata()?;
        let document = if metadata.zarr_format() == ZarrFormat::V2 { V2_ARRAY } else { V3 };
        add(
            path,
            Documents::new(&root.join(path)?, document, &metadata.to_json(), &metadata.attributes)?,
        );
    }
    let views = Arc::new(Views(views));
    let store = DocumentStore { name: name.into(), documents, views: views.clone() };
    Ok(with_options(Location::computed_by(store, views, name)))
}

impl View {
    /// A read-only array with its values and its [metadata](Self::metadata), for all that takes an
    /// array. [`View::of`] gives the view back. It fails as `metadata` does.
    pub fn to_array(&self) -> Result<Array> {
        self.as_stored().cloned().map_or_else(|| Array::open(self), Ok)
    }
}

impl IntoLocation for &View {
    fn into_location(self) -> Result<Location> {
        let origin = self.origin().location();
        if self.as_stored().is_some() {
            return Ok(origin.clone());
        }
        let root = BTreeMap::from([(String::new(), self.clone())]);
        mount(&format!("a view of {origin}"), &BTreeMap::new(), root, origin.options())
    }
}

pub(crate) fn view_behind(array: &Array) -> Option<View> {
    let computed: &dyn Any = array.location().computed()?;
    computed.downcast_ref::<Views>()?.0.get(array.location().path()).cloned()
}

impl Computed for Views {
    fn read(&self, path: &str, part: &Part, destination: Destination) -> Result<()> {
        let view = self
            .0
            .get(path)
            .ok_or_else(|| Error::Invalid(format!("there is no view at {path:?}")))?;
        let reads = match part.members() {
            Some(batch) => batch.map(|(buffer, part)| (view, part.clone(), buffer)).collect(),
            None => vec![(view, part.clone(), 0)],
        };
        run(reads, destination)
    }

    fn sources(&self) -> Vec<Location> {
        let (mut all, mut seen) = (Vec::new(), std::collections::HashSet::new());
        let mut views = Vec::from_iter(self.0.values());
        while let Some(view) = views.pop() {
            if seen.insert(Arc::as_ptr(&view.0)) {
                all.extend(view.as_stored().map(|array| array.location().clone()));
                views.extend(view.0.recipe.inputs());
            }
        }
        all
    }
}

impl DocumentStore {
    fn is_within_a_view(&self, key: &str) -> bool {
        let mut folders = [""].into_iter().chain(key.match_indices('/').map(|(at, _)| &key[..at]));
        folders.any(|folder| self.views.0.contains_key(folder))
    }
}

impl Store for DocumentStore {
    fn get(
        &self,
        key: &str,
        range: ByteRange,
        _: Option<&Version>,
    ) -> Result<Option<Fetched>, store::Error> {
        let Some(bytes) = self.documents.get(key) else {
            // A chunk must not look absent.
            let is_document = key.rsplit('/').next().is_some_and(|name| DOCUMENTS.contains(&name));
            return match self.is_within_a_view(key) && !is_document {
                true => Err(store::Error::Unsupported("give chunks, since its arrays are views")),
                false => Ok(None),
            };
        };
        let size = bytes.len() as u64;
        let range = range.resolve(key, size)?;
        Ok(Some(Fetched::new(bytes.slice(range.start as usize..range.end as usize), size, None)))
    }

    /// Jobs on it then run as many tasks as they would on its sources.
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.remote = self.views.0.values().any(|view| view.0.is_remote);
        capabilities
    }

    fn address(&self) -> Option<String> {
        Some(format!("view:{}", self.name))
    }

    fn as_listable(&self) -> Option<&dyn Listable> {
        Some(self)
    }
}

impl Listable for DocumentStore {
    fn list(&self, folder: &str) -> Result<Listing, store::Error> {
        if self.is_within_a_view(&format!("{folder}/")) {
            return Err(store::Error::Unlistable);
        }
        Ok(Listing::from_keys(
            folder,
            self.documents.iter().map(|(key, bytes)| (&**key, bytes.len() as u64)),
        ))
    }
}
