//! Arithmetic on C order, for the other crates of this project.

use crate::Coordinates;

/// The coordinates of the element at `position` in `shape`.
pub fn unravel(mut position: u64, shape: &[u64]) -> Coordinates {
    let mut coordinates = Coordinates::from(shape);
    for at in coordinates.iter_mut().rev() {
        (*at, position) = (position % *at, position / *at);
    }
    coordinates
}

/// The largest shape of at most `elements` whose tiles are each one run of `shape`.
pub fn slab_shape(shape: &[u64], elements: u64) -> Coordinates {
    let (mut slab, mut room) = (Coordinates::from(shape), elements);
    for length in slab.iter_mut().rev() {
        (*length, room) = (room.min(*length).max(1), room / (*length).max(1));
    }
    slab
}
