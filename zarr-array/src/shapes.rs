//! The one rule for what an array's chunks and shards are.

use zarr_meta::{ArrayMetadata, Edges};

use crate::Array;

impl Array {
    /// The edges of the chunks, which are the pieces that are encoded one by one. In a sharded
    /// array they are those within the innermost shards.
    ///
    /// ```
    /// use zarr_array::grid::Edges::Fixed;
    /// # use zarr_array::{Array, DataType, store::MemoryStore};
    ///
    /// let builder = Array::builder([64, 64], DataType::UInt8).chunks([4, 8]).shards([32, 64]);
    /// let array = builder.compressors([]).create(&MemoryStore::default())?;
    /// assert_eq!(array.chunk_shape(), [Fixed(4), Fixed(8)]);
    /// assert_eq!(array.shard_shapes(), [[Fixed(32), Fixed(64)]]);
    /// # Ok::<(), zarr_array::Error>(())
    /// ```
    pub fn chunk_shape(&self) -> Vec<Edges> {
        levels(self.metadata()).pop().unwrap_or_default()
    }

    /// The edges of the shards at each level of nesting, from the stored objects inwards. It is
    /// empty if the array is not sharded.
    ///
    /// A shard counts whatever codecs are before or after it, and shapes are on the array's own
    /// axes even behind a `transpose`. Only one behind a `reshape` counts as a chunk, because its
    /// inner chunks are not boxes in the array.
    pub fn shard_shapes(&self) -> Vec<Vec<Edges>> {
        let mut levels = levels(self.metadata());
        levels.pop();
        levels
    }
}

fn levels(metadata: &ArrayMetadata) -> Vec<Vec<Edges>> {
    let mut levels = vec![metadata.grid.axes.clone()];
    for shape in metadata.inner_shapes() {
        levels.push(shape.into_iter().map(Edges::Fixed).collect());
    }
    levels
}
