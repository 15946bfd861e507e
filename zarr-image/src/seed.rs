//! The first level of a new image: what its source says of it, and what the user does.

use zarr_array::store::MemoryStore;
use zarr_array::{Array, DataType, Error, Json, Location, Node, Result};

use crate::axes::{self, Axis, CHANNEL, SPACE, TIME};
use crate::multiscale::Placement;
use crate::ome::{IMAGE_LABEL, OMERO, Ome};
use crate::{Image, ImageOptions, Scale, invalid};

/// The longest side of a chunk of a new image, unless the user gives one.
const TILE: u64 = 1024;

/// Those of successive channels. Blue, green and red are the usual order of dyes.
const COLORS: [(&str, &str); 6] = [
    ("blue", "0000FF"),
    ("green", "00FF00"),
    ("red", "FF0000"),
    ("magenta", "FF00FF"),
    ("cyan", "00FFFF"),
    ("yellow", "FFFF00"),
];

/// All of it is in the order of the array's axes.
pub(crate) struct Seed {
    pub array: Array,
    pub axes: Vec<Axis>,
    pub placement: Placement,
    pub ome: Ome,
    /// The array only describes the image, whose first axis will grow.
    pub grows: bool,
}

impl Seed {
    /// Also returns the image, if `source` is one.
    pub fn open(
        source: &Location,
        destination: &Location,
        options: &ImageOptions,
    ) -> Result<(Self, Option<Image>)> {
        let (seed, image) = match Node::open(source)? {
            Node::Group(_) => {
                let image = Image::open(source)?;
                (Self::of_level(&image, 0), Some(image))
            }
            Node::Array(array) => match Image::around(&array) {
                Some((image, nth)) => (Self::of_level(&image, nth), None),
                None => (Self::of_array(array, Image::host_of(destination), options)?, None),
            },
        };
        Ok((seed.with(options)?, image))
    }

    pub fn of_level(image: &Image, nth: usize) -> Self {
        let level = image.levels()[nth].clone();
        let mut seed = Self {
            array: level.array,
            axes: image.axes().to_vec(),
            placement: Placement { scale: level.scale, translation: level.translation },
            ome: image.ome.clone(),
            grows: false,
        };
        if image.is_labels() {
            seed.mark_as_labels();
        }
        seed
    }

    pub fn empty(shape: &[u64], data_type: DataType, options: &ImageOptions) -> Result<Self> {
        let axes =
            given_axes(options, shape)?.or_else(|| plane(shape)).ok_or_else(|| unnamed(shape))?;
        if !axes.is_sorted_by_key(Axis::precedence) {
            axes::check(&axes).map_err(Error::Invalid)?;
        }
        let tile = |(axis, length): (usize, &u64)| match axis {
            0 if *length == 0 && shape.len() == 2 => TILE,
            _ if axis + 2 < shape.len() => 1,
            _ => (*length).clamp(1, TILE),
        };
        let chunks = Vec::from_iter(shape.iter().enumerate().map(tile));
        let mut builder = Array::builder(shape, data_type).chunks(chunks);
        if options.compressors.is_some() {
            builder = builder.compressors([]);
        }
        let array = builder.create(&MemoryStore::default())?;
        Self { grows: true, ..Self::of_array(array, None, options)? }.with(options)
    }

    /// Labels that are added to `host` have its axes and its place.
    fn of_array(
        array: Array,
        host: Option<(Image, String)>,
        options: &ImageOptions,
    ) -> Result<Self> {
        let shape = array.shape();
        let host = host.map(|(host, _)| Self::of_level(&host, 0));
        let stored =
            array.dimension_names().and_then(|names| names.into_iter().collect::<Option<Vec<_>>>());
        let axes = given_axes(options, shape)?
            .or(stored.map(|names| axes::from_names(&names)))
            .or_else(|| host.as_ref()?.axes_for_labels(shape.len()))
            .or_else(|| plane(shape))
            .ok_or_else(|| unnamed(shape))?;
        let placement = Placement::identity(shape.len());
        let mut seed = Self { array, axes, placement, ome: Ome::default(), grows: false };
        if let Some(host) = host {
            seed.lie_on(&host, options.scale.is_some())?;
        }
        Ok(seed)
    }

