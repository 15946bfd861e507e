//! Decodes into the caller's buffers, and runs steps against bytes that can be had by blocking.

use std::ops::Range;
use std::sync::Arc;

use zarr_codec::{Buffer, variable};
use zarr_index::Part;

use crate::{
    CellsMut, Error, IndexRange, IndexStep, Layout, Output, Result, Serial, ShardIndex, Step,
    Workers, try_map,
};

/// When neighbouring byte ranges become one request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Merge {
    /// The most unwanted bytes between two ranges that are joined.
    pub max_gap: u64,
    /// The longest range that joining makes.
    pub max_len: u64,
}

/// What all steps of one read share.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Reader<'a> {
    /// Where the elements go.
    pub output: &'a Output<'a>,
    /// The threads that decode.
    pub workers: &'a dyn Workers,
    /// How byte ranges are joined.
    pub merge: Merge,
    /// Makes an absent chunk or inner chunk an error.
    pub require_chunks: bool,
    /// The output is known to be zeros or empty elements, so such a fill value need not be written.
    pub output_is_blank: bool,
}

/// One version of a stored object, read by blocking.
pub trait Source: Sync {
    /// The source's own error.
    type Error: From<Error> + Send;

    /// The index that `step` needs, fetched or from a cache.
    fn index(&self, step: &IndexStep) -> Result<Arc<ShardIndex>, Self::Error>;

    /// Lends the bytes of `range`.
    fn with_bytes(
        &self,
        range: Range<u64>,
        then: impl FnOnce(&[u8]) -> Result<()>,
    ) -> Result<(), Self::Error>;
}

impl Source for [u8] {
    type Error = Error;

    fn index(&self, step: &IndexStep) -> Result<Arc<ShardIndex>> {
        let bytes = match step.range() {
            IndexRange::Span(range) => {
                &self[range.start as usize..self.len().min(range.end as usize)]
            }
            IndexRange::Suffix(len) => &self[self.len().saturating_sub(len as usize)..],
        };
        step.decode(bytes, self.len() as u64).map(Arc::new)
    }

    fn with_bytes(&self, range: Range<u64>, then: impl FnOnce(&[u8]) -> Result<()>) -> Result<()> {
        then(&self[range.start as usize..range.end as usize])
    }
}

impl<'a> Reader<'a> {
    /// A reader whose ranges suit a local disk.
    pub fn new(output: &'a Output<'a>, workers: &'a dyn Workers) -> Self {
        let merge = Merge { max_gap: 8 << 10, max_len: 256 << 10 };
        Self { output, workers, merge, require_chunks: false, output_is_blank: false }
    }

    /// Runs `step` and all that follow from it.
    fn run_index<S: Source + ?Sized>(&self, step: &IndexStep, source: &S) -> Result<(), S::Error> {
        self.run(&step.plan(&*source.index(step)?, self)?, source)
    }

    /// Runs `steps` and all that follow from them.
    pub fn run<S: Source + ?Sized>(&self, steps: &[Step], source: &S) -> Result<(), S::Error> {
        let weight =
            steps.iter().map(Step::weight).fold(0, u64::saturating_add) / steps.len().max(1) as u64;
        let run = |nth: usize| match &steps[nth] {
            Step::Index(step) => self.run_index(step, source),
            Step::Data(step) => match step.range() {
                Some(range) => source.with_bytes(range, |bytes| step.decode(bytes, self)),
                None => Ok(step.decode(&[], self)?),
            },
        };
        try_map(self.workers, steps.len(), weight, run).map(drop)
    }

    /// Reads `part` from all the bytes of an object of `shape`, or from its absence.
    pub fn decode(
        &self,
        layout: &Layout,
        stored: Option<&[u8]>,
        shape: &[u64],
        part: &Part,
    ) -> Result<()> {
        let Some(stored) = stored else { return self.absent(layout, shape, part) };
        let mut decoded = Buffer::default();
        if let Some(view) = &layout.shard {
            if let Some(wrapper) = &view.wrapper {
                wrapper.decode(stored, &[], &mut decoded)?;
            }
            let shard = if view.wrapper.is_some() { &decoded } else { stored };
            return self.run_index(&IndexStep::new(view, shape, part)?, shard);
        }
        let Some(size) = layout.element_size else {
            layout.chain.decode(stored, shape, &mut decoded)?;
            let elements = variable::unpack(&decoded, shape.iter().product::<u64>() as usize)
                .map_err(Error::from_fault)?;
            self.output.scatter_variable(shape, part, |offset| elements[offset]);
            return Ok(());
        };
        if let Some(rows) = part.as_whole_chunk(shape) {
            self.output
                .with_row(rows, size, |place| layout.chain.decode_into(stored, shape, place))?;
        } else if let Some(elements) = layout.chain.decode_in_place(stored, shape) {
            self.output.scatter(elements, size, shape, part);
        } else {
            layout.chain.decode(stored, shape, &mut decoded)?;
            self.output.scatter(&decoded, size, shape, part);
        }
        Ok(())
    }

    fn absent(&self, layout: &Layout, shape: &[u64], part: &Part) -> Result<()> {
        if let Some(problem) = &layout.fill.unclear {
            return Err(Error::UnclearFill(problem.clone()));
        }
        let fill = &layout.fill.element;
        match layout.element_size {
            _ if self.require_chunks => return Err(Error::Missing),
            Some(_) if self.output_is_blank && fill.iter().all(|&byte| byte == 0) => {}
            Some(_) => self.output.fill(fill, shape, part),
            None => self.output.scatter_variable(shape, part, |_| fill),
        }
        Ok(())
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
        Output::on_this_thread(cells, |output| {
            Reader::new(output, &Serial).decode(self, stored, shape, part)
        })
    }
}
