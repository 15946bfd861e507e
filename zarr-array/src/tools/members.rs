//! Finds every node and file under a location. Copying, comparing and verifying all start here, so
//! they see the same things.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use zarr_meta::{GroupMetadata, Json, OddPart, ZarrFormat};
use zarr_store::join;

use super::contents::{contents, encoding_of, if_listable, relative};
use crate::document::{self, Documents, Metadata, V2_ATTRIBUTES, V2_CONSOLIDATED, V2_GROUP};
use crate::group::{MAX_DEPTH, Snapshot, too_deep};
use crate::{Array, Error, Location, Node, Result, write};

/// A node that [`members`] has found, whether or not it can be opened.
#[derive(Debug)]
#[non_exhaustive]
pub struct Member {
    /// The path below the root, which is empty for the root itself.
    pub path: String,
    /// The node, or why it does not open, such as a codec that this library lacks.
    pub node: Result<Node>,
    pub(super) location: Location,
    /// `None` if they could not be fetched.
    pub(super) documents: Option<Documents>,
    /// False for a node that only consolidated metadata describes.
    pub(super) is_stored: bool,
    /// A group's consolidated metadata.
    pub(super) snapshot: Option<Arc<Snapshot>>,
    /// The keys in a group's folder, and in the folders below it that are no nodes.
    loose_keys: Vec<String>,
}

/// A key in a node's folder that is neither a document nor a chunk of that node.
pub(super) struct Extra {
    /// Relative to the node.
    pub name: String,
    pub kind: ExtraKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ExtraKind {
    /// Something of the user's, or any key of an array that does not open.
    File,
    /// A document that the node's own one hides, such as that of the other format.
    HiddenDocument,
    /// A chunk that lies outside the array's shape.
    Outside,
    /// A chunk's key in another encoding than the array's.
    Misnamed,
}

/// The node at `root` and all below it, each group before its members. Unlike
/// [`Group::walk`](crate::Group::walk), this also finds nodes below folders that have no document,
/// and nodes that only consolidated metadata describes.
///
/// Where the options [trust](crate::Options::use_consolidated) consolidated metadata and there is
/// some, it alone is read.
pub fn members(root: &Location) -> Result<Vec<Member>> {
    let mut first = Member::find(root, String::new(), &[])?;
    if first.is_none() {
        let snapshot = Snapshot::load(root, &mut GroupMetadata::new(ZarrFormat::V2))?;
        first = Member::find(root, String::new(), snapshot.as_slice())?;
    }
    let first = first
        .ok_or_else(|| Error::NotFound { wanted: "array or group", location: root.to_string() })?;
    if first.documents.is_none() {
        return first.node.map(|_| Vec::new());
    }
    let mut search = Search { root, found: Vec::new(), snapshots: Vec::new() };
    search.add(first)?;
    Ok(search.found)
}

/// The members as they are stored now, since consolidated metadata may be out of date.
pub(super) fn live_members(root: &Location) -> Result<Vec<Member>> {
    members(&root.clone().with_options(|options| options.use_consolidated = Some(false)))
}

struct Search<'a> {
    root: &'a Location,
    found: Vec<Member>,
    /// Those of the groups above the folder that is being searched, outermost first.
    snapshots: Vec<Arc<Snapshot>>,
}

