//! Where each version keeps OME's attributes. 0.5 and 0.6, in Zarr v3, have them under `ome`. The versions
//! before, in Zarr v2, have them among the user's.

use zarr_array::{Group, Json, JsonObject, ZarrFormat};

pub(crate) const MULTISCALES: &str = "multiscales";
pub(crate) const IMAGE_LABEL: &str = "image-label";
pub(crate) const LABELS: &str = "labels";
pub(crate) const OMERO: &str = "omero";
const NAMESPACE: &str = "ome";
const VERSION: &str = "version";

/// A group's attributes, sorted into OME's and the rest.
#[derive(Debug, Clone, Default)]
pub(crate) struct Ome {
    pub fields: JsonObject,
    pub others: JsonObject,
    pub version: Option<String>,
    /// The Zarr format whose layout the attributes have, whatever the group's is.
    pub style: ZarrFormat,
}

/// The variant of OME-Zarr that a group follows.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum Dialect {
    /// Up to 0.5.
    #[default]
    Plain,
    /// 0.4 or 0.5, with transformations that those lack.
    SpatialData,
    /// 0.6, with the version as it is spelled. It names its coordinate systems.
    WithSystems(String),
}

impl Dialect {
    pub fn version(&self, format: ZarrFormat) -> String {
        match self {
            Self::Plain => version_for(format).into(),
            Self::SpatialData => format!("{}-dev-spatialdata", version_for(format)),
            Self::WithSystems(version) => version.clone(),
        }
    }

    pub fn exists_in(&self, format: ZarrFormat) -> bool {
        format == ZarrFormat::V3 || !matches!(self, Self::WithSystems(_))
    }
}

pub(crate) fn version_for(format: ZarrFormat) -> &'static str {
    if format == ZarrFormat::V2 { "0.4" } else { "0.5" }
}

impl Ome {
    /// `None` if the group has nothing of OME's.
    pub fn of(group: &Group) -> Option<Self> {
        let ome = Self::sort(group.attributes(), || Some(group.location().above()?.1));
        (ome.style == ZarrFormat::V3 || !ome.fields.is_empty()).then_some(ome)
    }

    /// Sorts the attributes of an image's group `labels`.
    pub fn of_labels(attributes: &JsonObject) -> Self {
        Self::sort(attributes, || Some(LABELS.into()))
    }

    /// `folder` gives the group's name.
    fn sort(attributes: &JsonObject, folder: impl Fn() -> Option<String>) -> Self {
        let mut others = attributes.clone();
        if let Some(Json::Object(mut fields)) = others.get(NAMESPACE).cloned() {
            let version = fields.shift_remove(VERSION);
            let version = version.as_ref().and_then(Json::as_str).map(str::to_owned);
            let is_image = fields.get(MULTISCALES).is_some_and(is_multiscales);
            // ome-zarr-py gives the group `labels` no version.
            if version.is_some()
                || fields.iter().any(|(key, value)| is_omes(key, value, is_image, &folder))
            {
                others.shift_remove(NAMESPACE);
                return Self { fields: *fields, others, version, style: ZarrFormat::V3 };
            }
        }
        let is_image = others.get(MULTISCALES).is_some_and(is_multiscales);
        let (fields, others): (JsonObject, JsonObject) =
            others.into_iter().partition(|(key, value)| is_omes(key, value, is_image, &folder));
        let image = fields.get(MULTISCALES).and_then(|all| all.as_array()?.first());
        let holder = image.or(fields.get("plate")).or(fields.get("well"));
        let version = holder.and_then(|holder| holder.get(VERSION)?.as_str()).map(str::to_owned);
        Self { fields, others, version, style: ZarrFormat::V2 }
    }

    /// The 5 of `0.5`, and also of `0.5-dev` or `0.5rc1`.
    pub fn minor(&self) -> Option<u32> {
        let rest = self.version.as_deref()?.strip_prefix("0.")?;
        rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
    }

    /// Whether this crate knows the version. The oldest images do not state one.
    pub fn is_known(&self) -> bool {
        self.version.is_none() || matches!(self.minor(), Some(1..=6))
    }

    pub fn dialect(&self) -> Dialect {
        match &self.version {
            Some(version) if version.ends_with("-spatialdata") => Dialect::SpatialData,
            Some(version) if self.minor() == Some(6) => Dialect::WithSystems(version.clone()),
            _ => Dialect::Plain,
        }
    }

    pub fn multiscales(&self) -> &[Json] {
        self.fields.get(MULTISCALES).and_then(Json::as_array).unwrap_or_default()
    }

    /// The paths in the list `list` of the field `field`, such as a plate's wells.
    pub fn paths(&self, field: &str, list: &str) -> Vec<&str> {
        let entries = self.fields.get(field).and_then(|field| field.get(list)?.as_array());
        entries.into_iter().flatten().filter_map(|entry| entry.get("path")?.as_str()).collect()
    }

    /// The label images that a group `labels` lists.
    pub fn labels(&self) -> Vec<&str> {
        let listed = self.fields.get(LABELS).and_then(Json::as_array);
        listed.into_iter().flatten().filter_map(Json::as_str).collect()
    }

    pub fn into_attributes(
        mut self,
        format: ZarrFormat,
        dialect: &Dialect,
    ) -> Result<JsonObject, String> {
        let version = dialect.version(format);
        for (key, field) in &mut self.fields {
            state_version(key, field, format, version.as_str().into());
        }
        let mut attributes = self.fields;
        if format == ZarrFormat::V3 {
            attributes.shift_insert(0, VERSION.into(), version.as_str().into());
            attributes = JsonObject::from_iter([(NAMESPACE.into(), attributes.into())]);
        }
        for (key, value) in self.others {
            if attributes.get(&key).is_some_and(|ours| *ours != value) {
                return Err(format!(
                    "the attribute {key:?} clashes with one that OME-Zarr {version} needs"
                ));
            }
            attributes.insert(key, value);
        }
        Ok(attributes)
    }
}

/// Maps and GeoZarr use the name too, with neither of these fields.
fn is_multiscales(value: &Json) -> bool {
    let first = value.as_array().and_then(<[Json]>::first);
    first.is_some_and(|first| {
        first.get("datasets").and(first.get("axes").or(first.get(VERSION))).is_some()
    })
}

/// Several of the names are common words, so what they hold and where must fit too.
fn is_omes(key: &str, value: &Json, is_image: bool, folder: impl Fn() -> Option<String>) -> bool {
    let is_list_in = |name: &str| {
        value.as_array().is_some_and(|items| items.iter().all(|item| item.as_str().is_some()))
            && folder().as_deref() == Some(name)
    };
    match key {
        MULTISCALES | OMERO | IMAGE_LABEL => is_image,
        "plate" => value.get("wells").is_some(),
        "well" => value.get("images").is_some(),
        LABELS => is_list_in(LABELS),
        "series" => is_list_in("OME"),
        _ => key == "bioformats2raw.layout",
    }
}

fn state_version(key: &str, field: &mut Json, format: ZarrFormat, version: Json) {
    match (key, field) {
        (MULTISCALES, Json::Array(all)) => {
            for multiscale in all.iter_mut().filter_map(Json::as_object_mut) {
                match format {
                    ZarrFormat::V2 => multiscale.insert(VERSION.into(), version.clone()),
                    ZarrFormat::V3 => multiscale.shift_remove(VERSION),
                };
            }
        }
        (OMERO, Json::Object(field)) if !field.contains_key(VERSION) => {}
        ("plate" | "well" | IMAGE_LABEL | OMERO, Json::Object(field)) => {
            field.insert(VERSION.into(), version);
        }
        _ => {}
    }
}
