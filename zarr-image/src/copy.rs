//! Edits the plan of a copy so that the images in it stay valid.

use std::collections::HashMap;

use zarr_array::index::AxisPart;
use zarr_array::{
    Array, ArrayBuilder, Error, Group, Index, Json, JsonObject, Location, Node, Result, Selection,
    ZarrFormat,
};
use zarr_dataset::{Changes, Cut, Dataset, Layout, Pick};
use zarr_tools::CopyPlan;
use zarr_view::xarray::Xarray;

use crate::level::{CROP, USUAL_DEPTH};
use crate::multiscale::{self, SYSTEMS, TRANSFORMATIONS, axes_to_json, list};
use crate::ome::{Dialect, MULTISCALES, Ome, version_for};
use crate::plan::as_level;
use crate::seed::Seed;
use crate::tiling::{Tiling, Wishes};
use crate::{Image, axes, channels};

/// Does what [`Changes::apply`] does, and keeps the images in the copy valid.
///
/// With a new Zarr format, images, labels, plates and wells become OME-Zarr 0.5 in v3 and 0.4 in v2.
/// New chunks and shards are cut to levels that are smaller. A crop of a level keeps its axes, place
/// and channels in an attribute, where [`pyramid`](crate::pyramid) finds them.
///
/// # Errors
///
/// Those of `Changes::apply`. [`Error::CannotCopy`] for a part of an image, and if the new format has
/// no place for something in an image's metadata.
pub fn apply_changes(plan: &mut CopyPlan, changes: &Changes) -> zarr_dataset::Result<()> {
    let mut survey = Survey::new(plan, changes)?;
    let mut changes = changes.clone();
    if let Some(array) = plan.members()[0].array() {
        survey.add_single(array, &mut changes)?;
    }
    let wishes = survey.take_wishes(&mut changes.layout)?;
    plan.warn(std::mem::take(&mut survey.remarks));
    plan.set_group_attributes(|group, _| survey.attributes.get(group.location().path()).cloned());
    changes.apply(plan)?;
    if survey.attributes.is_empty() && wishes.is_empty() && !survey.has_crops {
        return Ok(());
    }
    Ok(plan.lay_out(|array, builder| {
        let builder = survey.lay_out(array, builder, &wishes);
        match &survey.crop {
            Some(crop) => builder.attribute(CROP, crop.clone()),
            None if changes.picks.is_empty() => builder,
            None => builder.without_attribute(CROP),
        }
    })?)
}

/// The OME metadata found in a copy's source. The keys are paths in the source's store.
#[derive(Default)]
struct Survey {
    format: Option<ZarrFormat>,
    images: Vec<Image>,
    /// The number of each level's image, and whether that is converted.
    levels: HashMap<String, (usize, bool)>,
    /// The new ones of the groups that are converted.
    attributes: HashMap<String, JsonObject>,
    /// The attribute [`CROP`] of the copy, if the source is one level.
    crop: Option<Json>,
    /// Whether that attribute changes in any array.
    has_crops: bool,
    remarks: Vec<String>,
}

impl Survey {
    fn new(plan: &CopyPlan, changes: &Changes) -> Result<Self> {
        let format = plan.options().zarr_format;
        let mut survey = Self { format, ..Self::default() };
        let is_partial = changes.variables.is_some() || !changes.picks.is_empty();
        let is_recut = changes.layout.chunks.is_some() || changes.layout.shards.is_some();
        if format.is_none() && !is_partial && !is_recut {
            return Ok(survey);
        }
        for member in plan.members() {
            if let Ok(Node::Array(array)) = &member.node
                && !member.path.is_empty()
                && !changes.picks.is_empty()
                && array.attributes().contains_key(CROP)
            {
                survey.has_crops = true;
                let remark = "its scale and place are left out; crop it alone to keep them";
                survey.remarks.push(format!("{:?}: {remark}", member.path));
            }
            let Ok(Node::Group(group)) = &member.node else { continue };
            let Some(ome) = Ome::of(group) else { continue };
            if is_partial && !ome.multiscales().is_empty() {
                let cause = "a part of an image would have levels that disagree; \
                             copy a part of its first level, and make a pyramid of that";
                return Err(cannot_copy(group.location(), cause));
            }
            survey.add(group, ome)?;
        }
        Ok(survey)
    }

    /// Handles a source that is one array. Picks by channel name become picks by position.
    fn add_single(&mut self, array: &Array, changes: &mut Changes) -> zarr_dataset::Result<()> {
        if changes.picks.is_empty() {
            // The search is shallow, since each folder costs requests and the result is only a note.
            if let Ok(Some(_)) = Image::around(array, USUAL_DEPTH) {
                self.remarks.push(
                    "this is one level of an image; the image's scale and channels stay behind"
                        .into(),
                );
            }
            return Ok(());
        }
        let seed = match Seed::of_part(array) {
            Ok(Some(seed)) => seed,
            Ok(None) => return Ok(()),
            Err(error) => {
                self.has_crops = true;
                self.remarks
                    .push(format!("the crop keeps no scale of an image, because of {error}"));
                return Ok(());
            }
        };
        let dataset = Dataset::around(array)?;
        let selection = match dataset.selection(&dataset.variables()[0], &changes.picks) {
            Ok(selection) => selection,
            Err(_) => {
                let selection = seed.select(&changes.picks)?;
                changes.picks = by_position(array, &selection)?;
                selection
            }
        };
        let (crop, remarks) = seed.crop(&selection)?;
        (self.crop, self.has_crops) = (Some(crop), true);
        self.remarks.extend(remarks);
        Ok(())
    }

