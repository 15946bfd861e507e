//! Copies datasets, with what is wanted of each variable given by name.

mod cuts;
mod fate;
mod source;
mod transform;

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

use zarr_array::tools::{self, CopyOptions, Member};
use zarr_array::{Array, ArrayBuilder, Group, Index, JsonObject, Location};

use self::fate::{Fate, Planner, part_of};
use self::source::Source;
use crate::layout::by_name;
use crate::{Codecs, Layout, Pick, Result, netcdf};

/// How a [`copy`] differs from its source.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Changes {
    /// The only variables to copy, by name or path. Their coordinates and bounds come with them.
    pub variables: Option<Vec<String>>,
    /// The part to copy. A dimension of which one step is picked stays, with the length 1.
    /// Each group goes by its own coordinates, and a dimension that groups share is cut in all of
    /// them. Affine transforms, such as GDAL's `GeoTransform`, move with the part.
    pub picks: Vec<Pick>,
    /// New chunks and shards.
    pub layout: Layout,
    /// New compressors.
    pub compressors: Codecs,
    /// New filters. A lossy one that is given for all is kept from coordinates, from times, from
    /// what is no float, and from variables whose missing value it would change.
    pub filters: Codecs,
}

/// Copies an array or a hierarchy as [`tools::copy_at`] does, and returns remarks for the user.
/// A `layout` in the options is applied after `changes`. Their `keep`, `inspect` and `selection`
/// are not used.
///
/// While an append is under way, and after one was killed, variables are longer than their
/// coordinate. Those steps are left out, with a remark, so that xarray opens the copy.
pub fn copy(
    source: &Location,
    destination: &Location,
    changes: &Changes,
    options: &CopyOptions,
) -> Result<Vec<String>> {
    let planned = OnceCell::new();
    if !changes.is_empty() {
        let plan = Plan::new(Source::read(source, changes)?, source, changes, options)?;
        planned.get_or_init(|| plan);
    }
    // A copy with no changes lists its source only once.
    let inspect = |members: &[Member]| {
        let plan = Source::new(source, members, changes)
            .and_then(|found| Plan::new(found, source, changes, options))
            .map_err(|error| zarr_array::Error::Invalid(error.to_string()))?;
        planned.get_or_init(|| plan);
        Ok(())
    };
    let plan = || planned.get_or_init(Plan::default);
    let layout = |array: &Array, mut builder: ArrayBuilder| {
        let path = array.location().path();
        if let Some(fate) = plan().fates.get(path) {
            builder = fate.apply(builder, &changes.layout);
        }
        if let Some(new) = plan().attributes.get(path) {
            builder = with_attributes(builder, array.attributes(), new);
        }
        options.layout.map_or(builder.clone(), |change| change(array, builder))
    };
    let group_attributes = |group: &Group| {
        let given = options.group_attributes.and_then(|change| change(group));
        let Some(moved) = plan().attributes.get(group.location().path()) else { return given };
        let old = group.attributes();
        let mut all = given.unwrap_or_else(|| old.clone());
        all.retain(|name, _| moved.contains_key(name) || !old.contains_key(name));
        all.extend(moved.clone().into_iter().filter(|(name, new)| old.get(name) != Some(new)));
        Some(all)
    };
    // An array that has grown since the plan was made is cut back to it.
    let selection = |array: &Array| part_of(array, plan().axes.get(array.location().path())?);
    let keep = |path: &str| plan().kept.as_ref().is_none_or(|kept| kept.contains(path));

    let mut all = CopyOptions::default();
    all.zarr_format = options.zarr_format;
    all.group_attributes = if changes.picks.is_empty() {
        options.group_attributes
    } else {
        Some(&group_attributes as _)
    };
    all.memory = options.memory;
    all.scratch = options.scratch.clone();
    all.overwrite = options.overwrite;
    all.resume = options.resume;
    all.layout = (options.layout.is_some() || changes.rewrites()).then_some(&layout as _);
    all.selection = Some(&selection);
    all.keep = changes.variables.is_some().then_some(&keep as _);
    all.inspect = changes.is_empty().then_some(&inspect as _);
    let remarks = tools::copy_at(source, destination, &all)?;
    let plan = plan();
    if plan.is_partial {
        let live =
            destination.clone().with_options(|options| options.use_consolidated = Some(false));
        for path in plan.netcdf_groups.iter().filter(|path| path.is_empty() || keep(path)) {
            netcdf::renew_list(&Group::open(live.join(path)?)?)?;
        }
    }
    Ok([plan.remarks.clone(), remarks].concat())
}

