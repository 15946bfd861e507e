//! gzip and zlib.

mod inflate;
mod libdeflate;

use std::cell::RefCell;
use std::sync::Arc;

use flate2::{Compress, Compression, FlushCompress, Status};
use libdeflater::{CompressionLvl, Compressor};

use super::{Built, Outcome};
use crate::{ChunkType, Codec, Settings, Sink};

/// The output space that CPython hands to zlib in turn, in KiB. At level 0 it decides the lengths
/// of the blocks.
const WINDOWS: [usize; 13] = [
    32,
    64,
    256,
    1 << 10,
    4 << 10,
    8 << 10,
    16 << 10,
    16 << 10,
    32 << 10,
    32 << 10,
    32 << 10,
    32 << 10,
    64 << 10,
];

thread_local! {
    /// Setting one up costs more than compressing a small chunk.
    static LAST_ZLIB: RefCell<Option<(Deflate, Compress)>> = const { RefCell::new(None) };
    static LAST_LIBDEFLATE: RefCell<Option<(u32, Compressor)>> = const { RefCell::new(None) };
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Deflate {
    level: u32,
    gzip: bool,
    exact_bytes: bool,
}

pub(super) fn gzip_v3(settings: &mut Settings, chunk: &ChunkType) -> Built {
    let level = settings.all_for_encoder(|settings| settings.within("level", 5, 0..=9))?;
    Ok(Arc::new(Deflate { level: level as u32, gzip: true, exact_bytes: chunk.exact_bytes }))
}

pub(super) fn gzip(settings: &mut Settings, chunk: &ChunkType) -> Built {
    let level = settings.all_for_encoder(numcodecs_level)?;
    Ok(Arc::new(Deflate { level, gzip: true, exact_bytes: chunk.exact_bytes }))
}

pub(super) fn zlib(settings: &mut Settings, chunk: &ChunkType) -> Built {
    let level = settings.all_for_encoder(numcodecs_level)?;
    Ok(Arc::new(Deflate { level, gzip: false, exact_bytes: chunk.exact_bytes }))
}

/// -1 is zlib's way to ask for its default.
fn numcodecs_level(settings: &mut Settings) -> Result<u32, crate::Fault> {
    Ok(settings.within("level", 1, -1..=9)?.try_into().unwrap_or(6))
}

fn pump(
    state: &mut Compress,
    mut input: &[u8],
    flush: FlushCompress,
    output: &mut Sink,
) -> Outcome {
    for window in WINDOWS.into_iter().chain(std::iter::repeat(64 << 10)).map(|kib| kib << 10) {
        let read = state.total_in();
        let written = state.total_out();
        let mut status = Status::Ok;
        let filled = output.fill_up_to(window, |space| {
            status = state.compress(input, space, flush)?;
            Ok((state.total_out() - written) as usize)
        })?;
        input = &input[(state.total_in() - read) as usize..];
        if status == Status::StreamEnd
            || (flush == FlushCompress::None && input.is_empty() && filled < window)
        {
            break;
        }
    }
    Ok(())
}

impl Deflate {
    fn encode_with_zlib(&self, input: &[u8], output: &mut Sink) -> Outcome {
        let mut state = match LAST_ZLIB.take() {
            Some((settings, state)) if settings == *self => state,
            _ => Compress::new(Compression::new(self.level), !self.gzip),
        };
        state.reset();
        if self.gzip {
            let speed = match self.level {
                1 => 4,
                9 => 2,
                _ => 0,
            };
            // The time is left at 0, so that equal chunks give equal bytes.
            output.extend(&[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, speed, 0xff])?;
            pump(&mut state, input, FlushCompress::None, output)?;
            pump(&mut state, &[], FlushCompress::Finish, output)?;
            output.extend(&crc_fast::crc32_iso_hdlc(input).to_le_bytes())?;
            output.extend(&(input.len() as u32).to_le_bytes())?;
        } else {
            pump(&mut state, input, FlushCompress::Finish, output)?;
        }
        LAST_ZLIB.set(Some((*self, state)));
        Ok(())
    }

    fn encode_with_libdeflate(&self, input: &[u8], output: &mut Sink) -> Outcome {
        let mut state = match LAST_LIBDEFLATE.take() {
            Some((level, state)) if level == self.level => state,
            _ => Compressor::new(CompressionLvl::new(self.level as i32).unwrap_or_default()),
        };
        output.fill_up_to(state.gzip_compress_bound(input.len()), |space| match self.gzip {
            true => Ok(state.gzip_compress(input, space)?),
            false => Ok(state.zlib_compress(input, space)?),
        })?;
        LAST_LIBDEFLATE.set(Some((self.level, state)));
        Ok(())
    }
}

impl Codec for Deflate {
    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        match self.exact_bytes {
            true => self.encode_with_zlib(input, output),
            false => self.encode_with_libdeflate(input, output),
        }
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        inflate::decode(input, output)
    }
}
