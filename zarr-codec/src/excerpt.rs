//! Some of the bytes of an encoded chunk.

use std::ops::Range;

/// The first bytes of an encoded chunk and one later stretch of it, or all of it.
///
/// ```
/// use zarr_codec::Excerpt;
///
/// let excerpt = Excerpt::new(b"he", 6, b"wor", 11);
/// assert_eq!(excerpt.get(7..9), Some(&b"or"[..]));
/// assert_eq!(excerpt.get(1..4), None);
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Excerpt<'a> {
    head: &'a [u8],
    start: usize,
    body: &'a [u8],
    total: usize,
}

impl<'a> Excerpt<'a> {
    /// `head` is at the start of the `total` bytes, and `body` at `start`.
    pub fn new(head: &'a [u8], start: usize, body: &'a [u8], total: usize) -> Self {
        Self { head, start, body, total }
    }

    /// Nothing is left out.
    pub fn whole(bytes: &'a [u8]) -> Self {
        Self::new(bytes, 0, bytes, bytes.len())
    }

    /// The length of the whole chunk.
    pub fn total_len(&self) -> usize {
        self.total
    }

    /// `None` unless all of `range` is at hand.
    pub fn get(&self, range: Range<usize>) -> Option<&'a [u8]> {
        if let Some(bytes) = self.head.get(range.clone()) {
            return Some(bytes);
        }
        self.body.get(range.start.checked_sub(self.start)?..range.end.checked_sub(self.start)?)
    }
}
