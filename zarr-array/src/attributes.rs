//! Sets and removes attributes by name, on either kind of node.

use zarr_meta::JsonObject;

use crate::{Array, Group, Node, Result};

fn edit(attributes: &mut JsonObject, set: &JsonObject, remove: &[String]) {
    attributes.retain(|name, _| !remove.contains(name));
    attributes.extend(set.clone());
}

impl Array {
    /// Removes the attributes named in `remove` and then adds or replaces those in `set`, in one
    /// [update](Self::update_attributes).
    pub fn edit_attributes(&mut self, set: &JsonObject, remove: &[String]) -> Result<()> {
        self.update_attributes(|attributes| edit(attributes, set, remove))
    }
}

impl Group {
    /// See [`Array::edit_attributes`].
    pub fn edit_attributes(&mut self, set: &JsonObject, remove: &[String]) -> Result<()> {
        self.update_attributes(|attributes| edit(attributes, set, remove))
    }
}

impl Node {
    /// See [`Array::edit_attributes`].
    pub fn edit_attributes(&mut self, set: &JsonObject, remove: &[String]) -> Result<()> {
        match self {
            Self::Array(array) => array.edit_attributes(set, remove),
            Self::Group(group) => group.edit_attributes(set, remove),
        }
    }
}
