//! Copies datasets, with what is wanted of each variable given by name.

mod cuts;
mod fate;
mod source;
mod transform;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use zarr_array::{ArrayBuilder, Index, JsonObject, Location, Selection, ZarrFormat};
use zarr_tools::{CopyPlan, Member};

use self::fate::{Fate, Planner, part_of};
use self::source::{Source, folders_above};
pub(crate) use self::transform::{BOXES, COLUMNS, ROWS, SHAPES, TRANSFORMS};
use crate::dataset::named_axes;
use crate::layout::by_name;
use crate::{Codecs, Layout, Pick, Result, Variable, netcdf};

/// How a copy differs from its source. [`apply`](Self::apply) puts that into its plan.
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
    /// Edits a plan that has no selection or layout yet.
    ///
    /// While an append is under way, and after one was killed, variables are longer than their
    /// coordinate. Those steps and unfinished new variables are left out, with a warning, so that xarray opens the copy.
    ///
    /// # Errors
    ///
    /// [`Error::Unknown`](crate::Error::Unknown) for a name that the source lacks, and another if a
    /// pick, a layout or a codec does not fit, or a coordinate cannot be read.
    pub fn apply(&self, plan: &mut CopyPlan) -> Result<()> {
        leave_out_unfinished_variables(plan);
        let source = Source::new(plan.source(), plan.members(), self)?;
        let edits = Edits::new(source, plan.source(), self, plan.options().zarr_format)?;
        if let Some(kept) = &edits.kept {
            plan.retain(|path| kept.contains(path));
        }
        plan.select(|array| part_of(array, edits.axes.get(array.location().path())?))?;
        if self.rewrites() {
            plan.lay_out(|array, mut builder| {
                let path = array.location().path();
                if let Some(fate) = edits.fates.get(path) {
                    builder = fate.apply(builder, &self.layout);
                }
                match edits.attributes.get(path) {
                    Some(new) => with_attributes(builder, array.attributes(), new),
                    None => builder,
                }
            })?;
        }
        plan.set_group_attributes(|group, so_far| {
            let (old, new) = (group.attributes(), edits.attributes.get(group.location().path())?);
            let mut all = so_far.clone();
            all.retain(|name, _| new.contains_key(name) || !old.contains_key(name));
            all.extend(new.clone().into_iter().filter(|(name, new)| old.get(name) != Some(new)));
            Some(all)
        });
        if edits.is_partial {
            renew_netcdf_lists(plan, &edits.lengths);
        }
        plan.warn(edits.remarks);
        Ok(())
    }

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
}

/// An update adds a variable to a group that has coordinates, and it opens only once it is whole.
fn leave_out_unfinished_variables(plan: &mut CopyPlan) {
    let folder = |member: &Member| folders_above(&member.path).next().map(str::to_owned);
    let is_coordinate = |member: &&Member| {
        member.array().is_some_and(|array| Variable::of(array.clone()).is_index())
    };
    let is_unfinished =
        |member: &&Member| matches!(member.node, Err(zarr_array::Error::UnfinishedCopy { .. }));
    let mut unfinished = Vec::from_iter(plan.members().iter().filter(is_unfinished));
    if unfinished.is_empty() {
        return;
    }
    let datasets = BTreeSet::from_iter(plan.members().iter().filter(is_coordinate).map(folder));
    unfinished.retain(|member| datasets.contains(&folder(member)));
    let paths = BTreeSet::from_iter(unfinished.iter().map(|member| member.path.clone()));
    if !paths.is_empty() {
        plan.retain(|path| !paths.contains(path));
        plan.warn(
            paths.iter().map(|path| format!("{path:?} is left out, since it is not yet whole")),
        );
    }
}

fn renew_netcdf_lists(plan: &mut CopyPlan, lengths: &HashMap<String, BTreeMap<String, u64>>) {
    let members = plan.members().iter().map(|member| member.location.path().to_owned());
    let paths = BTreeSet::from_iter(members);
    plan.set_group_attributes(|group, so_far| {
        let mut attributes = netcdf::has_list(so_far).then(|| so_far.clone())?;
        let location = group.location();
        let is_member = |name: &str| paths.contains(&location.key(name));
        let length = |name: &str| lengths.get(location.path())?.get(name).copied();
        netcdf::renew(&mut attributes, is_member, length);
        Some(attributes)
    });
}

/// The edits to a plan that [`Changes`] result in. The keys of the maps are paths in the source's
/// store.
#[derive(Default)]
struct Edits {
    /// The part of each array.
    axes: HashMap<String, Vec<Index>>,
    fates: HashMap<String, Fate>,
    /// The new attributes of each node whose attributes change.
    attributes: HashMap<String, JsonObject>,
    kept: Option<BTreeSet<String>>,
    is_partial: bool,
    /// The new length of each dimension, in the groups that have netCDF-C's list.
    lengths: HashMap<String, BTreeMap<String, u64>>,
    remarks: Vec<String>,
}

impl Edits {
    fn new(
        source: Source,
        root: &Location,
        changes: &Changes,
        format: Option<ZarrFormat>,
    ) -> Result<Self> {
        source.check(changes)?;
        let (cuts, remarks) = cuts::cuts(&source, root, &changes.picks)?;
        let is_cut = cuts.values().any(|cuts| !cuts.indices.is_empty() || !cuts.ended.is_empty());
        let mut edits =
            Self { is_partial: is_cut || source.kept.is_some(), remarks, ..Self::default() };
        let (mut moved, remarks) = match changes.picks.is_empty() {
            true => Default::default(),
            false => transform::moved(&source, &cuts),
        };
        edits.remarks.extend(remarks);
        for (folder, dataset) in &source.datasets {
            if netcdf::has_list(&dataset.attributes) {
                let lengths = edits.lengths.entry(root.join(folder)?.path().into()).or_default();
                for (_, variable) in source.kept_in(folder) {
                    let part = Selection::axes(cuts[folder].axes(variable)?);
                    let shape = variable.array().shape_of(&part)?;
                    for (name, _) in named_axes(variable) {
                        let longest = lengths.entry(name.into()).or_default();
                        *longest = variable.axis_of(name).map_or(0, |at| shape[at]).max(*longest);
                    }
                }
            }
            if let Some(attributes) = moved.remove(folder) {
                edits.attributes.insert(root.join(folder)?.path().into(), attributes);
            }
            let (cuts, is_one_array) = (&cuts[folder], source.is_one_array);
            let planner =
                Planner { dataset, changes, cuts, is_one_array, periods: Default::default() };
            for (path, variable) in source.kept_in(folder) {
                let key = variable.array().location().path().to_owned();
                if dataset.has_dimensions() {
                    edits.axes.insert(key.clone(), cuts.axes(variable)?);
                }
                edits.attributes.extend(moved.remove(&path).map(|new| (key.clone(), new)));
                if changes.rewrites() {
                    let mut fate = planner.fate(&path, variable)?;
                    let format = format.unwrap_or(variable.array().metadata().zarr_format());
                    edits.remarks.extend(planner.spare(&path, variable, &mut fate, format)?);
                    edits.fates.insert(key, fate);
                }
            }
        }
        Ok(Self { kept: source.kept, ..edits })
    }
}
