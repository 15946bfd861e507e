//! Zstandard.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use zstd::zstd_safe::{
    self, CCtx, CParameter, DCtx, DParameter, InBuffer, OutBuffer, ResetDirective,
};

use super::{Built, Outcome};
use crate::spares::Spares;
use crate::{ChunkType, Codec, Excerpt, Fault, Settings, Sink};

/// Streaming refuses the windows of `zstd --long` unless it is told, and decoding at once does not.
const LARGEST_WINDOW_LOG: u32 = if usize::BITS > 32 { 31 } else { 30 };

/// A thread keeps a context up to this size. Higher levels and long windows make them far larger.
const KEPT_CONTEXT: usize = 2 << 20;

/// Decoding can stop only at the end of a block, which holds up to this many bytes.
const BLOCK: usize = 128 << 10;
/// In the byte that follows the magic number.
const CHECKSUM_FLAG: u8 = 0x04;

thread_local! {
    static COMPRESSOR: Cell<Option<CCtx<'static>>> = const { Cell::new(None) };
    static DECOMPRESSOR: Cell<Option<DCtx<'static>>> = const { Cell::new(None) };
}

pub(crate) static LARGE_COMPRESSORS: Spares<CCtx<'static>> = Spares::new();

pub(super) fn with_compressor<T>(
    work: impl FnOnce(&mut CCtx) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let spare = COMPRESSOR.take().or_else(|| LARGE_COMPRESSORS.take(Vec::pop));
    let mut context = spare.or_else(CCtx::try_create).ok_or("there is no memory for a context")?;
    let outcome = work(&mut context);
    if context.sizeof() <= KEPT_CONTEXT {
        COMPRESSOR.set(Some(context));
    } else {
        LARGE_COMPRESSORS.offer(context);
    }
    outcome
}

