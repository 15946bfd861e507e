//! Keeps a new node from taking the name of another format's file.

use zarr_array::{Error, IntoLocation, Result, raw};

/// The extensions of other formats, and what writes them.
const FORMATS: [(&[&str], &str); 8] = [
    (&["npy", "csv", "json", "png", "txt", "bin"], "`zarrkit get ARRAY -o NAME`"),
    (&["nc", "nc3", "nc4", "cdf", "netcdf"], "xarray's `open_zarr(SOURCE).to_netcdf(NAME)`"),
    (&["h5", "hdf5", "hdf", "he5"], "h5py, or xarray's `open_zarr(SOURCE).to_netcdf(NAME)`"),
    (&["tif", "tiff", "btf"], "tifffile's `imwrite(NAME, array[...])`, or `gdal_translate`"),
    (&["npz"], "NumPy's `savez(NAME, array[...])`"),
    (&["parquet", "tsv", "xlsx"], "pandas, from what `zarrkit get ARRAY --format csv` prints"),
    (&["tar", "tgz", "gz", "7z"], "an archiver, or `zarrkit copy` to a name that ends in .zip"),
    (
        &["grib", "grib2", "grb", "grb2", "nii", "mat", "fits", "mrc", "jpg", "jpeg"],
        "that format's own library, from what `zarrkit get ARRAY -o values.npy` saves",
    ),
];

/// Checks the name of a new node. A member of a group may have any, and so may a node that is there
/// already.
///
/// # Errors
///
/// [`Error::Invalid`] if it would be a folder with the name of another format's file, such as `part.nc`.
pub fn check_name(destination: impl IntoLocation) -> Result<()> {
    let destination = &destination.into_location()?;
    // Within a store, the folders above a node become groups.
    let Some((above, name)) = destination.above().filter(|_| destination.path().is_empty()) else {
        return Ok(());
    };
    let Some(extension) = name.rsplit_once('.').map(|(_, end)| end.to_ascii_lowercase()) else {
        return Ok(());
    };
    let Some((_, writer)) = FORMATS.iter().find(|(all, _)| all.contains(&&*extension)) else {
        return Ok(());
    };
    for place in [destination, &above] {
        match raw::has_document(place) {
            Ok(true) => return Ok(()),
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            // What is there may be a file, and what is above may be forbidden.
            Ok(false) | Err(_) => {}
        }
    }
    Err(Error::Invalid(format!(
        "{name:?} would be a Zarr folder, and no .{extension} file; for Zarr, end the name in \
         .zarr, and for such a file use {writer}"
    )))
}
