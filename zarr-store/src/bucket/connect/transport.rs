//! Sits below a client, where the headers of answers can still be seen: it repeats requests by our
//! rules, hears where a bucket is, and puts the condition on an upload's last request.

use std::io;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use futures_util::TryStreamExt;
use http::{Method, StatusCode, header};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};

use crate::StoreOptions;
use crate::bucket::refusal::GaveUp;
use crate::bucket::write::{COMPLETE_IF, IS_REPEATED};
use crate::net::encoding::MAX_UNPACKED;
use crate::net::request::{Patience, Setback};
use crate::net::runtime::describe;

#[derive(Debug, Clone)]
pub(super) struct Transport {
    options: StoreOptions,
    region: Option<Region>,
}

#[derive(Debug, Clone)]
struct Region {
    assumed: String,
    corrected: Arc<OnceLock<String>>,
}

impl Transport {
    pub(super) fn new(options: &StoreOptions) -> Self {
        Self { options: options.clone(), region: None }
    }

    /// Sets `corrected` if S3 says that the bucket is not in the region `assumed`.
    #[cfg(feature = "s3")]
    pub(super) fn in_region(self, assumed: &str, corrected: &Arc<OnceLock<String>>) -> Self {
        let region = Region { assumed: assumed.to_owned(), corrected: corrected.clone() };
        Self { region: Some(region), ..self }
    }
}

impl HttpConnector for Transport {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        // The S3 client puts the user's headers on each request to the bucket, to sign them. As
        // defaults they would also go to the services that give credentials.
        let options = match self.region {
            Some(_) => options.clone().with_default_headers(Default::default()),
            None => options.clone(),
        };
        Ok(HttpClient::new(Connection {
            inner: ReqwestConnector::default().connect(&options)?,
            patience: Patience::new(&self.options),
            region: self.region.clone(),
        }))
    }
}

#[derive(Debug)]
struct Connection {
    inner: HttpClient,
    patience: Patience,
    region: Option<Region>,
}

#[async_trait]
impl HttpService for Connection {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // S3 takes these headers unsigned.
        let completes_upload = request.method() == Method::POST
            && request.uri().query().is_some_and(|query| query.contains("uploadId="));
        if completes_upload && let Ok(Some((name, value))) = COMPLETE_IF.try_with(Clone::clone) {
            request.headers_mut().insert(name, value);
        }
        let mut attempts = self.patience.begin();
        loop {
            let (setback, problem, status) = match self.attempt(request.clone()).await {
                Ok(response) if !is_for_retry(response.status()) => return Ok(response),
                Ok(response) => {
                    let status = response.status();
                    let problem = io::Error::other(format!("the server answered {status}"));
                    (Setback::of_status(status, response.headers()), problem, Some(status.as_u16()))
                }
                Err(error) => (setback(&error), describe(&error), None),
            };
            // The client repeats no error of an unknown kind.
            let paused = attempts.pause(setback, problem).await;
            paused.map_err(|problem| {
                HttpError::new(HttpErrorKind::Unknown, GaveUp { problem, status })
            })?;
            let _ = IS_REPEATED.try_with(|flag| flag.store(true, Ordering::Relaxed));
        }
    }
}

impl Connection {
    async fn attempt(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_get = request.method() == Method::GET;
        let response = self.inner.execute(request).await?;
        self.patience.note_answer();
        if !response.status().is_success() {
            self.note_region(&response);
        } else if is_get && !response.headers().contains_key(header::CONTENT_LENGTH) {
            return with_length(response).await;
        }
        Ok(response)
    }

    fn note_region(&self, response: &HttpResponse) {
        let Some(Region { assumed, corrected }) = &self.region else { return };
        let Some(Ok(region)) =
            response.headers().get("x-amz-bucket-region").map(|name| name.to_str())
        else {
            return;
        };
        // The name becomes part of a host's.
        let is_name = region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if is_name && !region.is_empty() && region != assumed {
            corrected.get_or_init(|| region.to_owned());
        }
    }
}

/// The statuses that the client would otherwise repeat by rules of its own.
fn is_for_retry(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500..)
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

/// The client insists on a length, which an answer lacks if it is packed or unpacked as it is sent.
async fn with_length(response: HttpResponse) -> Result<HttpResponse, HttpError> {
    let (mut head, body) = response.into_parts();
    let mut pieces = body.bytes_stream();
    let mut whole = Vec::new();
    while let Some(piece) = pieces.try_next().await? {
        if (whole.len() + piece.len()) as u64 > MAX_UNPACKED
            || whole.try_reserve(piece.len()).is_err()
        {
            let problem = io::Error::other("an answer of no stated length is too long");
            return Err(HttpError::new(HttpErrorKind::Unknown, problem));
        }
        whole.extend_from_slice(&piece);
    }
    head.headers.insert(header::CONTENT_LENGTH, whole.len().into());
    Ok(HttpResponse::from_parts(head, whole.into()))
}
