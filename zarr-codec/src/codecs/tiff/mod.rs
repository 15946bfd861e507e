//! The codecs with which virtual-tiff describes the strips and tiles of a TIFF file.
//!
//! Those files are only ever read, so the compressors and predictors only decode.

mod chunky;
#[cfg(feature = "lzw")]
mod lzw;
mod predictors;

pub(super) use self::chunky::chunky;
#[cfg(feature = "lzw")]
pub(super) use self::lzw::lzw;
pub(crate) use self::predictors::{Pixels, move_float_predictor};
pub(super) use self::predictors::{float_predictor, horizontal_predictor};
use crate::{Fault, Settings};

const ONLY_DECODES: &str = "it is supported only for reading";

/// Makes a new array refuse the codec, and a stored one refuse writes.
fn only_decode(settings: &mut Settings) -> Result<(), Fault> {
    settings.for_encoder(|_| Err(ONLY_DECODES.into()))
}

/// The same for a compressor, whose settings then do not matter.
#[cfg(any(feature = "lzw", feature = "zstd"))]
fn only_decompress(settings: &mut Settings) -> Result<(), Fault> {
    settings.all_for_encoder(only_decode)
}

#[cfg(feature = "zstd")]
pub(super) fn zstd(settings: &mut Settings, _: &crate::ChunkType) -> super::Built {
    only_decompress(settings)?;
    Ok(std::sync::Arc::new(super::zstd::Zstd::default()))
}
