//! Where a case's store is kept while it is checked.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use tempfile::TempDir;
use zarr_array::store::{self, ByteRange, Condition, LocalStore, MemoryStore, Store, ZipWriter};
use zarr_array::{IntoLocation, Location};

use crate::servers::{HttpServer, fresh_s3_url, s3_server};
use crate::{Adapter, Failure};

/// Stored bytes by key.
pub type Objects = BTreeMap<String, Vec<u8>>;

/// A kind of store.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    /// A local folder.
    Folder,
    /// A web server, which cannot be listed or written to.
    Http,
    /// A zip archive.
    Zip,
    /// The server that [`S3_ENDPOINT`](crate::servers::S3_ENDPOINT) names.
    S3,
}

/// The store of one check.
pub struct Site {
    pub medium: Medium,
    /// The path or URL that adapters get.
    pub address: String,
    /// The runner's own way in.
    store: Arc<dyn Store>,
    /// What its keys start with in `store`, which the sites of the web server share.
    prefix: String,
    folder: TempDir,
    /// The open root of a remote store.
    client: Option<Location>,
    unfinished_zip: Option<ZipWriter>,
}

/// One web server and one client for all cases.
struct Web {
    served: MemoryStore,
    server: HttpServer,
    root: Location,
    sites: AtomicU64,
}

static WEB: LazyLock<Web> = LazyLock::new(|| {
    let served = MemoryStore::default();
    let server = HttpServer::serve(Arc::new(served.clone()));
    let root = server.url().into_location().expect("a URL on loopback");
    Web { served, server, root, sites: AtomicU64::new(0) }
});

const ARCHIVE: &str = "case.zip";

impl Site {
    pub fn empty(medium: Medium) -> Result<Self, Failure> {
        let folder = tempfile::tempdir()?;
        let mut site = Self {
            medium,
            address: folder.path().display().to_string(),
            store: Arc::new(LocalStore::new(folder.path())),
            prefix: String::new(),
            folder,
            client: None,
            unfinished_zip: None,
        };
        match medium {
            Medium::Folder => {}
            Medium::Http => {
                let name = format!("case-{}", WEB.sites.fetch_add(1, Ordering::Relaxed));
                site.store = Arc::new(WEB.served.clone());
                site.prefix = format!("{name}/");
                site.address = format!("{}/{name}", WEB.server.url());
                site.client = Some(WEB.root.join(&name)?);
                // The server goes through its whole log for each request.
                WEB.server.take_log();
            }
            Medium::Zip => {
                let writer = ZipWriter::create(site.folder.path().join(ARCHIVE))?;
                site.store = Arc::new(writer.store().clone());
                site.address = site.store.address().ok_or("the zip writer has no address")?;
                site.unfinished_zip = Some(writer);
            }
            Medium::S3 => {
                site.address = fresh_s3_url();
                site.store = store::open(&site.address, &s3_server())?.0;
                site.client = Some(site.store.clone().into_location()?);
            }
        }
        Ok(site)
    }

    pub fn holding(medium: Medium, objects: &Objects) -> Result<Self, Failure> {
        let mut site = Self::empty(medium)?;
        if site.unfinished_zip.take().is_some() {
            let archive = site.folder.path().join(ARCHIVE);
            pack(&archive, objects)?;
            site.address = archive.display().to_string();
            return Ok(site);
        }
        for (key, bytes) in objects {
            site.put(key, bytes)?;
        }
        Ok(site)
    }

    pub fn offer_client(&self, adapter: &mut dyn Adapter) {
        if let Some(root) = &self.client {
            adapter.adopt(&self.address, root);
        }
    }

    pub fn put(&self, key: &str, bytes: &[u8]) -> Result<(), Failure> {
        Ok(self.store.put(&format!("{}{key}", self.prefix), &[bytes], Condition::Always)?)
    }

    /// Ends the writing, and gives all that is stored.
    pub fn finish(&mut self) -> Result<Objects, Failure> {
        if let Some(writer) = self.unfinished_zip.take() {
            writer.finish()?;
            let archive = self.folder.path().join(ARCHIVE);
            self.address = archive.display().to_string();
            return unpack(&archive);
        }
        let mut objects = Objects::new();
        for (key, _) in self.store.walk("")? {
            let found = self.store.get(&key, ByteRange::ALL, None)?;
            objects.insert(key, found.ok_or("a listed key is missing")?.bytes.to_vec());
        }
        Ok(objects)
    }
}

// Another library packs what we read and unpacks what we wrote, so that no mistake cancels out.

fn pack(path: &Path, objects: &Objects) -> Result<(), Failure> {
    let options =
        zip::write::SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::STORE);
    let mut archive = zip::ZipWriter::new(File::create(path)?);
    for (key, bytes) in objects {
        archive.start_file(key, options)?;
        archive.write_all(bytes)?;
    }
    archive.finish()?;
    Ok(())
}

fn unpack(path: &Path) -> Result<Objects, Failure> {
    let mut archive = zip::ZipArchive::new(File::open(path)?)?;
    let mut objects = Objects::new();
    for nth in 0..archive.len() {
        let mut entry = archive.by_index(nth)?;
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes)?;
        objects.insert(String::from_utf8(entry.name_raw().to_vec())?, bytes);
    }
    Ok(objects)
}
