//! Finds every node and file under a location. Copying, comparing and verifying all start here, so
//! they see the same things.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use zarr_meta::{GroupMetadata, Json, ZarrFormat};
use zarr_store::join;

use super::objects::{if_listable, relative};
use crate::document::{Documents, Guess, Lookup, Metadata};
use crate::driver::{self, Io, Tasks};
use crate::group::{NODE_COST, Snapshot, too_deep};
use crate::limits::MAX_DEPTH;
use crate::{Array, Error, IntoLocation, Location, Node, Result};

/// A node that [`members`] has found, whether or not it can be opened.
#[derive(Debug)]
#[non_exhaustive]
pub struct Member {
    /// The path below the root, which is empty for the root itself.
    pub path: String,
    /// The node, or why it does not open, such as a codec that this library lacks.
    pub node: Result<Node>,
    /// Where it is.
    pub location: Location,
    /// `None` if they could not be fetched.
    pub documents: Option<Documents>,
    /// False for a node that only consolidated metadata describes.
    pub is_stored: bool,
    /// A group's consolidated metadata.
    snapshot: Option<Arc<Snapshot>>,
    /// The keys in a group's folder, and in the folders below it that are no nodes.
    pub loose_keys: Vec<String>,
}

/// The node at `root` and all below it, each group before its members. Unlike
/// [`Group::walk`](crate::Group::walk), this also finds nodes below folders that have no document,
/// and nodes that only consolidated metadata describes.
///
/// Where the options [trust](crate::Options::use_consolidated) consolidated metadata and there is
/// some, it alone is read.
///
/// # Errors
///
/// [`Error::NotFound`] if there is no node, and an error if folders nest too deep or a request fails.
pub fn members(root: impl IntoLocation) -> Result<Vec<Member>> {
    members_of(&root.into_location()?)
}

fn members_of(root: &Location) -> Result<Vec<Member>> {
    driver::run(root, async |io| find_members(io, root).await)
}

async fn find_members(io: Io<'_>, root: &Location) -> Result<Vec<Member>> {
    let mut search = Search { root, snapshots: Vec::new(), guess: Guess::V3 };
    let mut first = search.member(io, String::new()).await?;
    if first.is_none() {
        let mut lookup = Lookup::new(io, root, Guess::V3);
        let snapshot = Snapshot::load(&mut lookup, &mut GroupMetadata::new(ZarrFormat::V2)).await?;
        search.snapshots.extend(snapshot);
        first = search.member(io, String::new()).await?;
        search.snapshots.clear();
    }
    let first = first
        .ok_or_else(|| Error::NotFound { wanted: "array or group", location: root.to_string() })?;
    if first.documents.is_none() {
        return first.node.map(|_| Vec::new());
    }
    search.with_descendants(io, first).await
}

#[derive(Clone)]
struct Search<'a> {
    root: &'a Location,
    /// Those of the groups above the folder that is being searched, outermost first.
    snapshots: Vec<Arc<Snapshot>>,
    guess: Guess,
}

/// What is below a folder.
#[derive(Default)]
struct Found {
    members: Vec<Member>,
    /// The keys that belong to none of those.
    loose_keys: Vec<String>,
}

