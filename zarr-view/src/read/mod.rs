//! Reads views.
#![allow(unsafe_code)]

mod run;

use zarr_array::grid::Bounds;
use zarr_array::index::Part;
use zarr_array::raw::Destination;
use zarr_array::shard::Output;
use zarr_array::values::{cast_to, resolve_in, target};
use zarr_array::{Error, Readable, Result, Selection, Target, Threads, Values};

pub(crate) use self::run::run;
use crate::{Rounding, View};

impl View {
    /// Reads the selected elements, as [`Array::read`](zarr_array::Array::read) does.
    ///
    /// It fails as that does for any array that it touches, and if a value does not fit a cast.
    pub fn read<R: Readable>(&self, selection: impl Into<Selection>) -> Result<R> {
        read_batch(&[self.select(selection)?]).map(|mut one| one.swap_remove(0))
    }

    /// The same, with real numbers cast to the type that is asked for, as
    /// [`Array::read_as`](zarr_array::Array::read_as) does. It fails as that and [`read`](Self::read) do.
    pub fn read_as<R: Readable>(&self, selection: impl Into<Selection>) -> Result<R> {
        let part = self.select(selection)?;
        match cast_to::<R>(self.data_type(), part.shape()) {
            Some(cast) => part.cast(cast.target().clone(), Rounding::ToFloats)?.read(..),
            None => part.read(..),
        }
    }

    /// Reads into the caller's memory. It fails as [`read_batch_into`] does.
    pub fn read_into(
        &self,
        selection: impl Into<Selection>,
        target: &mut impl Target,
    ) -> Result<()> {
        read_batch_into(&[self.select(selection)?], std::slice::from_mut(target))
    }

    /// As [`read`](Self::read), on any executor. The read has a thread, and goes on to its end if the
    /// future is dropped.
    #[cfg(feature = "async")]
    pub async fn read_async<R: Readable>(&self, selection: impl Into<Selection>) -> Result<R> {
        let part = self.select(selection)?;
        R::check(part.data_type(), part.shape())?;
        let origin = zarr_array::AsyncArray::from(self.origin().clone());
        Ok(R::from_values(origin.run(move |_| part.read(..)).await?)?)
    }

    /// For a pass over all values: reads a box on `threads`, and leaves nothing in the cache. The memory
    /// of `spare` serves again if it has the right type and shape. It fails as [`read`](Self::read) does.
    pub fn read_box(
        &self,
        bounds: &Bounds,
        threads: &Threads,
        spare: Option<Values>,
    ) -> Result<Values> {
        let (part, mut values, is_blank) = self.prepare_box(bounds, spare)?;
        let output = Output::new([values.cells_mut()]);
        // SAFETY: the places are in C order.
        let destination = unsafe { Destination::new(&output, is_blank) };
        run(vec![(self, part, 0)], destination.uncached().on(threads))?;
        Ok(values)
    }

    /// Also says whether the values are zeros.
    fn prepare_box(&self, bounds: &Bounds, spare: Option<Values>) -> Result<(Part, Values, bool)> {
        let transform = self.resolve(&Selection::axes(bounds.clone()))?;
        let shape = transform.shape();
        let spare = spare.filter(|it| it.shape() == shape && it.data_type() == self.data_type());
        let is_blank = spare.is_none();
        let values = spare.map_or_else(|| Values::zeros(self.data_type().clone(), shape), Ok)?;
        Ok((transform.apply(&Part::whole(shape))?, values, is_blank))
    }
}

/// Reads all of each view, in one plan. It fails if [`View::read`] would for any of them.
pub fn read_batch<R: Readable>(views: &[View]) -> Result<Vec<R>> {
    let blank = |view: &View| {
        R::check(view.data_type(), view.shape())?;
        Values::zeros(view.data_type().clone(), view.shape())
    };
    let mut results = views.iter().map(blank).collect::<Result<Vec<_>, _>>()?;
    let parts = views.iter().enumerate().map(|(nth, view)| (view, Part::whole(view.shape()), nth));
    let output = Output::new(results.iter_mut().map(Values::cells_mut));
    // SAFETY: the places are in C order.
    run(parts.collect(), unsafe { Destination::new(&output, true) })?;
    results.into_iter().map(|values| Ok(R::from_values(values)?)).collect()
}

/// As [`read_batch`], with one target for each view. It also fails if their numbers differ, or a
/// target has another type or shape. After any other error, some of the targets may have been written.
pub fn read_batch_into(views: &[View], targets: &mut [impl Target]) -> Result<()> {
    if views.len() != targets.len() {
        let counts = format!("{} views and {} targets", views.len(), targets.len());
        return Err(Error::WrongShape(format!("there are {counts}")));
    }
    let mut lent = Vec::new();
    for (view, target) in views.iter().zip(&mut *targets) {
        let everything = resolve_in(view.shape(), &Selection::from(..))?;
        // SAFETY: the read writes only the part's places.
        lent.push(unsafe { target::lend(target, view.data_type(), everything)? });
    }
    if let Some((outputs, parts)) = lent.into_iter().collect::<Option<(Vec<_>, Vec<_>)>>() {
        let parts =
            views.iter().zip(parts).enumerate().map(|(nth, (view, part))| (view, part, nth));
        let output = Output::from_iter(outputs);
        // SAFETY: the strides are those of mutable targets, so no two places are the same.
        return run(parts.collect(), unsafe { Destination::new(&output, false) });
    }
    let mut pairs = targets.iter_mut().zip(read_batch(views)?);
    Ok(pairs.try_for_each(|(target, values)| target::assign(target, values))?)
}
