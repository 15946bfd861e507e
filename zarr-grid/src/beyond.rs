//! How a plain list of edges goes on.

use crate::{Edges, Run};

/// What an axis with no dimension does past its last edge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Beyond {
    /// Gains one edge for all of the difference, as in zarr-python, in whole inner chunks.
    OneEdge,
    /// Repeats its last edge, for a stream whose final length is not known.
    RepeatLast,
}

impl Beyond {
    /// `runs`, and edges for `missing` more elements. The inner chunks have the length `inner`.
    pub fn extend(self, runs: &[Run], missing: u64, inner: u64) -> Edges {
        let added = match (self, runs.last()) {
            (Self::RepeatLast, Some(&Run { size: size @ 1.., .. })) => {
                Run { size, count: missing.div_ceil(size) }
            }
            _ => Run { size: missing.checked_next_multiple_of(inner).unwrap_or(missing), count: 1 },
        };
        Edges::Runs(Run::merge(runs.iter().copied().chain([added])))
    }
}
