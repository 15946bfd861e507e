//! Zstandard.

use std::cell::Cell;
use std::sync::Arc;

use zstd::zstd_safe::{self, CCtx, CParameter, DCtx, DParameter};

use super::{Built, Outcome};
use crate::spares::Spares;
use crate::{ChunkType, Codec, Fault, Settings, Sink};

/// Streaming refuses the windows of `zstd --long` unless it is told, and decoding at once does not.
const LARGEST_WINDOW_LOG: u32 = if usize::BITS > 32 { 31 } else { 30 };

/// A thread keeps a context up to this size. Higher levels and long windows make them far larger.
const KEPT_CONTEXT: usize = 2 << 20;

thread_local! {
    static COMPRESSOR: Cell<Option<CCtx<'static>>> = const { Cell::new(None) };
    static DECOMPRESSOR: Cell<Option<DCtx<'static>>> = const { Cell::new(None) };
}

pub(crate) static LARGE_COMPRESSORS: Spares<CCtx<'static>> = Spares::new();

fn with_compressor(work: impl FnOnce(&mut CCtx) -> Outcome) -> Outcome {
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

fn with_decompressor(work: impl FnOnce(&mut DCtx<'static>) -> Outcome) -> Outcome {
    let mut context =
        DECOMPRESSOR.take().or_else(DCtx::try_create).ok_or("there is no memory for a context")?;
    let outcome = work(&mut context);
    DECOMPRESSOR.set(Some(context).filter(|context| context.sizeof() <= KEPT_CONTEXT / 4));
    outcome
}

#[derive(Debug, Default)]
struct Zstd {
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
        with_decompressor(|context| match output.expected() {
            Some(size) => output
                .fill_up_to(size, |space| context.decompress(space, input).map_err(fault))
                .map(drop),
            None => {
                context.reset(zstd_safe::ResetDirective::SessionOnly).map_err(fault)?;
                context
                    .set_parameter(DParameter::WindowLogMax(LARGEST_WINDOW_LOG))
                    .map_err(fault)?;
                output.read_from(zstd::stream::read::Decoder::with_context(input, context))
            }
        })
    }
}
