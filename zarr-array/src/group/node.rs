//! Opens whatever is at a location.

use std::sync::Arc;

use bytes::Bytes;
use zarr_meta::{JsonObject, Oddity};

use super::{Group, Snapshot};
use crate::document::{self, Documents, Guess, Lookup, Metadata, V3};
use crate::driver::{self, Io};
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
    /// Opens what is at a path, a URL or a store. Where a folder has both formats, v3 counts. It
    /// fails if there is no node, and otherwise as [`Array::open`] or [`Group::open`] does.
    pub fn open(location: impl IntoLocation) -> Result<Self> {
        Self::open_as(&location.into_location()?, Guess::Anything, "array or group")
    }

    /// `wanted` is for the message if there is nothing.
    pub(crate) fn open_as(location: &Location, guess: Guess, wanted: &'static str) -> Result<Self> {
        let found = driver::run(location, async |io| Self::find(io, location, guess).await)?;
        found.ok_or_else(|| Error::NotFound { wanted, location: location.to_string() })
    }

    pub(crate) async fn find(
        io: Io<'_>,
        location: &Location,
        guess: Guess,
    ) -> Result<Option<Self>> {
        Lookup::run(io, location, guess, Self::look_up).await
    }

    async fn look_up(lookup: &mut Lookup<'_>) -> Result<Option<Self>> {
        let location = lookup.location;
        let fingerprint = document::fingerprint(location, V3);
        let Some(documents) = Documents::look_up(lookup).await? else { return Ok(None) };
        let mut metadata = documents.interpret(location)?;
        let snapshot = match &mut metadata {
            Metadata::Group(group) if location.trusts_consolidated() => {
                Snapshot::load(lookup, group).await?
            }
            _ => None,
        };
        let node = Self::new(lookup.io, location, metadata, Some(documents.main), snapshot).await?;
        if let (Self::Array(array), V3) = (&node, documents.name) {
            array.state.freshness.note_document(fingerprint);
        }
        Ok(Some(node))
    }

    pub(crate) async fn new(
        io: Io<'_>,
        location: &Location,
        metadata: Metadata,
        document: Option<Bytes>,
        snapshot: Option<Arc<Snapshot>>,
    ) -> Result<Self> {
        Ok(match metadata {
            Metadata::Array(mut array) => {
                crate::netcdf::settle(io, location, &mut array).await?;
                Self::Array(Array::from_state(State::new(location, array, document)?))
            }
            Metadata::Group(group) => {
                Self::Group(Group { snapshot, ..Group::empty(location, group) })
            }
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

    /// See [`Array::warning`].
    pub fn warning(&self) -> Option<&str> {
        match self {
            Self::Array(array) => array.warning(),
            Self::Group(group) => group.warning(),
        }
    }

    /// The parts of the metadata that cannot be used.
    pub fn oddities(&self) -> &[Oddity] {
        match self {
            Self::Array(array) => &array.metadata().oddities,
            Self::Group(group) => &group.metadata().oddities,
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
