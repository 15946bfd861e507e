//! What a call will do to each variable, and the order in which it does that.

use std::collections::BTreeSet;

use zarr_array::{Group, Json, JsonObject, Location, Parallel};

use super::align::{Alignment, Alignments};
use super::create::Creation;
use super::transfer::{Keep, Transfer};
use super::{Job, Stored, Updated, meaning};
use crate::dataset::named_axes;
use crate::variable::names_in;
use crate::{Dataset, Error, Result, Variable, netcdf};

pub(super) struct Plan<'a> {
    job: Job<'a>,
    pub given: Dataset,
    alignments: Alignments,
    transfers: Vec<Transfer>,
    remarks: Vec<String>,
}

impl<'a> Plan<'a> {
    /// Finds all that can refuse the call. It writes nothing.
    pub fn checked(
        job: Job<'a>,
        given: Dataset,
        stored: &Stored,
        target: &Location,
    ) -> Result<Self> {
        let creation = Creation { job, given: &given, stored, target };
        let models = creation.models()?;
        let alignments = job.align(&given, stored, &models, target)?;
        meaning::check_transforms(&stored.dataset, &alignments)?;
        let mut remarks =
            Vec::from_iter(alignments.values().filter_map(|it| it.remark(&stored.dataset)));
        let mut transfers = Vec::new();
        for old in stored.dataset.variables() {
            remarks.extend(leftovers(old, &stored.dataset, &alignments));
            transfers.extend(of_stored(job, old, &given, &stored.dataset, &alignments)?);
        }
        for model in models.variables() {
            if !(model.is_index() && alignments[model.name()].is_inherited) {
                transfers.push(of_new(&creation, model, &alignments)?);
            }
        }
        remarks.dedup();

        let bytes = transfers.iter().map(Transfer::bytes).fold(0, u64::saturating_add);
        let keep = Keep {
            values: bytes <= target.options().memory / 4,
            // A lazy source may be made of the very cells that an update replaces.
            must_not_change: transfers.iter().any(Transfer::replaces),
        };
        let check = |transfer: &Transfer| transfer.check(job, &alignments, keep);
        Parallel::on(&[target]).for_each(&transfers, |it| it.memory(), check)?;
        Ok(Self { job, given, alignments, transfers, remarks })
    }

    pub fn carry_out(self, group: &Group, stored: &Stored) -> Result<Updated> {
        let Self { job, alignments, .. } = &self;
        self.name_new_coordinates(group, stored)?;
        let (mut coordinates, data): (Vec<_>, Vec<_>) =
            self.transfers.iter().partition(|it| it.target.is_index());
        // Until the last of them has grown, a first call has stored no step.
        coordinates.sort_by_key(|coordinate| job.grows_often(&coordinate.target));
        let (early, last) = coordinates.split_at(coordinates.len().saturating_sub(1));

        let each = |transfers: &[&Transfer], work: &(dyn Fn(&Transfer) -> Result<()> + Sync)| {
            Parallel::on(&[group.location()]).for_each(transfers, |it| it.memory(), |it| work(it))
        };
        let create = |transfer: &Transfer| transfer.create(*job, alignments, group, stored);
        let write = |transfer: &Transfer| transfer.write(*job, alignments);
        // Steps with no coordinate at all would be taken for stored ones.
        each(&coordinates, &create)?;
        each(&data, &|transfer| create(transfer).and_then(|()| write(transfer)))?;
        each(early, &write)?;
        each(last, &write)?;
        netcdf::renew_list(group)?;

        let added = alignments.iter().map(|(name, it)| (name.clone(), it.end - it.start));
        Ok(Updated {
            added: added.filter(|(_, count)| *count > 0).collect(),
            remarks: self.remarks,
        })
    }

    /// Stored attributes stay, except that a new coordinate must be listed to be known as one. A group
    /// that is empty takes the source's.
    fn name_new_coordinates(&self, group: &Group, stored: &Stored) -> Result<()> {
        let with_new = |old: &JsonObject, given: &JsonObject| {
            let mut names = Vec::from_iter(names_in(old, "coordinates"));
            let count = names.len();
            let is_new =
                |name: &&str| stored.dataset.own(name).is_none() && self.given.own(name).is_some();
            let known = BTreeSet::from_iter(names.clone());
            names.extend(
                names_in(given, "coordinates").filter(is_new).filter(|name| !known.contains(name)),
            );
            (names.len() > count).then(|| {
                JsonObject::from_iter([("coordinates".into(), Json::from(names.join(" ")))])
            })
        };
        for old in stored.dataset.variables() {
            let given = self.given.own(old.name());
            if let Some(change) =
                given.and_then(|given| with_new(&old.attributes, &given.attributes))
            {
                old.array().clone().edit_attributes(&change, &[])?;
            }
        }
        let is_blank = stored.dataset.variables().is_empty() && group.attributes().is_empty();
        let change = match is_blank {
            true => Some(self.given.attributes.clone()).filter(|all| !all.is_empty()),
            false => with_new(group.attributes(), &self.given.attributes),
        };
        change.map_or(Ok(()), |change| Ok(group.clone().edit_attributes(&change, &[])?))
    }
}

