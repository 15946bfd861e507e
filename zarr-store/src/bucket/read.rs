//! Gets a range from a bucket, in whichever way the service allows.

use std::io;

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::path::Path;
use object_store::{
    Attribute, Error as Refusal, GetOptions, GetRange, GetResult, ObjectMeta, UpdateVersion,
};

use super::BucketStore;
use super::clients::Client;
use super::refusal::{failure, may_be_of_range};
use crate::net::encoding::Encoding;
use crate::net::{Whole, is_weak, stored_by};
use crate::{ByteRange, Error, Fetched, Result, Version, check_key};

pub(super) struct Token {
    pub(super) etag: String,
    /// Google's conditional writes go by this, and the others by the ETag.
    generation: Option<String>,
    whole: Option<Whole>,
}

impl Token {
    pub(super) fn of<'a>(key: &str, version: &'a Version) -> Result<&'a Self> {
        version.token().ok_or_else(|| Error::conflict(key))
    }

    pub(super) fn is_weak(&self) -> bool {
        is_weak(self.etag.as_bytes())
    }

    pub(super) fn for_update(&self) -> UpdateVersion {
        let e_tag = Some(as_stored(&self.etag).to_owned());
        UpdateVersion { e_tag, version: self.generation.clone() }
    }
}

/// A proxy that compresses answers weakens their ETags, and the service knows them as they were.
fn as_stored(etag: &str) -> &str {
    etag.trim_start_matches("W/")
}

fn version(object: ObjectMeta, whole: Option<Whole>) -> Option<Version> {
    let token = Token { etag: object.e_tag?, generation: object.version, whole };
    let is_strong = !token.is_weak() && token.whole.is_none();
    Some(if is_strong { Version::new(token) } else { Version::weak(token) })
}

/// The client's error, or else ours.
type Outcome<T> = object_store::Result<Result<T>>;

impl BucketStore {
    pub(super) async fn fetch(
        self,
        key: String,
        range: ByteRange,
        version: Option<Version>,
    ) -> Result<Option<Fetched>> {
        check_key(&key)?;
        let pinned = version.as_ref().map(|version| Token::of(&key, version)).transpose()?;
        if let Some(whole) = pinned.and_then(|token| token.whole.as_ref()) {
            return whole.cut(&key, &range, version.clone()).map(Some);
        }
        let path = &self.path(&key)?;
        let etag = pinned.map(|token| token.etag.as_str());
        let read = |client| Read { client, path, key: &key, range: &range, etag }.run();
        let refusal = match self.clients.request(0, read).await {
            Ok(fetched) => return fetched.map(Some),
            Err(refusal) => refusal,
        };
        match refusal {
            Refusal::PermissionDenied { .. } if !self.forbidden_is_missing => {
                Err(Error::Forbidden { key })
            }
            Refusal::NotFound { .. } if refusal.to_string().contains("<Code>NoSuchBucket<") => {
                Err(failure("read", &key, &refusal))
            }
            Refusal::NotFound { .. } | Refusal::PermissionDenied { .. } if pinned.is_none() => {
                Ok(None)
            }
            Refusal::NotFound { .. }
            | Refusal::PermissionDenied { .. }
            | Refusal::Precondition { .. } => Err(Error::Conflict { key }),
            _ => Err(failure("read", &key, &refusal)),
        }
    }
}

struct Read<'a> {
    client: Client,
    path: &'a Path,
    key: &'a str,
    range: &'a ByteRange,
    /// That of the version which the bytes must come from.
    etag: Option<&'a str>,
}

