//! A node to describe, which need not be one whose values can be read.

use anyhow::Result;
use zarr_array::meta::{OddPart, Oddity};
use zarr_array::tools::{self, Member};
use zarr_array::{Error, Json, JsonObject, Location, Node};

pub enum Subject {
    Open(Box<Node>),
    /// It needs a codec, a type or another extension that we lack.
    Foreign {
        document: JsonObject,
        reason: Error,
    },
}

impl Subject {
    pub fn open(location: &Location) -> Result<Self> {
        match Node::open(location) {
            Ok(node) => Ok(Self::Open(node.into())),
            Err(error) if error.is_unsupported() => {
                Ok(Self::of(tools::members(location)?.into_iter().next().ok_or(error)?)?)
            }
            Err(error) => Err(error.into()),
        }
    }

    pub fn of(member: Member) -> Result<Self, Error> {
        let document = member.node.is_err().then(|| member.document()).flatten();
        match (member.node, document) {
            (Ok(node), _) => Ok(Self::Open(node.into())),
            (Err(reason), Some(Json::Object(document))) if reason.is_unsupported() => {
                Ok(Self::Foreign { document: *document, reason })
            }
            (Err(error), _) => Err(error),
        }
    }

    /// An error if they do not parse.
    pub fn attributes(&self) -> Result<JsonObject> {
        match self {
            Self::Open(node) => {
                let is_odd = |oddity: &&Oddity| oddity.part == OddPart::Attributes;
                let oddity = node.oddities().iter().find(is_odd).cloned();
                Ok(oddity.map_or(Ok(node.attributes().clone()), Err)?)
            }
            Self::Foreign { document, .. } => {
                Ok(document.get("attributes").cloned().unwrap_or(Json::Null).into_attributes()?)
            }
        }
    }
}
