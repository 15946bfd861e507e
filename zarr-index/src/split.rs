//! Projects a part onto the chunks of a grid.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use zarr_grid::{Coordinates, DimensionGrid};

use crate::part::{Axis, Form, Indices, PointTable, Start};
use crate::{Error, Part, Result};

/// The chunks that a part touches, each once and in C order, with the elements that each holds.
///
/// ```
/// use zarr_grid::{ChunkGrid, Edges};
/// use zarr_index::s;
///
/// let grid = ChunkGrid::from_edges(&[100], &[Edges::Fixed(10)])?;
/// let split = s![8..21].resolve(&grid)?.into_part().split(grid.dimensions())?;
/// let counts = split.iter().map(|(chunk, part)| (chunk[0], part.count()));
/// assert!(counts.eq([(0, 2), (1, 10), (2, 1)]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Split {
    pieces: Pieces,
    start: Start,
    len: usize,
}

#[derive(Debug)]
enum Pieces {
    /// Each axis is split alone, and the combinations are made on demand. `axes` has each axis's
    /// range in `pieces`.
    Product {
        pieces: Vec<(u64, Axis)>,
        axes: SmallVec<[Range<usize>; 4]>,
    },
    /// The table is sorted by chunk. `bounds` has where each chunk's points begin, and the end.
    Points {
        table: Arc<PointTable>,
        chunks: Vec<u64>,
        bounds: Vec<usize>,
        stride: usize,
    },
    Listed(Vec<(Coordinates, Part)>),
}

impl Part {
    /// Splits the part along `dimensions`, one for each axis. Time and memory follow the chunks
    /// touched, not the size of the grid.
    pub fn split(&self, dimensions: &[Arc<dyn DimensionGrid>]) -> Result<Split> {
        let (pieces, len) = match &self.form {
            _ if self.count() == 0 => (Pieces::Listed(Vec::new()), 0),
            Form::Product(axes) => split_product(axes, dimensions)?,
            Form::Points { table, range, stride } => {
                split_points(table, range.clone(), *stride, dimensions)
            }
            Form::Union(parts) => split_union(parts, dimensions)?,
        };
        Ok(Split { pieces, start: self.start, len })
    }
}

impl Split {
    /// How many chunks are touched.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether nothing is selected.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The grid coordinates and the part of each chunk touched. Each is made when it is asked for.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Coordinates, Part)> + DoubleEndedIterator {
        (0..self.len).map(|nth| (self.chunk(nth), self.part(nth)))
    }

    /// The grid coordinates of the nth chunk touched.
    pub fn chunk(&self, nth: usize) -> Coordinates {
        match &self.pieces {
            Pieces::Product { pieces, axes } => combination(axes, nth, |at| pieces[at].0),
            Pieces::Points { table, chunks, .. } => chunks[nth * table.rank..][..table.rank].into(),
            Pieces::Listed(pieces) => pieces[nth].0.clone(),
        }
    }

    /// The elements in the nth chunk touched, counted from that chunk's origin.
    pub fn part(&self, nth: usize) -> Part {
        let form = match &self.pieces {
            Pieces::Product { pieces, axes } => {
                Form::Product(combination(axes, nth, |at| pieces[at].1.clone()))
            }
            Pieces::Points { table, bounds, stride, .. } => Form::Points {
                table: table.clone(),
                range: bounds[nth]..bounds[nth + 1],
                stride: *stride,
            },
            Pieces::Listed(pieces) => return pieces[nth].1.clone(),
        };
        Part { form, start: self.start }
    }
}

/// The nth way, in C order, to take one item from each range.
fn combination<A: smallvec::Array>(
    axes: &[Range<usize>],
    mut nth: usize,
    item: impl Fn(usize) -> A::Item,
) -> SmallVec<A> {
    let mut items = SmallVec::new();
    for axis in axes.iter().rev() {
        items.push(item(axis.start + nth % axis.len()));
        nth /= axis.len();
    }
    items.reverse();
    items
}

fn split_product(
    selected: &[Axis],
    dimensions: &[Arc<dyn DimensionGrid>],
) -> Result<(Pieces, usize)> {
    let mut pieces = Vec::with_capacity(selected.len());
    let mut axes = SmallVec::new();
    let mut len: usize = 1;
    for (axis, dimension) in selected.iter().zip(dimensions) {
        let first = pieces.len();
        split_axis(axis, &**dimension, &mut pieces)?;
        axes.push(first..pieces.len());
        len = len.checked_mul(pieces.len() - first).ok_or(Error::TooManyChunks)?;
    }
    Ok((Pieces::Product { pieces, axes }, len))
}

