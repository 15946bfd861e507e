//! S3, Google Cloud Storage, Azure and any other `ObjectStore`.

mod connect;

use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::path::Path;
use object_store::{
    Error as Refusal, GetOptions, GetRange, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode,
    PutPayload, UpdateVersion,
};

use crate::key::check_folder;
use crate::runtime::{self, describe};
use crate::{
    ByteRange, Capabilities, Condition, Error, Fetched, Listing, PendingGet, PerProcess, Result,
    Store, Version,
};
use crate::{check_key, join};

/// The timeout for a response also runs while a request is sent, so larger uploads go without it.
const LARGE_UPLOAD: usize = 1 << 20;

type Client = Arc<dyn ObjectStore>;
/// The argument asks for a client for large uploads.
type Connect = dyn Fn(bool) -> object_store::Result<Client> + Send + Sync;

/// The objects under a prefix in an [`ObjectStore`]. [`open`](crate::open) makes one from a URL.
///
/// Versions are ETags. Deletions cannot be conditional.
#[derive(Clone)]
pub struct BucketStore {
    /// A forked child connects anew, since pooled connections belong to the parent's runtime.
    client: Arc<([PerProcess<Client>; 2], Box<Connect>)>,
    prefix: String,
    conditional: bool,
    forbidden_is_missing: bool,
    retries: u32,
}

