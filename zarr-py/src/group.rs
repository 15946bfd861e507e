//! An open group.

use std::sync::{Mutex, PoisonError};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use zarr_array::meta::OddPart;
use zarr_array::{GroupMetadata, Json, Node, ZarrFormat};
use zarr_tools::check_name;

use crate::array::Array;
use crate::error::{Failure, Result};
use crate::location::Location;
use crate::watch::watched;

/// The lock is held only under the GIL, as an array's is.
#[pyclass(frozen, module = "zarrkit._native")]
pub struct Group(Mutex<zarr_array::Group>);

pub fn format_of(number: u8) -> Result<ZarrFormat> {
    match number {
        2 => Ok(ZarrFormat::V2),
        3 => Ok(ZarrFormat::V3),
        _ => Err("zarr_format is 2 or 3".into()),
    }
}

fn to_python(py: Python, node: Node) -> PyResult<Py<PyAny>> {
    match node {
        Node::Array(array) => Array::from(array).into_py_any(py),
        Node::Group(group) => Group(group.into()).into_py_any(py),
    }
}

impl Group {
    fn handle(&self) -> zarr_array::Group {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn change(
        &self,
        py: Python,
        change: impl FnOnce(&mut zarr_array::Group) -> zarr_array::Result<()> + Send,
    ) -> Result<()> {
        let mut group = self.handle();
        watched(py, || change(&mut group))?;
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = group;
        Ok(())
    }
}

#[pymethods]
impl Group {
    #[new]
    fn open(py: Python, location: &Location) -> Result<Self> {
        Ok(Self(watched(py, || zarr_array::Group::open(&location.0))?.into()))
    }

    #[staticmethod]
    fn create(
        py: Python,
        location: &Location,
        zarr_format: u8,
        attributes: &str,
        overwrite: bool,
    ) -> Result<Self> {
        let mut metadata = GroupMetadata::new(format_of(zarr_format)?);
        metadata.attributes = Json::parse(attributes.as_bytes())?.into_attributes()?;
        let create =
            if overwrite { zarr_array::Group::overwrite } else { zarr_array::Group::create_with };
        Ok(Self(
            watched(py, || check_name(&location.0).and_then(|()| create(&location.0, metadata)))?
                .into(),
        ))
    }

    /// Its path or URL, without secrets.
    fn place(&self) -> String {
        self.handle().location().to_string()
    }

    /// For the group or its member `name`, in a NetCDF or HDF5 file. See `Details` in `_netcdf.py`.
    fn details(&self, name: &str) -> Result<Option<String>> {
        let location = self.handle().join(name)?;
        Ok(zarr_netcdf::details(&location)
            .map(|details| crate::netcdf::to_json(details).to_string()))
    }

    fn zarr_format(&self) -> u8 {
        if self.handle().metadata().zarr_format == ZarrFormat::V2 { 2 } else { 3 }
    }

    fn attributes(&self) -> Result<String> {
        let group = self.handle();
        match group.metadata().oddity(OddPart::Attributes) {
            Some(oddity) => Err(oddity.into()),
            None => Ok(Json::from(group.attributes().clone()).to_string()),
        }
    }

    fn node(&self, py: Python, path: &str) -> Result<Py<PyAny>> {
        let group = self.handle();
        Ok(to_python(py, watched(py, || group.node(path))?)?)
    }

    /// A member that does not open has its exception in its place.
    fn members(&self, py: Python, is_deep: bool) -> Result<Vec<(String, Py<PyAny>)>> {
        let group = self.handle();
        let mut members = Vec::new();
        for (path, node) in watched(py, || if is_deep { group.walk() } else { group.members() })? {
            let member = match node {
                Ok(node) => to_python(py, node)?,
                Err(error) => PyErr::from(Failure::from(error)).into_value(py).into_any(),
            };
            members.push((path, member));
        }
        Ok(members)
    }

    fn delete(&self, py: Python, path: &str) -> Result<()> {
        self.change(py, |group| group.delete(path))
    }

    fn consolidate(&self, py: Python) -> Result<()> {
        self.change(py, zarr_array::Group::consolidate)
    }

    fn defer_consolidation(&self) -> DeferredConsolidation {
        DeferredConsolidation(Some(self.handle().defer_consolidation()).into())
    }

    fn warning(&self) -> Option<String> {
        self.handle().warning().map(str::to_owned)
    }

    fn refresh(&self, py: Python) -> Result<()> {
        self.change(py, zarr_array::Group::refresh)
    }

    fn update_attributes(&self, py: Python, added: &str, removed: Vec<String>) -> Result<()> {
        let added = Json::parse(added.as_bytes())?.into_attributes()?;
        self.change(py, |group| group.edit_attributes(&added, &removed))
    }
}

#[pyclass(frozen, module = "zarrkit._native")]
pub struct DeferredConsolidation(Mutex<Option<zarr_array::DeferredConsolidation>>);

#[pymethods]
impl DeferredConsolidation {
    fn finish(&self, py: Python) -> Result<()> {
        let deferred = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        watched(py, || deferred.map_or(Ok(()), zarr_array::DeferredConsolidation::finish))
    }
}
