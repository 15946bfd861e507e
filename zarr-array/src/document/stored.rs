//! The documents of one node, as bytes, and what they mean.

use bytes::Bytes;
use zarr_meta::{
    ArrayMetadata, GroupMetadata, Json, JsonObject, NodeKind, OddPart, Oddity, ZarrFormat,
};

use super::{Guess, Lookup, Metadata, UNFINISHED_COPY, V2_ARRAY, V2_ATTRIBUTES, V2_GROUP, V3};
use crate::driver::Io;
use crate::{Error, Location, Result};

/// The stored text of a node.
#[derive(Debug, Clone)]
pub struct Documents {
    /// The name of the main document.
    pub name: &'static str,
    /// The text of that.
    pub main: Bytes,
    /// `.zattrs`, or why it was not fetched.
    pub v2_attributes: Option<Result<Bytes, Oddity>>,
}

impl Documents {
    /// Those with the main document `name`. The `attributes` count only in v2. It fails if one
    /// could not be read back.
    pub fn new(
        location: &Location,
        name: &'static str,
        main: &Json,
        attributes: &JsonObject,
    ) -> Result<Self> {
        let mut documents = Self::of_main(name, super::encode(location, name, main)?.into());
        if name != V3 {
            let text = super::encode(location, V2_ATTRIBUTES, &attributes.clone().into())?;
            documents.v2_attributes = Some(Ok(text.into()));
        }
        Ok(documents)
    }

    pub(crate) fn of_array(location: &Location, array: &ArrayMetadata) -> Result<Self> {
        let name = super::array_document(array.zarr_format());
        Self::new(location, name, &array.to_json(), &array.attributes)
    }

    /// The same for a group.
    pub fn of_group(location: &Location, group: &GroupMetadata) -> Result<Self> {
        let name = super::group_document(group.zarr_format);
        Self::new(location, name, &group.to_json(), &group.attributes)
    }

    pub(crate) fn of_main(name: &'static str, main: Bytes) -> Self {
        Self { name, main, v2_attributes: None }
    }

    /// Leaves `.zattrs` out.
    pub(crate) async fn fetch_main(io: Io<'_>, location: &Location) -> Result<Option<Self>> {
        let find = async |lookup: &mut Lookup| {
            lookup.ask(&super::MAIN);
            Self::main_in(lookup, &[]).await
        };
        Lookup::run(io, location, Guess::V3, find).await
    }

    /// Asks for the documents in `then` too, once it is no v3 node.
    async fn main_in(lookup: &mut Lookup<'_>, then: &[&'static str]) -> Result<Option<Self>> {
        for name in super::MAIN {
            if let Some(fetched) = lookup.get(name).await? {
                return Ok(Some(Self::of_main(name, fetched.bytes)));
            }
            lookup.ask(then);
        }
        Ok(None)
    }

    pub(crate) async fn look_up(lookup: &mut Lookup<'_>) -> Result<Option<Self>> {
        let main = match Self::main_in(lookup, &[V2_ARRAY, V2_ATTRIBUTES]).await? {
            Some(main) if main.name != V3 => main,
            other => return Ok(other),
        };
        let v2_attributes = match lookup.get(V2_ATTRIBUTES).await {
            Err(error @ Error::Store(zarr_store::Error::TooLarge { .. })) => {
                Some(Err(Oddity::new(OddPart::Attributes, error)))
            }
            fetched => fetched?.map(|fetched| Ok(fetched.bytes)),
        };
        Ok(Some(Self { v2_attributes, ..main }))
    }

    /// The format that they are in.
    pub fn zarr_format(&self) -> ZarrFormat {
        if self.name == V3 { ZarrFormat::V3 } else { ZarrFormat::V2 }
    }

    /// The main document, and the fields of it that do not parse.
    pub fn parse(&self, location: &Location) -> Result<(Json, Vec<Oddity>)> {
        let whole = self.parse_whole(location).map(|document| (document, Vec::new()));
        whole.or_else(|error| zarr_meta::salvage(&self.main).ok_or(error))
    }

    /// The main document, if all of it parses.
    pub fn parse_whole(&self, location: &Location) -> Result<Json> {
        Json::parse(&self.main).map_err(super::invalid(location, self.name))
    }

    pub(crate) fn is_group(&self, location: &Location) -> Result<bool> {
        Ok(self.name == V2_GROUP || (self.name == V3 && says_group(&self.parse(location)?.0)))
    }

    /// The contents of `.zattrs`.
    pub fn parse_v2_attributes(&self) -> Result<JsonObject, Oddity> {
        match &self.v2_attributes {
            Some(text) => super::v2_attributes(&text.clone()?),
            None => Ok(JsonObject::new()),
        }
    }

    pub(crate) fn interpret(&self, location: &Location) -> Result<Metadata> {
        interpret(location, self.name, self.parse(location)?, self.parse_v2_attributes())
    }
}

fn says_group(document: &Json) -> bool {
    document.get("node_type").and_then(Json::as_str) == Some("group")
}

/// Makes sense of the main document `name`, given with the fields of it that do not parse.
pub(crate) fn interpret(
    location: &Location,
    name: &str,
    parsed: (Json, Vec<Oddity>),
    v2_attributes: Result<JsonObject, Oddity>,
) -> Result<Metadata> {
    let kind = match name {
        _ if parsed.0.get(UNFINISHED_COPY).is_some() => {
            return Err(Error::UnfinishedCopy { location: location.to_string() });
        }
        V2_ARRAY => NodeKind::V2Array,
        V2_GROUP => NodeKind::V2Group,
        _ if says_group(&parsed.0) => NodeKind::V3Group,
        _ => NodeKind::V3Array,
    };
    Metadata::new(kind, parsed, v2_attributes).map_err(super::invalid(location, name))
}