impl BucketStore {
    /// The objects under `prefix`, which may be empty, in a client of the caller's.
    pub fn new(client: Arc<dyn ObjectStore>, prefix: &str) -> Self {
        let client = Arc::new((
            [PerProcess::new(), PerProcess::new()],
            Box::new(move |_| Ok(client.clone())) as _,
        ));
        Self {
            client,
            prefix: prefix.trim_matches('/').to_owned(),
            conditional: true,
            forbidden_is_missing: false,
            retries: crate::StoreOptions::default().retries,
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

    fn client(&self, for_upload: bool) -> object_store::Result<Client> {
        let (clients, connect) = &*self.client;
        clients[usize::from(for_upload)]
            .get_or_try_init(|| connect(for_upload))
            .map(|client| Client::clone(&client))
    }

    /// `Path::parse` keeps the key as it is, where `Path::from` would escape some characters.
    fn locate(&self, key: &str, upload: usize) -> Result<(Client, Path)> {
        let unfit = |_| Error::InvalidKey {
            key: key.to_owned(),
            problem: "object stores refuse control characters",
        };
        let path = Path::parse(join(&self.prefix, key)).map_err(unfit)?;
        Ok((
            self.client(upload > LARGE_UPLOAD)
                .map_err(|refusal| failure("reach", key, &refusal))?,
            path,
        ))
    }

    async fn fetch(
        self,
        key: String,
        range: ByteRange,
        version: Option<Version>,
    ) -> Result<Option<Fetched>> {
        check_key(&key)?;
        let (client, path) = self.locate(&key, 0)?;
        let etag = version
            .as_ref()
            .map(|version| token(&key, version))
            .transpose()?
            .and_then(|token| token.e_tag);
        match get_range(&*client, &path, &key, &range, etag).await {
            Ok(result) => result.map(Some),
            Err(Refusal::PermissionDenied { .. }) if !self.forbidden_is_missing => {
                Err(Error::Forbidden { key })
            }
            Err(refusal @ Refusal::NotFound { .. })
                if refusal.to_string().contains("<Code>NoSuchBucket<") =>
            {
                Err(failure("read", &key, &refusal))
            }
            Err(Refusal::NotFound { .. } | Refusal::PermissionDenied { .. })
                if version.is_none() =>
            {
                Ok(None)
            }
            Err(
                Refusal::NotFound { .. }
                | Refusal::PermissionDenied { .. }
                | Refusal::Precondition { .. },
            ) => Err(Error::Conflict { key }),
            Err(refusal) => Err(failure("read", &key, &refusal)),
        }
    }

    fn relative(&self, path: &Path) -> String {
        let key = path.as_ref().strip_prefix(&self.prefix).unwrap_or(path.as_ref());
        key.trim_start_matches('/').to_owned()
    }
}

fn token(key: &str, version: &Version) -> Result<UpdateVersion> {
    version.token().cloned().ok_or_else(|| Error::conflict(key))
}

fn failure(action: &'static str, key: &str, refusal: &Refusal) -> Error {
    Error::io(action, key, describe(refusal))
}

fn is_cut_off(refusal: &Refusal) -> bool {
    use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    std::iter::successors(Some(refusal as &dyn std::error::Error), |error| error.source())
        .filter_map(|error| error.downcast_ref::<std::io::Error>())
        .any(|error| {
            matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof)
        })
}

fn fetched(bytes: Bytes, meta: ObjectMeta) -> Fetched {
    // Google's conditional writes go by `version`, and the others by `e_tag`.
    let version = meta
        .e_tag
        .is_some()
        .then(|| Version::new(UpdateVersion { e_tag: meta.e_tag, version: meta.version }));
    Fetched { bytes, size: meta.size, version }
}

async fn get_range(
    client: &dyn ObjectStore,
    path: &Path,
    key: &str,
    range: &ByteRange,
    if_match: Option<String>,
) -> object_store::Result<Result<Fetched>> {
    let get = |range, head, if_match| {
        client.get_opts(path, GetOptions { range, head, if_match, ..GetOptions::default() })
    };
    let first = match range {
        ByteRange::Whole { .. } => Some(get(None, false, if_match.clone()).await),
        ByteRange::Span(span) if !span.is_empty() => {
            Some(get(Some(GetRange::Bounded(span.clone())), false, if_match.clone()).await)
        }
        ByteRange::Suffix(len) if *len > 0 => {
            Some(get(Some(GetRange::Suffix(*len)), false, if_match.clone()).await)
        }
        _ => None,
    };
    // Azure has no suffix ranges, and a range past the end is an error that cannot be told from
    // others. In both cases the size settles it.
    let response = match first {
        Some(Ok(response)) => response,
        Some(Err(refusal)) if matches!(range, ByteRange::Whole { .. }) => return Err(refusal),
        None | Some(Err(Refusal::NotSupported { .. } | Refusal::Generic { .. })) => {
            let meta = get(None, true, if_match.clone()).await?.meta;
            match (range.resolve(key, meta.size).unwrap_or_default(), first) {
                (wanted, _) if wanted.is_empty() => return Ok(Ok(fetched(Bytes::new(), meta))),
                (_, Some(Err(refusal @ Refusal::Generic { .. }))) => return Err(refusal),
                (wanted, _) => get(Some(GetRange::Bounded(wanted)), false, meta.e_tag).await?,
            }
        }
        Some(Err(refusal)) => return Err(refusal),
    };
    let meta = response.meta.clone();
    // A service may ignore `If-Match`.
    if if_match.is_some() && if_match != meta.e_tag {
        return Ok(Err(Error::conflict(key)));
    }
    let wanted = match range.resolve(key, meta.size) {
        Ok(wanted) => wanted,
        Err(error) => return Ok(Err(error)),
    };
    let len = (wanted.end - wanted.start) as usize;
    let (mut bytes, mut pieces) = (Vec::new(), response.into_stream());
    if bytes.try_reserve_exact(len).is_err() {
        return Ok(Err(Error::io("read", key, std::io::ErrorKind::OutOfMemory.into())));
    }
    while let Some(piece) = pieces.try_next().await?.filter(|_| bytes.len() <= len) {
        bytes.extend_from_slice(&piece);
    }
    if bytes.len() != len {
        return Ok(Err(Error::io(
            "read",
            key,
            std::io::Error::other(format!("{} bytes came for {wanted:?}", bytes.len())),
        )));
    }
    Ok(Ok(fetched(bytes.into(), meta)))
}

impl std::fmt::Debug for BucketStore {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("BucketStore").field("prefix", &self.prefix).finish_non_exhaustive()
    }
}

