//! Finds the frame at which a stream begins unless it is told: the first that nothing has filled.

use std::ops::ControlFlow;
use std::pin::pin;

use futures_util::StreamExt;
use zarr_grid::Coordinates;
use zarr_index::Selection;

use super::order::FrameOrder;
use super::record::Unfilled;
use crate::document::STREAM_RECORD;
use crate::driver::{self, Io};
use crate::remove::is_chunk_key;
use crate::state::State;
use crate::{Array, Error, Result};

/// The memory for the values that are compared with the fill value.
const MEMORY: u64 = 32 << 20;

/// The first frame that is not filled, and the first that no earlier stream can have written.
/// With `is_exact`, the last stream must have ended between two frames of this one.
pub(super) fn unfilled_frames(
    array: &Array,
    order: &FrameOrder,
    is_exact: bool,
) -> Result<(u64, u64)> {
    let end = order.frames_in(array.grid());
    let Some(record) = Unfilled::of(array.metadata()).filter(|it| it.axis == order.axis()) else {
        let is_filled = end == 0
            || array.attributes().contains_key(STREAM_RECORD)
            || driver::run(array.location(), async |io| has_objects(io, &array.state).await)?;
        return Ok(if is_filled { (end, end) } else { (0, 0) });
    };
    // The last stream's frames may have had other axes.
    let theirs = u128::from(record.frames_per_step);
    let scaled = |frames: u64| u128::from(frames) * u128::from(order.per_step);
    let ours = |frames: u64| scaled(frames).div_ceil(theirs).min(end.into()) as u64;
    let reach = ours(record.reach.max(record.position));
    if has_values_from(array, order, reach)? {
        return Ok((end, end));
    }
    if is_exact && !scaled(record.position).is_multiple_of(theirs) {
        return Err(Error::Invalid(format!(
            "the last stream into {:?} had {theirs} frames in a step and stopped at frame {}, which \
             is within a frame of this one; give the same `frame_ndim` as then, or give `start`",
            array.location().to_string(),
            record.position
        )));
    }
    Ok((ours(record.position), reach))
}

/// Whether an object is stored within the shape, or may be.
pub(super) async fn has_objects(io: Io<'_>, state: &State) -> Result<bool> {
    Ok(visit_objects(io, state, |_| ControlFlow::Break(())).await?.is_break())
}

/// It also breaks off if there may be objects that it cannot see.
async fn visit_objects(
    io: Io<'_>,
    state: &State,
    mut visit: impl FnMut(Coordinates) -> ControlFlow<()>,
) -> Result<ControlFlow<()>> {
    let State { location, metadata, grid, .. } = state;
    let counts = grid.chunk_counts();
    let mut look_at = |(key, _): (String, u64)| {
        let name = key[location.path().len()..].trim_start_matches('/');
        match metadata.key_encoding.coordinates(name, counts.len()) {
            Some(chunk) if chunk.iter().zip(&counts).all(|(at, count)| at < count) => {
                visit(chunk.into())
            }
            // A walk does not follow a link to a folder of chunks.
            None if is_chunk_key(name) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    };
    let mut pages = pin!(io.pages(location, location.path()));
    while let Some(page) = pages.next().await {
        let is_unlistable = matches!(page, Err(Error::Store(zarr_store::Error::Unlistable)));
        if is_unlistable || page?.into_iter().try_for_each(&mut look_at).is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}

/// Whether a frame from `first` on holds anything but the fill value, or may.
fn has_values_from(array: &Array, order: &FrameOrder, first: u64) -> Result<bool> {
    let mut parts = Vec::new();
    let add_parts = |chunk: Coordinates| {
        parts.extend(order.cells_from(first, array.grid().bounds_of(&chunk)));
        ControlFlow::Continue(())
    };
    let list = async |io: Io| visit_objects(io, &array.state, add_parts).await;
    if driver::run(array.location(), list)?.is_break() {
        return Ok(true);
    }
    let fill = array.metadata().fill_element();
    for part in parts {
        for values in array.read_slabs(&Selection::axes(part), MEMORY)? {
            if values?.elements().any(|element| *element != fill[..]) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
