//! Halves values in memory. At an odd end, fewer cells go into one.

use zarr_array::values::Reducer;
use zarr_array::{Array, Error, Location, Parallel, Result, Values};
use zarr_dataset::Variable;

use crate::{Method, invalid};

/// The least bytes that are worth a thread.
const BYTES_PER_THREAD: usize = 1 << 20;

pub(crate) fn halved_shape(shape: &[u64], halved: &[bool]) -> Vec<u64> {
    shape.iter().zip(factors(halved)).map(|(length, factor)| length.div_ceil(factor)).collect()
}

pub(crate) fn factors(halved: &[bool]) -> Vec<u64> {
    halved.iter().map(|&is_halved| 1 + u64::from(is_halved)).collect()
}

/// Fails unless the values of `array` can be merged by `method`.
pub(crate) fn reducer(array: &Array, method: Method) -> Result<Reducer> {
    Variable::of(array.clone()).reducer(method).map_err(|cause| invalid(array.location(), cause))
}

/// The work is spread over the threads of `location`.
pub(crate) fn halve(
    values: &Values,
    halved: &[bool],
    reducer: &Reducer,
    location: &Location,
) -> Result<Values> {
    let bytes = values.to_bytes();
    let parts = [&*bytes];
    let reduction = reducer.over(values.shape(), &parts, &factors(halved));
    let mut result = reduction.blank()?;
    let row_size = result.shape()[halved.len() - 1] as usize * result.data_type().word_size();
    if let Some(bytes) = result.as_bytes_mut().filter(|bytes| !bytes.is_empty()) {
        let threads = location.options().threads.count().min(bytes.len() / BYTES_PER_THREAD).max(1);
        let rows_each = (bytes.len() / row_size).div_ceil(threads);
        let fill = |(nth, share): (usize, &mut [u8])| {
            reduction.fill(nth * rows_each, share);
            Ok::<_, Error>(())
        };
        let shares = bytes.chunks_mut(rows_each * row_size).enumerate();
        Parallel::on(&[location]).for_each(shares, |_| 0, fill)?;
    }
    Ok(result)
}
