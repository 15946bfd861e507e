//! What v2 and v3 array documents have in common.

use crate::spelling::Spelling;
use crate::{
    ByteOrder, CodecSpec, DataType, Error, GridMetadata, Json, JsonObject, KeyEncoding, OddPart,
    Oddity, Result, fill, key, v2, v3,
};

/// A version of the Zarr format.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ZarrFormat {
    V2,
    #[default]
    V3,
}

impl ZarrFormat {
    pub(crate) fn from_json(json: &Json) -> Result<Self> {
        match json.to_int() {
            Some(2) => Ok(Self::V2),
            Some(3) => Ok(Self::V3),
            _ => Err(Error::expected("2 or 3", json)),
        }
    }
}

/// Everything that is stored about an array, in either format.
///
/// ```
/// use zarr_meta::{ArrayMetadata, CodecSpec, DataType, Edges, Encoding, GridMetadata};
///
/// let grid = GridMetadata::new(vec![Edges::Fixed(10)]);
/// let encoding = Encoding::V3 { codecs: vec![CodecSpec::new("bytes").with("endian", "little")] };
/// let mut array = ArrayMetadata::new(vec![365], DataType::Int16, grid, encoding)?;
/// array.set_fill_value(&(-1).into())?;
/// array.attributes.insert("units".into(), "mm".into());
///
/// assert_eq!(array.fill_element(), [0xff, 0xff]);
/// assert_eq!(ArrayMetadata::from_v3(array.to_json())?, array);
/// # Ok::<(), zarr_meta::Error>(())
/// ```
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
    /// The fill value is a NaN that is given by its bits, as `"0x7fc00001"`, so other NaNs are not
    /// equal to it. Without this, any NaN is written as `"NaN"`. Only v3 can store it.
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
    /// The most axes that an array can have. NumPy has the same limit.
    pub const MAX_RANK: usize = 64;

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

    /// Sets the fill value from its spelling in a document, such as `-1` or `"NaN"`. That also
    /// sets [`exact_fill`](Self::exact_fill), and ends an oddity in the fill value.
    pub fn set_fill_value(&mut self, json: &Json) -> Result<()> {
        self.fill_value = match json {
            Json::Null => None,
            _ => Some(self.data_type.element_from_json(json)?),
        };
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

    /// Whether the same key and bytes mean the same chunk to both, if their codecs are in one form.
    pub fn encodes_like(&self, other: &Self) -> bool {
        self.data_type == other.data_type
            && self.encoding == other.encoding
            && self.key_encoding == other.key_encoding
            && self.shape.len() == other.shape.len()
            && self.fills_like(other)
    }

    /// Whether the two have one fill value. They are compared as they are stored, so that NaNs are equal unless they are given as bits.
    pub fn fills_like(&self, other: &Self) -> bool {
        if self.oddity(OddPart::FillValue) != other.oddity(OddPart::FillValue) {
            return false;
        }
        if self.exact_fill || other.exact_fill {
            return self.fill_element() == other.fill_element();
        }
        let fill = |metadata: &Self| metadata.data_type.element_to_json(&metadata.fill_element());
        fill(self) == fill(other)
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

    /// Replaces the encoding with one that means the same, such as the same codecs with their
    /// defaults filled in.
    ///
    /// If the document `is_stored` already, [`to_json`](Self::to_json) goes on spelling the codecs
    /// as they were read, so that a rewrite leaves them alone. Otherwise it writes `encoding`.
    /// To change what the codecs mean, assign to [`encoding`](Self::encoding).
    pub fn respell(&mut self, encoding: Encoding, is_stored: bool) {
        if !is_stored {
            self.encoding = encoding;
            let names: &[_] = match self.zarr_format() {
                ZarrFormat::V2 => &["filters", "compressor"],
                ZarrFormat::V3 => &["codecs"],
            };
            names.iter().for_each(|name| self.spelling.forget(name));
        } else if encoding != self.encoding {
            let before = self.fields();
            self.encoding = encoding;
            self.spelling.means_too(&before, self.fields());
        }
    }

    /// Checks that the fields agree with each other and that the format can store them.
    pub fn validate(&self) -> Result<()> {
        let refuse = |field, problem: &str| Err(Error::invalid(problem).within(field));
        let is_v2 = self.zarr_format() == ZarrFormat::V2;
        let rank = self.shape.len();
        if rank > Self::MAX_RANK {
            let problem = format!("{rank} axes are more than the limit of {}", Self::MAX_RANK);
            return refuse("shape", &problem);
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
