//! S3, Google Cloud Storage, Azure and any other `ObjectStore`.

mod change;
mod clients;
#[cfg(any(feature = "s3", feature = "gcs", feature = "azure"))]
mod connect;
mod dialect;
mod hints;
mod listing;
mod read;
mod refusal;
mod unanswered;
mod write;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use bytes::Bytes;
use object_store::path::Path;
use object_store::{ObjectStore, PutMode};

use crate::net::link::HeldLink;
use crate::net::runtime;
use crate::object::joined;
use crate::{
    ByteRange, Capabilities, Condition, Error, Fetched, Listable, Listing, Page, Pending, Result,
    Store, Upload, Version, Writable, join,
};
use clients::{Client, Clients, Connect};
use dialect::Dialect;
use hints::Hints;

/// The objects under a prefix in an [`ObjectStore`]. [`open`](crate::open) makes one from a URL.
///
/// Versions are ETags. Every write and deletion is sent with a condition, so that one which the
/// network delivers late fails. A client of the caller's deletes without one. Some services ignore
/// the condition of a deletion, so [`Capabilities::conditional_delete`] is not promised.
#[derive(Clone)]
pub struct BucketStore {
    bucket: Arc<Bucket>,
    prefix: String,
    conditional: bool,
    forbidden_is_missing: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(dead_code, reason = "with a service's feature off")]
enum Service {
    S3,
    Google,
    Azure,
    /// Whatever is behind a client of the caller's.
    Callers,
}

/// What the stores for all prefixes of one bucket share.
struct Bucket {
    clients: Clients,
    service: Service,
    /// The server, unless it is the service's usual one, and the client's name for the bucket.
    address: (Option<String>, String),
    /// For plain writes, for deletions and for uploads in parts.
    dialects: [Dialect; 3],
    hints: Hints,
    link: HeldLink,
}

impl Bucket {
    fn new(clients: Clients, service: Service, address: (Option<String>, String)) -> Arc<Self> {
        let (dialects, hints) = (Default::default(), Hints::new());
        Arc::new(Self { clients, service, address, dialects, hints, link: HeldLink::new() })
    }
}

impl BucketStore {
    /// The objects under `prefix`, which may be empty, in a client of the caller's.
    pub fn new(client: Arc<dyn ObjectStore>, prefix: &str) -> Self {
        let address = (None, client.to_string());
        let connect: Box<Connect> = Box::new(move |_| Ok(Client::new(client.clone())));
        Self {
            bucket: Bucket::new(Clients::new(connect), Service::Callers, address),
            prefix: prefix.trim_matches('/').to_owned(),
            conditional: true,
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

    fn unanswered(&self, path: &Path) -> &'static AtomicU32 {
        unanswered::count_of((&self.bucket.address, path))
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
    ) -> Pending<Option<Fetched>> {
        Box::pin(runtime::run(Self::clone(&self).fetch(key, range, version)))
    }

    fn is_current(&self, key: &str, version: &Version) -> Result<bool> {
        let store = self.clone();
        let key = key.to_owned();
        let Some(token) = version.token::<read::Token>() else { return Ok(false) };
        let state = PutMode::Update(token.for_update());
        runtime::wait(async move { Ok(store.look(&key).await?.state == state) })
    }

    fn fingerprint(&self, version: &Version) -> Option<Vec<u8>> {
        let token = version.token::<read::Token>().filter(|_| version.is_strong())?;
        Some(token.etag.as_bytes().into())
    }

    fn address(&self) -> Option<String> {
        // One server can have several names, and two stores that overlap must be seen to.
        let (_, bucket) = &self.bucket.address;
        Some(crate::redact(&join(bucket, &self.prefix)))
    }

    fn parent(&self) -> Option<(Arc<dyn Store>, String)> {
        let (above, name) = self.prefix.rsplit_once('/').unwrap_or(("", &self.prefix));
        let parent = Self { prefix: above.to_owned(), ..self.clone() };
        (!name.is_empty()).then(|| (Arc::new(parent) as _, name.to_owned()))
    }

    fn as_listable(&self) -> Option<&dyn Listable> {
        Some(self)
    }

    fn as_writable(&self) -> Option<&dyn Writable> {
        Some(self)
    }
}

impl Listable for BucketStore {
    fn list(&self, folder: &str) -> Result<Listing> {
        runtime::wait(self.clone().list_folder(folder.to_owned()))
    }

    fn walk(&self, folder: &str) -> Result<Vec<(String, u64)>> {
        let first = self.clone().first_page(folder.to_owned());
        runtime::wait(async move { first.await?.collect().await })
    }

    fn list_async(&self, folder: String) -> Option<Pending<Listing>> {
        Some(Box::pin(runtime::run(self.clone().list_folder(folder))))
    }

    fn walk_async(&self, folder: String) -> Option<Pending<Page>> {
        Some(Box::pin(runtime::run(self.clone().first_page(folder))))
    }
}

impl Writable for BucketStore {
    fn put(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<()> {
        let pieces = vec![joined(key, pieces)?];
        runtime::wait(self.clone().write(key.to_owned(), pieces, condition.into()))
    }

    fn delete(&self, key: &str, condition: Condition) -> Result<()> {
        runtime::wait(self.clone().remove(key.to_owned(), condition.into()))
    }

    fn put_async(
        &self,
        key: String,
        pieces: Vec<Bytes>,
        condition: Condition,
    ) -> Option<Pending<()>> {
        Some(Box::pin(runtime::run(self.clone().write(key, pieces, condition.into()))))
    }

    fn delete_async(&self, key: String, condition: Condition) -> Option<Pending<()>> {
        Some(Box::pin(runtime::run(self.clone().remove(key, condition.into()))))
    }

    fn upload(&self, key: String, condition: Condition) -> Pending<Option<Box<dyn Upload>>> {
        let begin = self.clone().begin_upload(key, condition.into());
        // If the caller goes away, the answer is still needed to abort the upload.
        Box::pin(async move { runtime::detach(begin).await })
    }

    fn unanswered_writes(&self, key: &str) -> usize {
        self.path(key).map_or(0, |path| self.unanswered(&path).load(Ordering::Relaxed) as usize)
    }
}
