//! Zip archives, read in place by range.

mod checksums;
mod directory;
mod header;
mod misnamed;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use checksums::Checksums;
use header::Header;
pub use writer::ZipWriter;

use crate::key::check_folder;
use crate::{
    ByteRange, Capabilities, Error, Fetched, Listable, Listing, Pending, Result, Store, Version,
    check_key,
};

/// Deflate spends at least two bits on a run of 258 bytes.
const MAX_RATIO: u64 = 1032;

/// The entries of a zip archive that is an object in another store, for reading only.
/// Of several entries with one name the last counts.
///
/// An entry whose own header disagrees with the directory is damaged, under both of their names.
#[derive(Debug)]
pub struct ZipStore {
    archive: Archive,
    /// All entries, sorted by name.
    entries: Vec<Entry>,
    /// The position there of the entry that counts for each key.
    keys: BTreeMap<String, usize>,
    misnamed: Mutex<BTreeSet<String>>,
    /// Whether every entry's header has been read.
    is_searched: AtomicBool,
    number: u64,
}

/// One version of the archive's bytes.
#[derive(Debug)]
struct Archive {
    store: Arc<dyn Store>,
    key: String,
    version: Option<Version>,
    size: u64,
}

#[derive(Debug)]
struct Entry {
    name: Vec<u8>,
    header_start: u64,
    header: OnceLock<Header>,
    stored_size: u64,
    size: u64,
    crc32: u32,
    method: Method,
}

#[derive(Debug, PartialEq)]
enum Method {
    Stored,
    Deflated,
    Unsupported,
}

/// The version of a compressed entry is its contents, so that one read inflates it once.
struct Inflated(Bytes);

impl Archive {
    async fn bytes(&self, range: Range<u64>) -> Result<Bytes> {
        let (key, span) = (self.key.clone(), ByteRange::Span(range.clone()));
        let fetched = self.store.clone().get_async(key, span, self.version.clone()).await?;
        match fetched.filter(|fetched| fetched.size == self.size) {
            Some(Fetched { bytes, .. }) if bytes.len() as u64 == range.end - range.start => {
                Ok(bytes)
            }
            Some(_) => Err(damaged(&self.key, "an entry lies past its end")),
            None => Err(Error::conflict(&self.key)),
        }
    }
}

fn damaged(key: &str, problem: &str) -> Error {
    Error::io("unzip", key, io::Error::new(io::ErrorKind::InvalidData, problem))
}

/// At most the first `size` bytes that `stored` holds.
fn inflate(stored: &[u8], size: u64) -> io::Result<Vec<u8>> {
    let zeros = usize::try_from(size).map_err(drop).and_then(bytemuck::allocation::try_zeroed_vec);
    let mut whole = zeros.map_err(|()| io::ErrorKind::OutOfMemory)?;
    if let Ok(len) = libdeflater::Decompressor::new().deflate_decompress(stored, &mut whole) {
        whole.truncate(len);
        return Ok(whole);
    }
    // Unlike libdeflate, this decoder can stop early, and says what is wrong.
    whole.clear();
    flate2::bufread::DeflateDecoder::new(stored).take(size).read_to_end(&mut whole)?;
    Ok(whole)
}

impl ZipStore {
    /// Reads the directory of the archive at `key` in `store`.
    pub fn open(store: Arc<dyn Store>, key: &str) -> Result<Self> {
        let (archive, mut entries) = directory::read(store, key)?;
        // This keeps the order of entries with one name, so the last gets the key.
        entries.sort_by(|(_, a), (_, b)| a.name.cmp(&b.name));
        let (names, entries): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
        // This leaves out the entries for folders, too.
        let keys = names.into_iter().zip(0..).filter(|(name, _)| check_key(name).is_ok()).collect();
        let zip = Self {
            archive,
            entries,
            keys,
            misnamed: Mutex::default(),
            is_searched: AtomicBool::new(false),
            number: crate::object::unique_number(),
        };
        pollster::block_on(zip.search_on_opening())?;
        Ok(zip)
    }

    async fn data_start(&self, key: &str, entry: &Entry) -> Result<u64> {
        let what = match self.header(entry).await? {
            Header::Agrees { data_start } => return Ok(*data_start),
            Header::Names(name) => {
                format!("its name, which may be {:?}", String::from_utf8_lossy(name))
            }
            Header::Differs(what) => (*what).to_owned(),
        };
        Err(damaged(key, &format!("the entry and the archive's directory disagree on {what}")))
    }

    async fn data(&self, key: &str, entry: &Entry, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let start = self.data_start(key, entry).await?;
        self.archive.bytes(start + range.start..start + range.end).await
    }

    /// The sorted keys that start with `prefix`, and their sizes. A misnamed entry is among them
    /// under its real name, so that whoever reads them all meets the damage.
    fn keys_from(&self, prefix: &str) -> Vec<(String, u64)> {
        let within =
            self.keys.range(prefix.to_owned()..).take_while(|(key, _)| key.starts_with(prefix));
        let mut found =
            Vec::from_iter(within.map(|(key, &at)| (key.clone(), self.entries[at].size)));
        let misnamed = self.misnamed();
        let unlisted =
            misnamed.iter().filter(|key| key.starts_with(prefix) && !self.keys.contains_key(*key));
        found.extend(unlisted.map(|key| (key.clone(), 0)));
        found.sort();
        found
    }

