//! Zarr's elements as Rust types, with no I/O.
//!
//! A codec deals in little-endian bytes, and a program in numbers, strings and arrays of them. This
//! crate goes between the two, and checks the type and the shape on the way.
//!
//! | Item | What it is |
//! |---|---|
//! | [`Element`] | The Rust type for a data type |
//! | [`Values`] | An array in memory whose type is known only at run time |
//! | [`ValuesRef`], [`ValuesMut`] | Borrowed memory with a shape and strides |
//! | [`Input`], [`Readable`], [`Target`] | What can be written, be returned by a read, and be read into |
//! | [`Conversion`] | A function on elements, such as a cast |
//! | [`Reducer`] | The mean or the mode of neighbouring elements |
//!
//! ```
//! use zarr_values::{DataType, Values};
//!
//! let row = Values::new(DataType::Int16, &[2], [1_i16, -2])?;
//! let rows = Values::new(DataType::Int16, &[2, 2], row)?; // It is broadcast, as in NumPy.
//! assert_eq!(rows.to_bytes()[..4], [1, 0, 0xfe, 0xff]);
//! assert_eq!(rows.cast::<Vec<f32>>()?, [1.0, -2.0, 1.0, -2.0]);
//! # Ok::<(), zarr_values::Error>(())
//! ```

mod borrowed;
mod borrowed_mut;
mod cast;
mod containers;
mod conversion;
mod element;
#[cfg(feature = "ndarray")]
mod ndarrays;
mod reduce;
mod shape;
pub mod target;
mod values;

pub use borrowed::{OwnedInput, ValuesRef};
pub use borrowed_mut::ValuesMut;
pub use bytes::Bytes;
pub use cast::{Rounding, cast_to, common_type};
pub use containers::{Input, Readable};
pub use conversion::{Conversion, Converting};
pub use element::{DateTime64, Element, TimeDelta64};
pub use half::{bf16, f16};
#[cfg(feature = "ndarray")]
pub use ndarray;
pub use num_complex::{Complex, Complex32, Complex64};
pub use reduce::{Method, Reducer, Reduction};
pub use shape::{IntoShape, c_strides, element_count, resolve_in};
pub use target::Target;
pub use values::Values;
pub use zarr_meta::DataType;

/// Why values were refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    /// The caller's elements are not of the array's type.
    #[error("the array holds {data_type}, which does not go with {given}")]
    #[non_exhaustive]
    ElementType { data_type: Box<DataType>, given: String },
    /// The caller's values or buffer do not have the selection's size or shape.
    #[error("{given} cannot stand for a selection of shape {selection:?}")]
    #[non_exhaustive]
    Shape { selection: Vec<u64>, given: String },
    /// A value cannot be cast. `index` is its place in the result, if that is known.
    #[error("the value {value} {}does not fit {data_type}", place(index))]
    #[non_exhaustive]
    DoesNotFit { value: String, index: Option<Vec<u64>>, data_type: Box<DataType> },
    /// The selection does not fit the shape.
    #[error(transparent)]
    Selection(#[from] zarr_index::Error),
    /// The allocator refused.
    #[error("cannot allocate memory for values of shape {shape:?}")]
    #[non_exhaustive]
    OutOfMemory { shape: Vec<u64> },
    /// A shape or strides do not go with the elements, or with the array that they are appended to.
    #[error("{0}")]
    WrongShape(String),
    /// A data type or an element is not valid.
    #[error("{0}")]
    Invalid(String),
}

fn place(index: &Option<Vec<u64>>) -> String {
    index.as_ref().map(|index| format!("at {index:?} of the selection ")).unwrap_or_default()
}

impl Error {
    fn no_cast(source: &DataType, target: &DataType) -> Self {
        let given = format!("a cast to {target}");
        Self::ElementType { data_type: Box::new(source.clone()), given }
    }
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
