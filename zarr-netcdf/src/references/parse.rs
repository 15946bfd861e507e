//! Kerchunk's JSON, in its versions 0 and 1.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use zarr_array::raw::names::DOCUMENTS;
use zarr_array::store::check_key;
use zarr_array::{Bytes, DataType, Json, JsonObject};

use crate::fault::{Parsed, damaged, ensure, unsupported};

/// Templates could otherwise make very long ones from a short file.
const LONGEST_URL: usize = 16 << 10;

#[derive(Debug)]
pub(super) enum Reference {
    Inline(Bytes),
    /// The place of its file among the URLs, and its bytes there unless it has all.
    Elsewhere(usize, Option<Range<u64>>),
}

pub(super) struct References {
    pub keys: BTreeMap<String, Reference>,
    /// Each once, with its templates filled in.
    pub urls: Vec<String>,
}

/// Whether a JSON object is a list of references, and not some other document.
pub(crate) fn is_references(json: &JsonObject) -> bool {
    let is_document =
        |key: &String| key.rsplit('/').next().is_some_and(|it| DOCUMENTS.contains(&it));
    let is_versioned = json.contains_key("refs") || json.contains_key("gen");
    (json.contains_key("version") && is_versioned) || json.keys().any(is_document)
}

pub(super) fn parse(mut json: JsonObject) -> Parsed<References> {
    let (entries, templates) = match json.get("version") {
        None => (json, JsonObject::new()),
        Some(Json::Int(1)) => {
            if json.get("gen").is_some_and(|rules| rules.as_array() != Some(&[])) {
                return Err(unsupported("generated references (\"gen\")"));
            }
            let mut take = |name| match json.swap_remove(name) {
                None => Ok(JsonObject::new()),
                Some(Json::Object(object)) => Ok(*object),
                Some(_) => Err(damaged(format!("its {name:?} is not an object"))),
            };
            (take("refs")?, take("templates")?)
        }
        Some(other) => {
            return Err(unsupported(format!("version {} of references", other.excerpt())));
        }
    };

    let mut references = References { keys: BTreeMap::new(), urls: Vec::new() };
    let mut places = HashMap::new();
    for (key, value) in entries {
        check_key(&key).map_err(damaged)?;
        let malformed = || damaged(format!("the reference of {key:?} is malformed"));
        let reference = match value {
            Json::String(text) => match text.strip_prefix("base64:") {
                Some(encoded) => {
                    let bytes = DataType::Bytes.element_from_json(&encoded.into());
                    Reference::Inline(bytes.map_err(|_| malformed())?.into())
                }
                None => Reference::Inline(text.into()),
            },
            Json::Object(_) => Reference::Inline(value.to_string().into()),
            Json::Array(items) => {
                let (url, range) = place(&items).ok_or_else(malformed)?;
                if !places.contains_key(url) {
                    places.insert(url.to_owned(), references.urls.len());
                    references.urls.push(filled_in(url, &templates)?);
                }
                Reference::Elsewhere(places[url], range)
            }
            _ => return Err(malformed()),
        };
        references.keys.insert(key, reference);
    }
    Ok(references)
}

fn place(items: &[Json]) -> Option<(&str, Option<Range<u64>>)> {
    match items {
        [url] => Some((url.as_str()?, None)),
        [url, start, len] => {
            let (start, len) = (start.as_int::<u64>()?, len.as_int::<u64>()?);
            Some((url.as_str()?, Some(start..start.checked_add(len)?)))
        }
        _ => None,
    }
}

/// Replaces each `{{name}}`. The format allows all of Jinja, which nobody writes.
fn filled_in(mut rest: &str, templates: &JsonObject) -> Parsed<String> {
    let mut url = String::new();
    while let Some((before, after)) = rest.split_once("{{") {
        let (name, after) = after.split_once("}}").unwrap_or((after, ""));
        let text =
            templates.get(name.trim()).and_then(Json::as_str).filter(|it| !it.contains("{{"));
        let text = text.ok_or_else(|| unsupported("a template that is not just a text's name"))?;
        url.extend([before, text]);
        ensure(url.len() <= LONGEST_URL, "a URL is too long")?;
        rest = after;
    }
    Ok(url + rest)
}
