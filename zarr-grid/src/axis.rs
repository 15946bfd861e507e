use std::sync::Arc;

use crate::DimensionGrid;

/// How one axis of a new array is cut. It converts from a length and from any dimension.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Axis {
    /// Into pieces of one length.
    Fixed(u64),
    /// Where the dimension says.
    Varying(Arc<dyn DimensionGrid>),
}

impl From<u64> for Axis {
    fn from(length: u64) -> Self {
        Self::Fixed(length)
    }
}

impl<D: DimensionGrid + 'static> From<D> for Axis {
    fn from(dimension: D) -> Self {
        Self::Varying(Arc::new(dimension))
    }
}
