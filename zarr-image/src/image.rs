//! An open image.

use zarr_array::store::{ByteRange, join};
use zarr_array::{Array, DataType, Error, Group, IntoLocation, Json, Location, Result};

use crate::axes::{self, Axis};
use crate::channels::{self, Channel};
use crate::level::parts;
use crate::multiscale::{self, Placement, TRANSFORMATIONS, list};
use crate::ome::{IMAGE_LABEL, LABELS, Ome};
use crate::place::folders_above;
use crate::plan::Plan;
use crate::seed::Seed;
use crate::{ImageOptions, Method, invalid};

/// A group with `multiscales`, of any version up to 0.6. Where it has several, this is the first.
#[derive(Debug, Clone)]
pub struct Image {
    group: Group,
    pub(crate) ome: Ome,
    /// The image's entry in `multiscales`.
    pub(crate) multiscale: Json,
    axes: Vec<Axis>,
    levels: Vec<Level>,
    /// Each level's own scale and translation, before the image-wide ones are applied.
    pub(crate) placements: Vec<Placement>,
}

/// One resolution of an [`Image`]. The centre of its cell `i` is at `i * scale + translation`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Level {
    /// The array's path below the image's group.
    pub path: String,
    /// The cells.
    pub array: Array,
    /// The size of a cell along each axis, with what the image says of all levels applied.
    /// Transformations to other coordinate systems, as in 0.6 and SpatialData, are not applied.
    pub scale: Vec<f64>,
    /// The centre of the first cell, with the same transformations applied as in `scale`.
    pub translation: Vec<f64>,
}

impl Level {
    /// Whether this level spans the same extent as `first`, to within one cell of rounding.
    pub fn covers_the_same_space_as(&self, first: &Self) -> bool {
        (0..self.scale.len()).all(|axis| {
            let expected = first.array.shape()[axis] as f64 * first.scale[axis] / self.scale[axis];
            (self.array.shape()[axis] as f64 - expected).abs() < 1.0 + expected / 100.0
        })
    }
}

impl Image {
    /// Opens the image at a path, a URL or a store, with all its levels. It fails if there is no
    /// group that says it is an image, and as [`of`](Self::of) does.
    pub fn open(location: impl IntoLocation) -> Result<Self> {
        let group = Group::open(location)?;
        Self::of(&group)?.ok_or_else(|| no_image(&group))
    }

    /// `None` if the group does not say that it is an image. It fails if the OME metadata is unsound
    /// or of an unknown version, or a level does not open or has the wrong number of axes.
    pub fn of(group: &Group) -> Result<Option<Self>> {
        let ome = Ome::of(group).filter(|ome| !ome.multiscales().is_empty());
        ome.map(|ome| Self::new(group, &ome, &ome.multiscales()[0])).transpose()
    }

    pub(crate) fn new(group: &Group, ome: &Ome, multiscale: &Json) -> Result<Self> {
        let unsound = |cause| invalid(group.location(), cause);
        if !ome.is_known() {
            let version = ome.version.as_deref().unwrap_or_default();
            return Err(unsound(format!("OME-Zarr {version:?} is not supported, only 0.1 to 0.6")));
        }
        let axes = axes::with_types(multiscale::axes_of(multiscale).map_err(unsound)?);
        let (of_all, _) = multiscale::transformations(multiscale, &ome.dialect());
        let (mut levels, mut placements) = (Vec::<Level>::new(), Vec::<Placement>::new());
        for (path, entry) in multiscale::datasets_of(multiscale).map_err(unsound)? {
            let path = Vec::from_iter(parts(path)).join("/");
            let array = group.array(&path)?;
            multiscale::check_rank(&axes, &path, &array).map_err(unsound)?;
            let own = match (list(entry, TRANSFORMATIONS), levels.last().zip(placements.last())) {
                ([], Some((above, own))) => own.by_shapes(above.array.shape(), array.shape()),
                (steps, _) => Placement::identity(axes.len()).then(steps, group.location())?,
            };
            let Placement { scale, translation } = own.clone().then(&of_all, group.location())?;
            levels.push(Level { path, array, scale, translation });
            placements.push(own);
        }
        let (group, ome, multiscale) = (group.clone(), ome.clone(), multiscale.clone());
        Ok(Self { group, ome, multiscale, axes, levels, placements })
    }

    /// Creates an image whose cells all have the fill value 0, to [stream](Self::stream) frames
    /// into. Its first axis may have the length 0. By default a chunk is a tile of one plane.
    ///
    /// It fails if the options do not fit the shape or the type, or if something is in the way.
    pub fn create<L>(
        location: impl IntoLocation,
        shape: impl zarr_array::IntoShape<L>,
        data_type: DataType,
        options: &ImageOptions,
    ) -> Result<Self> {
        let location = &location.into_location()?;
        let plan =
            Plan::new(Seed::empty(&shape.into_shape(), data_type, options)?, location, options)?;
        let (group, deferred) = plan.create_group(location, options.overwrite)?;
        for (nth, level) in plan.levels.iter().enumerate() {
            level.builder.clone().create(group.join(&nth.to_string())?)?;
        }
        plan.announce(group, deferred)?;
        Self::open(location)
    }

