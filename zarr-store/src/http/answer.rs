//! One request, and what its answer holds.

use std::io;
use std::ops::Range;
use std::time::SystemTime;

use bytes::Bytes;
use reqwest::header::{self, HeaderValue};
use reqwest::{Response, Url};

use super::Server;
use crate::net::dates::{Answered, date_in, is_hash_or_counter, time_in_etag};
use crate::net::encoding::Encoding;
use crate::net::page::{self, MAX_PAGE};
use crate::net::request::{MAX_REDIRECTS, Setback};
use crate::net::runtime::describe;
use crate::net::{Whole, hedge};
use crate::{ACCESS_HINT, ByteRange, Error};

/// A whole object that comes in place of its end is dropped, for a second request, past this size.
const WORTH_ASKING_AGAIN: u64 = 1 << 20;

/// The headers by which S3, Google and Azure can be told.
const OBJECT_STORES: [&str; 3] = ["x-amz-request-id", "x-goog-generation", "x-ms-request-id"];

/// What a response said of the object.
#[derive(Clone)]
pub(super) struct Seen {
    etag: Option<HeaderValue>,
    modified: Option<HeaderValue>,
    pub(super) size: u64,
    pub(super) stored_by: Option<SystemTime>,
    /// The object may yet change and keep its ETag.
    pub(super) may_change_unseen: bool,
}

impl PartialEq for Seen {
    fn eq(&self, other: &Self) -> bool {
        (&self.etag, &self.modified, self.size) == (&other.etag, &other.modified, other.size)
    }
}

impl Seen {
    fn of(response: &Response, size: u64) -> Self {
        let headers = response.headers();
        let answered = response.extensions().get().copied().unwrap_or_else(|| Answered::now(None));
        let time = date_in(headers, header::LAST_MODIFIED);
        let etag = headers.get(header::ETAG).cloned();
        let text = etag.as_ref().and_then(|etag| etag.to_str().ok()).unwrap_or_default();
        // Another server's hash may be one of the time and the length.
        let tells_all = is_hash_or_counter(text)
            && OBJECT_STORES.iter().any(|name| headers.contains_key(*name));
        let is_recent = |time| answered.may_change_unseen(time);
        Self {
            may_change_unseen: !tells_all && time.or(time_in_etag(text)).is_some_and(is_recent),
            stored_by: time.and_then(|time| answered.stored_by(time)),
            modified: headers.get(header::LAST_MODIFIED).cloned(),
            etag,
            size,
        }
    }

    pub(super) fn strong_etag(&self) -> Option<&HeaderValue> {
        self.etag.as_ref().filter(|etag| !crate::net::is_weak(etag.as_bytes()))
    }
}

pub(super) enum Answer {
    Missing,
    Whole(Seen, Whole),
    /// The start of what was asked for: usually all of it, and possibly none.
    Part(Seen, Bytes),
    /// The range was refused, or the object's size is still unknown.
    NoRange,
    /// Ranges are of no use for this object.
    Encoded,
}

pub(super) enum Failure {
    Request(Setback, io::Error),
    Final(Error),
}

impl Failure {
    pub(super) fn lasting(problem: impl Into<String>) -> Self {
        Self::Request(Setback::Lasting, io::Error::other(problem.into()))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let setback = if error.is_builder() {
            Setback::Lasting
        } else if error.is_connect() {
            Setback::of_connecting(&error)
        } else {
            Setback::BROKEN
        };
        Self::Request(setback, describe(&error.without_url()))
    }
}

