//! The objects, with conditions and versions as object stores have them.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use bytes::Bytes;
use zarr_store::{
    ByteRange, Condition, Error, Fetched, Listable, MemoryStore, Store, Version, Writable,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Versions {
    /// As on Google Cloud Storage and Azure, where every write gives a new one.
    Counters,
    /// As on S3: a hash of the content, and another if that came in parts.
    Hashes,
}

/// What a client knows of one state of an object.
#[derive(Debug, Clone, Copy)]
pub struct Tag {
    pub etag: u64,
    /// When that state began. No real bucket tells this, and only the excuse below uses it.
    since: u64,
}

#[derive(Debug, Clone, Copy)]
pub enum Wanted {
    Anything,
    Absent,
    Tagged(Tag),
}

impl From<Condition<'_>> for Wanted {
    fn from(condition: Condition) -> Self {
        match condition {
            Condition::Always => Self::Anything,
            Condition::Absent => Self::Absent,
            Condition::Unchanged(version) => Self::Tagged(*version.token().unwrap()),
        }
    }
}

pub struct Bucket {
    versions: Versions,
    /// The bytes, which the model reads directly.
    pub contents: MemoryStore,
    tags: BTreeMap<String, Tag>,
    /// When each key was last deleted.
    deletions: BTreeMap<String, u64>,
    /// Counts the changes.
    pub clock: u64,
}

impl Bucket {
    pub fn new(versions: Versions, contents: MemoryStore) -> Self {
        let mut bucket = Self {
            versions,
            contents,
            tags: BTreeMap::new(),
            deletions: BTreeMap::new(),
            clock: 0,
        };
        for (key, _) in bucket.contents.walk("").unwrap() {
            bucket.put(&key, &bucket.bytes(&key).unwrap(), false);
        }
        bucket
    }

    pub fn bytes(&self, key: &str) -> Option<Bytes> {
        self.contents.get(key, ByteRange::ALL, None).unwrap().map(|fetched| fetched.bytes)
    }

    pub fn get(
        &self,
        key: &str,
        range: ByteRange,
        wanted: Wanted,
    ) -> Result<Option<Fetched>, Error> {
        if !self.holds(key, wanted) {
            return Err(Error::conflict(key));
        }
        let tagged = |found: Fetched| {
            Fetched::new(found.bytes, found.size, Some(Version::new(self.tags[key])))
        };
        Ok(self.contents.get(key, range, None)?.map(tagged))
    }

    pub fn holds(&self, key: &str, wanted: Wanted) -> bool {
        match wanted {
            Wanted::Anything => true,
            Wanted::Absent => !self.tags.contains_key(key),
            Wanted::Tagged(seen) => self.tags.get(key).is_some_and(|tag| tag.etag == seen.etag),
        }
    }

    /// Whether a condition holds only because the object has come back to a state that it had left,
    /// after the time `start`. No client can guard against that.
    pub fn has_come_back(&self, key: &str, wanted: Wanted, start: u64) -> bool {
        match wanted {
            Wanted::Anything => false,
            Wanted::Absent => self.deletions.get(key).is_some_and(|&deleted| deleted > start),
            Wanted::Tagged(seen) => self.tags[key].since != seen.since,
        }
    }

    pub fn put(&mut self, key: &str, bytes: &[u8], is_in_parts: bool) {
        self.clock += 1;
        let etag = match self.versions {
            Versions::Counters => self.clock,
            Versions::Hashes => {
                BuildHasherDefault::<DefaultHasher>::new().hash_one((bytes, is_in_parts))
            }
        };
        // Parts are the only means to a new version of the same bytes, so twice is a return too.
        let stays = !is_in_parts && self.tags.get(key).is_some_and(|old| old.etag == etag);
        if !stays {
            self.tags.insert(key.to_owned(), Tag { etag, since: self.clock });
        }
        self.contents.put(key, &[bytes], Condition::Always).unwrap();
    }

    pub fn delete(&mut self, key: &str) {
        self.clock += 1;
        if self.tags.remove(key).is_some() {
            self.deletions.insert(key.to_owned(), self.clock);
        }
        self.contents.delete(key, Condition::Always).unwrap();
    }
}