    async fn inflate(&self, key: &str, entry: &Entry, range: &ByteRange) -> Result<Bytes> {
        if entry.size > entry.stored_size.saturating_add(1).saturating_mul(MAX_RATIO) {
            return Err(damaged(key, "it claims more bytes than deflate can pack into so few"));
        }
        // A deflated entry has no ranges, so it is held whole, and a small one can unpack to a lot.
        let limit = match *range {
            ByteRange::Whole { limit } if limit <= 4 << 30 => limit,
            _ => entry.stored_size.saturating_mul(64).clamp(64 << 20, 4 << 30),
        };
        if entry.size > limit {
            let Entry { stored_size, size, .. } = entry;
            let problem = format!(
                "its {stored_size} bytes would inflate to {size}, past the limit of {limit}; unpack the archive"
            );
            let cause = io::Error::new(io::ErrorKind::FileTooLarge, problem);
            return Err(Error::io("unzip", key, cause));
        }
        let stored = self.data(key, entry, 0..entry.stored_size).await?;
        let whole = inflate(&stored, entry.size).map_err(|cause| Error::io("unzip", key, cause))?;
        Ok(whole.into())
    }

    async fn fetch(
        &self,
        key: &str,
        range: ByteRange,
        version: Option<&Version>,
    ) -> Result<Option<Fetched>> {
        check_key(key)?;
        let entry = self.keys.get(key).map(|&at| &self.entries[at]);
        if entry.is_none() {
            self.search_around(key).await?;
        }
        if self.misnamed().contains(key) {
            return Err(damaged(key, "the archive's directory lists it under another name"));
        }
        let Some(entry) = entry else { return Ok(None) };
        self.data_start(key, entry).await?;
        let size = entry.size;
        let wanted = range.resolve(key, size)?;
        let check = |whole: Bytes| {
            let mut crc = flate2::Crc::new();
            crc.update(&whole);
            let is_intact = whole.len() as u64 == size && crc.sum() == entry.crc32;
            is_intact.then_some(whole).ok_or_else(|| damaged(key, "its checksum does not match"))
        };
        let (bytes, version) = match (&entry.method, version.and_then(Version::token)) {
            (Method::Stored, _) => {
                let bytes = self.data(key, entry, wanted.clone()).await?;
                let known = version.filter(|version| version.token::<Checksums>().is_some());
                let version = known.cloned().unwrap_or_else(|| Version::new(Checksums::default()));
                let checksums = version.token::<Checksums>().expect("it was just checked or made");
                if checksums.add(wanted.start, &bytes, size).is_some_and(|crc| crc != entry.crc32) {
                    return Err(damaged(key, "its checksum does not match"));
                }
                (bytes, version)
            }
            (Method::Deflated, known) => {
                let whole = match known {
                    Some(Inflated(whole)) => whole.clone(),
                    None => check(self.inflate(key, entry, &range).await?)?,
                };
                (
                    whole.slice(wanted.start as usize..wanted.end as usize),
                    Version::weak(Inflated(whole)),
                )
            }
            (Method::Unsupported, _) => {
                return Err(damaged(
                    key,
                    "it is encrypted, or compressed with a method other than deflate",
                ));
            }
        };
        Ok(Some(Fetched::new(bytes, size, Some(version))))
    }
}

impl Store for ZipStore {
    fn capabilities(&self) -> Capabilities {
        Capabilities { remote: self.is_remote(), has_checksums: true, ..Capabilities::default() }
    }

    fn get(
        &self,
        key: &str,
        range: ByteRange,
        version: Option<&Version>,
    ) -> Result<Option<Fetched>> {
        pollster::block_on(self.fetch(key, range, version))
    }

    fn get_async(
        self: Arc<Self>,
        key: String,
        range: ByteRange,
        version: Option<Version>,
    ) -> Pending<Option<Fetched>> {
        Box::pin(async move { self.fetch(&key, range, version.as_ref()).await })
    }

    fn is_current(&self, key: &str, _: &Version) -> Result<bool> {
        Ok(self.keys.contains_key(key))
    }

    /// An open archive never changes, though another may be opened at its address.
    fn fingerprint(&self, version: &Version) -> Option<Vec<u8>> {
        version.is_strong().then(|| self.number.to_le_bytes().into())
    }

    fn current_fingerprint(&self, _: &str) -> Option<Vec<u8>> {
        Some(self.number.to_le_bytes().into())
    }

    fn address(&self) -> Option<String> {
        let folder = self.archive.store.address()?;
        Some(format!("{}/{}", folder.trim_end_matches('/'), self.archive.key))
    }

    fn as_listable(&self) -> Option<&dyn Listable> {
        Some(self)
    }
}

impl Listable for ZipStore {
    fn list(&self, folder: &str) -> Result<Listing> {
        check_folder(folder)?;
        let keys = self.keys_from(folder);
        Ok(Listing::from_keys(folder, keys.iter().map(|(key, size)| (key.as_str(), *size))))
    }

    fn walk(&self, folder: &str) -> Result<Vec<(String, u64)>> {
        check_folder(folder)?;
        pollster::block_on(self.search_before_walk())?;
        Ok(self.keys_from(&if folder.is_empty() { String::new() } else { format!("{folder}/") }))
    }
}
