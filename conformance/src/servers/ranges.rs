//! The ways in which servers answer a request for a range.

use std::ops::Range;

/// One such way.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Ranges {
    /// With the bytes and the size.
    #[default]
    Plainly,
    /// With `*` for the size, and with no header at all in a 416.
    WithoutSize,
    /// With the unit in capitals.
    InCapitals,
    /// With the whole blocks of this size that hold the range.
    InBlocks(u64),
    /// With no more than so many bytes.
    AtMost(u64),
    /// With this status for a suffix.
    RefusingSuffixes(u16),
    /// With the whole object for a suffix, as Azure does.
    IgnoringSuffixes,
    /// As if `-5` were `0-5`.
    MisreadingSuffixes,
}

impl Ranges {
    /// The status, the header and the bytes for `first-last` of an object of `size` bytes.
    pub(super) fn answer(
        self,
        first: Option<u64>,
        last: Option<u64>,
        size: u64,
    ) -> (u16, String, Range<u64>) {
        let end = last.map_or(size, |last| size.min(last + 1));
        let asked = match (first, self) {
            (Some(first), _) => first..end,
            (None, Self::RefusingSuffixes(status)) => return (status, String::new(), 0..0),
            (None, Self::IgnoringSuffixes) => {
                return (200, "Accept-Ranges: bytes\r\n".into(), 0..size);
            }
            (None, Self::MisreadingSuffixes) => 0..end,
            (None, _) => size.saturating_sub(last.unwrap_or(0))..size,
        };
        let sent = match self {
            Self::WithoutSize if asked.is_empty() => return (416, String::new(), 0..0),
            _ if asked.is_empty() => {
                return (416, format!("Content-Range: bytes */{size}\r\n"), 0..0);
            }
            Self::InBlocks(block) => {
                asked.start / block * block..size.min(asked.end.next_multiple_of(block))
            }
            Self::AtMost(most) => asked.start..asked.end.min(asked.start + most),
            _ => asked,
        };
        let unit = if self == Self::InCapitals { "BYTES" } else { "bytes" };
        let size = if self == Self::WithoutSize { "*".into() } else { size.to_string() };
        (206, format!("Content-Range: {unit} {}-{}/{size}\r\n", sent.start, sent.end - 1), sent)
    }
}
