//! Gets what the values need from a document in which some other field does not parse.

use crate::{Json, JsonObject, OddPart, Oddity};

/// The fields that a node can be opened without. Writers copy the user's text into these, at times
/// in another encoding than UTF-8 or with no escapes.
const DISPENSABLE: [(&str, OddPart); 4] = [
    ("attributes", OddPart::Attributes),
    ("fill_value", OddPart::FillValue),
    ("dimension_names", OddPart::DimensionNames),
    ("consolidated_metadata", OddPart::Consolidated),
];

/// The document, with a value that none of them allows in each dispensable field that does not
/// parse, and what is wrong with those. `None` if anything else is wrong.
pub fn salvage(text: &[u8]) -> Option<(Json, Vec<Oddity>)> {
    let mut fields = JsonObject::new();
    let mut oddities = Vec::new();
    for (name, value) in top_level_fields(text)? {
        let name = Json::parse(name).ok()?.as_str()?.to_owned();
        // In brackets, so that its depth counts as in the document.
        let parsed = Json::parse(&[b"[", value, b"]"].concat());
        let value = match parsed {
            Ok(Json::Array(mut items)) if items.len() == 1 => items.remove(0),
            Ok(_) => return None,
            Err(error) => {
                let (_, part) = DISPENSABLE.iter().find(|(known, _)| *known == name)?;
                oddities.push(Oddity::new(*part, format!("field {name:?}: {error}")));
                Json::Array(vec![Json::Array(Vec::new())])
            }
        };
        fields.insert(name, value);
    }
    (!oddities.is_empty()).then(|| (fields.into(), oddities))
}

/// The text of each name and value of an object. Only quotes and brackets are looked at.
fn top_level_fields(text: &[u8]) -> Option<Vec<(&[u8], &[u8])>> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let body = text.trim_ascii().strip_prefix(b"{")?.strip_suffix(b"}")?;
    let mut fields = Vec::new();
    let mut start = 0;
    let mut colon = None;
    let mut depth = 0_usize;
    let mut is_quoted = false;
    let mut bytes = body.iter().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' if is_quoted => drop(bytes.next()),
            _ if is_quoted => {}
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.checked_sub(1)?,
            b':' if depth == 0 && colon.replace(at).is_some() => return None,
            b',' if depth == 0 => {
                let colon = colon.take()?;
                fields.push((&body[start..colon], &body[colon + 1..at]));
                start = at + 1;
            }
            _ => {}
        }
    }
    let colon = colon.filter(|_| depth == 0 && !is_quoted)?;
    fields.push((&body[start..colon], &body[colon + 1..]));
    Some(fields)
}
