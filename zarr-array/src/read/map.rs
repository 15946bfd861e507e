//! Applies a function to every block of an array, in parallel.

use std::sync::{Mutex, PoisonError};

use zarr_grid::order::unravel;
use zarr_grid::{ChunkGrid, ChunkSpec, Edges};
use zarr_index::Selection;

use crate::driver::{self, Io, Tasks};
use crate::values::element_count;
use crate::{Array, Error, Readable, Result};

impl Array {
    /// Calls `function` with the bounds and the values of each [chunk](Self::chunk_shape), and
    /// returns its results in C order of the chunks. It runs and fails as
    /// [`map_blocks`](Self::map_blocks) does.
    ///
    /// ```
    /// # use zarr_array::{Array, DataType, Error, store::MemoryStore};
    /// let array = Array::builder([5], DataType::UInt8).chunks([2]).compressors([]).create(&MemoryStore::default())?;
    /// array.write(.., [1_u8, 2, 3, 4, 5])?;
    /// let sums = array.map_chunks(|_, values: Vec<u8>| Ok::<u8, Error>(values.iter().sum()))?;
    /// assert_eq!(sums, [3, 7, 5]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn map_chunks<R: Readable, T: Send, E: From<Error> + Send>(
        &self,
        function: impl Fn(&ChunkSpec, R) -> Result<T, E> + Sync,
    ) -> Result<Vec<T>, E> {
        self.map_over(&self.chunk_shape(), function)
    }

    /// Cuts the array into blocks of `shape`, and calls `function` with the bounds and the values of
    /// each, on the array's threads. The values are the block's `visible` part. The results are in
    /// C order of the blocks, and the first error stops the rest.
    ///
    /// As many blocks are held as fit in the [memory](crate::Options::memory). A chunk is decoded
    /// once for each block that it reaches into, so let blocks be whole chunks.
    ///
    /// It fails if `function` does, if `shape` has a 0 or another number of axes than the array, and
    /// as [`read`](Self::read) does.
    pub fn map_blocks<R: Readable, T: Send, E: From<Error> + Send>(
        &self,
        shape: impl AsRef<[u64]>,
        function: impl Fn(&ChunkSpec, R) -> Result<T, E> + Sync,
    ) -> Result<Vec<T>, E> {
        self.map_over(&Vec::from_iter(shape.as_ref().iter().copied().map(Edges::Fixed)), function)
    }

    fn map_over<R: Readable, T: Send, E: From<Error> + Send>(
        &self,
        edges: &[Edges],
        function: impl Fn(&ChunkSpec, R) -> Result<T, E> + Sync,
    ) -> Result<Vec<T>, E> {
        let grid = &ChunkGrid::from_edges(self.shape(), edges).map_err(Error::from)?;
        let counts = &grid.chunk_counts();
        let count = usize::try_from(element_count(counts)).unwrap_or(usize::MAX);
        let lengths = edges.iter().zip(self.shape());
        let largest = Vec::from_iter(
            lengths.map(|(edges, &length)| edges.sizes().max().unwrap_or(1).min(length)),
        );
        let block_bytes = self.state.layout.decoded_size(&largest);
        let all_bytes = self.state.layout.decoded_size(self.shape());

        let failure = Mutex::new(None);
        let apply = |block: &ChunkSpec, values| {
            function(block, R::from_values(values).map_err(Error::Values)?).map_err(|error| {
                failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
                Error::Cancelled
            })
        };
        let apply = &apply;
        let results = driver::run(self.location(), async |io| {
            io.expect(all_bytes);
            let tasks = Tasks::of_requests(count)
                .within(self.location().options().memory, block_bytes)
                .worth(all_bytes);
            io.map(tasks, |io: Io, nth| async move {
                let block = grid.chunk(&unravel(nth as u64, counts));
                let ranges = block.origin.iter().zip(&block.visible);
                let selection =
                    Selection::axes(ranges.map(|(&start, length)| start..start + length));
                let (_, mut values) = self.prepare::<R>(&selection)?;
                self.fill(io, &selection, &mut values, true).await?;
                io.compute(u64::MAX, |_| apply(&block, values)).await
            })
            .await
        });
        match failure.into_inner().unwrap_or_else(PoisonError::into_inner) {
            Some(error) => Err(error),
            None => Ok(results?),
        }
    }
}
