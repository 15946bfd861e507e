//! Moves elements between chunks and the caller's buffers.
//!
//! Workers write different places of one buffer at the same time, which references cannot
//! express, so [`Output`] keeps raw pointers. Every access is checked against the buffer's length
//! here. That no two workers write the same place is what [`Output::shared_reader`] asks for.
#![allow(unsafe_code)]

mod convert;

use std::fmt;
use std::marker::PhantomData;
use std::ptr::copy_nonoverlapping;

use zarr_index::{Part, Rows};

pub use self::convert::Convert;
use crate::{Reader, Serial, Workers};

/// The caller's elements.
#[derive(Debug, Clone, Copy)]
pub enum Cells<'a> {
    /// Packed little-endian elements of one size.
    Fixed(&'a [u8]),
    /// The bytes of each variable-length element.
    Variable(&'a [&'a [u8]]),
}

/// Room for the caller's elements.
#[derive(Debug)]
pub enum CellsMut<'a> {
    /// Packed little-endian elements of one size.
    Fixed(&'a mut [u8]),
    /// The bytes of each variable-length element.
    Variable(&'a mut [Vec<u8>]),
}

type TakeElements<'a> = dyn Fn(&mut dyn Iterator<Item = (usize, &[u8])>) + Sync + 'a;

/// The buffers that a [`Reader`] fills.
pub struct Output<'a> {
    buffers: Vec<Buffer<'a>>,
    borrow: PhantomData<CellsMut<'a>>,
}

#[derive(Clone)]
struct Buffer<'a> {
    cells: RawCells<'a>,
    /// What elements of a fixed size go through on their way in, in this order.
    conversions: Vec<&'a dyn Convert>,
}

#[derive(Clone, Copy)]
enum RawCells<'a> {
    Fixed(*mut [u8]),
    Variable(*mut [Vec<u8>]),
    Taker(&'a TakeElements<'a>),
}

impl fmt::Debug for Output<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Output").field("buffers", &self.buffers.len()).finish()
    }
}

/// The buffers of each output in turn, for a batch.
impl<'a> FromIterator<Output<'a>> for Output<'a> {
    fn from_iter<I: IntoIterator<Item = Self>>(outputs: I) -> Self {
        let buffers = outputs.into_iter().flat_map(|output| output.buffers).collect();
        Self { buffers, borrow: PhantomData }
    }
}

// SAFETY: the pointers stand for `&mut` borrows of types that are `Send`.
unsafe impl Send for Output<'_> {}
// SAFETY: by the promise of `shared_reader`, threads that share an output write different places.
unsafe impl Sync for Output<'_> {}

const WRONG_KIND: &str = "the buffer holds the wrong kind of element";

impl<'a> Output<'a> {
    /// The nth buffer goes with the nth part of a [`Part::batch`]. With no buffers, a reader
    /// decodes and keeps nothing, which checks the stored bytes.
    pub fn new(buffers: impl IntoIterator<Item = CellsMut<'a>>) -> Self {
        let raw = |cells| match cells {
            CellsMut::Fixed(bytes) => RawCells::Fixed(bytes),
            CellsMut::Variable(elements) => RawCells::Variable(elements),
        };
        Self::of(buffers.into_iter().map(raw))
    }

    fn of(all: impl IntoIterator<Item = RawCells<'a>>) -> Self {
        let buffers = all.into_iter().map(|cells| Buffer { cells, conversions: Vec::new() });
        Self { buffers: buffers.collect(), borrow: PhantomData }
    }

    /// One buffer of fixed-size elements with gaps that are not ours, as a strided view has.
    ///
    /// # Safety
    ///
    /// `bytes` lies within one allocation. Every place of the parts that are read is valid for
    /// writes of any bytes during `'a`, and nothing else uses it meanwhile.
    pub unsafe fn with_gaps(bytes: *mut [u8]) -> Self {
        Self::of([RawCells::Fixed(bytes)])
    }

    /// One buffer of variable-length elements that `take` keeps in a form of its own. Workers
    /// call it at the same time, with each element's place and bytes. If a read starts again,
    /// a place is given a second element, which replaces the first.
    pub fn from_fn(take: &'a TakeElements<'a>) -> Self {
        Self::of([RawCells::Taker(take)])
    }

