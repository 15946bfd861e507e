//! Stores the documents of a new node and of its missing parents.

use std::sync::Arc;

use zarr_meta::{GroupMetadata, Json, ZarrFormat};
use zarr_store::Condition;

use crate::coordination::Coordination;
use crate::document::{self, Documents, Metadata, V2_ATTRIBUTES, V3};
use crate::driver::{Io, Tasks, run};
use crate::group::{Edit, edit_copies, refresh_copies_or_warn};
use crate::lease::Lease;
use crate::{Error, Location, Result, remove};

/// The format that a new node at `location` gets by default: that of the group above it, or else v3.
/// It fails if an array is above it.
pub fn default_format(location: &Location) -> Result<ZarrFormat> {
    Ok(run(location, async |io| Parents::of(io, location).await)?.zarr_format.unwrap_or_default())
}

impl Documents {
    async fn put_v2_attributes(
        &self,
        io: Io<'_>,
        location: &Location,
        condition: Condition<'_>,
    ) -> Result<()> {
        match &self.v2_attributes {
            Some(Ok(text)) => {
                document::put(io, location, V2_ATTRIBUTES, text.clone(), condition).await
            }
            Some(Err(oddity)) => Err(Error::odd(location, oddity)),
            None => Ok(()),
        }
    }

    async fn store(&self, io: Io<'_>, location: &Location) -> Result<()> {
        let has_conditions = Coordination::of(location).has_conditions();
        let condition = if has_conditions { Condition::Absent } else { Condition::Always };
        document::put(io, location, self.name, self.main.clone(), condition).await?;
        // Attributes that another writer has set in the meantime stay.
        match self.put_v2_attributes(io, location, condition).await {
            Err(error) if error.is_conflict() => Ok(()),
            stored => stored,
        }
    }

    /// Stores the node in place of the marker of an unfinished copy. The marker goes last.
    pub(crate) async fn replace_marker(&self, io: Io<'_>, location: &Location) -> Result<()> {
        Lease::confirm_groups(io, location).await?;
        self.put_v2_attributes(io, location, Condition::Always).await?;
        document::put(io, location, self.name, self.main.clone(), Condition::Always).await?;
        if self.name != V3 {
            document::delete(io, location, V3).await?;
        }
        Ok(())
    }

    /// Everything that can refuse the node is checked first. With an `intent`, a marker is stored,
    /// for [`replace_marker`](Self::replace_marker). Returns a warning for the user.
    pub(crate) async fn create(
        &self,
        io: Io<'_>,
        location: &Location,
        overwrite: bool,
        intent: Option<Json>,
    ) -> Result<Option<Arc<str>>> {
        let parents = self.check_parents(io, location).await?;
        self.make_room(io, location, overwrite).await?;
        parents.create(io, self.zarr_format()).await?;
        let marker = intent.map(|intent| self.stand_in(location, intent)).transpose()?;
        match marker.as_ref().unwrap_or(self).store(io, location).await {
            Err(error) if error.is_conflict() => Err(occupied(location, EXISTS)),
            Ok(()) if marker.is_none() => {
                Ok(refresh_copies_or_warn(io, location, self.zarr_format()).await)
            }
            stored => stored.map(|()| None),
        }
    }

    /// What is stored in place of these documents until the node is whole.
    pub(crate) fn stand_in(&self, location: &Location, intent: Json) -> Result<Self> {
        if !Coordination::of(location).shows_unfinished_work() {
            return Ok(self.clone());
        }
        Ok(Self::of_main(V3, document::encode(location, V3, &document::marker(intent))?.into()))
    }

    /// Fails unless the node can be a member of what is above it.
    pub(crate) async fn check_parents(&self, io: Io<'_>, location: &Location) -> Result<Parents> {
        location.check_writable()?;
        let parents = Parents::of(io, location).await?;
        if parents.zarr_format.is_some_and(|format| format != self.zarr_format()) {
            return Err(occupied(
                location,
                "the group above it is in the other Zarr format; ask for that one",
            ));
        }
        if let Some(name) = location.path().split('/').find(|name| is_reserved(name)) {
            return Err(occupied(location, &format!("{name:?} cannot be the name of a node")));
        }
        Ok(parents)
    }

