//! The ways in which the web server can be told to answer.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Conditions, Ranges, Tail};

/// How the server answers.
#[derive(Default)]
pub struct Behaviour {
    /// It lists folders as S3 does.
    pub lists: bool,
    /// The wait before each answer.
    pub delay: Duration,
    /// The bytes a second that one connection sends or takes.
    pub rate: Option<u64>,
    /// The few requests that stall, counted from the last [`take_log`](super::HttpServer::take_log).
    pub tail: Option<Tail>,
    /// A request that finds so many under way gets S3's `SlowDown`.
    pub throttles_at: Option<u32>,
    /// Sends whole objects whatever is asked.
    pub ignores_range: bool,
    /// Sends no `ETag`.
    pub hides_etag: bool,
    /// Sends weak `ETag`s.
    pub weak_etag: bool,
    /// Answers as if there were no `If-Match`.
    pub ignores_if_match: bool,
    /// Answers 403 in place of 404.
    pub forbids_missing: bool,
    /// How it answers a request for a range.
    pub ranges: Ranges,
    /// Labels every object with this `Content-Encoding`.
    pub content_encoding: Option<&'static str>,
    /// Ends each body by closing the connection, and gives no `Content-Length`.
    pub omits_length: bool,
    /// Sends away, as S3 does, what is not signed for this region.
    pub region: Option<&'static str>,
    /// How it takes the condition of a write or a deletion.
    pub conditions: Conditions,
    /// The next change whose request line begins so gets a 504, and waits for
    /// [`deliver_late`](super::HttpServer::deliver_late).
    pub holds_back: Option<&'static str>,
    /// The `Date` of its answers, and the `ETag` and `Last-Modified` of every object, as lines.
    pub validators: Option<String>,
    /// What goes wrong with the next requests, one each.
    pub faults: VecDeque<Fault>,
    /// Runs once, after the next answer is made and before it is sent.
    pub after_next: Option<Box<dyn FnOnce() + Send>>,
}

/// One request that goes wrong.
#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// It gets this status, and a page that repeats the request.
    Status(u16),
    /// It gets this status, and a page with this code of S3's.
    Code(u16, &'static str),
    /// The connection closes halfway through the body.
    ShortBody,
    /// It gets no answer for a second.
    Stall,
    /// It gets no answer for as long as the client waits.
    Hang,
    /// The same, halfway through the body.
    HangInBody,
    /// It gets a 503 with this `Retry-After`.
    RetryAfter(&'static str),
    /// It is sent on to the same path at this port.
    Redirect(u16),
    /// It takes effect, and the connection closes before the answer.
    LostAnswer,
    /// It goes well, so that a later one can go wrong.
    Nothing,
}
