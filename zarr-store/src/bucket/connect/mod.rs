//! Makes `object_store` clients from URLs.

#[cfg(feature = "azure")]
mod azure;
#[cfg(feature = "gcs")]
mod gcs;
#[cfg(feature = "s3")]
mod profile;
#[cfg(feature = "s3")]
mod s3;
mod settings;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use object_store::{ClientConfigKey, ClientOptions, RetryConfig};

use super::BucketStore;
use super::clients::{Clients, Connect, Purpose};
use crate::StoreOptions;
use crate::net::request::user_headers;
use crate::net::runtime::describe;
use transport::Transport;

/// What the clients of every service are made with.
struct Common {
    url: String,
    options: StoreOptions,
    headers: http::HeaderMap,
}

impl Common {
    fn client_options(&self, purpose: &Purpose, allows_http: bool) -> ClientOptions {
        // The default limits a whole request to 30 s, which no large upload meets.
        let options = ClientOptions::new()
            .with_config(ClientConfigKey::Timeout, "1h")
            .with_default_headers(self.headers.clone())
            .with_allow_http(allows_http);
        if purpose.is_large_upload {
            options
        } else {
            options.with_read_timeout(self.options.timeout)
        }
    }

    /// For the little that the [`Transport`] leaves to the client, such as a body that is cut short.
    fn retry(&self) -> RetryConfig {
        // Its clock would start with the request, so the time becomes a count: one for each pause
        // of ours that fits.
        let pauses = self
            .options
            .retry_for
            .as_millis()
            .div_ceil(100)
            .checked_ilog2()
            .map_or(0, |log| log + 1);
        let max_retries = self.options.retries.min(pauses) as usize;
        RetryConfig { max_retries, retry_timeout: Duration::MAX, ..Default::default() }
    }
}

impl BucketStore {
    /// `rest` is the bucket and the prefix. `None` if the feature for the service is off.
    pub(crate) fn from_url(
        service: &str,
        scheme: &str,
        rest: &str,
        options: &StoreOptions,
    ) -> Result<Option<Self>, String> {
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        crate::key::check_folder(prefix).map_err(|error| error.to_string())?;
        let mut common = Common {
            url: format!("{}://{bucket}", if scheme == "gcs" { "gs" } else { scheme }),
            options: options.clone(),
            headers: user_headers(options)?,
        };
        if options.anonymous {
            common.options.settings.insert(0, ("skip_signature".into(), "true".into()));
        }
        let connect: Box<Connect> = match service {
            #[cfg(feature = "s3")]
            "s3" => s3::connect(common)?,
            #[cfg(feature = "gcs")]
            "gcs" => gcs::connect(common)?,
            #[cfg(feature = "azure")]
            "azure" => azure::connect(common)?,
            _ => return Ok(None),
        };
        let clients = Arc::new(Clients::new(connect));
        clients.get(0).map_err(|error| describe(&error).to_string())?;
        let lacks_conditions = |(key, value): &(String, String)| {
            key.to_ascii_lowercase().ends_with("conditional_put") && value == "disabled"
        };
        Ok(Some(Self {
            clients,
            prefix: prefix.to_owned(),
            conditional: !options.settings.iter().any(lacks_conditions),
            completes_conditionally: service == "s3",
            forbidden_is_missing: options.forbidden_is_missing,
        }))
    }
}

/// An endpoint that is given with `http://` is meant so.
#[cfg(any(feature = "s3", feature = "azure"))]
fn is_plain_http(endpoint: Option<&str>) -> bool {
    endpoint.is_some_and(|endpoint| endpoint.starts_with("http://"))
}

/// A service's builder with all that is common. The three have the same methods but no trait.
macro_rules! builder {
    ($builder:ty, $common:expr, $settings:expr, $purpose:expr, $allows_http:expr, $transport:expr) => {
        $settings
            .iter()
            .filter(|(key, _)| !($purpose.is_large_upload && key.as_ref() == "read_timeout"))
            .fold(
                <$builder>::new()
                    .with_url(&$common.url)
                    .with_client_options($common.client_options($purpose, $allows_http))
                    .with_retry($common.retry())
                    .with_http_connector($transport),
                |builder, (key, value)| builder.with_config(*key, value),
            )
    };
}
use builder;
