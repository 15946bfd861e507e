//! A store in a folder.

mod change;
mod listing;
mod lock_file;
mod mount;
mod names;
mod open_file;
mod reads;
mod sync;
mod sys;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use change::{Change, FileUpload};
use lock_file::LockFile;
use mount::Mount;
use open_file::OpenFile;
use reads::Reads;

use crate::pending::HeldCondition;
use crate::{
    ByteRange, Capabilities, Condition, Disk, Error, Fetched, Listable, Listing, Lock, LockOptions,
    Lockable, Page, Pending, Result, Store, Upload, Version, Writable, check_key, join,
};

/// One file for each key, under a root folder that is made by the first write.
///
/// A write locks `<key>.__lock`, checks its condition, fills that file and renames it over the
/// key. So readers need no lock, and a crash leaves the old object whole. A file that replaces
/// another is synced first, so a power cut does too. A new file is left to the system until
/// [`Disk::sync`] is called for it.
#[derive(Debug, Clone)]
pub struct LocalStore {
    root: PathBuf,
    durable: bool,
    no_sync: bool,
    /// For the locks that writes take.
    lock_options: LockOptions,
    reads: Arc<Reads>,
    mount: Arc<OnceLock<Mount>>,
}

/// How often a file is opened anew because another machine has replaced it meanwhile.
const STALE_ATTEMPTS: usize = 8;

/// Whether a read has failed because its file was shortened in place, or replaced on NFS or Windows.
fn is_overtaken(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::StaleNetworkFileHandle)
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn read_error(key: &str, cause: io::Error) -> Error {
    if is_overtaken(&cause) { Error::conflict(key) } else { Error::io("read", key, cause) }
}

impl LocalStore {
    /// The store at `root`. A relative path is fixed now, against the current directory.
    pub fn new(root: impl AsRef<Path>) -> Self {
        let root = root.as_ref();
        let root = std::path::absolute(root).unwrap_or_else(|_| root.to_owned());
        let (lock_options, reads, mount) = Default::default();
        Self { root, durable: false, no_sync: false, lock_options, reads, mount }
    }

    /// Makes each write and deletion reach the disk, file and folders, before it returns.
    pub fn durable(self, durable: bool) -> Self {
        Self { durable, ..self }
    }

    /// Never waits for the disk, unless the store is [`durable`](Self::durable). This is for scratch
    /// data: after a power cut, any of it may be damaged.
    pub fn no_sync(self, no_sync: bool) -> Self {
        Self { no_sync, ..self }
    }

    fn path(&self, key: &str) -> Result<PathBuf> {
        check_key(key)?;
        names::check(key)?;
        // `join` would allocate twice.
        let mut path = PathBuf::with_capacity(self.root.as_os_str().len() + 1 + key.len());
        path.extend([&self.root, Path::new(key)]);
        Ok(path)
    }

    /// The path of a key that is about to be looked up.
    fn fresh_path(&self, key: &str) -> Result<PathBuf> {
        let path = self.path(key)?;
        if self.mount().caches_names {
            mount::forget_name(&path);
        }
        Ok(path)
    }

    fn holds(path: &Path, condition: Condition) -> io::Result<bool> {
        let look_up = || sys::patiently(sys::WAIT_TO_OPEN, || sys::look_up(path));
        match condition {
            Condition::Always => Ok(true),
            Condition::Absent => Ok(look_up()?.is_none()),
            Condition::Unchanged(version) => {
                let now = look_up()?;
                Ok(version
                    .token::<OpenFile>()
                    .is_some_and(|open| now.as_ref() == Some(&open.stamp)))
            }
        }
    }

    fn get_current(&self, key: &str, range: &ByteRange) -> Result<Option<Fetched>> {
        let open =
            OpenFile::open(&self.fresh_path(key)?).map_err(|cause| read_error(key, cause))?;
        open.map(|open| self.get_version(key, range, Version::new(open))).transpose()
    }

    fn get_version(&self, key: &str, range: &ByteRange, version: Version) -> Result<Fetched> {
        let open = version.token::<OpenFile>().ok_or_else(|| Error::conflict(key))?;
        let size = open.stamp.len;
        let stored_by = open.stored_by();
        let range = range.resolve(key, size)?;
        let bytes = usize::try_from(range.end - range.start)
            .map_err(drop)
            .and_then(bytemuck::allocation::try_zeroed_vec);
        let mut bytes =
            bytes.map_err(|()| Error::io("read", key, ErrorKind::OutOfMemory.into()))?;
        self.read_at(key, Some(&version), range.start, &mut bytes)?;
        Ok(Fetched::new(bytes.into(), size, Some(version)).dated(stored_by))
    }
}

