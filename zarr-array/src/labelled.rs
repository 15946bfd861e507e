//! Chunks whose `Content-Encoding` only names their own compressor.
//!
//! Uploaders label a gzipped chunk so, and also a chunk that they have gzipped for transport. The
//! store takes the encoding off both. Only the codecs tell whether that was one step too many.

use zarr_meta::Encoding;
use zarr_store::{ByteRange, Fetched};

use crate::Result;
use crate::state::State;

impl State {
    /// All of the object at `key`, as the codecs made it.
    pub fn fetch_whole(&self, key: &str) -> Result<Option<Fetched>> {
        let fetched = self.location.store().get(key, ByteRange::ALL, None)?;
        Ok(fetched.map(|fetched| self.as_encoded(fetched)))
    }

    /// `start` is the start of an object, or all of it.
    pub fn as_encoded(&self, mut start: Fetched) -> Fetched {
        let Some(served) = start.encoded.take() else { return start };
        let last_codec = match &self.metadata.encoding {
            Encoding::V3 { codecs } => codecs.last(),
            Encoding::V2 { filters, compressor, .. } => compressor.as_ref().or(filters.last()),
        };
        let magic: &[u8] = match last_codec.map(|codec| codec.name.trim_start_matches("numcodecs."))
        {
            Some("gzip") => b"\x1f\x8b\x08",
            Some("zstd") => b"\x28\xb5\x2f\xfd",
            _ => return start,
        };
        if start.bytes.starts_with(magic) || !served.starts_with(magic) {
            return start;
        }
        let size = served.len() as u64;
        Fetched::new(served, size, start.version)
    }
}
