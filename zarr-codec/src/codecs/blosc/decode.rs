//! Reads frames, or only the blocks and elements that some ranges touch.

use std::ops::Range;

use smallvec::SmallVec;

use super::ffi;
use super::header::{
    CUT_SHORT, HEADER, Header, LZ4, MAX_STREAMS, SNAPPY, Shuffle, ZLIB, ZSTD, number,
};
use crate::codecs::shuffle::{bits, bytes};
use crate::codecs::{Outcome, zstd};
use crate::{Buffer, Excerpt, Fault, Sink};

/// Ranges grow to multiples of this many elements, which the vector code takes without a remainder.
const GRAIN: usize = 256;

type Streams<'a> = SmallVec<[&'a [u8]; MAX_STREAMS]>;

pub(super) fn all(input: &[u8], output: &mut Sink) -> Outcome {
    let mut frame = Frame::new(Header::read(input)?, Excerpt::whole(input))?;
    let everything = 0..frame.header.decoded_len;
    if everything.is_empty() {
        return Ok(());
    }
    let space = output.grow(everything.end)?;
    if frame.decode(&[everything], space)? { Ok(()) } else { Err(CUT_SHORT.into()) }
}

pub(super) fn ranges(
    input: Excerpt,
    wanted: &[Range<usize>],
    output: &mut [u8],
) -> Result<bool, Fault> {
    let Some(head) = input.get(0..HEADER) else { return Ok(false) };
    let mut frame = Frame::new(Header::read(head)?, input)?;
    // Decoding it all reports a wrong length.
    if frame.header.decoded_len != output.len() || span(&frame.header, wanted).is_none() {
        return Ok(false);
    }
    frame.decode(wanted, output)
}

pub(super) fn encoded_range(head: &[u8], wanted: &[Range<usize>]) -> Option<Range<usize>> {
    let header = Header::read(head).ok()?;
    let span = span(&header, wanted)?;
    if header.is_uncompressed() {
        return Some(HEADER + span.start..HEADER + span.end);
    }
    let offsets = head.get(HEADER..header.table_end())?.as_chunks().0;
    let touched =
        || touched_blocks(header.block_size, wanted).map(|(nth, _)| number(&offsets[nth]));
    let first = touched().min()?;
    let last = touched().max()?;
    let following = offsets.iter().map(number).filter(|&offset| offset > last).min();
    let end = following.unwrap_or(header.frame_len);
    (first >= header.table_end() && last < end && end <= header.frame_len).then_some(first..end)
}

/// From the first wanted byte to the last, if the frame has them.
fn span(header: &Header, wanted: &[Range<usize>]) -> Option<Range<usize>> {
    let span = wanted.first()?.start..wanted.last()?.end;
    (!span.is_empty() && span.end <= header.decoded_len).then_some(span)
}

/// The number of each block that `wanted` touches, with the ranges that do.
fn touched_blocks(
    block_size: usize,
    mut wanted: &[Range<usize>],
) -> impl Iterator<Item = (usize, &[Range<usize>])> {
    let mut end = 0;
    std::iter::from_fn(move || {
        wanted = &wanted[wanted.partition_point(|range| range.end <= end)..];
        let nth = wanted.first()?.start.max(end) / block_size;
        end = (nth + 1) * block_size;
        Some((nth, &wanted[..wanted.partition_point(|range| range.start < end)]))
    })
}

/// The runs of elements that cover `wanted` in a block of `count` elements at byte `start`.
fn element_runs(
    wanted: &[Range<usize>],
    start: usize,
    size: usize,
    count: usize,
) -> impl Iterator<Item = Range<usize>> {
    let grain = GRAIN * size;
    let mut ranges = wanted.iter().peekable();
    std::iter::from_fn(move || {
        let first = ranges.next()?;
        let mut end = (first.end - start).next_multiple_of(grain);
        while let Some(near) = ranges.next_if(|range| range.start - start < end + grain) {
            if near.end - start > end {
                end = (near.end - start).next_multiple_of(grain);
            }
        }
        Some(first.start.saturating_sub(start) / grain * GRAIN..count.min(end / size))
    })
}

/// The byte that an LZ4 stream repeats `len` times, if that is all it does. The highest and lowest
/// bytes of numbers often make such planes, and LZ4 is several times slower at them than a fill.
fn repeated_byte(stream: &[u8], len: usize) -> Option<u8> {
    // One literal, a match at a distance of 1, and the five literals that end every stream.
    let (start, literals) = stream.split_last_chunk::<5>()?;
    let [0x1f, byte, 1, 0, ref full @ .., last @ 0..=254, 0x50] = *start else { return None };
    let is_run = *literals == [byte; 5] && full.iter().all(|&part| part == 255);
    let match_len = 19 + 255 * full.len() as u64 + u64::from(last);
    (is_run && 1 + match_len + 5 == len as u64).then_some(byte)
}

struct Frame<'a> {
    header: Header,
    input: Excerpt<'a>,
    inflater: Option<libdeflater::Decompressor>,
}

impl<'a> Frame<'a> {
    fn new(header: Header, input: Excerpt<'a>) -> Result<Self, Fault> {
        if header.frame_len > input.total_len() {
            return Err(CUT_SHORT.into());
        }
        Ok(Self { header, input, inflater: None })
    }

