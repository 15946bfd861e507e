//! The cells and objects that frames go to.

use std::ops::Range;

pub(super) use zarr_grid::frames::{Block, FrameOrder, extents, origin};
use zarr_index::{Resolved, Selection, Split};

use crate::Result;
use crate::state::State;

/// The objects that the frame at `indices` goes to.
pub(super) fn objects_at(order: &FrameOrder, state: &State, indices: &[u64]) -> Result<Split> {
    let frame = select(order, state, indices.iter().map(|&index| index..index + 1))?;
    Ok(frame.into_part().split(state.grid.dimensions())?)
}

/// The cells of a box of frames.
pub(super) fn select(
    order: &FrameOrder,
    state: &State,
    block: impl IntoIterator<Item = Range<u64>>,
) -> Result<Resolved> {
    let mut ranges = Vec::from_iter(state.grid.shape().iter().map(|&length| 0..length));
    ranges.splice(order.leading.clone(), block);
    Ok(Selection::axes(ranges).resolve(&state.grid)?)
}
