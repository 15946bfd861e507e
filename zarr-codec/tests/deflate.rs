//! gzip and zlib, against the streams and the decoders of C zlib.
#![cfg(feature = "gzip")]

use std::io::{Read, Write};

use flate2::Compression;
use zarr_codec::{Buffer, Chain, ChunkType, Registry};
use zarr_meta::{CodecSpec, DataType};

fn chain(id: &str, level: u32, chunk: ChunkType) -> Chain {
    let codec = CodecSpec::new(format!("numcodecs.{id}")).with("level", level);
    Chain::from_v3(&mut [CodecSpec::new("bytes"), codec], chunk, &Registry::default()).unwrap()
}

fn compress(id: &str, level: u32, bytes: &[u8]) -> Vec<u8> {
    let level = Compression::new(level);
    let mut stream = Vec::new();
    match id {
        "gzip" => flate2::write::GzEncoder::new(&mut stream, level).write_all(bytes).unwrap(),
        _ => flate2::write::ZlibEncoder::new(&mut stream, level).write_all(bytes).unwrap(),
    }
    stream
}

/// Decodes as a chunk of `len` bytes, and as one of any length up to that.
fn decode_both_ways(stored: &[u8], len: usize) -> [Result<Vec<u8>, String>; 2] {
    let mut chunk = ChunkType::new(DataType::UInt8, 1);
    chunk.max_chunk_size = len.max(4);
    let sized = chain("gzip", 1, chunk);
    [decode(&sized, stored, &[len as u64]), decode(&sized.byte_codecs(), stored, &[])]
}

fn decode(chain: &Chain, stored: &[u8], shape: &[u64]) -> Result<Vec<u8>, String> {
    let mut output = Buffer::default();
    chain.decode(stored, shape, &mut output).map_err(|error| error.to_string())?;
    Ok(output.to_vec())
}

fn assert_refused(stored: &[u8], len: usize, cause: &str) {
    for outcome in decode_both_ways(stored, len) {
        let error = outcome.unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn members_and_padding_decode_whether_or_not_the_length_is_known() {
    let mut random = fastrand::Rng::with_seed(1);
    let unlimited = chain("gzip", 1, ChunkType::new(DataType::UInt8, 1)).byte_codecs();
    for _ in 0..300 {
        let id = if random.bool() { "gzip" } else { "zlib" };
        let members = if id == "gzip" { random.usize(1..4) } else { 1 };
        let mut whole = Vec::new();
        let mut stored = Vec::new();
        for _ in 0..members {
            let highest = [0, 3, 255][random.usize(..3)];
            let len = [0, 5, 300, 9000][random.usize(..4)];
            let member: Vec<u8> = (0..len).map(|_| random.u8(..=highest)).collect();
            stored.extend(compress(id, random.u32(..10), &member));
            stored.resize(stored.len() + [0, 0, 1, 9][random.usize(..4)], 0);
            whole.extend(member);
        }
        assert_eq!(decode(&unlimited, &stored, &[]).unwrap(), whole);
        for outcome in decode_both_ways(&stored, whole.len()) {
            assert_eq!(outcome.unwrap(), whole);
        }
    }
}

#[test]
fn damage_and_excess_are_refused_with_their_cause() {
    let bytes = [7; 1000];
    for (id, trailer_len, cause) in [("gzip", 8, "checksum"), ("zlib", 4, "corrupt")] {
        let stored = compress(id, 6, &bytes);
        for at in stored.len() - trailer_len..stored.len() {
            let mut damaged = stored.clone();
            damaged[at] ^= 1;
            assert_refused(&damaged, 1000, cause);
        }
        for len in 1..stored.len() {
            assert!(
                decode_both_ways(&stored[..len], 1000).iter().all(Result::is_err),
                "{id} {len}"
            );
        }
        assert_refused(&stored, 999, "longer than the 999 bytes allowed");
    }
    let member = compress("gzip", 6, &bytes);
    assert_refused(&member.repeat(2), 1000, "longer than the 1000 bytes allowed");
    assert_refused(&[&member[..], b"more"].concat(), 1000, "other bytes follow");
}

#[test]
fn the_checksum_of_a_gzip_header_is_checked() {
    let mut stored = compress("gzip", 6, b"contents");
    stored[3] |= 2;
    let mut crc = flate2::Crc::new();
    crc.update(&stored[..10]);
    stored.splice(10..10, (crc.sum() as u16).to_le_bytes());
    assert_eq!(decode_both_ways(&stored, 8), [Ok(b"contents".into()), Ok(b"contents".into())]);
    stored[10] ^= 1;
    assert_refused(&stored, 8, "checksum");
}

#[test]
fn inexact_bytes_are_valid_and_about_as_few() {
    let mut random = fastrand::Rng::with_seed(2);
    let camera = (0..100_000).map(|at| 100 + at as u16 / 100 % 900 + random.u16(..16));
    let camera = Vec::from_iter(camera.flat_map(u16::to_le_bytes));
    let text = Vec::from_iter((0..20_000).flat_map(|at| format!("cell-{},", at * 7).into_bytes()));
    for (id, level) in
        ["gzip", "zlib"].into_iter().flat_map(|id| (0..=9).map(move |level| (id, level)))
    {
        for bytes in [&camera[..], &text, &[3]] {
            let mut chunk = ChunkType::new(DataType::UInt8, 1);
            chunk.exact_bytes = false;
            let mut stored = Buffer::default();
            chain(id, level, chunk).encode(bytes, &[bytes.len() as u64], &mut stored).unwrap();
            let mut decoded = Vec::new();
            match id {
                "gzip" => flate2::read::GzDecoder::new(&stored[..]).read_to_end(&mut decoded),
                _ => flate2::read::ZlibDecoder::new(&stored[..]).read_to_end(&mut decoded),
            }
            .unwrap();
            assert!(decoded == bytes, "{id} {level}");
            let exact = compress(id, level, bytes).len();
            assert!(
                stored.len() <= exact + exact / 10 + 8,
                "{id} {level}: {} and {exact}",
                stored.len()
            );
        }
    }
}
