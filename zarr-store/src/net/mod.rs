//! What web servers and buckets have in common.

pub(crate) mod dates;
pub(crate) mod encoding;
pub(crate) mod hedge;
pub(crate) mod link;
pub(crate) mod page;
#[cfg(any(feature = "http", feature = "s3", feature = "gcs", feature = "azure"))]
pub(crate) mod request;
pub(crate) mod runtime;
#[cfg(any(feature = "http", feature = "s3", feature = "gcs", feature = "azure"))]
mod window;

use bytes::Bytes;

use crate::{ByteRange, Fetched, Result, Version};
use encoding::{Encoding, MAX_UNPACKED};

/// An object that had to be fetched whole.
#[derive(Clone)]
pub(crate) struct Whole {
    pub(crate) bytes: Bytes,
    encoded: Option<Bytes>,
}

impl Whole {
    /// What limits the length of the body, before any `encoding` is taken off it.
    pub(crate) fn allowed<'a>(encoding: Option<&Encoding>, range: &'a ByteRange) -> &'a ByteRange {
        if encoding.is_some() { &ByteRange::Whole { limit: MAX_UNPACKED } } else { range }
    }

    /// From the `body` of an answer, for a caller who wants `range`.
    pub(crate) fn new(
        key: &str,
        body: Bytes,
        encoding: Option<Encoding>,
        range: &ByteRange,
    ) -> Result<Self> {
        Ok(match encoding {
            Some(encoding) => {
                Self { bytes: encoding.decode(key, body.clone(), range)?, encoded: Some(body) }
            }
            None => Self { bytes: body, encoded: None },
        })
    }

    /// What the version of a read of `range` holds, so that the read's other ranges need no request.
    pub(crate) fn kept_for(&self, range: &ByteRange) -> Option<Self> {
        (!matches!(range, ByteRange::Whole { .. })).then(|| self.clone())
    }

    pub(crate) fn cut(
        &self,
        key: &str,
        range: &ByteRange,
        version: Option<Version>,
    ) -> Result<Fetched> {
        let size = self.bytes.len() as u64;
        let range = range.resolve(key, size)?;
        let bytes = self.bytes.slice(range.start as usize..range.end as usize);
        Ok(Fetched { bytes, size, version, encoded: self.encoded.clone(), stored_by: None })
    }
}

/// A weak ETag promises the same meaning, not the same bytes, and `If-Match` never matches it.
pub(crate) fn is_weak(etag: &[u8]) -> bool {
    etag.starts_with(b"W/")
}
