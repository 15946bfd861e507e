//! The one rule for what an array's chunks and shards are.

use zarr_meta::{ArrayMetadata, CodecSpec, Edges, Encoding, Json};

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
    for shape in inner_shapes(metadata) {
        levels.push(shape.into_iter().map(Edges::Fixed).collect());
    }
    levels
}

/// The shape of what each level of shards holds, outermost first, on the array's axes.
pub(crate) fn inner_shapes(metadata: &ArrayMetadata) -> Vec<Vec<u64>> {
    let Encoding::V3 { codecs } = &metadata.encoding else { return Vec::new() };
    let mut codecs = codecs.clone();
    // The array's axes, in the order in which the next codec sees them.
    let mut axes = Vec::from_iter(0..metadata.shape.len());
    let mut shapes = Vec::new();
    while let Some(shard) = find_shard(&codecs, &mut axes) {
        let mut shape = vec![1; axes.len()];
        for (&axis, length) in axes.iter().zip(shard.chunk_shape) {
            shape[axis] = length;
        }
        shapes.push(shape);
        codecs = shard.codecs;
    }
    shapes
}

/// The shard among `codecs`, with `axes` permuted by the transposes before it.
fn find_shard(codecs: &[CodecSpec], axes: &mut Vec<usize>) -> Option<Shard> {
    for codec in codecs {
        if let Some(shard) = Shard::of(codec) {
            return (shard.chunk_shape.len() == axes.len()).then_some(shard);
        }
        if codec.name == "reshape" {
            return None;
        }
        if codec.name == "transpose" {
            let order: Vec<usize> = numbers(codec, "order")?;
            *axes = order.iter().map(|&at| axes.get(at).copied()).collect::<Option<_>>()?;
        }
    }
    None
}

/// What a sharding codec holds.
pub(crate) struct Shard {
    pub chunk_shape: Vec<u64>,
    pub codecs: Vec<CodecSpec>,
}

impl Shard {
    pub fn of(codec: &CodecSpec) -> Option<Self> {
        if codec.name != "sharding_indexed" {
            return None;
        }
        let chunk_shape = numbers(codec, "chunk_shape")?;
        Some(Self { chunk_shape, codecs: codec_list(codec, "codecs") })
    }
}

pub(crate) fn codec_list(shard: &CodecSpec, key: &str) -> Vec<CodecSpec> {
    let items = shard.get(key).and_then(Json::as_array).unwrap_or_default();
    items.iter().filter_map(|item| CodecSpec::from_v3(item.clone()).ok()).collect()
}

fn numbers<T: TryFrom<i128>>(codec: &CodecSpec, key: &str) -> Option<Vec<T>> {
    codec.get(key)?.as_array()?.iter().map(Json::to_int).collect()
}