    fn add(&mut self, group: &Group, mut ome: Ome) -> Result<()> {
        let own_format = group.metadata().zarr_format;
        let new_format = self.format.filter(|&format| format != own_format || format != ome.style);
        let dialect = new_format.map(|format| converted(&ome, format)).transpose();
        let dialect =
            dialect.map_err(|cause| cannot_copy(group.location(), cause))?.unwrap_or_default();
        for nth in 0..ome.multiscales().len() {
            let image = match Image::new(group, &ome, &ome.multiscales()[nth]) {
                Ok(image) => image,
                Err(error @ (Error::Store(_) | Error::Cancelled)) => return Err(error),
                // Its metadata would stay that of 0.6, under another version.
                Err(error) if new_format.is_some() && ome.minor() == Some(6) => return Err(error),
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
                complete(&mut all[nth], &image, &dialect);
            }
            channels::complete(&mut ome, image.levels()[0].array.data_type());
            for level in image.levels() {
                let entry = (self.images.len(), new_format.is_some());
                self.levels.entry(level.array.location().path().into()).or_insert(entry);
            }
            self.images.push(image);
        }
        if let Some(format) = new_format {
            let attributes = ome
                .into_attributes(format, &dialect)
                .map_err(|cause| cannot_copy(group.location(), cause))?;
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

/// The dialect that a group has in `format`. It fails where something would be lost.
fn converted(ome: &Ome, format: ZarrFormat) -> Result<Dialect, String> {
    let (own, new) = (ome.version.as_deref().unwrap_or_default(), version_for(format));
    let refusal = format!("OME-Zarr {own:?} cannot be converted to {new}");
    if !ome.is_known() {
        return Err(refusal);
    }
    let dialect = ome.dialect();
    let systems = ome.multiscales().iter().find_map(|it| multiscale::other_systems(it, &dialect));
    let is_scene =
        ["scene", SYSTEMS, TRANSFORMATIONS].iter().any(|key| ome.fields.contains_key(*key));
    match systems.or(is_scene.then(|| "a scene".into())) {
        Some(lost) if !dialect.exists_in(format) => {
            Err(format!("{refusal}, which has no place for {lost}"))
        }
        None if dialect == Dialect::SpatialData || !dialect.exists_in(format) => Ok(Dialect::Plain),
        _ => Ok(dialect),
    }
}

/// Adds the axes, types and scales that are left out, and gives those of 0.6 their earlier form.
fn complete(multiscale: &mut Json, image: &Image, dialect: &Dialect) {
    let Some(fields) = multiscale.as_object_mut() else { return };
    if matches!(dialect, Dialect::WithSystems(_)) {
        return;
    }
    let had_systems = fields.shift_remove(SYSTEMS).is_some();
    fields.insert("axes".into(), axes_to_json(image.axes()));
    let is_idle =
        |step: &Json| multiscale::kind_of(step) == "identity" && step.get("output").is_none();
    if list(&image.multiscale, TRANSFORMATIONS).iter().all(is_idle) {
        fields.shift_remove(TRANSFORMATIONS);
    }
    let datasets = fields.get_mut("datasets").and_then(Json::as_array_mut).into_iter().flatten();
    for (dataset, placement) in datasets.zip(&image.placements) {
        if (had_systems || list(dataset, TRANSFORMATIONS).is_empty())
            && let Some(fields) = dataset.as_object_mut()
        {
            fields.insert(TRANSFORMATIONS.into(), placement.to_json());
        }
    }
}

/// The picks that make `selection` in `array`, by the array's own names.
fn by_position(array: &Array, selection: &Selection) -> Result<Vec<Pick>> {
    let part = selection.resolve(array.grid())?.into_part();
    let names =
        array.dimension_names().and_then(|names| names.into_iter().collect::<Option<Vec<_>>>());
    let Some(names) = names else {
        let cause =
            "this level has no dimension names; copy its image to Zarr v3 first, which adds them";
        return Err(cannot_copy(array.location(), cause));
    };
    let pick = |(name, taken): (&String, AxisPart)| {
        let index = match taken.as_slice() {
            Some(slice) if slice.step == 1 => Index::from(slice.start..slice.start + slice.count),
            _ => Index::from(taken.to_vec()),
        };
        Pick::by_index(name, index)
    };
    Ok(names.iter().zip(part.axes().into_iter().flatten()).map(pick).collect())
}

fn cannot_copy(location: &Location, problem: impl ToString) -> Error {
    Error::CannotCopy { location: location.to_string(), problem: problem.to_string() }
}
