//! `ndarray` arrays as inputs, results and targets.

use ndarray::{Array, ArrayBase, Axis, Data, DataMut, Dimension, IxDyn};
use zarr_index::{Part, Resolved};
use zarr_meta::DataType;
use zarr_shard::Output;

use super::containers::{Lend, flat_view};
use super::element::{Pack, Unpack, check};
use super::{Input, Readable, Values, View, c_strides, check_shape, wrong_shape};
use crate::Result;

fn shape_of<S: Data, D: Dimension>(array: &ArrayBase<S, D>) -> Vec<u64> {
    array.shape().iter().map(|&length| length as u64).collect()
}

/// `None` if an axis runs backwards.
fn forward_strides<S: Data, D: Dimension>(array: &ArrayBase<S, D>) -> Option<Vec<usize>> {
    array.strides().iter().map(|&stride| usize::try_from(stride).ok()).collect()
}

impl<S: Data<Elem: Pack>, D: Dimension> Input for ArrayBase<S, D> {
    fn as_view(&self, data_type: &DataType) -> Result<View<'_>> {
        let shape = shape_of(self);
        if let Some((elements, strides)) = self.as_slice_memory_order().zip(forward_strides(self)) {
            return Ok(flat_view(elements, data_type)?.shaped(shape, strides));
        }
        // Gaps between the elements may belong to someone else, so they cannot be borrowed.
        check::<S::Elem>(data_type)?;
        let each = self.iter().map(|element| Pack::pack(std::slice::from_ref(element), data_type));
        let packed = super::view::Packed::concat(each, data_type.size())?;
        let strides = c_strides(&shape);
        Ok(View::new(data_type.clone(), packed).shaped(shape, strides))
    }
}

impl<S: Data<Elem: Pack>, D: Dimension> Input for &ArrayBase<S, D> {
    fn as_view(&self, data_type: &DataType) -> Result<View<'_>> {
        ArrayBase::as_view(self, data_type)
    }
}

impl<T: Unpack, D: Dimension> Readable for Array<T, D> {
    fn check(data_type: &DataType, shape: &[u64]) -> Result<()> {
        check::<T>(data_type)?;
        match D::NDIM.filter(|&rank| rank != shape.len()) {
            Some(rank) => Err(wrong_shape(shape, format!("an array of {rank} axes"))),
            None => Ok(()),
        }
    }

    fn from_values(values: Values) -> Result<Self> {
        let shape = values.shape().to_vec();
        let lengths: Vec<usize> = shape.iter().map(|&length| length as usize).collect();
        let array = Array::from_shape_vec(IxDyn(&lengths), T::unpack(values)?);
        array
            .and_then(Array::into_dimensionality)
            .map_err(|error| wrong_shape(&shape, format!("an ndarray ({error})")))
    }
}

impl<S: DataMut<Elem: Unpack>, D: Dimension> Lend for ArrayBase<S, D> {
    fn check(&self, data_type: &DataType, shape: &[u64]) -> Result<()> {
        check::<S::Elem>(data_type)?;
        check_shape(shape, &shape_of(self))
    }

    #[allow(unsafe_code)]
    fn lend(&mut self, mut selection: Resolved) -> Option<(Output<'_>, Part)> {
        // Only a type of which all bytes are valid gives its memory.
        <S::Elem as Unpack>::as_bytes_mut(&mut [])?;
        let mut view = self.view_mut();
        for axis in 0..view.ndim() {
            if view.strides()[axis] < 0 {
                view.invert_axis(Axis(axis));
                selection = selection.reversed(axis);
            }
        }
        let strides = forward_strides(&view)?;
        let reach = view
            .shape()
            .iter()
            .zip(&strides)
            .map(|(length, stride)| length.saturating_sub(1) * stride);
        let span = if view.is_empty() { 0 } else { reach.sum::<usize>() + 1 };
        let bytes = std::ptr::slice_from_raw_parts_mut(
            view.as_mut_ptr().cast(),
            span * size_of::<S::Elem>(),
        );
        // SAFETY: the span runs from the view's first element to its last. The part's places are the
        // view's own elements, which `self` lends for as long as the output lives.
        Some((unsafe { Output::with_gaps(bytes) }, selection.into_strided_part(0, &strides)))
    }

    fn assign(&mut self, values: Values) -> Result<()> {
        self.iter_mut().zip(Unpack::unpack(values)?).for_each(|(place, value)| *place = value);
        Ok(())
    }
}
