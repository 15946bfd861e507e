//! Gives each axis of each dataset a dimension, by netCDF-C's rules.

use std::collections::BTreeMap;

use super::dataset::Dataset;
use super::{Group, Member};

#[derive(Default)]
pub(super) struct Dimensions {
    all: Vec<Dimension>,
    /// The places there of each group's own, by its path.
    by_group: BTreeMap<String, Vec<usize>>,
    next_id: i64,
}

struct Dimension {
    name: String,
    id: i64,
    /// That of its scale.
    address: Option<u64>,
    stated_length: u64,
    is_unlimited: bool,
    /// The longest extent of a variable along it, which is the length of an unlimited dimension.
    longest: u64,
}

impl Dimensions {
    pub fn assign(root: &mut Group) -> Self {
        let mut dimensions = Self::default();
        dimensions.declare(root);
        dimensions.assign_in(root);
        dimensions
    }

    /// The name and the length of one of [`Dataset::axes`].
    pub fn get(&self, place: usize) -> (String, u64) {
        (self.all[place].name.clone(), self.all[place].longest)
    }

    pub fn unlimited_in(&self, group: &str) -> Vec<String> {
        let own = self.own(group).map(|place| &self.all[place]);
        own.filter(|it| it.is_unlimited).map(|it| it.name.clone()).collect()
    }

    fn own(&self, group: &str) -> impl Iterator<Item = usize> + use<'_> {
        self.by_group.get(group).into_iter().flatten().copied()
    }

    /// Those of `group`, and then those of each group above it.
    fn visible(&self, group: &str) -> impl Iterator<Item = usize> {
        let above = group.rmatch_indices('/').map(|(at, _)| &group[..at]);
        std::iter::once(group).chain(above).chain([""]).flat_map(|group| self.own(group))
    }

    /// A dimension for one axis of `dataset`. It is a phony one unless it has a scale's name.
    fn add(&mut self, group: &str, scale: Option<&str>, dataset: &Dataset, axis: usize) -> usize {
        let id = scale.and(dataset.dimension_id).unwrap_or(self.next_id);
        self.next_id = self.next_id.max(id + 1);
        self.all.push(Dimension {
            name: scale.map_or_else(|| format!("phony_dim_{id}"), str::to_owned),
            address: scale.map(|_| dataset.address),
            stated_length: dataset.extent[axis],
            is_unlimited: dataset.is_unlimited[axis] || dataset.extent[axis] == 0,
            longest: 0,
            id,
        });
        self.by_group.entry(group.into()).or_default().push(self.all.len() - 1);
        self.all.len() - 1
    }

    /// A group's scales are numbered before those of its groups.
    fn declare(&mut self, group: &mut Group) {
        for (name, member) in &mut group.members {
            if let Member::Dataset(dataset) = member
                && dataset.is_scale
            {
                dataset.axes = vec![self.add(&group.path, Some(name), dataset, 0)];
            }
        }
        group.groups().for_each(|inner| self.declare(inner));
    }

    /// Its phony dimensions are numbered after theirs.
    fn assign_in(&mut self, group: &mut Group) {
        group.groups().for_each(|inner| self.assign_in(inner));
        for (_, member) in &mut group.members {
            let Member::Dataset(dataset) = member else { continue };
            if dataset.is_only_a_dimension {
                continue;
            }
            for axis in dataset.axes.len()..dataset.extent.len() {
                let found = self.find(&group.path, dataset, axis);
                dataset
                    .axes
                    .push(found.unwrap_or_else(|| self.add(&group.path, None, dataset, axis)));
            }
            for (&place, &length) in dataset.axes.iter().zip(&dataset.extent) {
                self.all[place].longest = self.all[place].longest.max(length);
            }
        }
    }

    /// The dimension that the file names, or else one of the group's own that is as long.
    fn find(&self, group: &str, dataset: &Dataset, axis: usize) -> Option<usize> {
        let length = dataset.extent[axis];
        let find = |is_named: &dyn Fn(&Dimension) -> bool| {
            self.visible(group).find(|&place| {
                let it = &self.all[place];
                it.address.is_some()
                    && is_named(it)
                    && (it.is_unlimited || it.stated_length == length)
            })
        };
        let named = find(&|it| dataset.scales.get(axis) == Some(&it.address))
            .or_else(|| find(&|it| dataset.axis_ids.get(axis) == Some(&it.id)));
        named.or_else(|| {
            self.own(group).find(|place| {
                let it = &self.all[*place];
                (it.stated_length, it.is_unlimited) == (length, dataset.is_unlimited[axis])
                    && !dataset.axes.contains(place)
            })
        })
    }
}

impl Group {
    fn groups(&mut self) -> impl Iterator<Item = &mut Group> {
        self.members.iter_mut().filter_map(|(_, member)| match member {
            Member::Group(group) => Some(group),
            _ => None,
        })
    }
}
