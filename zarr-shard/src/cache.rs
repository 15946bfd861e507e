//! What a reader asks of a cache of decoded chunks.

use std::ops::Range;

use bytes::Bytes;

/// The decoded chunks of one version of one stored object. A [`Reader`](crate::Reader) offers it
/// those of which a read uses only a part.
///
/// An inner chunk is known by the range of its `stored` bytes in the object. An object that is a
/// single chunk has the range `0..0`.
pub trait DecodedChunks: Sync {
    /// What was [kept](Self::keep) for this chunk.
    fn get(&self, stored: &Range<u64>) -> Option<Bytes>;

    /// Is told that a part of a chunk of about `len` decoded bytes is about to be read.
    fn note_use(&self, stored: &Range<u64>, len: u64) -> Keep;

    /// May store a copy of `decoded`.
    fn keep(&self, stored: &Range<u64>, decoded: &[u8]);
}

/// Whether a cache wants a chunk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keep {
    /// It does not.
    No,
    /// Unless decoding only a part of it saves much.
    IfDecoded,
    /// It does.
    Yes,
}

/// The range of an object that is a single chunk.
pub(crate) const ITSELF: Range<u64> = 0..0;
