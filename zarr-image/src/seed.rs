//! The first level of a new image: what its source says of it, and what the user does.

use zarr_array::store::MemoryStore;
use zarr_array::{Array, DataType, Error, Json, Location, Node, Result};
use zarr_view::xarray::Xarray;

use crate::axes::{self, Axis, CHANNEL, SPACE, TIME};
use crate::multiscale::{Placement, list};
use crate::ome::{IMAGE_LABEL, OMERO, Ome};
use crate::{Image, ImageOptions, Scale, channels, invalid, units};

/// The longest side of a chunk of a new image, unless the user gives one.
const TILE: u64 = 1024;

/// All of it is in the order of the array's axes.
pub(crate) struct Seed {
    pub array: Array,
    pub axes: Vec<Axis>,
    pub placement: Placement,
    pub ome: Ome,
    /// The source's entry of `multiscales`, if it has one, with only this level.
    pub multiscale: Json,
    /// The axes and the place for which its transformations to other coordinate systems hold.
    pub linked: Option<(Vec<Axis>, Placement)>,
    /// Notes for the user on what the image loses of its source.
    pub remarks: Vec<String>,
    /// The array only describes the image, whose first axis will grow.
    pub grows: bool,
}

impl Seed {
    pub fn new(array: Array, axes: Vec<Axis>) -> Self {
        Self {
            array,
            placement: Placement::identity(axes.len()),
            axes,
            ome: Ome::default(),
            multiscale: Json::Null,
            linked: None,
            remarks: Vec::new(),
            grows: false,
        }
    }

    /// Also returns the image, if `source` is one.
    pub fn open(
        source: &Location,
        destination: &Location,
        options: &ImageOptions,
    ) -> Result<(Self, Option<Image>)> {
        let (seed, image) = match Node::open(source)? {
            Node::Group(_) => {
                let image = Image::open(source)?;
                (Self::of_image(&image), Some(image))
            }
            Node::Array(array) => match Self::of_part(&array)? {
                Some(seed) => (seed, None),
                None => (Self::of_array(array, Image::host_of(destination), options)?, None),
            },
        };
        Ok((seed.with(options)?, image))
    }

    pub fn of_image(image: &Image) -> Self {
        let mut seed = Self::of_level(image, 0);
        seed.linked = Some((seed.axes.clone(), seed.placement.clone()));
        let count = image.ome.multiscales().len();
        if count > 1 {
            seed.remarks.push(format!("of its {count} multiscales, only the first is kept"));
        }
        seed
    }

