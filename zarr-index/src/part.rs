//! The selected elements of an array or of one chunk.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

/// Selected elements of an array or a chunk, each paired with its place in one of the caller's
/// buffers. [`axes`](Self::axes), [`points`](Self::points) and [`members`](Self::members) show what
/// is in it; exactly one of them gives `Some`.
///
/// ```
/// use zarr_index::Part;
///
/// let part = Part::whole(&[2, 3]);
/// assert_eq!(part.count(), 6);
/// assert!(part.covers(&[2, 3]) && part.is_box());
/// ```
#[derive(Debug, Clone)]
pub struct Part {
    pub(crate) form: Form,
    pub(crate) start: Start,
}

/// Where a part's places are counted from.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Start {
    pub buffer: usize,
    pub place: usize,
}

#[derive(Debug, Clone)]
#[allow(clippy::large_enum_variant, reason = "a box would cost an allocation for each chunk")]
pub(crate) enum Form {
    /// Every combination of one index from each axis.
    Product(SmallVec<[Axis; 4]>),
    /// The points in `range` of the table, whose places are `stride` apart in the buffer.
    Points { table: Arc<PointTable>, range: Range<usize>, stride: usize },
    /// The members of a batch.
    Union(Arc<[Part]>),
}

#[derive(Debug, Clone)]
pub(crate) struct Axis {
    pub indices: Indices,
    /// How far apart neighbouring places are in the buffer.
    pub stride: usize,
    /// `None` if an integer index drops the axis.
    pub result_axis: Option<u32>,
}

/// Ascending indices along one axis, each with its place along that axis of the result.
#[derive(Debug, Clone)]
pub(crate) enum Indices {
    /// `place` belongs to `start`, and counts down from there if `reversed`, which an empty slice
    /// never is.
    Slice { start: u64, step: u64, count: u64, place: u64, reversed: bool },
    /// Sorted (index, place) pairs, so that of repeated indices the last one is written last.
    /// `origin` is subtracted from each index, which lets all chunks share one list.
    List { items: Arc<[(u64, u64)]>, range: Range<usize>, origin: u64 },
}

#[derive(Debug)]
pub(crate) struct PointTable {
    pub rank: usize,
    pub coordinates: Vec<u64>,
    pub places: Vec<usize>,
}

impl PointTable {
    fn count_distinct(&self, range: Range<usize>) -> u64 {
        let mut points: Vec<_> = range.map(|at| self.point(at)).collect();
        points.sort_unstable();
        points.dedup();
        points.len() as u64
    }

    pub fn point(&self, at: usize) -> &[u64] {
        &self.coordinates[at * self.rank..][..self.rank]
    }
}

impl Axis {
    fn span(result_axis: usize, range: Range<u64>, stride: usize) -> Self {
        Self { indices: Indices::span(range), stride, result_axis: Some(result_axis as u32) }
    }

    /// The same axis with only some of its indices.
    pub fn with(&self, indices: Indices) -> Self {
        Self { indices, stride: self.stride, result_axis: self.result_axis }
    }
}

impl Indices {
    pub fn span(range: Range<u64>) -> Self {
        let count = range.end.saturating_sub(range.start);
        Self::Slice { start: range.start, step: 1, count, place: 0, reversed: false }
    }

    pub fn count(&self) -> u64 {
        match self {
            Self::Slice { count, .. } => *count,
            Self::List { range, .. } => range.len() as u64,
        }
    }

    /// Turns the places around, of which `last` is the highest.
    pub fn reverse(&mut self, last: u64) {
        match self {
            Self::Slice { place, reversed, .. } => {
                *place = last - *place;
                *reversed = !*reversed;
            }
            Self::List { items, .. } => {
                let mut turned =
                    Vec::from_iter(items.iter().map(|&(index, place)| (index, last - place)));
                turned.sort_unstable();
                *items = turned.into();
            }
        }
    }

    /// The nth lowest index, and its place.
    pub fn nth(&self, nth: u64) -> (u64, u64) {
        match *self {
            Self::Slice { start, step, place, reversed, .. } => {
                (start + nth * step, if reversed { place - nth } else { place + nth })
            }
            Self::List { ref items, ref range, origin } => {
                let (index, place) = items[range.start + nth as usize];
                (index - origin, place)
            }
        }
    }

    fn distinct(&self) -> u64 {
        match self {
            Self::Slice { count, .. } => *count,
            Self::List { items, range, .. } => {
                items[range.clone()].chunk_by(|a, b| a.0 == b.0).count() as u64
            }
        }
    }
}

impl Part {
    pub(crate) fn new(form: Form) -> Self {
        Self { form, start: Start::default() }
    }

    /// All elements of `shape`, paired with a buffer in C order.
    pub fn whole(shape: &[u64]) -> Self {
        let mut axes = SmallVec::new();
        let mut stride: usize = 1;
        for (axis, &length) in shape.iter().enumerate().rev() {
            axes.insert(0, Axis::span(axis, 0..length, stride));
            stride = stride.saturating_mul(length as usize);
        }
        Self::new(Form::Product(axes))
    }

