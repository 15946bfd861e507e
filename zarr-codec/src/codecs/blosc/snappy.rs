//! Blosc chunks whose blocks are compressed with Snappy. c-blosc would need a C++ compiler for them.
//!
//! A chunk is a header, the offset of each block, and the blocks. A block is shuffled, and is then
//! one stream or one for each byte of the type. Each stream has its length before it, and is not
//! compressed if that is its decoded length.

use super::{Blosc, HEADER};
use crate::codecs::Outcome;
use crate::codecs::shuffle::Shuffle;
use crate::{Buffer, Codec, Fault, Sink};

const FORMAT_VERSION: u8 = 2;
const SNAPPY_VERSION: u8 = 1;

// The flags. The compressor is in the highest three bits.
const BYTE_SHUFFLE: u8 = 0x01;
const UNCOMPRESSED: u8 = 0x02;
const BIT_SHUFFLE: u8 = 0x04;
const ONE_STREAM: u8 = 0x10;
const COMPRESSOR: u8 = 0xe0;
const SNAPPY: u8 = 2 << 5;

const DEFAULT_BLOCK_SIZE: usize = 256 << 10;
const CUT_SHORT: &str = "it is cut short";

struct Header {
    flags: u8,
    type_size: usize,
    block_size: usize,
}

pub(super) fn is_used_in(chunk: &[u8]) -> bool {
    chunk.get(2).is_some_and(|flags| flags & (COMPRESSOR | UNCOMPRESSED) == SNAPPY)
}

fn number_at(chunk: &[u8], offset: usize) -> Result<usize, Fault> {
    let bytes = chunk.get(offset..).and_then(<[u8]>::first_chunk).ok_or(CUT_SHORT)?;
    Ok(u32::from_le_bytes(*bytes) as usize)
}

pub(super) fn decode(chunk: &[u8], output: &mut Sink) -> Outcome {
    let len = number_at(chunk, 4)?;
    let header =
        Header { flags: chunk[2], type_size: chunk[3].into(), block_size: number_at(chunk, 8)? };
    if chunk[0] != FORMAT_VERSION || header.type_size == 0 || header.block_size == 0 {
        return Err("the Blosc header is invalid".into());
    }
    let mut shuffled = Buffer::default();
    for (nth, block) in output.grow(len)?.chunks_mut(header.block_size).enumerate() {
        let mut offset = number_at(chunk, HEADER + 4 * nth)?;
        shuffled.resize(block.len())?;
        for stream in shuffled.chunks_mut(header.stream_len(block.len())) {
            let stored_len = number_at(chunk, offset)?;
            let stored = chunk[offset + 4..].get(..stored_len).ok_or(CUT_SHORT)?;
            if stored_len == stream.len() {
                stream.copy_from_slice(stored);
            } else if snap::raw::Decoder::new().decompress(stored, stream)? != stream.len() {
                return Err("a block is shorter than the header says".into());
            }
            offset += 4 + stored_len;
        }
        header.unshuffle(&shuffled, block)?;
    }
    Ok(())
}

pub(super) fn encode(settings: &Blosc, input: &[u8], output: &mut Sink) -> Outcome {
    let type_size = if settings.type_size > 255 { 1 } else { settings.type_size };
    let wanted = if settings.block_size == 0 { DEFAULT_BLOCK_SIZE } else { settings.block_size };
    let mut header = Header {
        flags: SNAPPY | ONE_STREAM | [0, BYTE_SHUFFLE, BIT_SHUFFLE][settings.shuffle as usize],
        // Only blocks of a multiple of eight elements have their bits shuffled.
        block_size: wanted.max(128).next_multiple_of(8 * type_size).min(input.len()).max(1),
        type_size,
    };
    let blocks = header.compress(input)?;
    let is_worth_it = settings.level > 0 && blocks.len() < input.len();
    if !is_worth_it {
        header.flags |= UNCOMPRESSED;
    }
    let body = if is_worth_it { &blocks } else { input };
    output.extend(&[FORMAT_VERSION, SNAPPY_VERSION, header.flags, type_size as u8])?;
    for number in [input.len(), header.block_size, HEADER + body.len()] {
        output.extend(&(number as u32).to_le_bytes())?;
    }
    output.extend(body)
}

impl Header {
    fn stream_len(&self, block_len: usize) -> usize {
        let is_split = self.flags & ONE_STREAM == 0
            && block_len == self.block_size
            && self.type_size <= 16
            && block_len / self.type_size >= 128;
        if is_split { block_len / self.type_size } else { block_len }
    }

    /// All that follows the header.
    fn compress(&self, input: &[u8]) -> Result<Buffer, Fault> {
        let mut body = Buffer::with_len(4 * input.len().div_ceil(self.block_size))?;
        let mut shuffled = Buffer::default();
        let mut encoder = snap::raw::Encoder::new();
        for (nth, block) in input.chunks(self.block_size).enumerate() {
            let offset = (HEADER + body.len()) as u32;
            body[4 * nth..][..4].copy_from_slice(&offset.to_le_bytes());
            shuffled.resize(block.len())?;
            self.shuffle(block, &mut shuffled)?;
            let compressed = encoder.compress_vec(&shuffled)?;
            let stream = if compressed.len() < block.len() { &compressed } else { &shuffled[..] };
            body.extend(&(stream.len() as u32).to_le_bytes())?;
            body.extend(stream)?;
        }
        Ok(body)
    }

    fn shuffle(&self, block: &[u8], shuffled: &mut [u8]) -> Outcome {
        if self.shuffles_bytes() {
            return Shuffle::new(self.type_size).encode(
                block,
                &[],
                &mut Sink::over_slice(shuffled),
            );
        }
        transpose_bits(block, self.shuffled_elements(block), 8 * self.type_size, shuffled);
        Ok(())
    }

    fn unshuffle(&self, shuffled: &[u8], block: &mut [u8]) -> Outcome {
        if self.shuffles_bytes() {
            return Shuffle::new(self.type_size).decode(
                shuffled,
                &[],
                &mut Sink::over_slice(block),
            );
        }
        transpose_bits(shuffled, 8 * self.type_size, self.shuffled_elements(shuffled), block);
        Ok(())
    }

    fn shuffles_bytes(&self) -> bool {
        self.flags & BYTE_SHUFFLE != 0 && self.type_size > 1
    }

    /// How many elements of `block` have their bits shuffled.
    fn shuffled_elements(&self, block: &[u8]) -> usize {
        let count = block.len() / self.type_size;
        if self.flags & BIT_SHUFFLE != 0 && count.is_multiple_of(8) { count } else { 0 }
    }
}

/// Transposes a matrix of bits whose sides are multiples of eight, and copies the bytes after it.
fn transpose_bits(input: &[u8], rows: usize, columns: usize, output: &mut [u8]) {
    let row_bytes = columns / 8;
    let column_bytes = rows / 8;
    for down in 0..column_bytes {
        for across in 0..row_bytes {
            let square = std::array::from_fn(|row| input[(8 * down + row) * row_bytes + across]);
            let square = u64::from_le_bytes(square);
            for column in 0..8 {
                // The product gathers the lowest bit of each byte in the highest byte.
                let bits = square >> column & 0x0101_0101_0101_0101;
                output[(8 * across + column) * column_bytes + down] =
                    (bits.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
            }
        }
    }
    let moved = rows * row_bytes;
    output[moved..].copy_from_slice(&input[moved..]);
}
