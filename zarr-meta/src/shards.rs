//! The shards within a list of codecs.

use crate::{ArrayMetadata, CodecSpec, Encoding, Json};

impl ArrayMetadata {
    /// The shape of what each level of shards holds, outermost first, on the array's axes.
    pub fn inner_shapes(&self) -> Vec<Vec<u64>> {
        let Encoding::V3 { codecs } = &self.encoding else { return Vec::new() };
        let mut codecs = codecs.clone();
        // The array's axes, in the order in which the next codec sees them.
        let mut axes = Vec::from_iter(0..self.shape.len());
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
}

impl CodecSpec {
    /// The codecs in a setting, such as a shard's `codecs` or `index_codecs`.
    pub fn codec_list(&self, key: &str) -> Vec<Self> {
        let items = self.get(key).and_then(Json::as_array).unwrap_or_default();
        items.iter().filter_map(|item| Self::from_v3(item.clone()).ok()).collect()
    }
}

/// The chunk shape of each level of shards that has no other codec around it, outermost first, and
/// the codecs within them. These are the levels that a builder can make again.
pub fn peel(codecs: &[CodecSpec]) -> (Vec<Vec<u64>>, Vec<CodecSpec>) {
    let mut levels = Vec::new();
    let mut codecs = codecs.to_vec();
    while let [only] = &codecs[..]
        && let Some(shard) = Shard::of(only)
    {
        levels.push(shard.chunk_shape);
        codecs = shard.codecs;
    }
    (levels, codecs)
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
struct Shard {
    chunk_shape: Vec<u64>,
    codecs: Vec<CodecSpec>,
}

impl Shard {
    fn of(codec: &CodecSpec) -> Option<Self> {
        if codec.name != "sharding_indexed" {
            return None;
        }
        let chunk_shape = numbers(codec, "chunk_shape")?;
        Some(Self { chunk_shape, codecs: codec.codec_list("codecs") })
    }
}

fn numbers<T: TryFrom<i128>>(codec: &CodecSpec, key: &str) -> Option<Vec<T>> {
    codec.get(key)?.as_array()?.iter().map(Json::to_int).collect()
}
