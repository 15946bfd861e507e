//! Zstandard.

use std::cell::RefCell;
use std::sync::Arc;

use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

use super::{Built, Outcome};
use crate::{ChunkType, Codec, Fault, Settings, Sink};

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

#[derive(Debug)]
struct Zstd {
    level: i32,
    checksum: bool,
}

pub(super) fn zstd(settings: &mut Settings, _: &ChunkType) -> Built {
    let level = settings.within("level", 0, -131_072..=22)?;
    Ok(Arc::new(Zstd { level, checksum: settings.or("checksum", false)? }))
}

fn fault(code: usize) -> Fault {
    zstd_safe::get_error_name(code).into()
}

impl Codec for Zstd {
    // One call on the whole input: the streaming interface gives other bytes than numcodecs.
    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        COMPRESSOR.with_borrow_mut(|context| {
            context.set_parameter(CParameter::CompressionLevel(self.level)).map_err(fault)?;
            context.set_parameter(CParameter::ChecksumFlag(self.checksum)).map_err(fault)?;
            let most = zstd_safe::compress_bound(input.len());
            output
                .fill_up_to(most, |space| context.compress2(space, input).map_err(fault))
                .map(drop)
        })
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        DECOMPRESSOR.with_borrow_mut(|context| match output.expected() {
            Some(size) => output
                .fill_up_to(size, |space| context.decompress(space, input).map_err(fault))
                .map(drop),
            None => {
                context.reset(zstd_safe::ResetDirective::SessionOnly).map_err(fault)?;
                output.read_from(zstd::stream::read::Decoder::with_context(input, context))
            }
        })
    }
}
