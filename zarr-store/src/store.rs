//! The trait that a store implements.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use bytes::Bytes;

use crate::pending::{HeldCondition, unblock};
use crate::{
    ByteRange, Condition, Disk, Error, Fetched, Listable, Listing, Lockable, Page, Pending, Result,
    Version, Writable,
};

/// How a store behaves. The default is a local store with no conditions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// Requests take long, so many should be under way at once, through [`Store::get_async`].
    pub remote: bool,
    /// [`Writable::put`] honours every [`Condition`].
    pub conditional_put: bool,
    /// [`Writable::delete`] honours every [`Condition`].
    pub conditional_delete: bool,
    /// The answer to a range does not tell the object's true size, so ask for whole objects where
    /// the size matters.
    pub hides_sizes: bool,
    /// Objects have a checksum of the store's own, which is checked only if all their bytes are read.
    pub has_checksums: bool,
    /// Nobody else sees a change before the user commits it, and a chunk can be stored only under
    /// its array's document. So work that is half done needs no marker, and can have none.
    pub is_transaction: bool,
}

impl Capabilities {
    /// Those of a folder, and of memory.
    pub(crate) fn conditional() -> Self {
        Self { conditional_put: true, conditional_delete: true, ..Self::default() }
    }
}

/// Keys to bytes. [`suite`](crate::suite) tests an implementation.
///
/// A store needs only [`get`](Self::get). To do more it implements [`Listable`], [`Writable`],
/// [`Lockable`] or [`Disk`], and returns itself from the matching `as_` method. A store that wraps
/// another can return that one's, and so pass a whole ability through.
///
/// ```
/// use zarr_store::{ByteRange, Bytes, Condition, Error, Fetched, Store, Version};
///
/// /// Each key holds its own name.
/// #[derive(Debug)]
/// struct Echo;
///
/// impl Store for Echo {
///     fn get(&self, key: &str, range: ByteRange, _: Option<&Version>) -> Result<Option<Fetched>, Error> {
///         let size = key.len() as u64;
///         let range = range.resolve(key, size)?;
///         let bytes = &key.as_bytes()[range.start as usize..range.end as usize];
///         Ok(Some(Fetched::new(Bytes::copy_from_slice(bytes), size, None)))
///     }
/// }
///
/// let store: &dyn Store = &Echo;
/// assert_eq!(store.get("hello", ByteRange::Suffix(3), None)?.unwrap().bytes, "llo");
/// assert!(matches!(store.delete("hello", Condition::Always), Err(Error::ReadOnly)));
/// # Ok::<(), Error>(())
/// ```
pub trait Store: Any + Debug + Send + Sync {
    /// Reads part of an object. `None` means that it does not exist, and never that a read failed.
    ///
    /// With a `version`, the bytes are from that version or the result is [`Error::Conflict`].
    /// A store may go on serving a version that has been replaced.
    fn get(
        &self,
        key: &str,
        range: ByteRange,
        version: Option<&Version>,
    ) -> Result<Option<Fetched>>;

    /// [`get`](Self::get) without blocking. A [remote](Capabilities::remote) store must override this, and must answer
    /// [`Error::Conflict`] for any strong version that is not current. Dropping it cancels the request.
    fn get_async(
        self: Arc<Self>,
        key: String,
        range: ByteRange,
        version: Option<Version>,
    ) -> Pending<Option<Fetched>> {
        Box::pin(async move { self.get(&key, range, version.as_ref()) })
    }