impl Search<'_> {
    fn add(&mut self, member: Member) -> Result<()> {
        if !member.is_group() {
            self.found.push(member);
            return Ok(());
        }
        let path = member.path.clone();
        let snapshots_above = self.snapshots.len();
        self.snapshots.extend(member.snapshot.clone());
        self.found.push(member);
        self.search(&path, self.found.len() - 1)?;
        self.snapshots.truncate(snapshots_above);
        Ok(())
    }

    /// Searches the folder at `path`, whose files belong to the group that is member `owner`.
    fn search(&mut self, path: &str, owner: usize) -> Result<()> {
        if path.split('/').count() > MAX_DEPTH {
            return Err(too_deep(path));
        }
        let location = self.root.join(path)?;
        let mut names = self.consolidated_folders(&location);
        let store = location.store();
        let listing = match self.snapshots.is_empty() {
            true => Some(store.list(location.path())?),
            false if location.trusts_consolidated() => None,
            false => if_listable(store.list(location.path()))?,
        };
        if let Some(listing) = listing {
            names.extend(listing.folders);
            let group = &mut self.found[owner];
            let keys = listing.objects.iter().map(|(name, _)| location.key(name));
            group.loose_keys.extend(keys.map(|key| relative(&group.location, &key).to_owned()));
        }

        let folders: Vec<_> =
            names.iter().map(|name| (join(path, name), OnceLock::new())).collect();
        write::for_each_key(&location, folders.len(), |nth| {
            let (path, slot) = &folders[nth];
            let member = Member::find(self.root, path.clone(), &self.snapshots)?;
            slot.get_or_init(|| member);
            Ok(())
        })?;
        for (path, slot) in folders {
            match slot.into_inner().flatten() {
                Some(member) => self.add(member)?,
                None => self.search(&path, owner)?,
            }
        }
        Ok(())
    }

    fn consolidated_folders(&self, location: &Location) -> BTreeSet<String> {
        self.snapshots.iter().flat_map(|snapshot| snapshot.folders(location.path())).collect()
    }
}

impl Member {
    fn find(root: &Location, path: String, snapshots: &[Arc<Snapshot>]) -> Result<Option<Self>> {
        let location = root.join(&path)?;
        let copy = || snapshots.iter().find_map(|snapshot| snapshot.documents(&location));
        let is_trusted = location.trusts_consolidated() && !snapshots.is_empty();
        let stored = if is_trusted { Ok(None) } else { Documents::fetch(&location) };
        let is_stored = !matches!(stored, Ok(None));
        let Some(documents) = stored.map(|stored| stored.or_else(copy)).transpose() else {
            return Ok(None);
        };
        let (documents, opened) = match documents {
            Ok(mut documents) => {
                snapshots.iter().for_each(|snapshot| snapshot.complete(&location, &mut documents));
                let opened = open(&location, &mut documents, is_trusted);
                (Some(documents), opened)
            }
            Err(error) => (None, Err(error)),
        };
        let snapshot = opened.as_ref().ok().and_then(|(_, snapshot)| snapshot.clone());
        let node = opened.map(|(node, _)| node);
        Ok(Some(Self {
            path,
            node,
            location,
            documents,
            is_stored,
            snapshot,
            loose_keys: Vec::new(),
        }))
    }

    /// The stored document, if it parses, with v2's attributes under `attributes` as in v3.
    pub fn document(&self) -> Option<Json> {
        let documents = self.documents.as_ref()?;
        let mut fields = documents.parse_whole(&self.location).ok()?.as_object()?.clone();
        if let (ZarrFormat::V2, Ok(attributes)) =
            (documents.zarr_format(), documents.parse_v2_attributes())
        {
            fields.insert("attributes".into(), attributes.into());
        }
        Some(fields.into())
    }

    pub(super) fn array(&self) -> Option<&Array> {
        if let Ok(Node::Array(array)) = &self.node { Some(array) } else { None }
    }

    pub(super) fn is_group(&self) -> bool {
        match (&self.node, &self.documents) {
            (Ok(node), _) => matches!(node, Node::Group(_)),
            (Err(Error::UnfinishedCopy { .. }), _) | (_, None) => false,
            (_, Some(documents)) => documents.is_group(&self.location).unwrap_or(false),
        }
    }

    pub(super) fn is_odd_in(&self, part: OddPart) -> bool {
        self.node.iter().flat_map(Node::oddities).any(|oddity| oddity.part == part)
    }

