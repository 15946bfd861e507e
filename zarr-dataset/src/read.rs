//! Reads a variable's decoded values as a Rust type.

use zarr_array::{Readable, Selection};

use crate::{Result, Variable};

impl Variable {
    /// Reads the selected cells and [decodes](Self::decode) them, as a `Vec`, one element, `Values`
    /// or an `ndarray`. Numbers are [cast](zarr_array::Values::cast) to the type that is asked for.
    ///
    /// It fails as [`Array::read`](zarr_array::Array::read) and `decode` do, and if a value does not fit
    /// that type. A missing value is NaN, and so fits only a float.
    ///
    /// ```
    /// use zarr_array::{Array, DataType, store::MemoryStore};
    /// use zarr_dataset::Variable;
    ///
    /// let array = Array::builder([2], DataType::Int16)
    ///     .attribute("scale_factor", 0.5)
    ///     .attribute("missing_value", -1)
    ///     .compressors([])
    ///     .create_from(&MemoryStore::default(), [561_i16, -1])?;
    /// let kelvin: Vec<f32> = Variable::of(array).read(..)?;
    /// assert!(kelvin[0] == 280.5 && kelvin[1].is_nan());
    /// # Ok::<(), zarr_dataset::Error>(())
    /// ```
    pub fn read<R: Readable>(&self, selection: impl Into<Selection>) -> Result<R> {
        Ok(self.decode(self.array().read(selection)?)?.cast()?)
    }
}