    /// Fills `buffer` from `offset` on, in an object that is known to be long enough.
    fn read_at(
        &self,
        key: &str,
        version: Option<&Version>,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<()> {
        let fetched =
            self.get(key, ByteRange::Span(offset..offset + buffer.len() as u64), version)?;
        let fetched = fetched.filter(|fetched| fetched.bytes.len() == buffer.len());
        fetched
            .map(|fetched| buffer.copy_from_slice(&fetched.bytes))
            .ok_or_else(|| Error::conflict(key))
    }

    /// How the store behaves.
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    /// Whether `version` is the object's present one. A store that gives versions overrides this.
    fn is_current(&self, _key: &str, _version: &Version) -> Result<bool> {
        Ok(false)
    }

    /// Bytes that stand for `version` and hold no resource, so that very many can be kept. Two
    /// versions of one key that have the same fingerprint have the same contents, also in two stores
    /// with one [`address`](Self::address). `None` if that is not certain; nothing that was decoded
    /// from the version is then cached.
    fn fingerprint(&self, _version: &Version) -> Option<Vec<u8>> {
        None
    }

    /// Bytes that change whenever the object at `key` is changed, created or deleted. `None` if
    /// that cannot be told for certain, or only at the cost of a request.
    fn current_fingerprint(&self, _key: &str) -> Option<Vec<u8>> {
        None
    }

    /// Names the store's root, so that two stores can be seen to overlap: a path or a URL with no
    /// secrets. A store that wraps another gives that one's. With `None`, a copy between this store
    /// and another refuses to overwrite.
    fn address(&self) -> Option<String> {
        None
    }

    /// The store whose root is the folder above this one's, and this one's name in it. A group there
    /// may have consolidated metadata that has to follow a change here.
    fn parent(&self) -> Option<(Arc<dyn Store>, String)> {
        None
    }

    /// The same objects under their real root, if this one is a link. Other folders are above that.
    fn resolved(&self) -> Option<Arc<dyn Store>> {
        None
    }

    /// The store itself, if it can list its keys.
    fn as_listable(&self) -> Option<&dyn Listable> {
        None
    }

    /// The store itself, if it can be changed.
    fn as_writable(&self) -> Option<&dyn Writable> {
        None
    }

    /// The store itself, if it has locks.
    fn as_lockable(&self) -> Option<&dyn Lockable> {
        None
    }

    /// The store itself, if it is on a disk.
    fn as_disk(&self) -> Option<&dyn Disk> {
        None
    }
}

/// Lists and writes any store. One without the ability fails with [`Error::Unlistable`] or
/// [`Error::ReadOnly`].
impl dyn Store {
    /// See [`Listable::list`].
    pub fn list(&self, folder: &str) -> Result<Listing> {
        self.as_listable().ok_or(Error::Unlistable)?.list(folder)
    }

    /// See [`Listable::walk`].
    pub fn walk(&self, folder: &str) -> Result<Vec<(String, u64)>> {
        self.as_listable().ok_or(Error::Unlistable)?.walk(folder)
    }

    /// See [`Writable::put`].
    pub fn put(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<()> {
        self.writable()?.put(key, pieces, condition)
    }

    /// See [`Writable::delete`].
    pub fn delete(&self, key: &str, condition: Condition) -> Result<()> {
        self.writable()?.delete(key, condition)
    }

    /// The way to the other methods of [`Writable`].
    pub fn writable(&self) -> Result<&dyn Writable> {
        self.as_writable().ok_or(Error::ReadOnly)
    }

    /// [`list`](Listable::list) without blocking.
    pub fn list_async(self: Arc<Self>, folder: String) -> Pending<Listing> {
        let own = self.as_listable().and_then(|store| store.list_async(folder.clone()));
        own.unwrap_or_else(|| unblock(self, move |store| store.list(&folder)))
    }

    /// [`walk`](Listable::walk) without blocking, and a page at a time.
    pub fn walk_async(self: Arc<Self>, folder: String) -> Pending<Page> {
        let own = self.as_listable().and_then(|store| store.walk_async(folder.clone()));
        own.unwrap_or_else(|| unblock(self, move |store| Ok(Page::new(store.walk(&folder)?, None))))
    }

    /// [`put`](Writable::put) without blocking.
    pub fn put_async(
        self: Arc<Self>,
        key: String,
        pieces: Vec<Bytes>,
        condition: Condition,
    ) -> Pending<()> {
        let own = self
            .as_writable()
            .and_then(|store| store.put_async(key.clone(), pieces.clone(), condition));
        own.unwrap_or_else(|| {
            let condition = HeldCondition::from(condition);
            unblock(self, move |store| {
                let pieces: Vec<&[u8]> = pieces.iter().map(|piece| &piece[..]).collect();
                store.put(&key, &pieces, condition.get())
            })
        })
    }

    /// [`delete`](Writable::delete) without blocking.
    pub fn delete_async(self: Arc<Self>, key: String, condition: Condition) -> Pending<()> {
        let own = self.as_writable().and_then(|store| store.delete_async(key.clone(), condition));
        own.unwrap_or_else(|| {
            let condition = HeldCondition::from(condition);
            unblock(self, move |store| store.delete(&key, condition.get()))
        })
    }
}
