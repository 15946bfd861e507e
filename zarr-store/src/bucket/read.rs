//! Gets a range from a bucket, in whichever way the service allows.

use std::io;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::path::Path;
use object_store::{
    Attribute, Error as Refusal, GetOptions, GetRange, GetResult, ObjectMeta, PutMode,
    UpdateVersion,
};

use super::clients::Client;
use super::refusal::{failure, has_code, may_be_of_range, may_hide_absence};
use super::{BucketStore, Service};
use crate::net::dates::{Answered, is_hash_or_counter, time_in_etag};
use crate::net::encoding::Encoding;
use crate::net::{Whole, hedge, is_weak};
use crate::{ByteRange, Error, Fetched, Result, Version, check_key};

pub(super) struct Token {
    pub(super) etag: String,
    /// Google's conditional writes go by this, and the others by the ETag.
    generation: Option<String>,
    /// The object may yet change and keep its ETag.
    may_change_unseen: bool,
    whole: Option<Whole>,
}

/// What a look at an object shows.
#[derive(PartialEq)]
pub(super) struct Sight {
    /// The condition that holds now. It is `Overwrite` for an object with no version.
    pub(super) state: PutMode,
    modified: Option<SystemTime>,
}

impl Token {
    pub(super) fn of<'a>(key: &str, version: &'a Version) -> Result<&'a Self> {
        version.token().ok_or_else(|| Error::conflict(key))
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

/// What an answer says of its object.
struct Seen {
    object: ObjectMeta,
    answered: Answered,
}

impl Seen {
    fn of(response: &GetResult) -> Self {
        // A client of the caller's does not show the server's time.
        let answered = response.extensions.get().copied().unwrap_or_else(|| Answered::now(None));
        Self { object: response.meta.clone(), answered }
    }

    /// The client gives 1970 where the server gives nothing.
    fn modified(&self) -> Option<SystemTime> {
        Some(self.object.last_modified.into()).filter(|time| *time != UNIX_EPOCH)
    }

    fn stored_by(&self) -> Option<SystemTime> {
        self.answered.stored_by(self.modified()?)
    }

    fn token(self, whole: Option<Whole>) -> Option<Token> {
        let modified = self.modified();
        let etag = self.object.e_tag?;
        let is_recent = |time| self.answered.may_change_unseen(time);
        let may_change_unseen =
            !is_hash_or_counter(&etag) && modified.or(time_in_etag(&etag)).is_some_and(is_recent);
        Some(Token { etag, generation: self.object.version, may_change_unseen, whole })
    }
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
        let link = self.bucket.link.to(|| format!("{:?}", self.bucket.address));
        link.hedging.run(|| self.fetch_once(&key, path, &range, pinned)).await
    }

    async fn fetch_once(
        &self,
        key: &str,
        path: &Path,
        range: &ByteRange,
        pinned: Option<&Token>,
    ) -> Result<Option<Fetched>> {
        let read = |client| Read { client, path, key, range, pinned }.run();
        let fetched = match self.bucket.clients.request(0, read).await {
            Ok(fetched) => Some(fetched?),
            Err(Refusal::Precondition { .. }) => return Err(Error::conflict(key)),
            Err(refusal) => self.check_is_absence(key, &refusal).map(|()| None)?,
        };
        if pinned.is_some() && fetched.is_none() {
            return Err(Error::conflict(key));
        }
        let token = fetched.as_ref().and_then(|fetched| fetched.version.as_ref()?.token());
        self.bucket.hints.note_version(path, token.map(Token::for_update));
        Ok(fetched)
    }

    /// Unlike a read, this also works for an object that is archived or cannot be unpacked.
    pub(super) async fn look(&self, key: &str) -> Result<Sight> {
        check_key(key)?;
        let path = &self.path(key)?;
        let look = |client| async move {
            let read = Read { client, path, key, range: &ByteRange::NONE, pinned: None };
            match read.get(None, true).await {
                // The answer to a `HEAD` may lack the length, on which the client insists.
                Err(refusal) if may_be_of_range(&refusal) => read.get(None, false).await,
                response => response,
            }
        };
        let seen = match self.bucket.clients.request(0, look).await {
            Ok(response) => Seen::of(&response),
            Err(refusal) => {
                self.check_is_absence(key, &refusal)?;
                return Ok(Sight { state: PutMode::Create, modified: None });
            }
        };
        let modified = seen.modified();
        let is_usable =
            |token: &Token| self.bucket.service != Service::Google || token.generation.is_some();
        let version = seen.token(None).filter(is_usable).map(|token| token.for_update());
        Ok(Sight { state: version.map_or(PutMode::Overwrite, PutMode::Update), modified })
    }

    fn check_is_absence(&self, key: &str, refusal: &Refusal) -> Result<()> {
        let lacks_bucket =
            || ["NoSuchBucket", "ContainerNotFound"].iter().any(|code| has_code(refusal, code));
        match refusal {
            Refusal::NotFound { .. } if !lacks_bucket() => Ok(()),
            _ if !may_hide_absence(refusal) => Err(failure("read", key, refusal)),
            _ if self.forbidden_is_missing => Ok(()),
            _ => Err(Error::Forbidden { key: key.to_owned() }),
        }
    }
}