    pub fn of_level(image: &Image, nth: usize) -> Self {
        let level = image.levels()[nth].clone();
        let mut multiscale = image.multiscale.clone();
        if let Some(datasets) = multiscale.get_mut("datasets") {
            *datasets = list(&image.multiscale, "datasets")[nth..=nth].to_vec().into();
        }
        let mut seed = Self {
            placement: Placement { scale: level.scale, translation: level.translation },
            ome: image.ome.clone(),
            multiscale,
            ..Self::new(level.array, image.axes().to_vec())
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
        let mut seed = Self::new(array, axes);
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

    /// These are labels of `image`, which gets other `axes` and another `placement`.
    pub fn follow(&mut self, image: &Image, axes: &[Axis], placement: &Placement) {
        let Placement { scale, translation } = placement;
        let first = &image.levels()[0];
        for (at, axis) in self.axes.iter_mut().enumerate() {
            let is_same = |theirs: &Axis| theirs.name == axis.name;
            let Some(theirs) = image.axes().iter().position(is_same) else { continue };
            if image.axes()[theirs] != axes[theirs] {
                *axis = axes[theirs].clone();
            }
            if (first.scale[theirs], first.translation[theirs])
                != (scale[theirs], translation[theirs])
            {
                let (factor, origin) =
                    (scale[theirs] / first.scale[theirs], first.translation[theirs]);
                self.placement.scale[at] *= factor;
                self.placement.translation[at] =
                    translation[theirs] + (self.placement.translation[at] - origin) * factor;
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
            if own.name == given.name {
                continue;
            }
            if own.is(CHANNEL) != given.is(CHANNEL) && self.ome.fields.shift_remove(OMERO).is_some()
            {
                self.remarks
                    .push("its channels' names and colours are left out with their axis".into());
            }
            if own.kind == given.kind {
                own.name = given.name;
                continue;
            }
            let lost = own.unit.iter().map(|_| "unit").chain(own.others.keys().map(String::as_str));
            let say =
                |key| format!("the {key} of {:?} is left out, since its type changes", own.name);
            self.remarks.extend(lost.map(say));
            *own = given;
        }
        if let Some(scale) = &options.scale {
            self.set_scale(scale).map_err(Error::Invalid)?;
        }
        if let Some(translation) = &options.translation {
            self.set_translation(translation).map_err(Error::Invalid)?;
        }
        for (kind, unit) in [(SPACE, &options.unit), (TIME, &options.time_unit)] {
            if let Some(unit) = unit {
                self.set_unit(kind, unit).map_err(Error::Invalid)?;
            }
        }
        if let Some(names) = &options.channels {
            let names = names.iter().map(|name| name.trim().to_owned()).collect();
            self.describe_channels("label", "names", names)?;
        }
        if let Some(colors) = &options.colors {
            let colors: Result<_, _> = colors.iter().map(|color| channels::color(color)).collect();
            self.describe_channels("color", "colours", colors.map_err(Error::Invalid)?)?;
        }
        if options.is_labels {
            self.mark_as_labels();
        }
        Ok(self)
    }

    /// The axes that `given` has lengths for, each with its length.
    fn lengths(&self, given: &Scale, what: &str) -> Result<Vec<(usize, f64)>, String> {
        let names = axes::names(&self.axes);
        let in_space = Vec::from_iter((0..names.len()).filter(|&axis| self.axes[axis].is(SPACE)));
        let position = |(name, size): &(String, f64)| match names.iter().position(|own| own == name)
        {
            Some(axis) => Ok((axis, *size)),
            None => Err(format!("there is no axis {name:?}; choose from {}", names.join(", "))),
        };
        Ok(match given {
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
                    "give a {what} for each of the axes {names:?}, or for those in space"
                ));
            }
        })
    }

    fn set_translation(&mut self, translation: &Scale) -> Result<(), String> {
        for (axis, shift) in self.lengths(translation, "translation")? {
            if !(-1e100..1e100).contains(&shift) {
                let name = &self.axes[axis].name;
                return Err(format!(
                    "the translation along {name:?} is {shift:?}, and must be within ±1e100"
                ));
            }
            self.placement.translation[axis] = shift;
        }
        Ok(())
    }

    fn set_scale(&mut self, scale: &Scale) -> Result<(), String> {
        for (axis, size) in self.lengths(scale, "scale")? {
            if !(size > 0.0 && size < 1e100) {
                return Err(format!(
                    "the scale along {:?} is {size:?}, and must be above 0 and below 1e100",
                    self.axes[axis].name
                ));
            }
            self.placement.scale[axis] = size;
        }
        Ok(())
    }

    fn set_unit(&mut self, kind: &str, unit: &str) -> Result<(), String> {
        let unit = units::name(kind, unit)?;
        if !self.axes.iter().any(|axis| axis.is(kind)) {
            return Err(format!("none of the axes {:?} is in {kind}", axes::names(&self.axes)));
        }
        self.axes
            .iter_mut()
            .filter(|axis| axis.is(kind))
            .for_each(|axis| axis.unit = Some(unit.clone()));
        Ok(())
    }

    fn describe_channels(&mut self, key: &str, what: &str, values: Vec<String>) -> Result<()> {
        let axis = self.axes.iter().position(|axis| axis.is(CHANNEL));
        let (count, given) = (axis.map_or(1, |axis| self.array.shape()[axis]), values.len());
        if count != given as u64 {
            let cause = format!("the image has {count} channels, and there are {given} {what}");
            return Err(Error::Invalid(cause));
        }
        channels::set(&mut self.ome, key, values);
        Ok(())
    }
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
