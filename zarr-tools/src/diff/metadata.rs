//! Compares what two nodes' documents mean.

use zarr_array::meta::{JsonObject, OddPart, ZarrFormat};
use zarr_array::{Array, Json, Node};

use crate::Member;
use crate::members::is_odd_in;
use zarr_view::xarray::Meaning;

pub(super) fn differences(a: &Member, b: &Member) -> Vec<String> {
    let (ours, theirs) = match (&a.node, &b.node) {
        (Ok(Node::Array(a)), Ok(Node::Array(b)))
            if a.metadata().zarr_format() != b.metadata().zarr_format() =>
        {
            (across_formats(a, b), across_formats(b, a))
        }
        (Ok(a), Ok(b)) => (within_a_format(a), within_a_format(b)),
        _ => (document_fields(a), document_fields(b)),
    };
    let names = ours.keys().chain(theirs.keys().filter(|name| !ours.contains_key(*name)));
    let describe = |name: &String| {
        let [a, b] =
            [&ours, &theirs].map(|side| side.get(name).map_or("nothing".into(), Json::excerpt));
        format!("{name}: {a} and {b}")
    };
    let mut differences: Vec<String> =
        names.filter(|name| ours.get(*name) != theirs.get(*name)).map(describe).collect();
    if unparsed_text(a) != unparsed_text(b) {
        differences.push("metadata that does not parse".into());
    }
    differences
}

/// The document that holds the member's attributes, if they or it cannot be read.
fn unparsed_text(member: &Member) -> Option<&[u8]> {
    let documents = member.documents.as_ref()?;
    if documents.zarr_format() == ZarrFormat::V2 && documents.parse_v2_attributes().is_err() {
        return documents.v2_attributes.as_ref()?.as_deref().ok();
    }
    let is_unparsed = is_odd_in(member, OddPart::Attributes)
        || (member.node.is_err() && member.document().is_none());
    is_unparsed.then_some(&documents.main)
}

fn document_fields(member: &Member) -> JsonObject {
    member.document().as_ref().and_then(Json::as_object).cloned().unwrap_or_default()
}

fn within_a_format(node: &Node) -> JsonObject {
    let Node::Array(array) = node else { return fields("group", [], node.attributes().clone()) };
    let names = array.metadata().dimension_names.clone().filter(|names| !names.is_empty());
    let facts = [
        ("shape", array.shape().to_vec().into()),
        ("data type", array.data_type().to_string().into()),
        ("fill value", fill_value(array)),
        ("dimension names", names.into()),
    ];
    fields("array", facts, array.attributes().clone())
}

fn across_formats(array: &Array, other: &Array) -> JsonObject {
    let meaning = Meaning::in_v3(array.metadata());
    // In v2 xarray uses the fill value for the missing one. Absent chunks are compared as values.
    let ignores_fill = meaning.is_for_xarray()
        || Meaning::in_v3(other.metadata()).is_for_xarray()
        || [array, other].into_iter().any(has_unclear_fill);
    let missing = meaning.missing.map(|element| array.data_type().element_to_json(&element));
    let facts = [
        ("shape", array.shape().to_vec().into()),
        ("data type", array.data_type().to_string().into()),
        ("fill value", if ignores_fill { Json::Null } else { fill_value(array) }),
        ("missing value", missing.into()),
        ("dimension names", meaning.names.into()),
    ];
    fields("array", facts, meaning.attributes)
}

fn fields<const N: usize>(
    kind: &str,
    facts: [(&str, Json); N],
    attributes: JsonObject,
) -> JsonObject {
    let facts = [("kind", kind.into())].into_iter().chain(facts);
    let attributes =
        attributes.into_iter().map(|(name, value)| (format!("attribute {name:?}"), value));
    facts.map(|(name, value)| (name.to_owned(), value)).chain(attributes).collect()
}

pub(super) fn has_unclear_fill(array: &Array) -> bool {
    array.metadata().oddity(OddPart::FillValue).is_some()
}

fn fill_value(array: &Array) -> Json {
    if has_unclear_fill(array) {
        return array.metadata().to_json().get("fill_value").cloned().into();
    }
    array.data_type().element_to_json(&array.metadata().fill_element())
}