struct Read<'a> {
    client: Client,
    path: &'a Path,
    key: &'a str,
    range: &'a ByteRange,
    /// That of the version which the bytes must come from.
    pinned: Option<&'a Token>,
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
                let seen = Seen::of(&response);
                let bytes = self.body(response, len).await?;
                let (size, time) = (seen.object.size, seen.stored_by());
                let version = self.version(seen, None);
                Ok(bytes.map(|bytes| Fetched::new(bytes, size, version).dated(time)))
            }
            None => self.whole().await,
        }
    }

    fn version(&self, seen: Seen, whole: Option<Whole>) -> Option<Version> {
        let mut token = seen.token(whole)?;
        // A read that is pinned to a version learns nothing new about it.
        token.may_change_unseen |= self.pinned.is_some_and(|pinned| pinned.may_change_unseen);
        let is_weak =
            is_weak(token.etag.as_bytes()) || token.may_change_unseen || token.whole.is_some();
        Some(if is_weak { Version::weak(token) } else { Version::new(token) })
    }

    async fn get(&self, range: Option<GetRange>, head: bool) -> object_store::Result<GetResult> {
        let etag = self.pinned.map(|token| token.etag.as_str());
        let if_match = etag.filter(|etag| !is_weak(etag.as_bytes())).map(str::to_owned);
        let options = GetOptions { range, head, if_match, ..GetOptions::default() };
        let response = match self.client.get_opts(self.path, options).await {
            // The answer to a `HEAD` has no page to say why.
            Err(forbidden @ Refusal::PermissionDenied { .. }) if head => {
                let options = GetOptions { range: Some((0..1).into()), ..GetOptions::default() };
                return Err(match self.client.get_opts(self.path, options).await {
                    Ok(_) => Refusal::NotSupported { source: forbidden.into() },
                    Err(explained) => explained,
                });
            }
            response => response?,
        };
        // A service may ignore `If-Match`.
        let sent = response.meta.e_tag.as_deref().map(as_stored);
        if etag.is_some_and(|etag| Some(as_stored(etag)) != sent) {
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
        let seen = Seen::of(&response);
        let size = seen.object.size;
        let encoding = encoding(&response);
        let allowed = Whole::allowed(encoding.as_ref(), self.range);
        if let Err(too_large) = allowed.resolve(self.key, size) {
            return Ok(Err(too_large));
        }
        let body = self.body(response, size).await?;
        Ok(body.and_then(|body| {
            let whole = Whole::new(self.key, body, encoding, self.range)?;
            let time = seen.stored_by();
            let version = self.version(seen, whole.kept_for(self.range));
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
            hedge::note_bytes(piece.len());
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
