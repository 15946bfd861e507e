//! A codec whose settings are good enough to decode with, and not to encode with.

use std::ops::Range;
use std::sync::Arc;

use crate::{ChunkType, Codec, Excerpt, Fault, Role, Shape, Sink};

#[derive(Debug)]
pub(crate) struct DecodeOnly {
    pub codec: Arc<dyn Codec>,
    pub problem: String,
}

impl Codec for DecodeOnly {
    fn check_encoder(&self) -> Result<(), Fault> {
        Err(self.problem.as_str().into())
    }

    fn encode(&self, _: &[u8], _: &[u64], _: &mut Sink) -> Result<(), Fault> {
        self.check_encoder()
    }

    fn decode(&self, input: &[u8], shape: &[u64], output: &mut Sink) -> Result<(), Fault> {
        self.codec.decode(input, shape, output)
    }

    fn decode_ranges(
        &self,
        input: Excerpt,
        wanted: &[Range<usize>],
        output: &mut [u8],
    ) -> Result<bool, Fault> {
        self.codec.decode_ranges(input, wanted, output)
    }

    fn head_len(&self, len: usize) -> Option<usize> {
        self.codec.head_len(len)
    }

    fn encoded_range(&self, head: &[u8], wanted: &[Range<usize>]) -> Option<Range<usize>> {
        self.codec.encoded_range(head, wanted)
    }

    fn role(&self) -> Role {
        self.codec.role()
    }

    fn encoded_len(&self, len: usize) -> Option<usize> {
        self.codec.encoded_len(len)
    }

    fn encoded_type(&self, chunk: &mut ChunkType) -> Result<(), Fault> {
        self.codec.encoded_type(chunk)
    }

    fn encoded_shape(&self, shape: &mut Shape) -> Result<(), Fault> {
        self.codec.encoded_shape(shape)
    }
}
