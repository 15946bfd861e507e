//! virtual-tiff's `ChunkyCodec`: `bytes` in Fortran order, which puts a pixel's samples side by side.

use std::sync::Arc;

use crate::codecs::{Built, Outcome, Transpose, endian};
use crate::{Buffer, ChunkType, Codec, Fault, Role, Settings, Sink};

#[derive(Debug)]
struct Chunky {
    reversed: Transpose,
    bytes: Arc<dyn Codec>,
}

pub(in crate::codecs) fn chunky(settings: &mut Settings, chunk: &ChunkType) -> Built {
    settings.infer("endian", "little");
    let reversed = Transpose::new((0..chunk.rank).rev().collect(), chunk);
    Ok(Arc::new(Chunky { reversed, bytes: endian::bytes(settings, chunk)? }))
}

impl Chunky {
    fn swapped<'a>(&self, input: &'a [u8], buffer: &'a mut Buffer) -> Result<&'a [u8], Fault> {
        if self.bytes.is_identity() {
            return Ok(input);
        }
        self.bytes.encode(input, &[], &mut Sink::over_buffer(buffer, input.len(), true))?;
        Ok(buffer)
    }
}

impl Codec for Chunky {
    fn role(&self) -> Role {
        Role::ArrayToBytes
    }

    // Bytes are swapped within elements, so the two steps can come in either order.
    fn encode(&self, input: &[u8], shape: &[u64], output: &mut Sink) -> Outcome {
        self.reversed.encode(self.swapped(input, &mut Buffer::default())?, shape, output)
    }

    fn decode(&self, input: &[u8], shape: &[u64], output: &mut Sink) -> Outcome {
        self.reversed.decode(self.swapped(input, &mut Buffer::default())?, shape, output)
    }

    fn encoded_len(&self, len: usize) -> Option<usize> {
        Some(len)
    }
}
