//! numcodecs's LZ4: the decoded length, then one block.

use std::sync::Arc;

use lz4::block::{self, CompressionMode};

use super::{Built, Outcome};
use crate::{ChunkType, Codec, Settings, Sink};

#[derive(Debug)]
struct Lz4 {
    acceleration: i32,
}

pub(super) fn lz4(settings: &mut Settings, _: &ChunkType) -> Built {
    let acceleration = settings.all_for_encoder(|settings| settings.or("acceleration", 1))?;
    Ok(Arc::new(Lz4 { acceleration }))
}

impl Codec for Lz4 {
    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        let mode = Some(CompressionMode::FAST(self.acceleration));
        let most = 4 + block::compress_bound(input.len())?;
        output
            .fill_up_to(most, |space| Ok(block::compress_to_buffer(input, mode, true, space)?))
            .map(drop)
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        let (size, body) = input.split_first_chunk().ok_or("the header is cut short")?;
        let size = i32::from_le_bytes(*size);
        let space = output
            .grow(usize::try_from(size).map_err(|_| "the header gives a negative length")?)?;
        let written = block::decompress_to_buffer(body, Some(size), space)?;
        if written == space.len() {
            Ok(())
        } else {
            Err("it is shorter than its header says".into())
        }
    }
}
