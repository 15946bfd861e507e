//! Stores the documents of a new node and of its missing parents.

use zarr_meta::{GroupMetadata, ZarrFormat};
use zarr_store::Condition;

use crate::document::{self, Documents, V2_ATTRIBUTES, V3};
use crate::{Error, Location, Result, remove};

impl Documents {
    fn put_v2_attributes(&self, location: &Location, condition: Condition) -> Result<()> {
        match &self.v2_attributes {
            Some(Ok(text)) => document::put(location, V2_ATTRIBUTES, text, condition),
            Some(Err(oddity)) => Err(Error::odd(location, oddity)),
            None => Ok(()),
        }
    }

    fn store(&self, location: &Location) -> Result<()> {
        let condition = if location.store().capabilities().conditional_put {
            Condition::Absent
        } else {
            Condition::Always
        };
        document::put(location, self.name, &self.main, condition)?;
        // Attributes that another writer has set in the meantime stay.
        match self.put_v2_attributes(location, condition) {
            Err(error) if error.is_conflict() => Ok(()),
            stored => stored,
        }
    }

    /// Stores the node in place of the marker of an unfinished copy. The marker goes last.
    pub fn replace_marker(&self, location: &Location) -> Result<()> {
        self.put_v2_attributes(location, Condition::Always)?;
        document::put(location, self.name, &self.main, Condition::Always)?;
        Ok(if self.name == V3 {
            Ok(())
        } else {
            location.store().delete(&location.key(V3), Condition::Always)
        }?)
    }

    pub fn create(&self, location: &Location, overwrite: bool) -> Result<()> {
        self.prepare(location, overwrite)?;
        self.store(location)
            .map_err(|error| if error.is_conflict() { occupied(location, EXISTS) } else { error })
    }

    /// Makes room and parents for the node. Everything that can refuse it is checked first.
    pub fn prepare(&self, location: &Location, overwrite: bool) -> Result<()> {
        location.check_writable()?;
        let parents = Parents::of(location)?;
        if parents.zarr_format.is_some_and(|format| format != self.zarr_format()) {
            return Err(occupied(location, "the group above it is in the other Zarr format"));
        }
        if let Some(name) = location.path().split('/').find(|name| is_reserved(name)) {
            return Err(occupied(location, &format!("{name:?} cannot be the name of a node")));
        }
        self.make_room(location, overwrite)?;
        for parent in parents.missing.iter().rev() {
            match Self::of_group(parent, &GroupMetadata::new(self.zarr_format()))?.store(parent) {
                Err(error) if !error.is_conflict() => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    fn make_room(&self, location: &Location, overwrite: bool) -> Result<()> {
        let is_node = Self::fetch_main(location)?.is_some();
        if is_node && !overwrite {
            return Err(occupied(location, EXISTS));
        }
        let (store, folder) = (location.store(), location.path());
        let listing = store.list(folder)?;
        // Old chunks or attributes would become part of the new node.
        let is_array = !self.is_group(location)?;
        if is_node {
            // A group's own files stay, so a new array must not find a chunk among them.
            let mut kept =
                listing.objects.iter().filter(|(name, _)| is_array && remove::is_chunk_key(name));
            if let Some((name, _)) = kept.next()
                && !remove::holds_chunks(location, folder)?
            {
                return Err(occupied(
                    location,
                    &format!("the group there holds the file {name:?}"),
                ));
            }
            remove::remove_node(location)?;
            return self.make_room(location, false);
        }
        let is_in_the_way = |name: &str| {
            overwrite || name == V2_ATTRIBUTES || (is_array && remove::is_chunk_key(name))
        };
        let mut found =
            listing.objects.into_iter().map(|(name, _)| name).find(|name| is_in_the_way(name));
        for name in listing.folders.into_iter().filter(|name| is_in_the_way(name)) {
            if found.is_none() && !store.walk(&location.key(&name))?.is_empty() {
                found = Some(name);
            }
        }
        found.map_or(Ok(()), |name| {
            Err(occupied(location, &format!("it is not a Zarr node, and it holds {name:?}")))
        })
    }
}

const EXISTS: &str = "there is one already";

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
    /// The format of the nearest group.
    pub zarr_format: Option<ZarrFormat>,
}

impl Parents {
    pub fn of(location: &Location) -> Result<Self> {
        let mut parents = Self { missing: Vec::new(), zarr_format: None };
        for parent in std::iter::successors(location.parent(), Location::parent) {
            match Documents::fetch_main(&parent)? {
                None => parents.missing.push(parent),
                Some(documents) if documents.is_group(&parent)? => {
                    parents.zarr_format.get_or_insert(documents.zarr_format());
                }
                Some(_) => {
                    return Err(occupied(
                        location,
                        &format!("{:?} is an array", parent.to_string()),
                    ));
                }
            }
        }
        Ok(parents)
    }
}
