//! Refuses a call that would give the stored values, or the new ones, another meaning.

use zarr_array::JsonObject;

use super::align::Alignments;
use super::labels::Key;
use crate::copy::{COLUMNS, ROWS, TRANSFORMS};
use crate::{Dataset, Error, Result, Variable};

const FLAGS: [&str; 3] = ["flag_values", "flag_masks", "flag_meanings"];
/// These spell out a whole coordinate system, which each version of PROJ does in its own way.
const WELL_KNOWN_TEXTS: [&str; 2] = ["crs_wkt", "spatial_ref"];

/// Fails if the flags differ, or the coordinate systems of a grid mapping.
pub(super) fn check_attributes(new: &Variable, old: &Variable, stored: &Dataset) -> Result<()> {
    let Some(name) = other_meaning(new, old, stored) else { return Ok(()) };
    let [given, own] = [new, old].map(|it| it.attributes[name].excerpt());
    Err(Error::Invalid(format!(
        "{:?} has the {name} {given}, and the stored one has {own}",
        new.name()
    )))
}

/// The first such attribute that both have and that differs. `old` is in `stored`.
pub(crate) fn other_meaning<'a>(
    new: &'a Variable,
    old: &Variable,
    stored: &Dataset,
) -> Option<&'a str> {
    let has_parameters =
        [new, old].iter().all(|it| it.attributes.contains_key("grid_mapping_name"));
    let is_mapping = old.dimensions().is_empty() && stored.is_coordinate(old);
    new.attributes.iter().find_map(|(name, given)| {
        let own = old.attributes.get(name)?;
        let differs = match given.as_f64().zip(own.as_f64()) {
            Some((given, own)) => (given - own).abs() > 1e-9 * own.abs(),
            None => given != own,
        };
        let is_parameter =
            name == "grid_mapping_name" || own.as_f64().is_some() || name == "standard_parallel";
        let defines_the_mapping = match has_parameters {
            true => is_parameter && name != "_FillValue",
            false => is_mapping && WELL_KNOWN_TEXTS.contains(&name.as_str()),
        };
        (differs && (defines_the_mapping || FLAGS.contains(&name.as_str()))).then_some(&**name)
    })
}

/// Whether other values of `old` would describe stored cells that the call does not replace, as
/// another `height` or another order of the stations' names would.
pub(super) fn would_relabel(
    old: &Variable,
    given: &Dataset,
    stored: &Dataset,
    alignments: &Alignments,
) -> bool {
    let describes = |variable: &Variable| {
        stored.is_coordinate(variable)
            || given.is_coordinate(variable)
            || variable.attributes.contains_key("cf_role")
    };
    if !describes(old) || given.variables().iter().all(describes) {
        return false;
    }
    let goes_by_label = old.named_dimensions().any(|name| alignments[name].labels.is_some());
    let mut others = alignments.iter().filter(|(name, _)| old.axis_of(name).is_none());
    !goes_by_label
        || others.any(|(_, alignment)| alignment.start > 0 && alignment.end > alignment.start)
}

/// An affine transform describes only rows and columns that are evenly spaced.
pub(super) fn check_transforms(stored: &Dataset, alignments: &Alignments) -> Result<()> {
    let transform_in = |attributes: &JsonObject| {
        TRANSFORMS.into_iter().find(|name| attributes.contains_key(*name))
    };
    let mut all =
        stored.variables().iter().map(|variable| &variable.attributes).chain([&stored.attributes]);
    let Some(transform) = all.find_map(transform_in) else { return Ok(()) };
    for (name, alignment) in alignments.iter().filter(|(_, it)| it.start > 1) {
        let is_spatial = COLUMNS.iter().chain(&ROWS).any(|usual| name.eq_ignore_ascii_case(usual));
        let Some(labels) = alignment.labels.as_ref().filter(|_| is_spatial) else { continue };
        let step = |pair: &[Key]| pair[1].to_f64() - pair[0].to_f64();
        let first = step(&labels.all);
        let mut new = labels.all[alignment.start as usize - 1..].windows(2);
        if let Some(pair) = new.find(|pair| (step(pair) - first).abs() > first.abs() / 10.0) {
            let [last, next] = [&pair[0], &pair[1]].map(|key| labels.text(key));
            return Err(Error::Invalid(format!(
                "{name:?} would jump from {last} to {next}, which the stored {transform} cannot describe; \
                 give it the labels in between too"
            )));
        }
    }
    Ok(())
}
