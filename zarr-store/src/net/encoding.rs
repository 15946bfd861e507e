//! Objects that are served with a `Content-Encoding`, whatever the request accepts.
//!
//! Ranges and sizes then count the encoded bytes, so such an object is always fetched whole.

use std::io::{self, Read};

use bytes::Bytes;

use crate::{ByteRange, Error, Result};

/// No object is unpacked past this size, since a small one can unpack to any.
pub(crate) const MAX_UNPACKED: u64 = 4 << 30;

#[derive(Clone, Copy)]
enum Coding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
    Unsupported,
}

/// The codings of one answer, in the order in which they were applied.
pub(crate) struct Encoding {
    label: String,
    codings: Vec<Coding>,
}

impl Encoding {
    /// `None` if the bytes are as they were stored.
    pub(crate) fn parse(label: &str) -> Option<Self> {
        let label = label.to_ascii_lowercase();
        let coding = |name: &str| match name.trim() {
            "gzip" | "x-gzip" => Some(Coding::Gzip),
            "deflate" => Some(Coding::Deflate),
            "br" => Some(Coding::Brotli),
            "zstd" => Some(Coding::Zstd),
            "compress" | "x-compress" | "aes128gcm" | "dcb" | "dcz" | "exi" | "pack200-gzip" => {
                Some(Coding::Unsupported)
            }
            // Uploaders leave labels that are no codings, such as `aws-chunked` and `utf-8`.
            _ => None,
        };
        let codings: Vec<_> = label.split(',').filter_map(coding).collect();
        (!codings.is_empty()).then_some(Self { label, codings })
    }

    /// The whole object, of which the caller wants `range`.
    pub(crate) fn decode(&self, key: &str, mut bytes: Bytes, range: &ByteRange) -> Result<Bytes> {
        let limit = match range {
            ByteRange::Whole { limit } => MAX_UNPACKED.min(*limit),
            _ => MAX_UNPACKED,
        };
        for (earlier, coding) in self.codings.iter().enumerate().rev() {
            let limit = if earlier == 0 { limit } else { MAX_UNPACKED };
            let unpacked = unpack(*coding, &bytes, limit + 1).map_err(|cause| {
                let problem = format!("its Content-Encoding is {:?}: {cause}", self.label);
                Error::io("read", key, io::Error::new(cause.kind(), problem))
            })?;
            ByteRange::Whole { limit }.resolve(key, unpacked.len() as u64)?;
            bytes = unpacked.into();
        }
        Ok(bytes)
    }
}

/// At most `limit` bytes of what `packed` holds.
fn unpack(coding: Coding, mut packed: &[u8], limit: u64) -> io::Result<Vec<u8>> {
    let mut unpacked = Vec::new();
    // Each turn takes one of the streams that gzip and zstd allow in a row.
    while !packed.is_empty() && (unpacked.len() as u64) < limit {
        let stream: Box<dyn Read> = match coding {
            Coding::Gzip => Box::new(flate2::bufread::GzDecoder::new(&mut packed)),
            Coding::Deflate => Box::new(flate2::bufread::ZlibDecoder::new(&mut packed)),
            Coding::Brotli => {
                Box::new(brotli_decompressor::Decompressor::new(&mut packed, 1 << 16))
            }
            Coding::Zstd => Box::new(
                ruzstd::decoding::StreamingDecoder::new(&mut packed).map_err(io::Error::other)?,
            ),
            Coding::Unsupported => {
                return Err(io::Error::other("only gzip, deflate, br and zstd are supported"));
            }
        };
        stream.take(limit - unpacked.len() as u64).read_to_end(&mut unpacked)?;
    }
    Ok(unpacked)
}