    /// A box of elements that are all paired with the buffer's first element, to write one value
    /// to all of them.
    pub fn uniform(ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        let axes = ranges.into_iter().enumerate().map(|(axis, range)| Axis::span(axis, range, 0));
        Self::new(Form::Product(axes.collect()))
    }

    /// Several parts as one, so that they share their chunks. The nth goes with the nth buffer.
    /// A part that is a batch itself keeps the buffers that it has.
    ///
    /// ```
    /// use zarr_grid::{ChunkGrid, Edges};
    /// use zarr_index::{Part, s};
    ///
    /// let grid = ChunkGrid::from_edges(&[20], &[Edges::Fixed(10)])?;
    /// let parts = [s![..4].resolve(&grid)?.into_part(), s![8..12].resolve(&grid)?.into_part()];
    /// let split = Part::batch(parts).split(grid.dimensions())?;
    /// assert!(split.part(0).members().unwrap().map(|(buffer, _)| buffer).eq([0, 1]));
    /// assert!(split.part(1).members().unwrap().map(|(buffer, _)| buffer).eq([1]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn batch(parts: impl IntoIterator<Item = Part>) -> Self {
        let numbered = parts
            .into_iter()
            .enumerate()
            .map(|(buffer, part)| Self { start: Start { buffer, ..part.start }, ..part });
        Self::new(Form::Union(numbered.collect()))
    }

    /// Several parts as one, each of which keeps its buffer.
    pub fn union(parts: Vec<Part>) -> Self {
        <[Self; 1]>::try_from(parts)
            .map_or_else(|parts| Self::new(Form::Union(parts.into())), |[part]| part)
    }

    /// The same elements and places, all in the buffer with this number.
    pub fn in_buffer(mut self, buffer: usize) -> Self {
        if let Form::Union(parts) = &mut self.form {
            *parts = parts.iter().map(|part| part.clone().in_buffer(buffer)).collect();
        }
        self.start.buffer = buffer;
        self
    }

    /// How many elements are selected, counting repeats. It saturates.
    pub fn count(&self) -> u64 {
        match &self.form {
            Form::Product(axes) => {
                axes.iter().map(|axis| axis.indices.count()).fold(1, u64::saturating_mul)
            }
            Form::Points { range, .. } => range.len() as u64,
            Form::Union(parts) => parts.iter().map(Self::count).fold(0, u64::saturating_add),
        }
    }

    /// Whether every element of `shape` is selected, given that none outside it is.
    pub fn covers(&self, shape: &[u64]) -> bool {
        match &self.form {
            Form::Product(axes) => {
                axes.iter().zip(shape).all(|(axis, &n)| axis.indices.distinct() == n)
            }
            Form::Points { table, range, .. } => {
                let size = shape.iter().copied().fold(1, u64::saturating_mul);
                range.len() as u64 >= size && table.count_distinct(range.clone()) == size
            }
            Form::Union(parts) => parts.iter().any(|part| part.covers(shape)),
        }
    }

    /// Whether the part comes from integers and slices of step 1 or -1 alone.
    pub fn is_box(&self) -> bool {
        let is_span = |axis: &Axis| matches!(axis.indices, Indices::Slice { step: 1, .. });
        matches!(&self.form, Form::Product(axes) if axes.iter().all(is_span))
    }

    /// Whether neighbours along the last axis that has any are also neighbours in the buffer, or
    /// share one place. Points never are.
    ///
    /// ```
    /// use zarr_index::Part;
    ///
    /// assert!(Part::whole(&[2, 3]).has_contiguous_rows());
    /// assert!(!Part::whole(&[2, 3]).permuted(&[1, 0]).has_contiguous_rows());
    /// ```
    pub fn has_contiguous_rows(&self) -> bool {
        match &self.form {
            Form::Product(axes) => axes
                .iter()
                .rfind(|axis| axis.indices.count() > 1)
                .is_none_or(|axis| axis.stride <= 1),
            Form::Points { .. } => false,
            Form::Union(parts) => parts.iter().all(Self::has_contiguous_rows),
        }
    }

    /// The same elements and places in a transposed chunk, whose axis `n` is our axis `order[n]`.
    ///
    /// # Panics
    ///
    /// If `order` names an axis that the part does not have.
    ///
    /// ```
    /// use zarr_index::Part;
    ///
    /// let transposed = Part::whole(&[2, 3]).permuted(&[1, 0]);
    /// let first = transposed.axes().unwrap().next().unwrap();
    /// assert_eq!((first.count(), first.result_axis()), (3, Some(1)));
    /// ```
    pub fn permuted(&self, order: &[usize]) -> Self {
        let form = match &self.form {
            Form::Product(axes) => {
                Form::Product(order.iter().map(|&axis| axes[axis].clone()).collect())
            }
            Form::Points { table, range, stride } => {
                let permuted = |at| order.iter().map(move |&axis| table.point(at)[axis]);
                let coordinates = range.clone().flat_map(permuted).collect();
                let table = PointTable {
                    rank: table.rank,
                    coordinates,
                    places: table.places[range.clone()].into(),
                };
                Form::Points { table: Arc::new(table), range: 0..range.len(), stride: *stride }
            }
            Form::Union(parts) => {
                Form::Union(parts.iter().map(|part| part.permuted(order)).collect())
            }
        };
        Self { form, start: self.start }
    }
}
