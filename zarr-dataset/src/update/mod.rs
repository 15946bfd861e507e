//! Writes one dataset into another by label, in a way that can be repeated, raced and killed.
//!
//! A call takes the dataset's lock, plans, checks all values, and only then writes. Coordinates grow
//! last, so their lengths say which steps are whole. Whatever a variable has beyond them was left by
//! a call that did not end, and the next call removes it.

mod align;
mod blocks;
mod create;
mod filters;
mod labels;
mod lock;
pub(crate) mod meaning;
mod plan;
mod source;
mod stored;
mod transfer;

use std::collections::BTreeMap;

use zarr_array::{Group, GroupMetadata, IntoLocation, Location, ZarrFormat};

use self::plan::Plan;
pub use self::source::Source;
use self::stored::Stored;
use crate::{Dataset, Layout, Result, Variable};

/// How to [`append`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct AppendOptions {
    /// The dimension that grows. It needs a coordinate. Default `time`.
    pub dimension: String,
    /// The chunks and shards of variables that are created, by name. Otherwise they are like the
    /// source's. The dimension's own coordinate gets large chunks and no shards, since every call reads it.
    pub layout: Layout,
    /// The format of a dataset that is created. By default that of the source.
    pub zarr_format: Option<ZarrFormat>,
    /// Stores consolidated metadata even if there is none yet. On by default.
    pub consolidate: bool,
}

impl Default for AppendOptions {
    fn default() -> Self {
        Self {
            dimension: "time".into(),
            layout: Layout::default(),
            zarr_format: None,
            consolidate: true,
        }
    }
}

/// How to [`update`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct UpdateOptions {
    /// The chunks and shards of variables that are created, by name. Otherwise they are like the source's.
    pub layout: Layout,
    /// The format of a dataset that is created. By default that of the source.
    pub zarr_format: Option<ZarrFormat>,
    /// Stores consolidated metadata even if there is none yet. On by default.
    pub consolidate: bool,
}

impl Default for UpdateOptions {
    fn default() -> Self {
        Self { layout: Layout::default(), zarr_format: None, consolidate: true }
    }
}

/// What [`append`] has done.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Appended {
    /// The steps that it has stored.
    pub added: u64,
    /// The number of given steps that were stored already.
    pub skipped: u64,
    /// Notes for the user.
    pub remarks: Vec<String>,
}

/// What [`update`] has done.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Updated {
    /// The new steps of each dimension that has grown or is new.
    pub added: BTreeMap<String, u64>,
    /// Notes for the user.
    pub remarks: Vec<String>,
}

/// Writes `source` into the dataset at `target` by label. That is created if there is none.
///
/// Values at stored labels are replaced. New labels go at the end of their dimension, and new
/// variables are added. Cells that get no value are missing. Values are [encoded](crate::Variable::encode) as the
/// stored variable has them, and stored attributes stay as they are.
///
/// It fails, and writes nothing, if a value does not fit, if a label is ambiguous or would break the
/// order of its axis, if units or dimensions differ, or if a variable needs a missing value and has none.
///
/// Calls wait for each other, in any process. After a call that was killed or has failed, some stored
/// values may be replaced and others not, until it is repeated.
///
/// ```
/// use zarr_array::{Array, DataType, Group, Location, store::MemoryStore};
/// use zarr_dataset::{Dataset, UpdateOptions, update};
///
/// let days = |numbers: [i32; 2], values: [f32; 2]| {
///     let group = Group::create(&MemoryStore::default())?;
///     let along_day = |data_type| Array::builder([2], data_type).dimension_names(["day"]).compressors([]);
///     along_day(DataType::Int32).create_from(group.join("day")?, numbers)?;
///     along_day(DataType::Float32).create_from(group.join("t")?, values)?;
///     Dataset::open(group.location())
/// };
/// let target = Location::new(MemoryStore::default());
/// update(&days([1, 2], [280.0, 999.0])?, &target, &UpdateOptions::default())?;
/// update(&days([2, 3], [281.0, 282.0])?, &target, &UpdateOptions::default())?;
///
/// let t: Vec<f32> = Array::open(target.join("t")?)?.read(..)?;
/// assert_eq!(t, [280.0, 281.0, 282.0]);
/// # Ok::<(), zarr_dataset::Error>(())
/// ```
pub fn update(
    source: &impl Source,
    target: impl IntoLocation,
    options: &UpdateOptions,
) -> Result<Updated> {
    let &UpdateOptions { ref layout, zarr_format, consolidate } = options;
    let job = Job { source, appends_along: None, layout, zarr_format, consolidate };
    job.run(&target.into_location()?).map(|(updated, _)| updated)
}

/// An [`update`] that grows one dimension, and changes no stored value.
///
/// Steps that are there with the same values are skipped. It also fails, and writes nothing, if they
/// have other values, if another dimension differs, or if the source lacks a variable that must grow.
pub fn append(
    source: &impl Source,
    target: impl IntoLocation,
    options: &AppendOptions,
) -> Result<Appended> {
    let &AppendOptions { ref dimension, ref layout, zarr_format, consolidate } = options;
    let job = Job { source, appends_along: Some(dimension), layout, zarr_format, consolidate };
    let (Updated { added, remarks }, given) = job.run(&target.into_location()?)?;
    let added = added.get(dimension).copied().unwrap_or(0);
    let skipped = given.length(dimension).unwrap_or(0) - added;
    Ok(Appended { added, skipped, remarks })
}

#[derive(Clone, Copy)]
struct Job<'a> {
    source: &'a dyn Source,
    /// `None` in an update.
    appends_along: Option<&'a str>,
    layout: &'a Layout,
    zarr_format: Option<ZarrFormat>,
    consolidate: bool,
}

impl<'a> Job<'a> {
    /// Also gives the source's variables.
    fn run(self, target: &Location) -> Result<(Updated, Dataset)> {
        let (group, mut first) = self.open_or_create(target)?;
        let described = first.as_ref().map(|plan| plan.given.clone());
        lock::exclusively(self, &group, described.as_ref(), |group, stored, given| {
            let plan = match first.take().filter(|_| stored.is_empty()) {
                Some(plan) => plan,
                None => Plan::checked(self, given.clone(), stored, group.location())?,
            };
            Ok((plan.carry_out(group, stored)?, given))
        })
    }

    /// A group is created only for a call that will not be refused. Its plan then comes with it.
    fn open_or_create(self, target: &Location) -> Result<(Group, Option<Plan<'a>>)> {
        use zarr_array::Error::{NotFound, Occupied};
        match Group::open(target) {
            Err(NotFound { .. }) => {}
            opened => return Ok((opened?, None)),
        }
        let given = self.given(&Dataset::default())?;
        let own_format = given.variables().first().map(|it| it.array().metadata().zarr_format());
        let mut metadata = GroupMetadata::new(self.zarr_format.or(own_format).unwrap_or_default());
        metadata.attributes = given.attributes.clone();
        let plan = Plan::checked(self, given, &Stored::empty(metadata.zarr_format), target)?;
        match Group::create_with(target, metadata) {
            // Another call may have been faster.
            Err(error @ Occupied { .. }) => Ok((Group::open(target).map_err(|_| error)?, None)),
            created => Ok((created?, Some(plan))),
        }
    }

    /// Whether later calls are expected to grow the dimension of `coordinate`.
    fn grows_often(self, coordinate: &Variable) -> bool {
        self.appends_along.map_or(coordinate.is_time(), |name| name == coordinate.name())
    }
}