    fn axes_for_labels(&self, rank: usize) -> Option<Vec<Axis>> {
        let without = |kinds: &[&str]| {
            Vec::from_iter(
                self.axes.iter().filter(|axis| !kinds.iter().any(|kind| axis.is(kind))).cloned(),
            )
        };
        [without(&[]), without(&[CHANNEL]), without(&[CHANNEL, TIME])]
            .into_iter()
            .find(|axes| axes.len() == rank)
    }

    fn lie_on(&mut self, host: &Self, has_own_scale: bool) -> Result<()> {
        let names = axes::names(&host.axes);
        for (at, axis) in self.axes.iter_mut().enumerate() {
            let length = self.array.shape()[at];
            let fits = |&theirs: &usize| {
                has_own_scale || [1, host.array.shape()[theirs]].contains(&length)
            };
            let Some(theirs) = names.iter().position(|name| *name == axis.name).filter(fits) else {
                let cause = format!(
                    "labels with the length {length} along {:?} do not lie on an image with the axes {names:?} \
                     and the shape {:?}",
                    axis.name,
                    host.array.shape()
                );
                return Err(invalid(self.array.location(), cause));
            };
            *axis = host.axes[theirs].clone();
            self.placement.scale[at] = host.placement.scale[theirs];
            self.placement.translation[at] = host.placement.translation[theirs];
        }
        Ok(())
    }

    /// These are labels of `image`, which gets other `axes` and another `scale`.
    pub fn follow(&mut self, image: &Image, axes: &[Axis], scale: &[f64]) {
        let first = &image.levels()[0];
        for (at, axis) in self.axes.iter_mut().enumerate() {
            let is_same = |theirs: &Axis| theirs.name == axis.name;
            let Some(theirs) = image.axes().iter().position(is_same) else { continue };
            if image.axes()[theirs] != axes[theirs] {
                *axis = axes[theirs].clone();
            }
            if first.scale[theirs] != scale[theirs] {
                let (factor, origin) =
                    (scale[theirs] / first.scale[theirs], first.translation[theirs]);
                self.placement.scale[at] *= factor;
                self.placement.translation[at] =
                    origin + (self.placement.translation[at] - origin) * factor;
            }
        }
    }

    pub fn is_labels(&self) -> bool {
        self.ome.fields.contains_key(IMAGE_LABEL)
    }

    pub fn mark_as_labels(&mut self) {
        self.ome.fields.entry(IMAGE_LABEL.into()).or_insert_with(|| Json::Object(Box::default()));
    }

    fn with(mut self, options: &ImageOptions) -> Result<Self> {
        for (own, given) in
            self.axes.iter_mut().zip(given_axes(options, self.array.shape())?.unwrap_or_default())
        {
            if own.name != given.name {
                if own.is(CHANNEL) != given.is(CHANNEL) {
                    self.ome.fields.shift_remove(OMERO);
                }
                *own = Axis { unit: own.unit.take().filter(|_| own.kind == given.kind), ..given };
            }
        }
        if let Some(scale) = &options.scale {
            self.set_scale(scale).map_err(Error::Invalid)?;
        }
        for (kind, unit) in [(SPACE, &options.unit), (TIME, &options.time_unit)] {
            if let Some(unit) = unit {
                self.set_unit(kind, unit).map_err(Error::Invalid)?;
            }
        }
        if let Some(names) = &options.channels {
            self.name_channels(names).map_err(Error::Invalid)?;
        }
        if options.is_labels {
            self.mark_as_labels();
        }
        Ok(self)
    }

    fn set_scale(&mut self, scale: &Scale) -> Result<(), String> {
        let names = axes::names(&self.axes);
        let in_space = Vec::from_iter((0..names.len()).filter(|&axis| self.axes[axis].is(SPACE)));
        let position = |(name, size): &(String, f64)| match names.iter().position(|own| own == name)
        {
            Some(axis) => Ok((axis, *size)),
            None => Err(format!("there is no axis {name:?}; choose from {}", names.join(", "))),
        };
        let sizes: Vec<(usize, f64)> = match scale {
            Scale::ByName(sizes) => sizes.iter().map(position).collect::<Result<_, _>>()?,
            Scale::ByAxis(sizes) if sizes.len() == names.len() => {
                sizes.iter().copied().enumerate().collect()
            }
            Scale::ByAxis(sizes) if sizes.len() == in_space.len() => {
                in_space.into_iter().zip(sizes.clone()).collect()
            }
            Scale::ByAxis(sizes) if sizes.len() == 1 => {
                in_space.into_iter().map(|axis| (axis, sizes[0])).collect()
            }
            Scale::ByAxis(_) => {
                return Err(format!(
                    "give a scale for each of the axes {names:?}, or for those in space"
                ));
            }
        };
        for (axis, size) in sizes {
            if !(size > 0.0 && size < 1e100) {
                return Err(format!(
                    "the scale along {:?} is {size:?}, and must be above 0 and below 1e100",
                    names[axis]
                ));
            }
            self.placement.scale[axis] = size;
        }
        Ok(())
    }

