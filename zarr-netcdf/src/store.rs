//! A NetCDF or HDF5 file as a store.

use std::any::Any;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use futures_util::future::WeakShared;
use futures_util::{FutureExt, TryFutureExt};
use zarr_array::meta::KeyEncoding;
use zarr_array::raw::names::V3;
use zarr_array::store::{
    ByteRange, Capabilities, Fetched, Listable, Listing, Pending, Result, Store, Version, join,
    unblock,
};
use zarr_array::{Bytes, Location};

use crate::chunks::{Chunks, Source};
use crate::fault::{Parsed, damaged};
use crate::file::File;
use crate::joined::JoinedStore;
use crate::keep::keep_what_is_near;
use crate::merge::{Joint, copy_of, lock};
use crate::node::{Details, Kind, Node, Nodes};
use crate::reader::Reader;

const KEYS: KeyEncoding = KeyEncoding::Default('/');

/// It shows the file as a folder at the file's own key, and has the address of the store that
/// holds the file. So all files of that store share its budget of requests.
#[derive(Debug, Clone)]
pub(crate) struct FileStore {
    pub file: Arc<File>,
    nodes: Arc<Nodes>,
    /// The indexes that are being read, by their variable's path.
    loading: Arc<Mutex<HashMap<String, WeakShared<Joint<()>>>>>,
}

/// A chunk that was made is its own version, so that a read in several ranges makes it once.
struct Made(Bytes);

/// What NetCDF says of the group or variable at `location`. `None` if there is none, or if the
/// location is not in a NetCDF or HDF5 file, or in several that are joined.
///
/// ```
/// use zarr_array::DataType;
///
/// let location = zarr_netcdf::open("tests/files/classic.nc/packed", &Default::default())?;
/// let scale = &zarr_netcdf::details(&location).unwrap().attributes[1];
/// assert_eq!((&*scale.name, &scale.data_type), ("scale_factor", &Some(DataType::Float32)));
/// # Ok::<(), zarr_array::Error>(())
/// ```
pub fn details(location: &Location) -> Option<&Details> {
    if let Some(store) = JoinedStore::of(location) {
        return store.details.get(location.path());
    }
    let store = FileStore::of(location)?;
    Some(&store.nodes.get(store.path_of(location.path())?)?.details)
}

impl FileStore {
    /// `reader` has read the header that `nodes` come from.
    pub fn new(reader: &Reader, nodes: Nodes) -> zarr_array::Result<Self> {
        if reader.file.is_remote() {
            // A fault is reported when its variable is read.
            let _ = reader.run(|| keep_what_is_near(reader, &nodes))?;
        }
        Ok(Self { file: reader.file.clone(), nodes: nodes.into(), loading: Arc::default() })
    }

    pub fn of(location: &Location) -> Option<&Self> {
        (&**location.store() as &dyn Any).downcast_ref()
    }

    pub fn is_group(&self, key: &str) -> bool {
        matches!(self.find(key), Some((Node { kind: Kind::Group, .. }, _, "")))
    }

