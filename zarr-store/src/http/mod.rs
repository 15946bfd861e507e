//! Reads from any web server.

mod answer;
mod read;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use reqwest::Client;
use reqwest::header::HeaderMap;
use url::Url;

use crate::net::link::HeldLink;
use crate::net::request::{Patience, is_googles_host, unique_parameter, user_headers};
use crate::net::{hedge, runtime};
use crate::{
    ByteRange, Capabilities, Fetched, Pending, PerProcess, Result, Store, StoreOptions, Version,
    redact,
};
use read::Token;

/// Objects under a URL, for reading only. The server need not honour `Range` or give an `ETag`.
/// A query string in the URL goes with every request.
pub(crate) struct HttpStore {
    server: Arc<Server>,
}

struct Server {
    base: Url,
    headers: HeaderMap,
    timeout: Duration,
    forbidden_is_missing: bool,
    patience: Arc<Patience>,
    /// Once it is seen to, the size is asked for first.
    refuses_suffixes: AtomicBool,
    link: HeldLink,
    /// The second is for hedges, which under HTTP/2 would else share the slow read's connection.
    clients: [PerProcess<Client>; 2],
}

impl HttpStore {
    pub(crate) fn parse(url: &str, options: &StoreOptions) -> std::result::Result<Self, String> {
        let base = Url::parse(url).map_err(|error| error.to_string())?;

        let server = Server {
            base,
            headers: user_headers(options)?,
            timeout: options.timeout,
            forbidden_is_missing: options.forbidden_is_missing,
            patience: Patience::new(options).into(),
            refuses_suffixes: false.into(),
            link: HeldLink::new(),
            clients: [PerProcess::new(), PerProcess::new()],
        };
        Ok(Self { server: Arc::new(server) })
    }
}

impl Server {
    fn client(&self) -> reqwest::Result<Arc<Client>> {
        self.clients[usize::from(hedge::is_hedge())].get_or_try_init(|| {
            Client::builder()
                .user_agent(concat!("zarrkit/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(self.timeout)
                .read_timeout(self.timeout)
                .build()
        })
    }

    fn url(&self, key: &str) -> Url {
        // `Url` would drop tabs and line breaks from a name, so the key is escaped here.
        let key = percent_encoding::utf8_percent_encode(key, ESCAPED);
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{key}", self.base.path().trim_end_matches('/')));
        // A query may be a signature, which allows no other parameter.
        if url.query().is_none() && url.host_str().is_some_and(is_googles_host) {
            url.set_query(Some(&unique_parameter()));
        }
        url
    }
}

const ESCAPED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');

impl std::fmt::Debug for HttpStore {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_tuple("HttpStore").field(&redact(self.server.base.as_str())).finish()
    }
}

impl Store for HttpStore {
    fn capabilities(&self) -> Capabilities {
        Capabilities { remote: true, ..Capabilities::default() }
    }

    fn get(
        &self,
        key: &str,
        range: ByteRange,
        version: Option<&Version>,
    ) -> Result<Option<Fetched>> {
        runtime::wait(self.server.clone().fetch(key.to_owned(), range, version.cloned()))
    }

    fn get_async(
        self: Arc<Self>,
        key: String,
        range: ByteRange,
        version: Option<Version>,
    ) -> Pending<Option<Fetched>> {
        Box::pin(runtime::run(self.server.clone().fetch(key, range, version)))
    }

    fn is_current(&self, key: &str, version: &Version) -> Result<bool> {
        let now = self.get(key, ByteRange::NONE, None)?.and_then(|fetched| fetched.version);
        let seen = |version: &Version| version.token::<Token>().map(|token| token.seen.clone());
        Ok(now.is_some_and(|now| seen(&now) == seen(version)))
    }

    fn fingerprint(&self, version: &Version) -> Option<Vec<u8>> {
        let token = version.token::<Token>().filter(|_| version.is_strong())?;
        // The address leaves the query out, and that may choose among objects.
        let query = self.server.base.query().unwrap_or_default();
        Some([query.as_bytes(), b" ", token.seen.strong_etag()?.as_bytes()].concat())
    }

    fn address(&self) -> Option<String> {
        Some(redact(self.server.base.as_str()))
    }

    fn parent(&self) -> Option<(Arc<dyn Store>, String)> {
        let server = &self.server;
        let (above, name) = server.base.path().trim_end_matches('/').rsplit_once('/')?;
        let name = percent_encoding::percent_decode_str(name).decode_utf8().ok()?.into_owned();
        let mut base = server.base.clone();
        base.set_path(above);
        let parent = Server {
            base,
            headers: server.headers.clone(),
            timeout: server.timeout,
            forbidden_is_missing: server.forbidden_is_missing,
            patience: server.patience.clone(),
            refuses_suffixes: false.into(),
            link: HeldLink::new(),
            clients: [PerProcess::new(), PerProcess::new()],
        };
        Some((Arc::new(Self { server: Arc::new(parent) }), name))
    }
}
