//! The calls that read and write cells. This is the first module, so rustdoc lists them first.
#![allow(unsafe_code)]

use zarr_index::{Part, Selection};
use zarr_shard::Output;
use zarr_values::{cast_to, target};

use crate::destination::Destination;
use crate::driver;
use crate::{Array, Error, Input, Readable, Result, Target, Values, ValuesRef};

impl Array {
    /// Reads the selected elements, as a `Vec`, one element, `Values` or an `ndarray`.
    ///
    /// It fails if the selection does not fit the array, `R` does not fit its type or shape, the
    /// result cannot be allocated, or a chunk is damaged. An absent chunk reads as the fill value,
    /// unless [chunks are required](crate::Options::require_chunks).
    ///
    /// ```
    /// # use zarr_array::{Array, DataType, Selection, s, store::MemoryStore};
    /// # let array = Array::builder([2, 3], DataType::Int32).compressors([]).create(&MemoryStore::default())?;
    /// array.write(.., [1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(array.read::<i32>(s![-1, 0])?, 4);
    /// assert_eq!(array.read::<Vec<i32>>(s![0, ..;-1])?, [3, 2, 1]);
    /// assert_eq!(array.read::<Vec<i32>>(Selection::points([[1, 2], [0, 0]]))?, [6, 1]);
    /// # Ok::<(), zarr_array::Error>(())
    /// ```
    pub fn read<R: Readable>(&self, selection: impl Into<Selection>) -> Result<R> {
        let (part, mut values) = self.prepare::<R>(&selection.into())?;
        self.read_now(&part, &Output::new([values.cells_mut()]), true)?;
        Ok(R::from_values(values)?)
    }

    /// Writes `values` to the selected cells. Of repeated indices the last one wins.
    ///
    /// Each stored object is replaced atomically, and other writers' changes to other cells of it
    /// are kept. A write that spans several objects is not atomic as a whole.
    ///
    /// It fails, with nothing written, if the selection or the values do not fit the array, or the
    /// store is read-only or cannot change part of an object safely. It can fail halfway if a value
    /// cannot be encoded, or a chunk that it changes in part is damaged.
    pub fn write(&self, selection: impl Into<Selection>, values: impl Input) -> Result<()> {
        self.write_view(&selection.into(), &values.as_view(self.data_type())?)
    }

    fn write_view(&self, selection: &Selection, view: &ValuesRef) -> Result<()> {
        let part = view.pair(selection.resolve(self.grid())?)?;
        self.location().check_writable()?;
        driver::run(self.location(), async |io| self.write_part(io, &part, view.cells()).await)
    }

    /// Reads the selected elements into the caller's memory. An `ndarray` of numbers is decoded
    /// into directly, whatever its strides.
    ///
    /// It fails as [`read`](Self::read) does, and if the target has another type or shape. After an
    /// error in a chunk, some of the target may have been written.
    pub fn read_into(
        &self,
        selection: impl Into<Selection>,
        target: &mut (impl Target + ?Sized),
    ) -> Result<()> {
        let selection = selection.into();
        let resolved = selection.resolve(self.grid())?;
        // SAFETY: the read writes only the part's places.
        if let Some((output, part)) = unsafe { target::lend(target, self.data_type(), resolved)? } {
            return self.read_now(&part, &output, false);
        }
        Ok(target::assign(target, self.read(selection)?)?)
    }

    /// As [`read`](Self::read), but converts real numbers and `bool` to the type that is asked for.
    ///
    /// A float is the nearest one to the stored number. An integer or a `bool` is exactly that
    /// number. A value that does not fit, such as 300 or 0.5 for `u8` or 1e300 for `f32`, is an
    /// error that names it. Otherwise it fails as `read` does. Each chunk is cast as it is
    /// decoded, so the stored values are never all in memory.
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
        let resolved = selection.resolve(self.grid())?;
        let Some(cast) = cast_to::<R>(self.data_type(), resolved.shape()) else {
            // There is nothing to convert, or else `read` says which types do not go together.
            return self.read(selection);
        };
        R::check(cast.target(), resolved.shape())?;
        let mut values = Values::zeros(cast.target().clone(), resolved.shape())?;
        let casting = cast.begin();
        let output = Output::new([values.cells_mut()]).converting(&casting);
        self.read_now(&resolved.into_part(), &output, true)?;
        casting.finish(Some(values.shape()))?;
        Ok(R::from_values(values)?)
    }

    /// Reads many selections together. A chunk that several of them need is fetched and decoded
    /// once. It fails if [`read`](Self::read) would for any of them.
    pub fn read_batch<R: Readable>(&self, selections: &[Selection]) -> Result<Vec<R>> {
        let (part, mut results) = self.prepare_batch::<R>(selections)?;
        self.read_now(&part, &Output::new(results.iter_mut().map(Values::cells_mut)), true)?;
        results.into_iter().map(|values| Ok(R::from_values(values)?)).collect()
    }

    /// As [`read_batch`](Self::read_batch), with one target for each selection. It fails if
    /// their numbers differ, or if [`read_into`](Self::read_into) would for any pair.
    pub fn read_batch_into(
        &self,
        selections: &[Selection],
        targets: &mut [impl Target],
    ) -> Result<()> {
        if selections.len() != targets.len() {
            let counts = format!("{} selections and {} targets", selections.len(), targets.len());
            return Err(Error::WrongShape(format!("there are {counts}")));
        }
        let mut lent = Vec::new();
        for (selection, target) in selections.iter().zip(&mut *targets) {
            let resolved = selection.resolve(self.grid())?;
            // SAFETY: the read writes only the part's places.
            lent.push(unsafe { target::lend(target, self.data_type(), resolved)? });
        }
        if let Some((outputs, parts)) = lent.into_iter().collect::<Option<(Vec<_>, Vec<_>)>>() {
            return self.read_now(&Part::batch(parts), &Output::from_iter(outputs), false);
        }
        let results = self.read_batch(selections)?;
        let mut pairs = targets.iter_mut().zip(results);
        Ok(pairs.try_for_each(|(target, values)| target::assign(target, values))?)
    }

    pub(crate) fn read_now(&self, part: &Part, output: &Output, is_blank: bool) -> Result<()> {
        // SAFETY: the part's strides are C order or a mutable view's, so no two places are the same.
        self.read_part(part, unsafe { Destination::new(output, is_blank) })
    }
}
