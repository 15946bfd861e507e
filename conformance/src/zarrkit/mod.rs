//! zarrkit's own adapter.

mod asynchronous;
mod create;
mod fields;

use zarr_array::{Array, Group, IntoLocation, Json, Location, Node, Result};

use self::fields::{attribute_edit, axis, done, selection, values};
use crate::json::{field, items, numbers, text, verb};
use crate::{Adapter, Failure};

/// Answers requests in this process, by default through the blocking API.
#[derive(Default)]
pub struct Zarrkit {
    is_async: bool,
    /// The address and root of a store that is already open.
    adopted: Option<(String, Location)>,
    /// The node that was last created or opened.
    node: Option<Node>,
}

impl Adapter for Zarrkit {
    fn ask(&mut self, request: &Json) -> Result<Json, Failure> {
        Ok(self.answer(request).unwrap_or_else(|error| fields::error_reply(&error)))
    }

    fn adopt(&mut self, address: &str, root: &Location) {
        self.adopted = Some((address.to_owned(), root.clone()));
    }
}

impl Zarrkit {
    /// Answers through the async API.
    pub fn asynchronous() -> Self {
        Self { is_async: true, ..Self::default() }
    }

    fn answer(&mut self, request: &Json) -> Result<Json> {
        if request.get("store").is_some() {
            let location = create::with_unstored_settings(self.locate(request)?, request);
            self.node = Some(match self.is_async {
                true => pollster::block_on(asynchronous::reach(location, request))?,
                false => reach(location, request)?,
            });
            return Ok(done());
        }
        match self.node.as_mut().expect("a node is open") {
            node if verb(request) == "describe" => Ok(fields::description(node)),
            node if self.is_async => pollster::block_on(asynchronous::on_node(node, request)),
            Node::Array(array) => on_array(array, request),
            Node::Group(group) => on_group(group, request),
        }
    }

    fn locate(&self, request: &Json) -> Result<Location> {
        let address = text(field(request, "store"));
        let path = text(field(request, "path"));
        match &self.adopted {
            Some((known, root)) if known == address => root.join(path),
            _ => address.into_location()?.join(path),
        }
    }
}

/// Creates or opens the node that later requests are about.
fn reach(location: Location, request: &Json) -> Result<Node> {
    match verb(request) {
        "array" => create::builder(request).create(location).map(Node::Array),
        "group" => Group::create_with(location, create::group_metadata(request)).map(Node::Group),
        "open" => Node::open(location),
        "consolidate" => {
            let mut group = Group::open(location)?;
            group.consolidate()?;
            Ok(Node::Group(group))
        }
        other => panic!("{other:?} takes no store"),
    }
}

fn on_array(array: &mut Array, request: &Json) -> Result<Json> {
    match verb(request) {
        "read" => return Ok(fields::read_reply(&array.read(selection(request))?)),
        "batch" => {
            return Ok(fields::batch_reply(&array.read_batch(&fields::selections(request))?));
        }
        "write" => array.write(selection(request), values(request, array)?)?,
        "append" => _ = array.append(axis(request), values(request, array)?)?,
        "stream" => {
            let mut stream = array.stream(axis(request))?;
            for piece in items(field(request, "pieces")) {
                stream.push(values(piece, array)?)?;
            }
            *array = stream.finish()?;
        }
        "resize" => array.resize(numbers(field(request, "shape")))?,
        "add_edges" => array.add_edges(axis(request), numbers(field(request, "edges")))?,
        "attributes" => array.update_attributes(attribute_edit(request))?,
        other => panic!("an array cannot {other:?}"),
    }
    Ok(done())
}

fn on_group(group: &mut Group, request: &Json) -> Result<Json> {
    match verb(request) {
        "members" => return fields::members_reply(Group::open(listed(group))?.members()?),
        "consolidated" => return fields::consolidated_reply(Group::open(copied(group))?.walk()?),
        "attributes" => group.update_attributes(attribute_edit(request))?,
        "delete" => group.delete(text(field(request, "path")))?,
        other => panic!("a group cannot {other:?}"),
    }
    Ok(done())
}

/// Where to open `group` so that its members come from a listing of the store.
fn listed(group: &Group) -> Location {
    group.location().clone().with_options(|options| options.use_consolidated = Some(false))
}

/// Where to open `group` so that its members come from its consolidated metadata.
fn copied(group: &Group) -> Location {
    group.location().clone().with_options(|options| options.use_consolidated = Some(true))
}
