//! The variables of one group, and which of them are coordinates.

use std::collections::BTreeSet;

use zarr_array::store::Error::{Forbidden, Io};
use zarr_array::{Array, Group, IntoLocation, JsonObject, Location, Node};

use crate::variable::names_in;
use crate::{Error, Result, Variable};

const BOUNDS: [&str; 2] = ["bounds", "climatology"];
/// The attributes that name what a variable cannot be understood without.
const COMPANIONS: [&str; 6] =
    ["coordinates", "bounds", "climatology", "grid_mapping", "cell_measures", "formula_terms"];

/// The arrays of a group, as variables over shared dimensions.
#[derive(Debug, Clone, Default)]
pub struct Dataset {
    variables: Vec<Variable>,
    /// The coordinates of the groups above, nearest first.
    inherited: Vec<Variable>,
    pub(crate) attributes: JsonObject,
}

impl Dataset {
    /// Opens a group and all arrays directly in it. It fails if one of them does not open.
    pub fn open(location: impl IntoLocation) -> Result<Self> {
        let group = Group::open(location)?;
        let mut variables = Vec::new();
        for (name, node) in group.members()? {
            if let Node::Array(array) = node? {
                variables.push(Variable::new(&name, array));
            }
        }
        Ok(Self::new(variables, group.attributes().clone()))
    }

    /// A dataset of variables that are open already, and the attributes of their group.
    pub fn new(mut variables: Vec<Variable>, attributes: JsonObject) -> Self {
        let mut bounded = Vec::new();
        for coordinate in variables.iter().filter(|variable| variable.is_time()) {
            let names = BOUNDS.iter().flat_map(|attribute| coordinate.named_in(attribute));
            bounded.extend(names.map(|name| (name.to_owned(), coordinate.attributes.clone())));
        }
        for (name, units) in bounded {
            let bounds = variables.iter_mut().filter(|variable| variable.name() == name);
            bounds.for_each(|bounds| bounds.inherit_units(&units));
        }
        Self { variables, inherited: Vec::new(), attributes }
    }

    /// A dataset whose first variable is `array`. The others are its coordinates, from the groups
    /// above it if there are any. The store need not be able to list.
    pub fn around(array: &Array) -> Result<Self> {
        let own = Variable::of(array.clone());
        let names = own.named_dimensions().chain(own.named_in("coordinates"));
        let found =
            find_above(array.location(), names.filter(|&name| name != own.name()).collect())?;
        let variables = [vec![own], found].concat();
        Ok(Self::new(variables, JsonObject::new()))
    }

    /// Lets the coordinates of `parent` serve here too, as in xarray's trees.
    pub(crate) fn inherit(&mut self, parent: &Self) {
        self.inherited.extend(parent.all().filter(|variable| variable.is_index()).cloned());
    }

    /// The same for the groups above `own`, which is where this dataset is.
    pub(crate) fn inherit_from_above(&mut self, own: &Location) -> Result<()> {
        let names = self.variables.iter().flat_map(Variable::named_dimensions);
        let found = find_above(own, names.filter(|name| self.find(name).is_none()).collect())?;
        self.inherit(&Self::new(found, JsonObject::new()));
        Ok(())
    }

    fn all(&self) -> impl Iterator<Item = &Variable> {
        self.variables.iter().chain(&self.inherited)
    }

