//! The trait that a codec implements.

use std::fmt::Debug;
use std::ops::Range;

use zarr_meta::{ByteOrder, DataType, ZarrFormat};

use crate::codecs::Pixels;
use crate::{Excerpt, Sink};

/// Any error of a codec's own. The chain adds the codec's name to it.
pub type Fault = Box<dyn std::error::Error + Send + Sync>;

/// The shape of a chunk.
pub type Shape = smallvec::SmallVec<[u64; 6]>;

/// Where a codec may stand in a v3 list: first the array codecs, then one that makes bytes, then
/// the byte codecs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Role {
    ArrayToArray,
    ArrayToBytes,
    BytesToBytes,
}

/// What reaches a codec from the ones before it.
///
/// ```
/// use zarr_codec::ChunkType;
/// use zarr_meta::DataType;
///
/// let mut chunk = ChunkType::new(DataType::Int16, 2);
/// assert_eq!(chunk.fill, [0, 0]);
/// chunk.fill = (-999_i16).to_le_bytes().into();
/// chunk.max_chunk_size = 1 << 20;
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ChunkType {
    /// The type of the elements. Byte codecs see the type that the bytes were made from.
    pub data_type: DataType,
    /// The fill value, as one element.
    pub fill: Vec<u8>,
    /// The number of axes.
    pub rank: usize,
    /// The format of the array.
    pub zarr_format: ZarrFormat,
    /// The byte order of the elements. Only v2 filters see any but little-endian.
    pub byte_order: ByteOrder,
    /// The most bytes that a decoded chunk may have.
    pub max_chunk_size: usize,
    /// The codecs are those of stored data, so a setting that is wrong only for encoding leaves a
    /// chain that can decode. Off by default.
    pub lenient: bool,
    /// A NaN in `fill` stands only for its own bits, so a chunk of other NaNs must be stored.
    /// It matters to codecs that leave out what equals the fill value, as sharding does.
    pub exact_fill: bool,
    /// Why `fill` cannot stand for an absent chunk, if it cannot: the stored value has no clear
    /// meaning, or an earlier codec cannot encode it. `fill` is then the type's default.
    pub unclear_fill: Option<String>,
    /// Encoders give the bytes that zarr-python gives. Without this they may give others, which are
    /// valid and about as few, if that is faster. On by default.
    pub exact_bytes: bool,
    /// The size of the elements that a v2 codec's bytes were made from.
    pub(crate) source_size: Option<usize>,
    /// How the bytes lie that reach TIFF's predictor for floats.
    pub(crate) tiff_pixels: Option<Pixels>,
}

impl ChunkType {
    /// The default limit on a decoded chunk: 4 GiB.
    pub const DEFAULT_MAX_CHUNK_SIZE: usize =
        if usize::BITS > 32 { (4u64 << 30) as usize } else { usize::MAX };

    /// A v3 chunk with the default fill value.
    pub fn new(data_type: DataType, rank: usize) -> Self {
        Self {
            fill: data_type.default_element(),
            zarr_format: ZarrFormat::V3,
            byte_order: ByteOrder::Little,
            max_chunk_size: Self::DEFAULT_MAX_CHUNK_SIZE,
            lenient: false,
            exact_fill: false,
            unclear_fill: None,
            exact_bytes: true,
            source_size: None,
            tiff_pixels: None,
            data_type,
            rank,
        }
    }

    /// Gives the next codec the fill value as this one has changed it.
    pub(crate) fn change_fill(&mut self, data_type: &DataType, fill: Result<Vec<u8>, Fault>) {
        self.data_type = data_type.clone();
        self.fill = fill.unwrap_or_else(|fault| {
            self.unclear_fill.get_or_insert(fault.to_string());
            data_type.default_element()
        });
    }
}

/// One step between a chunk's elements and its stored bytes. See [`Registry`](crate::Registry)
/// for an example.
///
/// In every method `shape` is the chunk's shape on the decoded side of this codec.
pub trait Codec: Debug + Send + Sync {
    /// What the codec takes and gives.
    fn role(&self) -> Role {
        Role::BytesToBytes
    }

    /// Appends the encoded form of `input` to `output`.
    fn encode(&self, input: &[u8], shape: &[u64], output: &mut Sink) -> Result<(), Fault>;

    /// Appends the decoded form of `input` to `output`. `input` may be damaged in any way, though
    /// it has the length that [`encoded_len`](Self::encoded_len) promised.
    fn decode(&self, input: &[u8], shape: &[u64], output: &mut Sink) -> Result<(), Fault>;

    /// Decodes the `wanted` bytes to their own places in `output`, which has the length of the whole
    /// decoded form. Its other bytes may become anything. The ranges ascend and are not empty.
    ///
    /// Returns `false` if the codec cannot do that, or could only by skipping a checksum. All of the
    /// input then goes to [`decode`](Self::decode).
    fn decode_ranges(
        &self,
        _input: Excerpt,
        _wanted: &[Range<usize>],
        _output: &mut [u8],
    ) -> Result<bool, Fault> {
        Ok(false)
    }

    /// How many of the first encoded bytes [`encoded_range`](Self::encoded_range) is likely to need,
    /// for a decoded form of `len` bytes. `None` if no range can be found from them.
    fn head_len(&self, _len: usize) -> Option<usize> {
        None
    }

    /// The encoded bytes that [`decode_ranges`](Self::decode_ranges) needs beside `head`, the first of
    /// them. `None` if it needs them all.
    fn encoded_range(&self, _head: &[u8], _wanted: &[Range<usize>]) -> Option<Range<usize>> {
        None
    }

    /// The encoded length of `len` bytes, if it does not depend on their values.
    fn encoded_len(&self, _len: usize) -> Option<usize> {
        None
    }

    /// Changes `chunk` to what the next codec sees.
    fn encoded_type(&self, _chunk: &mut ChunkType) -> Result<(), Fault> {
        Ok(())
    }

    /// Changes `shape` to what the next codec sees, or refuses a shape that the codec cannot take.
    fn encoded_shape(&self, _shape: &mut Shape) -> Result<(), Fault> {
        Ok(())
    }

    /// Fails if the codec can only decode. A codec that runs a chain of its own forwards this to
    /// [`Chain::check_encoder`](crate::Chain::check_encoder), so that a write is refused before it
    /// begins.
    fn check_encoder(&self) -> Result<(), Fault> {
        Ok(())
    }

    /// Whether both directions merely copy their input, so that the codec can be skipped.
    // Hidden because the chain skips the codec on its word alone: a wrong answer misreads data.
    #[doc(hidden)]
    fn is_identity(&self) -> bool {
        false
    }

    /// The checksum of `input`, if all that the codec does is to append it. That saves a copy.
    // Hidden because it fits only the built-in checksums: four bytes, for every input or for none.
    #[doc(hidden)]
    fn trailer(&self, _input: &[u8]) -> Option<[u8; 4]> {
        None
    }

    /// The order of the axes, if all that the codec does is to transpose them.
    // Hidden because readers then permute the selection and never run the codec, unchecked.
    #[doc(hidden)]
    fn permutation(&self) -> Option<&[usize]> {
        None
    }
}
