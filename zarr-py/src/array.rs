//! An open array.

use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use zarr_array::grid::Edges;
use zarr_array::meta::{ByteOrder, OddPart};
use zarr_array::{DataType, Json, Values, ValuesMut, ValuesRef};
use zarr_tools::check_name;
use zarr_view::xarray::Xarray;

use crate::create::{self, Calendar, Description};
use crate::elements::{to_python, with_outputs, with_view};
use crate::error::Result;
use crate::location::Location;
use crate::selection::selection;
use crate::stream::{self, Stream, Writer};
use crate::watch::watched;

/// The lock is held only under the GIL, so never for long and never during a fork.
#[pyclass(frozen, module = "zarrkit._native")]
pub struct Array(Mutex<zarr_array::Array>);

type Read = (Py<PyAny>, Vec<u64>);

impl From<zarr_array::Array> for Array {
    fn from(array: zarr_array::Array) -> Self {
        Self(array.into())
    }
}

impl Array {
    pub fn handle(&self) -> zarr_array::Array {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn sound_in(&self, part: OddPart) -> Result<zarr_array::Array> {
        let array = self.handle();
        match array.metadata().oddity(part) {
            Some(oddity) => Err(oddity.into()),
            None => Ok(array),
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut zarr_array::Array) -> Result<T>) -> Result<T> {
        let mut array = self.handle();
        let result = change(&mut array)?;
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = array;
        Ok(result)
    }
}

fn with_shape(py: Python, values: Values) -> Result<Read> {
    let shape = values.shape().to_vec();
    Ok((to_python(py, values)?, shape))
}

/// `None` for an axis with a list of edges.
fn lengths(shape: &[Edges]) -> Vec<Option<u64>> {
    let length = |edges: &Edges| match edges {
        Edges::Fixed(length) => Some(*length),
        Edges::Runs(_) => None,
    };
    shape.iter().map(length).collect()
}

#[pymethods]
impl Array {
    #[new]
    fn open(py: Python, location: &Location) -> Result<Self> {
        Ok(Self(watched(py, || zarr_array::Array::open(&location.0))?.into()))
    }

    #[staticmethod]
    fn create(py: Python, location: &Location, description: Description) -> Result<Self> {
        let builder = description.builder()?;
        let create = || check_name(&location.0).and_then(|()| builder.create(&location.0));
        Ok(Self(watched(py, create)?.into()))
    }

    #[staticmethod]
    fn create_from(
        location: &Location,
        description: Description,
        elements: &Bound<PyAny>,
        shape: Vec<u64>,
        strides: Vec<usize>,
    ) -> Result<Self> {
        let (data_type, _) = create::data_type(&description.numpy_type)?;
        let builder = description.builder()?;
        let create = |view: ValuesRef| {
            check_name(&location.0)?;
            builder.create_from(&location.0, view.strided(&shape, &strides)?)
        };
        Ok(Self(with_view(elements, &data_type, create)?.into()))
    }

    fn warning(&self) -> Option<String> {
        self.handle().warning().map(str::to_owned)
    }

    fn shape(&self) -> Vec<u64> {
        self.handle().shape().to_vec()
    }

    fn dimension_names(&self) -> Option<Vec<Option<String>>> {
        self.handle().dimension_names()
    }

    fn numpy_type(&self) -> String {
        match self.handle().data_type() {
            DataType::String => Json::from("T"),
            DataType::Bytes => "O".into(),
            fixed => fixed.to_numpy(&ByteOrder::Little),
        }
        .to_string()
    }

    fn fill_value(&self, py: Python) -> Result<Py<PyAny>> {
        let array = self.sound_in(OddPart::FillValue)?;
        let data_type = array.data_type();
        let fill = array.metadata().fill_element();
        match data_type.size() {
            Some(_) => to_python(py, Values::from_bytes(data_type.clone(), &[], fill)?),
            None => crate::elements::to_list(py, data_type, [&fill[..]].into_iter()),
        }
    }

    fn document(&self) -> String {
        self.handle().metadata().to_json().to_string()
    }

    fn attributes(&self) -> Result<String> {
        Ok(Json::from(self.sound_in(OddPart::Attributes)?.attributes().clone()).to_string())
    }

    fn chunk_lengths(&self) -> Vec<Option<u64>> {
        let array = self.handle();
        // As in zarr-python, the chunks of nested shards are the inner shards.
        lengths(&array.shard_shapes().into_iter().nth(1).unwrap_or_else(|| array.chunk_shape()))
    }