    /// The same buffers for a shorter time.
    pub fn reborrow(&mut self) -> Output<'_> {
        Output { buffers: self.buffers.clone(), borrow: PhantomData }
    }

    /// The same buffers, whose elements first go through `conversion`.
    pub fn converting(mut self, conversion: &'a dyn Convert) -> Self {
        self.buffers.iter_mut().for_each(|buffer| buffer.conversions.insert(0, conversion));
        self
    }

    /// How many buffers there are.
    pub fn buffer_count(&self) -> usize {
        self.buffers.len()
    }

    /// A second way to some of the buffers, so that each source can have its own conversion.
    ///
    /// # Safety
    ///
    /// No place may be written through both at once.
    ///
    /// # Panics
    ///
    /// If there are no such buffers.
    pub unsafe fn alias(&self, buffers: std::ops::Range<usize>) -> Output<'_> {
        Output { buffers: self.buffers[buffers].into(), borrow: PhantomData }
    }

    /// Whether this is one buffer with `count` places for elements of `size` bytes, or of variable
    /// length if that is `None`.
    pub fn has_room(&self, count: usize, size: Option<usize>) -> bool {
        let [buffer] = &self.buffers[..] else { return false };
        match (buffer.cells, size) {
            (RawCells::Fixed(bytes), Some(size)) => {
                count.checked_mul(size).is_some_and(|needed| needed <= bytes.len())
            }
            (RawCells::Variable(elements), None) => count <= elements.len(),
            (RawCells::Taker(_), None) => true,
            _ => false,
        }
    }

    /// Copies the part's elements to their places, from a chunk of `shape` that is in memory.
    ///
    /// # Panics
    ///
    /// If either side is of the wrong kind, or too short for the part.
    pub fn assign(&mut self, chunk: Cells, shape: &[u64], part: &Part) {
        match chunk {
            Cells::Variable(elements) => self.scatter_variable(shape, part, &|at| elements[at]),
            Cells::Fixed(bytes) => {
                let size = bytes.len().checked_div(shape.iter().product::<u64>() as usize);
                self.scatter(bytes, 0, size.unwrap_or(0), shape, part);
            }
        }
    }

    /// A reader that works on the calling thread.
    pub fn reader(&mut self) -> Reader<'_> {
        Reader::new(self, &Serial)
    }

    /// One of several readers that work at the same time, and that decodes on `workers`.
    ///
    /// # Safety
    ///
    /// No place may be written by two threads at once. That holds if the parts that are read give
    /// each selected element a place of its own, and no step is taken twice at the same time.
    pub unsafe fn shared_reader<'r>(&'r self, workers: &'r dyn Workers) -> Reader<'r> {
        Reader::new(self, workers)
    }

    pub(crate) fn is_nowhere(&self) -> bool {
        self.buffers.is_empty()
    }

    fn for_each_rows(&self, shape: &[u64], part: &Part, mut visit: impl FnMut(Rows)) {
        if !self.is_nowhere() {
            part.for_each_rows(shape, &mut visit);
        }
    }

    fn fixed(&self, buffer: usize) -> *mut [u8] {
        let RawCells::Fixed(bytes) = self.buffers[buffer].cells else { panic!("{WRONG_KIND}") };
        bytes
    }

    /// Copies the selected elements, each of `size` bytes, to their places. `chunk` lacks the
    /// first `skipped` elements of `shape`.
    pub(crate) fn scatter(
        &self,
        chunk: &[u8],
        skipped: usize,
        size: usize,
        shape: &[u64],
        part: &Part,
    ) {
        let mut scratch = convert::Scratch::default();
        self.for_each_rows(shape, part, |rows| {
            let offset = rows.offset.wrapping_sub(skipped);
            let from = Spacing::checked(chunk.len(), offset, rows.offset_step as isize, rows, size);
            if self.converts(rows.buffer) {
                return self.scatter_converted(chunk, from, size, rows, &mut scratch);
            }
            let buffer = self.fixed(rows.buffer);
            let to = Spacing::checked(buffer.len(), rows.place, rows.place_step, rows, size);
            // SAFETY: both sets of rows lie within their slices, and the places are ours alone.
            unsafe {
                copy_rows(chunk.as_ptr(), from, buffer.cast(), to, rows.count, rows.width * size)
            }
        });
    }

    /// Writes `element` to all places of the part. A buffer that `is_blank` needs no zeros.
    pub(crate) fn fill(&self, element: &[u8], is_blank: bool, shape: &[u64], part: &Part) {
        let is_needless = |element: &[u8]| is_blank && element.iter().all(|&byte| byte == 0);
        let mut scratch = convert::Scratch::default();
        self.for_each_rows(shape, part, |mut rows| {
            let element = self.converted(element, rows, &mut scratch);
            for _ in 0..if is_needless(element) { 0 } else { rows.count } {
                self.with_row(rows, element.len(), |row| repeat(element, row));
                rows.place = rows.place.wrapping_add_signed(rows.place_step);
            }
        });
    }

    /// Lends the bytes of the first of `rows`.
    pub(crate) fn with_row<T>(
        &self,
        rows: Rows,
        size: usize,
        write: impl FnOnce(&mut [u8]) -> T,
    ) -> T {
        let buffer = self.fixed(rows.buffer);
        let row = Spacing::checked(buffer.len(), rows.place, 0, rows, size);
        // SAFETY: the row lies within the buffer, and its places are ours alone.
        write(unsafe {
            std::slice::from_raw_parts_mut(buffer.cast::<u8>().add(row.start), rows.width * size)
        })
    }

    /// Gives each place of the part the element that `at_offset` finds for it.
    pub(crate) fn scatter_variable<'e>(
        &self,
        shape: &[u64],
        part: &Part,
        at_offset: &impl Fn(usize) -> &'e [u8],
    ) {
        self.for_each_rows(shape, part, |rows| {
            let mut elements = rows.elements().map(|(offset, place)| (place, at_offset(offset)));
            let buffer = match self.buffers[rows.buffer].cells {
                RawCells::Variable(buffer) => buffer,
                RawCells::Taker(take) => return take(&mut elements),
                RawCells::Fixed(_) => panic!("{WRONG_KIND}"),
            };
            for (place, element) in elements {
                assert!(place < buffer.len(), "the part reaches outside its buffer");
                // SAFETY: the place lies within the buffer, and is ours alone.
                unsafe { *buffer.cast::<Vec<u8>>().add(place) = element.to_vec() };
            }
        });
    }
}