impl Server {
    /// With `pinned`, the answer is from that version or is a conflict.
    pub(super) async fn ask(
        &self,
        key: &str,
        range: &ByteRange,
        pinned: Option<&Seen>,
    ) -> Result<Answer, Failure> {
        let mut response = self.follow(key, range, pinned).await?;
        self.patience.note_answer();
        let answered = Answered::now(date_in(response.headers(), header::DATE));
        response.extensions_mut().insert(answered);
        let status = response.status();
        if status == 403 {
            check_may_be_absence(key, &mut response).await?;
        }
        let is_ranged = !matches!(range, ByteRange::Whole { .. });
        let answer = match status.as_u16() {
            200 | 203 => whole(key, response, range).await?,
            206 => part(key, response, range, pinned).await?,
            416 if content_range(&response).is_some_and(|(_, size)| size == Some(0)) => {
                Answer::Part(Seen::of(&response, 0), Bytes::new())
            }
            400 | 405 | 416 | 501 if is_ranged => Answer::NoRange,
            401 => {
                return Err(Failure::lasting(format!(
                    "the server answered {status}. {ACCESS_HINT}"
                )));
            }
            403 if !self.forbidden_is_missing => {
                return Err(Error::Forbidden { key: key.to_owned() }.into());
            }
            403 | 404 | 410 if pinned.is_none() => Answer::Missing,
            403 | 404 | 410 | 412 => return Err(Error::conflict(key).into()),
            _ => {
                let problem = io::Error::other(format!("the server answered {status}"));
                return Err(Failure::Request(
                    Setback::of_status(status, response.headers()),
                    problem,
                ));
            }
        };
        // A server may ignore `If-Match`.
        match (&answer, pinned) {
            (Answer::Whole(seen, _) | Answer::Part(seen, _), Some(pinned)) if seen != pinned => {
                Err(Error::conflict(key).into())
            }
            _ => Ok(answer),
        }
    }

    /// Follows redirects, as the client would, but keeps the user's secrets from other servers.
    async fn follow(
        &self,
        key: &str,
        range: &ByteRange,
        pinned: Option<&Seen>,
    ) -> Result<Response, Failure> {
        let mut url = self.url(key);
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(url.clone(), range, pinned).await?;
            let location = response
                .headers()
                .get(header::LOCATION)
                .filter(|_| response.status().is_redirection());
            let Some(location) = location else { return Ok(response) };
            url = url
                .join(&String::from_utf8_lossy(location.as_bytes()))
                .map_err(|error| Failure::lasting(format!("a redirect is invalid: {error}")))?;
            if url.origin() == self.base.origin() && url.username().is_empty() {
                let _ = url
                    .set_username(self.base.username())
                    .and(url.set_password(self.base.password()));
            }
        }
        Err(Failure::lasting(format!("there are more than {MAX_REDIRECTS} redirects")))
    }

    async fn send(
        &self,
        url: Url,
        range: &ByteRange,
        pinned: Option<&Seen>,
    ) -> reqwest::Result<Response> {
        let is_users_server = url.origin() == self.base.origin();
        let mut request = self.client()?.get(url).header(header::ACCEPT_ENCODING, "identity");
        if is_users_server {
            let mut headers = self.headers.clone();
            hedge::mark(&mut headers);
            request = request.headers(headers);
        }
        // An empty range asks for one byte, since a signed URL does not allow `HEAD`.
        let bytes = match range {
            ByteRange::Whole { .. } => None,
            ByteRange::Span(span) if span.is_empty() => Some("0-0".to_owned()),
            ByteRange::Span(span) => Some(format!("{}-{}", span.start, span.end - 1)),
            ByteRange::Suffix(len) => Some(format!("-{}", len.max(&1))),
        };
        if let Some(bytes) = bytes {
            request = request.header(header::RANGE, format!("bytes={bytes}"));
        }
        if let Some(etag) = pinned.and_then(Seen::strong_etag) {
            request = request.header(header::IF_MATCH, etag);
        }
        request.send().await
    }
}

async fn check_may_be_absence(key: &str, forbidden: &mut Response) -> Result<(), Failure> {
    let mut text = Vec::new();
    while text.len() < MAX_PAGE
        && let Some(piece) = forbidden.chunk().await?
    {
        append(&mut text, &piece)?;
    }
    let text = String::from_utf8_lossy(&text);
    if page::may_hide_absence(&text) {
        return Ok(());
    }
    let code = page::code(&text).unwrap_or_default();
    let problem = format!("the server answered {}: {code}. {ACCESS_HINT}", forbidden.status());
    Err(Error::io("read", key, io::Error::new(io::ErrorKind::PermissionDenied, problem)).into())
}

fn encoding(response: &Response) -> Option<Encoding> {
    let labels = response.headers().get_all(header::CONTENT_ENCODING).iter();
    Encoding::parse(&labels.filter_map(|label| label.to_str().ok()).collect::<Vec<_>>().join(","))
}

