//! Servers on loopback for the tests of remote stores.

mod behaviour;
mod changes;
mod clouds;
mod http;
mod listing;
mod pace;
mod ranges;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use behaviour::{Behaviour, Fault};
pub use changes::Conditions;
pub use clouds::Cloud;
pub use http::{HttpServer, Request};
pub use pace::Tail;
pub use ranges::Ranges;
use zarr_array::store::{Store, StoreOptions};

/// The variable that holds the endpoint of an S3 server with the bucket `zarrkit`.
pub const S3_ENDPOINT: &str = "ZARRKIT_S3_ENDPOINT";

/// Options with an explicit endpoint and credentials, so that no client looks for others.
pub fn s3_options(endpoint: &str) -> StoreOptions {
    with_settings(&[
        ("endpoint", endpoint),
        ("allow_http", "true"),
        ("region", "us-east-1"),
        ("access_key_id", "zarrkit"),
        ("secret_access_key", "zarrkit-test-secret"),
    ])
}

fn with_settings(settings: &[(&str, &str)]) -> StoreOptions {
    let mut options = StoreOptions::default();
    options.settings = settings.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    options
}

/// The options for the server that [`S3_ENDPOINT`] names.
pub fn s3_server() -> StoreOptions {
    s3_options(&std::env::var(S3_ENDPOINT).unwrap_or_else(|_| panic!("{S3_ENDPOINT} is not set")))
}

/// The URL of a prefix that has not been used.
pub fn fresh_s3_url() -> String {
    format!("s3://zarrkit/{}", fresh_prefix())
}

fn fresh_prefix() -> String {
    static USED: AtomicU64 = AtomicU64::new(0);
    let now = std::time::UNIX_EPOCH.elapsed().expect("the clock is past 1970").as_micros();
    format!("{now}-{}-{}", std::process::id(), USED.fetch_add(1, Ordering::Relaxed))
}

/// An empty store on the server that [`S3_ENDPOINT`] names.
pub fn fresh_s3_store() -> Arc<dyn Store> {
    zarr_array::store::open(fresh_s3_url(), &s3_server()).expect("the S3 store opens").0
}
