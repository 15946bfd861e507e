//! A view, and the reads of any number of them.

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use zarr_array::grid::Edges;
use zarr_array::index::{IndexArray, Transform};
use zarr_array::meta::{ByteOrder, OddPart};
use zarr_array::{DataType, Error, IntoLocation, Json, Values, ValuesMut};

use crate::create::data_type;
use crate::elements::{to_python, with_outputs};
use crate::error::Result;
use crate::location::Location;
use crate::selection::selection;
use crate::watch::watched;

#[pyclass(frozen, from_py_object, module = "zarrkit._native")]
#[derive(Clone)]
pub struct View(pub zarr_view::View);

pub type Read = (Py<PyAny>, Vec<u64>);

pub fn with_shape(py: Python, values: Values) -> Result<Read> {
    let shape = values.shape().to_vec();
    Ok((to_python(py, values)?, shape))
}

pub fn numpy_type(data_type: &DataType) -> String {
    match data_type {
        DataType::String => Json::from("T"),
        DataType::Bytes => "O".into(),
        fixed => fixed.to_numpy(&ByteOrder::Little),
    }
    .to_string()
}

fn unwrapped(views: Vec<View>) -> Vec<zarr_view::View> {
    views.into_iter().map(|view| view.0).collect()
}

impl View {
    fn transformed(
        &self,
        transform: std::result::Result<Transform, zarr_array::index::Error>,
    ) -> Result<Self> {
        Ok(Self(self.0.transform(transform.map_err(Error::from)?)?))
    }

    fn edges(&self, of_objects: bool) -> Vec<Edges> {
        match self.0.as_stored() {
            _ if of_objects => self.0.object_shape().to_vec(),
            // As in zarr-python, the chunks of nested shards are the inner shards.
            Some(array) => {
                array.shard_shapes().into_iter().nth(1).unwrap_or_else(|| array.chunk_shape())
            }
            None => self.0.chunk_shape().to_vec(),
        }
    }
}

#[pymethods]
impl View {
    fn shape(&self) -> Vec<u64> {
        self.0.shape().to_vec()
    }

    fn numpy_type(&self) -> String {
        numpy_type(self.0.data_type())
    }

    fn dimension_names(&self) -> Option<Vec<Option<String>>> {
        self.0.dimension_names().map(<[_]>::to_vec)
    }

    fn attributes(&self) -> Result<String> {
        if let Some(oddity) = self.0.origin().metadata().oddity(OddPart::Attributes) {
            return Err(oddity.into());
        }
        Ok(Json::from(self.0.attributes().clone()).to_string())
    }

    /// Where its first array is, without secrets.
    fn origin(&self) -> String {
        self.0.origin().location().to_string()
    }

    fn location(&self) -> Result<Location> {
        Ok(Location((&self.0).into_location()?))
    }

    /// `None` for an axis whose edges vary.
    fn block_lengths(&self, of_objects: bool) -> Vec<Option<u64>> {
        let length = |edges| if let Edges::Fixed(length) = edges { Some(length) } else { None };
        self.edges(of_objects).into_iter().map(length).collect()
    }

    fn block_sizes(&self, of_objects: bool, axis: usize) -> PyResult<Vec<u64>> {
        let mut sizes = Vec::new();
        for run in self.edges(of_objects)[axis].runs_within(self.0.shape()[axis]) {
            let count = run.count as usize;
            sizes.try_reserve(count).map_err(|error| PyMemoryError::new_err(error.to_string()))?;
            sizes.extend(std::iter::repeat_n(run.size, count));
        }
        Ok(sizes)
    }

    fn select(&self, key: &Bound<PyAny>) -> Result<Self> {
        Ok(Self(self.0.select(selection(key)?)?))
    }

    /// Each array comes with its axis and its shape, and is flat.
    fn take(
        &self,
        py: Python,
        arrays: Vec<(usize, Vec<u64>, PyBuffer<i64>)>,
        first: usize,
    ) -> Result<Self> {
        let array = |(axis, shape, flat): (_, _, PyBuffer<_>)| {
            Ok(IndexArray { axis, shape, indices: flat.to_vec(py)? })
        };
        let arrays = arrays.into_iter().map(array).collect::<PyResult<Vec<_>>>()?;
        self.transformed(Transform::take(self.0.shape(), &arrays, first))
    }

    fn ranges(
        &self,
        py: Python,
        axis: usize,
        starts: PyBuffer<u64>,
        stops: PyBuffer<u64>,
    ) -> Result<Self> {
        let pairs = starts.to_vec(py)?.into_iter().zip(stops.to_vec(py)?);
        Ok(Self(self.0.ranges(axis, pairs.map(|(start, stop)| start..stop))?))
    }

    fn transpose(&self, order: Vec<usize>) -> Result<Self> {
        Ok(Self(self.0.transpose(&order)?))
    }

    fn new_axis(&self, axis: usize) -> Result<Self> {
        Ok(Self(self.0.new_axis(axis)?))
    }

    fn broadcast(&self, shape: Vec<u64>) -> Result<Self> {
        let transform = Transform::broadcast(self.0.shape(), &shape);
        Ok(Self(
            self.0.transform(transform.map_err(|error| Error::WrongShape(error.to_string()))?)?,
        ))
    }

    fn rename(&self, names: Vec<Option<String>>) -> Result<Self> {
        Ok(Self(self.0.with_dimension_names(names)?))
    }

    fn astype(&self, numpy_type: &str) -> Result<Self> {
        Ok(Self(self.0.astype(data_type(numpy_type)?.0)?))
    }

    /// The decoded view. For a v2 array this may read the groups above it.
    fn decode(&self, py: Python) -> Result<Self> {
        watched(py, || zarr_dataset::decode(&self.0)).map(Self)
    }

    fn downsample(&self, factors: Vec<u64>, method: &str) -> Result<Self> {
        Ok(Self(zarr_dataset::downsample(&self.0, &factors, method.parse()?)?))
    }

    #[staticmethod]
    fn join(py: Python, members: Vec<Self>, axis: usize, is_new: bool) -> Result<Self> {
        let (members, join) =
            (unwrapped(members), if is_new { zarr_dataset::stack } else { zarr_dataset::concat });
        watched(py, || join(&members, axis)).map(Self)
    }

    #[staticmethod]
    fn read_batch(py: Python, views: Vec<Self>) -> Result<Vec<Read>> {
        let views = unwrapped(views);
        let results = watched(py, || zarr_view::read_batch(&views))?;
        results.into_iter().map(|values| with_shape(py, values)).collect()
    }

    /// Each view has a target, and its strides in that.
    #[staticmethod]
    fn read_into(
        py: Python,
        views: Vec<Self>,
        targets: Vec<Bound<PyAny>>,
        strides: Vec<Vec<usize>>,
    ) -> Result<()> {
        let views = unwrapped(views);
        let types = views.iter().map(zarr_view::View::data_type);
        with_outputs(py, &Vec::from_iter(targets.into_iter().zip(types)), |outputs| {
            let target = |((view, strides), output): ((&zarr_view::View, &Vec<_>), _)| {
                ValuesMut::new(view.data_type().clone(), output, view.shape(), strides)
            };
            let targets = views.iter().zip(&strides).zip(outputs).map(target);
            zarr_view::read_batch_into(
                &views,
                &mut targets.collect::<zarr_array::values::Result<Vec<_>>>()?,
            )
        })
    }
}
