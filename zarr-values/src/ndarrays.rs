//! `ndarray` arrays as inputs, results and targets.

use ndarray::{Array, ArrayBase, Axis, Data, DataMut, Dim, Dimension, IxDyn};
use zarr_index::{Part, Resolved};
use zarr_meta::DataType;
use zarr_shard::Output;

use crate::borrowed::Packed;
use crate::containers::flat_view;
use crate::element::{Pack, Unpack, check};
use crate::shape::{c_strides, check_shape, wrong_shape};
use crate::target::Lend;
use crate::{Element, Error, Input, IntoShape, Readable, Result, Values, ValuesRef};

impl Values {
    /// The elements as an `ndarray`, such as an `ArrayD<f32>` or an `Array2<u8>`. Numbers that were
    /// read from an array are not copied. Fails if they have another type or number of axes.
    ///
    /// ```
    /// use zarr_values::ndarray::{Array2, array};
    /// use zarr_values::{DataType, Values};
    ///
    /// let values = Values::new(DataType::UInt8, &[2, 2], [1_u8, 2, 3, 4])?;
    /// let matrix: Array2<u8> = values.into_ndarray()?;
    /// assert_eq!(matrix, array![[1, 2], [3, 4]]);
    /// # Ok::<(), zarr_values::Error>(())
    /// ```
    pub fn into_ndarray<T: Element, D: Dimension>(self) -> Result<Array<T, D>>
    where
        Array<T, D>: Readable,
    {
        self.into_readable()
    }
}

impl<T: Unpack, D: Dimension> TryFrom<Values> for Array<T, D> {
    type Error = Error;

    fn try_from(values: Values) -> Result<Self> {
        values.into_readable()
    }
}

impl<I> IntoShape<usize> for Dim<I>
where
    Self: Dimension,
{
    fn into_shape(self) -> Vec<u64> {
        self.slice().into_shape()
    }
}

/// `None` if an axis runs backwards.
fn forward_strides<S: Data, D: Dimension>(array: &ArrayBase<S, D>) -> Option<Vec<usize>> {
    array.strides().iter().map(|&stride| usize::try_from(stride).ok()).collect()
}

impl<S: Data<Elem: Pack>, D: Dimension> Input for ArrayBase<S, D> {
    fn as_view(&self, data_type: &DataType) -> Result<ValuesRef<'_>> {
        let shape = self.shape().into_shape();
        if let Some((elements, strides)) = self.as_slice_memory_order().zip(forward_strides(self)) {
            return Ok(flat_view(elements, data_type)?.shaped(shape, strides));
        }
        // Gaps between the elements may belong to someone else, so they cannot be borrowed.
        check::<S::Elem>(data_type)?;
        let each = self.iter().map(|element| Pack::pack(std::slice::from_ref(element), data_type));
        let packed = Packed::concat(each, data_type.size())?;
        let strides = c_strides(&shape);
        Ok(ValuesRef::new(data_type.clone(), packed).shaped(shape, strides))
    }
}

impl<S: Data<Elem: Pack>, D: Dimension> Input for &ArrayBase<S, D> {
    fn as_view(&self, data_type: &DataType) -> Result<ValuesRef<'_>> {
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
        check_shape(shape, &self.shape().into_shape())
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
