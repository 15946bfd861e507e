//! Stores the documents of a new node and of its missing parents.

use zarr_meta::{GroupMetadata, Json, JsonObject, ZarrFormat};
use zarr_store::Condition;

use crate::document::{self, V2_ATTRIBUTES, V3};
use crate::{Error, Location, Result, remove};

/// The stored text of a node.
pub(crate) struct Documents {
    name: &'static str,
    pub main: String,
    v2_attributes: Option<String>,
}

impl Documents {
    pub fn new(
        location: &Location,
        name: &'static str,
        main: &Json,
        attributes: &JsonObject,
    ) -> Result<Self> {
        let v2_attributes = (name != V3)
            .then(|| document::encode(location, V2_ATTRIBUTES, &attributes.clone().into()));
        Ok(Self {
            name,
            main: document::encode(location, name, main)?,
            v2_attributes: v2_attributes.transpose()?,
        })
    }

    pub fn of_group(location: &Location, group: &GroupMetadata) -> Result<Self> {
        Self::new(
            location,
            document::group_document(group.zarr_format),
            &group.to_json(),
            &group.attributes,
        )
    }

    fn zarr_format(&self) -> ZarrFormat {
        format_of(self.name)
    }

    fn store(&self, location: &Location) -> Result<()> {
        let condition = if location.store().capabilities().conditional_put {
            Condition::Absent
        } else {
            Condition::Always
        };
        document::put(location, self.name, &self.main, condition)?;
        // Attributes that another writer has set in the meantime stay.
        match self
            .v2_attributes
            .as_ref()
            .map(|text| document::put(location, V2_ATTRIBUTES, text, condition))
        {
            Some(Err(error)) if !error.is_conflict() => Err(error),
            _ => Ok(()),
        }
    }

    /// Stores the node in place of the marker of an unfinished copy. The marker goes last.
    pub fn replace_marker(&self, location: &Location) -> Result<()> {
        self.v2_attributes
            .iter()
            .try_for_each(|text| document::put(location, V2_ATTRIBUTES, text, Condition::Always))?;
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
        let is_node = document::fetch_main(location)?.is_some();
        if is_node && !overwrite {
            return Err(occupied(location, EXISTS));
        }
        let (store, folder) = (location.store(), location.path());
        let listing = store.list(folder)?;
        // Old chunks or attributes would become part of the new node.
        let is_array =
            !document::is_group(self.name, &Json::parse(self.main.as_bytes()).unwrap_or_default());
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

fn format_of(document: &str) -> ZarrFormat {
    if document == V3 { ZarrFormat::V3 } else { ZarrFormat::V2 }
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
            match document::fetch_main(&parent)? {
                None => parents.missing.push(parent),
                Some((name, stored))
                    if document::is_group(name, &document::parse(&parent, name, &stored)?) =>
                {
                    parents.zarr_format.get_or_insert(format_of(name));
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
