//! The target of a read, borrowed.

use zarr_index::{Part, Resolved};
use zarr_meta::DataType;
use zarr_shard::Output;

use crate::containers::check_same;
use crate::shape::{check_shape, everything};
use crate::target::Lend;
use crate::{Error, Result, Values};

/// Memory of the caller's with a shape and strides, for callers that learn the data type at run time.
///
/// ```
/// use zarr_shard::{CellsMut, Output};
/// use zarr_values::{DataType, Values, ValuesMut, target};
///
/// let mut bytes = [0; 6];
/// let memory = Output::new([CellsMut::Fixed(&mut bytes)]);
/// let mut by_columns = ValuesMut::new(DataType::UInt8, memory, &[2, 3], &[1, 2])?;
/// // Or `array.read_into(.., &mut by_columns)`.
/// target::assign(&mut by_columns, Values::new(DataType::UInt8, &[2, 3], [1_u8, 2, 3, 4, 5, 6])?)?;
/// assert_eq!(bytes, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), zarr_values::Error>(())
/// ```
#[derive(Debug)]
pub struct ValuesMut<'a> {
    data_type: DataType,
    memory: Output<'a>,
    shape: Vec<u64>,
    strides: Vec<usize>,
}

impl<'a> ValuesMut<'a> {
    /// `strides` count elements. Fails unless `memory` is one buffer that holds them all, and each
    /// stride is longer than all shorter ones reach together.
    pub fn new(
        data_type: DataType,
        memory: Output<'a>,
        shape: &[u64],
        strides: &[usize],
    ) -> Result<Self> {
        let span = span_without_overlap(shape, strides);
        if !span.is_some_and(|span| memory.has_room(span, data_type.size())) {
            return Err(Error::WrongShape(format!(
                "elements of {data_type} with the shape {shape:?} and strides {strides:?} overlap, or do not fit the memory"
            )));
        }
        Ok(Self { data_type, memory, shape: shape.into(), strides: strides.into() })
    }
}

/// The number of places from the first element to the last.
fn span_without_overlap(shape: &[u64], strides: &[usize]) -> Option<usize> {
    if shape.len() != strides.len() {
        return None;
    }
    if shape.contains(&0) {
        return Some(0);
    }
    let mut axes = Vec::from_iter(strides.iter().zip(shape).filter(|(_, length)| **length > 1));
    axes.sort_unstable();
    let mut span: usize = 1;
    for (&stride, &length) in axes {
        if stride < span {
            return None;
        }
        span = span.checked_add(stride.checked_mul(usize::try_from(length - 1).ok()?)?)?;
    }
    Some(span)
}

impl Lend for ValuesMut<'_> {
    fn check(&self, data_type: &DataType, shape: &[u64]) -> Result<()> {
        check_same(&self.data_type, data_type)?;
        check_shape(shape, &self.shape)
    }

    fn lend(&mut self, selection: Resolved) -> Option<(Output<'_>, Part)> {
        Some((self.memory.reborrow(), selection.into_strided_part(0, &self.strides)))
    }

    fn assign(&mut self, values: Values) -> Result<()> {
        let part = everything(values.shape())?.into_strided_part(0, &self.strides);
        self.memory.assign(values.view().cells(), values.shape(), &part);
        Ok(())
    }
}
