//! A codec's entry in a document.

use crate::fields::{self, Fields};
use crate::{Json, JsonObject, Result};

/// The name and settings of a codec. Settings that are left out take zarr-python's defaults.
///
/// ```
/// use zarr_meta::CodecSpec;
///
/// let blosc = CodecSpec::new("blosc").with("cname", "lz4").with("clevel", 3);
/// assert_eq!(blosc.get("clevel"), Some(&3.into()));
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct CodecSpec {
    /// The v3 name, or the v2 `id`.
    pub name: String,
    /// The settings. `None` leaves `configuration` out of a v3 document.
    pub configuration: Option<JsonObject>,
    /// `false` lets a reader that lacks the codec skip it.
    pub must_understand: bool,
}

impl CodecSpec {
    /// A codec with no settings.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), configuration: None, must_understand: true }
    }

    /// Adds or replaces a setting.
    pub fn with(mut self, key: &str, value: impl Into<Json>) -> Self {
        self.configuration.get_or_insert_default().insert(key.to_owned(), value.into());
        self
    }

    /// The value of a setting.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.configuration.as_ref()?.get(key)
    }

    /// A shard of inner chunks of `chunk_shape`, each encoded with `codecs`.
    pub fn sharding(chunk_shape: &[u64], codecs: impl IntoIterator<Item = CodecSpec>) -> Self {
        Self::new("sharding_indexed")
            .with("chunk_shape", chunk_shape.to_vec())
            .with("codecs", Json::from_iter(codecs))
    }

    /// Reads an item of a v3 codec list.
    pub fn from_v3(json: Json) -> Result<Self> {
        let must_understand = !fields::can_be_ignored(&json);
        let configured = json.get("configuration").is_some_and(|value| *value != Json::Null);
        let (name, settings) = fields::named(json)?;
        Ok(Self { name, configuration: configured.then_some(settings.0), must_understand })
    }

    /// Reads a v2 filter or compressor.
    pub fn from_v2(json: Json) -> Result<Self> {
        let mut settings = Fields::new(json)?;
        let name = settings.required("id", fields::string)?;
        Ok(Self { configuration: Some(settings.0), ..Self::new(name) })
    }

    pub(crate) fn to_v2(&self) -> Json {
        let mut object = JsonObject::from([("id".to_owned(), self.name.as_str().into())]);
        object.extend(self.configuration.clone().unwrap_or_default());
        object.into()
    }
}

/// The v3 form.
impl From<CodecSpec> for Json {
    fn from(spec: CodecSpec) -> Self {
        let entries = [
            Some(("name", spec.name.into())),
            spec.configuration.map(|settings| ("configuration", settings.into())),
            (!spec.must_understand).then(|| ("must_understand", false.into())),
        ];
        Json::object(entries.into_iter().flatten())
    }
}
