//! How a store is set up.

use std::time::Duration;

/// How [`open`](crate::open) sets a store up. Each option applies to the stores that have the notion.
#[derive(Clone)]
#[non_exhaustive]
pub struct StoreOptions {
    /// Local writes reach the disk before they return. See
    /// [`LocalStore::durable`](crate::LocalStore::durable).
    pub durable: bool,
    /// Requests to a bucket are not signed, and no credentials are looked for.
    pub anonymous: bool,
    /// A 403 for a read counts as a missing key. A chunk that is really forbidden then reads as
    /// the fill value.
    pub forbidden_is_missing: bool,
    /// How often, at most, a request is repeated after a failure that may pass: a 408, a 429, most
    /// 5xx, a timeout or a broken connection. Default 100, so `retry_for` usually ends it first.
    pub retries: u32,
    /// How long after its first attempt a request may still be repeated. Default 60 seconds.
    pub retry_for: Duration,
    /// How long a request may go without progress. Default 30 seconds.
    pub timeout: Duration,
    /// Headers for every request, such as `("Authorization", "Bearer ...")`.
    pub headers: Vec<(String, String)>,
    /// Settings for `object_store`, such as `("endpoint", ...)`, and for S3 also `profile`. They
    /// take precedence over the environment and over AWS's configuration files.
    pub settings: Vec<(String, String)>,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            durable: false,
            anonymous: false,
            forbidden_is_missing: false,
            retries: 100,
            retry_for: Duration::from_secs(60),
            timeout: Duration::from_secs(30),
            headers: Vec::new(),
            settings: Vec::new(),
        }
    }
}

/// Leaves the settings and headers out, since they may hold secrets.
impl std::fmt::Debug for StoreOptions {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("StoreOptions").finish_non_exhaustive()
    }
}
