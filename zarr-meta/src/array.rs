//! What v2 and v3 array documents have in common.

use crate::spelling::Spelling;
use crate::{
    ByteOrder, CodecSpec, DataType, Error, GridMetadata, Json, JsonObject, KeyEncoding, OddPart,
    Oddity, Result, fill, key, v2, v3,
};

/// The most axes that an array can have. NumPy has the same limit.
const MAX_RANK: usize = 64;

/// A version of the Zarr format.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ZarrFormat {
    V2,
    #[default]
    V3,
}

/// Everything that is stored about an array, in either format.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ArrayMetadata {
    /// The length of each axis.
    pub shape: Vec<u64>,
    /// The type of the elements.
    pub data_type: DataType,
    /// The edges of the stored objects: shards if the array is sharded, otherwise chunks.
    pub grid: GridMetadata,
    /// How chunk coordinates become keys.
    pub key_encoding: KeyEncoding,
    /// The little-endian bytes of one element. `None` is `null`, or else there is an oddity.
    pub fill_value: Option<Vec<u8>>,
    /// The fill value is a NaN that was given by its bits, so other NaNs are not equal to it.
    #[doc(hidden)]
    pub exact_fill: bool,
    /// How a chunk's elements become bytes.
    pub encoding: Encoding,
    /// The user's attributes.
    pub attributes: JsonObject,
    /// A name for each axis, where it has one. Only v3 stores these.
    pub dimension_names: Option<Vec<Option<String>>>,
    /// Fields that may be ignored, kept so that a rewrite does not lose them.
    pub extensions: JsonObject,
    /// The parts of the stored document that cannot be used.
    pub oddities: Vec<Oddity>,
    pub(crate) spelling: Spelling,
}

/// The part of an array's metadata in which the formats differ.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs)]
pub enum Encoding {
    V3 {
        codecs: Vec<CodecSpec>,
    },
    V2 {
        byte_order: ByteOrder,
        fortran_order: bool,
        filters: Vec<CodecSpec>,
        compressor: Option<CodecSpec>,
    },
}

impl ArrayMetadata {
    /// Metadata with the format's default keys and fill value, and no attributes.
    pub fn new(
        shape: Vec<u64>,
        data_type: DataType,
        grid: GridMetadata,
        encoding: Encoding,
    ) -> Result<Self> {
        data_type.validate()?;
        if data_type.has_unnamed_field() {
            return Err(Error::invalid("each field of a struct needs a name"));
        }
        let key_encoding = match encoding {
            Encoding::V2 { .. } => KeyEncoding::V2('.'),
            Encoding::V3 { .. } => KeyEncoding::Default('/'),
        };
        let metadata = Self {
            fill_value: Some(data_type.default_element()),
            attributes: JsonObject::new(),
            dimension_names: None,
            extensions: JsonObject::new(),
            exact_fill: false,
            oddities: Vec::new(),
            spelling: Spelling::default(),
            shape,
            data_type,
            grid,
            key_encoding,
            encoding,
        };
        metadata.validate()?;
        Ok(metadata)
    }

    /// The format that this metadata belongs to.
    pub fn zarr_format(&self) -> ZarrFormat {
        match self.encoding {
            Encoding::V2 { .. } => ZarrFormat::V2,
            Encoding::V3 { .. } => ZarrFormat::V3,
        }
    }

    /// The element that unwritten cells read as.
    pub fn fill_element(&self) -> Vec<u8> {
        self.fill_value.clone().unwrap_or_else(|| self.data_type.default_element())
    }

    /// Sets the fill value from its spelling in a document.
    #[doc(hidden)]
    pub fn set_fill_value(&mut self, json: &Json) -> Result<()> {
        let is_null = *json == Json::Null;
        let element = (!is_null).then(|| self.data_type.element_from_json(json)).transpose()?;
        self.fill_value = element;
        self.exact_fill = self.zarr_format() == ZarrFormat::V3 && self.is_nan_in_bits(json);
        self.oddities.retain(|oddity| oddity.part != OddPart::FillValue);
        self.spelling.forget("fill_value");
        Ok(())
    }

    /// Whether the fill value, which is spelled as `json`, is a NaN that is given by its bits.
    fn is_nan_in_bits(&self, json: &Json) -> bool {
        fill::is_given_as_bits(json)
            && self.fill_value.as_ref().is_some_and(|element| self.data_type.has_nan(element))
    }

