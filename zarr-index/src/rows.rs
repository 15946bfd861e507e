//! Walks a part in pieces that are cheap to copy.

use smallvec::SmallVec;

use crate::Part;
use crate::part::{Axis, Form, Indices, Start};

/// `count` evenly spaced rows of `width` elements that are contiguous in both the chunk and the
/// buffer. Everything is counted in elements.
///
/// ```
/// use zarr_grid::{ChunkGrid, Edges};
/// use zarr_index::s;
///
/// let chunk = [10, 11, 12, 20, 21, 22];
/// let grid = ChunkGrid::from_edges(&[2, 3], &[Edges::Fixed(2), Edges::Fixed(3)])?;
/// let mut result = [0; 4];
/// s![..;-1, 1..].resolve(&grid)?.into_part().for_each_rows(&[2, 3], &mut |rows| {
///     for (offset, place) in rows.elements() {
///         result[place] = chunk[offset];
///     }
/// });
/// assert_eq!(result, [21, 22, 11, 12]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rows {
    /// Which of the caller's buffers.
    pub buffer: usize,
    /// Where the first row starts in the chunk, in C order.
    pub offset: usize,
    /// From one row to the next in the chunk.
    pub offset_step: usize,
    /// Where the first row starts in the buffer. A place is to the caller's buffer what an offset
    /// is to the chunk.
    pub place: usize,
    /// From one row to the next in the buffer.
    pub place_step: isize,
    /// The number of rows, at least 1.
    pub count: usize,
    /// The elements in each row, at least 1.
    pub width: usize,
}

impl Rows {
    /// The offset in the chunk and the place in the buffer of each element.
    pub fn elements(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.count).flat_map(move |row| {
            let first = self.moved(row, self.offset_step, self.place_step);
            (0..self.width).map(move |column| (first.offset + column, first.place + column))
        })
    }

    fn first_of(Start { buffer, place }: Start) -> Self {
        Self { buffer, offset: 0, offset_step: 0, place, place_step: 0, count: 1, width: 1 }
    }

    fn moved(self, times: usize, offset_step: usize, place_step: isize) -> Self {
        let place = self.place.wrapping_add_signed(place_step * times as isize);
        Self { offset: self.offset + offset_step * times, place, ..self }
    }
}

enum Loop<'a> {
    Even { count: usize, offset_step: usize, place_step: isize },
    Listed { items: &'a [(u64, u64)], origin: u64, offset_stride: usize, place_stride: usize },
}

impl Part {
    /// Visits all selected elements of a chunk of `shape`. Where an element is selected twice,
    /// the later of its places is visited later.
    pub fn for_each_rows(&self, shape: &[u64], visit: &mut impl FnMut(Rows)) {
        let single = Rows::first_of(self.start);
        match &self.form {
            Form::Product(_) if self.count() == 0 => {}
            Form::Product(axes) => {
                let (rows, loops) = plan(axes, shape, single);
                walk(&loops, rows, visit);
            }
            Form::Points { table, range, stride } => {
                for at in range.clone() {
                    let offset = offset_of(table.point(at), shape);
                    let place = single.place + table.places[at] * stride;
                    visit(Rows { offset, place, ..single });
                }
            }
            Form::Union(parts) => parts.iter().for_each(|part| part.for_each_rows(shape, visit)),
        }
    }

    /// The one row that the part is, if it is all of the chunk in the buffer's own order.
    /// Such a chunk can be decoded straight into the buffer.
    ///
    /// ```
    /// use zarr_index::Part;
    ///
    /// assert_eq!(Part::whole(&[2, 3]).as_whole_chunk(&[2, 3]).unwrap().width, 6);
    /// assert_eq!(Part::whole(&[2, 3]).as_whole_chunk(&[2, 4]), None);
    /// ```
    pub fn as_whole_chunk(&self, shape: &[u64]) -> Option<Rows> {
        let mut stride = 1;
        let mut rows = Rows::first_of(self.start);
        let axes = match &self.form {
            Form::Product(axes) => axes,
            Form::Union(parts) if parts.len() == 1 => return parts[0].as_whole_chunk(shape),
            _ => return None,
        };
        for (axis, &length) in axes.iter().zip(shape).rev() {
            let Indices::Slice { count, place, reversed: false, .. } = axis.indices else {
                return None;
            };
            if count != length || (length > 1 && axis.stride != stride) {
                return None;
            }
            rows.place += place as usize * axis.stride;
            stride *= length as usize;
        }
        Some(Rows { width: stride, ..rows })
    }
}

#[inline]
fn offset_of(point: &[u64], shape: &[u64]) -> usize {
    point.iter().zip(shape).fold(0, |offset, (index, length)| offset * length + index) as usize
}

/// Folds as many axes as possible into `rows`. The others become loops, innermost first.
fn plan<'a>(axes: &'a [Axis], shape: &[u64], mut rows: Rows) -> (Rows, SmallVec<[Loop<'a>; 4]>) {
    let mut loops: SmallVec<[Loop; 4]> = SmallVec::new();
    let mut offset_stride = 1;
    for (axis, &length) in axes.iter().zip(shape).rev() {
        match axis.indices {
            Indices::Slice { start, step, count, place, reversed } => {
                rows.offset += start as usize * offset_stride;
                rows.place += place as usize * axis.stride;
                if count > 1 {
                    let count = count as usize;
                    let offset_step = step as usize * offset_stride;
                    let place_step = axis.stride as isize * if reversed { -1 } else { 1 };
                    if rows.count > 1 || !loops.is_empty() {
                        loops.push(Loop::Even { count, offset_step, place_step });
                    } else if offset_step == rows.width && place_step == rows.width as isize {
                        rows.width *= count;
                    } else {
                        rows = Rows { count, offset_step, place_step, ..rows };
                    }
                }
            }
            Indices::List { ref items, ref range, origin } => {
                let items = &items[range.clone()];
                loops.push(Loop::Listed {
                    items,
                    origin,
                    offset_stride,
                    place_stride: axis.stride,
                });
            }
        }
        offset_stride *= length as usize;
    }
    // If the buffer is in another order than the chunk, this uses each of its cache lines up at once.
    let is_along_buffer = |each: &Loop| matches!(each, Loop::Even { place_step: 1, .. });
    if let Some(at) = loops.iter().position(is_along_buffer) {
        loops[..=at].rotate_right(1);
    }
    (rows, loops)
}

fn walk(loops: &[Loop], rows: Rows, visit: &mut impl FnMut(Rows)) {
    let Some((outermost, inner)) = loops.split_last() else { return visit(rows) };
    let mut descend = |rows| if inner.is_empty() { visit(rows) } else { walk(inner, rows, visit) };
    match *outermost {
        Loop::Even { count, offset_step, place_step } => {
            (0..count).for_each(|times| descend(rows.moved(times, offset_step, place_step)));
        }
        Loop::Listed { items, origin, offset_stride, place_stride } => {
            for &(index, place) in items {
                let offset = rows.offset + (index - origin) as usize * offset_stride;
                descend(Rows { offset, place: rows.place + place as usize * place_stride, ..rows });
            }
        }
    }
}
