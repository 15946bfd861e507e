//! A variable's chunks. Most are a range of the file, and the others are made from ranges.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use zarr_array::codec::{Buffer, Chain, ChunkType, Registry};
use zarr_array::grid::order::unravel;
use zarr_array::meta::ByteOrder;
use zarr_array::{Bytes, CodecSpec, DataType, Result};

use crate::contiguous::Contiguous;
use crate::fault::{Parsed, damaged, size_of, unsupported};
use crate::file::File;
use crate::hdf5::{ChunkIndex, Entry, Text};
use crate::reader::Reader;

/// The most bytes of a chunk that is made here, outside the engine's budgets.
const MOST_MADE: u64 = 256 << 20;
/// The most chunks that are listed though the file does not hold them.
const MOST_UNWRITTEN: u64 = 1 << 22;

#[derive(Debug)]
pub(crate) struct Chunks {
    pub element: Element,
    pub shape: Vec<u64>,
    /// The shape that is stored. It is smaller if another variable has made a dimension longer.
    pub extent: Vec<u64>,
    pub chunk_shape: Vec<u64>,
    /// The value of cells beyond the extent, and Zarr's fill value. It is little-endian.
    pub fill: Vec<u8>,
    /// That of absent chunks within the extent.
    pub unwritten: Vec<u8>,
    /// In the order in which they were applied.
    pub filters: Vec<CodecSpec>,
    pub layout: Layout,
}

/// An element as it is stored.
#[derive(Debug, Clone)]
pub(crate) struct Element {
    pub data_type: DataType,
    pub size: u64,
    pub byte_order: ByteOrder,
    pub text: Option<Text>,
}

#[derive(Debug)]
pub(crate) enum Layout {
    Unwritten,
    /// One chunk, in the header.
    Compact(Bytes),
    Contiguous(Contiguous),
    /// The entries are sorted.
    Chunked(ChunkIndex, OnceLock<Vec<Entry>>),
}

/// How a chunk's key is answered.
pub(crate) enum Source {
    Absent,
    Range(Range<u64>),
    Made,
}

impl Chunks {
    /// Those of the Zarr array.
    pub fn codecs(&self) -> Vec<CodecSpec> {
        let Element { data_type, byte_order, text, .. } = &self.element;
        let endian = if *byte_order == ByteOrder::Big { "big" } else { "little" };
        let first = match text {
            Some(_) => CodecSpec::new("vlen-utf8"),
            None if data_type.size() == Some(1) => CodecSpec::new("bytes"),
            None => CodecSpec::new("bytes").with("endian", endian),
        };
        let filters = self.filters.iter().filter(|_| self.keeps_filters()).cloned();
        std::iter::once(first).chain(filters).collect()
    }

    /// numcodecs shuffles only whole elements, so it could not read a copy of chunks that were
    /// shuffled with their checksum, or after compression.
    fn keeps_filters(&self) -> bool {
        let fits = |earlier: &CodecSpec| {
            earlier.name == "numcodecs.fletcher32" && 4 % self.element.size == 0
        };
        let shuffle = self.filters.iter().rposition(|filter| filter.name == "numcodecs.shuffle");
        self.element.text.is_none() && self.filters[..shuffle.unwrap_or(0)].iter().all(fits)
    }

    /// Whether [`load_index`](Self::load_index) must come before the methods below it.
    pub fn lacks_index(&self) -> bool {
        matches!(&self.layout, Layout::Chunked(_, entries) if entries.get().is_none())
    }

    pub fn load_index(&self, reader: &Reader) -> Parsed<()> {
        if let Layout::Chunked(index, entries) = &self.layout
            && entries.get().is_none()
        {
            let _ = entries.set(index.read(reader, self)?);
        }
        Ok(())
    }

    /// How many chunks the extent has along each axis.
    pub fn counts(&self) -> Vec<u64> {
        self.extent.iter().zip(&self.chunk_shape).map(|(all, one)| all.div_ceil(*one)).collect()
    }