/// Copies the part's elements, each of `size` bytes, from their places in `values` into `chunk`.
///
/// # Panics
///
/// If either slice is too short for the part.
// Hidden because it is a draft's inner loop, which the engine borrows for strided memory.
#[doc(hidden)]
pub fn gather(values: &[u8], size: usize, shape: &[u64], part: &Part, chunk: &mut [u8]) {
    part.for_each_rows(shape, &mut |rows| {
        let from = Spacing::checked(values.len(), rows.place, rows.place_step, rows, size);
        let to = Spacing::checked(chunk.len(), rows.offset, rows.offset_step as isize, rows, size);
        // SAFETY: both sets of rows lie within their slices, and `chunk` is borrowed exclusively.
        unsafe {
            copy_rows(values.as_ptr(), from, chunk.as_mut_ptr(), to, rows.count, rows.width * size)
        }
    });
}

/// Fills `bytes` with copies of `element`.
pub(crate) fn repeat(element: &[u8], bytes: &mut [u8]) {
    if element.iter().all(|&byte| byte == 0) {
        return bytes.fill(0);
    }
    let mut done = element.len().min(bytes.len());
    bytes[..done].copy_from_slice(&element[..done]);
    // Doubling stops at a size that stays in the cache.
    let most = (8usize << 10).next_multiple_of(element.len());
    while done < bytes.len() {
        let step = done.min(most).min(bytes.len() - done);
        bytes.copy_within(..step, done);
        done += step;
    }
}

/// Evenly spaced rows within a slice, in bytes.
#[derive(Clone, Copy)]
struct Spacing {
    start: usize,
    step: isize,
}

impl Spacing {
    /// Panics unless the first and the last row, and so all rows, lie within `len` bytes.
    #[inline(always)]
    fn checked(len: usize, first: usize, step: isize, rows: Rows, size: usize) -> Self {
        let fits = || {
            let last = first
                .checked_add_signed(step.checked_mul(isize::try_from(rows.count - 1).ok()?)?)?;
            Some(first.max(last).checked_add(rows.width)?.checked_mul(size)? <= len)
        };
        assert!(fits() == Some(true), "the part reaches outside its buffer");
        Self { start: first * size, step: step.wrapping_mul(size as isize) }
    }
}

/// Narrow rows get a loop with a constant width, which needs no call to `memcpy`.
///
/// # Safety
///
/// `count` rows of `width` bytes must be readable along `from` and writable along `to`.
#[inline(always)]
unsafe fn copy_rows(
    source: *const u8,
    from: Spacing,
    target: *mut u8,
    to: Spacing,
    count: usize,
    width: usize,
) {
    let mut source = source.wrapping_add(from.start);
    let mut target = target.wrapping_add(to.start);
    macro_rules! rows {
        ($($offset:expr => $bytes:expr),+) => {
            for _ in 0..count {
                // SAFETY: each copy lies within one row, which the caller vouches for.
                unsafe { $(copy_nonoverlapping(source.add($offset), target.add($offset), $bytes);)+ }
                source = source.wrapping_offset(from.step);
                target = target.wrapping_offset(to.step);
            }
        };
    }
    // Widths between two powers of two are two copies that overlap.
    match width {
        1 => rows!(0 => 1),
        2 => rows!(0 => 2),
        4 => rows!(0 => 4),
        5..8 => rows!(0 => 4, width - 4 => 4),
        8 => rows!(0 => 8),
        9..16 => rows!(0 => 8, width - 8 => 8),
        16 => rows!(0 => 16),
        17..=32 => rows!(0 => 16, width - 16 => 16),
        33..=64 => rows!(0 => 32, width - 32 => 32),
        65..=128 => rows!(0 => 64, width - 64 => 64),
        _ => rows!(0 => width),
    }
}
