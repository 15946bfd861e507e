//! The fields of requests and replies, to and from zarrkit's types.

use zarr_array::{Array, Error, Json, JsonObject, Node, Result, Selection, Values};

use crate::json::{entries, field, from_base64, items, numbers, set, text, to_base64};

/// From `selection` and not from the resolved `axes`, so that resolving is tested too.
pub fn selection(request: &Json) -> Selection {
    let given = field(request, "selection");
    if let Some(blocks) = given.get("blocks") {
        return text(blocks).parse::<Selection>().expect("a selection").blocks();
    }
    if let Some(points) = given.get("points") {
        return Selection::points(points.deserialize::<Vec<Vec<i64>>>().expect("points"));
    }
    if let Some(mask) = given.get("mask") {
        return Selection::mask(mask.deserialize::<Vec<bool>>().expect("a mask"));
    }
    text(given).parse().expect("a selection")
}

pub fn selections(request: &Json) -> Vec<Selection> {
    items(field(request, "reads")).iter().map(selection).collect()
}

pub fn values(request: &Json, array: &Array) -> Result<Values> {
    let bytes = from_base64(field(request, "values")).expect("base64");
    Ok(Values::from_bytes(array.data_type().clone(), &numbers(field(request, "shape")), bytes)?)
}

pub fn axis(request: &Json) -> usize {
    field(request, "axis").as_int().expect("an axis")
}

pub fn attribute_edit(request: &Json) -> impl FnMut(&mut JsonObject) + Send + 'static {
    let request = request.clone();
    move |attributes| {
        for name in items(field(&request, "remove")) {
            attributes.shift_remove(text(name));
        }
        for (name, value) in entries(field(&request, "set")) {
            attributes.insert(name.clone(), value.clone());
        }
    }
}

pub fn done() -> Json {
    JsonObject::new().into()
}

pub fn read_reply(values: &Values) -> Json {
    let shape = values.shape().to_vec();
    Json::object([("shape", shape.into()), ("values", to_base64(&values.to_bytes()))])
}

pub fn batch_reply(results: &[Values]) -> Json {
    Json::object([("reads", results.iter().map(read_reply).collect())])
}

fn kind(node: &Node) -> Json {
    match node {
        Node::Array(_) => "array".into(),
        Node::Group(_) => "group".into(),
    }
}

pub fn description(node: &Node) -> Json {
    let mut description = Json::object([("kind", kind(node))]);
    set(&mut description, "attributes", node.attributes().clone());
    if let Node::Array(array) = node {
        set(&mut description, "shape", array.shape().to_vec());
        set(&mut description, "data_type", array.data_type().to_v3());
        set(&mut description, "dimension_names", array.metadata().dimension_names.clone());
    }
    description
}

type Listing = Vec<(String, Result<Node>)>;

pub fn members_reply(members: Listing) -> Result<Json> {
    listing_reply("members", members, kind)
}

pub fn consolidated_reply(copies: Listing) -> Result<Json> {
    listing_reply("consolidated", copies, description)
}

fn listing_reply(name: &str, nodes: Listing, entry: fn(&Node) -> Json) -> Result<Json> {
    let mut listed = JsonObject::new();
    for (path, node) in nodes {
        listed.insert(path, entry(&node?));
    }
    Ok(Json::object([(name, listed.into())]))
}

pub fn error_reply(error: &Error) -> Json {
    if error.is_unsupported() {
        return Json::object([("unsupported", error.to_string().into())]);
    }
    let cause = match error {
        Error::Selection(_) => "selection",
        Error::Occupied { .. } => "exists",
        Error::NotFound { .. } => "missing",
        Error::Invalid(_) | Error::Values(_) | Error::WrongShape(_) => "invalid",
        Error::Limit(_) | Error::Unsupported(_) => "invalid",
        Error::Metadata { .. } | Error::Codecs { .. } => "invalid",
        Error::Chunk { .. } => "damaged",
        _ => "other",
    };
    Json::object([("error", error.to_string().into()), ("cause", cause.into())])
}
