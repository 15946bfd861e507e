//! Sits below a client, where the headers of answers can still be seen: it repeats requests by our
//! rules, keeps secrets from the servers that redirects name, and hears where a bucket is.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use http::{Method, StatusCode, header};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::{ClientOptions, Error as Refusal};
use reqwest::{Certificate, Url};

use super::amend::{Amendments, Signer, as_answer_to_head, is_listing, page_token};
use super::answer::{Body, examine};
use super::{Common, client};
use crate::StoreOptions;
use crate::bucket::Service;
use crate::bucket::refusal::GaveUp;
use crate::bucket::unanswered::{CHANGE, Change};
use crate::net::dates::{Answered, date_in};
use crate::net::hedge;
use crate::net::link::HeldLink;
use crate::net::request::{MAX_REDIRECTS, Patience, Setback};
use crate::net::runtime::describe;

/// The codes under which S3 asks for another attempt, whatever the status.
const PASSING: [&str; 3] = ["RequestTimeout", "RequestTimeoutException", "PriorRequestNotComplete"];
/// Those under which it also asks for fewer requests.
const THROTTLED: [&str; 4] =
    ["SlowDown", "Throttling", "ThrottlingException", "RequestLimitExceeded"];
/// A 5xx with one of these is from the service itself, which has not acted on the request.
const TURNED_AWAY: [&str; 2] = ["SlowDown", "ServerBusy"];

#[derive(Debug, Clone)]
pub(super) struct Transport {
    options: StoreOptions,
    trusted: Vec<Certificate>,
    /// `None` on the way to a service that gives credentials, which gets nothing of the user's.
    bucket: Option<Amendments>,
    /// The region that is assumed, and where to put another that S3 names.
    pub(super) region: Option<(String, Arc<OnceLock<String>>)>,
}

impl Transport {
    pub(super) fn to_token_service(common: &Common) -> Self {
        let (options, trusted) = (common.options.clone(), common.trusted.clone());
        Self { options, trusted, bucket: None, region: None }
    }

    pub(super) fn to_bucket(common: &Common, signer: Signer) -> Self {
        let bucket = Some(Amendments { signer, headers: common.headers.clone() });
        Self { bucket, ..Self::to_token_service(common) }
    }
}

impl HttpConnector for Transport {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let invalid = |problem: String| Refusal::Generic { store: "HTTP", source: problem.into() };
        drop(client::builder(options, &self.trusted).map_err(invalid)?);
        Ok(HttpClient::new(Connection {
            transport: self.clone(),
            options: options.clone(),
            client: OnceLock::new(),
            patience: Patience::new(&self.options),
            link: HeldLink::new(),
        }))
    }
}

#[derive(Debug)]
struct Connection {
    transport: Transport,
    options: ClientOptions,
    /// Made on first use, since that reads the system's certificates and most are never used.
    client: OnceLock<Result<HttpClient, String>>,
    patience: Patience,
    link: HeldLink,
}

/// The client repeats no error of an unknown kind.
fn lasting(problem: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> HttpError {
    HttpError::new_boxed(HttpErrorKind::Unknown, problem.into())
}

#[async_trait]
impl HttpService for Connection {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_head = request.method() == Method::HEAD;
        let mut change = None;
        if let Some(bucket) = &self.transport.bucket {
            // S3 Express may ask for a session in the middle of a change.
            change = CHANGE.try_with(Arc::clone).ok().filter(|_| request.method() != Method::GET);
            let condition = change.as_ref().map(|change| &change.condition);
            bucket.apply(&mut request, condition).await.map_err(lasting)?;
        }
        let mut response = self.repeat(&request, change.as_deref()).await?;
        if is_head && change.is_some() {
            as_answer_to_head(response.headers_mut());
        }
        Ok(response)
    }
}

impl Connection {
    async fn repeat(
        &self,
        request: &HttpRequest,
        change: Option<&Change>,
    ) -> Result<HttpResponse, HttpError> {
        let mut attempts = self.patience.begin();
        let link =
            self.link.to(|| request.uri().authority().map(ToString::to_string).unwrap_or_default());
        loop {
            let slot = link.window.enter(request.uri().path()).await;
            let attempt = change.map(Change::attempt);
            let outcome = self.attempt(request).await;
            slot.end(outcome.as_ref().is_ok_and(|(response, code)| {
                matches!(
                    self.setback(request, response, code.as_deref()),
                    Some(Setback::Throttled(_))
                )
            }));
            if let Some(attempt) = attempt {
                attempt.end(is_settled(&outcome));
            }
            let (setback, problem, status) = match outcome {
                Ok((response, code)) => {
                    let Some(setback) = self.setback(request, &response, code.as_deref()) else {
                        return Ok(response);
                    };
                    let status = response.status();
                    let code = code.map(|code| format!(": {code}")).unwrap_or_default();
                    let problem = io::Error::other(format!("the server answered {status}{code}"));
                    (setback, problem, Some(status.as_u16()))
                }
                // It may have been refused before its body was sent, and would be again.
                Err(error)
                    if change.is_some_and(|change| change.is_guess)
                        && setback(&error) == Setback::BROKEN =>
                {
                    return Err(lasting(io::Error::from(io::ErrorKind::ConnectionReset)));
                }
                Err(error) => (setback(&error), describe(&error), None),
            };
            let paused = attempts.pause(setback, problem).await;
            paused.map_err(|problem| lasting(GaveUp { problem, status }))?;
        }
    }

