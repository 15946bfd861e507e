//! Kerchunk's references as a store: each key holds its bytes, or names a range of a file.

mod parse;
mod targets;

use std::any::Any;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use zarr_array::store::{
    self, ByteRange, Capabilities, Fetched, Listable, Listing, Pending, Result, Store, Version,
    join,
};
use zarr_array::{JsonObject, Location};

pub(crate) use self::parse::is_references;
use self::parse::{Reference, References};
use self::targets::Targets;
use crate::file::File;

/// As a [`FileStore`](crate::store::FileStore), it shows its keys under the key of its file.
#[derive(Debug)]
pub(crate) struct ReferenceStore {
    /// The list itself.
    pub file: Arc<File>,
    keys: BTreeMap<String, Reference>,
    targets: Targets,
}

/// The fingerprints of the list and of the file that a key refers to, if both are certain.
struct Fingerprint(Option<Vec<u8>>);

impl ReferenceStore {
    /// `json` is what `file` holds, and `folder` is the path or URL of the folder that it is in.
    pub fn new(
        file: Arc<File>,
        json: JsonObject,
        folder: &Path,
        options: &store::StoreOptions,
    ) -> Result<Self> {
        let References { keys, urls } = parse::parse(json).map_err(|fault| fault.at(&file.key))?;
        let targets = Targets::new(folder, &urls, options);
        let targets = targets
            .map_err(|problem| store::Error::Open { location: file.key.clone(), problem })?;
        let keys = keys.into_iter().map(|(key, reference)| (join(&file.key, &key), reference));
        Ok(Self { keys: keys.collect(), file, targets })
    }

    pub fn of(location: &Location) -> Option<&Self> {
        (&**location.store() as &dyn Any).downcast_ref()
    }

    /// Whether a read has found that a file which is referred to has changed.
    pub fn has_met_change(&self) -> bool {
        self.targets.has_met_change()
    }

    async fn size_of(&self, reference: &Reference) -> Result<u64> {
        match reference {
            Reference::Inline(bytes) => Ok(bytes.len() as u64),
            Reference::Elsewhere(_, Some(range)) => Ok(range.end - range.start),
            Reference::Elsewhere(place, None) => {
                let file = self.targets.file(*place)?;
                file.read(0..0).await.map(|_| file.size())
            }
        }
    }

    async fn fetch(&self, key: &str, range: ByteRange) -> Result<Option<Fetched>> {
        self.file.check()?;
        let Some(reference) = self.keys.get(key) else { return Ok(None) };
        let size = self.size_of(reference).await?;
        let wanted = range.resolve(key, size)?;
        let (bytes, theirs) = match reference {
            Reference::Inline(bytes) => {
                (bytes.slice(wanted.start as usize..wanted.end as usize), Some(&[][..]))
            }
            Reference::Elsewhere(place, within) => {
                let file = self.targets.file(*place)?;
                let start = within.as_ref().map_or(0, |within| within.start);
                (file.read(start + wanted.start..start + wanted.end).await?, file.fingerprint())
            }
        };
        let both =
            self.file.fingerprint().zip(theirs).map(|(ours, theirs)| [ours, theirs].concat());
        Ok(Some(Fetched::new(bytes, size, Some(Version::new(Fingerprint(both))))))
    }

    fn below(&self, folder: &str) -> impl Iterator<Item = (&String, &Reference)> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        self.keys.range(prefix.clone()..).take_while(move |(key, _)| key.starts_with(&prefix))
    }
}

impl Store for ReferenceStore {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.remote = self.targets.is_remote;
        capabilities.has_checksums = self.file.store.capabilities().has_checksums;
        capabilities
    }

    fn get(&self, key: &str, range: ByteRange, _: Option<&Version>) -> Result<Option<Fetched>> {
        pollster::block_on(self.fetch(key, range))
    }

    fn get_async(
        self: Arc<Self>,
        key: String,
        range: ByteRange,
        _: Option<Version>,
    ) -> Pending<Option<Fetched>> {
        Box::pin(async move { self.fetch(&key, range).await })
    }

    /// Each file has one state for as long as the store is open, and any other is an error.
    fn is_current(&self, key: &str, _: &Version) -> Result<bool> {
        Ok(self.get(key, ByteRange::NONE, None)?.is_some())
    }

    fn fingerprint(&self, version: &Version) -> Option<Vec<u8>> {
        version.token::<Fingerprint>()?.0.clone()
    }

    fn address(&self) -> Option<String> {
        self.file.store.address()
    }

    fn as_listable(&self) -> Option<&dyn Listable> {
        Some(self)
    }
}

impl Listable for ReferenceStore {
    fn list(&self, folder: &str) -> Result<Listing> {
        let mut listing =
            Listing::from_keys(folder, self.below(folder).map(|(key, _)| (&**key, 0)));
        for (name, size) in &mut listing.objects {
            *size = pollster::block_on(self.size_of(&self.keys[&join(folder, name)]))?;
        }
        Ok(listing)
    }

    fn walk(&self, folder: &str) -> Result<Vec<(String, u64)>> {
        let sized = |(key, reference): (&String, _)| {
            Ok((key.clone(), pollster::block_on(self.size_of(reference))?))
        };
        self.below(folder).map(sized).collect()
    }
}
