//! Goes through the chunks of a grid one at a time.

use std::iter::FusedIterator;
use std::ops::Range;

use crate::{Bounds, ChunkGrid, ChunkSpec, Coordinates, Error, Result};

/// One chunk that a [`Chunks`] has come to.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chunk {
    /// Its number along each axis, as in its key.
    pub coordinates: Coordinates,
    /// Where all of it lies, and its sizes.
    pub spec: ChunkSpec,
    /// The array indices that it has within the box, or within the array if no box was given.
    pub bounds: Bounds,
}

/// The chunks of a grid or of a box in it, in C order. It holds only its position, and `nth`,
/// `count` and `last` do not visit the chunks in between.
#[derive(Debug, Clone)]
#[must_use = "iterators are lazy"]
pub struct Chunks<'a> {
    grid: &'a ChunkGrid,
    /// The box, in array indices.
    bounds: Bounds,
    /// The box, in chunk numbers.
    numbers: Bounds,
    next: Option<Coordinates>,
}

impl ChunkGrid {
    /// Every chunk that holds part of the array. An array with no axes has one.
    ///
    /// ```
    /// use zarr_grid::{ChunkGrid, Edges};
    ///
    /// let grid = ChunkGrid::from_edges(&[10], &[Edges::Fixed(4)])?;
    /// let bounds = grid.chunks().map(|chunk| chunk.bounds[0].clone());
    /// assert_eq!(Vec::from_iter(bounds), [0..4, 4..8, 8..10]);
    /// # Ok::<(), zarr_grid::Error>(())
    /// ```
    pub fn chunks(&self) -> Chunks<'_> {
        Chunks::new(self, self.shape().iter().map(|&length| 0..length).collect())
    }

    /// Every chunk that holds part of a box, which has one range of array indices for each axis.
    /// It fails if the box is not within the array.
    ///
    /// ```
    /// use zarr_grid::{ChunkGrid, Edges};
    ///
    /// let grid = ChunkGrid::from_edges(&[10, 10], &[Edges::Fixed(4), Edges::Fixed(5)])?;
    /// let chunk = grid.chunks_in([3..6, 7..9])?.last().unwrap();
    /// assert_eq!(chunk.coordinates[..], [1, 1]);
    /// assert_eq!(chunk.spec.origin[..], [4, 5]);
    /// assert_eq!(chunk.bounds[..], [4..6, 7..9]);
    /// # Ok::<(), zarr_grid::Error>(())
    /// ```
    pub fn chunks_in(&self, bounds: impl IntoIterator<Item = Range<u64>>) -> Result<Chunks<'_>> {
        let bounds = Bounds::from_iter(bounds);
        let shape = self.shape();
        let fits =
            |(range, &length): (&Range<u64>, &u64)| range.start <= range.end && range.end <= length;
        if bounds.len() != shape.len() || !bounds.iter().zip(shape).all(fits) {
            return Err(Error::Outside { bounds: bounds.into_vec(), shape: shape.to_vec() });
        }
        Ok(Chunks::new(self, bounds))
    }
}

impl<'a> Chunks<'a> {
    fn new(grid: &'a ChunkGrid, bounds: Bounds) -> Self {
        if bounds.iter().any(Range::is_empty) {
            return Self { grid, bounds, numbers: Bounds::new(), next: None };
        }
        let mut numbers = Bounds::new();
        for (dimension, range) in grid.dimensions().iter().zip(&bounds) {
            numbers.push(dimension.chunk_at(range.start)..dimension.chunk_count(range.end));
        }
        let next = Some(numbers.iter().map(|range| range.start).collect());
        Self { grid, bounds, numbers, next }
    }

    fn chunk(&self, coordinates: Coordinates) -> Chunk {
        let spec = self.grid.chunk(&coordinates);
        let mut bounds = self.bounds.clone();
        for (axis, range) in bounds.iter_mut().enumerate() {
            range.start = range.start.max(spec.origin[axis]);
            range.end = range.end.min(spec.origin[axis] + spec.visible[axis]);
        }
        Chunk { coordinates, spec, bounds }
    }

    /// Adds `steps` to the position as to a number whose digits are the axes.
    fn advance(&mut self, steps: usize) {
        let Some(next) = &mut self.next else { return };
        let mut carry = steps as u128;
        for (number, range) in next.iter_mut().zip(&self.numbers).rev() {
            let base = u128::from(range.end - range.start);
            let sum = u128::from(*number - range.start) + carry;
            if sum < base {
                *number = range.start + sum as u64;
                return;
            }
            *number = range.start + (sum % base) as u64;
            carry = sum / base;
        }
        if carry > 0 {
            self.next = None;
        }
    }

    /// `None` if there are more than `usize` holds.
    fn remaining(&self) -> Option<usize> {
        let Some(next) = &self.next else { return Some(0) };
        let mut after_next: u64 = 0;
        for (number, range) in next.iter().zip(&self.numbers) {
            let later = range.end - 1 - number;
            after_next = after_next.checked_mul(range.end - range.start)?.checked_add(later)?;
        }
        usize::try_from(after_next).ok()?.checked_add(1)
    }
}

impl Iterator for Chunks<'_> {
    type Item = Chunk;

    fn next(&mut self) -> Option<Chunk> {
        let chunk = self.chunk(self.next.clone()?);
        self.advance(1);
        Some(chunk)
    }

    fn nth(&mut self, skipped: usize) -> Option<Chunk> {
        self.advance(skipped);
        self.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let remaining = self.remaining();
        (remaining.unwrap_or(usize::MAX), remaining)
    }

    /// It saturates.
    fn count(self) -> usize {
        self.size_hint().0
    }

    fn last(self) -> Option<Chunk> {
        self.next.as_ref()?;
        Some(self.chunk(self.numbers.iter().map(|range| range.end - 1).collect()))
    }
}

impl FusedIterator for Chunks<'_> {}