fn with_decompressor<T>(
    work: impl FnOnce(&mut DCtx<'static>) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let mut context =
        DECOMPRESSOR.take().or_else(DCtx::try_create).ok_or("there is no memory for a context")?;
    let outcome = work(&mut context);
    DECOMPRESSOR.set(Some(context).filter(|context| context.sizeof() <= KEPT_CONTEXT / 4));
    outcome
}

#[derive(Debug, Default)]
pub(super) struct Zstd {
    level: i32,
    checksum: bool,
}

pub(super) fn zstd(settings: &mut Settings, _: &ChunkType) -> Built {
    Ok(Arc::new(settings.all_for_encoder(encoder)?))
}

fn encoder(settings: &mut Settings) -> Result<Zstd, Fault> {
    // netCDF-C writes a negative level as HDF5 holds it, in an unsigned integer.
    if let Some(level) = settings.json("level").and_then(|level| level.to_int::<u32>()) {
        settings.replace("level", level.cast_signed().into());
    }
    let level = settings.within("level", 0, -131_072..=22)?;
    Ok(Zstd { level, checksum: settings.or("checksum", false)? })
}

fn fault(code: usize) -> Fault {
    zstd_safe::get_error_name(code).into()
}

/// Gives the number of bytes written to `space`.
pub(super) fn decompress(input: &[u8], space: &mut [u8]) -> Result<usize, Fault> {
    with_decompressor(|context| context.decompress(space, input).map_err(fault))
}

/// Whether `input` is one whole frame without a checksum, and states no other length than `len`.
fn can_stop_early(input: &[u8], len: usize) -> bool {
    let Some([descriptor, ..]) = input.strip_prefix(&zstd_safe::MAGICNUMBER.to_le_bytes()) else {
        return false;
    };
    descriptor & CHECKSUM_FLAG == 0
        && zstd_safe::get_frame_content_size(input)
            .is_ok_and(|stated| stated.is_none_or(|stated| stated == len as u64))
        && zstd_safe::find_frame_compressed_size(input) == Ok(input.len())
}

/// Decodes block by block until `output` has its first `needed` bytes. Gives `false` if the frame
/// ends first.
fn decompress_prefix(
    context: &mut DCtx,
    frame: &[u8],
    needed: usize,
    output: &mut [u8],
) -> Result<bool, usize> {
    context.reset(ResetDirective::SessionOnly)?;
    context.set_parameter(DParameter::WindowLogMax(LARGEST_WINDOW_LOG))?;
    // The output is then the window, so the context neither allocates one nor copies from it.
    context.set_parameter(DParameter::StableOutBuffer(true))?;
    let mut output = OutBuffer::around(output);
    let mut rest = frame;
    let mut asked_for = 1;
    while output.pos() < needed {
        let Some(piece) = rest.get(..asked_for) else { return Ok(false) };
        let mut piece = InBuffer::around(piece);
        asked_for = context.decompress_stream(&mut output, &mut piece)?;
        if asked_for == 0 {
            return Ok(output.pos() == output.capacity());
        }
        rest = &rest[piece.pos()..];
    }
    Ok(true)
}

impl Codec for Zstd {
    // One call on the whole input: the streaming interface gives other bytes than numcodecs.
    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        with_compressor(|context| {
            context.set_parameter(CParameter::CompressionLevel(self.level)).map_err(fault)?;
            context.set_parameter(CParameter::ChecksumFlag(self.checksum)).map_err(fault)?;
            let most = zstd_safe::compress_bound(input.len());
            output
                .fill_up_to(most, |space| context.compress2(space, input).map_err(fault))
                .map(drop)
        })
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        if let Some(size) = output.expected() {
            return output.fill_up_to(size, |space| decompress(input, space)).map(drop);
        }
        with_decompressor(|context| {
            context.reset(ResetDirective::SessionOnly).map_err(fault)?;
            context.set_parameter(DParameter::WindowLogMax(LARGEST_WINDOW_LOG)).map_err(fault)?;
            output.read_from(zstd::stream::read::Decoder::with_context(input, context))
        })
    }

    fn decode_ranges(
        &self,
        input: Excerpt,
        wanted: &[Range<usize>],
        output: &mut [u8],
    ) -> Result<bool, Fault> {
        let needed = wanted.last().map_or(0, |last| last.end);
        let Some(frame) = input.get(0..input.total_len()) else { return Ok(false) };
        let saved = output.len().saturating_sub(needed.next_multiple_of(BLOCK));
        if saved < BLOCK || !can_stop_early(frame, output.len()) {
            return Ok(false);
        }
        with_decompressor(|context| {
            let outcome = decompress_prefix(context, frame, needed, output);
            context.reset(ResetDirective::SessionAndParameters).map_err(fault)?;
            // Decoding at once has the last word: it names the damage, and takes any window.
            Ok(outcome == Ok(true))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Buffer;

    const LEN: usize = 4 * BLOCK + 100;

    fn data() -> Vec<u8> {
        let mut random = fastrand::Rng::with_seed(1);
        (0..LEN).map(|at| (at / 1000 % 100) as u8 + random.u8(0..4)).collect()
    }

    fn prefix(frame: &[u8], needed: usize, len: usize) -> Option<Vec<u8>> {
        let mut output = vec![0xff; len];
        let wanted = [0..1, needed - 1..needed];
        let is_done = Zstd::default().decode_ranges(Excerpt::whole(frame), &wanted, &mut output);
        is_done.unwrap().then_some(output)
    }

    #[test]
    fn decoding_stops_after_the_last_wanted_block() {
        let data = data();
        let with_length = zstd::bulk::compress(&data, 1).unwrap();
        let without_length = zstd::encode_all(&data[..], 1).unwrap();
        for frame in [with_length, without_length] {
            for needed in [2, BLOCK, BLOCK + 1, 3 * BLOCK] {
                let output = prefix(&frame, needed, LEN).unwrap();
                assert!(output[..needed] == data[..needed], "{needed}");
                assert_eq!(output[LEN - 1], 0xff);
            }
            // The thread's context must be fit for a stream again.
            let mut output = Buffer::default();
            let mut sink = Sink::over_buffer(&mut output, 2 * LEN, false);
            Zstd::default().decode(&frame, &[], &mut sink).unwrap();
            assert!(output[..] == data);
        }
    }

    #[test]
    fn no_check_is_skipped_to_stop_early() {
        let data = data();
        let frame = zstd::bulk::compress(&data, 1).unwrap();
        assert!(prefix(&frame, 2, LEN).is_some());
        assert!(prefix(&frame, 3 * BLOCK + 1, LEN).is_none(), "too little is saved");
        assert!(prefix(&frame, 2, LEN + 1).is_none(), "another length");
        assert!(prefix(&frame[..frame.len() - 1], 2, LEN).is_none(), "cut short");
        assert!(prefix(&frame.repeat(2), 2, LEN).is_none(), "two frames");

        let short = zstd::encode_all(&data[..100], 1).unwrap();
        assert!(prefix(&short, 2, LEN).is_none(), "an early end");

        let mut compressor = zstd::bulk::Compressor::new(1).unwrap();
        compressor.include_checksum(true).unwrap();
        assert!(prefix(&compressor.compress(&data).unwrap(), 2, LEN).is_none(), "a checksum");
    }
}
