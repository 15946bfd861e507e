//! Stores and deletes the objects of a bucket, in one request or in parts.

use std::io;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use bytes::Bytes;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{
    Error as Refusal, MultipartUpload, ObjectStoreExt, PutMode, PutPayload, PutResult, UploadPart,
};
use tokio::sync::Mutex;

use super::change::Action;
use super::clients::Client;
use super::refusal::{failure, is_not_implemented};
use super::{BucketStore, Service};
use crate::net::runtime;
use crate::object::joined;
use crate::pending::HeldCondition;
use crate::{Error, Pending, Result, Upload};

/// Pieces that are shorter than this on average are joined, since each is sent on its own.
const SHORT_PIECE: usize = 16 << 10;

fn payload(key: &str, pieces: Vec<Bytes>) -> Result<PutPayload> {
    let len: usize = pieces.iter().map(Bytes::len).sum();
    if pieces.len() <= 1 + len / SHORT_PIECE {
        return Ok(PutPayload::from_iter(pieces));
    }
    let pieces: Vec<&[u8]> = pieces.iter().map(|piece| &piece[..]).collect();
    Ok(joined(key, &pieces)?.into())
}

impl BucketStore {
    pub(super) async fn write(
        self,
        key: String,
        pieces: Vec<Bytes>,
        condition: HeldCondition,
    ) -> Result<()> {
        let wanted = self.mode(&key, &condition)?;
        self.change(&key, Action::Put(&payload(&key, pieces)?), wanted).await
    }

    pub(super) async fn remove(self, key: String, condition: HeldCondition) -> Result<()> {
        self.change(&key, Action::Delete, self.mode(&key, &condition)?).await
    }

    pub(super) async fn begin_upload(
        self,
        key: String,
        condition: HeldCondition,
    ) -> Result<Option<Box<dyn Upload>>> {
        let wanted = self.mode(&key, &condition)?;
        if wanted != PutMode::Overwrite && self.bucket.service != Service::S3 {
            return Ok(None);
        }
        let path = &self.path(&key)?;
        let begin = |client: Client| async move {
            let Some(store) = client.parts else { return client.objects.put_multipart(path).await };
            let id = store.create_multipart(path).await?;
            Ok(Box::new(Repeatable { store, path: path.clone(), id, parts: Vec::new() }) as _)
        };
        let parts = match self.bucket.clients.request(usize::MAX, begin).await {
            Ok(parts) => Mutex::new(Some(parts)),
            Err(refusal) if is_not_implemented(&refusal) => return Ok(None),
            Err(refusal) => return Err(failure("write", &key, &refusal)),
        };
        Ok(Some(Box::new(Multipart(Arc::new(Unfinished { store: self, key, wanted, parts })))))
    }
}

/// Unlike the client's own upload, this can be completed again after a refusal.
struct Repeatable {
    store: Arc<dyn MultipartStore>,
    path: Path,
    id: String,
    parts: Vec<Arc<OnceLock<PartId>>>,
}

impl std::fmt::Debug for Repeatable {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Repeatable").finish_non_exhaustive()
    }
}

#[async_trait]
impl MultipartUpload for Repeatable {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let (store, path, id) = (self.store.clone(), self.path.clone(), self.id.clone());
        let (number, part) = (self.parts.len(), Arc::default());
        self.parts.push(Arc::clone(&part));
        Box::pin(async move {
            let stored = store.put_part(&path, &id, number, data).await?;
            part.get_or_init(|| stored);
            Ok(())
        })
    }

    async fn complete(&mut self) -> object_store::Result<PutResult> {
        let missing = || Refusal::Generic { store: "S3", source: "a part is missing".into() };
        let parts = self.parts.iter().map(|part| part.get().cloned().ok_or_else(missing));
        let parts = parts.collect::<object_store::Result<_>>()?;
        self.store.complete_multipart(&self.path, &self.id, parts).await
    }

    async fn abort(&mut self) -> object_store::Result<()> {
        self.store.abort_multipart(&self.path, &self.id).await
    }
}

struct Multipart(Arc<Unfinished>);

struct Unfinished {
    store: BucketStore,
    key: String,
    wanted: PutMode,
    /// `None` once the upload has ended.
    parts: Mutex<Option<Box<dyn MultipartUpload>>>,
}

impl Unfinished {
    fn ended(&self) -> Error {
        Error::io("write", &self.key, io::Error::other("its upload has ended"))
    }

    async fn complete(self: Arc<Self>) -> Result<()> {
        let mut parts = self.parts.lock().await;
        let upload = parts.as_deref_mut().ok_or_else(|| self.ended())?;
        self.store.change(&self.key, Action::Complete(upload), self.wanted.clone()).await?;
        *parts = None;
        Ok(())
    }
}

/// This also makes a completion fail that is still on its way.
async fn abort(mut parts: Box<dyn MultipartUpload>, key: String) -> Result<()> {
    parts.abort().await.map_err(|refusal| failure("abort the upload of", &key, &refusal))
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some(parts) = self.parts.get_mut().take() {
            drop(runtime::detach(abort(parts, self.key.clone())));
        }
    }
}

impl Upload for Multipart {
    fn append(&self, pieces: Vec<Bytes>) -> Pending<()> {
        let upload = self.0.clone();
        let sent = payload(&upload.key, pieces).and_then(|payload| {
            let mut parts =
                pollster::block_on(tokio::task::coop::unconstrained(upload.parts.lock()));
            Ok(parts.as_mut().ok_or_else(|| upload.ended())?.put_part(payload))
        });
        Box::pin(runtime::run(async move {
            sent?.await.map_err(|refusal| failure("write", &upload.key, &refusal))
        }))
    }

    fn finish(&self) -> Pending<()> {
        Box::pin(runtime::run(self.0.clone().complete()))
    }

    fn abort(&self) -> Pending<()> {
        let upload = self.0.clone();
        Box::pin(runtime::detach(async move {
            let Some(parts) = upload.parts.lock().await.take() else { return Ok(()) };
            abort(parts, upload.key.clone()).await
        }))
    }
}