impl Store for LocalStore {
    fn capabilities(&self) -> Capabilities {
        Capabilities::conditional()
    }

    fn get(
        &self,
        key: &str,
        range: ByteRange,
        version: Option<&Version>,
    ) -> Result<Option<Fetched>> {
        if let Some(version) = version {
            return self.get_version(key, &range, version.clone()).map(Some);
        }
        for _ in 1..STALE_ATTEMPTS {
            match self.get_current(key, &range) {
                Err(Error::Conflict { .. }) => {}
                outcome => return outcome,
            }
        }
        self.get_current(key, &range)
    }

    fn read_at(
        &self,
        key: &str,
        version: Option<&Version>,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<()> {
        let current = match version {
            Some(_) => None,
            None => self.get(key, ByteRange::NONE, None)?.and_then(|fetched| fetched.version),
        };
        let open = version.or(current.as_ref()).and_then(Version::token::<OpenFile>);
        let open = open.ok_or_else(|| Error::conflict(key))?;
        if buffer.is_empty() {
            return Ok(());
        }
        open.with_file(|file| self.reads.read_exact_at(file, buffer, offset))
            .map_err(|cause| read_error(key, cause))
    }

    fn is_current(&self, key: &str, version: &Version) -> Result<bool> {
        let Some(open) = version.token::<OpenFile>() else { return Ok(false) };
        open.is_still_at(&self.fresh_path(key)?).map_err(|cause| Error::io("read", key, cause))
    }

    fn fingerprint(&self, version: &Version) -> Option<Vec<u8>> {
        version.token::<OpenFile>()?.fingerprint()
    }

    fn current_fingerprint(&self, key: &str) -> Option<Vec<u8>> {
        open_file::fingerprint_at(&self.path(key).ok()?, self.mount().unshared_device?)
    }

    /// Links are resolved as far as the path exists.
    fn address(&self) -> Option<String> {
        let resolve = |existing: &Path| {
            Some(existing.canonicalize().ok()?.join(self.root.strip_prefix(existing).ok()?))
        };
        let mut root = PathBuf::new();
        for name in self.root.ancestors().find_map(resolve)?.iter() {
            if name == ".." {
                root.pop();
            } else {
                root.push(name);
            }
        }
        Some(root.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
    }

    fn parent(&self) -> Option<(Arc<dyn Store>, String)> {
        let name = self.root.file_name()?.to_str()?.to_owned();
        let root = self.root.parent()?.to_owned();
        Some((Arc::new(Self { root, mount: Arc::default(), ..self.clone() }), name))
    }

    fn resolved(&self) -> Option<Arc<dyn Store>> {
        // With a slash at its end, a link's path stands for its target.
        let is_indirect =
            self.root.ends_with("..") || self.root.components().as_path().is_symlink();
        let root = is_indirect.then(|| self.root.canonicalize().ok()).flatten()?;
        Some(Arc::new(Self { root, ..self.clone() }))
    }

    fn as_listable(&self) -> Option<&dyn Listable> {
        Some(self)
    }

    fn as_writable(&self) -> Option<&dyn Writable> {
        Some(self)
    }

    fn as_lockable(&self) -> Option<&dyn Lockable> {
        Some(self)
    }

    fn as_disk(&self) -> Option<&dyn Disk> {
        Some(self)
    }
}

impl Listable for LocalStore {
    fn list(&self, folder: &str) -> Result<Listing> {
        self.read_folder(folder, true)
    }

    fn walk(&self, folder: &str) -> Result<Vec<(String, u64)>> {
        pollster::block_on(self.first_page(folder)?.collect())
    }

    fn walk_async(&self, folder: String) -> Option<Pending<Page>> {
        let store = self.clone();
        Some(Box::pin(async move { store.first_page(&folder) }))
    }
}

impl Writable for LocalStore {
    fn put(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<()> {
        Change::begin(self, "write", key, condition)?.put(pieces)
    }

    fn delete(&self, key: &str, condition: Condition) -> Result<()> {
        // Taking the lock would make folders for a key that is not there.
        let found = unless_missing(fs::symlink_metadata(self.fresh_path(key)?))
            .map_err(|cause| Error::io("delete", key, cause))?;
        match (found, condition) {
            (None, Condition::Unchanged(_)) => Err(Error::conflict(key)),
            (None, _) => Ok(()),
            _ => Change::begin(self, "delete", key, condition)?.remove(),
        }
    }

    fn upload(&self, key: String, condition: Condition) -> Pending<Option<Box<dyn Upload>>> {
        let (store, condition) = (self.clone(), HeldCondition::from(condition));
        Box::pin(async move {
            let change = Change::begin(&store, "write", &key, condition.get())?;
            Ok(Some(Box::new(FileUpload::new(change)) as _))
        })
    }

    fn put_synced(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<()> {
        self.clone().durable(self.needs_sync()).put(key, pieces, condition)
    }

    fn with_lock_options(&self, lock_options: LockOptions) -> Option<Arc<dyn Store>> {
        Some(Arc::new(Self { lock_options, ..self.clone() }))
    }
}

impl Lockable for LocalStore {
    fn lock(&self, name: &str, options: LockOptions) -> Result<Lock> {
        Ok(Box::new(LockFile::acquire(self, "lock", name, &self.path(name)?, options)?))
    }

    fn is_locked(&self, name: &str) -> Result<bool> {
        LockFile::is_held(&self.fresh_path(name)?).map_err(|cause| Error::io("lock", name, cause))
    }
}

impl Disk for LocalStore {
    fn sync(&self, keys: &[String]) -> Result<()> {
        if !self.needs_sync() || keys.is_empty() {
            return Ok(());
        }
        for key in keys {
            let synced = unless_missing(sys::sync_path(&self.path(key)?));
            synced.map_err(|cause| Error::io("sync", key, cause))?;
        }
        self.sync_folders(keys.iter().map(String::as_str))
    }

    fn needs_sync(&self) -> bool {
        self.durable || !self.no_sync
    }

    fn start_sync(&self, key: &str) {
        if !(self.durable || self.no_sync)
            && let Ok(path) = self.path(key)
            && let Ok(file) = sys::open_options(false).read(true).open(path)
        {
            sys::start_write_back(&file);
        }
    }

    fn write_waits(&self, key: &str) -> bool {
        let replaces = || self.path(key).is_ok_and(|path| path.symlink_metadata().is_ok());
        self.durable || self.mount().caches_names || (!self.no_sync && replaces())
    }

    fn stalls(&self) -> u64 {
        self.reads.stalls.load(Ordering::Relaxed)
    }

    fn read_ahead(&self, key: &str, range: ByteRange, version: Option<&Version>) {
        let advise = |open: &OpenFile| {
            if let Ok(range) = range.resolve(key, open.stamp.len) {
                let _ = open.with_file(|file| reads::read_ahead(file, range));
            }
        };
        if let Some(open) = version.and_then(Version::token) {
            return advise(open);
        }
        if let Ok(path) = self.path(key)
            && let Ok(Some(open)) = OpenFile::open(&path)
        {
            advise(&open);
        }
    }

    fn leftover_locks(&self, folder: &str) -> Result<Vec<String>> {
        let listing = self.read_folder(folder, false)?;
        let mut found = Vec::new();
        for key in listing.locked.iter().map(|name| join(folder, name)) {
            if check_key(&key).is_ok() && !self.is_locked(&key)? {
                found.push(key);
            }
        }
        for name in &listing.folders {
            found.extend(self.leftover_locks(&join(folder, name))?);
        }
        Ok(found)
    }

    fn tidy(&self, folder: &str, options: LockOptions) -> Result<()> {
        let listing = self.read_folder(folder, false)?;
        listing.folders.iter().try_for_each(|name| self.tidy(&join(folder, name), options))?;
        for key in listing.locked.iter().map(|name| join(folder, name)) {
            if check_key(&key).is_ok() && !self.is_locked(&key)? {
                // Whoever gets the lock removes its file, whether that is we or another writer.
                match self.lock(&key, options) {
                    Ok(_) | Err(Error::Busy { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        // This fails, as it should, on a folder with anything left in it.
        let _ = (!folder.is_empty()).then(|| fs::remove_dir(self.root.join(folder)));
        Ok(())
    }
}
