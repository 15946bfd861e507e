//! The built-in codecs, by name.

mod base64;
mod bit_packing;
mod bitround;
#[cfg(feature = "blosc")]
mod blosc;
#[cfg(feature = "bz2")]
mod bz2;
mod cast_value;
mod categorize;
mod checksum;
#[cfg(feature = "gzip")]
mod deflate;
mod endian;
mod filters;
#[cfg(feature = "lz4")]
mod lz4;
#[cfg(feature = "lzma")]
mod lzma;
mod numeric;
mod packbits;
#[cfg(feature = "pcodec")]
mod pcodec;
mod reshape;
mod scale_offset;
mod shuffle;
#[cfg(any(feature = "bz2", feature = "gzip", feature = "lzma"))]
mod streams;
mod tiff;
mod transpose;
mod vectors;
mod vlen;
#[cfg(feature = "zstd")]
pub(crate) mod zstd;

use std::sync::Arc;

pub(crate) use endian::Endian;
pub(crate) use tiff::{Pixels, move_float_predictor};
pub(crate) use transpose::Transpose;

use crate::{ChunkType, Codec, Fault, Settings};

type Built = Result<Arc<dyn Codec>, Fault>;
type Outcome = Result<(), Fault>;

pub(crate) enum BuiltIn {
    Factory(fn(&mut Settings, &ChunkType) -> Built),
    #[allow(dead_code, reason = "unused when all features are on")]
    NeedsFeature(&'static str),
}

use BuiltIn::Factory;

macro_rules! behind {
    ($feature:literal, $factory:path) => {{
        #[cfg(feature = $feature)]
        let built_in = Factory($factory);
        #[cfg(not(feature = $feature))]
        let built_in = BuiltIn::NeedsFeature($feature);
        built_in
    }};
}

pub(crate) fn v3(name: &str) -> Option<BuiltIn> {
    Some(match name {
        "bytes" => Factory(endian::bytes),
        "transpose" => Factory(transpose::transpose),
        "reshape" => Factory(reshape::reshape),
        "packbits" => Factory(bit_packing::packbits),
        "crc32c" => Factory(checksum::crc32c_v3),
        "scale_offset" => Factory(scale_offset::scale_offset),
        "cast_value" => Factory(cast_value::cast_value),
        "bitround" => Factory(bitround::bitround),
        "zstd" => behind!("zstd", zstd::zstd),
        "gzip" => behind!("gzip", deflate::gzip_v3),
        "blosc" => behind!("blosc", blosc::blosc_v3),
        "imagecodecs_lzw" => behind!("lzw", tiff::lzw),
        "imagecodecs_zstd" => behind!("zstd", tiff::zstd),
        "imagecodecs_floatpred" => Factory(tiff::float_predictor),
        "HorizontalDeltaCodec" | "virtual_tiff.HorizontalDeltaCodec" => {
            Factory(tiff::horizontal_predictor)
        }
        "ChunkyCodec" | "virtual_tiff.ChunkyCodec" => Factory(tiff::chunky),
        _ => return variable_length(name),
    })
}

pub(crate) fn variable_length(name: &str) -> Option<BuiltIn> {
    match name {
        "vlen-utf8" => Some(Factory(vlen::utf8)),
        "vlen-bytes" => Some(Factory(vlen::bytes)),
        _ => None,
    }
}

/// By v2 id. In v3 these have the prefix `numcodecs.`.
pub(crate) fn numcodec(id: &str) -> Option<BuiltIn> {
    Some(match id {
        "blosc" => behind!("blosc", blosc::blosc),
        "bz2" => behind!("bz2", bz2::bz2),
        "gzip" => behind!("gzip", deflate::gzip),
        "zlib" => behind!("gzip", deflate::zlib),
        "lz4" => behind!("lz4", lz4::lz4),
        "lzma" => behind!("lzma", lzma::lzma),
        "pcodec" => behind!("pcodec", pcodec::pcodec),
        "zstd" => behind!("zstd", zstd::zstd),
        "adler32" => Factory(checksum::adler32),
        "crc32" => Factory(checksum::crc32),
        "crc32c" => Factory(checksum::crc32c),
        "fletcher32" => Factory(checksum::fletcher32),
        "jenkins_lookup3" => Factory(checksum::jenkins_lookup3),
        "astype" => Factory(filters::astype),
        "bitround" => Factory(bitround::bitround),
        "base64" => Factory(base64::base64),
        "categorize" => Factory(categorize::categorize),
        "delta" => Factory(filters::delta),
        "fixedscaleoffset" => Factory(filters::fixed_scale_offset),
        "quantize" => Factory(filters::quantize),
        "packbits" => Factory(packbits::packbits),
        "shuffle" => Factory(shuffle::shuffle),
        _ => return None,
    })
}

/// The chain has checked that this fits.
fn element_count(shape: &[u64]) -> usize {
    shape.iter().product::<u64>() as usize
}
