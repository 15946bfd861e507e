//! Opens whatever is at a location.

use std::sync::Arc;

use bytes::Bytes;
use zarr_meta::JsonObject;

use super::{Group, Snapshot};
use crate::document::{self, Metadata};
use crate::state::State;
use crate::{Array, Error, IntoLocation, Location, Result};

/// An array or a group.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum Node {
    Array(Array),
    Group(Group),
}

impl Node {
    /// Opens what is at a path, a URL or a store. Where a folder has both formats, v3 counts.
    pub fn open(location: impl IntoLocation) -> Result<Self> {
        let location = location.into_location()?;
        Self::find(&location)?.ok_or_else(|| Error::NotFound {
            wanted: "array or group",
            location: location.to_string(),
        })
    }

    pub(crate) fn find(location: &Location) -> Result<Option<Self>> {
        let Some((name, stored)) = document::fetch_main(location)? else { return Ok(None) };
        let attributes = || document::read(location, document::V2_ATTRIBUTES);
        let metadata = document::interpret(
            location,
            name,
            document::parse(location, name, &stored)?,
            attributes,
        )?;
        let snapshot = match &metadata {
            Metadata::Group(group) => Snapshot::load(location, group)?,
            Metadata::Array(_) => None,
        };
        Self::new(location, metadata, Some(stored.bytes), snapshot).map(Some)
    }

    pub(super) fn new(
        location: &Location,
        metadata: Metadata,
        document: Option<Bytes>,
        snapshot: Option<Arc<Snapshot>>,
    ) -> Result<Self> {
        Ok(match metadata {
            Metadata::Array(array) => {
                Self::Array(Array::from_state(State::new(location, array, document)?))
            }
            Metadata::Group(group) => Self::Group(Group {
                location: location.clone(),
                metadata: Arc::new(group),
                snapshot,
            }),
        })
    }

    /// Where the node is.
    pub fn location(&self) -> &Location {
        match self {
            Self::Array(array) => array.location(),
            Self::Group(group) => group.location(),
        }
    }

    /// The user's attributes.
    pub fn attributes(&self) -> &JsonObject {
        match self {
            Self::Array(array) => array.attributes(),
            Self::Group(group) => group.attributes(),
        }
    }

    pub(crate) fn into_array(self) -> Result<Array> {
        match self {
            Self::Array(array) => Ok(array),
            Self::Group(group) => Err(Error::WrongKind {
                location: group.location.to_string(),
                found: "a group",
                wanted: "an array",
            }),
        }
    }

    pub(crate) fn into_group(self) -> Result<Group> {
        match self {
            Self::Group(group) => Ok(group),
            Self::Array(array) => Err(Error::WrongKind {
                location: array.location().to_string(),
                found: "an array",
                wanted: "a group",
            }),
        }
    }
}
