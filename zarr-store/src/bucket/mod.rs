//! S3, Google Cloud Storage, Azure and any other `ObjectStore`.

mod clients;
#[cfg(any(feature = "s3", feature = "gcs", feature = "azure"))]
mod connect;
mod listing;
mod read;
mod refusal;

use std::sync::Arc;

use object_store::path::Path;
use object_store::{Error as Refusal, ObjectStore, ObjectStoreExt, PutMode, PutPayload};

use crate::key::check_folder;
use crate::net::runtime;
use crate::{
    ByteRange, Capabilities, Condition, Error, Fetched, Listing, PendingGet, Result, Store,
    Version, check_key, join,
};
use clients::Clients;
use read::Token;
use refusal::{failure, is_cut_off, is_not_implemented};

/// How often a conditional write is repeated for a client of the caller's, which will not do it.
const RETRIES_OF_CUT_OFF_WRITES: u32 = 5;

const NO_CONDITIONS: Error = Error::Unsupported(
    "write conditionally; wrap it with `without_conditions` or set `conditional_put` to `disabled`",
);

/// The objects under a prefix in an [`ObjectStore`]. [`open`](crate::open) makes one from a URL.
///
/// Versions are ETags. Deletions cannot be conditional.
#[derive(Clone)]
pub struct BucketStore {
    clients: Arc<Clients>,
    prefix: String,
    conditional: bool,
    forbidden_is_missing: bool,
}

impl BucketStore {
    /// The objects under `prefix`, which may be empty, in a client of the caller's.
    pub fn new(client: Arc<dyn ObjectStore>, prefix: &str) -> Self {
        Self {
            clients: Arc::new(Clients::new(Box::new(move |_| Ok(client.clone())))),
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

    /// `Path::parse` keeps the key as it is, where `Path::from` would escape some characters.
    fn path(&self, key: &str) -> Result<Path> {
        Path::parse(join(&self.prefix, key)).map_err(|_| Error::InvalidKey {
            key: key.to_owned(),
            problem: "object stores refuse control characters",
        })
    }

    async fn write(self, key: String, payload: PutPayload, mode: PutMode) -> Result<()> {
        let path = &self.path(&key)?;
        let is_conditional = mode != PutMode::Overwrite;
        let mut retries = if is_conditional { RETRIES_OF_CUT_OFF_WRITES } else { 0 };
        let refusal = loop {
            let put = self.clients.request(payload.content_length(), |client| {
                let (payload, mode) = (payload.clone(), mode.clone());
                async move { client.put_opts(path, payload, mode.into()).await }
            });
            match put.await {
                Ok(_) => return Ok(()),
                // The condition makes it safe to repeat.
                Err(refusal) if retries > 0 && is_cut_off(&refusal) => retries -= 1,
                Err(refusal) => break refusal,
            }
        };
        Err(match refusal {
            Refusal::Precondition { .. } | Refusal::AlreadyExists { .. } if is_conditional => {
                Error::Conflict { key }
            }
            refusal if is_conditional && is_not_implemented(&refusal) => NO_CONDITIONS,
            refusal => failure("write", &key, &refusal),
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
        let now = self.get(key, ByteRange::NONE, None)?.and_then(|fetched| fetched.version);
        let state = |version: &Version| version.token().map(Token::for_update);
        Ok(now.is_some_and(|now| state(&now) == state(version)))
    }

    fn put(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<()> {
        check_key(key)?;
        let mode = match condition {
            Condition::Always => PutMode::Overwrite,
            _ if !self.conditional => return Err(Error::Unsupported("write conditionally")),
            Condition::Absent => PutMode::Create,
            Condition::Unchanged(version) => PutMode::Update(Token::of(key, version)?.for_update()),
        };
        let written =
            runtime::wait(self.clone().write(key.to_owned(), pieces.concat().into(), mode));
        match (written, condition) {
            // The service does not take its own weak ETags, so no number of attempts would do.
            (Err(Error::Conflict { .. }), Condition::Unchanged(version))
                if Token::of(key, version)?.is_weak() && self.is_current(key, version)? =>
            {
                Err(NO_CONDITIONS)
            }
            (written, _) => written,
        }
    }

    fn delete(&self, key: &str, condition: Condition) -> Result<()> {
        check_key(key)?;
        if !matches!(condition, Condition::Always) {
            return Err(Error::Unsupported("delete conditionally"));
        }
        let path = self.path(key)?;
        let (clients, key) = (self.clients.clone(), key.to_owned());
        runtime::wait(async move {
            let path = &path;
            match clients.request(0, |client| async move { client.delete(path).await }).await {
                Ok(()) | Err(Refusal::NotFound { .. }) => Ok(()),
                Err(refusal) => Err(failure("delete", &key, &refusal)),
            }
        })
    }

    fn address(&self) -> Option<String> {
        let client = self.clients.get(0).ok()?;
        Some(crate::redact(&join(&client.to_string(), &self.prefix)))
    }

    fn list(&self, folder: &str) -> Result<Listing> {
        check_folder(folder)?;
        runtime::wait(self.clone().list_folder(folder.to_owned()))
    }

    fn walk(&self, folder: &str) -> Result<Vec<(String, u64)>> {
        check_folder(folder)?;
        runtime::wait(self.clone().list_all(folder.to_owned()))
    }
}