    /// The bytes of a chunk before any filter.
    pub fn chunk_size(&self) -> u64 {
        self.chunk_shape.iter().product::<u64>() * self.element.size
    }

    /// Those that are not absent.
    pub fn all(&self) -> Parsed<Vec<Vec<u64>>> {
        let counts = self.counts();
        let total = size_of(&counts, 1)?;
        let numbers: Vec<u64> = match &self.layout {
            _ if self.unwritten != self.fill && total > MOST_UNWRITTEN => {
                return Err(unsupported("millions of chunks with two fill values"));
            }
            _ if self.unwritten != self.fill => (0..total).collect(),
            Layout::Unwritten => Vec::new(),
            Layout::Compact(_) | Layout::Contiguous(_) => (0..total).collect(),
            Layout::Chunked(_, entries) => entries.wait().iter().map(|it| it.number).collect(),
        };
        Ok(numbers.into_iter().map(|number| unravel(number, &counts).to_vec()).collect())
    }

    /// The ranges of a chunk within the extent, and a bit for each filter that it has skipped.
    pub fn stored(&self, chunk: &[u64]) -> (Vec<Range<u64>>, u32) {
        match &self.layout {
            Layout::Unwritten | Layout::Compact(_) => (Vec::new(), 0),
            Layout::Contiguous(cells) => {
                (cells.ranges(&self.extent, self.element.size, &self.chunk_shape, chunk), 0)
            }
            Layout::Chunked(_, entries) => {
                let number = chunk.iter().zip(self.counts()).fold(0, |sum, (at, n)| sum * n + at);
                let entries = entries.wait();
                let found = entries.binary_search_by_key(&number, |entry| entry.number).ok();
                let entry = found.map(|at| &entries[at]);
                (Vec::from_iter(entry.map(|it| it.range.clone())), entry.map_or(0, |it| it.skipped))
            }
        }
    }

    pub fn source(&self, chunk: &[u64]) -> Source {
        if chunk.iter().zip(self.counts()).any(|(&at, count)| at >= count) {
            return Source::Absent;
        }
        let passes_extent = (0..chunk.len()).any(|axis| {
            let end = (chunk[axis] + 1) * self.chunk_shape[axis];
            self.extent[axis] < end.min(self.shape[axis])
        });
        let (ranges, skipped) = self.stored(chunk);
        match &ranges[..] {
            _ if matches!(self.layout, Layout::Compact(_)) => Source::Made,
            [] if self.unwritten == self.fill => Source::Absent,
            _ if passes_extent || skipped != 0 || !self.keeps_filters() => Source::Made,
            [range] if !self.filters.is_empty() || range.end - range.start == self.chunk_size() => {
                Source::Range(range.clone())
            }
            _ => Source::Made,
        }
    }

    /// The size of a chunk that is [`Source::Made`], if that is known without making it.
    pub fn made_size(&self) -> Option<u64> {
        (self.element.text.is_none() && self.codecs().len() == 1).then(|| self.chunk_size())
    }

    /// Makes a chunk that is [`Source::Made`].
    pub fn make(&self, file: &Arc<File>, chunk: &[u64]) -> Result<Parsed<Bytes>> {
        if self.chunk_size() > MOST_MADE {
            return Ok(Err(unsupported("a chunk of over 256 MiB that must be converted")));
        }
        let (ranges, skipped) = self.stored(chunk);
        let stored = match &self.layout {
            Layout::Compact(bytes) => Some(bytes.to_vec()),
            _ if ranges.is_empty() => None,
            _ => Some(pollster::block_on(file.read_all(&ranges))?.concat()),
        };
        let reader = Reader::new(file);
        reader.run(|| {
            let cells = stored.map(|stored| self.decode(stored, skipped)).transpose()?;
            match &self.element.text {
                Some(text) => self.strings(&reader, text, chunk, cells.as_deref()),
                None => self.numbers(chunk, cells),
            }
        })
    }

