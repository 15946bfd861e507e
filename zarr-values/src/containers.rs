//! What can be written, and what a read can return.

use zarr_meta::DataType;

use crate::element::{Pack, Unpack, check};
use crate::shape::{check_count, wrong_shape};
use crate::{Error, Result, Values, ValuesRef};

/// The values of a write:
///
/// - one [`Element`](crate::Element), which goes to every selected cell;
/// - a slice, array or `Vec` with one element for each selected cell, in C order;
/// - [`Values`], a [`ValuesRef`] or an `ndarray` in any memory order, broadcast as in NumPy.
pub trait Input {
    /// The values as elements of `data_type`, or an error if they are of another type.
    fn as_view(&self, data_type: &DataType) -> Result<ValuesRef<'_>>;
}

/// The result of a read: a `Vec` of [`Element`](crate::Element)s in C order, a single element,
/// [`Values`], or an `ndarray`.
pub trait Readable: Sized {
    /// Fails, before anything is read, unless this can hold such a result.
    fn check(data_type: &DataType, shape: &[u64]) -> Result<()>;
    /// Takes over values that have passed [`check`](Self::check). Fails if a string is not valid
    /// Unicode.
    fn from_values(values: Values) -> Result<Self>;
}

pub(crate) fn flat_view<'a, T: Pack>(
    values: &'a [T],
    data_type: &DataType,
) -> Result<ValuesRef<'a>> {
    check::<T>(data_type)?;
    Ok(ValuesRef::new(data_type.clone(), T::pack(values, data_type)?))
}

pub(crate) fn check_same(given: &DataType, data_type: &DataType) -> Result<()> {
    if given == data_type {
        return Ok(());
    }
    Err(Error::ElementType {
        data_type: Box::new(data_type.clone()),
        given: format!("values of {given}"),
    })
}

macro_rules! inputs {
    ($([$($generics:tt)*] $source:ty => |$this:ident, $data_type:ident| $view:expr;)*) => {$(
        impl<$($generics)*> Input for $source {
            fn as_view(&self, $data_type: &DataType) -> Result<ValuesRef<'_>> {
                let $this = self;
                $view
            }
        }
    )*};
}

inputs! {
    [T: Pack] T => |one, data_type| Ok(flat_view(std::slice::from_ref(one), data_type)?.shaped(vec![], vec![]));
    [T: Pack] &[T] => |values, data_type| flat_view(values, data_type);
    [T: Pack] Vec<T> => |values, data_type| flat_view(values, data_type);
    [T: Pack] &Vec<T> => |values, data_type| flat_view(values, data_type);
    [T: Pack, const N: usize] [T; N] => |values, data_type| flat_view(values, data_type);
    [T: Pack, const N: usize] &[T; N] => |values, data_type| flat_view(*values, data_type);
    [] Values => |values, data_type| check_same(values.data_type(), data_type).map(|()| values.view());
    [] &Values => |values, data_type| Values::as_view(values, data_type);
    [] ValuesRef<'_> => |view, data_type| check_same(&view.data_type, data_type).map(|()| view.reborrow());
}

impl Readable for Values {
    fn check(_: &DataType, _: &[u64]) -> Result<()> {
        Ok(())
    }

    fn from_values(values: Values) -> Result<Self> {
        Ok(values)
    }
}

impl<T: Unpack> Readable for Vec<T> {
    fn check(data_type: &DataType, _: &[u64]) -> Result<()> {
        check::<T>(data_type)
    }

    fn from_values(values: Values) -> Result<Self> {
        T::unpack(values)
    }
}

impl<T: Unpack> Readable for T {
    fn check(data_type: &DataType, shape: &[u64]) -> Result<()> {
        check::<T>(data_type)?;
        check_count(shape, 1).map_err(|_| wrong_shape(shape, "a single value".into()))
    }

    fn from_values(values: Values) -> Result<Self> {
        T::unpack(values).map(|mut one| one.swap_remove(0))
    }
}
