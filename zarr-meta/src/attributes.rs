//! The user's attributes within a document.

use crate::{Error, Json, JsonObject, NodeKind, Result, ZarrFormat, fields};

impl Json {
    /// Takes this value as a node's attributes: all of a `.zattrs`, or the field `attributes` of a
    /// `zarr.json`. `null` is none, and so is `[]`, which R, MATLAB and PHP write for `{}`.
    ///
    /// ```
    /// use zarr_meta::Json;
    ///
    /// assert!(Json::parse(b"[]")?.into_attributes()?.is_empty());
    /// assert!(Json::parse(b"[1]")?.into_attributes().is_err());
    /// # Ok::<(), zarr_meta::Error>(())
    /// ```
    pub fn into_attributes(self) -> Result<JsonObject> {
        if self.is_no_attributes() { Ok(JsonObject::new()) } else { fields::object(self) }
    }

    /// The attributes within a `zarr.json`, to change in place. The other fields keep their order
    /// and their values, and need not be ones that this crate understands.
    ///
    /// A document with no attributes gets an empty object. If this fails, nothing has changed.
    /// For v2, parse `.zattrs` and use [`into_attributes`](Self::into_attributes).
    ///
    /// ```
    /// use zarr_meta::Json;
    ///
    /// let mut document = Json::parse(br#"{"node_type": "group", "zarr_format": 3}"#)?;
    /// document.attributes_mut()?.insert("units".into(), "K".into());
    /// assert_eq!(
    ///     document.to_string(),
    ///     r#"{"node_type": "group", "zarr_format": 3, "attributes": {"units": "K"}}"#
    /// );
    /// # Ok::<(), zarr_meta::Error>(())
    /// ```
    pub fn attributes_mut(&mut self) -> Result<&mut JsonObject> {
        if NodeKind::of_json(self)?.zarr_format() == ZarrFormat::V2 {
            return Err(Error::invalid("Zarr v2 keeps attributes in another document, .zattrs"));
        }
        let attributes = fields::object_mut(self)?.entry("attributes".into()).or_default();
        if attributes.is_no_attributes() {
            *attributes = JsonObject::new().into();
        }
        fields::object_mut(attributes).map_err(|error| error.within("attributes"))
    }

    fn is_no_attributes(&self) -> bool {
        *self == Self::Null || self.as_array().is_some_and(<[Json]>::is_empty)
    }
}
