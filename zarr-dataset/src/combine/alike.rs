//! Makes a number mean the same in all parts of a variable, or says why it cannot.

use zarr_array::values::common_type;
use zarr_array::{Json, JsonObject};
use zarr_view::{Rounding, View};

use super::times::{Unit, time_of};
use super::{Part, conflict};
use crate::Result;
use crate::copy::{BOXES, SHAPES, TRANSFORMS};
use crate::update::meaning::other_meaning;
use crate::variable::names_in;
use crate::views::LIMITS;

/// These say what a number stands for, and nothing converts between them.
const MEANINGS: [&str; 10] = [
    "units",
    "calendar",
    "enum",
    "flag_values",
    "flag_masks",
    "flag_meanings",
    "positive",
    "grid_mapping",
    "_Encoding",
    "dtype",
];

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
        let are_times =
            ours.is_time() == theirs.is_time() && both.iter().all(|it| time_of(it).is_some());
        if let [Some(first), Some(second)] = calendars
            && first != second
        {
            return differ("the calendar", [first, second].map(|it| it.to_string()));
        }
        let meanings = MEANINGS[if are_times { 2 } else { 0 }..].iter().copied();
        for attribute in meanings.chain(other_meaning(theirs, ours, &parts[0].piece.dataset)) {
            let values = both.map(|it| it.attributes.get(attribute));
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
            && time_of(variable) == time_of(first)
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

/// Those of the first, as in xarray, but for ranges and places that do not hold for all. The
/// coordinates are those that any has.
pub(super) fn attributes(all: &[&JsonObject]) -> JsonObject {
    let mut attributes = all[0].clone();
    let of_one_piece = [&LIMITS[..], &["actual_range"], &TRANSFORMS, &SHAPES, &BOXES].concat();
    attributes.retain(|name, value| {
        !of_one_piece.contains(&name.as_str()) || all.iter().all(|it| it.get(name) == Some(value))
    });
    let mut coordinates = Vec::from_iter(names_in(all[0], "coordinates"));
    for name in all.iter().flat_map(|it| names_in(it, "coordinates")) {
        if !coordinates.contains(&name) {
            coordinates.push(name);
            attributes.insert("coordinates".into(), coordinates.join(" ").into());
        }
    }
    attributes
}
