//! numcodecs's base64: bytes as text.

use std::sync::Arc;

use base64::prelude::*;

use super::{Built, Outcome};
use crate::{ChunkType, Codec, Settings, Sink};

#[derive(Debug)]
struct Base64;

pub(super) fn base64(_: &mut Settings, _: &ChunkType) -> Built {
    Ok(Arc::new(Base64))
}

impl Codec for Base64 {
    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        BASE64_STANDARD.encode_slice(input, output.grow(input.len().div_ceil(3) * 4)?)?;
        Ok(())
    }

    /// An editor may have added a line break.
    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        output.extend(&BASE64_STANDARD.decode(input.trim_ascii_end())?)
    }
}
