//! Arithmetic on C order, in which the last axis varies fastest.

use std::ops::Range;

use crate::Coordinates;

/// The number of elements in `shape`. It saturates.
pub fn element_count(shape: &[u64]) -> u64 {
    shape.iter().copied().fold(1, u64::saturating_mul)
}

/// The coordinates of all elements of a box, in C order.
pub fn coordinates_in(region: Vec<Range<u64>>) -> impl Iterator<Item = Coordinates> {
    let counts = Vec::from_iter(region.iter().map(|range| range.end.saturating_sub(range.start)));
    (0..element_count(&counts)).map(move |nth| {
        unravel(nth, &counts).iter().zip(&region).map(|(at, range)| range.start + at).collect()
    })
}

/// The coordinates of the element at `position` in `shape`.
///
/// A position past the end starts again from the beginning, and an axis of length 0 counts as 1.
///
/// ```
/// assert_eq!(zarr_grid::order::unravel(7, &[2, 5])[..], [1, 2]);
/// ```
pub fn unravel(mut position: u64, shape: &[u64]) -> Coordinates {
    let mut coordinates = Coordinates::from(shape);
    for at in coordinates.iter_mut().rev() {
        let length = (*at).max(1);
        *at = position % length;
        position /= length;
    }
    coordinates
}

/// The shape of the largest slabs of at most `elements` into which `shape` can be cut. A slab is a
/// box whose elements follow one another in C order, and it has at least one.
///
/// ```
/// use zarr_grid::order::slab_shape;
///
/// assert_eq!(slab_shape(&[10, 4, 5], 50)[..], [2, 4, 5]);
/// assert_eq!(slab_shape(&[10, 4, 5], 12)[..], [1, 2, 5]);
/// ```
pub fn slab_shape(shape: &[u64], elements: u64) -> Coordinates {
    let mut slab = Coordinates::from(shape);
    let mut room = elements;
    for length in slab.iter_mut().rev() {
        let whole = (*length).max(1);
        *length = room.clamp(1, whole);
        room /= whole;
    }
    slab
}
