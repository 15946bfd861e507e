//! Where a node is.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use zarr_store::{
    CountingStore, Disk, LocalStore, MemoryStore, Store, StoreOptions, check_key, join,
};

use crate::destination::Computed;
use crate::{LeaseKind, Options, Result};

/// A folder in a store, and the [`Options`] for whatever is opened or created there.
///
/// ```
/// use zarr_array::store::MemoryStore;
/// use zarr_array::{Array, DataType, Location};
///
/// let root = Location::new(MemoryStore::default()).with_options(|options| options.require_chunks = true);
/// let array = Array::builder([4], DataType::Int8).compressors([]).create(root.join("a/b")?)?;
/// assert!(array.read::<Vec<i8>>(..).is_err());
/// # Ok::<(), zarr_array::Error>(())
/// ```
#[derive(Clone)]
pub struct Location {
    store: Arc<dyn Store>,
    path: String,
    /// The length of the start of `path` above which no group is created.
    root_len: usize,
    options: Arc<Options>,
    /// What messages call this location. It holds no secrets.
    name: String,
    /// The innermost call of [`Group::exclusively`](crate::Group::exclusively) that this comes from.
    pub(crate) exclusion: Option<Arc<Exclusion>>,
    computed: Option<Arc<dyn Computed>>,
}

/// One run of the work of `Group::exclusively`.
#[derive(Debug)]
pub(crate) struct Exclusion {
    /// As the call found it, and so with any exclusion around this one.
    pub group: Location,
    /// `None` where a lock, or the user's word, keeps others out.
    pub lease: Option<LeaseId>,
    /// A handle that outlives the work is then like any other.
    pub has_ended: AtomicBool,
}

/// Names a lease, and one holder of it by its fencing token.
#[derive(Debug, Clone)]
pub(crate) struct LeaseId {
    pub kind: LeaseKind,
    pub location: Location,
    pub key: String,
    pub token: u64,
}

impl Location {
    /// The root of `store`.
    pub fn new(store: impl Store) -> Self {
        Self::in_store(Arc::new(store))
    }

    fn in_store(store: Arc<dyn Store>) -> Self {
        let (options, path, root_len, name) = Default::default();
        Self { store, path, root_len, options, name, exclusion: None, computed: None }
    }

    /// The root of a `store` that has documents and no chunks. Messages call it `name`.
    pub fn computed_by(store: impl Store, values: Arc<dyn Computed>, name: &str) -> Self {
        Self { computed: Some(values), name: name.into(), ..Self::new(store) }
    }

    /// What gives the values of the arrays here, unless they are stored.
    pub fn computed(&self) -> Option<&dyn Computed> {
        self.computed.as_deref()
    }

    /// The folder at a path or URL, as [`zarr_store::open`] reads it. It fails if the URL or a
    /// setting is not valid, the store needs a missing feature, or an archive cannot be read. Nothing
    /// need be stored there.
    pub fn open(path_or_url: impl AsRef<Path>, options: &StoreOptions) -> Result<Self> {
        let (store, path) = zarr_store::open(&path_or_url, options)?;
        let name = zarr_store::redact(&path_or_url.as_ref().to_string_lossy());
        Ok(Self { name, ..Self::in_store(store).join(&path)? })
    }

    /// The folder `path` below this one. Slashes at either end are ignored. It fails if a name in it
    /// is empty, `.`, `..` or that of a lock file.
    pub fn join(&self, path: &str) -> Result<Self> {
        let path = path.trim_matches('/');
        if !path.is_empty() {
            check_key(path)?;
        }
        Ok(Self {
            path: join(&self.path, path),
            name: join(self.name.trim_end_matches('/'), path),
            ..self.clone()
        })
    }

    /// The same, as the top of a hierarchy. Creating a node makes no groups of the folders above it.
    #[must_use]
    pub fn into_root(self) -> Self {
        Self { root_len: self.path.len(), ..self }
    }

    /// The folder above, unless this is the top of its hierarchy.
    pub(crate) fn parent_group(&self) -> Option<Self> {
        self.parent().filter(|_| self.path.len() > self.root_len)
    }

    /// Changes the options.
    pub fn with_options(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(Arc::make_mut(&mut self.options));
        self
    }

    /// The same folder in a store that stands for this one's.
    pub fn through(&self, store: Arc<dyn Store>) -> Self {
        Self { store, ..self.clone() }
    }

    /// The store.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// The folder in the store. It is empty for the root.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The options.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The key in the store of `name`, which is relative to this folder.
    pub fn key(&self, name: &str) -> String {
        join(&self.path, name)
    }