impl Read<'_> {
    async fn run(self) -> Outcome<Fetched> {
        let part = match self.range {
            ByteRange::Whole { .. } => None,
            ByteRange::Span(span) if !span.is_empty() => self.part(span.clone().into()).await?,
            ByteRange::Suffix(len) if *len > 0 => self.part(GetRange::Suffix(*len)).await?,
            _ => self.part_by_size().await?,
        };
        match part {
            Some((response, len)) => {
                let object = response.meta.clone();
                let bytes = self.body(response, len).await?;
                let size = object.size;
                let time = stored_by(object.last_modified.into());
                Ok(bytes.map(|bytes| Fetched::new(bytes, size, version(object, None)).dated(time)))
            }
            None => self.whole().await,
        }
    }

    async fn get(&self, range: Option<GetRange>, head: bool) -> object_store::Result<GetResult> {
        let if_match = self.etag.filter(|etag| !is_weak(etag.as_bytes())).map(str::to_owned);
        let options = GetOptions { range, head, if_match, ..GetOptions::default() };
        let response = self.client.get_opts(self.path, options).await?;
        // A service may ignore `If-Match`.
        let sent = response.meta.e_tag.as_deref().map(as_stored);
        if self.etag.is_some_and(|etag| Some(as_stored(etag)) != sent) {
            let path = self.path.to_string();
            let source = "the ETag has changed".into();
            return Err(Refusal::Precondition { path, source });
        }
        Ok(response)
    }

    /// A response, and how many bytes it must bring. `None` if the object has to be fetched whole.
    async fn part(&self, range: GetRange) -> object_store::Result<Option<(GetResult, u64)>> {
        match self.get(Some(range), false).await {
            Ok(response) => Ok(self.usable(response)),
            Err(refusal) if may_be_of_range(&refusal) => self.part_by_size().await,
            Err(refusal) => Err(refusal),
        }
    }

    /// For suffixes, which Azure and others refuse, and for ranges that are empty or past the end.
    async fn part_by_size(&self) -> object_store::Result<Option<(GetResult, u64)>> {
        let unless_refused = |response| match response {
            Ok(response) => Ok(self.usable(response)),
            Err(refusal) if may_be_of_range(&refusal) => Ok(None),
            Err(refusal) => Err(refusal),
        };
        let head = match unless_refused(self.get(None, true).await)? {
            Some((head, len)) if len > 0 => head,
            nothing_more => return Ok(nothing_more),
        };
        let wanted = self.range.resolve(self.key, head.meta.size).unwrap_or_default();
        let part = unless_refused(self.get(Some(wanted.into()), false).await)?;
        // The object may have been replaced in between, by one whose end is elsewhere.
        Ok(part.filter(|(response, _)| response.meta.size == head.meta.size))
    }

    fn usable(&self, response: GetResult) -> Option<(GetResult, u64)> {
        let wanted = self.range.resolve(self.key, response.meta.size).ok()?;
        encoding(&response).is_none().then_some((response, wanted.end - wanted.start))
    }

    async fn whole(&self) -> Outcome<Fetched> {
        let response = self.get(None, false).await?;
        let object = response.meta.clone();
        let encoding = encoding(&response);
        let allowed = Whole::allowed(encoding.as_ref(), self.range);
        if let Err(too_large) = allowed.resolve(self.key, object.size) {
            return Ok(Err(too_large));
        }
        let body = self.body(response, object.size).await?;
        Ok(body.and_then(|body| {
            let whole = Whole::new(self.key, body, encoding, self.range)?;
            let time = stored_by(object.last_modified.into());
            let version = version(object, whole.kept_for(self.range));
            Ok(whole.cut(self.key, self.range, version)?.dated(time))
        }))
    }

    async fn body(&self, response: GetResult, len: u64) -> Outcome<Bytes> {
        let failed = |cause| Ok(Err(Error::io("read", self.key, cause)));
        if len == 0 {
            return Ok(Ok(Bytes::new()));
        }
        let len = usize::try_from(len).unwrap_or(usize::MAX);
        let mut bytes = Vec::new();
        if bytes.try_reserve_exact(len).is_err() {
            return failed(io::ErrorKind::OutOfMemory.into());
        }
        let mut pieces = response.into_stream();
        while let Some(piece) = pieces.try_next().await?.filter(|_| bytes.len() <= len) {
            bytes.extend_from_slice(&piece);
        }
        if bytes.len() != len {
            return failed(io::Error::other(format!(
                "{} bytes came in place of {len}",
                bytes.len()
            )));
        }
        Ok(Ok(bytes.into()))
    }
}

fn encoding(response: &GetResult) -> Option<Encoding> {
    Encoding::parse(response.attributes.get(&Attribute::ContentEncoding)?)
}
