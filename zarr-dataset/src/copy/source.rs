//! The datasets in the source of a copy, and whether the names that were given are theirs.

use std::collections::{BTreeMap, BTreeSet};

use zarr_array::store::join;
use zarr_array::{Array, Location, Node};
use zarr_tools::Member;

use super::Changes;
use crate::dataset::companions;
use crate::{Dataset, Error, Result, Variable};

/// All arrays that open, as datasets by the path of their group.
#[derive(Default)]
pub(super) struct Source {
    pub datasets: BTreeMap<String, Dataset>,
    /// The coordinates that the groups above the source have for it. They are not copied.
    pub above: Dataset,
    /// The paths of the nodes that are copied, unless all are.
    pub kept: Option<BTreeSet<String>>,
    /// Whether the source is one array. Its dataset then also holds its coordinates, which are not
    /// copied.
    pub is_one_array: bool,
    /// The paths of the arrays that do not open.
    foreign: Vec<String>,
}

impl Source {
    pub fn new(location: &Location, members: &[Member], changes: &Changes) -> Result<Self> {
        let mut groups = BTreeMap::<String, (Vec<Variable>, _)>::new();
        let mut source = Self::default();
        for member in members {
            let (folder, name) = member.path.rsplit_once('/').unwrap_or(("", &member.path));
            match &member.node {
                Ok(Node::Array(array)) if name.is_empty() => {
                    return Self::of_array(array.clone(), changes);
                }
                Ok(Node::Array(array)) => {
                    let (variables, _) = groups.entry(folder.into()).or_default();
                    variables.push(Variable::new(name, array.clone()));
                }
                Ok(Node::Group(group)) => {
                    groups.entry(member.path.clone()).or_default().1 = group.attributes().clone();
                }
                Err(_) => source.foreign.push(member.path.clone()),
            }
        }
        for (path, (variables, attributes)) in groups {
            source.datasets.insert(path, Dataset::new(variables, attributes));
        }
        if changes.needs_coordinates() {
            source.above = Dataset::above(location, source.names_to_look_for(changes))?;
        }
        source.inherit();
        source.kept = changes.variables.as_deref().map(|wanted| source.with_needs(wanted));
        Ok(source)
    }

    /// The dimensions that have no coordinate in the source, and the labels that it lacks.
    fn names_to_look_for<'a>(&'a self, changes: &'a Changes) -> BTreeSet<&'a str> {
        let labels = changes.picks.iter().map(|pick| pick.name.as_str());
        let is_known = |name: &&str| self.datasets.values().any(|it| it.own(name).is_some());
        let mut names = BTreeSet::from_iter(labels.filter(|name| !is_known(name)));
        for (folder, dataset) in &self.datasets {
            let dimensions = dataset.dimensions().into_iter().map(|(name, _)| name);
            names.extend(dimensions.filter(|name| self.find(folder, name).is_none()));
        }
        names
    }

    fn inherit(&mut self) {
        let mut inherited = Vec::new();
        for (folder, dataset) in &self.datasets {
            for (name, _) in
                dataset.dimensions().into_iter().filter(|(name, _)| dataset.own(name).is_none())
            {
                let nearest = self.find(folder, name).map(|(_, variable)| variable);
                let coordinate = nearest.or(self.above.own(name)).filter(|it| it.is_index());
                inherited.extend(coordinate.map(|it| (folder.clone(), it.clone())));
            }
        }
        for (folder, coordinate) in inherited {
            self.datasets.entry(folder).or_default().inherit(coordinate);
        }
    }

    /// The variable of that name in `folder` or in the nearest group above, with its path.
    pub fn find(&self, folder: &str, name: &str) -> Option<(String, &Variable)> {
        let mut folders = std::iter::once(folder).chain(folders_above(folder));
        folders.find_map(|folder| Some((join(folder, name), self.datasets.get(folder)?.own(name)?)))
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
        Ok(Self { datasets, is_one_array: true, ..Self::default() })
    }

    /// The variables in the group at `folder`, with their paths.
    fn variables_in(&self, folder: &str) -> impl Iterator<Item = (String, &Variable)> {
        let count = if self.is_one_array { 1 } else { usize::MAX };
        let variables = self.datasets[folder].variables().iter().take(count);
        variables.map(move |variable| (join(folder, variable.name()), variable))
    }

    /// The variables in `folder` that are copied, with their paths.
    pub fn kept_in(&self, folder: &str) -> impl Iterator<Item = (String, &Variable)> {
        let is_kept = |path: &str| self.kept.as_ref().is_none_or(|kept| kept.contains(path));
        self.variables_in(folder).filter(move |(path, _)| is_kept(path))
    }

    pub fn check(&self, changes: &Changes) -> Result<()> {
        let variables = Vec::from_iter(self.datasets.keys().flat_map(|at| self.variables_in(at)));
        let dimensions = Vec::from_iter(variables.iter().flat_map(|(_, it)| it.named_dimensions()));
        changes.layout.check(&dimensions)?;
        for pick in &changes.picks {
            let datasets = self.datasets.values().chain([&self.above]);
            let mut selected = datasets.filter_map(|dataset| dataset.dimension_of(pick));
            if !selected.any(|name| dimensions.contains(&name)) {
                return Err(Error::unknown("dimension", &pick.name, dimensions.iter().copied()));
            }
        }
        let known =
            BTreeSet::from_iter(variables.iter().flat_map(|(path, it)| [&**path, it.name()]));
        let with_codecs = changes.compressors.named.iter().chain(&changes.filters.named);
        for name in changes.variables.iter().flatten().chain(with_codecs.map(|(name, _)| name)) {
            if !known.contains(name.as_str()) {
                let paths = variables.iter().map(|(path, _)| &**path);
                return Err(Error::unknown("variable", name, paths));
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

    /// Whether no variable of a group has `rank` axes. For a single array the copy gives its own error.
    fn lacks_rank(&self, rank: usize) -> bool {
        let mut variables = self.datasets.values().flat_map(Dataset::variables);
        !self.is_one_array
            && !self.datasets.is_empty()
            && variables.all(|variable| variable.dimensions().len() != rank)
    }

    /// The paths of the wanted variables, of what they need and of the groups above those.
    fn with_needs(&self, wanted: &[String]) -> BTreeSet<String> {
        let wanted = BTreeSet::from_iter(wanted.iter().map(String::as_str));
        let all = self.datasets.keys().flat_map(|folder| self.variables_in(folder));
        let mut pending = Vec::from_iter(
            all.filter(|(path, it)| wanted.contains(path.as_str()) || wanted.contains(it.name())),
        );
        let mut kept = BTreeSet::new();
        while let Some((path, variable)) = pending.pop() {
            if !kept.insert(path.clone()) {
                continue;
            }
            kept.extend(folders_above(&path).map(str::to_owned));
            let folder = folders_above(&path).next().unwrap_or_default();
            let dimensions = variable.named_dimensions();
            let coordinates =
                dimensions.filter(|name| self.datasets[folder].coordinate(name).is_some());
            let names = coordinates.chain(companions(&variable.attributes));
            pending.extend(names.filter_map(|name| self.find(folder, name)));
        }
        kept
    }
}

/// The folders above `path`, nearest first, ending with the root's empty path.
pub(super) fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    let root = (!path.is_empty()).then_some("");
    path.rmatch_indices('/').map(|(at, _)| &path[..at]).chain(root)
}
