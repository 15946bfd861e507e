//! Compares what a library gave with what zarr-python gave.

use zarr_array::{DataType, Json};

use crate::adapter::fail;
use crate::json::{blob_bytes, field, from_base64, text};
use crate::{Verdict, sha256};

/// `blob` holds the expected bytes or their digest.
pub fn bytes(what: &str, found: &[u8], blob: &Json) -> Verdict {
    let Some(expected) = blob_bytes(blob) else {
        return digest(what, found, text(field(blob, "sha256")));
    };
    if found == expected {
        return Ok(());
    }
    let at = found.iter().zip(&expected).take_while(|(ours, theirs)| ours == theirs).count();
    fail(format!(
        "{what} first differs at offset {at} of {}:\n  found:    {}\n  expected: {}",
        expected.len(),
        excerpt(found, at),
        excerpt(&expected, at)
    ))
}

fn excerpt(bytes: &[u8], at: usize) -> String {
    bytes[at.saturating_sub(24)..bytes.len().min(at + 40)].escape_ascii().to_string()
}

pub fn digest(what: &str, found: &[u8], expected: &str) -> Verdict {
    if sha256(found) == expected {
        return Ok(());
    }
    fail(format!("{what} has another digest than zarr-python's"))
}

/// The values in the reply to a read. If it gives their shape, that must be `shape`.
pub fn values_of(reply: &Json, shape: &Json) -> Verdict<Vec<u8>> {
    if let Some(found) = reply.get("shape") {
        json("the result's shape", found, shape)?;
    }
    match reply.get("values").and_then(from_base64) {
        Some(values) => Ok(values),
        None => fail("the reply has no \"values\" in base64"),
    }
}

pub fn json(what: &str, found: &Json, expected: &Json) -> Verdict {
    if is_same(found, expected) {
        return Ok(());
    }
    fail(format!("{what}: found {found}, expected {expected}"))
}

/// Key order does not count, NaN equals NaN, and 1 equals 1.0.
fn is_same(found: &Json, expected: &Json) -> bool {
    match (found, expected) {
        (Json::Object(found), Json::Object(expected)) => {
            let is_found =
                |(key, value)| found.get::<String>(key).is_some_and(|it| is_same(it, value));
            found.len() == expected.len() && expected.iter().all(is_found)
        }
        (Json::Array(found), Json::Array(expected)) => {
            found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| is_same(a, b))
        }
        (Json::Float(a), Json::Float(b)) => a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan(),
        (Json::Int(whole), Json::Float(float)) | (Json::Float(float), Json::Int(whole)) => {
            float.fract() == 0.0 && *float as i128 == *whole
        }
        _ => found == expected,
    }
}

pub fn description(found: &Json, expected: &Json) -> Verdict {
    let part = |description: &Json, key| description.get(key).cloned().unwrap_or(Json::Null);
    for key in ["kind", "shape", "attributes"] {
        json(key, &part(found, key), &part(expected, key))?;
    }
    json("dimension_names", &axis_names(found), &part(expected, "dimension_names"))?;
    data_type(&part(found, "data_type"), &part(expected, "data_type"))
}

/// A list of nulls is the same as no names.
fn axis_names(description: &Json) -> Json {
    match description.get("dimension_names") {
        Some(Json::Array(names)) if names.iter().all(|name| *name == Json::Null) => Json::Null,
        names => names.cloned().unwrap_or(Json::Null),
    }
}

/// Any spelling of v2 or v3 will do. Only `found` is respelled, so a mistake in that cannot hide.
fn data_type(found: &Json, expected: &Json) -> Verdict {
    if is_same(found, expected) {
        return Ok(());
    }
    let parsed = DataType::from_v3(found.clone())
        .or_else(|_| DataType::from_numpy(found).map(|(data_type, _)| data_type));
    json("data_type", &parsed.map_or_else(|_| found.clone(), |known| known.to_v3()), expected)
}
