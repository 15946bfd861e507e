//! Reads the fields of fixtures and requests. A malformed fixture is a panic.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use zarr_array::Json;

pub fn field<'a>(json: &'a Json, key: &str) -> &'a Json {
    json.get(key).unwrap_or_else(|| panic!("the fixture lacks {key:?}"))
}

pub fn text(json: &Json) -> &str {
    json.as_str().expect("a string")
}

pub fn items(json: &Json) -> &[Json] {
    json.as_array().expect("a list")
}

pub fn entries(json: &Json) -> impl Iterator<Item = (&String, &Json)> {
    json.as_object().expect("an object").iter()
}

pub fn numbers(json: &Json) -> Vec<u64> {
    json.deserialize().expect("a list of numbers")
}

pub fn verb(operation: &Json) -> &str {
    text(field(operation, "op"))
}

pub fn to_base64(bytes: &[u8]) -> Json {
    STANDARD.encode(bytes).into()
}

pub fn from_base64(json: &Json) -> Option<Vec<u8>> {
    STANDARD.decode(json.as_str()?).ok()
}

/// The bytes of a fixture's object or values, unless only their digest is kept.
pub fn blob_bytes(blob: &Json) -> Option<Vec<u8>> {
    match blob.get("text") {
        Some(document) => Some(text(document).into()),
        None => from_base64(blob),
    }
}

/// A copy of the object `json` without some of its fields.
pub fn without(json: &Json, keys: &[&str]) -> Json {
    let kept = entries(json).filter(|(key, _)| !keys.contains(&key.as_str()));
    Json::object(kept.map(|(key, value)| (key, value.clone())))
}

pub fn set(json: &mut Json, key: &str, value: impl Into<Json>) {
    let Json::Object(fields) = json else { panic!("{json} is not an object") };
    fields.insert(key.to_owned(), value.into());
}
