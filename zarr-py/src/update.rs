//! Updates and appends from an xarray dataset.

use std::collections::BTreeMap;

use pyo3::IntoPyObjectExt;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::PySlice;
use zarr_array::store::MemoryStore;
use zarr_array::{ArrayMetadata, Bytes, DataType, Index, Json, Values, ZarrFormat};
use zarr_dataset::{AppendOptions, Dataset, Error, Source, UpdateOptions, Variable};
use zarr_tools::check_name;

use crate::array::Array;
use crate::create::data_type;
use crate::error::Result;
use crate::group::format_of;
use crate::location::Location;
use crate::tools::{GivenLayout, layout};
use crate::watch::watched;

/// A `Source` of `_source.py`.
struct PythonSource(Py<PyAny>);

/// See `Description` in `_source.py`.
type Description = (String, Vec<String>, Vec<u64>, String, String);

impl PythonSource {
    fn call<T>(&self, work: impl FnOnce(&Bound<PyAny>) -> Result<T>) -> zarr_dataset::Result<T> {
        let outcome = Python::attach(|py| work(self.0.bind(py)));
        outcome.map_err(|failure| Error::Source(Box::new(PyErr::from(failure))))
    }
}

/// An empty array in memory stands for it.
fn described((name, dimensions, shape, numpy_type, attributes): Description) -> Result<Variable> {
    let mut builder = zarr_array::Array::builder(&shape, data_type(&numpy_type)?.0)
        .chunks(vec![1; shape.len()])
        .compressors([])
        .dimension_names(dimensions.iter().map(String::as_str));
    for (name, value) in Json::parse(attributes.as_bytes())?.into_attributes()? {
        builder = builder.attribute(&name, value);
    }
    Ok(Variable::new(&name, builder.create(&MemoryStore::default())?))
}

/// The key for NumPy, and how many steps it selects.
fn key(py: Python, index: Index) -> Result<(Py<PyAny>, u64)> {
    Ok(match index {
        Index::Slice { start: Some(start), stop: Some(stop), step: 1 } => (
            PySlice::new(py, start as isize, stop as isize, 1).into_py_any(py)?,
            (stop - start) as u64,
        ),
        Index::List(positions) => ((&positions).into_py_any(py)?, positions.len() as u64),
        _ => return Err("an update reads only ranges and lists".into()),
    })
}

impl Source for PythonSource {
    fn variables(&self, stored: &Dataset) -> zarr_dataset::Result<Dataset> {
        self.call(|source| {
            let arrays =
                stored.variables().iter().map(|it| (it.name(), Array::from(it.array().clone())));
            let (variables, attributes): (Vec<Description>, String) =
                source.call_method1("variables", (Vec::from_iter(arrays),))?.extract()?;
            let variables = variables.into_iter().map(described).collect::<Result<_>>()?;
            Ok(Dataset::new(variables, Json::parse(attributes.as_bytes())?.into_attributes()?))
        })
    }

    fn read(&self, variable: &Variable, indices: Vec<Index>) -> zarr_dataset::Result<Values> {
        self.call(|source| {
            let py = source.py();
            let keys = indices.into_iter().map(|index| key(py, index));
            let (keys, shape): (Vec<_>, Vec<_>) = keys.collect::<Result<_>>()?;
            let elements = source.call_method1("read", (variable.name(), keys))?;
            Ok(match variable.array().data_type().clone() {
                text @ DataType::String => {
                    Values::new(text, &shape, elements.extract::<Vec<String>>()?)
                }
                bytes @ DataType::Bytes => {
                    let each = elements.extract::<Vec<Vec<u8>>>()?.into_iter().map(Bytes::from);
                    Values::new(bytes, &shape, Vec::from_iter(each))
                }
                fixed => {
                    Values::from_bytes(fixed, &shape, PyBuffer::<u8>::get(&elements)?.to_vec(py)?)
                }
            }?)
        })
    }

    fn model(
        &self,
        variable: &Variable,
        format: ZarrFormat,
    ) -> zarr_dataset::Result<ArrayMetadata> {
        self.call(|source| {
            let number = if format == ZarrFormat::V2 { 2 } else { 3 };
            let array = source.call_method1("model", (variable.name(), number))?;
            Ok(array.cast::<Array>().map_err(PyErr::from)?.get().handle().metadata().clone())
        })
    }
}

/// With a `dimension` it is an append. Returns the new steps of each dimension, and remarks.
#[pyfunction]
pub fn update(
    py: Python,
    source: Py<PyAny>,
    target: &Location,
    dimension: Option<String>,
    layout: GivenLayout,
    zarr_format: u8,
    consolidate: bool,
) -> Result<(BTreeMap<String, u64>, Vec<String>)> {
    let (source, target) = (&PythonSource(source), &target.0);
    let (layout, zarr_format) = (self::layout(layout)?, Some(format_of(zarr_format)?));
    watched(py, || check_name(target))?;
    let Some(dimension) = dimension else {
        let mut options = UpdateOptions::default();
        (options.layout, options.zarr_format, options.consolidate) =
            (layout, zarr_format, consolidate);
        let updated = watched(py, || zarr_dataset::update(source, target, &options))?;
        return Ok((updated.added, updated.remarks));
    };
    let mut options = AppendOptions::default();
    (options.layout, options.zarr_format, options.consolidate) = (layout, zarr_format, consolidate);
    options.dimension = dimension;
    let appended = watched(py, || zarr_dataset::append(source, target, &options))?;
    Ok(([(options.dimension, appended.added)].into(), appended.remarks))
}
