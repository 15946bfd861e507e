//! Limits that no option changes.

/// A hierarchy deeper than this is taken for a loop of links.
pub(crate) const MAX_DEPTH: usize = 32;
