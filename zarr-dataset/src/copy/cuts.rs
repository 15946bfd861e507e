//! Decides what a copy takes along each dimension of each group.

use std::collections::{BTreeMap, BTreeSet};

use zarr_array::store::join;
use zarr_array::{Array, Group, Index, Location};

use super::source::{Source, folders_above};
use crate::dataset::named_axes;
use crate::labels::Labels;
use crate::pick::{Cuts, left_out};
use crate::{Dataset, Error, Pick, Result, Variable};

/// The cuts of all groups, by their paths, and remarks.
pub(super) fn cuts(
    source: &Source,
    location: &Location,
    picks: &[Pick],
) -> Result<(BTreeMap<String, Cuts>, Vec<String>)> {
    let mut tree = Tree { source, cuts: BTreeMap::new(), remarks: Vec::new() };
    for (folder, dataset) in &source.datasets {
        let cuts = if source.is_one_array {
            tree.remarks.extend(dataset.left_out(&dataset.variables()[0]));
            dataset.cuts_of(&dataset.variables()[0])
        } else {
            tree.whole_steps(folder, dataset, location)
        };
        tree.cuts.insert(folder.clone(), cuts);
    }
    for pick in picks {
        let datasets = source.datasets.values().chain([&source.above]);
        for dimension in BTreeSet::from_iter(datasets.filter_map(|it| it.dimension_of(pick))) {
            for groups in tree.sharing(dimension)? {
                tree.apply(pick, dimension, &groups)?;
            }
        }
    }
    tree.cuts.values_mut().for_each(Cuts::keep_axes);
    Ok((tree.cuts, tree.remarks))
}

struct Tree<'a> {
    source: &'a Source,
    cuts: BTreeMap<String, Cuts>,
    remarks: Vec<String>,
}

impl<'a> Tree<'a> {
    /// Ends each dimension with its last whole step. An append grows the coordinate last, so what
    /// lies beyond that has no label, and would keep xarray from opening the copy.
    fn whole_steps(&mut self, folder: &str, dataset: &Dataset, root: &Location) -> Cuts {
        let mut along = BTreeMap::<&str, Vec<(u64, &Variable)>>::new();
        for (_, variable) in self.source.kept_in(folder) {
            for (name, length) in named_axes(variable) {
                along.entry(name).or_default().push((length, variable));
            }
        }
        let mut cuts = Cuts::default();
        for (name, mut variables) in along {
            variables.sort_by_key(|&(length, _)| length);
            let ((least, shortest), (most, longest)) =
                (variables[0], variables[variables.len() - 1]);
            let length = match dataset.coordinate(name).map(|it| it.array().shape()[0]) {
                Some(steps) if least < steps && dataset.own(name).is_some() => {
                    length_before_an_append(root, folder, name, shortest).unwrap_or(steps)
                }
                Some(steps) => steps,
                None => most,
            };
            if most > length && dataset.own(name).is_some() {
                self.remarks.push(left_out(&join(folder, longest.name()), name, most, length));
                cuts.ended.insert(name.to_owned());
            }
            cuts.lengths.insert(name.to_owned(), length);
        }
        cuts
    }

    fn length(&self, folder: &str, dimension: &str) -> Option<u64> {
        let known = self.cuts.get(folder)?.lengths.get(dimension).copied();
        known.or_else(|| self.source.datasets[folder].length(dimension))
    }

