//! `Serialize` and `Deserialize` for the documents and their parts. Each goes through [`Json`].

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::fields::{self, Fields};
use crate::{
    ArrayMetadata, CodecSpec, DataType, Error, GridMetadata, GroupMetadata, Json, JsonObject,
    KeyEncoding, NodeKind, OddPart, Oddity, Result, ZarrFormat,
};

/// The fields that carry what v2 stores in the files of these names.
const V2_ATTRIBUTES: &str = ".zattrs";
const V2_CONSOLIDATED: &str = ".zmetadata";

/// A type that serde sees as one JSON value.
trait SerdeForm: Sized {
    fn write(&self) -> Result<Json>;

    fn read(json: Json) -> Result<Self>;

    /// Fails if `copy`, which was read from what `self` wrote, lacks something.
    fn check_copy(&self, _copy: &Self) -> Result<()> {
        Ok(())
    }

    /// Public fields can hold what no document can, so the result is tried by reading it.
    fn write_checked(&self) -> Result<Json> {
        let json = self.write()?;
        self.check_copy(&Self::read(json.clone())?)?;
        Ok(json)
    }
}

macro_rules! through_serde_form {
    ($($type:ty),*) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
                self.write_checked().map_err(ser::Error::custom)?.serialize(out)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
                Self::read(Deserialize::deserialize(input)?).map_err(de::Error::custom)
            }
        }
    )*};
}

through_serde_form!(ArrayMetadata, GroupMetadata);
through_serde_form!(CodecSpec, DataType, GridMetadata, KeyEncoding, ZarrFormat);

impl SerdeForm for ArrayMetadata {
    fn write(&self) -> Result<Json> {
        self.validate()?;
        let mut document = self.to_json();
        if self.zarr_format() == ZarrFormat::V2 {
            attach(&mut document, V2_ATTRIBUTES, unless_empty(&self.attributes))?;
        }
        Ok(document)
    }

    fn read(json: Json) -> Result<Self> {
        match NodeKind::of_json(&json)? {
            NodeKind::V3Array => Self::from_v3(json),
            NodeKind::V2Array => {
                let mut document = Fields::new(json)?;
                let attributes = document.optional(V2_ATTRIBUTES, Json::into_attributes)?;
                Self::from_v2(document.0.into(), attributes.unwrap_or_default())
            }
            _ => Err(Error::invalid("expected an array's document, found a group's")),
        }
    }

    fn check_copy(&self, copy: &Self) -> Result<()> {
        if self.fill_value != copy.fill_value {
            let problem = "the document cannot spell these exact bytes";
            return Err(Error::invalid(problem).within("fill_value"));
        }
        check_oddities(&self.oddities, &copy.oddities)
    }
}

impl SerdeForm for GroupMetadata {
    fn write(&self) -> Result<Json> {
        let mut document = self.to_json();
        if self.zarr_format == ZarrFormat::V2 {
            attach(&mut document, V2_ATTRIBUTES, unless_empty(&self.attributes))?;
            attach(&mut document, V2_CONSOLIDATED, self.consolidated.as_ref())?;
        }
        Ok(document)
    }

    fn read(json: Json) -> Result<Self> {
        match NodeKind::of_json(&json)? {
            NodeKind::V3Group => Self::from_v3(json),
            NodeKind::V2Group => {
                let mut document = Fields::new(json)?;
                let attributes = document.optional(V2_ATTRIBUTES, Json::into_attributes)?;
                let consolidated = document.optional(V2_CONSOLIDATED, fields::object)?;
                let mut group = Self::from_v2(document.0.into(), attributes.unwrap_or_default())?;
                group.consolidated = consolidated;
                Ok(group)
            }
            _ => Err(Error::invalid("expected a group's document, found an array's")),
        }
    }

    fn check_copy(&self, copy: &Self) -> Result<()> {
        check_oddities(&self.oddities, &copy.oddities)
    }
}

fn unless_empty(attributes: &JsonObject) -> Option<&JsonObject> {
    (!attributes.is_empty()).then_some(attributes)
}

/// Adds the contents of another v2 file to a document.
fn attach(document: &mut Json, name: &str, contents: Option<&JsonObject>) -> Result<()> {
    let fields = fields::object_mut(document)?;
    if fields.contains_key(name) {
        return Err(Error::invalid("it would be taken for the file of that name").within(name));
    }
    if let Some(contents) = contents {
        fields.insert(name.to_owned(), contents.clone().into());
    }
    Ok(())
}

/// An oddity that does not come back stands for stored text that never parsed, and that the copy
/// would show as simply absent. One in the encoder is found again when the codecs are built.
fn check_oddities(original: &[Oddity], copy: &[Oddity]) -> Result<()> {
    let is_lost = |oddity: &&Oddity| oddity.part != OddPart::Encoder && !copy.contains(oddity);
    match original.iter().find(is_lost) {
        Some(lost) => Err(Error::invalid(lost.to_string())),
        None => Ok(()),
    }
}

impl SerdeForm for CodecSpec {
    fn write(&self) -> Result<Json> {
        Ok(self.clone().into())
    }

    fn read(json: Json) -> Result<Self> {
        if json.get("id").is_some() { Self::from_v2(json) } else { Self::from_v3(json) }
    }
}

impl SerdeForm for DataType {
    fn write(&self) -> Result<Json> {
        Ok(self.to_v3())
    }

    fn read(json: Json) -> Result<Self> {
        Self::from_v3(json)
    }
}

impl SerdeForm for GridMetadata {
    fn write(&self) -> Result<Json> {
        Ok(self.to_v3())
    }

    fn read(json: Json) -> Result<Self> {
        let (grid, is_repaired) = Self::from_v3(json, &[])?;
        // The right repair depends on the rest of the document.
        if is_repaired {
            return Err(Error::invalid("a regular grid's lengths must be integers of at least 1"));
        }
        Ok(grid)
    }
}

impl SerdeForm for KeyEncoding {
    fn write(&self) -> Result<Json> {
        Ok(self.to_v3())
    }

    fn read(json: Json) -> Result<Self> {
        Self::from_v3(json)
    }
}

impl SerdeForm for ZarrFormat {
    fn write(&self) -> Result<Json> {
        Ok(if *self == Self::V2 { 2 } else { 3 }.into())
    }

    fn read(json: Json) -> Result<Self> {
        Self::from_json(&json)
    }
}
