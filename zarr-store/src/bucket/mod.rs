//! S3, Google Cloud Storage, Azure and any other `ObjectStore`.

mod clients;
#[cfg(any(feature = "s3", feature = "gcs", feature = "azure"))]
mod connect;
mod listing;
mod read;
mod refusal;
mod write;

use std::sync::Arc;

use bytes::Bytes;
use object_store::ObjectStore;
use object_store::path::Path;

use crate::net::runtime;
use crate::store::joined;
use crate::{
    ByteRange, Capabilities, Condition, Error, Fetched, Listing, Page, Pending, PendingGet, Result,
    Store, Upload, Version, join,
};
use clients::Clients;

/// The objects under a prefix in an [`ObjectStore`]. [`open`](crate::open) makes one from a URL.
///
/// Versions are ETags. Deletions cannot be conditional.
#[derive(Clone)]
pub struct BucketStore {
    clients: Arc<Clients>,
    prefix: String,
    conditional: bool,
    /// An upload in parts can have a condition too.
    completes_conditionally: bool,
    forbidden_is_missing: bool,
}

impl BucketStore {
    /// The objects under `prefix`, which may be empty, in a client of the caller's.
    pub fn new(client: Arc<dyn ObjectStore>, prefix: &str) -> Self {
        Self {
            clients: Arc::new(Clients::new(Box::new(move |_| Ok(client.clone())))),
            prefix: prefix.trim_matches('/').to_owned(),
            conditional: true,
            completes_conditionally: false,
            forbidden_is_missing: false,
        }
    }

    /// Declares that the service lacks conditional writes, or ignores their conditions.
    pub fn without_conditions(self) -> Self {
        Self { conditional: false, ..self }
    }

    /// See [`StoreOptions::forbidden_is_missing`](crate::StoreOptions::forbidden_is_missing).
    pub fn forbidden_is_missing(self, forbidden_is_missing: bool) -> Self {
        Self { forbidden_is_missing, ..self }
    }

    /// `Path::parse` keeps the key as it is, where `Path::from` would escape some characters.
    fn path(&self, key: &str) -> Result<Path> {
        Path::parse(join(&self.prefix, key)).map_err(|_| Error::InvalidKey {
            key: key.to_owned(),
            problem: "object stores refuse control characters",
        })
    }
}

impl std::fmt::Debug for BucketStore {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("BucketStore").field("prefix", &self.prefix).finish_non_exhaustive()
    }
}

impl Store for BucketStore {
    fn capabilities(&self) -> Capabilities {
        Capabilities { remote: true, conditional_put: self.conditional, ..Capabilities::default() }
    }

    fn get(
        &self,
        key: &str,
        range: ByteRange,
        version: Option<&Version>,
    ) -> Result<Option<Fetched>> {
        runtime::wait(self.clone().fetch(key.to_owned(), range, version.cloned()))
    }

    fn get_async(
        self: Arc<Self>,
        key: String,
        range: ByteRange,
        version: Option<Version>,
    ) -> PendingGet {
        Box::pin(runtime::run(Self::clone(&self).fetch(key, range, version)))
    }

    fn is_current(&self, key: &str, version: &Version) -> Result<bool> {
        let store = self.clone();
        let key = key.to_owned();
        let version = version.clone();
        runtime::wait(async move { store.is_at(&key, Some(&version)).await })
    }

    fn fingerprint(&self, version: &Version) -> Option<Vec<u8>> {
        let token = version.token::<read::Token>().filter(|_| version.is_strong())?;
        Some(token.etag.as_bytes().into())
    }

    fn put(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<()> {
        let pieces = vec![joined(key, pieces)?];
        runtime::wait(self.clone().write(key.to_owned(), pieces, condition.into()))
    }

    fn put_async(
        self: Arc<Self>,
        key: String,
        pieces: Vec<Bytes>,
        condition: Condition,
    ) -> Pending<()> {
        Box::pin(runtime::run(Self::clone(&self).write(key, pieces, condition.into())))
    }

    fn upload(
        self: Arc<Self>,
        key: String,
        condition: Condition,
    ) -> Pending<Option<Box<dyn Upload>>> {
        let begin = Self::clone(&self).begin_upload(key, condition.into());
        // If the caller goes away, the answer is still needed to abort the upload.
        Box::pin(async move { runtime::detach(begin).await })
    }

    fn delete(&self, key: &str, condition: Condition) -> Result<()> {
        runtime::wait(self.clone().remove(key.to_owned(), condition.into()))
    }

    fn delete_async(self: Arc<Self>, key: String, condition: Condition) -> Pending<()> {
        Box::pin(runtime::run(Self::clone(&self).remove(key, condition.into())))
    }

    fn address(&self) -> Option<String> {
        let client = self.clients.get(0).ok()?;
        Some(crate::redact(&join(&client.to_string(), &self.prefix)))
    }

    fn parent(&self) -> Option<(Arc<dyn Store>, String)> {
        let (above, name) = self.prefix.rsplit_once('/').unwrap_or(("", &self.prefix));
        let parent = Self { prefix: above.to_owned(), ..self.clone() };
        (!name.is_empty()).then(|| (Arc::new(parent) as _, name.to_owned()))
    }

    fn list(&self, folder: &str) -> Result<Listing> {
        runtime::wait(self.clone().list_folder(folder.to_owned()))
    }

    fn list_async(self: Arc<Self>, folder: String) -> Pending<Listing> {
        Box::pin(runtime::run(Self::clone(&self).list_folder(folder)))
    }

    fn walk(&self, folder: &str) -> Result<Vec<(String, u64)>> {
        let first = self.clone().first_page(folder.to_owned());
        runtime::wait(async move { first.await?.collect().await })
    }

    fn walk_async(self: Arc<Self>, folder: String) -> Pending<Page> {
        Box::pin(runtime::run(Self::clone(&self).first_page(folder)))
    }
}
