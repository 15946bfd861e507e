//! The datasets in the source of a copy, and whether the names that were given are theirs.

use std::collections::{BTreeMap, BTreeSet};

use zarr_array::store::join;
use zarr_array::{Array, Location, Node, tools};

use super::Changes;
use crate::{Dataset, Error, Result, Variable};

/// All arrays that open, as datasets by the path of their group.
pub(super) struct Source {
    pub datasets: BTreeMap<String, Dataset>,
    /// Its dataset then also has its coordinates, which are not copied.
    pub is_one_array: bool,
    /// The paths of the arrays that do not open.
    foreign: Vec<String>,
}

impl Source {
    pub fn read(location: &Location, changes: &Changes) -> Result<Self> {
        let live = location.clone().with_options(|options| options.use_consolidated = Some(false));
        let mut groups = BTreeMap::<String, (Vec<Variable>, _)>::new();
        let mut foreign = Vec::new();
        for member in tools::members(&live)? {
            let (folder, name) = member.path.rsplit_once('/').unwrap_or(("", &member.path));
            match member.node {
                Ok(Node::Array(array)) if name.is_empty() => return Self::of_array(array, changes),
                Ok(Node::Array(array)) => {
                    groups.entry(folder.into()).or_default().0.push(Variable::new(name, array));
                }
                Ok(Node::Group(group)) => {
                    groups.entry(member.path.clone()).or_default().1 = group.attributes().clone();
                }
                Err(error) if name.is_empty() && !error.is_unsupported() => {
                    return Err(error.into());
                }
                Err(_) => foreign.push(member.path),
            }
        }
        let mut datasets = BTreeMap::<String, Dataset>::new();
        for (path, (variables, attributes)) in groups {
            let mut dataset = Dataset::new(variables, attributes);
            if let Some(parent) = folders_above(&path).find_map(|folder| datasets.get(folder)) {
                dataset.inherit(parent);
            } else if changes.needs_coordinates() {
                dataset.inherit_from_above(location)?;
            }
            datasets.insert(path, dataset);
        }
        Ok(Self { datasets, is_one_array: false, foreign })
    }

    fn of_array(array: Array, changes: &Changes) -> Result<Self> {
        if changes.variables.is_some() {
            let location = array.location().to_string();
            return Err(Error::Invalid(format!("{location:?} is one array, and has no variables")));
        }
        let dataset = match changes.needs_coordinates() {
            true => Dataset::around(&array)?,
            false => Dataset::new(vec![Variable::of(array)], Default::default()),
        };
        let datasets = BTreeMap::from([(String::new(), dataset)]);
        Ok(Self { datasets, is_one_array: true, foreign: Vec::new() })
    }

    /// With their paths.
    pub fn variables_in(&self, folder: &str) -> impl Iterator<Item = (String, &Variable)> {
        let count = if self.is_one_array { 1 } else { usize::MAX };
        let variables = self.datasets[folder].variables().iter().take(count);
        variables.map(move |variable| (join(folder, variable.name()), variable))
    }

    pub fn check(&self, changes: &Changes) -> Result<()> {
        let variables = Vec::from_iter(self.datasets.keys().flat_map(|at| self.variables_in(at)));
        let dimensions = Vec::from_iter(variables.iter().flat_map(|(_, it)| it.named_dimensions()));
        changes.layout.check(&dimensions)?;
        for pick in &changes.picks {
            if self.datasets.values().all(|dataset| dataset.dimension_of(pick).is_none()) {
                return Err(Error::unknown("dimension", &pick.name, dimensions.iter().copied()));
            }
        }
        let with_codecs = changes.compressors.named.iter().chain(&changes.filters.named);
        for name in changes.variables.iter().flatten().chain(with_codecs.map(|(name, _)| name)) {
            if !variables.iter().any(|(path, variable)| path == name || variable.name() == name) {
                return Err(Error::unknown(
                    "variable",
                    name,
                    variables.iter().map(|(path, _)| &**path),
                ));
            }
        }
        // Copied whole, it would no longer match the other variables.
        if let Some(path) = self.foreign.first()
            && !changes.picks.is_empty()
            && changes.variables.is_none()
        {
            return Err(Error::Invalid(format!(
                "{path:?} does not open, so no part of it can be copied; name the variables to keep"
            )));
        }
        match changes.layout.rank() {
            Some(rank) if self.lacks_rank(rank) => {
                Err(Error::Invalid(format!("no array in the group has {rank} axes")))
            }
            _ => Ok(()),
        }
    }

    /// Of a single array, the copy itself says what is wrong.
    fn lacks_rank(&self, rank: usize) -> bool {
        let mut variables = self.datasets.values().flat_map(Dataset::variables);
        !self.is_one_array
            && !self.datasets.is_empty()
            && variables.all(|variable| variable.dimensions().len() != rank)
    }

    /// The paths of the wanted variables, of what they need and of the groups above those.
    pub fn kept(&self, changes: &Changes) -> Option<BTreeSet<String>> {
        let wanted = changes.variables.as_ref()?;
        let mut kept = BTreeSet::new();
        for (folder, dataset) in &self.datasets {
            for (path, variable) in self.variables_in(folder) {
                if wanted.iter().any(|name| *name == path || name == variable.name()) {
                    kept.extend(folders_above(&path).map(str::to_owned));
                    kept.extend(self.paths_of(dataset.with_companions(variable), &path));
                }
            }
        }
        Some(kept)
    }

    /// Each name is looked for beside `path`, and then in the groups above.
    fn paths_of(&self, names: BTreeSet<&str>, path: &str) -> Vec<String> {
        let has = |folder: &&str, name: &str| {
            let dataset = self.datasets.get(*folder);
            dataset.is_some_and(|it| it.variables().iter().any(|variable| variable.name() == name))
        };
        let path_of =
            |name| Some(join(folders_above(path).find(|folder| has(folder, name))?, name));
        names.into_iter().filter_map(path_of).collect()
    }
}

/// Nearest first, down to the root's empty path.
fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    let root = (!path.is_empty()).then_some("");
    path.rmatch_indices('/').map(|(at, _)| &path[..at]).chain(root)
}
