//! The variables of one group, and which of them are coordinates.

use std::collections::{BTreeSet, HashMap, HashSet};

use zarr_array::{Array, Group, IntoLocation, JsonObject, Location, Node};

use crate::missing::group_at;
use crate::variable::names_in;
use crate::{Error, Result, Variable};

pub(crate) const BOUNDS: [&str; 2] = ["bounds", "climatology"];
/// The attributes that name what a variable cannot be understood without.
const COMPANIONS: [&str; 6] =
    ["coordinates", "bounds", "climatology", "grid_mapping", "cell_measures", "formula_terms"];

/// The arrays of a group, as variables over shared dimensions.
#[derive(Debug, Clone, Default)]
pub struct Dataset {
    variables: Vec<Variable>,
    /// The place of each variable, by its name.
    places: HashMap<String, usize>,
    /// The coordinates of the groups above that serve here.
    inherited: HashMap<String, Variable>,
    /// The dimensions' names, in the order in which the variables have them, the largest rank first.
    dimensions: Vec<String>,
    lengths: HashMap<String, u64>,
    /// The names in the attributes [`COMPANIONS`].
    companions: HashSet<String>,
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
        let mut places = HashMap::new();
        for (place, variable) in variables.iter().enumerate() {
            places.entry(variable.name().to_owned()).or_insert(place);
        }
        let mut bounded = Vec::new();
        for coordinate in variables.iter().filter(|variable| variable.is_time()) {
            let names = BOUNDS.iter().flat_map(|attribute| coordinate.named_in(attribute));
            let found = names.filter_map(|name| places.get(name));
            bounded.extend(found.map(|&place| (place, coordinate.attributes.clone())));
        }
        for (place, units) in bounded {
            variables[place].inherit_units(&units);
        }
        let all = variables.iter().map(|variable| &variable.attributes).chain([&attributes]);
        let companions = all.flat_map(companions).map(str::to_owned).collect();
        let mut dataset = Self { variables, places, companions, attributes, ..Self::default() };
        dataset.dimensions = dataset.dimension_names();
        dataset.lengths = dataset.measure();
        dataset
    }

    fn dimension_names(&self) -> Vec<String> {
        let mut by_rank = Vec::from_iter(&self.variables);
        by_rank.sort_by_key(|variable| std::cmp::Reverse(variable.dimensions().len()));
        let mut seen = HashSet::new();
        let names = by_rank.into_iter().flat_map(Variable::named_dimensions);
        names.filter(|name| seen.insert(*name)).map(str::to_owned).collect()
    }

    fn measure(&self) -> HashMap<String, u64> {
        let mut lengths = HashMap::new();
        for (name, own) in self.variables.iter().flat_map(named_axes) {
            let length = lengths.entry(name.to_owned()).or_insert(own);
            match self.coordinate(name) {
                Some(coordinate) if coordinate.is_time() => *length = own.min(*length),
                Some(coordinate) => *length = coordinate.array().shape()[0],
                None => {}
            }
        }
        lengths
    }

    /// A dataset whose first variable is `array`. The others are its coordinates, from the groups
    /// above it if there are any. The store need not be able to list.
    ///
    /// It fails if one of those coordinates is there and does not open.
    pub fn around(array: &Array) -> Result<Self> {
        let own = Variable::of(array.clone());
        let names = own.named_dimensions().chain(own.named_in("coordinates"));
        let names = names.filter(|&name| name != own.name()).collect();
        let fits = |coordinate: &Variable| {
            named_axes(coordinate)
                .all(|(name, length)| own.length_along(name).is_none_or(|own| own == length))
        };
        // A higher group's dimension with another length is another dimension.
        let found = find_above(array.location(), names)?.into_iter();
        let found = found.filter(|(height, coordinate)| *height == 1 || fits(coordinate));
        let found = Vec::from_iter(found.map(|(_, coordinate)| coordinate));
        Ok(Self::new([vec![own], found].concat(), JsonObject::new()))
    }

    /// The nearest variables of these names in the groups above `start`.
    pub(crate) fn above(start: &Location, names: BTreeSet<&str>) -> Result<Self> {
        let found = find_above(start, names)?.into_iter().map(|(_, variable)| variable);
        Ok(Self::new(found.collect(), JsonObject::new()))
    }

    /// Lets the coordinate of a group above serve here too, as in xarray's trees, if it has the
    /// length of the dimension.
    pub(crate) fn inherit(&mut self, coordinate: Variable) {
        let name = coordinate.name();
        if self.length(name) == coordinate.length_along(name) {
            self.inherited.insert(name.to_owned(), coordinate);
        }
    }

    /// All variables, coordinates included.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The variable of that name. It fails if there is none, and lists those that there are.
    pub fn variable(&self, name: &str) -> Result<&Variable> {
        let names = || self.variables.iter().map(Variable::name);
        self.find(name).ok_or_else(|| Error::unknown("variable", name, names()))
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Variable> {
        self.own(name).or_else(|| self.inherited.get(name))
    }

    /// One that is in the group itself.
    pub(crate) fn own(&self, name: &str) -> Option<&Variable> {
        Some(&self.variables[*self.places.get(name)?])
    }

    /// The name and length of each dimension, in the order in which the variables have them.
    ///
    /// Variables differ in their length along time while steps are being appended. Time then ends
    /// with the shortest.
    pub fn dimensions(&self) -> Vec<(&str, u64)> {
        self.dimensions.iter().map(|name| (name.as_str(), self.lengths[name])).collect()
    }

    pub(crate) fn has_dimensions(&self) -> bool {
        !self.dimensions.is_empty()
    }

    /// The length of one of the [`dimensions`](Self::dimensions).
    pub fn length(&self, dimension: &str) -> Option<u64> {
        self.lengths.get(dimension).copied()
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
        variable.is_index() || self.companions.contains(variable.name())
    }
}

/// The name and length of each axis that has a name.
pub(crate) fn named_axes(variable: &Variable) -> impl Iterator<Item = (&str, u64)> {
    let axes = variable.dimensions().iter().zip(variable.array().shape());
    axes.filter_map(|(name, &length)| Some((name.as_deref()?, length)))
}

/// The names of the coordinates, bounds and the like that `attributes` refer to.
pub(crate) fn companions(attributes: &JsonObject) -> impl Iterator<Item = &str> {
    COMPANIONS.iter().flat_map(|attribute| names_in(attributes, attribute))
}

/// The nearest array of each of these names in the groups above `start`, with how many levels
/// higher its group is.
fn find_above(start: &Location, mut wanted: BTreeSet<&str>) -> Result<Vec<(usize, Variable)>> {
    let mut found = Vec::new();
    let mut height = 1;
    let mut above = start.above();
    while !wanted.is_empty()
        && let Some((folder, _)) = above
        && let Some(group) = group_at(&folder)?
    {
        for name in wanted.clone() {
            if let Some(array) = array_in(&group, name)? {
                found.push((height, Variable::new(name, array)));
                wanted.remove(name);
            }
        }
        above = folder.above();
        height += 1;
    }
    Ok(found)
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
