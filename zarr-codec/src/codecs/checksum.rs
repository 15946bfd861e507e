//! Codecs that add a 32-bit checksum.

use std::sync::Arc;

use super::{Built, Outcome};
use crate::{ChunkType, Codec, Settings, Sink};

#[derive(Debug)]
struct Checksum {
    algorithm: Algorithm,
    at_start: bool,
}

#[derive(Debug, Clone, Copy)]
enum Algorithm {
    Adler32,
    Crc32,
    Crc32c,
    Fletcher32,
    Lookup3 { seed: u32 },
}

pub(super) fn crc32c_v3(_: &mut Settings, _: &ChunkType) -> Built {
    Ok(Arc::new(Checksum { algorithm: Algorithm::Crc32c, at_start: false }))
}

pub(super) fn crc32c(settings: &mut Settings, _: &ChunkType) -> Built {
    movable(Algorithm::Crc32c, settings, "end")
}

pub(super) fn crc32(settings: &mut Settings, _: &ChunkType) -> Built {
    movable(Algorithm::Crc32, settings, "start")
}

pub(super) fn adler32(settings: &mut Settings, _: &ChunkType) -> Built {
    movable(Algorithm::Adler32, settings, "start")
}

pub(super) fn fletcher32(_: &mut Settings, _: &ChunkType) -> Built {
    Ok(Arc::new(Checksum { algorithm: Algorithm::Fletcher32, at_start: false }))
}

pub(super) fn jenkins_lookup3(settings: &mut Settings, _: &ChunkType) -> Built {
    let seed = settings.or("initval", 0)?;
    settings.or::<()>("prefix", zarr_meta::Json::Null)?;
    Ok(Arc::new(Checksum { algorithm: Algorithm::Lookup3 { seed }, at_start: false }))
}

fn movable(algorithm: Algorithm, settings: &mut Settings, default: &str) -> Built {
    match settings.optional::<String>("location")?.as_deref().unwrap_or(default) {
        location @ ("start" | "end") => {
            Ok(Arc::new(Checksum { algorithm, at_start: location == "start" }))
        }
        other => Err(format!(r#"location {other:?} is not "start" or "end""#).into()),
    }
}

impl Algorithm {
    fn sum(self, bytes: &[u8]) -> [u8; 4] {
        let sum = match self {
            Self::Adler32 => adler2::adler32_slice(bytes),
            Self::Crc32 => crc_fast::crc32_iso_hdlc(bytes),
            Self::Crc32c => crc_fast::crc32_iscsi(bytes),
            Self::Fletcher32 => hdf5_fletcher32(bytes),
            Self::Lookup3 { seed } => lookup3(bytes, seed),
        };
        sum.to_le_bytes()
    }
}

/// HDF5's variant: big-endian words, and sums that are 65535 in place of 0 once they are not 0.
fn hdf5_fletcher32(bytes: &[u8]) -> u32 {
    let reduce = |sum: u64| if sum == 0 { 0 } else { (sum - 1) % 65535 + 1 };
    let mut low = 0;
    let mut high = 0;
    for block in bytes.chunks(1 << 20) {
        for word in block.chunks(2) {
            low += u64::from(u16::from_be_bytes([word[0], word.get(1).copied().unwrap_or(0)]));
            high += low;
        }
        low = reduce(low);
        high = reduce(high);
    }
    (high << 16 | low) as u32
}

/// Bob Jenkins's `hashlittle`.
fn lookup3(bytes: &[u8], seed: u32) -> u32 {
    let mut state = [0xdead_beef_u32.wrapping_add(bytes.len() as u32).wrapping_add(seed); 3];
    let mut blocks = bytes.chunks(12).peekable();
    while let Some(block) = blocks.next() {
        let mut padded = [0; 12];
        padded[..block.len()].copy_from_slice(block);
        for (sum, word) in state.iter_mut().zip(padded.as_chunks().0) {
            *sum = sum.wrapping_add(u32::from_le_bytes(*word));
        }
        if blocks.peek().is_some() {
            for (round, bits) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
                let [this, next, previous] = [0, 1, 2].map(|ahead| (round + ahead) % 3);
                state[this] =
                    state[this].wrapping_sub(state[previous]) ^ state[previous].rotate_left(bits);
                state[previous] = state[previous].wrapping_add(state[next]);
            }
        } else {
            for (round, bits) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
                let [this, previous] = [2, 1].map(|ahead| (round + ahead) % 3);
                state[this] =
                    (state[this] ^ state[previous]).wrapping_sub(state[previous].rotate_left(bits));
            }
        }
    }
    state[2]
}

impl Codec for Checksum {
    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        let sum = self.algorithm.sum(input);
        let [first, second] = if self.at_start { [&sum, input] } else { [input, &sum] };
        let (head, tail) = output.grow(input.len() + sum.len())?.split_at_mut(first.len());
        head.copy_from_slice(first);
        tail.copy_from_slice(second);
        Ok(())
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        let parts = if self.at_start {
            input.split_first_chunk()
        } else {
            input.split_last_chunk().map(|(body, sum)| (sum, body))
        };
        let (stored, body) = parts.ok_or("it is too short to hold a checksum")?;
        if *stored != self.algorithm.sum(body) {
            return Err("the checksum does not match".into());
        }
        output.extend(body)
    }

    fn encoded_len(&self, len: usize) -> Option<usize> {
        len.checked_add(4)
    }

    fn trailer(&self, input: &[u8]) -> Option<[u8; 4]> {
        (!self.at_start).then(|| self.algorithm.sum(input))
    }
}
