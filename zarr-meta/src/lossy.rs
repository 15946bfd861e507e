//! The filters that may not give back the values that they were given.

use crate::{CodecSpec, Encoding};

const LOSSY: [&str; 6] =
    ["astype", "bitround", "cast_value", "fixedscaleoffset", "quantize", "scale_offset"];

impl CodecSpec {
    /// Its name in either format, without the prefix `numcodecs.`.
    pub fn short_name(&self) -> &str {
        self.name.trim_start_matches("numcodecs.")
    }

    /// Whether it rounds or casts numbers.
    pub fn is_lossy(&self) -> bool {
        LOSSY.contains(&self.short_name())
    }

    /// Whether the codec [is lossy](Self::is_lossy) for at least some values. That adds `delta`, which
    /// rounds floats, and `categorize`, which has only its own labels.
    pub fn may_change_values(&self) -> bool {
        self.is_lossy() || ["categorize", "delta"].contains(&self.short_name())
    }
}

impl Encoding {
    /// All codecs that may be filters, also those within shards.
    pub fn all_filters(&self) -> Vec<CodecSpec> {
        match self {
            Self::V2 { filters, .. } => filters.clone(),
            Self::V3 { codecs } => codecs.iter().flat_map(with_inner).collect(),
        }
    }
}

/// A codec, and those within it if it is a shard.
fn with_inner(codec: &CodecSpec) -> Vec<CodecSpec> {
    let inner = codec.codec_list("codecs");
    std::iter::once(codec.clone()).chain(inner.iter().flat_map(with_inner)).collect()
}
