//! An array as a part of its image: a level, or a crop of one.

use std::io::ErrorKind;

use zarr_array::store::{self, MemoryStore};
use zarr_array::{Array, DataType, Error, Group, Json, JsonObject, Result, Selection};
use zarr_dataset::{Dataset, Pick, Variable};

use crate::axes::{self, CHANNEL};
use crate::multiscale::{self, Placement, TRANSFORMATIONS, axes_to_json, list};
use crate::ome::{IMAGE_LABEL, OMERO, Ome};
use crate::place::folders_above;
use crate::seed::Seed;
use crate::{Image, channels, invalid, live};

/// The attribute in which a crop of a level keeps what its image said of it.
pub(crate) const CROP: &str = "zarrkit.image";

/// Most levels are at most so many folders below their image, as `scale0/image` is.
pub(crate) const USUAL_DEPTH: usize = 2;

/// The selection that `picks` make in `array`, by the names of its image's axes and channels.
/// `None` unless the array is a level of an image, or a crop of one.
///
/// It fails as [`Image::select`] does, or if the image does not open.
pub fn select(array: &Array, picks: &[Pick]) -> zarr_dataset::Result<Option<Selection>> {
    Seed::of_part(array)?.map(|seed| seed.select(picks)).transpose()
}

/// The selection that `picks` make in the first variable of `dataset`, by its own names or else as
/// [`select`] finds them. It fails as [`Dataset::selection`] does.
pub fn selection(dataset: &Dataset, picks: &[Pick]) -> zarr_dataset::Result<Selection> {
    let Some(variable) = dataset.variables().first() else { return Ok((..).into()) };
    dataset
        .selection(variable, picks)
        .or_else(|error| select(variable.array(), picks)?.ok_or(error))
}

impl Image {
    /// The selection that `picks` make in the first level. A channel's name is its label.
    /// It fails if a pick names no axis, or its position or label is not there.
    pub fn select(&self, picks: &[Pick]) -> zarr_dataset::Result<Selection> {
        Seed::of_level(self, 0).select(picks)
    }

    /// The image that lists `array`, at most `depth` folders up. That is its last level. Others are
    /// left out where they can be, since they may be what is to be made anew.
    pub(crate) fn around(array: &Array, depth: usize) -> Result<Option<Self>> {
        if array.shape().len() < 2 {
            return Ok(None);
        }
        for (nth, (location, path)) in
            folders_above(&live(array.location())).take(depth).enumerate()
        {
            let group = match Group::open(location) {
                Ok(group) => group,
                // Folders further up may be anything, and credentials often do not reach them.
                Err(error) if nth < USUAL_DEPTH && is_outage(&error) => return Err(error),
                Err(_) => continue,
            };
            let Some(ome) = Ome::of(&group) else { continue };
            for multiscale in ome.multiscales() {
                let datasets = multiscale::datasets_of(multiscale).unwrap_or_default();
                let is_it = |(own, _): &(&str, _)| parts(own).eq(parts(&path));
                let Some(last) = datasets.iter().position(is_it) else { continue };
                let first =
                    if list(datasets[last].1, TRANSFORMATIONS).is_empty() { 0 } else { last };
                let needed = datasets[first..=last].iter().map(|(_, entry)| (*entry).clone());
                let mut multiscale = multiscale.clone();
                if let Some(all) = multiscale.get_mut("datasets") {
                    *all = needed.collect();
                }
                return Self::new(&group, &ome, &multiscale).map(Some);
            }
        }
        Ok(None)
    }
}

/// Whether the store has failed, so that nothing is known of the node.
fn is_outage(error: &Error) -> bool {
    match error {
        Error::Store(store::Error::Io { cause, .. }) => cause.kind() != ErrorKind::PermissionDenied,
        other => matches!(other, Error::Cancelled),
    }
}

/// The names in a path.
pub(crate) fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !["", "."].contains(name))
}