    /// The oddity in `part`, if there is one.
    pub fn oddity(&self, part: OddPart) -> Option<&Oddity> {
        self.oddities.iter().find(|oddity| oddity.part == part)
    }

    /// The document: `zarr.json`, or for v2 `.zarray`, which leaves the attributes to `.zattrs`.
    ///
    /// Fields that were read from a document and have not changed are spelled as they were there.
    /// All else is as zarr-python writes it.
    pub fn to_json(&self) -> Json {
        let document = self.fields();
        // A record that is spelled as bytes is in the codecs' byte order.
        if matches!(self.data_type, DataType::Struct(_))
            && self.spelling.meaning("codecs") != document.get("codecs")
        {
            let mut spelling = self.spelling.clone();
            spelling.forget("fill_value");
            return spelling.apply(document);
        }
        self.spelling.apply(document)
    }

    /// The fields of the document as zarr-python writes them.
    pub(crate) fn fields(&self) -> JsonObject {
        match &self.encoding {
            Encoding::V3 { codecs } => v3::document(self, codecs),
            Encoding::V2 { byte_order, fortran_order, filters, compressor } => {
                v2::document(self, byte_order, *fortran_order, filters, compressor.as_ref())
            }
        }
    }

    /// Finishes metadata that has just been read. It takes the attributes last, to spare a copy.
    pub(crate) fn into_stored(mut self, attributes: JsonObject) -> Result<Self> {
        self.exact_fill =
            self.spelling.stored("fill_value").is_some_and(|json| self.is_nan_in_bits(json));
        self.spelling.means(self.fields());
        self.attributes = attributes;
        self.validate()?;
        Ok(self)
    }

    /// Replaces the codecs with ones that mean the same. A document that `is_stored` keeps its
    /// spelling of them, and a new one gets theirs.
    #[doc(hidden)]
    pub fn respell(&mut self, encoding: Encoding, is_stored: bool) {
        let before = (is_stored && encoding != self.encoding).then(|| self.fields());
        self.encoding = encoding;
        if let Some(before) = before {
            self.spelling.means_too(&before, self.fields());
        } else if !is_stored {
            let names: &[_] = if self.zarr_format() == ZarrFormat::V2 {
                &["filters", "compressor"]
            } else {
                &["codecs"]
            };
            names.iter().for_each(|name| self.spelling.forget(name));
        }
    }

    /// Checks that the fields agree with each other and that the format can store them.
    pub fn validate(&self) -> Result<()> {
        let refuse = |field, problem: &str| Err(Error::invalid(problem).within(field));
        let is_v2 = self.zarr_format() == ZarrFormat::V2;
        let rank = self.shape.len();
        if rank > MAX_RANK {
            return refuse("shape", &format!("{rank} axes are more than the limit of {MAX_RANK}"));
        }
        self.data_type.validate()?;
        let grid_field = if is_v2 { "chunks" } else { "chunk_grid" };
        self.grid.validate(&self.shape).map_err(|error| error.within(grid_field))?;
        key::separator(self.key_encoding.separator().to_string().into())?;
        let was_read_without_fill = self.spelling.meaning("fill_value") == Some(&Json::Null);
        match (&self.fill_value, self.data_type.size()) {
            (None, _) if !is_v2 && !was_read_without_fill => {
                return refuse("fill_value", "only Zarr v2 allows null");
            }
            (Some(fill), Some(size)) if fill.len() != size => {
                return refuse("fill_value", "it is not the size of one element");
            }
            _ => {}
        }
        match &self.dimension_names {
            Some(_) if is_v2 => refuse("dimension_names", "Zarr v2 cannot store them"),
            Some(names) if names.len() != rank => refuse(
                "dimension_names",
                &format!("there are {} names for {rank} axes", names.len()),
            ),
            _ if is_v2 && self.grid.is_rectilinear() => {
                refuse("chunks", "Zarr v2 has only regular chunks")
            }
            _ if is_v2 && !matches!(self.key_encoding, KeyEncoding::V2(_)) => {
                refuse("dimension_separator", "Zarr v2 has only the v2 key encoding")
            }
            _ => Ok(()),
        }
    }
}
