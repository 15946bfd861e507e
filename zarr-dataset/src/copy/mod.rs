//! Copies datasets, with what is wanted of each variable given by name.

mod fate;
mod source;

use std::collections::{BTreeSet, HashMap};

use zarr_array::tools::{self, CopyOptions, Progress};
use zarr_array::{Array, ArrayBuilder, Group, Location};

use self::fate::{Fate, Planner};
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
/// A `layout` in the options is applied after `changes`. Their `keep` and `selection` are not used.
pub fn copy(
    source: &Location,
    destination: &Location,
    changes: &Changes,
    options: &CopyOptions,
    progress: Progress,
) -> Result<Vec<String>> {
    let plan =
        if changes.is_empty() { Plan::default() } else { Plan::new(source, changes, options)? };
    let fate = |array: &Array| plan.fates.get(array.location().path());
    let layout = |array: &Array, mut builder: ArrayBuilder| {
        if let Some(fate) = fate(array) {
            builder = fate.apply(builder, &changes.layout);
        }
        options.layout.map_or(builder.clone(), |change| change(array, builder))
    };
    let selection = |array: &Array| fate(array)?.selection.clone();
    let keep = |path: &str| plan.kept.as_ref().is_none_or(|kept| kept.contains(path));

    let mut all = CopyOptions::default();
    all.zarr_format = options.zarr_format;
    all.group_attributes = options.group_attributes;
    all.memory = options.memory;
    all.scratch = options.scratch.clone();
    all.overwrite = options.overwrite;
    all.resume = options.resume;
    all.layout = (options.layout.is_some() || changes.rewrites()).then_some(&layout as _);
    all.selection = (!changes.picks.is_empty()).then_some(&selection as _);
    all.keep = plan.kept.is_some().then_some(&keep as _);
    let remarks = tools::copy_at(source, destination, &all, progress)?;
    if all.selection.is_some() || all.keep.is_some() {
        let live =
            destination.clone().with_options(|options| options.use_consolidated = Some(false));
        for path in plan.netcdf_groups.iter().filter(|path| path.is_empty() || keep(path)) {
            netcdf::renew_list(&Group::open(live.join(path)?)?)?;
        }
    }
    Ok([plan.remarks.clone(), remarks].concat())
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

#[derive(Default)]
struct Plan {
    /// By the array's path in its store.
    fates: HashMap<String, Fate>,
    kept: Option<BTreeSet<String>>,
    netcdf_groups: Vec<String>,
    remarks: Vec<String>,
}

impl Plan {
    fn new(location: &Location, changes: &Changes, options: &CopyOptions) -> Result<Self> {
        let source = Source::read(location, changes)?;
        source.check(changes)?;
        let mut plan = Self { kept: source.kept(changes), ..Self::default() };
        for (folder, dataset) in &source.datasets {
            plan.netcdf_groups
                .extend(netcdf::has_list(&dataset.attributes).then(|| folder.clone()));
            let planner = Planner::new(dataset, changes, source.is_one_array)?;
            for (path, variable) in source.variables_in(folder) {
                if plan.kept.as_ref().is_some_and(|kept| !kept.contains(&path)) {
                    continue;
                }
                let mut fate = planner.fate(&path, variable)?;
                let format =
                    options.zarr_format.unwrap_or(variable.array().metadata().zarr_format());
                plan.remarks.extend(planner.spare(&path, variable, &mut fate, format)?);
                plan.fates.insert(variable.array().location().path().to_owned(), fate);
            }
        }
        Ok(plan)
    }
}
