//! TIFF's LZW.

use std::io;
use std::sync::Arc;

use weezl::decode::Decoder;
use weezl::{BitOrder, LzwStatus};

use super::{ONLY_DECODES, only_decompress};
use crate::codecs::{Built, Outcome};
use crate::{ChunkType, Codec, Settings, Sink};

#[derive(Debug)]
struct Lzw;

pub(in crate::codecs) fn lzw(settings: &mut Settings, _: &ChunkType) -> Built {
    only_decompress(settings)?;
    Ok(Arc::new(Lzw))
}

impl Codec for Lzw {
    fn encode(&self, _: &[u8], _: &[u64], _: &mut Sink) -> Outcome {
        Err(ONLY_DECODES.into())
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        // The code that clears the table. Before TIFF 6 the bits were in the other order.
        if !matches!(input, [0x80, 0..0x80, ..]) {
            return Err("it does not begin as the LZW of TIFF 6 does".into());
        }
        output
            .read_from(Stream { decoder: Decoder::with_tiff_size_switch(BitOrder::Msb, 8), input })
    }
}

/// It also ends without an end code, which some writers leave out.
struct Stream<'a> {
    decoder: Decoder,
    input: &'a [u8],
}

impl io::Read for Stream<'_> {
    fn read(&mut self, space: &mut [u8]) -> io::Result<usize> {
        loop {
            let step = self.decoder.decode_bytes(self.input, space);
            self.input = &self.input[step.consumed_in..];
            let status = step.status.map_err(io::Error::other)?;
            if step.consumed_out > 0 || !matches!(status, LzwStatus::Ok) {
                return Ok(step.consumed_out);
            }
        }
    }
}
