//! The attributes that say what a stored number stands for. What was read before they changed is stale.

use crate::{DataType, Json, JsonObject};

const PACKING: [&str; 3] = ["scale_factor", "add_offset", "_Unsigned"];

/// The units of times, such as "days since 2000-01-01".
fn time_units(attributes: &JsonObject) -> Option<&str> {
    attributes.get("units")?.as_str().filter(|units| units.contains(" since "))
}

/// Whether the stored numbers are not the values that they stand for.
pub fn is_packed(attributes: &JsonObject) -> bool {
    PACKING.iter().any(|name| attributes.contains_key(*name)) || time_units(attributes).is_some()
}

/// Whether the units are those in which xarray stores a `timedelta64`.
pub fn is_duration(attributes: &JsonObject) -> bool {
    let units = attributes.get("units").and_then(Json::as_str).unwrap_or_default();
    ["days", "hours", "minutes"].contains(&units)
        || (units.ends_with("seconds") && !units.contains(' '))
}

/// Whether a stored number stands for the same value under both sets of attributes.
pub fn means_the_same(ours: &JsonObject, theirs: &JsonObject) -> bool {
    difference(ours, theirs).is_none()
}

/// The first attribute that gives a stored number another meaning in `theirs` than in `ours`.
pub fn difference(ours: &JsonObject, theirs: &JsonObject) -> Option<&'static str> {
    let is_same = |name: &str| match (ours.get(name), theirs.get(name)) {
        // As text, NaN equals itself.
        (Some(ours), Some(theirs)) => ours == theirs || ours.to_string() == theirs.to_string(),
        (ours, theirs) => ours.is_none() && theirs.is_none(),
    };
    let mut names = PACKING.into_iter().chain(["_FillValue", "missing_value", "calendar"]);
    names
        .find(|name| !is_same(name))
        .or((time_units(ours) != time_units(theirs)).then_some("units"))
}

/// netCDF's attributes are lists, and some programs store one number as such.
pub fn items(value: &Json) -> &[Json] {
    value.as_array().unwrap_or(std::slice::from_ref(value))
}

/// An attribute that was set from a shell is often a number in quotes.
pub fn unquoted(value: &Json) -> Json {
    let parsed = value.as_str().and_then(|text| Json::parse(text.as_bytes()).ok());
    parsed.unwrap_or_else(|| value.clone())
}

/// The element that a number in an attribute names, if the type has it.
pub fn element(data_type: &DataType, value: &Json) -> Option<Vec<u8>> {
    let whole = value.to_int::<i64>().filter(|_| !data_type.is_float()).map(Json::from);
    data_type.element_from_json(whole.as_ref().unwrap_or(value)).ok()
}
