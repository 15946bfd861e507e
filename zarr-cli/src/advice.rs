//! What to try next with a local path that does not open.

use std::path::Path;

use anyhow::anyhow;
use zarr_array::{Error, store};

const DOCUMENTS: [&str; 3] = ["zarr.json", ".zarray", ".zgroup"];
/// A hint is not worth listing a huge folder.
const MOST_ENTRIES: usize = 1000;

/// Adds a next step to an error that only says that `path` is no Zarr, or no array.
pub fn with_next_step(error: anyhow::Error, path: &Path) -> anyhow::Error {
    let step = match error.downcast_ref::<Error>() {
        // If `path` is Zarr, the error is about another path, such as a diff's second.
        Some(Error::NotFound { .. }) if !is_zarr(path) => for_folder(path),
        Some(Error::Store(store::Error::Open { .. })) if is_of_unknown_format(path) => {
            Some(for_file(path).into())
        }
        Some(Error::WrongKind { wanted: "an array", .. }) => {
            Some("add an array's name to the path, of those that `zarrkit tree` lists".into())
        }
        _ => None,
    };
    match step {
        Some(step) => anyhow!("{error}; {step}"),
        None => error,
    }
}

fn is_zarr(folder: &Path) -> bool {
    DOCUMENTS.iter().any(|name| folder.join(name).is_file())
}

/// The errors for other files, such as a TIFF or a damaged archive, have their own advice.
fn is_of_unknown_format(path: &Path) -> bool {
    path.is_file()
        && !zarr_tools::is_archive(path)
        && zarr_netcdf::check_not_in_file(path, &Default::default()).is_ok()
}

/// `None` unless `folder` is there, and holds something that can be opened.
fn for_folder(folder: &Path) -> Option<String> {
    if folder.join("snapshots").is_dir() && folder.join("transactions").is_dir() {
        return Some(
            "it looks like an Icechunk repository, so give a session's store to zarrkit in Python"
                .into(),
        );
    }
    let entries = Vec::from_iter(
        folder.read_dir().ok()?.flatten().take(MOST_ENTRIES).map(|entry| entry.path()),
    );
    if let Some(node) = entries.iter().filter(|entry| is_zarr(entry)).min() {
        return Some(format!("try {node:?}"));
    }
    let has_netcdf = entries.iter().any(|entry| entry.extension().is_some_and(|end| end == "nc"));
    has_netcdf
        .then(|| format!("to open its NetCDF files as one dataset, give {:?}", folder.join("*.nc")))
}

fn for_file(file: &Path) -> &'static str {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    if DOCUMENTS.contains(&&*name) {
        "give the folder that holds it"
    } else if name.ends_with(".npy") {
        "`zarrkit create NEW.zarr --from FILE.npy` converts it"
    } else {
        "it is not NetCDF, HDF5 or Kerchunk either, so load it in Python, and store it with xarray's \
         `to_zarr` or with `zarrkit.create_array`"
    }
}
