//! The conformance adapter for zarrs.

mod arrays;
mod cells;
mod groups;

use std::io::BufRead;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use zarrs::config::{UseConsolidatedMetadata, global_config_mut};
use zarrs::filesystem::FilesystemStore;

use crate::arrays::OpenArray;

type Store = FilesystemStore;
type Group = zarrs::group::Group<Store>;

enum Refusal {
    Unsupported(String),
    Error(String),
}

impl<E: std::error::Error> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::Error(error.to_string())
    }
}

type Result<T> = std::result::Result<T, Refusal>;

fn unsupported<T>(what: &str) -> Result<T> {
    Err(Refusal::Unsupported(what.to_owned()))
}

enum Node {
    Array(Box<OpenArray>),
    Group(Box<Group>),
}

fn main() {
    global_config_mut()
        .set_include_zarrs_metadata(false)
        .set_use_consolidated_metadata(UseConsolidatedMetadata::Never);
    let mut node = None;
    for line in std::io::stdin().lock().lines() {
        let reply = match answer(&mut node, &line.expect("a request")) {
            Ok(reply) => reply,
            Err(Refusal::Unsupported(what)) => json!({"unsupported": what}),
            Err(Refusal::Error(message)) => json!({"error": message}),
        };
        println!("{reply}");
    }
}

fn answer(node: &mut Option<Node>, line: &str) -> Result<Value> {
    let Ok(request) = serde_json::from_str::<Value>(line) else {
        return unsupported("NaN or infinity in JSON");
    };
    if let Some(folder) = request["store"].as_str() {
        *node = Some(reach(Arc::new(Store::new(folder)?), &request)?);
        return Ok(json!({}));
    }
    match node.as_mut().expect("a node is open") {
        Node::Array(array) => array.answer(&request),
        Node::Group(group) => groups::answer(group, &request),
    }
}

/// Creates or opens the node that later requests are about.
fn reach(store: Arc<Store>, request: &Value) -> Result<Node> {
    let path = format!("/{}", text(&request["path"]));
    Ok(match text(&request["op"]) {
        "array" => Node::Array(OpenArray::create(store, &path, request)?.into()),
        "group" => Node::Group(groups::create(store, &path, request)?.into()),
        "consolidate" => Node::Group(groups::consolidate(store, &path)?.into()),
        _ => match Group::open(store.clone(), &path) {
            Ok(group) => Node::Group(group.into()),
            Err(_) => Node::Array(OpenArray::open(store, &path)?.into()),
        },
    })
}

fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

fn items(value: &Value) -> &[Value] {
    value.as_array().expect("a list")
}

fn number(value: &Value) -> u64 {
    value.as_u64().expect("a whole number")
}

fn numbers(value: &Value) -> Vec<u64> {
    items(value).iter().map(number).collect()
}

fn edit_attributes(attributes: &mut Map<String, Value>, request: &Value) {
    for name in items(&request["remove"]) {
        attributes.shift_remove(text(name));
    }
    attributes.extend(request["set"].as_object().expect("an object").clone());
}