    /// All variables, coordinates included.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The variable of that name. The error lists those that there are.
    pub fn variable(&self, name: &str) -> Result<&Variable> {
        let names = || self.variables.iter().map(Variable::name);
        self.find(name).ok_or_else(|| Error::unknown("variable", name, names()))
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Variable> {
        self.all().find(|variable| variable.name() == name)
    }

    /// The name and length of each dimension, in the order in which the variables have them.
    ///
    /// Variables differ in their length along time while steps are being appended. Time then ends
    /// with the shortest.
    pub fn dimensions(&self) -> Vec<(&str, u64)> {
        let mut by_rank = Vec::from_iter(&self.variables);
        by_rank.sort_by_key(|variable| std::cmp::Reverse(variable.dimensions().len()));
        let mut seen = BTreeSet::new();
        let names = by_rank.into_iter().flat_map(Variable::named_dimensions);
        let names = names.filter(|name| seen.insert(*name));
        names.filter_map(|name| Some((name, self.length(name)?))).collect()
    }

    pub(crate) fn length(&self, dimension: &str) -> Option<u64> {
        let mut lengths = self.all().filter_map(|variable| variable.length_along(dimension));
        match self.coordinate(dimension) {
            Some(coordinate) if coordinate.is_time() => lengths.min(),
            Some(coordinate) => coordinate.length_along(dimension),
            None => lengths.next(),
        }
    }

    /// The variable that has the name of `dimension`, and no other axis.
    pub fn coordinate(&self, dimension: &str) -> Option<&Variable> {
        self.find(dimension).filter(|variable| variable.is_index())
    }

    /// The coordinates that `variable` names in its attribute `coordinates`, and that lie along
    /// its own dimensions or none.
    pub fn other_coordinates(&self, variable: &Variable) -> Vec<&Variable> {
        let fits = |coordinate: &&Variable| {
            let is_shared =
                |name: &Option<String>| name.is_some() && variable.dimensions().contains(name);
            !coordinate.is_index()
                && coordinate.name() != variable.name()
                && coordinate.dimensions().iter().all(is_shared)
        };
        variable.named_in("coordinates").filter_map(|name| self.find(name)).filter(fits).collect()
    }

    pub(crate) fn bounds_of(&self, coordinate: &Variable) -> Option<&Variable> {
        self.find(coordinate.named_in(BOUNDS[0]).next()?)
    }

    /// Whether `variable` describes where the values of others lie.
    pub(crate) fn is_coordinate(&self, variable: &Variable) -> bool {
        let mut attributes =
            self.variables.iter().map(|other| &other.attributes).chain([&self.attributes]);
        variable.is_index()
            || attributes.any(|of| companions(of).any(|name| name == variable.name()))
    }

    /// The names of `variable` and of all that it needs: coordinates, their bounds and the like.
    pub(crate) fn with_companions<'a>(&'a self, variable: &'a Variable) -> BTreeSet<&'a str> {
        let mut found = BTreeSet::new();
        let mut pending = vec![variable];
        while let Some(next) = pending.pop() {
            if found.insert(next.name()) {
                pending.extend(next.named_dimensions().filter_map(|name| self.coordinate(name)));
                pending.extend(companions(&next.attributes).filter_map(|name| self.find(name)));
            }
        }
        found
    }
}

fn companions(attributes: &JsonObject) -> impl Iterator<Item = &str> {
    COMPANIONS.iter().flat_map(|attribute| names_in(attributes, attribute))
}

/// The nearest array of each of these names in the groups above `start`.
fn find_above(start: &Location, mut wanted: BTreeSet<&str>) -> Result<Vec<Variable>> {
    let mut found = Vec::new();
    let mut above = start.above();
    while !wanted.is_empty()
        && let Some((folder, _)) = above
        && let Some(group) = group_at(&folder)?
    {
        for name in wanted.clone() {
            if let Some(array) = array_in(&group, name)? {
                found.push(Variable::new(name, array));
                wanted.remove(name);
            }
        }
        above = folder.above();
    }
    Ok(found)
}

/// `None` also if we may not look, since credentials often reach no further than what was opened.
fn group_at(folder: &Location) -> Result<Option<Group>> {
    use zarr_array::Error::{NotFound, Store, WrongKind};
    match Group::open(folder) {
        Ok(group) => Ok(Some(group)),
        Err(NotFound { .. } | WrongKind { .. } | Store(Forbidden { .. })) => Ok(None),
        Err(Store(Io { cause, .. })) if cause.kind() == std::io::ErrorKind::PermissionDenied => {
            Ok(None)
        }
        Err(error) => Err(error.into()),
    }
}

fn array_in(group: &Group, name: &str) -> Result<Option<Array>> {
    if name.is_empty() || name.contains('/') || group.join(name).is_err() {
        return Ok(None);
    }
    match group.node(name) {
        Ok(Node::Array(array)) => Ok(Some(array)),
        Ok(Node::Group(_)) | Err(zarr_array::Error::NotFound { .. }) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
