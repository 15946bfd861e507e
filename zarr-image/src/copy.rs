//! Copies hierarchies so that the images in them stay valid.

use std::collections::HashMap;

use zarr_array::tools::{self, CopyOptions, Progress};
use zarr_array::{
    Array, ArrayBuilder, Error, Group, Json, JsonObject, Location, Node, Result, ZarrFormat,
};
use zarr_dataset::{Changes, Cut, Layout};

use crate::multiscale::{Placement, TRANSFORMATIONS, axes_to_json};
use crate::ome::{MULTISCALES, Ome, version_for};
use crate::plan::as_level;
use crate::tiling::{Tiling, Wishes};
use crate::{Image, axes, invalid, live};

/// Copies as [`zarr_dataset::copy`] does, and returns remarks for the user.
///
/// With a new Zarr format, images, labels, plates and wells become OME-Zarr 0.5 in v3 and 0.4 in v2.
/// New chunks and shards are cut to levels that are smaller. A `layout` in the options is applied last.
/// Their `group_attributes` are not used.
pub fn copy(
    source: &Location,
    destination: &Location,
    changes: &Changes,
    options: &CopyOptions,
    progress: Progress,
) -> zarr_dataset::Result<Vec<String>> {
    let survey = Survey::new(source, changes, options.zarr_format)?;
    let mut changes = changes.clone();
    let wishes = survey.take_wishes(&mut changes.layout)?;
    let layout = |array: &Array, builder| {
        let builder = survey.lay_out(array, builder, &wishes);
        options.layout.map_or(builder.clone(), |change| change(array, builder))
    };
    let attributes = |group: &Group| survey.attributes.get(group.location().path()).cloned();

    let mut all = CopyOptions::default();
    all.zarr_format = options.zarr_format;
    all.memory = options.memory;
    all.scratch = options.scratch.clone();
    all.overwrite = options.overwrite;
    all.resume = options.resume;
    let is_converted = !survey.attributes.is_empty();
    all.layout =
        (options.layout.is_some() || is_converted || !wishes.is_empty()).then_some(&layout as _);
    all.group_attributes = is_converted.then_some(&attributes as _);
    let remarks = zarr_dataset::copy(source, destination, &changes, &all, progress)?;
    Ok([survey.remarks.clone(), remarks].concat())
}

/// What the source has of OME. The keys are paths in its store.
#[derive(Default)]
struct Survey {
    format: Option<ZarrFormat>,
    images: Vec<Image>,
    /// The number of each level's image, and whether that is converted.
    levels: HashMap<String, (usize, bool)>,
    /// The new ones of the groups that are converted.
    attributes: HashMap<String, JsonObject>,
    remarks: Vec<String>,
}

impl Survey {
    fn new(source: &Location, changes: &Changes, format: Option<ZarrFormat>) -> Result<Self> {
        let mut survey = Self { format, ..Self::default() };
        let is_partial = changes.variables.is_some() || !changes.picks.is_empty();
        let is_recut = changes.layout.chunks.is_some() || changes.layout.shards.is_some();
        if format.is_none() && !is_partial && !is_recut {
            return Ok(survey);
        }
        for member in tools::members(&live(source))? {
            let Ok(Node::Group(group)) = member.node else { continue };
            let Some(ome) = Ome::of(&group) else { continue };
            if is_partial && !ome.multiscales().is_empty() {
                let cause = "a part of an image would have levels that disagree; \
                             copy a part of its first level, and make a pyramid of that";
                return Err(invalid(group.location(), cause));
            }
            survey.add(&group, ome)?;
        }
        Ok(survey)
    }

    fn add(&mut self, group: &Group, mut ome: Ome) -> Result<()> {
        let own_format = group.metadata().zarr_format;
        let new_format = self.format.filter(|&format| format != own_format || format != ome.style);
        if let Some(format) = new_format.filter(|_| !ome.is_known()) {
            let (own, new) = (ome.version.unwrap_or_default(), version_for(format));
            return Err(invalid(
                group.location(),
                format!("OME-Zarr {own:?} cannot be converted to {new}"),
            ));
        }
        for nth in 0..ome.multiscales().len() {
            let image = match Image::nth(group, &ome, nth) {
                Ok(image) => image,
                Err(error @ (Error::Store(_) | Error::Cancelled)) => return Err(error),
                Err(error) => {
                    let remark =
                        format!("its levels are copied as plain arrays, because of {error}");
                    self.remarks.extend(
                        new_format.map(|_| format!("{:?}: {remark}", group.location().to_string())),
                    );
                    continue;
                }
            };
            if let Some(Json::Array(all)) = ome.fields.get_mut(MULTISCALES) {
                complete(&mut all[nth], &image);
            }
            for level in image.levels() {
                let entry = (self.images.len(), new_format.is_some());
                self.levels.entry(level.array.location().path().into()).or_insert(entry);
            }
            self.images.push(image);
        }
        if let Some(format) = new_format {
            let attributes =
                ome.into_attributes(format).map_err(|cause| invalid(group.location(), cause))?;
            self.attributes.insert(group.location().path().into(), attributes);
        }
        Ok(())
    }

    /// The chunks and shards for the levels. Those by name are taken out of `layout`, since the arrays
    /// of 0.4 need have no names. Those by axis are also for other arrays of that rank.
    fn take_wishes(&self, layout: &mut Layout) -> Result<Wishes> {
        let is_by_name =
            [&layout.chunks, &layout.shards].iter().any(|cut| matches!(cut, Some(Cut::ByName(_))));
        if is_by_name && layout.rank().is_none() && !self.images.is_empty() {
            let mut names =
                Vec::from_iter(self.images.iter().flat_map(|image| axes::names(image.axes())));
            names.sort_unstable();
            names.dedup();
            return Wishes::new(&std::mem::take(layout), &names);
        }
        let model = self.images.iter().find(|image| Some(image.axes().len()) == layout.rank());
        // Edges that vary are left to the layer below.
        Ok(model
            .and_then(|image| Wishes::new(layout, &axes::names(image.axes())).ok())
            .unwrap_or_default())
    }

    fn lay_out(&self, array: &Array, mut builder: ArrayBuilder, wishes: &Wishes) -> ArrayBuilder {
        let Some(&(nth, is_converted)) = self.levels.get(array.location().path()) else {
            return builder;
        };
        let image = &self.images[nth];
        let names = axes::names(image.axes());
        if !wishes.is_empty() {
            let first_shape = image.levels()[0].array.shape();
            builder =
                Tiling::of(array).fit(wishes, &names, array.shape(), first_shape).apply(builder);
        }
        match self.format.filter(|_| is_converted) {
            Some(format) => as_level(builder, array, &names, format),
            None => builder,
        }
    }
}

/// Adds the axes and scales that the versions before 0.4 lack.
fn complete(multiscale: &mut Json, image: &Image) {
    let Some(fields) = multiscale.as_object_mut() else { return };
    let first_axis = fields.get("axes").and_then(|axes| axes.as_array()?.first());
    if first_axis.is_none_or(|axis| axis.as_object().is_none()) {
        fields.insert("axes".into(), axes_to_json(image.axes()));
    }
    let datasets = fields.get_mut("datasets").and_then(Json::as_array_mut).into_iter().flatten();
    for (dataset, (nth, level)) in
        datasets.filter_map(Json::as_object_mut).zip(image.levels().iter().enumerate())
    {
        let by_shapes = || Placement::by_shapes(&image.levels()[..nth], &level.array).to_json();
        dataset.entry(TRANSFORMATIONS.into()).or_insert_with(by_shapes);
    }
}
