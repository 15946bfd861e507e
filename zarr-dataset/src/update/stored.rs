//! The target as a call finds it.

use zarr_array::raw::names::BEING_DELETED;
use zarr_array::{Array, Group, Node, ZarrFormat};

use crate::{Dataset, Error, Result, Variable};

/// Links can make groups nest without end.
const DEEPEST: usize = 8;

pub(super) struct Stored {
    pub dataset: Dataset,
    pub format: ZarrFormat,
    /// The members that a killed call may have begun to create.
    pub unfinished: Vec<String>,
    groups: Vec<(String, Group)>,
}

impl Stored {
    pub fn empty(format: ZarrFormat) -> Self {
        Self { dataset: Dataset::default(), format, unfinished: Vec::new(), groups: Vec::new() }
    }

    pub fn read(group: &Group) -> Result<Self> {
        let mut stored = Self::empty(group.metadata().zarr_format);
        let mut variables = Vec::new();
        for (name, node) in group.members()? {
            match node {
                Ok(Node::Array(array)) if is_bare(&array) => stored.unfinished.push(name),
                Ok(Node::Array(array)) => variables.push(Variable::new(&name, array)),
                Ok(Node::Group(below)) if below.attributes().contains_key(BEING_DELETED) => {
                    stored.unfinished.push(name)
                }
                Ok(Node::Group(below)) => stored.groups.push((name, below)),
                Err(zarr_array::Error::UnfinishedCopy { .. }) => stored.unfinished.push(name),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(Self { dataset: Dataset::new(variables, group.attributes().clone()), ..stored })
    }

    pub fn is_empty(&self) -> bool {
        self.dataset.variables().is_empty() && self.unfinished.is_empty() && self.groups.is_empty()
    }

    /// Fails if a variable in a group below shares `dimension`, since it would be left behind.
    pub fn check_can_grow(&self, dimension: &str) -> Result<()> {
        self.groups.iter().try_for_each(|(path, group)| check_subgroup(path, group, dimension))
    }
}

/// Whether a killed call has left `array` without its attributes, which v2 stores in a second document.
fn is_bare(array: &Array) -> bool {
    array.metadata().zarr_format() == ZarrFormat::V2
        && array.attributes().is_empty()
        && array.shape().contains(&0)
}

fn check_subgroup(path: &str, group: &Group, dimension: &str) -> Result<()> {
    if path.split('/').count() > DEEPEST {
        return Ok(());
    }
    let members = group.members()?;
    if members.iter().any(|(name, _)| name == dimension) {
        return Ok(());
    }
    for (name, node) in members {
        let path = format!("{path}/{name}");
        match node {
            Ok(Node::Group(below)) => check_subgroup(&path, &below, dimension)?,
            Ok(Node::Array(array))
                if Variable::new(&name, array.clone()).axis_of(dimension).is_some() =>
            {
                return Err(Error::Invalid(format!(
                    "{path:?} would have to grow too; give its group a coordinate {dimension:?} of its own"
                )));
            }
            _ => {}
        }
    }
    Ok(())
}
