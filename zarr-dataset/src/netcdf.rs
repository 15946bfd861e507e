//! netCDF-C lists a group's members and the lengths of its dimensions in an attribute, and refuses a
//! store in which that list is wrong.

use zarr_array::{Group, Json, JsonObject, Node};

use crate::{Dataset, Result, Variable};

const LIST: &str = "_nczarr_group";

pub(crate) fn has_list(attributes: &JsonObject) -> bool {
    attributes.contains_key(LIST)
}

/// Brings the list of `group` up to date, if it has one.
pub(crate) fn renew_list(group: &Group) -> Result<()> {
    if !has_list(group.attributes()) {
        return Ok(());
    }
    let mut names = Vec::new();
    let mut variables = Vec::new();
    for (name, node) in group.members()? {
        if let Ok(Node::Array(array)) = node {
            variables.push(Variable::new(&name, array));
        }
        names.push(name);
    }
    let dataset = Dataset::new(variables, JsonObject::new());
    let is_member = |name: &str| names.iter().any(|own| own == name);
    let length = |name: &str| dataset.length(name);
    Ok(group.clone().update_attributes(|attributes| renew(attributes, is_member, length))?)
}

/// Brings netCDF-C's list in a group's `attributes` up to date.
pub(crate) fn renew(
    attributes: &mut JsonObject,
    is_member: impl Fn(&str) -> bool,
    length: impl Fn(&str) -> Option<u64>,
) {
    let Some(list) = attributes.get_mut(LIST) else { return };
    for kind in ["arrays", "groups"] {
        if let Some(names) = list.get_mut(kind).and_then(Json::as_array_mut) {
            names.retain(|name| name.as_str().is_some_and(&is_member));
        }
    }
    let dimensions = list.get_mut("dimensions").and_then(Json::as_object_mut);
    for (name, entry) in dimensions.into_iter().flatten() {
        let Some(length) = length(name) else { continue };
        // An unlimited dimension is an object with a `size`.
        match entry.get_mut("size") {
            Some(size) => *size = length.into(),
            None => *entry = length.into(),
        }
    }
}