    /// `None` for an answer that the client may have. It would repeat others by rules of its own.
    fn setback(
        &self,
        request: &HttpRequest,
        response: &HttpResponse,
        code: Option<&str>,
    ) -> Option<Setback> {
        let status = response.status();
        let is_s3 = self.transport.bucket.as_ref().is_some_and(|to| to.service() == Service::S3);
        match status.as_u16() {
            408 | 429 | 500.. => Some(Setback::of_status(status, response.headers())),
            _ if code.is_some_and(|code| THROTTLED.contains(&code)) => {
                Some(Setback::Throttled(Duration::ZERO))
            }
            _ if code.is_some_and(|code| PASSING.contains(&code)) => Some(Setback::BROKEN),
            // Azure says so that a condition has failed. S3 wants a refused upload begun anew.
            409 if code.is_some_and(|code| code.ends_with("AlreadyExists")) => None,
            409 if request.method() == Method::POST => None,
            // Another request for the key was under way, which says nothing of the condition.
            409 if is_s3 => Some(Setback::BROKEN),
            409 => Some(Setback::Lasting),
            _ => None,
        }
    }

    async fn attempt(
        &self,
        request: &HttpRequest,
    ) -> Result<(HttpResponse, Option<String>), HttpError> {
        let mut response = self.follow(request).await?;
        let answered = Answered::now(date_in(response.headers(), header::DATE));
        response.extensions_mut().insert(answered);
        let body = match *request.method() {
            Method::HEAD => Body::None,
            Method::GET if !is_listing(request) => Body::Object,
            _ => Body::Document,
        };
        examine(response, body, page_token(request).as_deref()).await
    }

    /// Only a read follows a redirect to another server, and takes nothing along but its range and
    /// its condition.
    async fn follow(&self, request: &HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
        let mut next = request.clone();
        hedge::mark(next.headers_mut());
        for _ in 0..=MAX_REDIRECTS {
            let asked = next.uri().clone();
            let response = self.client()?.execute(next).await?;
            self.patience.note_answer();
            let status = response.status();
            if status.is_success() || self.note_region(&response) {
                return Ok(response);
            }
            let location = response.headers().get(header::LOCATION);
            let Some(location) = location.filter(|_| status.is_redirection()) else {
                return Ok(response);
            };
            let parse = |uri: &http::Uri| Url::parse(&uri.to_string()).map_err(lasting);
            let location = String::from_utf8_lossy(location.as_bytes());
            let url = parse(&asked)?.join(&location).map_err(lasting)?;
            let is_same_server = url.origin() == parse(request.uri())?.origin();
            if !is_read && (!is_same_server || status == StatusCode::SEE_OTHER) {
                let server = url.origin().ascii_serialization();
                return Err(lasting(format!(
                    "the server redirects to {server} ({status}), which only a read follows"
                )));
            }
            next = request.clone();
            *next.uri_mut() = url.as_str().parse().map_err(lasting)?;
            if !is_same_server {
                next.headers_mut().clear();
                for name in [header::RANGE, header::IF_MATCH] {
                    if let Some(value) = request.headers().get(&name) {
                        next.headers_mut().insert(name, value.clone());
                    }
                }
            }
        }
        Err(lasting(format!("there are more than {MAX_REDIRECTS} redirects")))
    }

    fn client(&self) -> Result<&HttpClient, HttpError> {
        let made = self.client.get_or_init(|| {
            let client = client::builder(&self.options, &self.transport.trusted)?.build();
            client.map(HttpClient::new).map_err(|error| describe(&error).to_string())
        });
        made.as_ref().map_err(|problem| lasting(problem.as_str()))
    }

    /// Whether the answer names another region.
    fn note_region(&self, response: &HttpResponse) -> bool {
        let Some((assumed, corrected)) = &self.transport.region else { return false };
        let Some(Ok(region)) =
            response.headers().get("x-amz-bucket-region").map(|name| name.to_str())
        else {
            return false;
        };
        // The name becomes part of a host's.
        let is_name = region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let is_other = is_name && !region.is_empty() && region != assumed;
        if is_other {
            corrected.get_or_init(|| region.to_owned());
        }
        is_other
    }
}

/// Whether a change has now either landed or never will.
fn is_settled(outcome: &Result<(HttpResponse, Option<String>), HttpError>) -> bool {
    match outcome {
        Ok((response, code)) => {
            !response.status().is_server_error()
                || response.status() == StatusCode::NOT_IMPLEMENTED
                || code.as_deref().is_some_and(|code| TURNED_AWAY.contains(&code))
        }
        Err(error) => error.kind() == HttpErrorKind::Connect,
    }
}

fn setback(error: &HttpError) -> Setback {
    match error.kind() {
        HttpErrorKind::Connect | HttpErrorKind::Timeout => Setback::of_connecting(error),
        HttpErrorKind::Request | HttpErrorKind::Interrupted | HttpErrorKind::Decode => {
            Setback::BROKEN
        }
        _ => Setback::Lasting,
    }
}
