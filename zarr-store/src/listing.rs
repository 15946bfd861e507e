//! The ability to list keys.

use std::fmt::Debug;

use crate::{Pending, Result, Store, join};

/// A store that can name its keys. [`Store::as_listable`] must return it.
///
/// A [remote](crate::Capabilities::remote) store whose client is async overrides the methods that
/// end in `_async`. Where they give `None`, each request runs the blocking method on a thread.
pub trait Listable: Store {
    /// What is directly in `folder`, which is empty for the root. A missing folder is empty.
    fn list(&self, folder: &str) -> Result<Listing>;

    /// The key and size of every object under `folder`, sorted.
    fn walk(&self, folder: &str) -> Result<Vec<(String, u64)>> {
        let mut found = Vec::new();
        let mut folders = vec![folder.to_owned()];
        while let Some(folder) = folders.pop() {
            let Listing { objects, folders: inner, .. } = self.list(&folder)?;
            found.extend(objects.into_iter().map(|(name, size)| (join(&folder, &name), size)));
            folders.extend(inner.iter().map(|name| join(&folder, name)));
        }
        found.sort();
        Ok(found)
    }

    /// [`list`](Self::list) without blocking.
    fn list_async(&self, _folder: String) -> Option<Pending<Listing>> {
        None
    }

    /// [`walk`](Self::walk) without blocking, and a page at a time so that the keys need not fit in
    /// memory.
    fn walk_async(&self, _folder: String) -> Option<Pending<Page>> {
        None
    }
}

/// What is directly in one folder. Names are sorted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listing {
    /// The name and size of each object.
    pub objects: Vec<(String, u64)>,
    /// The names of the folders.
    pub folders: Vec<String>,
    /// Names that have a lock file.
    pub(crate) locked: Vec<String>,
}

impl Listing {
    /// The listing of `folder` in a flat store, from the keys and sizes of its objects.
    pub fn from_keys<'a>(folder: &str, keys: impl IntoIterator<Item = (&'a str, u64)>) -> Self {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let mut listing = Self::default();
        for (rest, size) in
            keys.into_iter().filter_map(|(key, size)| Some((key.strip_prefix(&prefix)?, size)))
        {
            match rest.split_once('/') {
                Some((name, _)) if listing.folders.last().is_some_and(|last| last == name) => {}
                Some((name, _)) => listing.folders.push(name.to_owned()),
                None => listing.objects.push((rest.to_owned(), size)),
            }
        }
        listing.sorted()
    }

    pub(crate) fn sorted(mut self) -> Self {
        self.objects.sort();
        self.locked.sort();
        self.folders.sort();
        self.folders.dedup();
        self
    }
}

/// Some of the objects under a folder. See [`Listable::walk_async`].
#[non_exhaustive]
pub struct Page {
    /// The key and size of each, in no particular order.
    pub objects: Vec<(String, u64)>,
    /// The page after this one. It is fetched only when it is polled.
    pub next: Option<Pending<Page>>,
}

impl Page {
    /// `next` is `None` for the last page.
    pub fn new(objects: Vec<(String, u64)>, next: Option<Pending<Page>>) -> Self {
        Self { objects, next }
    }

    /// This page and all after it, sorted.
    pub(crate) async fn collect(mut self) -> Result<Vec<(String, u64)>> {
        while let Some(next) = self.next.take() {
            let page = next.await?;
            self.objects.extend(page.objects);
            self.next = page.next;
        }
        self.objects.sort();
        self.objects.dedup_by(|one, other| one.0 == other.0);
        Ok(self.objects)
    }
}

impl Debug for Page {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Page").field("objects", &self.objects).finish_non_exhaustive()
    }
}
