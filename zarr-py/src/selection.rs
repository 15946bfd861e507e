//! Selections from Python.

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyIndexError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyEllipsis, PyList, PySlice, PyTuple};
use zarr_array::{Index, Selection};

/// A tuple has one index for each axis, and a list the same in blocks. Anything else is an `int64`
/// array with a point in each row.
pub fn selection(key: &Bound<PyAny>) -> PyResult<Selection> {
    if let Ok(blocks) = key.cast::<PyList>() {
        return selection(&blocks.to_tuple()).map(Selection::blocks);
    }
    if let Ok(indices) = key.cast::<PyTuple>() {
        let indices: PyResult<Vec<_>> = indices.iter().map(|item| index(&item)).collect();
        return indices.map(Selection::axes);
    }
    let points = PyBuffer::<i64>::get(key)?;
    let rank = points.shape().last().map_or(1, |&rank| rank.max(1));
    Ok(Selection::points(points.to_vec(key.py())?.chunks(rank)))
}

pub fn index(item: &Bound<PyAny>) -> PyResult<Index> {
    let py = item.py();
    if item.is_instance_of::<PySlice>() {
        let bound = |name| item.getattr(name)?.extract::<Option<i128>>();
        let start = intern!(py, "start");
        let stop = intern!(py, "stop");
        let step = intern!(py, "step");
        Ok(Index::Slice {
            start: bound(start)?,
            stop: bound(stop)?,
            step: bound(step)?.unwrap_or(1),
        })
    } else if item.is_instance_of::<PyEllipsis>() {
        Ok(Index::Ellipsis)
    } else if item.is_instance_of::<pyo3::types::PyInt>() {
        item.extract()
            .map(Index::At)
            .map_err(|_| PyIndexError::new_err(format!("index {item} is out of bounds")))
    } else {
        Ok(PyBuffer::<i64>::get(item)?.to_vec(py)?.into())
    }
}