    fn decode(&self, mut stored: Vec<u8>, skipped: u32) -> Parsed<Vec<u8>> {
        if !matches!(self.layout, Layout::Chunked(..)) {
            stored.resize(self.chunk_size() as usize, 0);
            return Ok(stored);
        }
        let applied = self.filters.iter().enumerate().filter(|(nth, _)| skipped >> nth & 1 == 0);
        let mut cells = Buffer::default();
        let chain = chain(applied.map(|(_, filter)| filter))?;
        chain.decode(&stored, &[self.chunk_size()], &mut cells).map_err(damaged)?;
        Ok(cells.to_vec())
    }

    /// For each cell of a chunk, whether it is within the extent.
    fn within_extent(&self, chunk: &[u64]) -> impl Iterator<Item = bool> {
        (0..self.chunk_shape.iter().product()).map(move |mut cell: u64| {
            self.chunk_shape.iter().enumerate().rev().all(|(axis, &length)| {
                let at = cell % length;
                cell /= length;
                chunk[axis] * length + at < self.extent[axis]
            })
        })
    }

    fn numbers(&self, chunk: &[u64], cells: Option<Vec<u8>>) -> Parsed<Bytes> {
        let Element { data_type, byte_order, size, .. } = &self.element;
        let [fill, unwritten] = [&self.fill, &self.unwritten].map(|element| {
            let mut stored = element.clone();
            data_type.swap_bytes(byte_order, &mut stored);
            stored
        });
        let mut cells =
            cells.unwrap_or_else(|| unwritten.repeat((self.chunk_size() / size) as usize));
        let ends = chunk.iter().zip(&self.chunk_shape).map(|(at, length)| (at + 1) * length);
        if ends.zip(&self.extent).any(|(end, &extent)| end > extent) {
            let all = cells.chunks_exact_mut(*size as usize).zip(self.within_extent(chunk));
            all.filter(|(_, is_within)| !is_within)
                .for_each(|(cell, _)| cell.copy_from_slice(&fill));
        }
        if self.made_size().is_some() {
            return Ok(cells.into());
        }
        let mut encoded = Buffer::default();
        chain(&self.filters)?
            .encode(&cells, &[self.chunk_size()], &mut encoded)
            .map_err(damaged)?;
        Ok(Bytes::copy_from_slice(&encoded))
    }

    /// In the form of the codec `vlen-utf8`.
    fn strings(
        &self,
        reader: &Reader,
        text: &Text,
        chunk: &[u64],
        cells: Option<&[u8]>,
    ) -> Parsed<Bytes> {
        let size = self.element.size as usize;
        let mut strings = text.strings(reader);
        let mut encoded = Vec::from(((self.chunk_size() / size as u64) as u32).to_le_bytes());
        for (nth, is_within) in self.within_extent(chunk).enumerate() {
            let string = match cells {
                _ if !is_within => &self.fill,
                None => &self.unwritten,
                Some(cells) => strings.get(&cells[nth * size..][..size])?,
            };
            if (encoded.len() + string.len()) as u64 > 4 * MOST_MADE {
                return Err(unsupported("a chunk with over 1 GiB of text"));
            }
            encoded.extend((string.len() as u32).to_le_bytes());
            encoded.extend(string);
        }
        Ok(encoded.into())
    }
}

/// Filters work on bytes, whatever the elements are.
fn chain<'a>(filters: impl IntoIterator<Item = &'a CodecSpec>) -> Parsed<Chain> {
    let mut codecs = vec![CodecSpec::new("bytes")];
    codecs.extend(filters.into_iter().cloned());
    let bytes = ChunkType::new(DataType::UInt8, 1);
    Chain::from_v3(&mut codecs, bytes, &Registry::default()).map_err(unsupported)
}