    pub(super) fn can_be_consolidated(&self) -> bool {
        let parses = |documents: &Documents| {
            documents.parse_whole(&self.location).is_ok() && documents.parse_v2_attributes().is_ok()
        };
        self.documents.as_ref().is_some_and(parses)
            && !self.is_odd_in(OddPart::Attributes)
            && !self.is_odd_in(OddPart::Consolidated)
    }

    /// Fails unless the node opens, or is sound and needs something that we lack.
    pub(super) fn into_sound(self) -> Result<Self> {
        let is_foreign = matches!(self.node, Err(Error::Metadata { .. } | Error::Codecs { .. }))
            && self.documents.as_ref().is_some_and(|all| all.parse(&self.location).is_ok());
        match self.node {
            Err(error) if !is_foreign => Err(error),
            _ => Ok(self),
        }
    }

    /// Lists an array's folder. In a store that cannot list, nothing is found beside the chunks.
    pub(super) fn extras(&self) -> Result<Vec<Extra>> {
        let names = match self.array() {
            Some(array) => contents(array)?.unwrap_or_default().others,
            None if self.is_group() => self.loose_keys.clone(),
            None => {
                let keys = if_listable(self.location.store().walk(self.location.path()))?;
                let keys = keys.ok_or_else(|| {
                    Error::Invalid(format!(
                        "the chunks of {:?} cannot be found, since it does not open and the store cannot list",
                        self.location.to_string()
                    ))
                })?;
                keys.iter().map(|(key, _)| relative(&self.location, key).to_owned()).collect()
            }
        };
        let others = names.into_iter().filter(|name| !self.is_own_document(name));
        Ok(others.map(|name| Extra { kind: self.kind_of(&name), name }).collect())
    }

    fn is_own_document(&self, name: &str) -> bool {
        let Some(documents) = &self.documents else { return false };
        name == documents.name
            || (name == V2_ATTRIBUTES && documents.zarr_format() == ZarrFormat::V2)
            || (name == V2_CONSOLIDATED && documents.name == V2_GROUP)
    }

    fn kind_of(&self, name: &str) -> ExtraKind {
        if document::ALL.contains(&name) {
            return ExtraKind::HiddenDocument;
        }
        let Some(array) = self.array() else { return ExtraKind::File };
        match encoding_of(array, name) {
            Some(encoding) if encoding == array.metadata().key_encoding => ExtraKind::Outside,
            Some(_) => ExtraKind::Misnamed,
            None => ExtraKind::File,
        }
    }
}

/// The node, and a group's own consolidated metadata unless that of a group above is trusted.
fn open(
    location: &Location,
    documents: &mut Documents,
    is_trusted: bool,
) -> Result<(Node, Option<Arc<Snapshot>>)> {
    let mut metadata = documents.interpret(location)?;
    let snapshot = match &mut metadata {
        Metadata::Group(group) if !is_trusted => Snapshot::load(location, group)?,
        _ => None,
    };
    if let (Some(snapshot), Metadata::Group(group), None) =
        (&snapshot, &mut metadata, &documents.v2_attributes)
    {
        snapshot.complete(location, documents);
        group.attributes.extend(documents.parse_v2_attributes().unwrap_or_default());
    }
    Ok((Node::new(location, metadata, Some(documents.main.clone()), None)?, snapshot))
}

/// Says which chunks an array does not see. They may be those of a hidden document's array.
pub(super) fn misnamed_chunks(array: &Array, extras: &[Extra]) -> Option<Error> {
    let first = extras.iter().find(|extra| extra.kind == ExtraKind::Misnamed)?;
    let example = array.metadata().key_encoding.key(&vec![0; array.shape().len()]);
    Some(Error::Invalid(format!(
        "{:?} holds {:?}, and by its metadata chunks have keys like {example:?}, so that one is never \
         read; correct the separator or the key encoding in the metadata, or remove the file",
        array.location().to_string(),
        first.name
    )))
}

pub(super) fn has_hidden_array(extras: &[Extra]) -> bool {
    extras.iter().any(|extra| extra.name == document::V2_ARRAY)
}
