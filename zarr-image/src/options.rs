//! What a user can say of a new image.

use zarr_array::{CodecSpec, ZarrFormat};
use zarr_dataset::Layout;

use crate::Method;

/// Lengths along the axes: the size of a cell of the first level, or its translation.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Scale {
    /// One number for each of the source's axes, or for each spatial axis, or one for all spatial axes.
    ByAxis(Vec<f64>),
    /// Numbers for the named axes only.
    ByName(Vec<(String, f64)>),
}

/// The options of [`pyramid`](crate::pyramid) and [`Image::create`](crate::Image::create). What is not
/// given is taken from the source.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ImageOptions {
    /// The names of the source's axes, as `czyx` or `c,z,y,x`. The image has them in OME's order.
    pub axes: Option<String>,
    /// The size of a cell of the first level. 1 by default.
    pub scale: Option<Scale>,
    /// The centre of the first cell, such as the position of the stage. 0 by default.
    pub translation: Option<Scale>,
    /// The unit of the spatial axes, such as `micrometer` or `um`.
    pub unit: Option<String>,
    /// The unit of the time axis, such as `second` or `ms`.
    pub time_unit: Option<String>,
    /// The name of each channel.
    pub channels: Option<Vec<String>>,
    /// The colour of each channel, such as `FF8000` or `green`.
    pub colors: Option<Vec<String>>,
    /// The number of levels. By default at least two, and enough that no spatial axis ends longer than 256.
    pub levels: Option<usize>,
    /// How cells are merged. By default the mean, and for labels and booleans the mode.
    pub method: Option<Method>,
    /// Whether the values name objects. It is implied within an image's group `labels`.
    pub is_labels: bool,
    /// Zarr v3 is OME-Zarr 0.5 and the default. Zarr v2 is 0.4.
    pub zarr_format: Option<ZarrFormat>,
    /// The chunks and shards of the first level, by name or for the source's axes. They must be
    /// regular. The other levels have the same, as far as they are large enough.
    pub layout: Layout,
    /// The compressors of every level. By default the source's, or `zstd` if that has none.
    pub compressors: Option<Vec<CodecSpec>>,
    /// Removes a Zarr node that is at the destination.
    pub overwrite: bool,
}
