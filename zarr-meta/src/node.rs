//! The metadata of a node of either kind.

use crate::{ArrayMetadata, GroupMetadata, Json, JsonObject, NodeKind, Oddity, Result};

/// What the documents of an array or a group say.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
#[allow(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub enum NodeMetadata {
    Array(ArrayMetadata),
    Group(GroupMetadata),
}

impl NodeMetadata {
    /// Makes sense of a main document, which comes with the fields of it that do not parse, as from
    /// [`salvage`](crate::salvage). It fails if that is not valid for a node of this `kind`.
    pub fn new(
        kind: NodeKind,
        (document, mut unparsed): (Json, Vec<Oddity>),
        v2_attributes: std::result::Result<JsonObject, Oddity>,
    ) -> Result<Self> {
        let attributes = v2_attributes.unwrap_or_else(|oddity| {
            unparsed.push(oddity);
            JsonObject::new()
        });
        let mut metadata = match kind {
            NodeKind::V2Array => Self::Array(ArrayMetadata::from_v2(document, attributes)?),
            NodeKind::V2Group => Self::Group(GroupMetadata::from_v2(document, attributes)?),
            NodeKind::V3Array => Self::Array(ArrayMetadata::from_v3(document)?),
            NodeKind::V3Group => Self::Group(GroupMetadata::from_v3(document)?),
        };
        let oddities = match &mut metadata {
            Self::Array(array) => &mut array.oddities,
            Self::Group(group) => &mut group.oddities,
        };
        // These speak of the stand-in, and not of what is stored.
        oddities.retain(|oddity| unparsed.iter().all(|real| real.part != oddity.part));
        oddities.extend(unparsed);
        Ok(metadata)
    }
}
