//! Shapes and strides.

pub use zarr_grid::order::element_count;
use zarr_grid::{ChunkGrid, Edges};
use zarr_index::{Resolved, Selection};

use crate::{Error, Result};

/// The length of each axis: an array, slice or `Vec` of `u64`, or what an `ndarray`'s `shape`, `dim`
/// and `raw_dim` give.
///
/// The compiler infers `Length`, which is `u64` or `usize`. It is there so that a literal such as
/// `[100, 100]` has only one meaning.
pub trait IntoShape<Length> {
    /// The lengths.
    fn into_shape(self) -> Vec<u64>;
}

impl<T: AsRef<[u64]>> IntoShape<u64> for T {
    fn into_shape(self) -> Vec<u64> {
        self.as_ref().to_vec()
    }
}

impl IntoShape<usize> for &[usize] {
    fn into_shape(self) -> Vec<u64> {
        self.iter().map(|&length| length as u64).collect()
    }
}

impl IntoShape<usize> for usize {
    fn into_shape(self) -> Vec<u64> {
        vec![self as u64]
    }
}

macro_rules! tuples {
    ($($tuple:ty),*) => {$(
        impl IntoShape<usize> for $tuple {
            fn into_shape(self) -> Vec<u64> {
                <[usize; _]>::from(self).as_slice().into_shape()
            }
        }
    )*};
}

tuples! {
    (usize, usize),
    (usize, usize, usize),
    (usize, usize, usize, usize),
    (usize, usize, usize, usize, usize),
    (usize, usize, usize, usize, usize, usize)
}

/// The strides of `shape` in C order, in elements.
pub fn c_strides(shape: &[u64]) -> Vec<usize> {
    (1..=shape.len()).map(|axis| element_count(&shape[axis..]) as usize).collect()
}

/// Resolves `selection` against a shape that has no chunks. Fails if it does not fit the shape.
pub fn resolve_in(shape: &[u64], selection: &Selection) -> Result<Resolved> {
    let grid = ChunkGrid::from_edges(shape, &vec![Edges::Fixed(1); shape.len()]);
    Ok(selection.resolve(&grid.map_err(|error| Error::Invalid(error.to_string()))?)?)
}

pub(crate) fn everything(shape: &[u64]) -> Result<Resolved> {
    resolve_in(shape, &Selection::from(..))
}

pub(crate) fn wrong_shape(selection: &[u64], given: String) -> Error {
    Error::Shape { selection: selection.to_vec(), given }
}

pub(crate) fn check_count(selection: &[u64], count: usize) -> Result<()> {
    if count as u64 == element_count(selection) {
        Ok(())
    } else {
        Err(wrong_shape(selection, format!("{count} values")))
    }
}

pub(crate) fn check_shape(selection: &[u64], shape: &[u64]) -> Result<()> {
    if shape == selection {
        Ok(())
    } else {
        Err(wrong_shape(selection, format!("values of shape {shape:?}")))
    }
}