/// The bytes that were sent and the object's size, from `bytes 2-4/10`. Either may be `*`.
fn content_range(response: &Response) -> Option<(Range<u64>, Option<u64>)> {
    let number = |text: &str| text.trim().parse().ok().filter(|number: &u64| *number < 1 << 63);
    let field = response.headers().get(header::CONTENT_RANGE)?.to_str().ok()?.to_ascii_lowercase();
    // Some servers repeat the `=` of the request.
    let field = field.trim().strip_prefix("bytes")?.trim_start_matches([' ', '=']);
    let (sent, size) = field.split_once('/')?;
    let size = if size == "*" { None } else { Some(number(size)?) };
    if sent == "*" {
        return Some((0..0, size));
    }
    let (first, last) = sent.split_once('-')?;
    // Some repeat the last byte of the request, too, though the object is shorter.
    let sent = number(first)?..(number(last)? + 1).min(size.unwrap_or(u64::MAX));
    (sent.start <= sent.end).then_some((sent, size))
}

async fn whole(key: &str, mut response: Response, range: &ByteRange) -> Result<Answer, Failure> {
    let encoding = encoding(&response);
    let announced = response.content_length().unwrap_or(0);
    // Azure takes ranges but ignores suffixes.
    let takes_ranges =
        response.headers().get(header::ACCEPT_RANGES).is_some_and(|unit| unit == "bytes");
    let is_suffix = matches!(range, ByteRange::Suffix(_));
    if is_suffix && takes_ranges && encoding.is_none() && announced > WORTH_ASKING_AGAIN {
        return Ok(Answer::Part(Seen::of(&response, announced), Bytes::new()));
    }
    let allowed = Whole::allowed(encoding.as_ref(), range);
    allowed.resolve(key, announced)?;
    let mut body = buffer(announced);
    while let Some(piece) = response.chunk().await? {
        hedge::note_bytes(piece.len());
        allowed.resolve(key, (body.len() + piece.len()) as u64)?;
        append(&mut body, &piece)?;
    }
    let whole = Whole::new(key, body.into(), encoding, range)?;
    Ok(Answer::Whole(Seen::of(&response, whole.bytes.len() as u64), whole))
}

async fn part(
    key: &str,
    mut response: Response,
    range: &ByteRange,
    pinned: Option<&Seen>,
) -> Result<Answer, Failure> {
    if encoding(&response).is_some() {
        return Ok(Answer::Encoded);
    }
    let (sent, size) = content_range(&response)
        .ok_or_else(|| Failure::lasting("a partial answer came with no valid Content-Range"))?;
    let size = match (size.or(pinned.map(|pinned| pinned.size)), range) {
        (Some(size), _) => size,
        (None, ByteRange::Suffix(len)) if sent.end - sent.start == *len.max(&1) => sent.end,
        (None, _) => return Ok(Answer::NoRange),
    };
    let wanted = range.resolve(key, size)?;
    let seen = Seen::of(&response, size);
    if !sent.contains(&wanted.start) || wanted.is_empty() {
        return Ok(Answer::Part(seen, Bytes::new()));
    }
    // A cache may send the whole blocks that hold the range.
    let kept = wanted.start..wanted.end.min(sent.end);
    let mut body = buffer(kept.end - kept.start);
    let mut at = sent.start;
    while let Some(piece) = response.chunk().await? {
        hedge::note_bytes(piece.len());
        let end = at + piece.len() as u64;
        if end > sent.end {
            return Err(Failure::lasting("the server sent more than its Content-Range says"));
        }
        let within = |offset: u64| (offset.clamp(at, end) - at) as usize;
        append(&mut body, &piece[within(kept.start)..within(kept.end)])?;
        at = end;
    }
    if at < sent.end {
        let problem = io::Error::other("the server sent less than its Content-Range says");
        return Err(Failure::Request(Setback::BROKEN, problem));
    }
    Ok(Answer::Part(seen, body.into()))
}

/// A server's word alone does not get it much memory.
fn buffer(announced: u64) -> Vec<u8> {
    Vec::with_capacity(announced.min(64 << 20) as usize)
}

pub(super) fn append(body: &mut Vec<u8>, piece: &[u8]) -> Result<(), Failure> {
    body.try_reserve(piece.len()).map_err(|error| Failure::lasting(error.to_string()))?;
    body.extend_from_slice(piece);
    Ok(())
}
