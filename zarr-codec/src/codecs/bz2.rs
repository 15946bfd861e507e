//! bzip2.

use std::sync::Arc;

use bzip2::Compression;
use bzip2::bufread::{BzDecoder, BzEncoder};

use super::{Built, Outcome, streams};
use crate::{ChunkType, Codec, Settings, Sink};

#[derive(Debug)]
struct Bz2(Compression);

pub(super) fn bz2(settings: &mut Settings, _: &ChunkType) -> Built {
    let level = settings.all_for_encoder(|settings| {
        Ok(Compression::new(settings.within("level", 1, 1..=9)? as u32))
    });
    Ok(Arc::new(Bz2(level?)))
}

impl Codec for Bz2 {
    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        output.read_from(BzEncoder::new(input, self.0))
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        // Python ignores whatever else follows.
        streams::decode_all(input, b"BZh", |rest| output.read_from(BzDecoder::new(rest))).map(drop)
    }
}
