//! The caller's memory as the target of a read.

use zarr_index::{Part, Resolved};
use zarr_meta::DataType;
use zarr_shard::{CellsMut, Output};

use crate::containers::check_same;
use crate::element::{self, Unpack};
use crate::shape::{check_count, check_shape};
use crate::{Result, Values};

/// What can be read into: a slice, array or `Vec` of the selection's size, or [`Values`], a
/// [`ValuesMut`](crate::ValuesMut) or an `ndarray` of its shape.
///
/// ```
/// fn fill<T: zarr_values::Target>(target: &mut T, values: zarr_values::Values) {
///     zarr_values::target::assign(target, values).unwrap();
/// }
/// ```
///
/// Safe code cannot reach the target's memory:
///
/// ```compile_fail,E0624
/// fn reach<T: zarr_values::Target>(target: &mut T) {
///     target.lend(todo!());
/// }
/// ```
#[expect(private_bounds, reason = "other crates must not call the methods")]
pub trait Target: Lend {}

impl<T: Lend + ?Sized> Target for T {}

/// Private, and not merely sealed, since a sealed trait's methods can be called through a bound.
/// `lend` and `assign` are sound only for a shape and a type that have passed `check`.
pub(crate) trait Lend {
    fn check(&self, data_type: &DataType, shape: &[u64]) -> Result<()>;
    fn lend(&mut self, selection: Resolved) -> Option<(Output<'_>, Part)>;
    fn assign(&mut self, values: Values) -> Result<()>;
}

/// Fails unless `target` can hold elements of that type and shape.
pub fn check(target: &(impl Target + ?Sized), data_type: &DataType, shape: &[u64]) -> Result<()> {
    target.check(data_type, shape)
}

/// Moves `values` into `target`. Fails if that has another type or shape, or if a string is not
/// valid Unicode.
pub fn assign(target: &mut (impl Target + ?Sized), values: Values) -> Result<()> {
    target.check(values.data_type(), values.shape())?;
    target.assign(values)
}

/// The target's memory for a decoder, and the selection paired with its places there. `None` for a
/// type such as `bool` or `String`, which needs [`assign`]. Fails as [`check`] does.
///
/// # Safety
///
/// Only the part's places may be written. The memory spans the gaps of a strided view, which may
/// belong to someone else.
#[allow(unsafe_code)]
pub unsafe fn lend<'a>(
    target: &'a mut (impl Target + ?Sized),
    data_type: &DataType,
    selection: Resolved,
) -> Result<Option<(Output<'a>, Part)>> {
    target.check(data_type, selection.shape())?;
    Ok(target.lend(selection))
}

macro_rules! flat_targets {
    ($([$($generics:tt)*] $target:ty;)*) => {$(
        impl<T: Unpack, $($generics)*> Lend for $target {
            fn check(&self, data_type: &DataType, shape: &[u64]) -> Result<()> {
                element::check::<T>(data_type)?;
                check_count(shape, self.len())
            }

            fn lend(&mut self, selection: Resolved) -> Option<(Output<'_>, Part)> {
                Some((Output::new([CellsMut::Fixed(T::as_bytes_mut(self)?)]), selection.into_part()))
            }

            fn assign(&mut self, values: Values) -> Result<()> {
                self.swap_with_slice(&mut T::unpack(values)?);
                Ok(())
            }
        }
    )*};
}

flat_targets! {
    [] [T];
    [] Vec<T>;
    [const N: usize] [T; N];
}

impl Lend for Values {
    fn check(&self, data_type: &DataType, shape: &[u64]) -> Result<()> {
        check_same(self.data_type(), data_type)?;
        check_shape(shape, self.shape())
    }

    fn lend(&mut self, selection: Resolved) -> Option<(Output<'_>, Part)> {
        Some((Output::new([self.cells_mut()]), selection.into_part()))
    }

    fn assign(&mut self, values: Values) -> Result<()> {
        *self = values;
        Ok(())
    }
}