/// The lengths of `variable` before the call and after it, without any steps that have no label.
fn shapes(variable: &Variable, alignments: &Alignments) -> [Vec<u64>; 2] {
    let along = |length: fn(&Alignment) -> u64| {
        let axes = variable.dimensions().iter().zip(variable.array().shape());
        let labelled =
            |name: &Option<String>| alignments.get(name.as_ref()?).filter(|it| it.labels.is_some());
        axes.map(|(name, &own)| labelled(name).map_or(own, length)).collect()
    };
    [along(|it| it.start), along(|it| it.end)]
}

/// Tells of steps that a killed call has left, unless this call brings as many.
fn leftovers(old: &Variable, stored: &Dataset, alignments: &Alignments) -> Option<String> {
    named_axes(old).find_map(|(name, own)| {
        let length = stored.coordinate(name)?.array().shape()[0];
        let count = own.checked_sub(length).filter(|&count| count > 0)?;
        match alignments.get(name).filter(|it| it.labels.is_some()) {
            Some(alignment) if own <= alignment.end => None,
            Some(_) => Some(format!("the values of {count} steps that were not in {name:?} have been removed")),
            None => Some(format!(
                "{count} steps have values and are not in {name:?}; repeat the call that was adding them"
            )),
        }
    })
}

/// `None` if the call leaves it as it is.
fn of_stored(
    job: Job,
    old: &Variable,
    given: &Dataset,
    stored: &Dataset,
    alignments: &Alignments,
) -> Result<Option<Transfer>> {
    let name = old.name();
    let new = given.own(name);
    let [start, end] = shapes(old, alignments);
    let refusal =
        |problem: String| Err(Error::Invalid(format!("the stored variable {name:?} {problem}")));
    if new.is_none() && start == end && start == old.array().shape() {
        return Ok(None);
    }
    for (dimension, own) in named_axes(old) {
        let Some(length) = alignments.get(dimension).map(|it| it.start) else { continue };
        let is_labelled = alignments[dimension].labels.is_some();
        if (own < length && is_labelled) || (own != length && !is_labelled && new.is_some()) {
            return refusal(format!("has {own} steps along {dimension:?}, which has {length}"));
        }
        if own > length && is_labelled && stored.coordinate(dimension).is_none() {
            return refusal(format!(
                "has no coordinate {dimension:?}, by which steps are told apart"
            ));
        }
    }
    match new {
        None if job.appends_along.is_some() && start != end => {
            return refusal(
                "is not among the new ones, and must grow too; give it, or use an update, which leaves it missing".into(),
            );
        }
        Some(new) if new.dimensions() != old.dimensions() => {
            let [new, old] = [new, old].map(|it| Vec::from_iter(it.named_dimensions()));
            return Err(Error::Invalid(format!(
                "{name:?} has the dimensions {new:?}, and the stored one has {old:?}"
            )));
        }
        Some(new) => meaning::check_attributes(new, old, stored)?,
        None => {}
    }
    let may_replace = job.appends_along.is_none()
        && new.is_some()
        && !meaning::would_relabel(old, given, stored, alignments);
    Transfer::of_stored(new, old, [start, end], alignments, may_replace).map(Some)
}

fn of_new(creation: &Creation, model: &Variable, alignments: &Alignments) -> Result<Transfer> {
    let given = creation.given.variable(model.name())?;
    let along = Vec::from_iter(model.named_dimensions().map(|name| &alignments[name]));
    let end = Vec::from_iter(along.iter().map(|it| it.end));
    let mut start = Vec::from_iter(along.iter().map(|it| it.start));
    // While one axis is empty the others can have their final lengths, so that it grows only once.
    let grows_from_nothing = |axis: &usize| start[*axis] == 0 && end[*axis] > 0;
    let is_main = |axis: &usize| {
        along[*axis].labels.as_ref().is_some_and(|it| creation.job.grows_often(&it.coordinate))
    };
    if let Some(axis) = (0..end.len()).filter(grows_from_nothing).min_by_key(|axis| !is_main(axis))
    {
        start.clone_from(&end);
        start[axis] = 0;
    }
    let has_gaps = along.iter().any(|it| it.count < it.end);
    let (builder, trial) = creation.builder(model, alignments, [&start, &end], has_gaps)?;
    Transfer::of_new(given, &trial, builder, [start, end], alignments)
}
