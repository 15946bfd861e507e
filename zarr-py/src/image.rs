//! OME-Zarr images.

use std::path::PathBuf;

use pyo3::prelude::*;
use zarr_array::{DataType, Json};
use zarr_image::{Axis, ImageOptions, Level, Scale};

use crate::array::Array;
use crate::create::codecs;
use crate::error::Result;
use crate::group::format_of;
use crate::location::Location;
use crate::stream::{self, Stream, Writer};
use crate::tools::{GivenLayout, layout, with_memory};
use crate::watch::watched;

#[derive(FromPyObject)]
enum GivenScale {
    ByAxis(Vec<f64>),
    ByName(Vec<(String, f64)>),
}

/// See `ImageSettings` in `_native.pyi`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ImageSettings {
    axes: Option<String>,
    scale: Option<GivenScale>,
    translation: Option<GivenScale>,
    unit: Option<String>,
    time_unit: Option<String>,
    channels: Option<Vec<String>>,
    colors: Option<Vec<String>>,
    levels: Option<usize>,
    method: Option<String>,
    is_labels: bool,
    zarr_format: u8,
    layout: GivenLayout,
    compressors: Option<Vec<String>>,
    overwrite: bool,
}

impl ImageSettings {
    fn into_options(self) -> Result<ImageOptions> {
        let mut options = ImageOptions::default();
        options.axes = self.axes;
        let lengths = |given| match given {
            GivenScale::ByAxis(sizes) => Scale::ByAxis(sizes),
            GivenScale::ByName(sizes) => Scale::ByName(sizes),
        };
        options.scale = self.scale.map(lengths);
        options.translation = self.translation.map(lengths);
        options.colors = self.colors;
        options.unit = self.unit;
        options.time_unit = self.time_unit;
        options.channels = self.channels;
        options.levels = self.levels;
        options.method = self.method.map(|name| name.parse()).transpose()?;
        options.is_labels = self.is_labels;
        options.zarr_format = Some(format_of(self.zarr_format)?);
        options.layout = layout(self.layout)?;
        options.compressors = self.compressors.map(|texts| codecs(&texts)).transpose()?;
        options.overwrite = self.overwrite;
        Ok(options)
    }
}

/// Returns remarks.
#[pyfunction]
pub fn pyramid(
    py: Python,
    source: &Location,
    destination: &Location,
    settings: ImageSettings,
    memory: u64,
    scratch: Option<PathBuf>,
) -> Result<Vec<String>> {
    let options = settings.into_options()?;
    let destination = with_memory(destination, memory, scratch);
    watched(py, || zarr_image::pyramid(&source.0, &destination, &options))
}

#[pyclass(frozen, module = "zarrkit._native")]
pub struct Image(zarr_image::Image);

#[pymethods]
impl Image {
    #[new]
    fn open(py: Python, location: &Location) -> Result<Self> {
        watched(py, || zarr_image::Image::open(&location.0)).map(Self)
    }

    #[staticmethod]
    fn create(
        py: Python,
        location: &Location,
        shape: Vec<u64>,
        numpy_type: &str,
        settings: ImageSettings,
    ) -> Result<Self> {
        let (data_type, _) = DataType::from_numpy(&Json::parse(numpy_type.as_bytes())?)?;
        let options = settings.into_options()?;
        watched(py, || zarr_image::Image::create(&location.0, shape, data_type, &options)).map(Self)
    }

    /// Its path or URL, without secrets.
    fn place(&self) -> String {
        self.0.group().location().to_string()
    }

    /// The name, the type and the unit of each.
    fn axes(&self) -> Vec<(String, Option<String>, Option<String>)> {
        let facts = |Axis { name, kind, unit, .. }| (name, kind, unit);
        self.0.axes().iter().cloned().map(facts).collect()
    }

    /// The path, the array, the scale and the translation of each.
    fn levels(&self) -> Vec<(String, Array, Vec<f64>, Vec<f64>)> {
        let facts = |Level { path, array, scale, translation, .. }| {
            (path, array.into(), scale, translation)
        };
        self.0.levels().iter().cloned().map(facts).collect()
    }

    fn channels(&self) -> Vec<Option<String>> {
        self.0.channels().into_iter().map(|channel| channel.label).collect()
    }

    fn colors(&self) -> Vec<Option<String>> {
        let digits = |[red, green, blue]: [u8; 3]| format!("{red:02X}{green:02X}{blue:02X}");
        self.0.channels().into_iter().map(|channel| channel.color.map(digits)).collect()
    }

    fn stream(
        &self,
        py: Python,
        frame_ndim: usize,
        start: Option<u64>,
        memory: Option<u64>,
    ) -> Result<Stream> {
        let writer =
            watched(py, || self.0.stream(&stream::options(Some(frame_ndim), start, memory)))?;
        Ok(Stream::new(Writer::Image(writer), self.0.levels()[0].array.data_type()))
    }
}
