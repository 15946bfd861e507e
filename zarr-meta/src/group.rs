//! Group documents.

use crate::fields::{self, Fields};
use crate::oddity::or_odd;
use crate::spelling::Spelling;
use crate::{Json, JsonObject, OddPart, Oddity, Result, ZarrFormat};

const CONSOLIDATED: &str = "consolidated_metadata";

/// Everything that is stored about a group, in either format.
///
/// ```
/// use zarr_meta::{GroupMetadata, ZarrFormat};
///
/// let mut group = GroupMetadata::new(ZarrFormat::V3);
/// group.attributes.insert("year".into(), 2020.into());
/// assert_eq!(
///     group.to_json().to_string(),
///     r#"{"attributes": {"year": 2020}, "zarr_format": 3, "node_type": "group"}"#
/// );
/// ```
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
    /// The parts of the stored documents that cannot be used.
    pub oddities: Vec<Oddity>,
    spelling: Spelling,
}

impl GroupMetadata {
    /// A group with no attributes.
    pub fn new(format: ZarrFormat) -> Self {
        Self { zarr_format: format, ..Self::default() }
    }

    /// Reads a `zarr.json` document. Attributes or consolidated metadata that cannot be used become
    /// [`oddities`](Self::oddities).
    pub fn from_v3(document: Json) -> Result<Self> {
        let block = document.get(CONSOLIDATED).unwrap_or(&Json::Null);
        let is_unknown_kind =
            fields::can_be_ignored(block) && block.get("kind") != Some(&"inline".into());
        let is_usable = block.get("kind") == Some(&"inline".into())
            && block.get("metadata").and_then(Json::as_object).is_some();
        let large: &[&str] =
            if is_usable { &["attributes", CONSOLIDATED] } else { &["attributes"] };
        let mut group = Self { spelling: Spelling::of(&document, large), ..Self::default() };

        let mut document = Fields::new(document)?;
        document.constant("zarr_format", 3)?;
        document.constant("node_type", "group")?;
        let attributes = document.optional("attributes", Json::into_attributes);
        let attributes = or_odd(attributes, OddPart::Attributes, &mut group.oddities);
        let consolidated =
            if is_unknown_kind { Ok(None) } else { document.optional(CONSOLIDATED, inline) };
        let consolidated = or_odd(consolidated, OddPart::Consolidated, &mut group.oddities);
        group.extensions = document.into_extensions()?;
        group.spelling.means(group.fields());
        Ok(Self { attributes: attributes.unwrap_or_default(), consolidated, ..group })
    }

    /// Reads a `.zgroup` document, given the contents of `.zattrs`.
    pub fn from_v2(document: Json, attributes: JsonObject) -> Result<Self> {
        let mut document = Fields::new(document)?;
        document.constant("zarr_format", 2)?;
        Ok(Self { attributes, extensions: document.0, ..Self::new(ZarrFormat::V2) })
    }

    /// The oddity in `part`, if there is one.
    pub fn oddity(&self, part: OddPart) -> Option<&Oddity> {
        self.oddities.iter().find(|oddity| oddity.part == part)
    }

    /// The document: `zarr.json`, or for v2 `.zgroup`, which leaves the attributes to `.zattrs`.
    /// Fields that were read from a document and have not changed are spelled as they were there.
    pub fn to_json(&self) -> Json {
        self.spelling.apply(self.fields())
    }

    fn fields(&self) -> JsonObject {
        let mut entries = Vec::new();
        if self.zarr_format == ZarrFormat::V2 {
            entries.push(("zarr_format", 2.into()));
        } else {
            entries.extend([
                ("attributes", self.attributes.clone().into()),
                ("zarr_format", 3.into()),
            ]);
            if let Some(documents) = &self.consolidated {
                entries.push((CONSOLIDATED, inline_block(documents)));
            }
            entries.push(("node_type", "group".into()));
        }
        // Our own block replaces one of a kind that we do not know.
        let replaced = |name: &str| name == CONSOLIDATED && self.consolidated.is_some();
        let extensions = self.extensions.iter().filter(|(name, _)| !replaced(name));
        entries.extend(extensions.map(|(name, value)| (name.as_str(), value.clone())));
        fields::named_values(entries)
    }
}

fn inline_block(documents: &JsonObject) -> Json {
    Json::object([
        ("kind", "inline".into()),
        ("must_understand", false.into()),
        ("metadata", documents.clone().into()),
    ])
}

fn inline(block: Json) -> Result<JsonObject> {
    let mut block = Fields::new(block)?;
    block.constant("kind", "inline")?;
    block.required("metadata", fields::object)
}
