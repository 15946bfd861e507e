//! Reads from any web server.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{self, HeaderValue};
use reqwest::{Client, Method, Response, StatusCode};
use url::Url;

use crate::runtime::{self, describe};
use crate::{
    ByteRange, Capabilities, Condition, Error, Fetched, Listing, PendingGet, PerProcess, Result,
    Store,
};
use crate::{StoreOptions, Version, check_key, redact};

/// Objects under a URL, for reading only. The server need not honour `Range` or give an `ETag`.
/// A query string in the URL goes with every request.
#[derive(Clone)]
pub struct HttpStore {
    base: Url,
    options: StoreOptions,
    client: Arc<PerProcess<Client>>,
}

/// What a response said of the object.
#[derive(PartialEq)]
struct Seen {
    etag: Option<HeaderValue>,
    modified: Option<HeaderValue>,
    size: u64,
}

struct Token {
    seen: Seen,
    /// Kept if the server ignored `Range`, so that it sends the object only once for each read.
    whole: Option<Bytes>,
}

impl Seen {
    fn of(response: &Response, size: u64) -> Self {
        let field = |name| response.headers().get(name).cloned();
        Self { etag: field(header::ETAG), modified: field(header::LAST_MODIFIED), size }
    }

    fn strong_etag(&self) -> Option<&HeaderValue> {
        self.etag.as_ref().filter(|etag| !etag.as_bytes().starts_with(b"W/"))
    }
}

enum Failure {
    Passing(io::Error),
    Final(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::Passing(describe(&error.without_url()))
    }
}

impl HttpStore {
    /// The store whose root is `url`.
    pub fn new(url: &str, options: &StoreOptions) -> Result<Self> {
        Self::parse(url, options).map_err(|problem| Error::Open { location: redact(url), problem })
    }

    pub(crate) fn parse(url: &str, options: &StoreOptions) -> std::result::Result<Self, String> {
        match Url::parse(url).map_err(|error| error.to_string())? {
            base if matches!(base.scheme(), "http" | "https") => {
                Ok(Self { base, options: options.clone(), client: Arc::new(PerProcess::new()) })
            }
            _ => Err("it is not an HTTP URL".into()),
        }
    }

    async fn fetch(
        self,
        key: String,
        range: ByteRange,
        version: Option<Version>,
    ) -> Result<Option<Fetched>> {
        check_key(&key)?;
        let pinned = version
            .as_ref()
            .map(|version| version.token::<Token>().ok_or_else(|| Error::conflict(&key)));
        let pinned = pinned.transpose()?;
        if let Some(whole) = pinned.and_then(|token| token.whole.as_ref()) {
            return cut(&key, whole, &range, version.clone()).map(Some);
        }
        let mut attempt = 0;
        loop {
            match self.request(&key, &range, pinned.map(|token| &token.seen)).await {
                Ok(fetched) => return Ok(fetched),
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Passing(cause)) if attempt == self.options.retries => {
                    return Err(Error::io("read", &key, cause));
                }
                Err(Failure::Passing(_)) => {
                    tokio::time::sleep(Duration::from_millis(50 << attempt.min(7))).await
                }
            }
            attempt += 1;
        }
    }

    async fn send(
        &self,
        key: &str,
        range: &ByteRange,
        pinned: Option<&Seen>,
    ) -> reqwest::Result<Response> {
        let timeout = self.options.timeout;
        let client = self.client.get_or_try_init(|| {
            Client::builder().connect_timeout(timeout).read_timeout(timeout).build()
        })?;
        let mut url = self.base.clone();
        // `Url` would drop tabs and line breaks from a name, so each is escaped here.
        let names = key
            .split('/')
            .map(|name| percent_encoding::utf8_percent_encode(name, ESCAPED).to_string());
        url.set_path(&format!(
            "{}/{}",
            self.base.path().trim_end_matches('/'),
            names.collect::<Vec<_>>().join("/")
        ));
        let mut request =
            client.request(Method::GET, url).header(header::ACCEPT_ENCODING, "identity");
        // An empty range asks for one byte, since a signed URL does not allow `HEAD`.
        match range {
            ByteRange::Whole { .. } => {}
            ByteRange::Span(span) => {
                request = request.header(
                    header::RANGE,
                    format!("bytes={}-{}", span.start, span.end.saturating_sub(1).max(span.start)),
                )
            }
            ByteRange::Suffix(len) => {
                request = request.header(header::RANGE, format!("bytes=-{}", len.max(&1)))
            }
        }
        if let Some(etag) = pinned.and_then(Seen::strong_etag) {
            request = request.header(header::IF_MATCH, etag);
        }
        request.send().await
    }

    async fn request(
        &self,
        key: &str,
        range: &ByteRange,
        pinned: Option<&Seen>,
    ) -> std::result::Result<Option<Fetched>, Failure> {
        let mut response = self.send(key, range, pinned).await?;
        let refused =
            |problem: String| Failure::Final(Error::io("read", key, io::Error::other(problem)));
        let status = response.status();
        let partial = match status.as_u16() {
            200 => None,
            206 | 416 => Some(
                content_range(&response)
                    .ok_or_else(|| refused(format!("{status} came with no valid Content-Range")))?,
            ),
            403 if !self.options.forbidden_is_missing => {
                return Err(Error::Forbidden { key: key.to_owned() }.into());
            }
            403 | 404 | 410 if pinned.is_none() => return Ok(None),
            403 | 404 | 410 | 412 => return Err(Error::conflict(key).into()),
            408 | 429 | 500.. => {
                return Err(Failure::Passing(io::Error::other(format!(
                    "the server answered {status}"
                ))));
            }
            _ => return Err(refused(format!("the server answered {status}"))),
        };
        if let Some(coding) =
            response.headers().get(header::CONTENT_ENCODING).filter(|coding| *coding != "identity")
        {
            return Err(refused(format!("the server sent it with Content-Encoding {coding:?}")));
        }
        let Some((start, size)) = partial else {
            range.resolve(key, response.content_length().unwrap_or(0))?;
            let whole = read_body(&mut response, |len| range.resolve(key, len).map(drop)).await?;
            let seen = Seen::of(&response, whole.len() as u64);
            let kept = (!matches!(range, ByteRange::Whole { .. })).then(|| whole.clone());
            return Ok(Some(cut(key, &whole, range, Some(version(key, seen, pinned, kept)?))?));
        };
        let wanted = range.resolve(key, size)?;
        let seen = Seen::of(&response, size);
        let version = Some(version(key, seen, pinned, None)?);
        if wanted.is_empty() {
            return Ok(Some(Fetched { bytes: Bytes::new(), size, version }));
        }
        let too_long =
            || Error::io("read", key, io::Error::other("the server sent more than was asked for"));
        let bytes = read_body(&mut response, |len| {
            if len > wanted.end - wanted.start { Err(too_long()) } else { Ok(()) }
        })
        .await?;
        if status != StatusCode::PARTIAL_CONTENT || (start..start + bytes.len() as u64) != wanted {
            return Err(Failure::Passing(io::Error::other(format!(
                "the server did not send the bytes {wanted:?}"
            ))));
        }
        Ok(Some(Fetched { bytes, size, version }))
    }
}

