//! What web servers and buckets have in common.

pub(crate) mod encoding;
#[cfg(any(feature = "http", feature = "s3", feature = "gcs", feature = "azure"))]
pub(crate) mod request;
pub(crate) mod runtime;

use bytes::Bytes;

use crate::{ByteRange, Fetched, Result, Version};

/// Answers `range` from an object that had to be fetched whole.
pub(crate) fn cut(
    key: &str,
    whole: &Bytes,
    range: &ByteRange,
    version: Option<Version>,
) -> Result<Fetched> {
    let size = whole.len() as u64;
    let range = range.resolve(key, size)?;
    Ok(Fetched { bytes: whole.slice(range.start as usize..range.end as usize), size, version })
}

/// A weak ETag promises the same meaning, not the same bytes, and `If-Match` never matches it.
pub(crate) fn is_weak(etag: &[u8]) -> bool {
    etag.starts_with(b"W/")
}
