//! The edges that an axis gains when it grows.

use std::sync::Arc;

use zarr_grid::{DimensionGrid, Edges, Run, stored_edges};
use zarr_meta::{ArrayMetadata, Encoding};

use crate::{Array, Error, Result};

/// What an axis with no attached dimension does past its last edge.
#[derive(Clone, Copy)]
pub(super) enum Beyond {
    /// Gains one edge for all of the difference, as in zarr-python, in whole inner chunks.
    OneEdge,
    /// Repeats its last edge, for a stream whose final length is not known.
    RepeatLast,
}

impl Array {
    /// Makes `axis` grow by the pattern of `dimension`, such as calendar months. Only standard
    /// edges are stored, so this is repeated after each open. It fails unless the stored edges
    /// follow the pattern.
    pub fn attach(&mut self, axis: usize, dimension: impl DimensionGrid + 'static) -> Result<()> {
        self.check_axis(axis)?;
        check_pattern(&self.metadata().grid.axes[axis], &dimension, axis)?;
        self.attached.insert(axis, Arc::new(dimension));
        Ok(())
    }

    /// Declares more edges after the last one of a rectilinear axis. The shape stays, and later
    /// resizes and appends use them.
    pub fn add_edges(&mut self, axis: usize, edges: impl AsRef<[u64]>) -> Result<()> {
        self.location().check_writable()?;
        let _turn = self.location().store().lock(&self.state.resize_lock())?;
        self.state = self.state.modify(|metadata| match metadata.grid.axes.get_mut(axis) {
            Some(Edges::Runs(runs)) => {
                let added = edges.as_ref().iter().map(|&size| Run { size, count: 1 });
                *runs = Run::merge(runs.iter().copied().chain(added));
                Ok(())
            }
            _ => Err(Error::Invalid(format!("axis {axis} has no list of edges to add to"))),
        })?;
        Ok(())
    }

    pub(super) fn check_axis(&self, axis: usize) -> Result<()> {
        let rank = self.shape().len();
        if axis < rank {
            Ok(())
        } else {
            Err(Error::Invalid(format!("there is no axis {axis} in an array of {rank} axes")))
        }
    }

    /// The length along `axis` that a shard's must be a multiple of, or 1 if there are no shards.
    fn inner_length(&self, axis: usize) -> u64 {
        if let Some(inner) = self.state.layout.inner_shape() {
            return inner.get(axis).copied().unwrap_or(1);
        }
        // The layout sees no inner chunks behind a filter that changes values.
        let Encoding::V3 { codecs } = &self.metadata().encoding else { return 1 };
        let shard = codecs.iter().find(|codec| codec.name == "sharding_indexed");
        let shape = shard.and_then(|shard| shard.get("chunk_shape")?.as_array());
        shape.and_then(|shape| shape.get(axis)?.to_int()).unwrap_or(1)
    }

    /// `metadata` with a new shape, and edges that reach it.
    pub(super) fn reshaped(
        &self,
        metadata: &ArrayMetadata,
        shape: &[u64],
        beyond: Beyond,
    ) -> Result<ArrayMetadata> {
        if shape.len() != metadata.shape.len() {
            return Err(Error::Invalid(format!(
                "an array of shape {:?} cannot take the shape {shape:?}",
                metadata.shape
            )));
        }
        let mut reshaped = metadata.clone();
        reshaped.shape = shape.to_vec();
        for (axis, (edges, &length)) in reshaped.grid.axes.iter_mut().zip(shape).enumerate() {
            let Edges::Runs(runs) = edges else { continue };
            let missing = length.saturating_sub(Run::total(runs).unwrap_or(u64::MAX));
            let added = match (self.attached.get(&axis), beyond, runs.last()) {
                _ if missing == 0 => continue,
                (Some(dimension), ..) => {
                    check_pattern(edges, &**dimension, axis)?;
                    *edges = stored_edges(&**dimension, length)?;
                    continue;
                }
                (None, Beyond::RepeatLast, Some(&Run { size, .. })) => {
                    Run { size, count: missing.div_ceil(size) }
                }
                _ => {
                    let whole_chunks = missing.checked_next_multiple_of(self.inner_length(axis));
                    Run { size: whole_chunks.unwrap_or(missing), count: 1 }
                }
            };
            *runs = Run::merge(runs.iter().copied().chain([added]));
        }
        Ok(reshaped)
    }
}

fn check_pattern(stored: &Edges, dimension: &dyn DimensionGrid, axis: usize) -> Result<()> {
    let runs = match stored {
        Edges::Fixed(size) => &[Run { size: *size, count: u64::MAX }],
        Edges::Runs(runs) => &runs[..],
    };
    let (mut chunk, count) =
        (0u64, dimension.end().map_or(u64::MAX, |end| dimension.chunk_count(end)));
    for run in runs {
        let end = chunk.saturating_add(run.count);
        while chunk < end {
            let theirs =
                if chunk < count { dimension.run_at(chunk) } else { Run { size: 0, count: 0 } };
            if theirs.size != run.size || (run.count == u64::MAX && theirs.count != u64::MAX) {
                return Err(Error::Invalid(format!(
                    "the edges of axis {axis} do not follow the dimension: from chunk {chunk} on, they are {} long and its are {}",
                    run.size,
                    if theirs.size == run.size {
                        "not all so".to_owned()
                    } else {
                        theirs.size.to_string()
                    }
                )));
            }
            chunk = chunk.saturating_add(theirs.count.max(1)).min(end);
        }
    }
    Ok(())
}
