//! Functions on elements, which a read can run between a chunk and its result.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use zarr_grid::order::unravel;
use zarr_meta::DataType;
use zarr_shard::Convert;

use crate::containers::check_same;
use crate::{Error, Result, Values};

type Function = dyn Fn(&[u8], &mut [u8]) -> Result<(), usize> + Send + Sync;

/// Makes an element of one type from each of another. Both have a fixed size.
///
/// ```
/// use zarr_values::{Conversion, DataType, Values};
///
/// let is_odd = Conversion::new(DataType::UInt8, DataType::Bool, |from, to| {
///     from.iter().zip(to).for_each(|(number, flag)| *flag = number % 2);
///     Ok(())
/// })?;
/// let flags = is_odd.apply(&Values::new(DataType::UInt8, &[2], [4_u8, 7])?)?;
/// assert_eq!(flags.into_vec::<bool>()?, [false, true]);
/// # Ok::<(), zarr_values::Error>(())
/// ```
#[derive(Clone)]
pub struct Conversion {
    source: DataType,
    target: DataType,
    function: Arc<Function>,
}

impl fmt::Debug for Conversion {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Conversion({} to {})", self.source, self.target)
    }
}

impl Conversion {
    /// `function` is given packed little-endian elements, and room for as many. Its error is the
    /// number of the first element that does not fit.
    ///
    /// This fails unless both types have a fixed size.
    pub fn new(
        source: DataType,
        target: DataType,
        function: impl Fn(&[u8], &mut [u8]) -> Result<(), usize> + Send + Sync + 'static,
    ) -> Result<Self> {
        if [&source, &target].iter().any(|it| it.size().is_none_or(|size| size == 0)) {
            return Err(Error::no_cast(&source, &target));
        }
        Ok(Self { source, target, function: Arc::new(function) })
    }

    /// The type that it takes.
    pub fn source(&self) -> &DataType {
        &self.source
    }

    /// The type that it gives.
    pub fn target(&self) -> &DataType {
        &self.target
    }

    /// What one element becomes. `None` if it does not fit.
    pub fn of_element(&self, element: &[u8]) -> Option<Vec<u8>> {
        let mut converted = self.target.default_element();
        let is_one = Some(element.len()) == self.source.size();
        (is_one && (self.function)(element, &mut converted).is_ok()).then_some(converted)
    }

    /// The same, but an element does not fit if it would become what one of `reserved` does. A number
    /// then cannot turn into a missing value.
    #[must_use]
    pub fn reserving(self, reserved: Vec<Vec<u8>>) -> Self {
        let taken = Vec::from_iter(reserved.iter().filter_map(|it| self.of_element(it)));
        let [old, new] = [&self.source, &self.target].map(|it| it.size().unwrap_or(1));
        let convert = self.function;
        let function = Arc::new(move |from: &[u8], to: &mut [u8]| {
            convert(from, to)?;
            let has = |all: &[Vec<u8>], element: &[u8]| all.iter().any(|it| it == element);
            let mut pairs = from.chunks_exact(old).zip(to.chunks_exact(new));
            pairs
                .position(|(from, to)| has(&taken, to) && !has(&reserved, from))
                .map_or(Ok(()), Err)
        });
        Self { function, ..self }
    }

    /// Converts values in memory. It fails if they have another type, or one does not fit.
    pub fn apply(&self, values: &Values) -> Result<Values> {
        check_same(values.data_type(), &self.source)?;
        let mut result = Values::zeros(self.target.clone(), values.shape())?;
        let converting = self.begin();
        converting.convert(&values.to_bytes(), result.as_bytes_mut().unwrap_or_default(), &|at| at);
        converting.finish(Some(values.shape())).map(|()| result)
    }

    /// For an [`Output`](zarr_shard::Output::converting).
    pub fn begin(&self) -> Converting<'_> {
        Converting { conversion: self, misfit: Mutex::new(None) }
    }
}

/// A [`Conversion`] at work in one read.
#[derive(Debug)]
#[must_use = "only `finish` tells whether all elements have fitted"]
pub struct Converting<'a> {
    conversion: &'a Conversion,
    /// The first place whose element did not fit, and that element.
    misfit: Mutex<Option<(usize, Vec<u8>)>>,
}

impl Convert for Converting<'_> {
    fn size(&self) -> usize {
        self.conversion.target.size().unwrap_or(1)
    }

    fn convert(&self, from: &[u8], to: &mut [u8], place_of: &dyn Fn(usize) -> usize) {
        let Err(nth) = (self.conversion.function)(from, to) else { return };
        let size = self.conversion.source.size().unwrap_or(1);
        let found = (place_of(nth), from[nth * size..][..size].to_vec());
        let mut misfit = self.misfit.lock().unwrap_or_else(PoisonError::into_inner);
        *misfit = misfit.take().into_iter().chain([found]).min();
    }
}

impl Converting<'_> {
    /// Fails if an element did not fit. The error tells its index if the places are those of
    /// `shape` in C order.
    pub fn finish(&self, shape: Option<&[u64]>) -> Result<()> {
        let misfit = self.misfit.lock().unwrap_or_else(PoisonError::into_inner);
        let Some((place, element)) = &*misfit else { return Ok(()) };
        Err(Error::DoesNotFit {
            value: self.conversion.source.element_to_json(element).to_string(),
            index: shape.map(|shape| unravel(*place as u64, shape).to_vec()),
            data_type: Box::new(self.conversion.target.clone()),
        })
    }
}
