//! Decodes only some of a chunk's bytes.

use std::ops::Range;

use super::{Chain, Stage};
use crate::{Error, Excerpt, Result};

impl Chain {
    /// Decodes the `wanted` bytes of a chunk's elements to their places in `output`, which has the
    /// size of them all. Its other bytes may become anything. The ranges ascend and are not empty.
    ///
    /// Returns `false` if the codecs cannot do that, and [`decode`](Self::decode) is needed. Every
    /// checksum that `decode` would check is checked here too.
    pub fn decode_ranges(
        &self,
        mut stored: Excerpt,
        wanted: &[Range<usize>],
        output: &mut [u8],
    ) -> Result<bool> {
        let mut stages = &self.stages[..];
        if let Some(whole) = stored.get(0..stored.total_len()) {
            let (left, body) = self.without_trailers(whole);
            stages = &stages[..left];
            stored = Excerpt::whole(body);
        }
        let ([Stage { name, codec, .. }], Some(_)) = (stages, self.element_size) else {
            return Ok(false);
        };
        let outcome = codec.decode_ranges(stored, wanted, output);
        outcome.map_err(|cause| Error::Decode { codec: name.clone(), cause })
    }

    /// How many of the first stored bytes [`stored_range`](Self::stored_range) needs, for elements of
    /// `len` bytes in all. `None` if the chunk can only be fetched whole.
    pub fn head_len(&self, len: usize) -> Option<usize> {
        let ([only], Some(_)) = (&self.stages[..], self.element_size) else { return None };
        only.codec.head_len(len)
    }

    /// The stored bytes that [`decode_ranges`](Self::decode_ranges) needs beside `head`, the first of
    /// them. `None` if it needs them all.
    pub fn stored_range(&self, head: &[u8], wanted: &[Range<usize>]) -> Option<Range<usize>> {
        let [only] = &self.stages[..] else { return None };
        only.codec.encoded_range(head, wanted)
    }
}
