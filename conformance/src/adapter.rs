//! What the checks ask of a library. `docs/conformance.md` has the requests and replies.

use std::fmt;

use zarr_array::{Json, Location};

use crate::Failure;

/// A library under test.
pub trait Adapter {
    /// Gives the reply to one request. An error of the library's is a reply too, so `Err` means
    /// that there was none.
    fn ask(&mut self, request: &Json) -> Result<Json, Failure>;

    /// Offers an open client for the store at `address`. Making one takes longer than most cases.
    fn adopt(&mut self, _address: &str, _root: &Location) {}
}

/// Why a check did not pass.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Miss {
    /// The adapter said that its library lacks something.
    Unsupported(String),
    /// The result was wrong, or there was none.
    Failed(String),
}

/// The result of a check.
pub type Verdict<T = ()> = Result<T, Miss>;

impl Miss {
    /// Says where it happened.
    pub(crate) fn within(self, step: impl fmt::Display) -> Self {
        match self {
            Self::Unsupported(what) => Self::Unsupported(format!("{step}: {what}")),
            Self::Failed(why) => Self::Failed(format!("{step}: {why}")),
        }
    }
}

impl From<Failure> for Miss {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure.to_string())
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsupported(what) => write!(out, "unsupported: {what}"),
            Self::Failed(why) => write!(out, "failed: {why}"),
        }
    }
}

impl std::error::Error for Miss {}

pub(crate) fn fail<T>(why: impl Into<String>) -> Verdict<T> {
    Err(Miss::Failed(why.into()))
}

fn reply_to(adapter: &mut dyn Adapter, request: &Json) -> Verdict<Json> {
    let reply = adapter.ask(request)?;
    match reply.get("unsupported") {
        Some(what) => Err(Miss::Unsupported(what.to_string())),
        None => Ok(reply),
    }
}

/// The reply to a request that must succeed.
pub(crate) fn expect_success(adapter: &mut dyn Adapter, request: &Json) -> Verdict<Json> {
    let reply = reply_to(adapter, request)?;
    match reply.get("error") {
        Some(error) => fail(error.to_string()),
        None => Ok(reply),
    }
}

/// Checks that a request fails, and for this `cause` if the adapter names one.
pub(crate) fn expect_error(adapter: &mut dyn Adapter, request: &Json, cause: &str) -> Verdict {
    let reply = reply_to(adapter, request)?;
    let Some(error) = reply.get("error") else {
        return fail(format!("it succeeded, and should fail with the cause {cause:?}"));
    };
    match reply.get("cause") {
        Some(named) if named.as_str() != Some(cause) => {
            fail(format!("the cause is {named} and should be {cause:?}: {error}"))
        }
        _ => Ok(()),
    }
}
