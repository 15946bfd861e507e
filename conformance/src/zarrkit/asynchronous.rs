//! The same requests through the async API.

use zarr_array::{AsyncArray, AsyncGroup, Error, Json, Location, Node, Result};

use super::fields::{self, attribute_edit, axis, done, selection, values};
use super::{copied, create, listed};
use crate::json::{field, items, numbers, text, verb};

pub async fn reach(location: Location, request: &Json) -> Result<Node> {
    match verb(request) {
        "array" => {
            let array = AsyncArray::create(create::builder(request), location).await?;
            Ok(Node::Array(array.blocking().clone()))
        }
        "open" => open(location).await,
        "consolidate" => {
            let mut group = AsyncGroup::open(location).await?;
            group.consolidate().await?;
            Ok(Node::Group(group.blocking().clone()))
        }
        // The async API cannot choose a new group's format.
        _ => super::reach(location, request),
    }
}

async fn open(location: Location) -> Result<Node> {
    match AsyncArray::open(location.clone()).await {
        Err(Error::WrongKind { .. }) => {
            Ok(Node::Group(AsyncGroup::open(location).await?.blocking().clone()))
        }
        array => Ok(Node::Array(array?.blocking().clone())),
    }
}

pub async fn on_node(node: &mut Node, request: &Json) -> Result<Json> {
    match node {
        Node::Array(array) => {
            let mut handle = AsyncArray::from(array.clone());
            let reply = on_array(&mut handle, request).await;
            *array = handle.blocking().clone();
            reply
        }
        Node::Group(group) => {
            let mut handle = AsyncGroup::from(group.clone());
            let reply = on_group(&mut handle, request).await;
            *group = handle.blocking().clone();
            reply
        }
    }
}

async fn on_array(array: &mut AsyncArray, request: &Json) -> Result<Json> {
    match verb(request) {
        "read" => return Ok(fields::read_reply(&array.read(selection(request)).await?)),
        "batch" => {
            return Ok(fields::batch_reply(&array.read_batch(&fields::selections(request)).await?));
        }
        "write" => array.write(selection(request), values(request, array.blocking())?).await?,
        "append" => _ = array.append(axis(request), values(request, array.blocking())?).await?,
        "stream" => {
            let mut stream = array.stream(axis(request)).await?;
            for piece in items(field(request, "pieces")) {
                stream.push(values(piece, array.blocking())?).await?;
            }
            *array = stream.finish().await?;
        }
        "resize" => array.resize(numbers(field(request, "shape"))).await?,
        "add_edges" => array.add_edges(axis(request), numbers(field(request, "edges"))).await?,
        "attributes" => array.update_attributes(attribute_edit(request)).await?,
        other => panic!("an array cannot {other:?}"),
    }
    Ok(done())
}

async fn on_group(group: &mut AsyncGroup, request: &Json) -> Result<Json> {
    match verb(request) {
        "members" => {
            let reopened = AsyncGroup::open(listed(group.blocking())).await?;
            return fields::members_reply(reopened.members().await?);
        }
        "consolidated" => {
            let reopened = AsyncGroup::open(copied(group.blocking())).await?;
            return fields::consolidated_reply(reopened.walk().await?);
        }
        "attributes" => group.update_attributes(attribute_edit(request)).await?,
        "delete" => group.delete(text(field(request, "path"))).await?,
        other => panic!("a group cannot {other:?}"),
    }
    Ok(done())
}
