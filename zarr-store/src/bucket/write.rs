//! Stores and deletes the objects of a bucket, in one request or in parts.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::{HeaderName, HeaderValue, header};
use object_store::{Error as Refusal, MultipartUpload, ObjectStoreExt, PutMode, PutPayload};

use super::BucketStore;
use super::read::Token;
use super::refusal::{failure, is_cut_off, is_not_implemented};
use crate::net::runtime;
use crate::pending::HeldCondition;
use crate::store::joined;
use crate::{ByteRange, Error, Pending, Result, Upload, Version, check_key};

/// How often a conditional write is repeated for a client of the caller's, which will not do it.
const RETRIES_OF_CUT_OFF_WRITES: u32 = 5;
/// Pieces that are shorter than this on average are joined, since each is sent on its own.
const SHORT_PIECE: usize = 16 << 10;

const NO_CONDITIONS: Error = Error::Unsupported(
    "write conditionally; wrap it with `without_conditions` or set `conditional_put` to `disabled`",
);

tokio::task_local! {
    /// The condition for the request that completes an upload. The client has no way to send one,
    /// so our transport adds it.
    pub(super) static COMPLETE_IF: Option<(HeaderName, HeaderValue)>;
    /// Our transport sets this when it repeats a request, whose first try may have landed.
    pub(super) static IS_REPEATED: Arc<AtomicBool>;
}

fn payload(key: &str, pieces: Vec<Bytes>) -> Result<PutPayload> {
    let len: usize = pieces.iter().map(Bytes::len).sum();
    if pieces.len() <= 1 + len / SHORT_PIECE {
        return Ok(PutPayload::from_iter(pieces));
    }
    let pieces: Vec<&[u8]> = pieces.iter().map(|piece| &piece[..]).collect();
    Ok(joined(key, &pieces)?.into())
}

impl BucketStore {
    fn mode(&self, key: &str, condition: &HeldCondition) -> Result<PutMode> {
        check_key(key)?;
        Ok(match condition {
            HeldCondition::Always => PutMode::Overwrite,
            _ if !self.conditional => return Err(Error::Unsupported("write conditionally")),
            HeldCondition::Absent => PutMode::Create,
            HeldCondition::Unchanged(version) => {
                PutMode::Update(Token::of(key, version)?.for_update())
            }
        })
    }

    pub(super) async fn write(
        self,
        key: String,
        pieces: Vec<Bytes>,
        condition: HeldCondition,
    ) -> Result<()> {
        let mode = self.mode(&key, &condition)?;
        let path = &self.path(&key)?;
        let payload = payload(&key, pieces)?;
        let mut retries = if mode == PutMode::Overwrite { 0 } else { RETRIES_OF_CUT_OFF_WRITES };
        let is_repeated = Arc::new(AtomicBool::new(false));
        let refusal = loop {
            let put = self.clients.request(payload.content_length(), |client| {
                let payload = payload.clone();
                let options = mode.clone().into();
                async move { client.put_opts(path, payload, options).await }
            });
            match IS_REPEATED.scope(is_repeated.clone(), put).await {
                Ok(_) => return Ok(()),
                // The condition makes it safe to repeat.
                Err(refusal) if retries > 0 && is_cut_off(&refusal) => retries -= 1,
                Err(refusal) => break refusal,
            }
            is_repeated.store(true, Ordering::Relaxed);
        };
        let error = self.refused(key.clone(), &condition, refusal).await;
        let may_be_with_itself =
            matches!(error, Error::Conflict { .. }) && is_repeated.load(Ordering::Relaxed);
        if may_be_with_itself && self.holds(key, &payload).await? { Ok(()) } else { Err(error) }
    }