impl Seed {
    /// `None` unless `array` is a level or a crop of one.
    pub fn of_part(array: &Array) -> Result<Option<Self>> {
        if let Some(image) = Image::around(array, usize::MAX)? {
            return Ok(Some(Self::of_level(&image, image.levels().len() - 1)));
        }
        let Some(kept) = array.attributes().get(CROP) else { return Ok(None) };
        let unsound = |cause| invalid(array.location(), format!("its attribute {CROP:?}: {cause}"));
        let axes = multiscale::axes_of(kept).map_err(unsound)?;
        multiscale::check_rank(&axes, ".", array).map_err(unsound)?;
        let mut seed = Self::new(array.clone(), axes);
        seed.placement = seed.placement.then(list(kept, TRANSFORMATIONS), array.location())?;
        for key in [OMERO, IMAGE_LABEL] {
            seed.ome.fields.extend(kept.get(key).map(|field| (key.into(), field.clone())));
        }
        Ok(Some(seed))
    }

    pub fn select(&self, picks: &[Pick]) -> zarr_dataset::Result<Selection> {
        let names = axes::names(&self.axes).into_iter().map(str::to_owned);
        let mut variables = vec![Variable::new("", self.array.clone()).with_dimensions(names)?];
        variables.extend(self.channel_coordinate()?);
        let dataset = Dataset::new(variables, JsonObject::new());
        dataset.selection(&dataset.variables()[0], picks)
    }

    fn channel_coordinate(&self) -> Result<Option<Variable>> {
        let Some(axis) = self.axes.iter().position(|axis| axis.is(CHANNEL)) else {
            return Ok(None);
        };
        let labels = channels::of(&self.ome).into_iter().map(|channel| channel.label);
        let labels = Vec::from_iter(labels.map(Option::unwrap_or_default));
        let (name, count) = (self.axes[axis].name.as_str(), self.array.shape()[axis]);
        if labels.len() as u64 != count {
            return Ok(None);
        }
        let builder = Array::builder([count], DataType::String).dimension_names([name]);
        let array = builder.compressors([]).create_from(&MemoryStore::default(), labels)?;
        Ok(Some(Variable::new(name, array)))
    }

    /// The attribute [`CROP`] for a copy of `selection`, and remarks on what that cannot hold.
    pub fn crop(mut self, selection: &Selection) -> Result<(Json, Vec<String>)> {
        let part = selection.resolve(self.array.grid())?.into_part();
        let mut remarks = Vec::new();
        for (at, taken) in part.axes().into_iter().flatten().enumerate() {
            let Placement { scale, translation } = &mut self.placement;
            let axis = &mut self.axes[at];
            if axis.is(CHANNEL) {
                channels::keep(&mut self.ome, self.array.shape()[at], &taken.to_vec());
                continue;
            }
            channels::follow_default(&mut self.ome, &axis.name, || taken.to_vec());
            let slice = taken.as_slice().map(|slice| (slice.start, slice.step));
            if let Some((start, step)) = slice.or_else(|| as_slice(&taken.to_vec())) {
                translation[at] += start as f64 * scale[at];
                scale[at] *= step as f64;
            } else {
                remarks.push(format!(
                    "{:?} loses its scale, since its cells are unevenly spaced",
                    axis.name
                ));
                (scale[at], translation[at]) = (1.0, 0.0);
                axis.unit = None;
            }
        }
        let lost = multiscale::other_systems(&self.multiscale, &self.ome.dialect());
        remarks.extend(lost.map(|lost| format!("a crop leaves out {lost}")));
        let mut kept =
            vec![("axes", axes_to_json(&self.axes)), (TRANSFORMATIONS, self.placement.to_json())];
        for key in [OMERO, IMAGE_LABEL] {
            kept.extend(self.ome.fields.shift_remove(key).map(|field| (key, field)));
        }
        Ok((Json::object(kept), remarks))
    }
}

/// The start and the step of `indices`, if they are evenly spaced.
fn as_slice(indices: &[u64]) -> Option<(u64, i128)> {
    let mut steps = indices.windows(2).map(|pair| i128::from(pair[1]) - i128::from(pair[0]));
    let step = steps.next().unwrap_or(1);
    (step != 0 && steps.all(|other| other == step))
        .then_some((*indices.first().unwrap_or(&0), step))
}