    /// The folder above, within the store.
    pub(crate) fn parent(&self) -> Option<Self> {
        let above = |path: &str| {
            path.trim_end_matches('/').rsplit_once('/').map_or("", |(parent, _)| parent).to_owned()
        };
        (!self.path.is_empty()).then(|| Self {
            path: above(&self.path),
            root_len: self.root_len.min(above(&self.path).len()),
            name: above(&self.name),
            ..self.clone()
        })
    }

    /// The folder above, also beyond the store's root, and this one's name in it.
    pub fn above(&self) -> Option<(Self, String)> {
        if let Some(parent) = self.parent() {
            return Some((parent, self.path.rsplit('/').next()?.to_owned()));
        }
        let (store, name) = self.store.parent()?;
        let shown = store.address().unwrap_or_default();
        Some((Self { store, name: shown, ..self.clone() }, name))
    }

    /// The real folder, if this is a store's root and a link.
    pub(crate) fn resolved(&self) -> Option<Self> {
        let store = self.path.is_empty().then(|| self.store.resolved()).flatten()?;
        Some(Self { store, ..self.clone() })
    }

    /// The same for all ways to reach one folder, as far as its store can tell.
    pub fn identity(&self) -> String {
        join(self.store_identity().trim_end_matches('/'), &self.path) + "/"
    }

    /// The same for its store alone.
    pub fn store_identity(&self) -> String {
        let in_memory = || format!("{:p}", Arc::as_ptr(&self.store).cast::<()>());
        self.store.address().unwrap_or_else(in_memory)
    }

    /// Whether requests take long, so that many should be under way at once.
    pub fn is_remote(&self) -> bool {
        self.store.capabilities().remote
    }

    /// Whether a power cut can undo what is stored here and not yet synced.
    pub fn needs_sync(&self) -> bool {
        self.store.as_disk().is_some_and(Disk::needs_sync)
    }

    pub(crate) fn has_locks(&self) -> bool {
        self.store.as_lockable().is_some()
    }

    pub(crate) fn unanswered_writes(&self, key: &str) -> usize {
        self.store.as_writable().map_or(0, |store| store.unanswered_writes(key))
    }

    /// Those that are still running, innermost first.
    pub(crate) fn exclusions(&self) -> impl Iterator<Item = &Exclusion> {
        std::iter::successors(self.exclusion.as_deref(), |inner| inner.group.exclusion.as_deref())
            .filter(|exclusion| !exclusion.has_ended.load(Ordering::Relaxed))
    }

    /// Whether one is the other or within it, as far as their stores can tell. One that is
    /// [computed](Self::computed) also overlaps what its sources do.
    pub fn overlaps(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|location| {
            let sources = location.computed().map(Computed::sources).unwrap_or_default();
            Vec::from_iter(sources.iter().chain([location]).map(Self::identity))
        });
        ours.iter().any(|a| theirs.iter().any(|b| a.starts_with(b) || b.starts_with(a)))
    }

    pub(crate) fn trusts_consolidated(&self) -> bool {
        self.options.use_consolidated.unwrap_or(self.is_remote())
    }

    /// Fails if the store is read-only.
    pub fn check_writable(&self) -> Result<()> {
        self.store.writable()?;
        Ok(())
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Location({:?})", self.to_string())
    }
}

/// The path or URL, without credentials.
impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(if self.name.is_empty() { "/" } else { &self.name })
    }
}

/// A path, a URL, a store or a [`Location`].
pub trait IntoLocation {
    /// The location that this names. A path or URL fails as in [`Location::open`].
    fn into_location(self) -> Result<Location>;
}

macro_rules! into_location {
    ($($($source:ty),+ => |$value:ident| $location:expr;)*) => {$($(
        impl IntoLocation for $source {
            fn into_location(self) -> Result<Location> {
                let $value = self;
                $location
            }
        }
    )+)*};
}

into_location! {
    Location => |location| Ok(location);
    &Location => |location| Ok(location.clone());
    &str, String, &String, &Path, PathBuf, &PathBuf => |path| Location::open(path, &StoreOptions::default());
    &MemoryStore, &LocalStore, &CountingStore => |store| Ok(Location::new(store.clone()));
    Arc<dyn Store> => |store| Ok(Location::in_store(store));
}

impl<S: Store> IntoLocation for Arc<S> {
    fn into_location(self) -> Result<Location> {
        Ok(Location::in_store(self))
    }
}
