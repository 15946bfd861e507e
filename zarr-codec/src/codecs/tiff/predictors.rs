//! TIFF's two predictors, which store each sample of a row as its difference from the one before.

use std::num::Wrapping;
use std::ops::AddAssign;
use std::sync::Arc;

use bytemuck::Pod;
use zarr_meta::{CodecSpec, Json};

use super::{ONLY_DECODES, only_decode};
use crate::codecs::{Built, Outcome};
use crate::{Buffer, ChunkType, Codec, Role, Settings, Sink};

/// Predictor 2. The differences are those of unsigned integers, whatever the type is.
#[derive(Debug)]
struct Horizontal {
    size: usize,
}

pub(in crate::codecs) fn horizontal_predictor(settings: &mut Settings, chunk: &ChunkType) -> Built {
    only_decode(settings)?;
    let data_type = &chunk.data_type;
    let is_number = data_type.is_float() || data_type.int_range().is_some();
    match data_type.size() {
        Some(size @ (1 | 2 | 4 | 8))
            if is_number && data_type.number_bits() == Some(8 * size as u32) =>
        {
            Ok(Arc::new(Horizontal { size }))
        }
        _ => Err(format!("it cannot take {data_type}").into()),
    }
}

/// The bytes need not be aligned.
fn add_up<T: Pod>(row: &mut [u8], from_le: fn(T) -> T)
where
    Wrapping<T>: AddAssign,
{
    let mut sum = Wrapping(T::zeroed());
    for sample in row.chunks_exact_mut(size_of::<T>()) {
        sum += Wrapping(from_le(bytemuck::pod_read_unaligned(sample)));
        // The same swap, if any, leads back.
        sample.copy_from_slice(bytemuck::bytes_of(&from_le(sum.0)));
    }
}

impl Codec for Horizontal {
    fn role(&self) -> Role {
        Role::ArrayToArray
    }

    fn encode(&self, _: &[u8], _: &[u64], _: &mut Sink) -> Outcome {
        Err(ONLY_DECODES.into())
    }

    fn decode(&self, input: &[u8], shape: &[u64], output: &mut Sink) -> Outcome {
        let output = output.grow(input.len())?;
        output.copy_from_slice(input);
        let width = shape.last().map_or(1, |&width| width.max(1) as usize);
        for row in output.chunks_exact_mut(width * self.size) {
            match self.size {
                1 => add_up(row, u8::from_le),
                2 => add_up(row, u16::from_le),
                4 => add_up(row, u32::from_le),
                _ => add_up(row, u64::from_le),
            }
        }
        Ok(())
    }

    fn encoded_len(&self, len: usize) -> Option<usize> {
        Some(len)
    }
}

/// How the codec that makes bytes lays a chunk out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Pixels {
    is_big_endian: bool,
    /// The first axis has the samples of a pixel, and they lie side by side.
    is_chunky: bool,
}

/// virtual-tiff lists the predictor for floats first. But that works on a row's bytes as the file
/// has them, so it is moved behind the codec that makes those. `None` if the list is not such a one.
pub(crate) fn move_float_predictor(specs: &mut [&mut CodecSpec]) -> Option<Pixels> {
    if specs.first()?.name != "imagecodecs_floatpred" {
        return None;
    }
    let is_chunky = specs.get(1)?.name == "transpose"
        && specs[1].get("order") == Some(&vec![0, 2, 1].into())
        && specs.get(2)?.name.trim_start_matches("virtual_tiff.") == "ChunkyCodec";
    if !is_chunky && specs[1].name != "bytes" {
        return None;
    }
    let last = if is_chunky { 2 } else { 1 };
    let is_big_endian = specs[last].get("endian").and_then(Json::as_str) == Some("big");
    specs[..=last].rotate_left(1);
    Some(Pixels { is_big_endian, is_chunky })
}

/// Predictor 3. A row has the highest byte of each float, then the next of each, and so on. The
/// differences are those of these bytes.
#[derive(Debug)]
struct Float {
    size: usize,
    is_big_endian: bool,
    samples_a_pixel: usize,
    row_len: usize,
    chunk_len: usize,
}

pub(in crate::codecs) fn float_predictor(settings: &mut Settings, chunk: &ChunkType) -> Built {
    only_decode(settings)?;
    let Pixels { is_big_endian, is_chunky } = chunk
        .tiff_pixels
        .ok_or("it is supported only in the lists of codecs that virtual-tiff writes")?;
    let data_type = &chunk.data_type;
    let size = data_type.size().filter(|&size| size > 1 && data_type.is_float());
    let size = size.ok_or_else(|| format!("it cannot take {data_type}"))?;
    if settings.required::<String>("dtype")?.parse().ok().as_ref() != Some(data_type) {
        return Err(format!("its dtype is not {data_type}").into());
    }
    if settings.or::<i64>("axis", -1)? != -1 || settings.or::<i64>("dist", 1)? != 1 {
        return Err("only axis -1 and dist 1 are supported".into());
    }
    let shape: Vec<usize> = settings.required("shape")?;
    let chunk_len = shape.iter().try_fold(size, |len, &length| len.checked_mul(length));
    match (&shape[..], chunk_len) {
        (&[first, .., width], Some(chunk_len @ 1..)) => {
            let samples_a_pixel = if is_chunky { first } else { 1 };
            let row_len = width * samples_a_pixel * size;
            Ok(Arc::new(Float { size, is_big_endian, samples_a_pixel, row_len, chunk_len }))
        }
        _ => Err(format!("its shape {shape:?} is not that of a tile").into()),
    }
}

impl Codec for Float {
    fn encode(&self, _: &[u8], _: &[u64], _: &mut Sink) -> Outcome {
        Err(ONLY_DECODES.into())
    }

    fn decode(&self, input: &[u8], _: &[u64], output: &mut Sink) -> Outcome {
        let &Self { size, samples_a_pixel, row_len, .. } = self;
        if input.len() != self.chunk_len {
            return Err("its shape is not that of the chunk".into());
        }
        let mut sums = Buffer::with_len(row_len)?;
        let output = output.grow(input.len())?;
        for (stored, row) in input.chunks_exact(row_len).zip(output.chunks_exact_mut(row_len)) {
            let sums = &mut sums[..];
            sums.copy_from_slice(stored);
            for at in samples_a_pixel..row_len {
                sums[at] = sums[at].wrapping_add(sums[at - samples_a_pixel]);
            }
            for (nth, plane) in sums.chunks_exact(row_len / size).enumerate() {
                let place = if self.is_big_endian { nth } else { size - 1 - nth };
                row.chunks_exact_mut(size).zip(plane).for_each(|(to, &byte)| to[place] = byte);
            }
        }
        Ok(())
    }

    fn encoded_len(&self, len: usize) -> Option<usize> {
        Some(len)
    }
}