const ESCAPED: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// The first byte sent and the object's size, from `bytes 2-4/10` or `bytes */10`.
fn content_range(response: &Response) -> Option<(u64, u64)> {
    let field = response.headers().get(header::CONTENT_RANGE)?.to_str().ok()?;
    let (span, size) = field.strip_prefix("bytes ")?.split_once('/')?;
    let (start, size) = (
        span.split_once('-').map_or(Some(0), |(start, _)| start.parse().ok())?,
        size.parse().ok()?,
    );
    (start <= size && size < 1 << 63).then_some((start, size))
}

async fn read_body(
    response: &mut Response,
    check_len: impl Fn(u64) -> Result<()>,
) -> std::result::Result<Bytes, Failure> {
    let mut body =
        Vec::with_capacity(response.content_length().unwrap_or(0).min(64 << 20) as usize);
    while let Some(piece) = response.chunk().await? {
        check_len((body.len() + piece.len()) as u64)?;
        body.try_reserve(piece.len()).map_err(|error| Failure::Passing(error.into()))?;
        body.extend_from_slice(&piece);
    }
    Ok(body.into())
}

/// Compares with the pinned version here too, since a server may ignore `If-Match`.
fn version(key: &str, seen: Seen, pinned: Option<&Seen>, whole: Option<Bytes>) -> Result<Version> {
    match (pinned, seen.strong_etag(), &whole) {
        (Some(pinned), ..) if *pinned != seen => Err(Error::conflict(key)),
        (_, Some(_), None) => Ok(Version::new(Token { seen, whole })),
        _ => Ok(Version::weak(Token { seen, whole })),
    }
}

fn cut(key: &str, whole: &Bytes, range: &ByteRange, version: Option<Version>) -> Result<Fetched> {
    let size = whole.len() as u64;
    let range = range.resolve(key, size)?;
    Ok(Fetched { bytes: whole.slice(range.start as usize..range.end as usize), size, version })
}

impl std::fmt::Debug for HttpStore {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_tuple("HttpStore").field(&redact(self.base.as_str())).finish()
    }
}

impl Store for HttpStore {
    fn capabilities(&self) -> Capabilities {
        Capabilities { remote: true, read_only: true, ..Capabilities::default() }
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
        let seen = |version: &'_ Version| {
            version.token::<Token>().map(|token| {
                (token.seen.etag.clone(), token.seen.modified.clone(), token.seen.size)
            })
        };
        Ok(now.is_some_and(|now| seen(&now) == seen(version)))
    }

    fn put(&self, _: &str, _: &[&[u8]], _: Condition) -> Result<()> {
        Err(Error::READ_ONLY)
    }

    fn delete(&self, _: &str, _: Condition) -> Result<()> {
        Err(Error::READ_ONLY)
    }

    fn address(&self) -> Option<String> {
        Some(redact(self.base.as_str()))
    }

    fn list(&self, _: &str) -> Result<Listing> {
        Err(Error::Unsupported("list its keys, so a group needs consolidated metadata"))
    }
}
