//! numcodecs's shuffle: the first bytes of all elements, then the second bytes, and so on.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(feature = "blosc")]
pub(super) mod bits;
pub(super) mod bytes;

use std::sync::Arc;

use zarr_meta::{DataType, Json};

use super::{Built, Outcome};
use crate::{ChunkType, Codec, Settings, Sink};

/// To netCDF-C a string has the size of a pointer, however wide it is stored.
const NETCDF_STRING_SIZE: usize = 8;

#[derive(Debug)]
struct Shuffle {
    size: usize,
}

pub(super) fn shuffle(settings: &mut Settings, chunk: &ChunkType) -> Built {
    let element_size = chunk.source_size.or(chunk.data_type.size()).unwrap_or(1);
    if settings.is_v3_numcodec {
        settings.infer("elementsize", element_size);
    }
    // netCDF-C may write the setting as text, which numcodecs cannot use.
    let is_netcdfs = matches!(settings.json("elementsize"), Some(Json::String(_)));
    let mut size = settings.within("elementsize", 4, 0..=i32::MAX)? as usize;
    // By 0, netCDF-C means the element's size and numcodecs means no shuffle. Only v2 has both
    // writers, and there the size is spelled out.
    if size == 0 && (is_netcdfs || !settings.is_v3_numcodec) {
        size = match chunk.data_type {
            _ if !is_netcdfs => 1,
            DataType::NullTerminated(2..) => NETCDF_STRING_SIZE,
            _ => element_size,
        };
        settings.replace("elementsize", size.into());
    }
    Ok(Arc::new(Shuffle { size }))
}

impl Shuffle {
    /// Gives `rearrange` the whole elements, their number and the space for them.
    /// As in HDF5, bytes that fill no element stay at the end.
    fn apply(
        &self,
        input: &[u8],
        output: &mut Sink,
        rearrange: impl FnOnce(&[u8], usize, &mut [u8]),
    ) -> Outcome {
        let count = input.len().checked_div(self.size).unwrap_or(0);
        let (elements, leftover) = input.split_at(count * self.size);
        if count > 0 {
            rearrange(elements, count, output.grow(elements.len())?);
        }
        output.extend(leftover)
    }
}

impl Codec for Shuffle {
    fn encode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        self.apply(input, output, |elements, _, planes| bytes::split(self.size, elements, planes))
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        self.apply(input, output, |planes, count, elements| {
            bytes::join(self.size, &|byte| &planes[byte * count..], elements);
        })
    }

    fn encoded_len(&self, len: usize) -> Option<usize> {
        Some(len)
    }
}
