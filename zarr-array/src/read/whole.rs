//! Fetches all of a stored object, as the codecs made it.

use std::io::ErrorKind;

use zarr_index::Part;
use zarr_meta::Encoding;
use zarr_shard::{Need, Output};
use zarr_store::{ByteRange, Fetched, Version};

use crate::driver::Io;
use crate::state::State;
use crate::transfer::Pinned;
use crate::{Error, Result};

impl State {
    /// The bytes of `range`, or all of them if the rest could not be tied to the same version.
    pub async fn fetch_start(
        &self,
        io: Io<'_>,
        key: &str,
        range: ByteRange,
    ) -> Result<Option<Fetched>> {
        let Some(start) = self.get(io, key, range, None).await? else { return Ok(None) };
        let is_pinned = start.version.as_ref().is_some_and(Version::is_strong);
        if is_pinned || start.bytes.len() as u64 == start.size {
            return Ok(Some(start));
        }
        self.get(io, key, ByteRange::ALL, start.version.as_ref()).await
    }

    /// An object of at most `limit` bytes. One that is `likely` to be long comes in several requests.
    pub async fn fetch_whole(
        &self,
        io: Io<'_>,
        key: &str,
        likely: u64,
        limit: u64,
    ) -> Result<Option<Fetched>> {
        let all = ByteRange::Whole { limit };
        let network = self.location.options().network;
        let capabilities = self.location.store().capabilities();
        if likely <= network.max_request_size || !capabilities.remote || capabilities.hides_sizes {
            return self.get(io, key, all, None).await;
        }
        Box::pin(self.fetch_in_pieces(io, key, network.range_size(), all)).await
    }

    async fn fetch_in_pieces(
        &self,
        io: Io<'_>,
        key: &str,
        first: u64,
        all: ByteRange,
    ) -> Result<Option<Fetched>> {
        let Some(mut start) = self.fetch_start(io, key, ByteRange::Span(0..first)).await? else {
            return Ok(None);
        };
        let rest = start.bytes.len() as u64..all.resolve(key, start.size)?.end;
        if !rest.is_empty() {
            start.bytes =
                Pinned::of(&self.location, key, &start).fetch_after(io, &start.bytes, rest).await?;
        }
        Ok(Some(start))
    }

    /// One request.
    pub async fn get(
        &self,
        io: Io<'_>,
        key: &str,
        range: ByteRange,
        version: Option<&Version>,
    ) -> Result<Option<Fetched>> {
        let fetched = match io.get(&self.location, key, range.clone(), version).await {
            Err(Error::Store(zarr_store::Error::Io { cause, .. }))
                if cause.kind() == ErrorKind::FileTooLarge =>
            {
                Box::pin(self.get_unpacked(io, key, range)).await?
            }
            fetched => fetched?,
        };
        if let Some(fetched) = &fetched {
            self.freshness.note_object(fetched.stored_by);
        }
        Ok(fetched.map(|fetched| self.as_encoded(fetched)))
    }

    /// An archive unpacks an entry that grows very much only if it is told how long that may be.
    async fn get_unpacked(
        &self,
        io: Io<'_>,
        key: &str,
        range: ByteRange,
    ) -> Result<Option<Fetched>> {
        let axes = self.metadata.grid.axes.iter();
        let largest = Vec::from_iter(axes.map(|edges| edges.sizes().max().unwrap_or(1)));
        // With room for indexes, and for codecs that add bytes.
        let intact = self.layout.decoded_size(&largest).saturating_mul(2);
        let allowed = self.location.options().max_chunk_size;
        let limit = intact.min(allowed as u64);
        let whole = match io.get(&self.location, key, ByteRange::Whole { limit }, None).await {
            Err(Error::Store(zarr_store::Error::TooLarge { size, .. })) if size <= intact => {
                let cause = zarr_codec::Error::TooLarge { shape: largest, limit: allowed };
                return Err(Error::chunk(key, cause.into()));
            }
            whole => whole?,
        };
        let Some(whole) = whole else { return Ok(None) };
        io.get(&self.location, key, range, whole.version.as_ref()).await
    }

    /// All of an object of `shape`, unless it is longer than an intact one can be.
    pub fn whole_range(&self, shape: &[u64]) -> ByteRange {
        let mut nowhere = Output::new([]);
        let mut reader = nowhere.reader();
        reader.whole_chunks = true;
        match reader.start(&self.layout, shape, &Part::whole(shape)).map(|step| step.need()) {
            Ok(Need::Whole { limit }) => ByteRange::Whole { limit },
            _ => ByteRange::ALL,
        }
    }

    /// Uploaders give a gzipped chunk a `Content-Encoding`, and also a chunk that they have gzipped
    /// for transport. The store takes it off both. Only the codecs tell whether that was one step
    /// too many. Such an object is not read by range, so `start` is its start or all of it.
    fn as_encoded(&self, mut start: Fetched) -> Fetched {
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
