//! Group documents.

use crate::fields::{self, Fields};
use crate::{Json, JsonObject, Result, ZarrFormat};

/// Everything that is stored about a group, in either format.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct GroupMetadata {
    /// The format that the group is stored in.
    pub zarr_format: ZarrFormat,
    /// The user's attributes.
    pub attributes: JsonObject,
    /// Copies of the documents of all descendants, by path. v2 keeps these in `.zmetadata`.
    pub consolidated: Option<JsonObject>,
    /// Fields that may be ignored, kept so that a rewrite does not lose them.
    pub extensions: JsonObject,
}

impl GroupMetadata {
    /// A group with no attributes.
    pub fn new(format: ZarrFormat) -> Self {
        Self { zarr_format: format, ..Self::default() }
    }

    /// Reads a `zarr.json` document.
    pub fn from_v3(document: Json) -> Result<Self> {
        let mut document = Fields::new(document)?;
        document.constant("zarr_format", 3)?;
        document.constant("node_type", "group")?;
        let attributes = document.optional("attributes", fields::object)?.unwrap_or_default();
        let block = document.0.get("consolidated_metadata");
        let unknown_kind = block.is_some_and(|block| {
            fields::can_be_ignored(block) && block.get("kind") != Some(&"inline".into())
        });
        let consolidated =
            if unknown_kind { None } else { document.optional("consolidated_metadata", inline)? };
        let extensions = document.into_extensions()?;
        Ok(Self { zarr_format: ZarrFormat::V3, attributes, consolidated, extensions })
    }

    /// Reads a `.zgroup` document, given the contents of `.zattrs`.
    pub fn from_v2(document: Json, attributes: JsonObject) -> Result<Self> {
        let mut document = Fields::new(document)?;
        document.constant("zarr_format", 2)?;
        Ok(Self {
            zarr_format: ZarrFormat::V2,
            attributes,
            consolidated: None,
            extensions: document.0,
        })
    }

    /// The document: `zarr.json`, or for v2 `.zgroup`, which leaves the attributes to `.zattrs`.
    pub fn to_json(&self) -> Json {
        let mut entries = Vec::new();
        if self.zarr_format == ZarrFormat::V2 {
            entries.push(("zarr_format", 2.into()));
        } else {
            entries.extend([
                ("attributes", self.attributes.clone().into()),
                ("zarr_format", 3.into()),
            ]);
            entries.extend(self.consolidated.clone().map(|documents| {
                let block = [
                    ("kind", "inline".into()),
                    ("must_understand", false.into()),
                    ("metadata", documents.into()),
                ];
                ("consolidated_metadata", Json::object(block))
            }));
            entries.push(("node_type", "group".into()));
        }
        // Our own block replaces one of a kind that we do not know.
        let replaced = |name: &str| name == "consolidated_metadata" && self.consolidated.is_some();
        let extensions = self.extensions.iter().filter(|(name, _)| !replaced(name));
        entries.extend(extensions.map(|(name, value)| (name.as_str(), value.clone())));
        Json::object(entries)
    }
}

fn inline(block: Json) -> Result<JsonObject> {
    let mut block = Fields::new(block)?;
    block.constant("kind", "inline")?;
    block.required("metadata", fields::object)
}