    /// Gives `false` if the excerpt lacks some of the bytes.
    fn decode(&mut self, wanted: &[Range<usize>], output: &mut [u8]) -> Result<bool, Fault> {
        if self.header.is_uncompressed() {
            return Ok(self.copy(wanted, output).is_some());
        }
        let mut scratch = Buffer::default();
        for (nth, wanted) in touched_blocks(self.header.block_size, wanted) {
            let start = nth * self.header.block_size;
            let end = output.len().min(start + self.header.block_size);
            let block = &mut output[start..end];
            let Some(streams) = self.streams(nth, block.len())? else { return Ok(false) };
            if self.header.shuffle(block.len()) == Shuffle::None {
                let needed = wanted.last().map_or(0, |last| last.end - start);
                self.decode_plain(&streams, needed, block)?;
            } else {
                self.decode_shuffled(&streams, wanted, start, block, &mut scratch)?;
            }
        }
        Ok(true)
    }

    fn copy(&self, wanted: &[Range<usize>], output: &mut [u8]) -> Option<()> {
        for range in wanted {
            let stored = self.input.get(HEADER + range.start..HEADER + range.end)?;
            output[range.clone()].copy_from_slice(stored);
        }
        Some(())
    }

    /// `None` if the bytes are in the frame, but not in the excerpt.
    fn bytes_at(&self, offset: usize, len: usize) -> Result<Option<&'a [u8]>, Fault> {
        let end = offset.checked_add(len).filter(|&end| end <= self.header.frame_len);
        Ok(self.input.get(offset..end.ok_or("a block lies beyond the end of the chunk")?))
    }

    fn number_at(&self, offset: usize) -> Result<Option<usize>, Fault> {
        Ok(self.bytes_at(offset, 4)?.and_then(<[u8]>::first_chunk).map(number))
    }

    /// The streams of a block, as they are stored.
    fn streams(&self, nth: usize, block_len: usize) -> Result<Option<Streams<'a>>, Fault> {
        let Some(mut offset) = self.number_at(HEADER + 4 * nth)? else { return Ok(None) };
        let mut streams = Streams::new();
        for _ in 0..self.header.stream_count(block_len) {
            let Some(len) = self.number_at(offset)? else { return Ok(None) };
            let Some(stream) = self.bytes_at(offset + 4, len)? else { return Ok(None) };
            streams.push(stream);
            offset += 4 + len;
        }
        Ok(Some(streams))
    }

    /// Fills at least the first `needed` bytes of `block`.
    fn decode_plain(&mut self, streams: &[&[u8]], needed: usize, block: &mut [u8]) -> Outcome {
        let stream_len = block.len() / streams.len();
        let spaces = block.chunks_exact_mut(stream_len).take(needed.div_ceil(stream_len));
        for (nth, (stored, space)) in streams.iter().zip(spaces).enumerate() {
            let needed = stream_len.min(needed - nth * stream_len);
            if stored.len() == stream_len {
                space[..needed].copy_from_slice(&stored[..needed]);
            } else {
                self.decompress(stored, needed, space)?;
            }
        }
        Ok(())
    }

    /// Fills at least the `wanted` bytes of `block`, which is at byte `start` of the chunk.
    fn decode_shuffled(
        &mut self,
        stored: &[&[u8]],
        wanted: &[Range<usize>],
        start: usize,
        block: &mut [u8],
        scratch: &mut Buffer,
    ) -> Outcome {
        let size = self.header.type_size;
        let count = block.len() / size;
        let has_bits = self.header.shuffle(block.len()) == Shuffle::Bits;
        let stream_len = block.len() / stored.len();

        // Each stream ends with a plane or a row of bits, whose last elements may be unwanted.
        let last_run = element_runs(&wanted[wanted.len().saturating_sub(1)..], start, size, count);
        let unwanted = count - last_run.last().map_or(count, |run| run.end);
        let needed = stream_len - if has_bits { unwanted / 8 } else { unwanted };

        scratch.resize(bits::scratch_len(size) + block.len())?;
        let (tile, spaces) = scratch.split_at_mut(bits::scratch_len(size));
        let mut streams = Streams::new();
        for (&stored, space) in stored.iter().zip(spaces.chunks_exact_mut(stream_len)) {
            if stored.len() == stream_len {
                streams.push(stored);
            } else {
                self.decompress(stored, needed, space)?;
                streams.push(space);
            }
        }

        let plane = |byte: usize| match streams[..] {
            [only] => &only[byte * count..],
            _ => streams[byte],
        };
        for run in element_runs(wanted, start, size, count) {
            let elements = &mut block[run.start * size..run.end * size];
            if has_bits {
                bits::join(size, &|byte| &plane(byte)[run.start / 8..], count / 8, elements, tile);
            } else {
                bytes::join(size, &|byte| &plane(byte)[run.start..], elements);
            }
        }
        if let [only] = streams[..] {
            block[count * size..].copy_from_slice(&only[count * size..]);
        }
        Ok(())
    }

    /// Fills at least the first `needed` bytes of `space`, which has the stream's decoded length.
    fn decompress(&mut self, stored: &[u8], needed: usize, space: &mut [u8]) -> Outcome {
        let mut expected = space.len();
        let written = match self.header.compressor() {
            LZ4 => {
                if let Some(byte) = repeated_byte(stored, space.len()) {
                    space[..needed].fill(byte);
                    return Ok(());
                }
                expected = needed;
                ffi::decompress_lz4(stored, space, needed)
            }
            SNAPPY => Some(snap::raw::Decoder::new().decompress(stored, space)?),
            ZLIB => Some(self.inflater.get_or_insert_default().zlib_decompress(stored, space)?),
            ZSTD => Some(zstd::decompress(stored, space)?),
            _ => ffi::decompress_blosclz(stored, space),
        };
        match written {
            None | Some(0) => Err("a block is damaged".into()),
            Some(written) if written < expected => {
                Err("a block is shorter than the header says".into())
            }
            Some(_) => Ok(()),
        }
    }
}
