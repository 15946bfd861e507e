//! Tells the documents of nodes apart.

use crate::fields::named_field;
use crate::{Error, Json, Result, ZarrFormat};

/// The kind of node that a document describes.
///
/// ```
/// use zarr_meta::NodeKind;
///
/// let kind = NodeKind::of_bytes(br#"{"zarr_format": 2}"#)?;
/// assert_eq!(kind, NodeKind::V2Group);
/// assert_eq!(kind.file_name(), ".zgroup");
/// # Ok::<(), zarr_meta::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum NodeKind {
    V2Array,
    V2Group,
    V3Array,
    V3Group,
}

impl NodeKind {
    /// The kind of a stored `zarr.json`, `.zarray` or `.zgroup`. Its text may have a byte-order
    /// mark, and strings in another encoding than UTF-8.
    pub fn of_bytes(text: &[u8]) -> Result<Self> {
        let document = Json::parse(text).or_else(|error| {
            Json::parse(String::from_utf8_lossy(text).as_bytes()).map_err(|_| error)
        })?;
        Self::of_json(&document)
    }

    /// The kind of a parsed document. Only the fields that say so are checked, so this also works
    /// for an array with an unknown data type or codec.
    pub(crate) fn of_json(document: &Json) -> Result<Self> {
        let fields = document.as_object().ok_or_else(|| Error::expected("an object", document))?;
        if fields.contains_key("zarr_consolidated_format") {
            return Err(Error::invalid("this is a .zmetadata, which holds many nodes' documents"));
        }
        if named_field(fields, "zarr_format", ZarrFormat::from_json)? == ZarrFormat::V3 {
            return named_field(fields, "node_type", Self::from_node_type);
        }
        let is_array = ["shape", "chunks", "dtype"].iter().any(|name| fields.contains_key(*name));
        Ok(if is_array { Self::V2Array } else { Self::V2Group })
    }

    fn from_node_type(json: &Json) -> Result<Self> {
        match json.as_str() {
            Some("array") => Ok(Self::V3Array),
            Some("group") => Ok(Self::V3Group),
            _ => Err(Error::expected(r#""array" or "group""#, json)),
        }
    }

    /// Whether the node is an array, and not a group.
    pub fn is_array(self) -> bool {
        matches!(self, Self::V2Array | Self::V3Array)
    }

    /// The format that the node is stored in.
    pub fn zarr_format(self) -> ZarrFormat {
        match self {
            Self::V2Array | Self::V2Group => ZarrFormat::V2,
            Self::V3Array | Self::V3Group => ZarrFormat::V3,
        }
    }

    /// The name of the document in the node's folder.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::V2Array => ".zarray",
            Self::V2Group => ".zgroup",
            Self::V3Array | Self::V3Group => "zarr.json",
        }
    }
}