/// The chunk that holds `index`, and the indices that it spans.
fn locate(dimension: &dyn DimensionGrid, index: u64) -> (u64, Range<u64>) {
    let chunk = dimension.chunk_at(index);
    (chunk, dimension.chunk_start(chunk)..dimension.chunk_start(chunk + 1))
}

fn split_axis(
    axis: &Axis,
    dimension: &dyn DimensionGrid,
    pieces: &mut Vec<(u64, Axis)>,
) -> Result<()> {
    match axis.indices {
        Indices::Slice { start, step, count, place, reversed } => {
            let spanned =
                dimension.chunk_at(start + (count - 1) * step) - dimension.chunk_at(start) + 1;
            pieces.try_reserve(spanned.min(count) as usize).map_err(|_| Error::TooManyChunks)?;
            let mut done = 0;
            while done < count {
                let index = start + done * step;
                let (chunk, Range { start: origin, end }) = locate(dimension, index);
                let taken = end.saturating_sub(index).div_ceil(step).clamp(1, count - done);
                let place = if reversed { place - done } else { place + done };
                let indices =
                    Indices::Slice { start: index - origin, step, count: taken, place, reversed };
                pieces.push((chunk, axis.with(indices)));
                done += taken;
            }
        }
        Indices::List { ref items, ref range, origin: outer } => {
            let mut next = range.start;
            while next < range.end {
                let (chunk, Range { start: origin, end }) =
                    locate(dimension, items[next].0 - outer);
                let taken =
                    items[next..range.end].partition_point(|item| item.0 - outer < end).max(1);
                let indices = Indices::List {
                    items: items.clone(),
                    range: next..next + taken,
                    origin: outer + origin,
                };
                pieces.push((chunk, axis.with(indices)));
                next += taken;
            }
        }
    }
    Ok(())
}

fn split_points(
    table: &PointTable,
    range: Range<usize>,
    stride: usize,
    dimensions: &[Arc<dyn DimensionGrid>],
) -> (Pieces, usize) {
    // For each axis, the chunk of each point.
    let mut columns = Vec::with_capacity(dimensions.len());
    for (axis, dimension) in dimensions.iter().enumerate() {
        let mut column: Vec<u64> = range.clone().map(|at| table.point(at)[axis]).collect();
        dimension.chunks_at(&mut column);
        columns.push(column);
    }
    let chunk_of = |point: usize| columns.iter().map(move |column| column[point]);
    // Stable, so that of repeated points the last one is still written last.
    let mut order: Vec<usize> = (0..range.len()).collect();
    order.sort_by(|&a, &b| chunk_of(a).cmp(chunk_of(b)));

    let mut coordinates = Vec::with_capacity(order.len() * table.rank);
    let mut places = Vec::with_capacity(order.len());
    let mut chunks = Vec::new();
    let mut bounds = vec![0];
    for group in order.chunk_by(|&a, &b| chunk_of(a).eq(chunk_of(b))) {
        chunks.extend(chunk_of(group[0]));
        let origin: Coordinates =
            chunk_of(group[0]).zip(dimensions).map(|(c, axis)| axis.chunk_start(c)).collect();
        for at in group.iter().map(|point| range.start + point) {
            coordinates
                .extend(table.point(at).iter().zip(&origin).map(|(index, start)| index - start));
            places.push(table.places[at]);
        }
        bounds.push(places.len());
    }
    let len = bounds.len() - 1;
    let table = Arc::new(PointTable { rank: table.rank, coordinates, places });
    (Pieces::Points { table, chunks, bounds, stride }, len)
}

fn split_union(parts: &[Part], dimensions: &[Arc<dyn DimensionGrid>]) -> Result<(Pieces, usize)> {
    let mut by_chunk = std::collections::BTreeMap::<Coordinates, Vec<Part>>::new();
    for part in parts {
        for (chunk, piece) in part.split(dimensions)?.iter() {
            by_chunk.entry(chunk).or_insert_with(|| Vec::with_capacity(1)).push(piece);
        }
    }
    let united =
        by_chunk.into_iter().map(|(chunk, parts)| (chunk, Part::new(Form::Union(parts.into()))));
    let pieces: Vec<_> = united.collect();
    let len = pieces.len();
    Ok((Pieces::Listed(pieces), len))
}
