//! Writes a zip archive once.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use jiter::JsonValue;
use tempfile::TempDir;
use zip::write::SimpleFileOptions;

use crate::{ByteRange, Error, Listable, LocalStore, Result, Store};

/// Makes a zip archive. Objects gather in a hidden folder beside it, where they can be read and
/// rewritten freely, and [`finish`](Self::finish) packs each once. Until then there is no archive.
///
/// ```
/// use zarr_store::{ByteRange, Condition, Store, Writable, ZipWriter};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("data.zip");
/// let writer = ZipWriter::create(&path)?;
/// writer.store().put("a", &[b"hello"], Condition::Always)?;
/// writer.finish()?;
///
/// let (archive, _) = zarr_store::open(&path, &Default::default())?;
/// assert_eq!(archive.get("a", ByteRange::ALL, None)?.unwrap().bytes, "hello");
/// # Ok::<(), zarr_store::Error>(())
/// ```
#[derive(Debug)]
pub struct ZipWriter {
    path: PathBuf,
    staging: TempDir,
    store: LocalStore,
}

impl ZipWriter {
    /// Prepares an archive at `path`. A file that is there is replaced by `finish`.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let failed = |cause| Error::io("create", &path.as_ref().to_string_lossy(), cause);
        let path = std::path::absolute(&path).map_err(failed)?;
        let folder = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(folder).map_err(failed)?;
        let staging =
            tempfile::Builder::new().prefix(".zarr-zip-").tempdir_in(folder).map_err(failed)?;
        let store = LocalStore::new(staging.path().join("entries")).no_sync(true);
        Ok(Self { path, staging, store })
    }

    /// The store to write to.
    pub fn store(&self) -> &LocalStore {
        &self.store
    }

    /// Packs the objects, uncompressed and in the order of their keys, and puts the archive in place.
    ///
    /// An `.ozx` follows OME's RFC 9. It needs a `zarr.json` at its root, and starts with those files,
    /// level by level. It is ZIP64, and its comment gives the version of OME-Zarr that its root states.
    pub fn finish(self) -> Result<()> {
        let mut keys = self.store.walk("")?;
        let is_ozx = self.path.extension().is_some_and(|end| end.eq_ignore_ascii_case("ozx"));
        let comment = if is_ozx { self.ozx_comment()? } else { None };
        if is_ozx {
            keys.sort_by_key(|(key, _)| match key.rsplit('/').next() {
                Some("zarr.json") => key.matches('/').count(),
                _ => usize::MAX,
            });
        }
        let packed = self.staging.path().join("archive");
        let pack = || {
            let mut zip = zip::ZipWriter::new(BufWriter::new(File::create(&packed)?));
            if is_ozx {
                // This makes the end of the archive ZIP64 too, whatever its size.
                zip.set_raw_zip64_extensible_data_sector(Box::default());
            }
            if let Some(comment) = &comment {
                zip.set_comment(comment.as_str())?;
            }
            for (key, size) in &keys {
                let options =
                    SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::STORE);
                zip.start_file(key, options.large_file(is_ozx || *size >= u32::MAX.into()))?;
                io::copy(
                    &mut File::open(self.staging.path().join("entries").join(key))?,
                    &mut zip,
                )?;
            }
            zip.finish()?.into_inner()?.sync_all()?;
            std::fs::rename(&packed, &self.path)?;
            // The new name is on the disk only once its folder is.
            #[cfg(unix)]
            File::open(self.path.parent().unwrap_or(&self.path))?.sync_all()?;
            Ok(())
        };
        pack().map_err(|cause| Error::io("write", &self.path.to_string_lossy(), cause))
    }

    fn ozx_comment(&self) -> Result<Option<String>> {
        let Some(root) = self.store.get("zarr.json", ByteRange::ALL, None)? else {
            let cause = "an .ozx needs a zarr.json at its root; write Zarr format 3, or a .zip";
            return Err(Error::io("write", &self.path.to_string_lossy(), io::Error::other(cause)));
        };
        let order = r#""zipFile": {"centralDirectory": {"jsonFirst": true}}"#;
        let comment = |version| format!(r#"{{"ome": {{"version": "{version}", {order}}}}}"#);
        Ok(ome_version(&root.bytes).map(comment))
    }
}

/// `None` too for one that could not stand in JSON as it is.
fn ome_version(document: &[u8]) -> Option<String> {
    let mut value = &JsonValue::parse(document, true).ok()?;
    for key in ["attributes", "ome", "version"] {
        let JsonValue::Object(fields) = value else { return None };
        value = &fields.iter().find(|(name, _)| name == key)?.1;
    }
    let JsonValue::Str(version) = value else { return None };
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-+_".contains(&byte);
    version.bytes().all(is_plain).then(|| version.to_string())
}
