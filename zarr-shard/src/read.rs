//! Takes the steps of a read, and decodes into the caller's buffers.

use std::ops::Range;
use std::sync::Arc;

use zarr_codec::Buffer;
use zarr_index::Part;

use crate::blocks::BlocksStep;
use crate::cache::ITSELF;
use crate::index_step::IndexStep;
use crate::ranges::{Chunks, SLAB_BYTES};
use crate::step::{Kind, WholeStep};
use crate::{CellsMut, DecodedChunks, Error, Layout, Output, Result, ShardIndex, Step, Workers};

/// An uncompressed chunk up to this size is fetched whole, however little of it is selected.
const SMALL_CHUNK: u64 = 16 << 10;

/// Reads stored objects into an [`Output`], from bytes that the caller fetches.
///
/// ```
/// # use zarr_index::Part;
/// # use zarr_meta::{ArrayMetadata, CodecSpec, DataType, Edges, Encoding, GridMetadata};
/// # use zarr_shard::*;
/// # let codecs = vec![CodecSpec::sharding(&[2], [CodecSpec::new("bytes")])];
/// # let grid = GridMetadata::new(vec![Edges::Fixed(4)]);
/// # let mut metadata = ArrayMetadata::new(vec![4], DataType::UInt8, grid, Encoding::V3 { codecs })?;
/// # let layout = Layout::new(&mut metadata, &LayoutOptions::default())?;
/// # let mut draft = Draft::new(&layout, &[4], None)?;
/// # draft.write(&Part::whole(&[4]), Cells::Fixed(&[0, 0, 7, 8]), &Serial)?;
/// # let Outcome::Stored(pieces) = draft.finish()? else { unreachable!() };
/// # let shard = pieces.concat();
/// let mut values = [9; 4];
/// let mut output = Output::new([CellsMut::Fixed(&mut values)]);
/// let mut reader = output.reader();
///
/// let mut steps = vec![reader.start(&layout, &[4], &Part::whole(&[4]))?];
/// while let Some(step) = steps.pop() {
///     let range = step.need().within(shard.len() as u64);
///     let bytes = &shard[range.start as usize..range.end as usize]; // Your own I/O goes here.
///     steps.extend(reader.advance(&step, bytes, shard.len() as u64)?);
/// }
/// # drop(output);
/// assert_eq!(values, [0, 0, 7, 8]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Panics
///
/// Its methods panic if a buffer is of the wrong kind, or too short for the part.
#[non_exhaustive]
pub struct Reader<'a> {
    pub(crate) output: &'a Output<'a>,
    pub(crate) workers: &'a dyn Workers,
    /// Ranges with at most this many bytes between them become one. Default 8 KiB.
    pub max_gap: u64,
    /// Ranges are joined up to this length. Default 256 KiB.
    pub max_len: u64,
    /// Asks for all of an uncompressed chunk, and not for the selected bytes alone.
    pub whole_chunks: bool,
    /// May ask for the head of a large compressed chunk, and then for some of its blocks.
    pub compressed_ranges: bool,
    /// Where the decoded chunks of the object are kept. Give each object its own.
    pub cache: Option<&'a dyn DecodedChunks>,
    /// Makes an absent chunk or inner chunk an error.
    pub require_chunks: bool,
    /// The output is known to be zeros, so such a fill value need not be written.
    pub output_is_blank: bool,
}

impl<'a> Reader<'a> {
    /// The caller vouches that nothing else writes the same places of `output` meanwhile.
    pub(crate) fn new(output: &'a Output<'a>, workers: &'a dyn Workers) -> Self {
        Self {
            output,
            workers,
            max_gap: 8 << 10,
            max_len: SLAB_BYTES,
            whole_chunks: false,
            compressed_ranges: false,
            cache: None,
            require_chunks: false,
            output_is_blank: false,
        }
    }

    /// The first step in reading `part` of an object of `shape`. If the object then turns out not
    /// to exist, call [`decode`](Self::decode) with no bytes.
    pub fn start(&self, layout: &Arc<Layout>, shape: &[u64], part: &Part) -> Result<Step> {
        if let Some(view) = layout.addressable() {
            return Ok(Step(Kind::Index(IndexStep::new(view, shape, part)?)));
        }
        if let Some(plain) = layout.in_stored_order(shape, part) {
            return self.start(plain.layout, &plain.shape, &plain.part);
        }
        let limit = *layout.chain.encoded_len(shape)?.end() as u64;
        if self.takes_raw_ranges(layout, shape)
            && (limit > SLAB_BYTES || !part.covers(shape))
            && part.count() > 0
        {
            let steps = Chunks::slabs(layout, shape, part)?.into_steps(self);
            return Ok(Step(Kind::Uncompressed(steps.collect())));
        }
        let step =
            WholeStep { layout: layout.clone(), shape: shape.into(), part: part.clone(), limit };
        Ok(BlocksStep::first(&step, self).unwrap_or_else(|| Step(Kind::Whole(Box::new(step)))))
    }