    fn set_unit(&mut self, kind: &str, unit: &str) -> Result<(), String> {
        let unit = axes::unit_name(kind, unit)?;
        if !self.axes.iter().any(|axis| axis.is(kind)) {
            return Err(format!("none of the axes {:?} is in {kind}", axes::names(&self.axes)));
        }
        self.axes
            .iter_mut()
            .filter(|axis| axis.is(kind))
            .for_each(|axis| axis.unit = Some(unit.clone()));
        Ok(())
    }

    /// Channels that the source describes keep their colours and windows.
    fn name_channels(&mut self, names: &[String]) -> Result<(), String> {
        let count = self
            .axes
            .iter()
            .position(|axis| axis.is(CHANNEL))
            .map_or(1, |axis| self.array.shape()[axis]);
        if count != names.len() as u64 {
            return Err(format!(
                "the image has {count} channels, and there are {} names",
                names.len()
            ));
        }
        let mut omero =
            self.ome.fields.get(OMERO).and_then(Json::as_object).cloned().unwrap_or_default();
        let described = omero.get("channels").and_then(Json::as_array).unwrap_or_default();
        let named = |(nth, name): (usize, &String)| {
            let usual = if count == 1 { "FFFFFF" } else { COLORS[nth % COLORS.len()].1 };
            let color = color_named(name).unwrap_or(usual);
            let own = described.get(nth).filter(|entry| entry.as_object().is_some()).cloned();
            let mut entry = own.unwrap_or_else(|| new_channel(color, self.array.data_type()));
            entry.as_object_mut().map(|entry| entry.insert("label".into(), name.trim().into()));
            entry
        };
        let channels = names.iter().enumerate().map(named).collect();
        omero.insert("channels".into(), channels);
        self.ome.fields.insert(OMERO.into(), omero.into());
        Ok(())
    }
}

/// `red` or `R`.
fn color_named(name: &str) -> Option<&'static str> {
    let name = name.trim().to_lowercase();
    COLORS.iter().find(|(own, _)| name == *own || name == own[..1]).map(|(_, color)| *color)
}

fn new_channel(color: &str, data_type: &DataType) -> Json {
    let (least, most) = data_type.int_range().unwrap_or(0..=1).into_inner();
    let ends = [("min", least), ("max", most), ("start", least), ("end", most)];
    let window = Json::object(ends.map(|(key, end)| (key, Json::Int(end))));
    Json::object([("active", true.into()), ("color", color.into()), ("window", window)])
}

fn given_axes(options: &ImageOptions, shape: &[u64]) -> Result<Option<Vec<Axis>>> {
    let Some(text) = options.axes.as_deref().map(str::trim) else { return Ok(None) };
    let names: Vec<String> = match text.contains(',') {
        true => text.split_terminator(',').map(str::to_owned).collect(),
        // Readers know `x`, and not the `X` of tifffile and Bio-Formats.
        false => {
            text.to_lowercase().chars().filter(|letter| *letter != ' ').map(String::from).collect()
        }
    };
    if names.len() != shape.len() {
        return Err(Error::Invalid(format!("the axes {names:?} do not fit the shape {shape:?}")));
    }
    Ok(Some(axes::from_names(&names)))
}

fn plane(shape: &[u64]) -> Option<Vec<Axis>> {
    (shape.len() == 2).then(|| vec![Axis::named("y"), Axis::named("x")])
}

fn unnamed(shape: &[u64]) -> Error {
    Error::Invalid(format!(
        "the axes of the shape {shape:?} have no names; give axes such as c,y,x or z,y,x"
    ))
}