    /// The image that has `location` in its group `labels`, and the name there.
    pub(crate) fn host_of(location: &Location) -> Option<(Self, String)> {
        let (labels, name) = location.above()?;
        let (host, _) = labels.above().filter(|(_, folder)| folder == LABELS)?;
        Some((Self::open(host).ok()?, name))
    }

    /// Whether the group's member `name` is a level, or contains one.
    pub(crate) fn has_level_in(&self, name: &str) -> bool {
        self.levels.iter().any(|level| level.path.split('/').next() == Some(name))
    }

    /// The group that holds it.
    pub fn group(&self) -> &Group {
        &self.group
    }

    /// The version of OME-Zarr, if the image states one.
    pub fn version(&self) -> Option<&str> {
        self.ome.version.as_deref()
    }

    /// The axes, which all levels share.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// The levels, the finest first. There is at least one.
    pub fn levels(&self) -> &[Level] {
        &self.levels
    }

    /// The channels' names and colours. Empty if the image does not describe them.
    pub fn channels(&self) -> Vec<Channel> {
        channels::of(&self.ome)
    }

    /// Whether the image is a segmentation, whose values name objects and must not be averaged.
    pub fn is_labels(&self) -> bool {
        let holds_it = |(folder, path): (Location, String)| {
            let lists_it =
                |group| Ome::of(&group).is_some_and(|ome| ome.labels().contains(&&*path));
            folder.above().is_some_and(|(_, name)| name == LABELS)
                && (!path.contains('/') || Group::open(folder).is_ok_and(lists_it))
        };
        self.ome.fields.contains_key(IMAGE_LABEL)
            || folders_above(self.group.location()).any(holds_it)
            || self.is_segmentation_layer().unwrap_or(false)
    }

    /// webKnossos, whose axes are c, x, y and z, says so only in a file beside its layers.
    fn is_segmentation_layer(&self) -> Option<bool> {
        let is_theirs = axes::names(&self.axes).ends_with(&["x", "y", "z"]);
        let (dataset, name) = self.group.location().above().filter(|_| is_theirs)?;
        let key = join(dataset.path(), "datasource-properties.json");
        let properties =
            Json::parse(&dataset.store().get(&key, ByteRange::ALL, None).ok()??.bytes).ok()?;
        let has = |layer: &Json, key, text| layer.get(key).and_then(Json::as_str) == Some(text);
        let layer =
            list(&properties, "dataLayers").iter().find(|layer| has(layer, "name", &*name))?;
        Some(has(layer, "category", "segmentation"))
    }

    /// The paths of its label images, below its group `labels`. It fails if that group is there and
    /// does not open.
    pub fn labels(&self) -> Result<Vec<String>> {
        let group = match self.group.group(LABELS) {
            Err(Error::NotFound { .. } | Error::WrongKind { .. }) => return Ok(Vec::new()),
            opened => opened?,
        };
        Ok(Ome::of(&group).unwrap_or_default().labels().into_iter().map(str::to_owned).collect())
    }

    /// The downsampling method that the metadata names, if we have it and it suits the values.
    /// Otherwise the default.
    pub(crate) fn method(&self) -> Method {
        let named = self.multiscale.get("type").and_then(Json::as_str);
        let suits = |method: &Method| *method != Method::Mean || !self.is_labels();
        let is_discrete = self.is_labels() || *self.levels[0].array.data_type() == DataType::Bool;
        let usual = if is_discrete { Method::Mode } else { Method::Mean };
        named.and_then(|name| name.parse().ok()).filter(suits).unwrap_or(usual)
    }

    /// For each level after the first, the axes that it halves.
    pub(crate) fn halvings(&self) -> Result<Vec<Vec<bool>>> {
        let step = |pair: &[Level]| {
            let is_halved = |axis: usize| {
                let [above, below] = [0, 1].map(|nth| pair[nth].array.shape()[axis]);
                match pair[1].scale[axis] / pair[0].scale[axis] {
                    0.99..1.01 => Some(false),
                    1.8..2.2 => Some(true),
                    // ome-zarr-py rounds 5 cells down to 2, and gives those the factor 2.5.
                    factor
                        if below == above / 2
                            && (factor * below as f64 - above as f64).abs() < 0.01 =>
                    {
                        Some(true)
                    }
                    _ => None,
                }
            };
            let halved: Option<_> = (0..self.axes.len()).map(is_halved).collect();
            halved.ok_or_else(|| self.not_halved(&pair[1]))
        };
        self.levels.windows(2).map(step).collect()
    }

    pub(crate) fn not_halved(&self, level: &Level) -> Error {
        let cause = format!(
            "the level {:?} does not halve the one before it as ours do; make a new pyramid first",
            level.path
        );
        invalid(self.group.location(), cause)
    }
}

/// For an error message: users often give a plate or a file's root, and mean an image in it.
fn no_image(group: &Group) -> Error {
    let ome = Ome::of(group).unwrap_or_default();
    let first_well = ome.paths("plate", "wells").first().map(|well| format!("{well}/0"));
    let first_field = ome.paths("well", "images").first().map(|path| path.to_string());
    let first_series = ome.fields.contains_key("bioformats2raw.layout").then(|| "0".into());
    let cause = match first_well.or(first_field).or(first_series) {
        Some(path) => format!("it is no image, but holds some, such as {path:?}"),
        None => "it is a group, and no OME-Zarr image; name one of its arrays".into(),
    };
    invalid(group.location(), cause)
}
