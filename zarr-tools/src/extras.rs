//! The keys in a node's folder that are neither its documents nor its chunks.

use zarr_array::raw::names::{
    DOCUMENTS, LEASE, V2_ARRAY, V2_ATTRIBUTES, V2_CONSOLIDATED, V2_GROUP,
};
use zarr_array::raw::{Member, is_bookkeeping};
use zarr_array::{Array, Error, Result, ZarrFormat};

use crate::contents::{Stored, all_keys, contents, encoding_of};

pub(crate) struct Extra {
    /// Relative to the node.
    pub name: String,
    pub kind: ExtraKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ExtraKind {
    /// Something of the user's, or any key of an array that does not open.
    File,
    /// A document that the node's own one hides, such as that of the other format.
    HiddenDocument,
    /// A chunk that lies outside the array's shape.
    Outside,
    /// A chunk's key in another encoding than the array's.
    Misnamed,
}

/// All that a node's folder holds, from one listing.
pub(crate) struct Inventory {
    /// An array's stored objects in C order. `None` if the store cannot list, or this is no array.
    pub chunks: Option<Vec<Stored>>,
    pub extras: Vec<Extra>,
}

/// In a store that cannot list, nothing is found beside the chunks.
pub(crate) fn inventory(member: &Member) -> Result<Inventory> {
    let (chunks, names) = match member.array() {
        Some(array) => contents(array).map(|found| (found.chunks, found.others))?,
        None if member.is_group() => (None, member.loose_keys.clone()),
        None => (None, sorted_keys(member)?),
    };
    Ok(Inventory { chunks, extras: extras(member, names) })
}

fn sorted_keys(member: &Member) -> Result<Vec<String>> {
    let Some(keys) = all_keys(&member.location)? else {
        return Err(Error::Unsupported(format!(
            "the chunks of {:?} cannot be found, since it does not open and the store cannot list",
            member.location.to_string()
        )));
    };
    let mut names = Vec::from_iter(keys.into_iter().map(|(name, _)| name));
    names.sort();
    Ok(names)
}

/// `names` are the keys that are no chunks.
pub(crate) fn extras(member: &Member, names: Vec<String>) -> Vec<Extra> {
    let is_array = !member.is_group();
    let is_leased = is_array && names.iter().any(|name| name == LEASE);
    let is_own = |name: &str| is_own_document(member, name) || (is_array && is_bookkeeping(name));
    let others = names.into_iter().filter(|name| !is_own(name));
    let extras = others.map(|name| Extra { kind: kind_of(member, &name), name });
    // Under a lease nothing is deleted, so a shrink leaves objects outside.
    extras.filter(|extra| !(is_leased && extra.kind == ExtraKind::Outside)).collect()
}

fn is_own_document(member: &Member, name: &str) -> bool {
    let Some(documents) = &member.documents else { return false };
    name == documents.name
        || (name == V2_ATTRIBUTES && documents.zarr_format() == ZarrFormat::V2)
        || (name == V2_CONSOLIDATED && documents.name == V2_GROUP)
}

fn kind_of(member: &Member, name: &str) -> ExtraKind {
    if DOCUMENTS.contains(&name) {
        return ExtraKind::HiddenDocument;
    }
    let Some(array) = member.array() else { return ExtraKind::File };
    match encoding_of(array, name) {
        Some(encoding) if encoding == array.metadata().key_encoding => ExtraKind::Outside,
        Some(_) => ExtraKind::Misnamed,
        None => ExtraKind::File,
    }
}

/// Says which chunks an array does not see. They may be those of a hidden document's array.
pub(crate) fn misnamed_chunks(array: &Array, extras: &[Extra]) -> Option<Error> {
    let first = extras.iter().find(|extra| extra.kind == ExtraKind::Misnamed)?;
    let example = array.metadata().key_encoding.key(&vec![0; array.shape().len()]);
    Some(Error::MisnamedChunk {
        location: array.location().to_string(),
        name: first.name.clone(),
        example,
    })
}

pub(crate) fn has_hidden_array(extras: &[Extra]) -> bool {
    extras.iter().any(|extra| extra.name == V2_ARRAY)
}
