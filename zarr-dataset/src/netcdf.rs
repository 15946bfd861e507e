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
    let mut arrays = Vec::new();
    let mut groups = Vec::new();
    let mut variables = Vec::new();
    for (name, node) in group.members()? {
        match node {
            Ok(Node::Group(_)) => groups.push(name),
            Ok(Node::Array(array)) => {
                variables.push(Variable::new(&name, array));
                arrays.push(name);
            }
            Err(_) => arrays.push(name),
        }
    }
    let dataset = Dataset::new(variables, JsonObject::new());
    Ok(group.clone().update_attributes(|attributes| {
        let Some(list) = attributes.get_mut(LIST) else { return };
        keep_only(list.get_mut("arrays"), &arrays);
        keep_only(list.get_mut("groups"), &groups);
        let dimensions = list.get_mut("dimensions").and_then(Json::as_object_mut);
        for (name, entry) in dimensions.into_iter().flatten() {
            if let Some(length) = dataset.length(name) {
                set_length(entry, length);
            }
        }
    })?)
}

fn keep_only(listed: Option<&mut Json>, present: &[String]) {
    if let Some(names) = listed.and_then(Json::as_array_mut) {
        names.retain(|name| present.iter().any(|own| name.as_str() == Some(own)));
    }
}

/// An unlimited dimension is an object with a `size`.
fn set_length(entry: &mut Json, length: u64) {
    match entry.get_mut("size") {
        Some(size) => *size = length.into(),
        None => *entry = length.into(),
    }
}
