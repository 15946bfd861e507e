//! Where the elements of a read go, and the arrays whose elements come from other arrays.
#![allow(unsafe_code)]

use std::any::Any;

use zarr_index::Part;
use zarr_memory::Caching;
use zarr_shard::{Output, Reader, Workers};

use crate::{Location, Result, Threads};

/// Where the elements of one call go, and how it reads them.
#[derive(Debug, Clone, Copy)]
pub struct Destination<'a> {
    output: &'a Output<'a>,
    pub(crate) is_blank: bool,
    pub(crate) caching: Caching,
    pub(crate) threads: Option<&'a Threads>,
}

impl<'a> Destination<'a> {
    /// `is_blank` says that the output is zeros.
    ///
    /// # Safety
    ///
    /// No two elements of the parts that are read into it at the same time may have the same place.
    pub unsafe fn new(output: &'a Output<'a>, is_blank: bool) -> Self {
        Self { output, is_blank, caching: Caching::OnReuse, threads: None }
    }

    /// The same read into other buffers, which are as blank as these.
    ///
    /// # Safety
    ///
    /// As for [`new`](Self::new).
    pub unsafe fn redirected(self, output: &'a Output<'a>) -> Self {
        Self { output, ..self }
    }

    /// The buffers.
    pub fn output(self) -> &'a Output<'a> {
        self.output
    }

    /// For buffers that have been used before.
    #[must_use]
    pub fn not_blank(self) -> Self {
        Self { is_blank: false, ..self }
    }

    /// For a pass over a whole array: nothing is left in the cache.
    #[must_use]
    pub fn uncached(self) -> Self {
        Self { caching: Caching::Off, ..self }
    }

    /// Decodes on `threads`, in place of the first array's.
    #[must_use]
    pub fn on(self, threads: &'a Threads) -> Self {
        Self { threads: Some(threads), ..self }
    }

    pub(crate) fn reader<'r>(self, workers: &'r dyn Workers) -> Reader<'r>
    where
        'a: 'r,
    {
        // SAFETY: places differ, as `new` was promised. Each step is taken once, and an attempt
        // begins only when all steps of the one before have ended.
        let mut reader = unsafe { self.output.shared_reader(workers) };
        reader.output_is_blank = self.is_blank;
        reader
    }
}

/// Gives the values of the arrays at a [location](Location::computed_by) that has only their
/// documents. That is how a view goes where an array goes.
pub trait Computed: Any + Send + Sync {
    /// Reads `part` of the array at `path` in the store.
    fn read(&self, path: &str, part: &Part, destination: Destination) -> Result<()>;

    /// Where the values come from, so that a job can refuse to overwrite that.
    fn sources(&self) -> Vec<Location>;
}
