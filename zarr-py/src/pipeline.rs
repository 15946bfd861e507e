//! Runs zarr-python's batches of chunks.
#![allow(unsafe_code)]

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use zarr_array::pipeline::{self, Portion};
use zarr_array::shard::{CellsMut, Output};
use zarr_array::{ArrayMetadata, Json};

use crate::elements::{to_list, with_outputs, with_view};
use crate::error::Result;
use crate::location::Location;
use crate::selection::selection;
use crate::watch::watched;

#[pyclass(frozen, module = "zarrkit._native")]
pub struct Pipeline(pipeline::Pipeline);

fn portions(given: Vec<Bound<PyAny>>) -> PyResult<Vec<Portion>> {
    let portion = |given: Bound<PyAny>| {
        let (key, shape, elements, is_complete, start, strides) = given.extract()?;
        Ok(Portion { key, shape, selection: selection(&elements)?, is_complete, start, strides })
    };
    given.into_iter().map(portion).collect()
}

#[pymethods]
impl Pipeline {
    #[new]
    fn new(
        py: Python,
        location: &Location,
        document: &str,
        zarr_format: u8,
        is_read_only: bool,
        max_chunk_size: Option<usize>,
    ) -> Result<Self> {
        let document = Json::parse(document.as_bytes())?;
        let metadata = match zarr_format {
            2 => {
                let attributes = document.get("attributes").and_then(Json::as_object).cloned();
                ArrayMetadata::from_v2(document, attributes.unwrap_or_default())?
            }
            _ => ArrayMetadata::from_v3(document)?,
        };
        let mut location = location.0.clone();
        if let Some(limit) = max_chunk_size {
            location = location.with_options(|options| options.max_chunk_size = limit);
        }
        Ok(Self(py.detach(|| pipeline::Pipeline::new(location, metadata, is_read_only))?))
    }

    fn check_encoder(&self) -> Result<()> {
        Ok(self.0.check_encoder()?)
    }

    fn read_into(&self, given: Vec<Bound<PyAny>>, target: &Bound<PyAny>) -> Result<Vec<String>> {
        let portions = portions(given)?;
        with_outputs(target.py(), &[(target.clone(), self.0.data_type())], |outputs| {
            // SAFETY: `_batch.py` gives each element a place of its own.
            unsafe { self.0.read(&portions, &mut Output::from_iter(outputs)) }
        })
    }

    fn read_list(
        &self,
        py: Python,
        given: Vec<Bound<PyAny>>,
        count: usize,
    ) -> Result<(Vec<String>, Py<PyAny>)> {
        let portions = portions(given)?;
        let mut elements = Vec::new();
        elements
            .try_reserve_exact(count)
            .map_err(|error| PyMemoryError::new_err(error.to_string()))?;
        elements.resize(count, Vec::new());
        let mut output = Output::new([CellsMut::Variable(&mut elements)]);
        // SAFETY: as above.
        let absent = watched(py, || unsafe { self.0.read(&portions, &mut output) })?;
        Ok((absent, to_list(py, self.0.data_type(), elements.iter().map(Vec::as_slice))?))
    }

    fn write(&self, given: Vec<Bound<PyAny>>, elements: &Bound<PyAny>) -> Result<()> {
        let portions = portions(given)?;
        with_view(elements, self.0.data_type(), |view| self.0.write(&portions, &view))
    }
}
