//! The user's headers for a request, and when a request that failed is repeated.

use std::error::Error;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};

use super::dates::date_in;
use super::runtime::causes;
use crate::StoreOptions;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// An address at which nothing has ever answered is probably wrong, so it gets about 3 seconds.
const RETRIES_OF_UNKNOWN_ADDRESS: u32 = 5;

pub(crate) const MAX_REDIRECTS: u32 = 10;

pub(crate) fn is_googles_host(host: &str) -> bool {
    host.strip_suffix("storage.googleapis.com")
        .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// Google caches a public object for an hour, whatever a request's `Cache-Control` says. Only a URL
/// that it has not seen gets past that.
pub(crate) fn unique_parameter() -> String {
    // The children of a fork draw the same random numbers.
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    format!("zarrkit={now:x}-{:x}-{:x}", std::process::id(), fastrand::u64(..))
}

/// The error never repeats a value, or a name that may be a value in the wrong place.
pub(crate) fn user_headers(options: &StoreOptions) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    for (name, value) in &options.headers {
        let name = HeaderName::try_from(name.trim())
            .map_err(|_| "the name of a header is empty, or has a space or a symbol in it")?;
        if [header::RANGE, header::IF_MATCH, header::IF_NONE_MATCH].contains(&name) {
            return Err(format!(
                "the header {name:?} cannot be set, since reads and writes use it"
            ));
        }
        // A token that was read from a file often ends in a line break.
        let mut value = HeaderValue::try_from(value.trim()).map_err(|_| {
            format!("the value of the header {name:?} has a control character in it")
        })?;
        value.set_sensitive(true);
        headers.append(name, value);
    }
    Ok(headers)
}

/// A failure, as far as it bears on trying again.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Setback {
    /// Another attempt would fail alike.
    Lasting,
    /// No connection was made, or nothing came over it.
    NoAnswer,
    /// It may pass, though not before the time that the server has asked for.
    Passing(Duration),
    /// The same, and the server wants fewer requests.
    Throttled(Duration),
}

impl Setback {
    pub(crate) const BROKEN: Self = Self::Passing(Duration::ZERO);

    pub(crate) fn of_status(status: StatusCode, headers: &HeaderMap) -> Self {
        match status.as_u16() {
            // Not implemented, or the server is set up wrongly, or the client must log in.
            501 | 505 | 506 | 508 | 510 | 511 => Self::Lasting,
            429 | 503 => Self::Throttled(retry_after(headers).unwrap_or_default()),
            408 | 500.. => Self::Passing(retry_after(headers).unwrap_or_default()),
            _ => Self::Lasting,
        }
    }

    pub(crate) fn of_connecting(error: &(dyn Error + 'static)) -> Self {
        // This is how TLS reports a certificate that it does not trust.
        let is_untrusted = causes(error)
            .filter_map(|cause| cause.downcast_ref::<io::Error>())
            .any(|cause| cause.kind() == io::ErrorKind::InvalidData);
        if is_untrusted { Self::Lasting } else { Self::NoAnswer }
    }
}

/// The header holds seconds or a date. A date goes by the server's clock, if that is given.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let date = |name| date_in(headers, name);
    if let Ok(seconds) = text(header::RETRY_AFTER)?.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    date(header::RETRY_AFTER)?
        .duration_since(date(header::DATE).unwrap_or_else(SystemTime::now))
        .ok()
}

/// How long the requests to one server are repeated.
#[derive(Debug)]
pub(crate) struct Patience {
    retries: u32,
    retry_for: Duration,
    /// The server has answered, or the user has said how long to try.
    is_known: AtomicBool,
}

/// The attempts at one request.
pub(crate) struct Attempts<'a> {
    patience: &'a Patience,
    /// Not the first attempt's start, or a long transfer that breaks would get no second one.
    first_failure: Option<Instant>,
    retries: u32,
}

impl Patience {
    pub(crate) fn new(options: &StoreOptions) -> Self {
        let StoreOptions { retries, retry_for, .. } = *options;
        let default = StoreOptions::default();
        let is_chosen = retries != default.retries || retry_for != default.retry_for;
        Self { retries, retry_for, is_known: is_chosen.into() }
    }

    pub(crate) fn note_answer(&self) {
        self.is_known.store(true, Ordering::Relaxed);
    }

    pub(crate) fn begin(&self) -> Attempts<'_> {
        Attempts { patience: self, first_failure: None, retries: 0 }
    }
}

impl Attempts<'_> {
    /// Waits until the next attempt is due. If there is to be none, the error is `problem` and why.
    pub(crate) async fn pause(&mut self, setback: Setback, problem: io::Error) -> io::Result<()> {
        super::hedge::note_setback();
        let Patience { retries, retry_for, is_known } = self.patience;
        let failing_for = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        let left = retry_for.saturating_sub(failing_for);
        let (retries, asked) = match setback {
            Setback::Lasting => return Err(problem),
            Setback::Passing(asked) | Setback::Throttled(asked) => (*retries, asked),
            Setback::NoAnswer if is_known.load(Ordering::Relaxed) => (*retries, Duration::ZERO),
            Setback::NoAnswer => (RETRIES_OF_UNKNOWN_ADDRESS, Duration::ZERO),
        };
        if self.retries >= retries || left.is_zero() {
            let attempts = self.retries + 1;
            let seconds = failing_for.as_secs_f32();
            return Err(io::Error::other(format!(
                "{problem} (attempt {attempts}, after {seconds:.1} s)"
            )));
        }
        if asked > left {
            return Err(io::Error::other(format!(
                "{problem}, and asks for a wait of {:.0} s, which is past the option `retry_for`",
                asked.as_secs_f32()
            )));
        }
        // Chance keeps the requests that failed together from coming back together.
        let pause = LONGEST_PAUSE.min(FIRST_PAUSE * (1 << self.retries.min(16)));
        let pause = pause.mul_f32(0.5 + fastrand::f32() / 2.0);
        tokio::time::sleep(pause.clamp(asked, left)).await;
        self.retries += 1;
        Ok(())
    }
}