    /// Whether the object is `payload`.
    async fn holds(&self, key: String, payload: &PutPayload) -> Result<bool> {
        let limit = payload.content_length() as u64;
        match self.clone().fetch(key, ByteRange::Whole { limit }, None).await {
            Ok(Some(stored)) => Ok(stored.bytes.iter().eq(payload.iter().flatten())),
            Ok(None) | Err(Error::TooLarge { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }

    async fn refused(&self, key: String, condition: &HeldCondition, refusal: Refusal) -> Error {
        let has_failed =
            matches!(refusal, Refusal::Precondition { .. } | Refusal::AlreadyExists { .. });
        match condition {
            HeldCondition::Always => failure("write", &key, &refusal),
            _ if is_not_implemented(&refusal) => NO_CONDITIONS,
            _ if !has_failed => failure("write", &key, &refusal),
            // The service does not take its own weak ETags, so no number of attempts would do.
            HeldCondition::Unchanged(version) if version.token().is_some_and(Token::is_weak) => {
                match self.is_at(&key, Some(version)).await {
                    Ok(true) => NO_CONDITIONS,
                    Ok(false) => Error::Conflict { key },
                    Err(error) => error,
                }
            }
            _ => Error::Conflict { key },
        }
    }

    /// Whether the object is at `version`, or with `None` absent.
    pub(super) async fn is_at(&self, key: &str, version: Option<&Version>) -> Result<bool> {
        let now = self.clone().fetch(key.to_owned(), ByteRange::NONE, None).await?;
        let state = |version: &Version| version.token().map(Token::for_update);
        Ok(match (now, version) {
            (Some(now), Some(version)) => {
                now.version.is_some_and(|now| state(&now) == state(version))
            }
            (now, version) => now.is_none() && version.is_none(),
        })
    }

    pub(super) async fn remove(self, key: String, condition: HeldCondition) -> Result<()> {
        check_key(&key)?;
        if !matches!(condition, HeldCondition::Always) {
            return Err(Error::Unsupported("delete conditionally"));
        }
        let path = &self.path(&key)?;
        match self.clients.request(0, |client| async move { client.delete(path).await }).await {
            Ok(()) | Err(Refusal::NotFound { .. }) => Ok(()),
            Err(refusal) => Err(failure("delete", &key, &refusal)),
        }
    }

    pub(super) async fn begin_upload(
        self,
        key: String,
        condition: HeldCondition,
    ) -> Result<Option<Box<dyn Upload>>> {
        let header = match self.mode(&key, &condition)? {
            PutMode::Overwrite => None,
            _ if !self.completes_conditionally => return Ok(None),
            PutMode::Create => Some((header::IF_NONE_MATCH, HeaderValue::from_static("*"))),
            PutMode::Update(version) => {
                let Some(Ok(etag)) = version.e_tag.map(HeaderValue::try_from) else {
                    return Ok(None);
                };
                Some((header::IF_MATCH, etag))
            }
        };
        let path = &self.path(&key)?;
        let begun = self
            .clients
            .request(usize::MAX, |client| async move { client.put_multipart(path).await });
        let parts = match begun.await {
            Ok(parts) => Mutex::new(Some(parts)),
            Err(refusal) if is_not_implemented(&refusal) => return Ok(None),
            Err(refusal) => return Err(failure("write", &key, &refusal)),
        };
        Ok(Some(Box::new(Multipart(Arc::new(Unfinished {
            store: self,
            key,
            condition,
            header,
            parts,
        })))))
    }
}

struct Multipart(Arc<Unfinished>);

struct Unfinished {
    store: BucketStore,
    key: String,
    condition: HeldCondition,
    header: Option<(HeaderName, HeaderValue)>,
    /// `None` while it is being completed, and once it has ended.
    parts: Mutex<Option<Box<dyn MultipartUpload>>>,
}

impl Unfinished {
    fn parts(&self) -> MutexGuard<'_, Option<Box<dyn MultipartUpload>>> {
        self.parts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn ended(&self) -> Error {
        Error::io("write", &self.key, std::io::Error::other("its upload has ended"))
    }

    /// Some services honour a condition on a plain write and ignore it on completing an upload.
    /// With those, this leaves a race only the time of one request.
    async fn check_condition(&self) -> Result<()> {
        let version = match &self.condition {
            HeldCondition::Always => return Ok(()),
            HeldCondition::Absent => None,
            HeldCondition::Unchanged(version) => Some(version),
        };
        match self.store.is_at(&self.key, version).await? {
            true => Ok(()),
            false => Err(Error::conflict(&self.key)),
        }
    }

    async fn complete(self: Arc<Self>) -> Result<()> {
        self.check_condition().await?;
        let mut parts = self.parts().take().ok_or_else(|| self.ended())?;
        let Err(refusal) = COMPLETE_IF.scope(self.header.clone(), parts.complete()).await else {
            return Ok(());
        };
        *self.parts() = Some(parts);
        // The object that the condition names has been deleted.
        if matches!(refusal, Refusal::NotFound { .. }) && self.header.is_some() {
            return Err(Error::conflict(&self.key));
        }
        Err(self.store.refused(self.key.clone(), &self.condition, refusal).await)
    }

    fn abort(&self) -> Option<impl Future<Output = Result<()>> + use<>> {
        let mut parts = self.parts().take()?;
        let key = self.key.clone();
        Some(runtime::detach(async move {
            parts.abort().await.map_err(|refusal| failure("abort the upload of", &key, &refusal))
        }))
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        drop(self.abort());
    }
}

impl Upload for Multipart {
    fn append(&self, pieces: Vec<Bytes>) -> Pending<()> {
        let upload = self.0.clone();
        let sent = payload(&upload.key, pieces).and_then(|payload| {
            Ok(upload.parts().as_mut().ok_or_else(|| upload.ended())?.put_part(payload))
        });
        Box::pin(runtime::run(async move {
            sent?.await.map_err(|refusal| failure("write", &upload.key, &refusal))
        }))
    }

    fn finish(&self) -> Pending<()> {
        let upload = self.0.clone();
        // Cut off midway, it could be neither completed nor aborted.
        Box::pin(async move { runtime::detach(upload.complete()).await })
    }

    fn abort(&self) -> Pending<()> {
        match self.0.abort() {
            Some(aborted) => Box::pin(aborted),
            None => Box::pin(async { Ok(()) }),
        }
    }
}