impl Search<'_> {
    async fn with_descendants(&self, io: Io<'_>, mut member: Member) -> Result<Vec<Member>> {
        let Some(documents) = member.documents.as_ref().filter(|_| member.is_group()) else {
            return Ok(vec![member]);
        };
        let mut below = Self { guess: Guess::member_of(documents.zarr_format()), ..self.clone() };
        below.snapshots.extend(member.snapshot.clone());
        let Found { mut members, loose_keys } = below.folder(io, &member.path).await?;
        member.loose_keys =
            loose_keys.iter().map(|key| relative(&member.location, key).to_owned()).collect();
        members.insert(0, member);
        Ok(members)
    }

    /// Boxed, since folders nest.
    fn folder<'f>(&'f self, io: Io<'f>, path: &'f str) -> LocalBoxFuture<'f, Result<Found>> {
        Box::pin(async move {
            if path.split('/').count() > MAX_DEPTH {
                return Err(too_deep(path));
            }
            let location = self.root.join(path)?;
            let listing = match self.snapshots.is_empty() {
                true => Some(io.list(&location, location.path()).await?),
                false if location.trusts_consolidated() => None,
                false => if_listable(io.list(&location, location.path()).await)?,
            };
            let listing = listing.unwrap_or_default();
            let consolidated =
                self.snapshots.iter().flat_map(|snapshot| snapshot.folders(location.path()));
            let names = Vec::from_iter(BTreeSet::from_iter(consolidated.chain(listing.folders)));

            let mut found = Found::default();
            found.loose_keys.extend(listing.objects.iter().map(|(name, _)| location.key(name)));
            let search = |io, nth: usize| self.subfolder(io, join(path, &names[nth]));
            for more in io.map(Tasks::new(names.len(), NODE_COST), search).await? {
                found.members.extend(more.members);
                found.loose_keys.extend(more.loose_keys);
            }
            Ok(found)
        })
    }

    async fn subfolder(&self, io: Io<'_>, path: String) -> Result<Found> {
        let Some(member) = Box::pin(self.member(io, path.clone())).await? else {
            return self.folder(io, &path).await;
        };
        Ok(Found { members: self.with_descendants(io, member).await?, loose_keys: Vec::new() })
    }

    async fn member(&self, io: Io<'_>, path: String) -> Result<Option<Member>> {
        let location = self.root.join(&path)?;
        let is_trusted = location.trusts_consolidated() && !self.snapshots.is_empty();
        let mut lookup =
            Lookup::new(io, &location, if is_trusted { Guess::V3 } else { self.guess });
        let stored = if is_trusted { Ok(None) } else { Documents::look_up(&mut lookup).await };
        let is_stored = !matches!(stored, Ok(None));
        let copy = || self.snapshots.iter().find_map(|snapshot| snapshot.documents(&location));
        let (documents, opened) = match stored.map(|stored| stored.or_else(copy)) {
            Ok(None) => return Ok(None),
            Ok(Some(mut documents)) => {
                self.snapshots
                    .iter()
                    .for_each(|snapshot| snapshot.complete(&location, &mut documents));
                let opened = open(&mut lookup, &mut documents, is_stored, is_trusted).await;
                (Some(documents), opened)
            }
            Err(error) => (None, Err(error)),
        };
        lookup.end().await;
        let snapshot = opened.as_ref().ok().and_then(|(_, snapshot)| snapshot.clone());
        let node = opened.map(|(node, _)| node);
        Ok(Some(Member {
            path,
            node,
            location,
            documents,
            is_stored,
            snapshot,
            loose_keys: Vec::new(),
        }))
    }
}

impl Member {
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

    /// The node, if it is an array that opens.
    pub fn array(&self) -> Option<&Array> {
        if let Ok(Node::Array(array)) = &self.node { Some(array) } else { None }
    }

    /// Whether it is a group, even one that does not open.
    pub fn is_group(&self) -> bool {
        match (&self.node, &self.documents) {
            (Ok(node), _) => matches!(node, Node::Group(_)),
            (Err(Error::UnfinishedCopy { .. }), _) | (_, None) => false,
            (_, Some(documents)) => documents.is_group(&self.location).unwrap_or(false),
        }
    }

    /// The paths below this group that its consolidated metadata describes, if it has some.
    pub fn consolidated_paths(&self) -> Option<Vec<String>> {
        Some(self.snapshot.as_ref()?.paths_below(self.location.path()).map(str::to_owned).collect())
    }

    /// The nodes as that metadata describes them, by their path in the store.
    pub fn consolidated_nodes(&self) -> Result<Option<BTreeMap<String, Result<Node>>>> {
        let Some(snapshot) = &self.snapshot else { return Ok(None) };
        driver::run(&self.location, async |io| {
            let mut nodes = BTreeMap::new();
            for path in snapshot.paths_below(self.location.path()) {
                let location = self.location.join(path)?;
                let node = snapshot.open(io, &location).await.transpose();
                nodes.extend(node.map(|node| (location.path().to_owned(), node)));
            }
            Ok(Some(nodes))
        })
    }
}

/// The node, and a group's own consolidated metadata unless that of a group above is trusted.
async fn open(
    lookup: &mut Lookup<'_>,
    documents: &mut Documents,
    is_stored: bool,
    is_trusted: bool,
) -> Result<(Node, Option<Arc<Snapshot>>)> {
    let location = lookup.location;
    let mut metadata = documents.interpret(location)?;
    let snapshot = match &mut metadata {
        Metadata::Group(group) if !is_trusted => Snapshot::load(lookup, group).await?,
        _ => None,
    };
    if let (Some(snapshot), Metadata::Group(group), None) =
        (&snapshot, &mut metadata, &documents.v2_attributes)
    {
        snapshot.complete(location, documents);
        group.attributes.extend(documents.parse_v2_attributes().unwrap_or_default());
    }
    let document = is_stored.then(|| documents.main.clone());
    Ok((Node::new(lookup.io, location, metadata, document, None).await?, snapshot))
}
