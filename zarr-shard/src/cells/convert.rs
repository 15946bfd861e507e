//! Changes elements between a chunk and the caller's buffer, a few at a time.

use zarr_index::Rows;

use super::{Output, Spacing, copy_rows};

/// So many elements are converted in one step. They stay in the processor's cache.
const BATCH: usize = 4096;
/// Narrower rows are first gathered, so that a step has enough to do.
const WIDE: usize = 64;

/// A function on elements of a fixed size, such as a cast. Workers call it at the same time.
pub trait Convert: Sync {
    /// The bytes in an element that it gives.
    fn size(&self) -> usize;

    /// Fills `to` with what the elements in `from` become. `place_of` tells where the nth of them
    /// goes, for a conversion that keeps a note of those that do not fit.
    fn convert(&self, from: &[u8], to: &mut [u8], place_of: &dyn Fn(usize) -> usize);
}

/// The elements so far, and room for what they become next.
#[derive(Default)]
pub(super) struct Scratch {
    current: Vec<u8>,
    next: Vec<u8>,
}

impl Scratch {
    /// Takes the `count` current elements through `conversions`.
    fn convert(
        &mut self,
        conversions: &[&dyn Convert],
        count: usize,
        place_of: &dyn Fn(usize) -> usize,
    ) -> &[u8] {
        for conversion in conversions {
            self.next.resize(count * conversion.size(), 0);
            conversion.convert(&self.current, &mut self.next, place_of);
            std::mem::swap(&mut self.current, &mut self.next);
        }
        &self.current
    }

    fn set(&mut self, elements: &[u8]) -> &mut Self {
        elements.clone_into(&mut self.current);
        self
    }
}

impl Output<'_> {
    pub(crate) fn converts(&self, buffer: usize) -> bool {
        !self.buffers[buffer].conversions.is_empty()
    }

    /// One element as the buffer of `rows` holds it.
    pub(super) fn converted<'e>(
        &self,
        element: &'e [u8],
        rows: Rows,
        scratch: &'e mut Scratch,
    ) -> &'e [u8] {
        match &self.buffers[rows.buffer].conversions[..] {
            [] => element,
            conversions => scratch.set(element).convert(conversions, 1, &|_| rows.place),
        }
    }

    /// `from` has been checked against `chunk`, whose elements have `size` bytes.
    pub(super) fn scatter_converted(
        &self,
        chunk: &[u8],
        from: Spacing,
        size: usize,
        rows: Rows,
        scratch: &mut Scratch,
    ) {
        let conversions = &self.buffers[rows.buffer].conversions[..];
        let Some((last, others)) = conversions.split_last() else { return };
        let buffer = self.fixed(rows.buffer);
        let new_size = last.size();
        let to = Spacing::checked(buffer.len(), rows.place, rows.place_step, rows, new_size);
        let place_of = |row: usize| rows.place.wrapping_add_signed(rows.place_step * row as isize);
        if rows.width >= WIDE {
            let columns = (0..rows.width).step_by(BATCH);
            for (row, column) in
                (0..rows.count).flat_map(|row| columns.clone().map(move |at| (row, at)))
            {
                let mut piece = rows;
                (piece.place, piece.count) = (place_of(row) + column, 1);
                piece.width = BATCH.min(rows.width - column);
                let place_of = &|nth| piece.place + nth;
                let mut elements =
                    &chunk[from.skip(row).start + column * size..][..piece.width * size];
                if !others.is_empty() {
                    elements = scratch.set(elements).convert(others, piece.width, place_of);
                }
                self.with_row(piece, new_size, |cells| last.convert(elements, cells, place_of));
            }
            return;
        }
        let packed = |size: usize| Spacing { start: 0, step: (rows.width * size) as isize };
        for first in (0..rows.count).step_by(BATCH / rows.width) {
            let count = (BATCH / rows.width).min(rows.count - first);
            scratch.current.resize(count * rows.width * size, 0);
            let gathered = scratch.current.as_mut_ptr();
            // SAFETY: these rows are among those that were checked, and the scratch has room for them.
            unsafe {
                copy_rows(
                    chunk.as_ptr(),
                    from.skip(first),
                    gathered,
                    packed(size),
                    count,
                    rows.width * size,
                )
            };
            let place_of = &|nth: usize| place_of(first + nth / rows.width) + nth % rows.width;
            let converted = scratch.convert(conversions, count * rows.width, place_of);
            let width = converted.len() / count;
            assert_eq!(width, rows.width * new_size, "the conversion has changed its size");
            let from = Spacing { start: 0, step: width as isize };
            // SAFETY: as above, and the places are ours alone.
            unsafe {
                copy_rows(converted.as_ptr(), from, buffer.cast(), to.skip(first), count, width)
            };
        }
    }
}

impl Spacing {
    fn skip(self, rows: usize) -> Self {
        Self {
            start: self.start.wrapping_add_signed(self.step.wrapping_mul(rows as isize)),
            ..self
        }
    }
}
