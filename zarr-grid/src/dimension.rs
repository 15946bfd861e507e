use std::fmt::Debug;

use crate::{DimensionSpec, Edges, Error, Result, Run};

/// The most runs that are listed for a dimension. More would pass the limit on metadata size.
const MAX_RUNS: usize = 1 << 24;

/// Where chunks begin along one axis. It does not know the array's length.
///
/// Chunks start at 0, are never empty and leave no gaps. [`check_laws`](crate::check_laws) tests
/// an implementation for this, and for agreement of any provided methods that it overrides.
///
/// ```
/// use zarr_grid::{DimensionGrid, check_laws};
///
/// /// Chunks of 1, 3, 5, 7, ...
/// #[derive(Debug)]
/// struct Squares;
///
/// impl DimensionGrid for Squares {
///     fn chunk_start(&self, chunk: u64) -> u64 {
///         chunk.saturating_mul(chunk)
///     }
///     fn chunk_at(&self, index: u64) -> u64 {
///         index.isqrt()
///     }
/// }
///
/// check_laws(&Squares, 1_000_000)?;
/// # Ok::<(), zarr_grid::Error>(())
/// ```
pub trait DimensionGrid: Debug + Send + Sync {
    /// The first index in `chunk`. One past the last chunk it is [`end`](Self::end).
    /// A start beyond `u64` saturates.
    fn chunk_start(&self, chunk: u64) -> u64;

    /// The chunk that holds `index`, which is below [`end`](Self::end).
    fn chunk_at(&self, index: u64) -> u64;

    /// One past the last index, if the chunks do not go on for ever.
    fn end(&self) -> Option<u64> {
        None
    }

    /// The edge length of `chunk`.
    fn chunk_size(&self, chunk: u64) -> u64 {
        self.chunk_start(chunk.saturating_add(1)).saturating_sub(self.chunk_start(chunk))
    }

    /// How many chunks it takes to hold `extent` indices.
    fn chunk_count(&self, extent: u64) -> u64 {
        let Some(last) = extent.checked_sub(1) else { return 0 };
        self.chunk_at(last).saturating_add(1)
    }

    /// Replaces each index with the chunk that holds it.
    fn chunks_at(&self, indices: &mut [u64]) {
        for index in indices {
            *index = self.chunk_at(*index);
        }
    }

    /// The size of `chunk`, and how many chunks from it on are known to have that size too.
    /// A count of `u64::MAX` means all of them, for ever. Overriding this makes long runs cheap.
    fn run_at(&self, chunk: u64) -> Run {
        Run { size: self.chunk_size(chunk), count: 1 }
    }

    /// What an array stores to remember this dimension, and a [`Registry`](crate::Registry) makes
    /// it from again. With `None`, only the edges are stored.
    fn spec(&self) -> Option<DimensionSpec> {
        None
    }
}

/// The standard edges under which `dimension` is stored for an axis of length `extent`.
///
/// A dimension that ends is listed whole. An endless one is listed up to the chunk that holds the
/// last index, or becomes a single number if all its chunks are equal.
pub fn stored_edges(dimension: &dyn DimensionGrid, extent: u64) -> Result<Edges> {
    let reach = dimension.end().unwrap_or(extent.max(1));
    if reach < extent {
        return Err(Error::Edges(format!(
            "they add up to {reach}, short of the length {extent}, and the dimension ends there"
        )));
    }
    if let Run { size, count: u64::MAX } = dimension.run_at(0) {
        return Ok(Edges::Fixed(size));
    }
    let count = dimension.chunk_count(reach);
    let mut runs = Vec::new();
    let mut chunk = 0;
    while chunk < count {
        if runs.len() == MAX_RUNS {
            return Err(Error::Edges(format!(
                "a length of {extent} needs over {MAX_RUNS} runs of them, as `run_at` counts runs"
            )));
        }
        let mut run = dimension.run_at(chunk);
        run.count = run.count.clamp(1, count - chunk);
        chunk += run.count;
        runs.push(run);
    }
    Ok(Edges::Runs(Run::merge(runs)))
}

/// Fails unless `edges` are the first edges of `dimension`, so that it can continue them.
///
/// ```
/// use zarr_grid::{Edges, Run, VaryingDimension, check_edges};
///
/// let months = VaryingDimension::new([31, 28, 31])?;
/// assert!(check_edges(&months, &Edges::Runs(vec![Run { size: 31, count: 1 }])).is_ok());
/// assert!(check_edges(&months, &Edges::Runs(vec![Run { size: 31, count: 2 }])).is_err());
/// # Ok::<(), zarr_grid::Error>(())
/// ```
pub fn check_edges(dimension: &dyn DimensionGrid, edges: &Edges) -> Result<()> {
    let runs = match edges {
        Edges::Fixed(size) => return check_regular(dimension, *size),
        Edges::Runs(runs) => runs,
    };
    let count = dimension.end().map_or(u64::MAX, |end| dimension.chunk_count(end));
    let mut chunk: u64 = 0;
    for run in runs {
        let end = chunk.saturating_add(run.count);
        while chunk < end {
            if chunk >= count {
                return Err(Error::Mismatch(format!("it has no chunk {chunk}")));
            }
            let expected = dimension.run_at(chunk);
            if expected.size != run.size {
                return Err(Error::Mismatch(format!(
                    "chunk {chunk} is {} long and should be {}",
                    run.size, expected.size
                )));
            }
            chunk = chunk.saturating_add(expected.count.max(1)).min(end);
        }
    }
    Ok(())
}

fn check_regular(dimension: &dyn DimensionGrid, size: u64) -> Result<()> {
    if dimension.run_at(0) != (Run { size, count: u64::MAX }) {
        return Err(Error::Mismatch(format!("they are {size} long without end, and its are not")));
    }
    Ok(())
}
