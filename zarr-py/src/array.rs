//! An open array.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use zarr_array::meta::OddPart;
use zarr_array::{Json, Values, ValuesRef};
use zarr_tools::check_name;

use crate::create::{self, Calendar, Description};
use crate::elements::{to_python, with_view};
use crate::error::Result;
use crate::location::Location;
use crate::selection::selection;
use crate::stream::{self, Stream, Writer};
use crate::view::{Read, View, numpy_type, with_shape};
use crate::watch::watched;

/// The handle, and its view once that is asked for. The lock is held only under the GIL, so never
/// for long and never during a fork.
#[pyclass(frozen, module = "zarrkit._native")]
pub struct Array(Mutex<(zarr_array::Array, Option<View>)>);

impl From<zarr_array::Array> for Array {
    fn from(array: zarr_array::Array) -> Self {
        Self((array, None).into())
    }
}

impl Array {
    pub fn handle(&self) -> zarr_array::Array {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).0.clone()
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
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = (array, None);
        Ok(result)
    }
}

#[pymethods]
impl Array {
    #[new]
    fn open(py: Python, location: &Location) -> Result<Self> {
        watched(py, || zarr_array::Array::open(&location.0)).map(Self::from)
    }

    #[staticmethod]
    fn create(py: Python, location: &Location, description: Description) -> Result<Self> {
        let builder = description.builder()?;
        let create = || check_name(&location.0).and_then(|()| builder.create(&location.0));
        watched(py, create).map(Self::from)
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
        with_view(elements, &data_type, create).map(Self::from)
    }

    fn warning(&self) -> Option<String> {
        self.handle().warning().map(str::to_owned)
    }

    fn shape(&self) -> Vec<u64> {
        self.handle().shape().to_vec()
    }

    fn numpy_type(&self) -> String {
        numpy_type(self.handle().data_type())
    }

    fn view(&self) -> View {
        let (array, view) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        view.get_or_insert_with(|| View(zarr_view::View::of(array))).clone()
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

    fn is_sharded(&self) -> bool {
        !self.handle().shard_shapes().is_empty()
    }

    /// Its path or URL, without secrets.
    fn place(&self) -> String {
        self.handle().location().to_string()
    }

    fn shape_of(&self, key: &Bound<PyAny>) -> Result<Vec<u64>> {
        Ok(self.handle().shape_of(&selection(key)?)?)
    }

    fn read(&self, py: Python, key: &Bound<PyAny>) -> Result<Read> {
        let array = self.handle();
        let selection = selection(key)?;
        with_shape(py, watched(py, || array.read(selection))?)
    }

    fn assign(&self, py: Python, key: &Bound<PyAny>, values: View) -> Result<()> {
        let (array, selection) = (self.handle(), selection(key)?);
        watched(py, || zarr_tools::assign(&array, selection, &values.0))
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
