//! Runs zarr-python's batches of chunks.
#![allow(unsafe_code)]

use pyo3::prelude::*;
use zarr_array::pipeline::{self, CellsMut, Piece};
use zarr_array::{ArrayMetadata, Json};

use crate::elements::{to_list, with_bytes_mut, with_view};
use crate::error::Result;
use crate::location::Location;
use crate::selection::selection;

#[pyclass(frozen, module = "zarrkit._native")]
pub struct Pipeline(pipeline::Pipeline);

fn pieces(given: Vec<Bound<PyAny>>) -> PyResult<Vec<Piece>> {
    let piece = |piece: Bound<PyAny>| {
        let (key, shape, elements, is_complete, start, strides) = piece.extract()?;
        Ok(Piece { key, shape, selection: selection(&elements)?, is_complete, start, strides })
    };
    given.into_iter().map(piece).collect()
}

#[pymethods]
impl Pipeline {
    #[new]
    fn new(location: &Location, document: &str, zarr_format: u8) -> Result<Self> {
        let document = Json::parse(document.as_bytes())?;
        let metadata = match zarr_format {
            2 => {
                let attributes = document.get("attributes").and_then(Json::as_object).cloned();
                ArrayMetadata::from_v2(document, attributes.unwrap_or_default())?
            }
            _ => ArrayMetadata::from_v3(document)?,
        };
        Ok(Self(pipeline::Pipeline::new(&location.0, metadata)?))
    }

    fn check_encoder(&self) -> Result<()> {
        Ok(self.0.check_encoder()?)
    }

    fn read_into(&self, given: Vec<Bound<PyAny>>, target: &Bound<PyAny>) -> Result<Vec<String>> {
        let pieces = pieces(given)?;
        // SAFETY: `_batch.py` gives each element a place of its own.
        with_bytes_mut(target, |bytes| unsafe { self.0.read(&pieces, CellsMut::Fixed(bytes)) })
    }

    fn read_list(
        &self,
        py: Python,
        given: Vec<Bound<PyAny>>,
        count: usize,
    ) -> Result<(Vec<String>, Py<PyAny>)> {
        let (pieces, mut elements) = (pieces(given)?, vec![Vec::new(); count]);
        // SAFETY: as above.
        let absent =
            py.detach(|| unsafe { self.0.read(&pieces, CellsMut::Variable(&mut elements)) })?;
        Ok((absent, to_list(py, self.0.data_type(), elements.iter().map(Vec::as_slice))?))
    }

    fn write(&self, given: Vec<Bound<PyAny>>, elements: &Bound<PyAny>) -> Result<()> {
        let pieces = pieces(given)?;
        with_view(elements, self.0.data_type(), |view| self.0.write(&pieces, &view))
    }
}