    /// The part of `key` that is within the file.
    fn path_of<'a>(&self, key: &'a str) -> Option<&'a str> {
        let rest = key.strip_prefix(&self.file.key)?;
        if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
    }

    /// The innermost node that `key` is in, its path, and the rest of the key.
    fn find<'a>(&self, key: &'a str) -> Option<(&Node, &'a str, &'a str)> {
        let within = self.path_of(key)?;
        let ends = within.rmatch_indices('/').map(|(at, _)| at);
        std::iter::once(within.len()).chain(ends).chain([0]).find_map(|end| {
            let (path, rest) = within.split_at(end);
            Some((self.nodes.get(path)?, path, rest.strip_prefix('/').unwrap_or(rest)))
        })
    }

    /// Does blocking `work` for the variable at `path`, on a thread of its own if the file is remote.
    fn with_variable<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce(&Arc<File>, &Chunks) -> zarr_array::Result<Parsed<T>> + Send + 'static,
    ) -> Pending<T> {
        let (this, path) = (self.clone(), path.to_owned());
        unblock(self.file.store.clone(), move |_| {
            let Kind::Variable(chunks) = &this.nodes[&path].kind else { unreachable!() };
            let key = join(&this.file.key, &path);
            match work(&this.file, chunks) {
                Ok(parsed) => parsed.map_err(|fault| fault.at(&key)),
                Err(zarr_array::Error::Store(error)) => Err(error),
                Err(other) => Err(damaged(other).at(&key)),
            }
        })
    }

    /// All who wait for one index go on together, so their chunks can share requests.
    async fn load_index(&self, path: &str, chunks: &Chunks) -> Result<()> {
        if !chunks.lacks_index() {
            return Ok(());
        }
        let load = {
            let mut loading = lock(&self.loading);
            loading.get(path).and_then(WeakShared::upgrade).unwrap_or_else(|| {
                let load = self.with_variable(path, |file, chunks| {
                    let reader = Reader::new(file);
                    reader.run(|| chunks.load_index(&reader))
                });
                let load = load.map_err(Arc::new).boxed().shared();
                loading.extend(load.downgrade().map(|weak| (path.to_owned(), weak)));
                load
            })
        };
        load.await.map_err(|error| copy_of(&error))
    }

    async fn make(&self, path: &str, chunk: Vec<u64>) -> Result<Bytes> {
        self.file.check()?;
        self.with_variable(path, move |file, chunks| chunks.make(file, &chunk)).await
    }

    async fn fetch(
        &self,
        key: &str,
        range: ByteRange,
        version: Option<&Version>,
    ) -> Result<Option<Fetched>> {
        let Some((node, path, rest)) = self.find(key) else { return Ok(None) };
        let made = |bytes: Bytes| {
            let size = bytes.len() as u64;
            let wanted = range.resolve(key, size)?;
            let part = bytes.slice(wanted.start as usize..wanted.end as usize);
            Ok(Some(Fetched::new(part, size, Some(Version::new(Made(bytes))))))
        };
        if let Some(Made(bytes)) = version.and_then(Version::token) {
            return made(bytes.clone());
        }
        let chunks = match &node.kind {
            Kind::Refused(fault) => return Err(fault.at(&join(&self.file.key, path))),
            _ if rest == V3 => {
                self.file.check()?;
                return made(node.document().map_err(|fault| fault.at(key))?.into());
            }
            Kind::Group => return Ok(None),
            Kind::Variable(chunks) => chunks,
        };
        let Some(chunk) = KEYS.coordinates(rest, chunks.shape.len()) else { return Ok(None) };
        self.load_index(path, chunks).await?;
        match chunks.source(&chunk) {
            Source::Absent => self.file.check().map(|()| None),
            Source::Made => made(self.make(path, chunk).await?),
            Source::Range(Range { start, end }) => {
                let wanted = range.resolve(key, end - start)?;
                let bytes = self.file.read(start + wanted.start..start + wanted.end).await?;
                Ok(Some(Fetched::new(bytes, end - start, Some(Version::new(())))))
            }
        }
    }

    /// The keys and sizes of a node's own objects.
    async fn objects(&self, path: &str, node: &Node) -> Result<Vec<(String, u64)>> {
        let folder = join(&self.file.key, path);
        let document = node.document().map_err(|fault| fault.at(&folder))?;
        let mut objects = vec![(join(&folder, V3), document.len() as u64)];
        let Kind::Variable(chunks) = &node.kind else { return Ok(objects) };
        self.load_index(path, chunks).await?;
        for chunk in chunks.all().map_err(|fault| fault.at(&folder))? {
            let key = join(&folder, &KEYS.key(&chunk));
            let size = match (chunks.source(&chunk), chunks.made_size()) {
                (Source::Absent, _) => continue,
                (Source::Range(range), _) => range.end - range.start,
                (Source::Made, Some(size)) => size,
                (Source::Made, None) => self.make(path, chunk).await?.len() as u64,
            };
            objects.push((key, size));
        }
        Ok(objects)
    }
}

impl Store for FileStore {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.remote = self.file.is_remote();
        capabilities.has_checksums = self.file.store.capabilities().has_checksums;
        capabilities
    }

    fn get(
        &self,
        key: &str,
        range: ByteRange,
        version: Option<&Version>,
    ) -> Result<Option<Fetched>> {
        pollster::block_on(self.fetch(key, range, version))
    }

    fn get_async(
        self: Arc<Self>,
        key: String,
        range: ByteRange,
        version: Option<Version>,
    ) -> Pending<Option<Fetched>> {
        Box::pin(async move { self.fetch(&key, range, version.as_ref()).await })
    }

    fn is_current(&self, _: &str, _: &Version) -> Result<bool> {
        self.file.is_current()
    }

    fn fingerprint(&self, _: &Version) -> Option<Vec<u8>> {
        self.file.fingerprint().map(Vec::from)
    }

    fn current_fingerprint(&self, _: &str) -> Option<Vec<u8>> {
        self.file.current_fingerprint()
    }

    fn address(&self) -> Option<String> {
        self.file.store.address()
    }

    fn as_listable(&self) -> Option<&dyn Listable> {
        Some(self)
    }
}

impl Listable for FileStore {
    fn list(&self, folder: &str) -> Result<Listing> {
        let Some((node @ Node { kind: Kind::Group, .. }, path, "")) = self.find(folder) else {
            let objects = if self.find(folder).is_some() { self.walk(folder)? } else { Vec::new() };
            return Ok(Listing::from_keys(folder, objects.iter().map(|(key, n)| (&**key, *n))));
        };
        let own = pollster::block_on(self.objects(path, node))?;
        let mut listing = Listing::from_keys(folder, own.iter().map(|(key, n)| (&**key, *n)));
        listing.folders = node.details.members.clone();
        listing.folders.sort();
        Ok(listing)
    }

    fn walk(&self, folder: &str) -> Result<Vec<(String, u64)>> {
        self.file.check()?;
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let around = self.find(folder).map(|(_, path, _)| path);
        let is_below = |path: &str| join(&self.file.key, path).starts_with(&prefix);
        let mut objects = Vec::new();
        for (path, node) in self.nodes.iter() {
            if around == Some(path) || (path.starts_with(around.unwrap_or("")) && is_below(path)) {
                objects.extend(pollster::block_on(self.objects(path, node))?);
            }
        }
        objects.retain(|(key, _)| key.starts_with(&prefix));
        objects.sort();
        Ok(objects)
    }
}
