//! gzip and zlib.

mod inflate;
mod libdeflate;

use std::cell::RefCell;
use std::sync::Arc;

use flate2::{Compress, Compression, FlushCompress, Status};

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
    static LAST_USED: RefCell<Option<(Deflate, Compress)>> = const { RefCell::new(None) };
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Deflate {
    level: u32,
    gzip: bool,
}

pub(super) fn gzip_v3(settings: &mut Settings, _: &ChunkType) -> Built {
    let level = settings.all_for_encoder(|settings| settings.within("level", 5, 0..=9))?;
    Ok(Arc::new(Deflate { level: level as u32, gzip: true }))
}

pub(super) fn gzip(settings: &mut Settings, _: &ChunkType) -> Built {
    Ok(Arc::new(Deflate { level: settings.all_for_encoder(numcodecs_level)?, gzip: true }))
}

pub(super) fn zlib(settings: &mut Settings, _: &ChunkType) -> Built {
    Ok(Arc::new(Deflate { level: settings.all_for_encoder(numcodecs_level)?, gzip: false }))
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

impl Codec for Deflate {
    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        let mut state = match LAST_USED.take() {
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
        LAST_USED.set(Some((*self, state)));
        Ok(())
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        inflate::decode(input, output)
    }
}
