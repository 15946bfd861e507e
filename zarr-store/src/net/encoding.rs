//! Objects that are served with a `Content-Encoding`, whatever the request accepts.
//!
//! Ranges and sizes then count the encoded bytes, so such an object is always fetched whole.

use std::io::{self, Read};

use bytes::Bytes;

use crate::{ByteRange, Error, Result};

/// No object is unpacked past this size, since a small one can unpack to any.
pub(crate) const MAX_UNPACKED: u64 = 4 << 30;
/// Deflate spends at least two bits on a run of 258 bytes.
const MAX_DEFLATE_RATIO: u64 = 1032;
/// The flag of a gzip header that ends in a checksum.
const GZIP_HEADER_CRC: u8 = 2;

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
fn unpack(coding: Coding, packed: &[u8], limit: u64) -> io::Result<Vec<u8>> {
    use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};
    if matches!(coding, Coding::Gzip)
        && let Some(unpacked) = unpack_lone_gzip_member(packed, limit)
    {
        return Ok(unpacked);
    }
    let mut unpacked = Vec::new();
    let mut read = |stream: &mut dyn Read| {
        stream.take(limit - unpacked.len() as u64).read_to_end(&mut unpacked)?;
        Ok::<_, io::Error>((unpacked.len() as u64) < limit)
    };
    let mut rest = packed;
    match coding {
        _ if packed.is_empty() => {}
        // A label on bytes that plainly lack the coding is an uploader's mistake.
        Coding::Gzip if !packed.starts_with(b"\x1f\x8b") => _ = read(&mut rest)?,
        Coding::Zstd if !starts_zstd(packed) => _ = read(&mut rest)?,
        // There may be several members, and zeros after them.
        Coding::Gzip => {
            while read(&mut GzDecoder::new(&mut rest))? && rest.iter().any(|&byte| byte != 0) {}
        }
        Coding::Zstd => _ = read(&mut zstd::Decoder::with_buffer(packed)?)?,
        Coding::Deflate if starts_zlib(packed) => _ = read(&mut ZlibDecoder::new(packed))?,
        // Some servers leave out the header that the standard asks for.
        Coding::Deflate => _ = read(&mut DeflateDecoder::new(packed))?,
        Coding::Brotli => _ = read(&mut brotli_decompressor::Decompressor::new(packed, 1 << 16))?,
        Coding::Unsupported => {
            return Err(io::Error::other("only gzip, deflate, br and zstd are supported"));
        }
    }
    Ok(unpacked)
}

/// The usual case, with libdeflate, which is faster but must know the size ahead. `None` leaves all
/// others to a streaming decoder: several members, padding, damage, and more than `limit` bytes.
fn unpack_lone_gzip_member(packed: &[u8], limit: u64) -> Option<Vec<u8>> {
    // libdeflate does not check a header's own checksum.
    if !matches!(packed, [0x1f, 0x8b, _, flags, ..] if flags & GZIP_HEADER_CRC == 0) {
        return None;
    }
    let size = u32::from_le_bytes(*packed.last_chunk()?);
    if u64::from(size) > limit.min(packed.len() as u64 * MAX_DEFLATE_RATIO) {
        return None;
    }
    let mut unpacked = bytemuck::allocation::try_zeroed_vec(size as usize).ok()?;
    let len = libdeflater::Decompressor::new().gzip_decompress(packed, &mut unpacked).ok()?;
    unpacked.truncate(len);
    // libdeflate ignores what follows the first member. Nothing does, if that member's trailer is
    // found only at the very end.
    let trailer = [libdeflater::crc32(&unpacked), len as u32].map(u32::to_le_bytes);
    let trailer = trailer.as_flattened();
    let end = memchr::memmem::find(packed, trailer)? + trailer.len();
    (end == packed.len()).then_some(unpacked)
}

fn starts_zlib(bytes: &[u8]) -> bool {
    matches!(bytes, &[method, flags, ..] if method & 0x0f == 8 && u16::from_be_bytes([method, flags]) % 31 == 0)
}

/// With a frame, or with one that is to be skipped.
fn starts_zstd(bytes: &[u8]) -> bool {
    matches!(bytes, [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn no_gzip_member_is_left_out() {
        assert_eq!(unpack_lone_gzip_member(&gzip(b"one"), 3).unwrap(), b"one");
        for members in [&["one"][..], &["one", "one"], &["one", "two"], &["", "one"], &["one", ""]]
        {
            for padding in [0, 1, 9] {
                let mut packed: Vec<_> =
                    members.iter().flat_map(|member| gzip(member.as_bytes())).collect();
                packed.resize(packed.len() + padding, 0);
                let unpacked = unpack(Coding::Gzip, &packed, 100).unwrap();
                assert_eq!(unpacked, members.concat().as_bytes(), "{members:?}, {padding}");
            }
        }
    }

    #[test]
    fn gzip_stops_at_the_limit_and_at_a_wrong_trailer() {
        let packed = gzip(&[7; 1000]);
        assert_eq!(unpack(Coding::Gzip, &packed, 10).unwrap(), [7; 10]);
        for at in packed.len() - 8..packed.len() {
            let mut damaged = packed.clone();
            damaged[at] ^= 1;
            let error = unpack(Coding::Gzip, &damaged, MAX_UNPACKED).unwrap_err().to_string();
            assert!(error.contains("checksum"), "{error}");
        }
    }
}
