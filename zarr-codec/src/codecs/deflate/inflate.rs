//! Decoding. libdeflate tries each stream first. What it refuses goes to zlib, which is slower, but
//! says what is wrong and needs no space beyond the result.

use std::cell::Cell;

use flate2::bufread::{GzDecoder, ZlibDecoder};

use super::libdeflate::{Decompressor, Inflated, Wrapper};
use crate::codecs::{Outcome, streams};
use crate::{Fault, Sink};

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
/// The flag of a gzip header that ends in a checksum.
const GZIP_HEADER_CRC: u8 = 2;
/// Deflate spends at least two bits on a run of 258 bytes.
const MAX_RATIO: usize = 1032;
/// Space that is never written costs little, and a guess that is too low costs another try.
const GENEROUS_RATIO: usize = 8;

thread_local! {
    static SPARE: Cell<Option<Decompressor>> = const { Cell::new(None) };
}

pub(super) fn decode(mut input: &[u8], output: &mut Sink) -> Outcome {
    // The header tells the two apart. Early numcodecs wrote zlib streams under the name gzip.
    if !input.starts_with(GZIP_MAGIC) {
        if try_libdeflate(Wrapper::Zlib, &mut input, output)? {
            return Ok(());
        }
        return output.read_from(ZlibDecoder::new(input));
    }
    let rest = streams::decode_all(input, GZIP_MAGIC, |rest| decode_member(rest, output))?;
    if rest.is_empty() { Ok(()) } else { Err("other bytes follow the gzip stream".into()) }
}

fn decode_member(input: &mut &[u8], output: &mut Sink) -> Outcome {
    // libdeflate would not check it.
    let has_header_crc = input.get(3).is_some_and(|flags| flags & GZIP_HEADER_CRC != 0);
    if !has_header_crc && try_libdeflate(Wrapper::Gzip, input, output)? {
        return Ok(());
    }
    output.read_from(GzDecoder::new(input))
}

/// Moves one stream from `input` to `output`, or returns `false` and leaves both as they were.
fn try_libdeflate(wrapper: Wrapper, input: &mut &[u8], output: &mut Sink) -> Result<bool, Fault> {
    let start = output.written();
    let mut space = match output.expected() {
        Some(len) => len - start,
        None => guess_len(wrapper, input),
    };
    loop {
        let mut inflated = Inflated::Invalid;
        let filled = output.fill_up_to(space, |space| {
            let mut decompressor =
                SPARE.take().or_else(Decompressor::new).ok_or("out of memory")?;
            inflated = decompressor.inflate(wrapper, input, space);
            SPARE.set(Some(decompressor));
            Ok(if let Inflated::Whole { written, .. } = inflated { written } else { 0 })
        });
        match (filled, inflated) {
            (Ok(_), Inflated::Whole { read, .. }) => {
                *input = &input[read..];
                return Ok(true);
            }
            (Ok(_), Inflated::NeedsSpace) => space = space.max(input.len()).saturating_mul(4),
            (Ok(_), Inflated::Invalid) => return Ok(false),
            // The space is past the limit, though the stream may be within it.
            (Err(_), _) if output.written() == start => return Ok(false),
            (Err(no_memory), _) => return Err(no_memory),
        }
    }
}

fn guess_len(wrapper: Wrapper, input: &[u8]) -> usize {
    // A gzip member ends in its length, though these may be the bytes of another, or padding.
    let stated = input.last_chunk().map_or(0, |len| u32::from_le_bytes(*len) as usize);
    match wrapper {
        Wrapper::Gzip if (1..=input.len().saturating_mul(MAX_RATIO)).contains(&stated) => stated,
        _ => input.len().saturating_mul(GENEROUS_RATIO),
    }
}
