//! Applies a function to every block of an array, in parallel.
#![allow(unsafe_code)]

use zarr_grid::{ChunkGrid, ChunkSpec, Edges};
use zarr_index::Selection;
use zarr_shard::Output;

use crate::destination::Destination;
use crate::{Array, Error, Monitor, Parallel, Readable, Result};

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
    /// each, [side by side](Parallel). The values are the block's `visible` part. The results are in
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
        let bytes = |shape: &[u64]| self.state.layout.decoded_size(shape);
        let progress = Monitor::current().unwrap_or_default();
        progress.expect(bytes(self.shape()));
        let blocks = grid.chunks().map(|block| (grid.chunk(&block.coordinates), block.bounds));
        let apply = |(block, bounds): (ChunkSpec, _)| {
            let result = function(&block, self.read_uncached(&Selection::axes(bounds))?);
            result.inspect(|_| progress.advance(bytes(&block.visible)))
        };
        let tasks = Parallel::on(&[self.location()]);
        progress.uncounted(|| tasks.map(blocks, |(block, _)| bytes(&block.visible), apply))
    }

    fn read_uncached<R: Readable>(&self, selection: &Selection) -> Result<R> {
        let (part, mut values) = self.prepare::<R>(selection)?;
        let output = Output::new([values.cells_mut()]);
        // SAFETY: the places are in C order.
        self.read_part(&part, unsafe { Destination::new(&output, true) }.uncached())?;
        Ok(R::from_values(values)?)
    }
}
