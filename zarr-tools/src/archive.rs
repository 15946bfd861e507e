//! A local archive as the destination of a copy.

use std::path::Path;

use zarr_array::store::{LocalStore, ZipWriter, is_archive_name};
use zarr_array::{Error, IntoLocation, Location, Result};

use crate::CopyOptions;

/// Whether `path` is a local archive, or would be one once it is written.
pub fn is_archive(path: &Path) -> bool {
    is_archive_name(path) && !path.is_dir() && !path.to_string_lossy().contains("://")
}

/// Begins the archive at `path` for a copy of `source`. Copy into its store, and then finish it.
///
/// # Errors
///
/// [`Error::Unsupported`] if the options ask to resume, [`Error::Occupied`] if there is a file that
/// they do not allow to overwrite, and [`Error::Overlap`] if the source is in that file.
pub fn archive_for_copy(
    source: impl IntoLocation,
    path: impl AsRef<Path>,
    options: &CopyOptions,
) -> Result<ZipWriter> {
    let path = path.as_ref();
    let source = &source.into_location()?;
    if options.resume {
        return Err(Error::Unsupported("a copy into an archive cannot be resumed".into()));
    }
    if !options.overwrite && path.exists() {
        let location = path.to_string_lossy().into_owned();
        return Err(Error::Occupied { location, problem: "it exists already".into() });
    }
    // A link to the archive has another name.
    let file = path.canonicalize().unwrap_or_else(|_| path.into());
    for file in [path, &file] {
        let archive = Location::new(LocalStore::new(file));
        crate::check_apart(source, &archive, options.overwrite)?;
    }
    Ok(ZipWriter::create(path)?)
}
