//! Notes the version of each object that a copy reads, at no cost in requests.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use twox_hash::XxHash64;
use zarr_array::raw::relative;
use zarr_array::store::{
    ByteRange, Capabilities, Disk, Error, Fetched, Listable, Pending, Store, Version,
};
use zarr_array::{Array, Location};

use crate::contents::chunk_at;

type Result<T> = std::result::Result<T, Error>;

/// The most objects that are noted. That bounds the memory, and the size of the marker.
pub(super) const MOST_OBJECTS: usize = 1 << 20;

/// The same in every process and release.
pub(super) fn digest(bytes: impl AsRef<[u8]>) -> u64 {
    XxHash64::oneshot(0, bytes.as_ref())
}

/// The store of a copy's source.
#[derive(Debug)]
pub(super) struct Versions {
    inner: Arc<dyn Store>,
    identity: String,
    /// Is mixed into each fingerprint. `None` if those mean nothing to a later run.
    scope: Option<u32>,
    /// `None` for an object whose version is not certain, or has changed between two reads.
    seen: Mutex<BTreeMap<String, Option<u64>>>,
}

impl Versions {
    pub fn of(source: &Location) -> Self {
        let inner = source.store().clone();
        let scope = match inner.address() {
            // An archive's fingerprints only number the archives that this process has opened.
            _ if inner.capabilities().has_checksums => None,
            Some(_) => Some(0),
            None => Some(std::process::id()),
        };
        Self { inner, identity: source.store_identity(), scope, seen: Mutex::default() }
    }

    fn seen(&self) -> MutexGuard<'_, BTreeMap<String, Option<u64>>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_full(&self) -> bool {
        self.seen().len() >= MOST_OBJECTS
    }

    /// The name and version of each object of `array` that was asked for, absent ones included.
    /// `None` unless all are certain.
    pub fn read_of(&self, array: &Array) -> Option<Vec<(String, u64)>> {
        let location = array.location();
        let prefix =
            if location.path().is_empty() { "".into() } else { format!("{}/", location.path()) };
        let seen = Some(self.seen()).filter(|seen| seen.len() < MOST_OBJECTS)?;
        let within = seen.range(prefix.clone()..).take_while(|(key, _)| key.starts_with(&prefix));
        let named = within.map(|(key, version)| (relative(location, key), version));
        let chunks = named.filter(|(name, _)| chunk_at(array, name).is_some());
        chunks.map(|(name, version)| Some((name.to_owned(), (*version)?))).collect()
    }

    fn number(&self, version: &Version) -> Option<u64> {
        Some(digest([&self.scope?.to_le_bytes()[..], &self.inner.fingerprint(version)?].concat()))
    }

    fn note(&self, key: &str, number: Option<u64>) {
        let mut seen = self.seen();
        if let Some(first) = seen.get_mut(key) {
            *first = first.filter(|&first| Some(first) == number);
        } else if seen.len() < MOST_OBJECTS {
            seen.insert(key.to_owned(), number);
        }
    }

    fn note_answer(&self, key: &str, answer: Option<&Fetched>) {
        let number = |fetched: &Fetched| self.number(fetched.version.as_ref()?);
        self.note(key, answer.map_or(Some(0), number));
    }
}

impl Store for Versions {
    fn capabilities(&self) -> Capabilities {
        self.inner.capabilities()
    }

    fn get(
        &self,
        key: &str,
        range: ByteRange,
        version: Option<&Version>,
    ) -> Result<Option<Fetched>> {
        self.inner.get(key, range, version).inspect(|answer| self.note_answer(key, answer.as_ref()))
    }

    fn get_async(
        self: Arc<Self>,
        key: String,
        range: ByteRange,
        version: Option<Version>,
    ) -> Pending<Option<Fetched>> {
        Box::pin(async move {
            let answer = self.inner.clone().get_async(key.clone(), range, version).await?;
            self.note_answer(&key, answer.as_ref());
            Ok(answer)
        })
    }

    fn is_current(&self, key: &str, version: &Version) -> Result<bool> {
        let is_current = self.inner.is_current(key, version)?;
        self.note(key, self.number(version).filter(|_| is_current));
        Ok(is_current)
    }

    fn read_at(
        &self,
        key: &str,
        version: Option<&Version>,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<()> {
        self.inner.read_at(key, version, offset, buffer)
    }

    fn current_fingerprint(&self, key: &str) -> Option<Vec<u8>> {
        self.inner.current_fingerprint(key)
    }

    fn address(&self) -> Option<String> {
        Some(self.identity.clone())
    }

    fn parent(&self) -> Option<(Arc<dyn Store>, String)> {
        self.inner.parent()
    }

    fn as_listable(&self) -> Option<&dyn Listable> {
        self.inner.as_listable()
    }

    fn as_disk(&self) -> Option<&dyn Disk> {
        self.inner.as_disk()
    }
}