/// Changes only the attributes that differ, since the builder may have put others in a new format.
fn with_attributes(mut builder: ArrayBuilder, old: &JsonObject, new: &JsonObject) -> ArrayBuilder {
    for (name, before) in old {
        builder = match new.get(name) {
            Some(after) if after == before => builder,
            Some(after) => builder.attribute(name, after.clone()),
            None => builder.without_attribute(name),
        };
    }
    builder
}

impl Changes {
    fn rewrites(&self) -> bool {
        self.layout.chunks.is_some()
            || self.layout.shards.is_some()
            || !self.picks.is_empty()
            || !self.compressors.is_empty()
            || !self.filters.is_empty()
    }

    fn needs_coordinates(&self) -> bool {
        let mut lengths = by_name(&self.layout.chunks).iter().chain(by_name(&self.layout.shards));
        !self.picks.is_empty() || lengths.any(|(_, length)| length.period().is_some())
    }

    fn is_empty(&self) -> bool {
        self.variables.is_none() && !self.rewrites()
    }
}

/// The keys of its maps are paths in the source's store.
#[derive(Default)]
struct Plan {
    /// The part of each array.
    axes: HashMap<String, Vec<Index>>,
    fates: HashMap<String, Fate>,
    /// Those of the nodes in which they change.
    attributes: HashMap<String, JsonObject>,
    kept: Option<BTreeSet<String>>,
    is_partial: bool,
    netcdf_groups: Vec<String>,
    remarks: Vec<String>,
}

impl Plan {
    fn new(
        source: Source,
        root: &Location,
        changes: &Changes,
        options: &CopyOptions,
    ) -> Result<Self> {
        source.check(changes)?;
        let (cuts, remarks) = cuts::cuts(&source, root, &changes.picks)?;
        let is_cut = cuts.values().any(|cuts| !cuts.indices.is_empty() || !cuts.ended.is_empty());
        let mut plan =
            Self { is_partial: is_cut || source.kept.is_some(), remarks, ..Self::default() };
        let (mut moved, remarks) = match changes.picks.is_empty() {
            true => Default::default(),
            false => transform::moved(&source, &cuts),
        };
        plan.remarks.extend(remarks);
        for (folder, dataset) in &source.datasets {
            plan.netcdf_groups
                .extend(netcdf::has_list(&dataset.attributes).then(|| folder.clone()));
            if let Some(attributes) = moved.remove(folder) {
                plan.attributes.insert(root.join(folder)?.path().into(), attributes);
            }
            let planner = Planner::new(dataset, changes, &cuts[folder], source.is_one_array);
            for (path, variable) in source.kept_in(folder) {
                let key = variable.array().location().path().to_owned();
                if dataset.has_dimensions() {
                    plan.axes.insert(key.clone(), cuts[folder].axes(variable)?);
                }
                plan.attributes.extend(moved.remove(&path).map(|new| (key.clone(), new)));
                if changes.rewrites() {
                    let mut fate = planner.fate(&path, variable)?;
                    let format =
                        options.zarr_format.unwrap_or(variable.array().metadata().zarr_format());
                    plan.remarks.extend(planner.spare(&path, variable, &mut fate, format)?);
                    plan.fates.insert(key, fate);
                }
            }
        }
        Ok(Self { kept: source.kept, ..plan })
    }
}