    /// Those of the stored shards, if there are any.
    fn shard_lengths(&self) -> Option<Vec<Option<u64>>> {
        self.handle().shard_shapes().first().map(|shape| lengths(shape))
    }

    fn object_sizes(&self, axis: usize) -> PyResult<Vec<u64>> {
        let array = self.handle();
        let dimension = &array.grid().dimensions()[axis];
        let length = array.shape()[axis];
        let size = |chunk| dimension.chunk_size(chunk).min(length - dimension.chunk_start(chunk));
        let count = dimension.chunk_count(length);
        let mut sizes = Vec::new();
        sizes
            .try_reserve_exact(count as usize)
            .map_err(|error| PyMemoryError::new_err(error.to_string()))?;
        sizes.extend((0..count).map(size));
        Ok(sizes)
    }

    fn shape_of(&self, key: &Bound<PyAny>) -> Result<Vec<u64>> {
        Ok(self.handle().shape_of(&selection(key)?)?)
    }

    fn read(&self, py: Python, key: &Bound<PyAny>) -> Result<Read> {
        let array = self.handle();
        let selection = selection(key)?;
        with_shape(py, watched(py, || array.read(selection))?)
    }

    fn read_batch(&self, py: Python, keys: Vec<Bound<PyAny>>) -> Result<Vec<Read>> {
        let array = self.handle();
        let selections = keys.iter().map(selection).collect::<PyResult<Vec<_>>>()?;
        watched(py, || array.read_batch(&selections))?
            .into_iter()
            .map(|values| with_shape(py, values))
            .collect()
    }

    /// Each key has a target, and the shape and strides of its result in that.
    fn read_into(
        &self,
        py: Python,
        keys: Vec<Bound<PyAny>>,
        targets: Vec<Bound<PyAny>>,
        layouts: Vec<(Vec<u64>, Vec<usize>)>,
    ) -> Result<()> {
        let array = self.handle();
        let selections = keys.iter().map(selection).collect::<PyResult<Vec<_>>>()?;
        with_outputs(py, &targets, array.data_type(), |outputs| {
            let view = |(output, (shape, strides)): (_, &(Vec<_>, Vec<_>))| {
                ValuesMut::new(array.data_type().clone(), output, shape, strides)
            };
            let views = outputs.into_iter().zip(&layouts).map(view);
            array.read_batch_into(
                &selections,
                &mut views.collect::<zarr_array::values::Result<Vec<_>>>()?,
            )
        })
    }

    fn write(
        &self,
        key: &Bound<PyAny>,
        elements: &Bound<PyAny>,
        shape: Vec<u64>,
        strides: Vec<usize>,
    ) -> Result<()> {
        let array = self.handle();
        let selection = selection(key)?;
        with_view(elements, array.data_type(), |view| {
            array.write(selection, view.strided(&shape, &strides)?)
        })
    }

    fn append(
        &self,
        axis: usize,
        elements: &Bound<PyAny>,
        shape: Vec<u64>,
        strides: Vec<usize>,
    ) -> Result<Vec<u64>> {
        self.change(|array| {
            with_view(elements, &array.data_type().clone(), |view| {
                array.append(axis, view.strided(&shape, &strides)?)
            })?;
            Ok(array.shape().to_vec())
        })
    }

    fn stream(
        &self,
        py: Python,
        frame_ndim: Option<usize>,
        start: Option<u64>,
        memory: Option<u64>,
    ) -> Result<Stream> {
        let array = self.handle();
        let writer =
            watched(py, || array.stream_with(&stream::options(frame_ndim, start, memory)))?;
        Ok(Stream::new(Writer::Array(writer.into()), array.data_type()))
    }

    fn resize(&self, py: Python, shape: Vec<u64>) -> Result<()> {
        self.change(|array| watched(py, || array.resize(shape)))
    }

    fn attach(&self, axis: usize, calendar: Calendar) -> Result<()> {
        self.change(|array| Ok(array.attach(axis, calendar.dimension()?)?))
    }

    fn forget_dimension(&self, py: Python, axis: usize) -> Result<()> {
        self.change(|array| watched(py, || array.forget_dimension(axis)))
    }

    fn refresh(&self, py: Python) -> Result<()> {
        self.change(|array| watched(py, || array.refresh()))
    }

    fn update_attributes(&self, py: Python, added: &str, removed: Vec<String>) -> Result<()> {
        let added = Json::parse(added.as_bytes())?.into_attributes()?;
        self.change(|array| watched(py, || array.edit_attributes(&added, &removed)))
    }
}