    pub(crate) async fn make_room(
        &self,
        io: Io<'_>,
        location: &Location,
        overwrite: bool,
    ) -> Result<()> {
        let Some(old) = Self::fetch_main(io, location).await? else {
            return self.check_folder(io, location, overwrite).await;
        };
        if !overwrite {
            let is_unfinished =
                matches!(old.interpret(location), Err(Error::UnfinishedCopy { .. }));
            return Err(occupied(location, if is_unfinished { UNFINISHED } else { EXISTS }));
        }
        // A group's own files stay, so a new array must not find a chunk among them.
        if !self.is_group(location)? {
            let objects = io.list(location, location.path()).await?.objects;
            if let Some((name, _)) = objects.iter().find(|(name, _)| remove::is_chunk_key(name))
                && !remove::holds_chunks(io, location).await?
            {
                return Err(occupied(
                    location,
                    &format!("the group there holds the file {name:?}"),
                ));
            }
        }
        Lease::confirm_groups(io, location).await?;
        edit_copies(io, location, self.zarr_format(), Edit::Blank).await?;
        if Coordination::of(location).shows_unfinished_work()
            && !remove::holds_chunks(io, location).await?
        {
            remove::hide_group(io, location, &old).await?;
        }
        remove::remove_node(io, location).await?;
        self.check_folder(io, location, false).await
    }

    /// Fails if a folder that is no node has something that would become part of this one, such as
    /// old chunks or attributes, or with `must_be_empty` anything at all.
    async fn check_folder(
        &self,
        io: Io<'_>,
        location: &Location,
        must_be_empty: bool,
    ) -> Result<()> {
        let is_array = !self.is_group(location)?;
        let is_in_the_way = |name: &str| {
            must_be_empty || name == V2_ATTRIBUTES || (is_array && remove::is_chunk_key(name))
        };
        let holds =
            |name| occupied(location, &format!("it is not a Zarr node, and it holds {name:?}"));
        let listing = io.list(location, location.path()).await?;
        if let Some((name, _)) = listing.objects.iter().find(|(name, _)| is_in_the_way(name)) {
            return Err(holds(name));
        }
        for name in listing.folders.iter().filter(|name| is_in_the_way(name)) {
            io.walk_all(location, &location.key(name), |_, _| Err(holds(name))).await?;
        }
        Ok(())
    }
}

const EXISTS: &str = "there is one already";
const UNFINISHED: &str = "there is an unfinished one, which can be overwritten";

fn occupied(location: &Location, problem: &str) -> Error {
    Error::Occupied { location: location.to_string(), problem: problem.to_owned() }
}

fn is_reserved(name: &str) -> bool {
    document::ALL.contains(&name) || (!name.is_empty() && name.bytes().all(|byte| byte == b'.'))
}

/// The folders between a location and its store's root.
pub(crate) struct Parents {
    /// Those that are not groups yet, nearest first.
    missing: Vec<Location>,
    /// The format of the nearest group, which may be just above the store's root.
    pub zarr_format: Option<ZarrFormat>,
}

impl Parents {
    pub async fn of(io: Io<'_>, location: &Location) -> Result<Self> {
        let folders =
            Vec::from_iter(std::iter::successors(location.parent_group(), Location::parent_group));
        let fetch = |io, nth: usize| Documents::fetch_main(io, &folders[nth]);
        let found = io.map(Tasks::new(folders.len(), 0), fetch).await?;
        let mut parents = Self { missing: Vec::new(), zarr_format: None };
        for (folder, documents) in folders.into_iter().zip(found) {
            let Some(documents) = documents else {
                parents.missing.push(folder);
                continue;
            };
            if !documents.is_group(&folder)? {
                return Err(occupied(location, &format!("{:?} is an array", folder.to_string())));
            }
            parents.zarr_format.get_or_insert(documents.zarr_format());
        }
        let root = parents.missing.last().unwrap_or(location);
        if parents.zarr_format.is_none()
            && let Some((above, _)) = root.above()
        {
            let documents = match Documents::fetch_main(io, &above).await {
                // Credentials often reach no further than the store.
                Err(error) if error.is_forbidden() => None,
                fetched => fetched?,
            };
            let is_group = |it: &Documents| matches!(it.interpret(&above), Ok(Metadata::Group(_)));
            parents.zarr_format = documents.filter(is_group).map(|it| it.zarr_format());
        }
        Ok(parents)
    }

    /// Makes the missing ones groups, from the top down.
    pub async fn create(&self, io: Io<'_>, format: ZarrFormat) -> Result<()> {
        for parent in self.missing.iter().rev() {
            match Documents::of_group(parent, &GroupMetadata::new(format))?.store(io, parent).await
            {
                Err(error) if !error.is_conflict() => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}
