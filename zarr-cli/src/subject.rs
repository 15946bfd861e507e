//! A node to describe, which need not be one whose values can be read.

use anyhow::Result;
use zarr_array::meta::OddPart;
use zarr_array::{Array, Error, Json, JsonObject, Location, Node};
use zarr_tools::Member;

pub enum Subject {
    Open(Box<Node>),
    /// A node that needs a codec, a type or another extension that we lack.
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
                let root = zarr_tools::members(location)?.into_iter().next().ok_or(error)?;
                Ok(Self::of(root)?)
            }
            Err(error) => Err(error.into()),
        }
    }

    pub fn of(member: Member) -> Result<Self, Error> {
        let document = if member.node.is_err() { member.document() } else { None };
        match (member.node, document) {
            (Ok(node), _) => Ok(Self::Open(node.into())),
            (Err(reason), Some(Json::Object(document))) if reason.is_unsupported() => {
                Ok(Self::Foreign { document: *document, reason })
            }
            (Err(error), _) => Err(error),
        }
    }

    pub fn array(&self) -> Option<&Array> {
        let Self::Open(node) = self else { return None };
        if let Node::Array(array) = &**node { Some(array) } else { None }
    }

    /// An error if they do not parse.
    pub fn attributes(&self) -> Result<JsonObject> {
        match self {
            Self::Open(node) => {
                let oddities = node.oddities();
                if let Some(odd) = oddities.iter().find(|odd| odd.part == OddPart::Attributes) {
                    return Err(odd.clone().into());
                }
                Ok(node.attributes().clone())
            }
            Self::Foreign { document, .. } => {
                Ok(document.get("attributes").cloned().unwrap_or(Json::Null).into_attributes()?)
            }
        }
    }
}
