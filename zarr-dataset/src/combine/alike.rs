//! Makes a number mean the same in all parts of a variable, or says why it cannot.

use zarr_array::values::common_type;
use zarr_array::{Json, JsonObject};
use zarr_view::{Rounding, View};

use super::times::Unit;
use super::{Part, conflict};
use crate::Result;
use crate::views::LIMITS;

/// These say what a number stands for, and nothing converts between them.
const MEANINGS: [&str; 7] =
    ["units", "calendar", "enum", "flag_values", "flag_masks", "flag_meanings", "positive"];

/// Fails unless the parts have the same dimensions and hold the same quantity.
pub(super) fn check(parts: &[Part]) -> Result<()> {
    let ours = parts[0].variable;
    let name = ours.name();
    for Part { piece, variable: theirs, .. } in parts {
        let differ = |what: &str, [ours, theirs]: [String; 2]| {
            let problem = format!("{name:?} has {what} {ours} in one and {theirs} in the other");
            Err(conflict(parts[0].piece, piece, problem))
        };
        let both = [ours, *theirs];
        if ours.dimensions() != theirs.dimensions() {
            let names = both.map(|it| format!("{:?}", Vec::from_iter(it.named_dimensions())));
            return differ("the dimensions", names);
        }
        let types = both.map(|it| it.array().data_type());
        if types[0] != types[1] && types.iter().any(|it| it.load(&it.default_element()).is_none()) {
            return differ("the type", types.map(ToString::to_string));
        }
        let calendars = both.map(|it| it.time.as_ref().map(|time| time.dates.calendar));
        let are_times = calendars.iter().all(Option::is_some);
        if let [Some(first), Some(second)] = calendars
            && first != second
        {
            return differ("the calendar", [first, second].map(|it| it.to_string()));
        }
        for attribute in &MEANINGS[if are_times { 2 } else { 0 }..] {
            let values = both.map(|it| it.attributes.get(*attribute));
            if values[0] != values[1] {
                let shown = values.map(|value| value.map_or("none".into(), Json::excerpt));
                return differ(&format!("as its {attribute}"), shown);
            }
        }
    }
    Ok(())
}

/// Whether the stored numbers can be joined as they are.
pub(super) fn are_alike(parts: &[Part]) -> bool {
    let (first, ours) = (parts[0].variable, View::of(parts[0].variable.array()));
    parts.iter().all(|Part { variable, .. }| {
        variable.array().data_type() == ours.data_type()
            && variable.has_single_packing == first.has_single_packing
            && variable.time == first.time
            && ours.means_the_same(&View::of(variable.array()))
    })
}

/// Views of one type and meaning, and whether they had to be decoded for that.
pub(super) fn views(parts: &[Part], unit: Option<&Unit>) -> Result<(Vec<View>, bool)> {
    if let Some(unit) = unit {
        let views = parts.iter().map(|part| unit.view(part.variable, parts[0].variable));
        return Ok((views.collect::<Result<_>>()?, false));
    }
    if are_alike(parts) {
        return Ok((parts.iter().map(|part| View::of(part.variable.array())).collect(), false));
    }
    let views = parts.iter().map(|part| part.variable.decoded_with(true));
    let views = views.collect::<Result<Vec<_>>>()?;
    let mut data_type = views[0].data_type().clone();
    for (part, view) in parts.iter().zip(&views) {
        let common = common_type(&data_type, view.data_type());
        data_type = common.filter(|_| view.means_the_same(&views[0])).ok_or_else(|| {
            let problem = format!("no type holds {:?} of both", part.variable.name());
            conflict(parts[0].piece, part.piece, problem)
        })?;
    }
    let views = views.iter().map(|view| view.cast(data_type.clone(), Rounding::Never));
    Ok((views.collect::<Result<_, _>>()?, true))
}

/// Those of the first, as in xarray, but for ranges that do not hold for all.
pub(super) fn attributes(views: &[View]) -> JsonObject {
    let mut attributes = views[0].attributes().clone();
    attributes.retain(|name, value| {
        !(LIMITS.contains(&name.as_str()) || name == "actual_range")
            || views.iter().all(|view| view.attributes().get(name) == Some(value))
    });
    attributes
}
