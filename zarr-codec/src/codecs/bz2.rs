//! bzip2.

use std::sync::Arc;

use bzip2::Compression;
use bzip2::bufread::{BzEncoder, MultiBzDecoder};

use super::{Built, Outcome};
use crate::{ChunkType, Codec, Settings, Sink};

#[derive(Debug)]
struct Bz2(Compression);

pub(super) fn bz2(settings: &mut Settings, _: &ChunkType) -> Built {
    Ok(Arc::new(Bz2(Compression::new(settings.within("level", 1, 1..=9)? as u32))))
}

impl Codec for Bz2 {
    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        output.read_from(BzEncoder::new(input, self.0))
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        output.read_from(MultiBzDecoder::new(input))
    }
}