const NO_CONDITIONS: Error = Error::Unsupported(
    "write conditionally; wrap it with `without_conditions` or set `conditional_put` to `disabled`",
);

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
        Ok(now.is_some_and(|now| now.token::<UpdateVersion>() == version.token()))
    }

    fn put(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<()> {
        check_key(key)?;
        let mode = match condition {
            Condition::Always => PutMode::Overwrite,
            _ if !self.conditional => return Err(Error::Unsupported("write conditionally")),
            Condition::Absent => PutMode::Create,
            Condition::Unchanged(version) => PutMode::Update(token(key, version)?),
        };
        let payload = pieces.concat();
        let ((client, path), key) = (self.locate(key, payload.len())?, key.to_owned());
        let is_conditional = mode != PutMode::Overwrite;
        let (payload, mut retries) = (PutPayload::from(payload), self.retries);
        runtime::wait(async move {
            let outcome = loop {
                match client.put_opts(&path, payload.clone(), mode.clone().into()).await {
                    // `object_store` does not repeat these, though the condition makes that safe.
                    Err(refusal) if is_conditional && retries > 0 && is_cut_off(&refusal) => {
                        retries -= 1
                    }
                    outcome => break outcome,
                }
            };
            outcome.map(drop).map_err(|refusal| match refusal {
                Refusal::Precondition { .. } | Refusal::AlreadyExists { .. } if is_conditional => {
                    Error::Conflict { key }
                }
                Refusal::NotImplemented { .. } if is_conditional => NO_CONDITIONS,
                refusal => failure("write", &key, &refusal),
            })
        })
    }

    fn delete(&self, key: &str, condition: Condition) -> Result<()> {
        check_key(key)?;
        if !matches!(condition, Condition::Always) {
            return Err(Error::Unsupported("delete conditionally"));
        }
        let ((client, path), key) = (self.locate(key, 0)?, key.to_owned());
        runtime::wait(async move {
            match client.delete(&path).await {
                Ok(()) | Err(Refusal::NotFound { .. }) => Ok(()),
                Err(refusal) => Err(failure("delete", &key, &refusal)),
            }
        })
    }

    fn address(&self) -> Option<String> {
        self.client(false)
            .ok()
            .map(|client| crate::redact(&join(&client.to_string(), &self.prefix)))
    }

    fn list(&self, folder: &str) -> Result<Listing> {
        check_folder(folder)?;
        let ((client, path), key) = (self.locate(folder, 0)?, folder.to_owned());
        let inside = path.clone();
        let found = runtime::wait(async move {
            client
                .list_with_delimiter(Some(&path))
                .await
                .map_err(|refusal| failure("list", &key, &refusal))
        })?;
        // Some tools mark a folder with an empty object of its own name.
        let name = |path: &Path| path.filename().filter(|_| *path != inside).map(str::to_owned);
        let objects = found
            .objects
            .iter()
            .filter_map(|meta| Some((name(&meta.location)?, meta.size)))
            .collect();
        let folders = found.common_prefixes.iter().filter_map(name).collect();
        Ok(Listing { objects, folders, locked: Vec::new() }.sorted())
    }

    fn walk(&self, folder: &str) -> Result<Vec<(String, u64)>> {
        check_folder(folder)?;
        let ((client, path), key) = (self.locate(folder, 0)?, folder.to_owned());
        let found: Vec<ObjectMeta> = runtime::wait(async move {
            client
                .list(Some(&path))
                .try_collect()
                .await
                .map_err(|refusal| failure("list", &key, &refusal))
        })?;
        let keys = found.iter().map(|meta| (self.relative(&meta.location), meta.size));
        let mut keys: Vec<_> = keys.filter(|(key, _)| key != folder).collect();
        keys.sort();
        Ok(keys)
    }
}
