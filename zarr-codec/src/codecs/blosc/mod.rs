//! Blosc 1. The frames are read here, and written here for LZ4, Snappy and Zstandard, since a
//! portable build of c-blosc has no AVX2 and keeps no memory or context between calls.

mod decode;
mod encode;
mod ffi;
mod header;
#[cfg(test)]
mod tests;

use std::ffi::{CStr, c_int};
use std::ops::Range;
use std::sync::Arc;

use zarr_meta::{Json, ZarrFormat};

use self::header::{HEADER, MAX_LEN};
use super::{Built, Outcome};
use crate::{ChunkType, Codec, Excerpt, Fault, Settings, Sink};

/// Half the smallest block that c-blosc chooses when it compresses a large chunk.
const SMALL_BLOCK: usize = 8 << 10;
const COMPRESSORS: [&CStr; 6] = [c"blosclz", c"lz4", c"lz4hc", c"snappy", c"zlib", c"zstd"];
/// By their numbers: v3's name, and GDAL's.
const SHUFFLES: [[&str; 2]; 3] =
    [["noshuffle", "none"], ["shuffle", "byte"], ["bitshuffle", "bit"]];

/// A chunk's header repeats all of this, so decoding needs none of it.
#[derive(Debug, Default)]
struct Blosc {
    compressor: &'static CStr,
    level: c_int,
    shuffle: c_int,
    type_size: usize,
    block_size: usize,
}

pub(super) fn blosc_v3(settings: &mut Settings, chunk: &ChunkType) -> Built {
    Ok(Arc::new(settings.all_for_encoder(|settings| v3_encoder(settings, chunk))?))
}

pub(super) fn blosc(settings: &mut Settings, chunk: &ChunkType) -> Built {
    Ok(Arc::new(settings.all_for_encoder(|settings| numcodecs_encoder(settings, chunk))?))
}

fn v3_encoder(settings: &mut Settings, chunk: &ChunkType) -> Result<Blosc, Fault> {
    let element_size = chunk.data_type.size().unwrap_or(1);
    let type_size = type_size(settings, element_size, chunk)?;
    let compressor = compressor(settings, "zstd")?;
    let level = settings.within("clevel", 5, 0..=9)?;
    let shuffle = shuffle(settings, -1, element_size)?;
    settings.store("shuffle", Some(SHUFFLES[shuffle as usize][0].into()));
    let block_size = settings.within("blocksize", 0, 0..=i32::MAX)? as usize;
    Ok(Blosc { compressor, level, shuffle, type_size, block_size })
}

fn numcodecs_encoder(settings: &mut Settings, chunk: &ChunkType) -> Result<Blosc, Fault> {
    // In v3, numcodecs is handed plain bytes.
    let seen_size =
        chunk.data_type.size().filter(|_| chunk.zarr_format == ZarrFormat::V2).unwrap_or(1);
    let compressor = compressor(settings, "lz4")?;
    let level = settings.within("clevel", 5, 0..=9)?;
    let type_size = type_size(settings, seen_size, chunk)?;
    settings.store("typesize", None);
    let shuffle = shuffle(settings, 1, type_size)?;
    let block_size = settings.within("blocksize", 0, 0..=i32::MAX)? as usize;
    // The Java writers record how many threads they used.
    settings.store("nthreads", None);
    settings.store("numThreads", None);
    Ok(Blosc { compressor, level, shuffle, type_size, block_size })
}

/// Writers that do not shuffle may leave it at 0.
fn type_size(settings: &mut Settings, default: usize, chunk: &ChunkType) -> Result<usize, Fault> {
    if chunk.lenient && settings.json("typesize") == Some(Json::Int(0)) {
        settings.replace("typesize", default.into());
    }
    Ok(settings.within("typesize", default as i32, 1..=i32::MAX)? as usize)
}

fn compressor(settings: &mut Settings, default: &str) -> Result<&'static CStr, Fault> {
    let name = settings.or::<String>("cname", default)?.to_ascii_lowercase();
    let known = COMPRESSORS.into_iter().find(|known| known.to_bytes() == name.as_bytes());
    let known = known.ok_or_else(|| format!("cname {name:?} is not one of {COMPRESSORS:?}"))?;
    settings.replace("cname", name.into());
    Ok(known)
}

/// Takes names and numcodecs's numbers alike. -1 chooses by the element size.
fn shuffle(settings: &mut Settings, default: c_int, element_size: usize) -> Result<c_int, Fault> {
    let name =
        settings.json("shuffle").as_ref().and_then(Json::as_str).map(str::to_ascii_lowercase);
    let named = name.and_then(|name| SHUFFLES.iter().position(|names| names.contains(&&*name)));
    let number = match named {
        Some(number) => number as c_int,
        None => settings.within("shuffle", default, -1..=2).map_err(|_| {
            format!("shuffle is not one of {:?}, or from -1 to 2", SHUFFLES.map(|names| names[0]))
        })?,
    };
    settings.replace("shuffle", number.into());
    Ok(if number >= 0 { number } else { 1 + c_int::from(element_size == 1) })
}

impl Codec for Blosc {
    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        if input.len() > MAX_LEN {
            return Err("Blosc takes at most 2 GiB".into());
        }
        // More room than this changes when Blosc gives up on compressing, and so the bytes.
        output.fill_up_to(input.len() + HEADER, |space| self.compress(input, space)).map(drop)
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        decode::all(input, output)
    }

    fn decode_ranges(
        &self,
        input: Excerpt,
        wanted: &[Range<usize>],
        output: &mut [u8],
    ) -> Result<bool, Fault> {
        decode::ranges(input, wanted, output)
    }

    fn head_len(&self, len: usize) -> Option<usize> {
        // The settings only hint at what the writer did, so there is room for more blocks.
        let block_size = self.block_size_for(len);
        let is_divisible = block_size < len || self.level == 0;
        is_divisible.then(|| HEADER + 4 * len.div_ceil(block_size.min(SMALL_BLOCK)))
    }

    fn encoded_range(&self, head: &[u8], wanted: &[Range<usize>]) -> Option<Range<usize>> {
        decode::encoded_range(head, wanted)
    }
}
