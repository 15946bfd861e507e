//! Adds the steps of one dataset to another, in a way that can be repeated, raced and killed.
//!
//! The coordinate grows last, so its length says which steps are whole. Whatever another variable
//! has beyond that was left by a call that did not end.

mod check;
mod create;
mod parallel;
mod transfer;

use zarr_array::{Group, GroupMetadata, Location, Node};

use self::check::Overlap;
use crate::{Dataset, Error, Layout, Result, Variable, netcdf};

/// How to [`append`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct AppendOptions {
    /// The dimension that grows. It needs a coordinate that rises. Default `time`.
    pub dimension: String,
    /// The chunks and shards of variables that are created, by name. Otherwise they are like the
    /// source's. The dimension's own coordinate gets large chunks and no shards, since every call reads it.
    pub layout: Layout,
    /// Stores consolidated metadata even if there is none yet. On by default.
    pub consolidate: bool,
}

impl Default for AppendOptions {
    fn default() -> Self {
        Self { dimension: "time".into(), layout: Layout::default(), consolidate: true }
    }
}

/// What [`append`] has done.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Appended {
    /// The steps that it has stored.
    pub added: u64,
    /// Those that were there already.
    pub skipped: u64,
    /// What the user should be told.
    pub remarks: Vec<String>,
}

/// Adds the steps of `source` to the dataset at `target`, which is created if there is none.
///
/// Steps that are there with the same values are skipped. It is an error, and nothing is written, if
/// they have other values, if a new step comes before the last stored one, if a variable without
/// the dimension differs, or if a variable is encoded in another way than the stored one. Only
/// floats for a packed variable are [encoded](Variable::encode), or refused if they do not fit. Stored
/// attributes stay as they are.
///
/// Calls take turns, in any process, and each finishes what a killed one has begun.
pub fn append(source: &Dataset, target: &Location, options: &AppendOptions) -> Result<Appended> {
    let job = Job::new(source, options)?;
    let group = job.open_or_create(target)?;
    group.exclusively(&options.dimension, options.consolidate, |group| job.run(group))
}

#[derive(Clone, Copy)]
struct Job<'a> {
    source: &'a Dataset,
    /// That of the source.
    coordinate: &'a Variable,
    dimension: &'a str,
    layout: &'a Layout,
}

/// The target as it is found.
struct Stored {
    dataset: Dataset,
    /// The variables that a killed call had begun to create with their values.
    unfinished: Vec<String>,
}

impl<'a> Job<'a> {
    fn new(source: &'a Dataset, options: &'a AppendOptions) -> Result<Self> {
        let AppendOptions { dimension, layout, .. } = options;
        let known = Vec::from_iter(source.dimensions().into_iter().map(|(name, _)| name));
        if !known.contains(&dimension.as_str()) {
            return Err(Error::unknown("dimension", dimension, known.into_iter()));
        }
        layout.check(&known)?;
        if layout.rank().is_some() {
            return Err(Error::invalid("give the chunks and shards of a dataset by name"));
        }
        let Some(coordinate) = source.coordinate(dimension) else {
            return Err(Error::Invalid(format!(
                "{dimension:?} needs a coordinate, by which new steps are told from stored ones"
            )));
        };
        let job = Self { source, coordinate, dimension, layout };
        job.check_source().map(|()| job)
    }

    fn open_or_create(self, target: &Location) -> Result<Group> {
        use zarr_array::Error::{NotFound, Occupied};
        match Group::open(target) {
            Err(NotFound { .. }) => {}
            opened => return Ok(opened?),
        }
        let mut metadata = GroupMetadata::new(self.coordinate.array().metadata().zarr_format());
        self.builders(self.source.variables().iter(), metadata.zarr_format, target)?;
        metadata.attributes = self.source.attributes.clone();
        match Group::create_with(target, metadata) {
            // Another call may have been faster.
            Err(error @ Occupied { .. }) => Group::open(target).map_err(|_| error.into()),
            created => Ok(created?),
        }
    }

    fn run(self, group: &Group) -> Result<Appended> {
        let mut stored = self.read(group)?;
        let overlap = self.check(&stored.dataset, group.location())?;
        if self.create_missing(group, &stored, overlap.length)? {
            stored = self.read(group)?;
        }
        let mut remarks = self.remarks(&stored.dataset, &overlap)?;
        let Overlap { length, positions } = overlap;
        let new = positions.len() as u64..self.coordinate.array().shape()[0];
        remarks.extend(self.transfer(&stored.dataset, length, new.clone())?);
        netcdf::renew_list(group)?;
        Ok(Appended { added: new.end - new.start, skipped: new.start, remarks })
    }

    fn read(self, group: &Group) -> Result<Stored> {
        let mut variables = Vec::new();
        let mut unfinished = Vec::new();
        for (name, node) in group.members()? {
            match node {
                Ok(Node::Array(array)) => variables.push(self.completed(&name, array)?),
                Ok(Node::Group(below)) => self.check_subgroup(&name, &below)?,
                Err(zarr_array::Error::UnfinishedCopy { .. }) if self.is_static(&name) => {
                    unfinished.push(name)
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(Stored { dataset: Dataset::new(variables, group.attributes().clone()), unfinished })
    }

    /// Whether the source has such a variable, and that lacks the dimension.
    fn is_static(self, name: &str) -> bool {
        self.source.find(name).is_some_and(|variable| variable.axis_of(self.dimension).is_none())
    }
}