    /// The groups that have `dimension`, in sets that share it. A group shares it with the nearest
    /// one above that has it, unless their lengths or their coordinates differ.
    fn sharing(&self, dimension: &str) -> Result<Vec<Vec<&'a str>>> {
        let mut sets = Vec::<Vec<&str>>::new();
        let mut set_of = BTreeMap::<&str, usize>::new();
        let datasets = &self.source.datasets;
        for (folder, dataset) in datasets {
            let Some(length) = self.length(folder, dimension) else { continue };
            let mut set = sets.len();
            if let Some(parent) = folders_above(folder).find(|above| set_of.contains_key(above))
                && self.length(parent, dimension) == Some(length)
                && !coordinates_differ(dataset, &datasets[parent], dimension, length)?
            {
                set = set_of[parent];
            } else {
                sets.push(Vec::new());
            }
            sets[set].push(folder);
            set_of.insert(folder, set);
        }
        Ok(sets)
    }

    /// Cuts a dimension in all of the `groups` that share it, by the labels in any of them.
    fn apply(&mut self, pick: &Pick, dimension: &str, groups: &[&str]) -> Result<()> {
        let is_copied = |folder: &&str| self.cuts[*folder].lengths.contains_key(dimension);
        let (copied, others): (Vec<&str>, Vec<&str>) = groups.iter().copied().partition(is_copied);
        let Some(&first) = copied.first() else { return Ok(()) };
        let length = self.cuts[first].lengths[dimension];
        let mut found = self.resolve(pick, dimension, length, &copied)?;
        if found.is_none() {
            found = self.resolve(pick, dimension, length, &others)?;
        }
        let above = &self.source.above;
        if found.is_none()
            && above.knows(pick, dimension)
            && above.length(dimension) == Some(length)
        {
            found = Some(above.index(pick, dimension, length)?);
        }
        let index = match found {
            Some(index) => index,
            None if pick.name == dimension => return Err(in_group(first, pick.no_coordinate())),
            None => {
                self.remarks.push(format!(
                    "the group {:?} has a dimension {dimension:?} of its own and no {:?}, so it is not cut",
                    format!("/{first}"),
                    pick.name
                ));
                return Ok(());
            }
        };
        for folder in copied {
            self.cuts.entry(folder.into()).or_default().select(dimension, index.clone())?;
        }
        Ok(())
    }

    /// `None` if none of `groups` has the labels.
    fn resolve(
        &self,
        pick: &Pick,
        dimension: &str,
        length: u64,
        groups: &[&str],
    ) -> Result<Option<Index>> {
        let mut found: Option<(&str, Index)> = None;
        for &folder in groups {
            let dataset = &self.source.datasets[folder];
            // An inherited coordinate has already been searched, in the group above.
            if !dataset.knows(pick, dimension)
                || (found.is_some() && dataset.own(&pick.name).is_none())
            {
                continue;
            }
            let index =
                dataset.index(pick, dimension, length).map_err(|it| in_group(folder, it))?;
            if let Some((other, _)) = found.as_ref().filter(|(_, known)| *known != index) {
                return Err(Error::Invalid(format!(
                    "the groups \"/{other}\" and \"/{folder}\" share the dimension {dimension:?}, \
                     and their {:?} select different steps of it",
                    pick.name
                )));
            }
            found = Some((folder, index));
        }
        Ok(found.map(|(_, index)| index))
    }
}

fn coordinates_differ(own: &Dataset, parent: &Dataset, name: &str, length: u64) -> Result<bool> {
    let own = own.coordinate(name).filter(|_| own.own(name).is_some());
    let Some((own, other)) = own.zip(parent.coordinate(name)) else { return Ok(false) };
    match (Labels::read(own, length), Labels::read(other, length)) {
        (Ok(own), Ok(other)) => Ok(!own.equals(&other)),
        (Err(error @ Error::Array(_)), _) | (_, Err(error @ Error::Array(_))) => Err(error),
        // Coordinates that cannot be read as labels, such as complex numbers, count as different.
        _ => Ok(true),
    }
}

/// For a variable that is shorter than its coordinate. It was read just before an append ended if
/// it has grown since. xarray grows arrays in any order, and consolidates last. `None` if there is
/// no sign of either, and then all is copied as it is.
fn length_before_an_append(
    root: &Location,
    folder: &str,
    dimension: &str,
    shortest: &Variable,
) -> Option<u64> {
    let length = shortest.length_along(dimension)?;
    let opened = |name: &str, use_consolidated: bool| -> Option<Array> {
        let root = root.clone().with_options(|it| it.use_consolidated = Some(use_consolidated));
        Group::open(root).ok()?.array(&join(folder, name)).ok()
    };
    let now = Variable::new(shortest.name(), opened(shortest.name(), false)?);
    if now.length_along(dimension)? > length {
        return Some(length);
    }
    opened(dimension, true)?.shape().first().copied().filter(|&before| before <= length)
}

fn in_group(folder: &str, error: Error) -> Error {
    match error {
        Error::Array(_) => error,
        _ if folder.is_empty() => error,
        _ => Error::Invalid(format!("in the group {folder:?}: {error}")),
    }
}
