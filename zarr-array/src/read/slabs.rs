//! Reads piece by piece: a result that is larger than memory, or one that is cast.

use zarr_grid::order::{slab_shape, unravel};
use zarr_values::{cast_type, element_count};

use crate::{Array, Readable, Result, Selection, Values};

/// The stored values that are held at a time: this many bytes, or a quarter of the result's if
/// that is more. A chunk is decoded once for each slab that it reaches into, so slabs must be few.
const MIN_SLAB_BYTES: u64 = 16 << 20;

impl Array {
    /// As [`read`](Self::read), but converts real numbers and `bool` to the type that is asked for.
    ///
    /// A float is the nearest one to the stored number. An integer or a `bool` is exactly that
    /// number. A value that does not fit, such as 300 or 0.5 for `u8` or 1e300 for `f32`, is an
    /// error that names it. Otherwise it fails as `read` does. Beside the result, the read holds a
    /// quarter of the result's size or 16 MiB, whichever is more.
    ///
    /// ```
    /// # use zarr_array::{Array, DataType, s, store::MemoryStore};
    /// let array = Array::builder([3], DataType::Int16).compressors([]).create(&MemoryStore::default())?;
    /// array.write(.., [1_i16, 2, 300])?;
    /// assert_eq!(array.read_as::<Vec<f64>>(..)?, [1.0, 2.0, 300.0]);
    /// assert_eq!(array.read_as::<u8>(s![1])?, 2);
    /// assert!(array.read_as::<Vec<u8>>(..).is_err());
    /// # Ok::<(), zarr_array::Error>(())
    /// ```
    pub fn read_as<R: Readable>(&self, selection: impl Into<Selection>) -> Result<R> {
        let selection = selection.into();
        let shape = self.shape_of(&selection)?;
        let Some(data_type) = cast_type::<R>(self.data_type(), &shape) else {
            // There is nothing to convert, or else `read` says which types do not go together.
            return self.read(selection);
        };
        R::check(&data_type, &shape)?;
        let result_bytes = element_count(&shape).saturating_mul(data_type.word_size() as u64);
        let mut result = Values::zeros(data_type, &shape)?;
        let mut done = 0;
        for slab in self.read_slabs(&selection, MIN_SLAB_BYTES.max(result_bytes / 4))? {
            let slab = slab?;
            slab.cast_into(&mut result, done)?;
            done += slab.elements().len();
        }
        Ok(R::from_values(result)?)
    }

    /// The result of `selection` in consecutive pieces of about `max_bytes`. Their elements, one
    /// piece after another, are the whole result in C order.
    ///
    /// It fails if the selection does not fit the array, and each piece fails as [`read`](Self::read)
    /// does.
    pub fn read_slabs(
        &self,
        selection: &Selection,
        max_bytes: u64,
    ) -> Result<impl Iterator<Item = Result<Values>> + use<'_>> {
        let resolved = selection.resolve(self.grid())?;
        let shape = resolved.shape().to_vec();
        let slab = slab_shape(&shape, max_bytes / self.state.layout.decoded_size(&[]));
        let counts: Vec<u64> =
            shape.iter().zip(&slab).map(|(length, slab)| length.div_ceil(*slab)).collect();
        Ok((0..element_count(&counts)).map(move |nth| {
            let mut places = Vec::new();
            for (axis, at) in unravel(nth, &counts).into_iter().enumerate() {
                let start = at * slab[axis];
                let range = start..shape[axis].min(start.saturating_add(slab[axis]));
                places.push(vec![range]);
            }
            self.read(resolved.narrow(&places)?)
        }))
    }
}
