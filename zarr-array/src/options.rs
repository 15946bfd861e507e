//! Settings that are not stored with an array.

use std::path::PathBuf;
use std::time::Duration;

use zarr_codec::{ChunkType, Registry};
use zarr_shard::{InnerOrder, LayoutOptions};

use crate::{ChunkCache, IndexCache, Threads};

/// How nodes are read and written. Set them with [`Location::with_options`](crate::Location::with_options).
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// Stores chunks that hold only the fill value. Off by default.
    pub write_empty_chunks: bool,
    /// Stores the bytes that zarr-python would. Without this, an encoder may give others that are
    /// valid and about as few, if that is faster. On by default.
    pub exact_bytes: bool,
    /// The order of the inner chunks in shards that are written.
    pub inner_order: InnerOrder,
    /// Makes reading an absent chunk or inner chunk an error, in place of the fill value.
    pub require_chunks: bool,
    /// Declares that nobody else writes. That allows partial updates in a store with no
    /// conditional writes, and any write in a file system with no locks. A bucket then needs no lease.
    pub single_writer: bool,
    /// How long to go on when other writers keep changing an object, or to wait for a lock or a
    /// lease that they hold. Default 5 minutes.
    pub conflict_timeout: Duration,
    /// Whether groups list and open their members from consolidated metadata, which may be out of
    /// date. By default they do so in remote stores only.
    pub use_consolidated: Option<bool>,
    /// The most bytes in a decoded chunk or shard index. Default 4 GiB.
    pub max_chunk_size: usize,
    /// The most bytes in a metadata document. Default 256 MiB.
    pub max_metadata_size: u64,
    /// The codecs that can be used.
    pub registry: Registry,
    /// The dimensions by which an array that remembers one can grow. By default they are
    /// `zarr_tiled::registry()`, which has the calendars.
    pub dimensions: zarr_grid::Registry,
    /// The threads that encode and decode.
    pub threads: Threads,
    /// Where shard indexes are kept between reads.
    pub cache: IndexCache,
    /// Where decoded chunks are kept between reads.
    pub chunk_cache: ChunkCache,
    /// How requests to a remote store are shaped.
    pub network: Network,
    /// The most bytes of values and chunks that a job on whole arrays holds, such as a copy, a
    /// pyramid or `map_blocks`. It decides how many tasks run at once. Variable-length elements are
    /// reckoned at 32 bytes each. Default 512 MiB.
    pub memory: u64,
    /// Where data waits that does not fit in that memory, such as the chunks of a large shard. By
    /// default the system's folder for temporary files.
    pub scratch: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            write_empty_chunks: false,
            exact_bytes: true,
            inner_order: InnerOrder::default(),
            require_chunks: false,
            single_writer: false,
            conflict_timeout: Duration::from_secs(300),
            use_consolidated: None,
            max_chunk_size: ChunkType::DEFAULT_MAX_CHUNK_SIZE,
            max_metadata_size: 256 << 20,
            registry: Registry::default(),
            #[cfg(feature = "rectilinear")]
            dimensions: zarr_tiled::registry(),
            #[cfg(not(feature = "rectilinear"))]
            dimensions: zarr_grid::Registry::default(),
            threads: Threads::default(),
            cache: IndexCache::default(),
            chunk_cache: ChunkCache::default(),
            network: Network::default(),
            memory: 512 << 20,
            scratch: None,
        }
    }
}

impl std::fmt::Debug for Options {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Options")
            .field("write_empty_chunks", &self.write_empty_chunks)
            .field("exact_bytes", &self.exact_bytes)
            .field("require_chunks", &self.require_chunks)
            .field("single_writer", &self.single_writer)
            .field("use_consolidated", &self.use_consolidated)
            .field("threads", &self.threads.count())
            .finish_non_exhaustive()
    }
}

impl Options {
    pub(crate) fn layout(&self, lenient: bool) -> LayoutOptions {
        let mut layout = LayoutOptions::default();
        layout.lenient = lenient;
        layout.registry = self.registry.clone();
        layout.write_empty_chunks = self.write_empty_chunks;
        layout.exact_bytes = self.exact_bytes;
        layout.inner_order = self.inner_order;
        layout.max_chunk_size = self.max_chunk_size;
        layout
    }
}

/// The shape of the requests to a remote store.
///
/// The limits are on all calls of the process together, as far as they go to one host or bucket and
/// ask for the same limit. They are upper bounds: what is under way grows while the throughput does,
/// and shrinks when the server throttles or decoding falls behind. In a job on whole arrays, reads hold
/// at most 128 MiB and uploads 256 MiB, or each a quarter of [`Options::memory`] if that is more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Network {
    /// Ranges with at most this many bytes between them are fetched as one. Default 64 KiB.
    pub max_gap: u64,
    /// A longer chunk is split into ranges. Default 8 MiB. Those, and ranges that join neighbours,
    /// have a quarter of this length, but are not cut shorter than 2 MiB for that.
    pub max_request_size: u64,
    /// The requests under way before more have proved faster. `None` is 256 for a bucket's URL, and else 64.
    pub initial_requests: Option<usize>,
    /// The most requests under way, apart from the few that repeat a slow read. Default 512. No more
    /// than an eighth of the process's limit on open files are made.
    pub max_requests: usize,
    /// The most bytes that are requested and not yet decoded. One chunk that is larger than this is
    /// fetched alone. By default a sixteenth of the memory of the machine or the container, from
    /// 32 MiB to 4 GiB.
    pub max_bytes: u64,
    /// The most bytes that are being encoded or sent. One object that is larger than this is stored
    /// alone. The default is that of `max_bytes`.
    pub max_upload_bytes: u64,
}

impl Default for Network {
    fn default() -> Self {
        let bytes = (zarr_memory::memory_allowed() / 16).clamp(32 << 20, 4 << 30);
        Self {
            max_gap: 64 << 10,
            max_request_size: 8 << 20,
            initial_requests: None,
            max_requests: 512,
            max_bytes: bytes,
            max_upload_bytes: bytes,
        }
    }
}

impl Network {
    /// The length of a range where there is a choice. Shorter ones put more connections to work on
    /// the same bytes, and S3 sends 2 MiB in about the time that it takes to answer.
    pub(crate) fn range_size(self) -> u64 {
        (self.max_request_size / 4).max(self.max_request_size.clamp(1, 2 << 20))
    }
}