    /// Whether chunks of this kind are uncompressed, and worth reading by range.
    pub(crate) fn takes_raw_ranges(&self, layout: &Layout, shape: &[u64]) -> bool {
        layout.chain.is_identity() && layout.decoded_size(shape) > SMALL_CHUNK && !self.whole_chunks
    }

    /// Takes `step`, given the `bytes` that it [needs](Step::need) and the length of the whole
    /// stored object. Elements go to the output, and the steps that follow are returned.
    pub fn advance(&mut self, step: &Step, bytes: &[u8], object_len: u64) -> Result<Vec<Step>> {
        self.take(step, bytes, object_len)
    }

    /// As [`advance`](Self::advance), with an index from [`Step::parse_index`] in place of its bytes.
    pub fn advance_with_index(&self, step: &Step, index: &ShardIndex) -> Result<Vec<Step>> {
        step.as_index()?.follow(index, self)
    }

    /// Reads `part` from all the bytes of an object of `shape`, or from its absence.
    pub fn decode(
        &mut self,
        layout: &Layout,
        stored: Option<&[u8]>,
        shape: &[u64],
        part: &Part,
    ) -> Result<()> {
        self.decode_whole(layout, stored, &ITSELF, shape, part)
    }

    fn take(&self, step: &Step, bytes: &[u8], object_len: u64) -> Result<Vec<Step>> {
        match &step.0 {
            Kind::Whole(step) => {
                self.decode_whole(&step.layout, Some(bytes), &ITSELF, &step.shape, &step.part)?;
                Ok(Vec::new())
            }
            Kind::Index(step) => step.follow(&step.parse(bytes, object_len)?, self),
            Kind::Range(step) => step.decode(bytes, self).map(|()| Vec::new()),
            Kind::Blocks(step) => step.take(bytes, object_len, self),
            Kind::Uncompressed(steps) => {
                steps[0].check_object_len(object_len)?;
                steps[0].decode(bytes, self)?;
                Ok(steps[1..].iter().cloned().map(Kind::Range).map(Step).collect())
            }
        }
    }

    /// The cache knows these bytes by the range `name`.
    pub(crate) fn decode_whole(
        &self,
        layout: &Layout,
        stored: Option<&[u8]>,
        name: &Range<u64>,
        shape: &[u64],
        part: &Part,
    ) -> Result<()> {
        let Some(stored) = stored else { return self.fill_absent(layout, shape, part) };
        let Some(view) = &layout.shard else {
            return self.decode_chunk(layout, stored, name, shape, part);
        };
        // The ranges within these bytes are not those of the stored object.
        let reader = Self { cache: None, ..*self };
        let first = Step(Kind::Index(IndexStep::new(view, shape, part)?));
        let Some(wrapper) = &view.wrapper else { return reader.take_all(&first, stored) };
        let mut unwrapped = Buffer::default();
        wrapper.decode(stored, &[], &mut unwrapped)?;
        reader.take_all(&first, &unwrapped)
    }

    /// Takes the same steps as any other read of a shard, on bytes that are at hand.
    fn take_all(&self, step: &Step, object: &[u8]) -> Result<()> {
        let range = step.need().within(object.len() as u64);
        let bytes = &object[range.start as usize..range.end as usize];
        let steps = self.take(step, bytes, object.len() as u64)?;
        let bytes_each = steps.first().map_or(0, Step::decoded_size);
        let take = |nth: usize| self.take_all(&steps[nth], object);
        crate::try_map(self.workers, steps.len(), bytes_each, take).map(drop)
    }

    fn fill_absent(&self, layout: &Layout, shape: &[u64], part: &Part) -> Result<()> {
        if let Some(problem) = &layout.fill.unclear {
            return Err(Error::UnclearFill(problem.clone()));
        }
        if self.require_chunks {
            return Err(Error::Missing);
        }
        let fill = &layout.fill.element;
        match layout.element_size {
            Some(_) => self.output.fill(fill, self.output_is_blank, shape, part),
            None => self.output.scatter_variable(shape, part, &|_| fill),
        }
        Ok(())
    }

    /// Whether `next`, which starts no earlier, is fetched together with `range`.
    pub(crate) fn joins(&self, range: &Range<u64>, next: &Range<u64>) -> bool {
        let is_near = next.start <= range.end.saturating_add(self.max_gap);
        let fits = next.end <= range.end || next.end - range.start <= self.max_len;
        next.is_empty() == range.is_empty() && is_near && fits
    }

    pub(crate) fn only_checks(&self) -> bool {
        self.output.is_nowhere()
    }
}

impl Layout {
    /// Reads `part` from all the bytes of an object of `shape`, on the calling thread.
    ///
    /// # Panics
    ///
    /// If `cells` is of the wrong kind or too short for the part.
    pub fn read(
        &self,
        stored: Option<&[u8]>,
        shape: &[u64],
        part: &Part,
        cells: CellsMut,
    ) -> Result<()> {
        Output::new([cells]).reader().decode(self, stored, shape, part)
    }
}
