//! Shows a part axis by axis, or point by point, for callers that do their own copying.

use crate::Part;
use crate::part::{Axis, Form, Indices};

impl Part {
    /// What is selected along each axis, if the part is every combination of those. That is so
    /// for all selections but [points](Self::points).
    ///
    /// ```
    /// use zarr_grid::{ChunkGrid, Edges};
    /// use zarr_index::s;
    ///
    /// let grid = ChunkGrid::from_edges(&[8, 20], &[Edges::Fixed(4), Edges::Fixed(10)])?;
    /// let split = s![5, 17..2;-3].resolve(&grid)?.into_part().split(grid.dimensions())?;
    /// let (chunk, part) = split.iter().next().unwrap();
    /// assert_eq!(chunk[..], [1, 0]);
    ///
    /// // In NumPy's terms: result[3:5] = chunk[1, 8::-3][:2]
    /// let axes: Vec<_> = part.axes().unwrap().collect();
    /// assert_eq!(axes[0].result_axis(), None);
    /// assert_eq!(axes[0].as_slice().unwrap().start, 1);
    /// assert_eq!(axes[1].result_axis(), Some(0));
    /// let slice = axes[1].as_slice().unwrap();
    /// assert_eq!((slice.start, slice.step, slice.count, slice.place), (8, -3, 2, 3));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn axes(&self) -> Option<impl ExactSizeIterator<Item = AxisPart<'_>>> {
        let Form::Product(axes) = &self.form else { return None };
        Some(axes.iter().map(AxisPart))
    }

    /// The coordinates of each point and its place along the result's one axis, if the part comes
    /// from [`Selection::points`](crate::Selection::points) or
    /// [`Selection::mask`](crate::Selection::mask). Places ascend.
    ///
    /// ```
    /// use zarr_grid::{ChunkGrid, Edges};
    /// use zarr_index::Selection;
    ///
    /// let grid = ChunkGrid::from_edges(&[8, 8], &[Edges::Fixed(4), Edges::Fixed(4)])?;
    /// let points = Selection::points([[7, 1], [0, 0], [4, 2]]).resolve(&grid)?;
    /// let split = points.into_part().split(grid.dimensions())?;
    ///
    /// assert_eq!(split.chunk(1)[..], [1, 0]);
    /// let part = split.part(1);
    /// assert!(part.points().unwrap().eq([(&[3, 1][..], 0), (&[0, 2][..], 2)]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn points(&self) -> Option<impl ExactSizeIterator<Item = (&[u64], u64)>> {
        let Form::Points { table, range, .. } = &self.form else { return None };
        Some(range.clone().map(|at| (table.point(at), table.places[at] as u64)))
    }

    /// The parts within a [batch](Self::batch), each with the number of its buffer. After a split
    /// these are the ones that touch the chunk.
    pub fn members(&self) -> Option<impl ExactSizeIterator<Item = (usize, &Part)>> {
        let Form::Union(parts) = &self.form else { return None };
        Some(parts.iter().map(|part| (part.start.buffer, part)))
    }
}

/// What a [`Part`] selects along one axis. See [`Part::axes`].
///
/// Indices count from the origin of the part's chunk. Places count along one axis of the whole
/// result, whatever strides its buffer has.
#[derive(Debug, Clone, Copy)]
pub struct AxisPart<'a>(&'a Axis);

/// Evenly spaced indices that fill the places from `place` to `place + count`, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct AxisSlice {
    /// The first index. It is the highest if the step is negative.
    pub start: u64,
    /// From one index to the next. Never 0.
    pub step: i128,
    /// The number of indices.
    pub count: u64,
    /// Where `start` goes along the result's axis.
    pub place: u64,
}

impl<'a> AxisPart<'a> {
    /// The axis of the result that this one becomes. `None` if an integer index drops it; it then
    /// has one index, with the place 0.
    pub fn result_axis(self) -> Option<usize> {
        self.0.result_axis.map(|axis| axis as usize)
    }

    /// How many indices are selected, counting repeats.
    pub fn count(self) -> u64 {
        self.0.indices.count()
    }

    /// The indices, in the order of the result.
    pub fn to_vec(self) -> Vec<u64> {
        let mut indices = vec![0; self.count() as usize];
        self.indices().for_each(|(index, place)| indices[place as usize] = index);
        indices
    }

    /// The start, step and count, for an integer, a range or blocks. A list or a mask has only
    /// [`indices`](Self::indices).
    pub fn as_slice(self) -> Option<AxisSlice> {
        let Indices::Slice { start, step, count, place, reversed } = self.0.indices else {
            return None;
        };
        if !reversed {
            return Some(AxisSlice { start, step: step.into(), count, place });
        }
        let last = count - 1;
        Some(AxisSlice {
            start: start + last * step,
            step: -i128::from(step),
            count,
            place: place - last,
        })
    }

    /// Each index and its place, for any kind of axis. Indices ascend, and the places of a
    /// repeated one ascend too.
    ///
    /// ```
    /// use zarr_grid::{ChunkGrid, Edges};
    /// use zarr_index::s;
    ///
    /// let grid = ChunkGrid::from_edges(&[20], &[Edges::Fixed(10)])?;
    /// let split = s![[14, 3, 11, 14]].resolve(&grid)?.into_part().split(grid.dimensions())?;
    /// let second = split.part(1);
    /// let axis = second.axes().unwrap().next().unwrap();
    /// assert!(axis.indices().eq([(1, 2), (4, 0), (4, 3)]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn indices(self) -> impl Iterator<Item = (u64, u64)> + 'a {
        (0..self.count()).map(move |nth| self.0.indices.nth(nth))
    }
}
