//! Attributes by name and through serde, on either kind of node.

use serde::Serialize;
use serde::de::DeserializeOwned;
use zarr_meta::{Json, JsonObject};

use crate::{Array, Error, Group, Location, Node, Result};

macro_rules! attribute_methods {
    ($($node:ty),*) => {$(
        impl $node {
            /// The attributes as a type of the caller's. Fails if they do not have its form.
            pub fn attributes_as<T: DeserializeOwned>(&self) -> Result<T> {
                Json::from(self.attributes().clone()).deserialize().map_err(invalid(self.location()))
            }

            /// Adds or replaces an attribute for each field of a struct or entry of a map. Fails for
            /// any other value, and as [`update_attributes`](Self::update_attributes) does.
            pub fn insert_attributes(&mut self, fields: &(impl Serialize + ?Sized)) -> Result<()> {
                self.edit_attributes(&from_serde(self.location(), fields)?, &[])
            }

            /// Removes the attributes named in `remove` and then adds or replaces those in `set`.
            /// It is one call of [`update_attributes`](Self::update_attributes), and fails as that does.
            pub fn edit_attributes(&mut self, set: &JsonObject, remove: &[String]) -> Result<()> {
                self.update_attributes(|attributes| {
                    attributes.retain(|name, _| !remove.contains(name));
                    attributes.extend(set.clone());
                })
            }
        }
    )*};
}

attribute_methods!(Array, Group, Node);

impl Node {
    /// See [`Array::update_attributes`], which also says when it fails.
    pub fn update_attributes(&mut self, change: impl FnMut(&mut JsonObject)) -> Result<()> {
        match self {
            Self::Array(array) => array.update_attributes(change),
            Self::Group(group) => group.update_attributes(change),
        }
    }
}

pub(crate) fn from_serde(at: &Location, fields: &(impl Serialize + ?Sized)) -> Result<JsonObject> {
    Json::from_serde(fields).and_then(Json::into_attributes).map_err(invalid(at))
}

fn invalid(location: &Location) -> impl Fn(zarr_meta::Error) -> Error {
    move |cause| Error::Invalid(format!("the attributes of {:?}: {cause}", location.to_string()))
}
