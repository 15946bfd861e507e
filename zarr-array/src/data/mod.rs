//! The caller's side of a read or a write: Rust types for elements, and containers of them.

mod containers;
mod element;
#[cfg(feature = "ndarray")]
mod ndarray;
mod values;
mod view;
mod view_mut;

pub use containers::{Input, Readable, Target};
pub use element::{DateTime64, Element, TimeDelta64};
pub use values::Values;
pub use view::View;
pub(crate) use view::resolve_in;
pub use view_mut::ViewMut;

use crate::{Error, Result};

/// The number of elements in `shape`. It saturates.
pub(crate) fn element_count(shape: &[u64]) -> u64 {
    shape.iter().copied().fold(1, u64::saturating_mul)
}

/// The strides of `shape` in C order, in elements.
pub(crate) fn c_strides(shape: &[u64]) -> Vec<usize> {
    (1..=shape.len()).map(|axis| element_count(&shape[axis..]) as usize).collect()
}

fn wrong_shape(selection: &[u64], given: String) -> Error {
    Error::Shape { selection: selection.to_vec(), given }
}

fn check_count(selection: &[u64], count: usize) -> Result<()> {
    if count as u64 == element_count(selection) {
        Ok(())
    } else {
        Err(wrong_shape(selection, format!("{count} values")))
    }
}

fn check_shape(selection: &[u64], shape: &[u64]) -> Result<()> {
    if shape == selection {
        Ok(())
    } else {
        Err(wrong_shape(selection, format!("values of shape {shape:?}")))
    }
}
