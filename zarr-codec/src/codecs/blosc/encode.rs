//! Writes frames. Every size and every rule for giving up is c-blosc 1.21's, so the bytes are too.

use super::header::{
    BIT_SHUFFLE, BYTE_SHUFFLE, HEADER, Header, LZ4, MIN_STREAM, ONE_STREAM, SNAPPY, Shuffle,
    UNCOMPRESSED, ZSTD, can_split,
};
use super::{Blosc, ffi};
use crate::codecs::shuffle::{bits, bytes};
use crate::codecs::zstd;
use crate::{Buffer, Fault};

/// By level, before a block is widened to be split.
const BLOCK_KIB: [usize; 10] = [8, 16, 32, 64, 128, 128, 256, 256, 256, 256];
/// For the compressors that are slow and thorough.
const THOROUGH_BLOCK_KIB: [usize; 10] = [16, 32, 64, 128, 256, 256, 512, 512, 512, 1024];
/// A shorter chunk is one block.
const MIN_DIVIDED: usize = 32 << 10;
const MAX_BLOCK: usize = (i32::MAX as usize - 4 * 255) / 3;
const ZSTD_LEVELS: [i32; 10] = [0, 1, 3, 5, 7, 9, 11, 13, 15, 22];

/// Compresses one stream, and gives the number of bytes written if they fit.
type Compress<'a> = &'a mut dyn FnMut(&[u8], &mut [u8]) -> Option<usize>;

impl Blosc {
    /// Gives the number of bytes written to `space`, which has room for the header and `input`.
    pub(super) fn compress(&self, input: &[u8], space: &mut [u8]) -> Result<usize, Fault> {
        match self.compressor.to_bytes() {
            b"lz4" => self.write_frame(LZ4, input, space, &mut |stream, room| {
                ffi::compress_lz4(stream, room, 10 - self.level)
            }),
            b"zstd" => zstd::with_compressor(|context| {
                self.write_frame(ZSTD, input, space, &mut |stream, room| {
                    context.compress(room, stream, ZSTD_LEVELS[self.level as usize]).ok()
                })
            }),
            b"snappy" => {
                let mut encoder = snap::raw::Encoder::new();
                let most = snap::raw::max_compress_len(self.block_size_for(input.len()));
                let mut compressed = Buffer::with_len(most)?;
                self.write_frame(SNAPPY, input, space, &mut |stream, room| {
                    let len = encoder.compress(stream, &mut compressed).ok()?;
                    room.get_mut(..len)?.copy_from_slice(&compressed[..len]);
                    Some(len)
                })
            }
            _ => ffi::compress_frame(self, input, space),
        }
    }

    /// The header has one byte for it.
    fn stored_type_size(&self) -> usize {
        if (1..=255).contains(&self.type_size) { self.type_size } else { 1 }
    }

    fn splits(&self, block_size: usize) -> bool {
        self.compressor != c"zstd" && can_split(self.stored_type_size(), block_size)
    }

    pub(super) fn block_size_for(&self, len: usize) -> usize {
        let type_size = self.stored_type_size();
        if len < type_size {
            return 1;
        }
        let mut size = if self.block_size > 0 {
            self.block_size.clamp(MIN_STREAM, MAX_BLOCK)
        } else if len < MIN_DIVIDED {
            len
        } else if matches!(self.compressor.to_bytes(), b"lz4hc" | b"zlib" | b"zstd") {
            THOROUGH_BLOCK_KIB[self.level as usize] << 10
        } else {
            BLOCK_KIB[self.level as usize] << 10
        };
        if self.level > 0 && self.splits(size) {
            size = (size.min(256 << 10) * type_size).clamp(64 << 10, 1 << 20);
        }
        size = size.min(len);
        if size > type_size { size - size % type_size } else { size }
    }

    fn write_frame(
        &self,
        compressor: u8,
        input: &[u8],
        space: &mut [u8],
        compress: Compress,
    ) -> Result<usize, Fault> {
        let block_size = self.block_size_for(input.len());
        let shuffle = [0, BYTE_SHUFFLE, BIT_SHUFFLE][self.shuffle as usize];
        let mut header = Header {
            flags: compressor | shuffle | if self.splits(block_size) { 0 } else { ONE_STREAM },
            type_size: self.stored_type_size(),
            decoded_len: input.len(),
            block_size,
            frame_len: HEADER + input.len(),
        };
        if self.level > 0
            && input.len() >= MIN_STREAM
            && let Some(end) = write_blocks(&header, input, space, compress)?
        {
            header.frame_len = end;
        } else {
            header.flags |= UNCOMPRESSED;
            space[HEADER..].copy_from_slice(input);
        }
        header.write(space);
        Ok(header.frame_len)
    }
}

/// Gives the end of the last block, if they all fit.
fn write_blocks(
    header: &Header,
    input: &[u8],
    space: &mut [u8],
    compress: Compress,
) -> Result<Option<usize>, Fault> {
    let mut scratch = Buffer::default();
    let mut end = header.table_end();
    for (nth, block) in input.chunks(header.block_size).enumerate() {
        let start = end;
        let shuffled = shuffle(header, block, &mut scratch)?;
        for stream in shuffled.chunks(block.len() / header.stream_count(block.len())) {
            let rest = space.get_mut(end..);
            let Some(len) = rest.and_then(|rest| write_stream(stream, rest, compress)) else {
                return Ok(None);
            };
            end += len;
        }
        space[HEADER + 4 * nth..][..4].copy_from_slice(&(start as u32).to_le_bytes());
    }
    Ok(Some(end))
}

fn shuffle<'a>(
    header: &Header,
    block: &'a [u8],
    scratch: &'a mut Buffer,
) -> Result<&'a [u8], Fault> {
    let shuffle = header.shuffle(block.len());
    if shuffle == Shuffle::None {
        return Ok(block);
    }
    let size = header.type_size;
    scratch.resize(block.len() + bits::scratch_len(size))?;
    let (tile, shuffled) = scratch.split_at_mut(bits::scratch_len(size));
    let whole = block.len() - block.len() % size;
    if shuffle == Shuffle::Bits {
        bits::split(size, &block[..whole], &mut shuffled[..whole], tile);
    } else {
        bytes::split(size, &block[..whole], &mut shuffled[..whole]);
    }
    shuffled[whole..].copy_from_slice(&block[whole..]);
    Ok(shuffled)
}

/// Gives the number of bytes written, if they fit.
fn write_stream(stream: &[u8], space: &mut [u8], compress: Compress) -> Option<usize> {
    let (stated_len, rest) = space.split_first_chunk_mut::<4>()?;
    let most = stream.len().min(rest.len());
    let len = compress(stream, &mut rest[..most]).unwrap_or(stream.len());
    if len == stream.len() {
        rest.get_mut(..len)?.copy_from_slice(stream);
    }
    *stated_len = (len as u32).to_le_bytes();
    Some(4 + len)
}
