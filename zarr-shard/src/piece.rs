//! The bytes of a new object, some of which are still in other objects.

use std::ops::Range;

use bytes::Bytes;

/// A stretch of a new object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Piece {
    /// Bytes in memory.
    New(Bytes),
    /// Bytes that are copied from somewhere else.
    Kept {
        /// [`Piece::OLD`], or the caller's own number for another object.
        source: usize,
        /// Where they are in the source.
        range: Range<u64>,
    },
}

impl Piece {
    /// The source that is the old version of the object.
    pub const OLD: usize = 0;

    /// The number of bytes.
    pub fn size(&self) -> u64 {
        match self {
            Self::New(bytes) => bytes.len() as u64,
            Self::Kept { range, .. } => range.end.saturating_sub(range.start),
        }
    }

    /// The bytes, if they are in memory.
    pub fn as_new(&self) -> Option<&Bytes> {
        if let Self::New(bytes) = self { Some(bytes) } else { None }
    }

    /// Takes the first `size` bytes off, and returns them.
    ///
    /// # Panics
    ///
    /// If the piece is shorter.
    pub fn split_to(&mut self, size: u64) -> Self {
        assert!(size <= self.size(), "the piece has fewer than {size} bytes");
        match self {
            Self::New(bytes) => Self::New(bytes.split_to(size as usize)),
            Self::Kept { source, range } => {
                range.start += size;
                Self::Kept { source: *source, range: range.start - size..range.start }
            }
        }
    }
}
