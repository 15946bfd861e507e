//! The attributes that say what a stored number stands for. What was read before they changed is stale.

use crate::JsonObject;

const PACKING: [&str; 3] = ["scale_factor", "add_offset", "_Unsigned"];

/// The units of times, such as "days since 2000-01-01".
fn time_units(attributes: &JsonObject) -> Option<&str> {
    attributes.get("units")?.as_str().filter(|units| units.contains(" since "))
}

/// Whether the stored numbers are not the values that they stand for.
pub fn is_packed(attributes: &JsonObject) -> bool {
    PACKING.iter().any(|name| attributes.contains_key(*name)) || time_units(attributes).is_some()
}

/// Whether a stored number stands for the same value under both sets of attributes.
pub fn means_the_same(ours: &JsonObject, theirs: &JsonObject) -> bool {
    let is_same = |name: &&str| match (ours.get(*name), theirs.get(*name)) {
        // As text, NaN equals itself.
        (Some(ours), Some(theirs)) => ours == theirs || ours.to_string() == theirs.to_string(),
        (ours, theirs) => ours.is_none() && theirs.is_none(),
    };
    PACKING.iter().chain(&["_FillValue", "missing_value", "calendar"]).all(is_same)
        && time_units(ours) == time_units(theirs)
}
