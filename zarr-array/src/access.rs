//! The calls that read and write cells. This is the first module, so rustdoc lists them first.
#![allow(unsafe_code)]

use zarr_index::{Part, Selection};
use zarr_shard::Output;
use zarr_values::target;

use crate::driver::{self, Io};
use crate::read::Destination;
use crate::{Array, Error, Input, Readable, Result, Target};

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
        let view = values.as_view(self.data_type())?;
        let part = view.pair(selection.into().resolve(self.grid())?)?;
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

    /// Reads many selections together. A chunk that several of them need is fetched and decoded
    /// once. It fails if [`read`](Self::read) would for any of them.
    pub fn read_batch<R: Readable>(&self, selections: &[Selection]) -> Result<Vec<R>> {
        let read = async |io: Io<'_>| self.read_values::<R>(io, selections).await;
        let results = driver::run(self.location(), read)?;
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

    fn read_now(&self, part: &Part, output: &Output, is_blank: bool) -> Result<()> {
        // SAFETY: the part's strides are C order or a mutable view's, so no two places are the same.
        let destination = unsafe { Destination::new(output, is_blank) };
        driver::run(self.location(), async |io| {
            self.state.read_part(io, part, destination, self.state.expect(io, part)).await
        })
    }
}
