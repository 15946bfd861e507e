//! The layout of a frame: a header, the offset of each block, and the blocks in any order.
//!
//! A block is shuffled, and is then one stream or one for each byte of the type. Each stream has its
//! length before it, and is not compressed if that is its decoded length.

use crate::Fault;

pub(super) const HEADER: usize = 16;
/// Lengths and offsets are signed 32-bit numbers.
pub(super) const MAX_LEN: usize = i32::MAX as usize - HEADER;
pub(super) const CUT_SHORT: &str = "it is cut short";

const FORMAT_VERSION: u8 = 2;
/// Every compressor's streams are still in their first version.
const STREAM_VERSION: u8 = 1;

// The flags. The compressor is in the highest three bits.
pub(super) const BYTE_SHUFFLE: u8 = 0x01;
/// The decoded bytes follow the header as they are, whatever the other flags say.
pub(super) const UNCOMPRESSED: u8 = 0x02;
pub(super) const BIT_SHUFFLE: u8 = 0x04;
const RESERVED: u8 = 0x08;
pub(super) const ONE_STREAM: u8 = 0x10;
const COMPRESSOR: u8 = 0xe0;

// BloscLZ is 0.
pub(super) const LZ4: u8 = 1 << 5;
pub(super) const SNAPPY: u8 = 2 << 5;
pub(super) const ZLIB: u8 = 3 << 5;
pub(super) const ZSTD: u8 = 4 << 5;

/// Blocks of larger types are one stream.
pub(super) const MAX_STREAMS: usize = 16;
/// Neither a chunk nor a stream of a split block is compressed below this length.
pub(super) const MIN_STREAM: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Shuffle {
    None,
    Bytes,
    Bits,
}

#[derive(Debug)]
pub(super) struct Header {
    pub flags: u8,
    pub type_size: usize,
    pub decoded_len: usize,
    pub block_size: usize,
    /// Some writers pad their chunks beyond this.
    pub frame_len: usize,
}

pub(super) fn number(bytes: &[u8; 4]) -> usize {
    u32::from_le_bytes(*bytes) as usize
}

pub(super) fn can_split(type_size: usize, block_size: usize) -> bool {
    type_size <= MAX_STREAMS && block_size / type_size >= MIN_STREAM
}

impl Header {
    pub fn read(head: &[u8]) -> Result<Self, Fault> {
        let Some([fields, decoded_len, block_size, frame_len]) = head.as_chunks().0.first_chunk()
        else {
            return Err(CUT_SHORT.into());
        };
        let [version, stream_version, flags, type_size] = *fields;
        let header = Self {
            flags,
            type_size: type_size.into(),
            decoded_len: number(decoded_len),
            block_size: number(block_size),
            frame_len: number(frame_len),
        };
        let is_valid = version == FORMAT_VERSION
            && header.frame_len >= HEADER
            && (header.decoded_len == 0 || header.is_consistent(stream_version));
        if is_valid { Ok(header) } else { Err("the Blosc header is invalid".into()) }
    }

    fn is_consistent(&self, stream_version: u8) -> bool {
        let has_blocks = self.flags & RESERVED == 0
            && self.type_size > 0
            && self.decoded_len <= MAX_LEN
            && (1..=self.decoded_len).contains(&self.block_size);
        if !has_blocks {
            return false;
        }
        if self.is_uncompressed() {
            return self.frame_len == HEADER + self.decoded_len;
        }
        stream_version == STREAM_VERSION
            && self.compressor() <= ZSTD
            && self.block_count() <= (self.frame_len - HEADER) / 4
            && self.block_size.is_multiple_of(self.stream_count(self.block_size))
    }

    pub fn write(&self, frame: &mut [u8]) {
        let fields = [
            [FORMAT_VERSION, STREAM_VERSION, self.flags, self.type_size as u8],
            (self.decoded_len as u32).to_le_bytes(),
            (self.block_size as u32).to_le_bytes(),
            (self.frame_len as u32).to_le_bytes(),
        ];
        frame[..HEADER].copy_from_slice(fields.as_flattened());
    }

    pub fn is_uncompressed(&self) -> bool {
        self.flags & UNCOMPRESSED != 0
    }

    pub fn compressor(&self) -> u8 {
        self.flags & COMPRESSOR
    }

    pub fn block_count(&self) -> usize {
        self.decoded_len.div_ceil(self.block_size)
    }

    /// Where the blocks' offsets end.
    pub fn table_end(&self) -> usize {
        HEADER + 4 * self.block_count()
    }

    /// Frames from before the flag for one stream leave it to the sizes. A short last block is never
    /// split.
    pub fn stream_count(&self, block_len: usize) -> usize {
        let is_split = self.flags & ONE_STREAM == 0
            && block_len == self.block_size
            && can_split(self.type_size, block_len);
        if is_split { self.type_size } else { 1 }
    }

    /// What is done to the whole elements of a block. Bytes after them stay in place.
    pub fn shuffle(&self, block_len: usize) -> Shuffle {
        let count = block_len / self.type_size;
        if count == 0 {
            Shuffle::None
        } else if self.flags & BYTE_SHUFFLE != 0 && self.type_size > 1 {
            Shuffle::Bytes
        } else if self.flags & BIT_SHUFFLE != 0 && count.is_multiple_of(8) {
            Shuffle::Bits
        } else {
            Shuffle::None
        }
    }
}
