//! numcodecs's shuffle: the first bytes of all elements, then the second bytes, and so on.

use std::sync::Arc;

use zarr_meta::DataType;

use super::{Built, Outcome, Transpose};
use crate::{ChunkType, Codec, Settings, Sink};

/// To netCDF-C a string has the size of a pointer, however wide it is stored.
const NETCDF_STRING_SIZE: usize = 8;

#[derive(Debug)]
pub(super) struct Shuffle {
    size: usize,
    general: Transpose,
}

pub(super) fn shuffle(settings: &mut Settings, chunk: &ChunkType) -> Built {
    let element_size = chunk.source_size.or(chunk.data_type.size()).unwrap_or(1);
    if settings.is_v3_numcodec() {
        settings.infer("elementsize", element_size);
    }
    let mut size = settings.within("elementsize", 4, 0..=i32::MAX)? as usize;
    // netCDF-C means the element's size by 0. To numcodecs that is no shuffle, so it is spelled out.
    if size == 0 {
        let is_string = matches!(chunk.data_type, DataType::NullTerminated(2..));
        size = if is_string { NETCDF_STRING_SIZE } else { element_size };
        settings.replace("elementsize", size.into());
    }
    Ok(Arc::new(Shuffle::new(size)))
}

impl Shuffle {
    pub fn new(size: usize) -> Self {
        Self { size, general: Transpose::new(vec![1, 0], &ChunkType::new(DataType::UInt8, 2)) }
    }

    /// Gives `rearrange` the whole elements, and their shape as a matrix with one in each row.
    /// As in HDF5, bytes that fill no element stay at the end.
    fn apply(
        &self,
        input: &[u8],
        output: &mut Sink,
        rearrange: impl FnOnce(&[u8], &[u64], &mut Sink) -> Outcome,
    ) -> Outcome {
        let count = input.len() / self.size;
        let (elements, leftover) = input.split_at(count * self.size);
        if count > 0 {
            rearrange(elements, &[count as u64, self.size as u64], output)?;
        }
        output.extend(leftover)
    }
}

/// Written with shifts of whole words, which the compiler turns into vector code.
macro_rules! word_kernels {
    ($($word:ty: $split:ident, $join:ident;)*) => {$(
        fn $split(input: &[u8], output: &mut [u8]) {
            let words = input.as_chunks::<{ size_of::<$word>() }>().0;
            for (byte, plane) in output.chunks_exact_mut(words.len()).enumerate() {
                for (to, word) in plane.iter_mut().zip(words) {
                    *to = (<$word>::from_le_bytes(*word) >> (8 * byte)) as u8;
                }
            }
        }

        fn $join(input: &[u8], output: &mut [u8]) {
            let words = output.as_chunks_mut::<{ size_of::<$word>() }>().0;
            let count = words.len();
            let planes: [&[u8]; size_of::<$word>()] = std::array::from_fn(|byte| &input[byte * count..][..count]);
            for at in 0..count {
                let word = planes.iter().rev().fold(0, |word, plane| word << 8 | <$word>::from(plane[at]));
                words[at] = <$word>::to_le_bytes(word);
            }
        }
    )*};
}

word_kernels! {
    u16: split_2, join_2;
    u32: split_4, join_4;
    u64: split_8, join_8;
}

impl Codec for Shuffle {
    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        self.apply(input, output, |input, matrix, output| {
            let split = match self.size {
                2 => split_2,
                4 => split_4,
                8 => split_8,
                _ => return self.general.encode(input, matrix, output),
            };
            output.grow(input.len()).map(|space| split(input, space))
        })
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        self.apply(input, output, |input, matrix, output| {
            let join = match self.size {
                2 => join_2,
                4 => join_4,
                8 => join_8,
                _ => return self.general.decode(input, matrix, output),
            };
            output.grow(input.len()).map(|space| join(input, space))
        })
    }

    fn encoded_len(&self, len: usize) -> Option<usize> {
        Some(len)
    }
}
