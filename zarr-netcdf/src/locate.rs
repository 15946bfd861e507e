//! Turns a path or a URL into a location, be it Zarr or a file.

use std::io::ErrorKind::{NotFound, PermissionDenied};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zarr_array::store::{
    self, LocalStore, Store, StoreOptions, is_archive_name, join, local_path, split_name,
};
use zarr_array::{Error, Json, JsonObject, Location, Options, Result};

use crate::fault::damaged;
use crate::file::File;
use crate::joined::JoinedStore;
use crate::pattern::{Matches, Pattern};
use crate::reader::Reader;
use crate::references::{ReferenceStore, is_references};
use crate::store::FileStore;
use crate::{classic, hdf5, many};

/// A name on a server that ends so is worth a request to see what it is.
const EXTENSIONS: [&str; 13] =
    ["nc", "nc3", "nc4", "nc5", "cdf", "netcdf", "h5", "he5", "hdf", "hdf5", "json", "tif", "tiff"];

/// The location that a path or URL names: a Zarr folder or archive as for [`Location::open`], a
/// NetCDF or HDF5 file, a JSON file of Kerchunk's references, or a node in such a file, as in
/// `day.nc/group/t2m`. Nothing need be there.
///
/// A file is known by its contents. On a server or in an archive, a name is looked at only if it
/// ends as such files' do, so Zarr costs no more requests. [`open_file`] looks at any.
///
/// A name with `*`, `?` or `[a-z]` that nothing has is a pattern, as in `daily/*.nc/t2m`. The files
/// that match it are [joined](crate::open_many).
///
/// # Errors
///
/// Those of [`Location::open`]. It also fails if a request does, for a file that is damaged or is
/// of another format, for references that are not allowed, and for files that cannot be joined. A
/// pattern that finds no file is an error if it ends as such files' names do. Any other may be the
/// name of a new folder.
pub fn open(path_or_url: impl AsRef<Path>, options: &StoreOptions) -> Result<Location> {
    open_with(path_or_url, options, &Options::default())
}

/// As [`open`], with `options` for what is opened. Joined files take none that are set later.
///
/// # Errors
///
/// Those of `open`.
pub fn open_with(
    path_or_url: impl AsRef<Path>,
    access: &StoreOptions,
    options: &Options,
) -> Result<Location> {
    let path = path_or_url.as_ref();
    let configured = |location: Location| location.with_options(|own| *own = options.clone());
    if let Some(file) = likely_file(path).map(|place| place.open(access)).transpose()?.flatten() {
        return Ok(configured(file));
    }
    if let Some(pattern) = Pattern::of(path, access, options)? {
        match pattern.find()? {
            Matches::Files(files, within) => {
                return many::join(&pattern.name(&within), &files, &within);
            }
            Matches::None(error) if places(path).any(|it| has_extension(&it.name)) => {
                return Err(error);
            }
            Matches::None(_) | Matches::Itself => {}
        }
    }
    Location::open(path, access).map(configured)
}

/// As [`open`], for a file with any name. It may take a request for each name in a URL, so it is
/// for when no Zarr node has been found there. `None` if there is no such file.
///
/// # Errors
///
/// It fails for a file that is found and cannot be opened, and for a pattern that finds none.
pub fn open_file(
    path_or_url: impl AsRef<Path>,
    options: &StoreOptions,
) -> Result<Option<Location>> {
    for place in places(path_or_url.as_ref()).filter(Place::is_out_of_sight) {
        // Servers refuse a folder's URL in many ways.
        let is_there = place.folder(options).is_ok_and(|folder| {
            let head = zarr_array::raw::get(
                &folder,
                &folder.key(&place.name),
                store::ByteRange::NONE,
                None,
            );
            matches!(head, Ok(Some(_)))
        });
        if is_there && let Some(location) = place.open(options)? {
            return Ok(Some(location));
        }
    }
    let Some(pattern) = Pattern::of(path_or_url.as_ref(), options, &Options::default())? else {
        return Ok(None);
    };
    match pattern.find()? {
        Matches::Files(files, within) => {
            many::join(&pattern.name(&within), &files, &within).map(Some)
        }
        Matches::None(error) => Err(error),
        Matches::Itself => Ok(None),
    }
}

/// Whether a failure to open a Zarr node is reason to try [`open_file`]. A bucket that may not be
/// listed answers 403 for a key that is not there.
pub fn may_be_file(error: &Error) -> bool {
    matches!(error, Error::NotFound { .. } | Error::Store(store::Error::Forbidden { .. }))
}

/// The root group of the NetCDF or HDF5 file `name` in `folder`. It has the folder's options, and
/// shares its client and its budget of requests.
///
/// ```
/// use zarr_array::{Group, Location};
///
/// let folder = Location::open("tests/files", &Default::default())?;
/// let group = Group::open(zarr_netcdf::open_in(&folder, "classic.nc")?)?;
/// assert_eq!(group.attributes()["title"], "Steps".into());
/// # Ok::<(), zarr_array::Error>(())
/// ```
///
/// # Errors
///
/// It fails if there is no such file, if it is damaged or of another format, or if a request fails.
pub fn open_in(folder: &Location, name: &str) -> Result<Location> {
    let location = folder.join(name)?;
    match recognise(&location)? {
        Contents::NetCdf(store) => Ok(location.through(Arc::new(store))),
        _ => Err(refusal(&location, "it is neither NetCDF nor HDF5")),
    }
}

/// Whether `location` is in a NetCDF, HDF5 or reference file, or in files that are joined.
pub fn is_in_file(location: &Location) -> bool {
    FileStore::of(location).is_some()
        || JoinedStore::of(location).is_some()
        || ReferenceStore::of(location).is_some()
}

/// Whether opening `location` anew would find the same file. It is true of what is in no file,
/// and never of joined files, since there may be more of them.
///
/// # Errors
///
/// It fails if the request does.
pub fn is_current(location: &Location) -> Result<bool> {
    Ok(match (FileStore::of(location), ReferenceStore::of(location)) {
        (Some(store), _) => store.file.is_current()?,
        (_, Some(store)) => !store.has_met_change() && store.file.is_current()?,
        _ => JoinedStore::of(location).is_none(),
    })
}

/// For a path or URL that is about to be written to.
///
/// # Errors
///
/// It fails if [`open`] finds a file there or files that match it, or fails on one.
pub fn check_not_in_file(path_or_url: impl AsRef<Path>, options: &StoreOptions) -> Result<()> {
    let path = path_or_url.as_ref();
    let name = match likely_file(path).map(|place| place.open(options)).transpose()?.flatten() {
        Some(location) => location.to_string(),
        None => match Pattern::of(path, options, &Options::default())? {
            Some(pattern) if matches!(pattern.find()?, Matches::Files(..)) => pattern.name(""),
            _ => return Ok(()),
        },
    };
    Err(Error::Invalid(format!(
        "cannot write to {name:?}: NetCDF, HDF5 and reference files are read-only here; copy the file \
         to Zarr, and change the copy"
    )))
}

/// One way to take a path as a file and a path within it.
pub(crate) struct Place {
    pub folder: PathBuf,
    pub name: String,
    within: String,
}

/// From the last name of `path` to its first.
pub(crate) fn places(path: &Path) -> impl Iterator<Item = Place> {
    let place =
        |path: &Path, within| split_name(path).map(|(folder, name)| Place { folder, name, within });
    std::iter::successors(place(path, String::new()), move |inner| {
        place(&inner.folder, join(&inner.name, &inner.within))
    })
}

fn likely_file(path: &Path) -> Option<Place> {
    let is_likely = |place: &Place| match place.is_out_of_sight() {
        true => has_extension(&place.name),
        false => !is_archive_name(place.name.as_ref()) && place.folder.join(&place.name).is_file(),
    };
    places(path).find(is_likely)
}

fn has_extension(name: &str) -> bool {
    let (_, end) = name.rsplit_once('.').unwrap_or_default();
    EXTENSIONS.iter().any(|known| end.eq_ignore_ascii_case(known))
}

impl Place {
    /// Whether it is on a server or in an archive, where the system cannot say if it is a file.
    pub fn is_out_of_sight(&self) -> bool {
        local_path(&self.folder).is_none()
            || self.folder.ancestors().any(|above| is_archive_name(above) && above.is_file())
    }

    pub fn folder(&self, options: &StoreOptions) -> Result<Location> {
        match self.folder.as_os_str().is_empty() {
            true => Ok(Location::new(LocalStore::new("."))),
            false => Location::open(&self.folder, options),
        }
    }

    /// `None` if there is no file, or none of ours.
    fn open(&self, options: &StoreOptions) -> Result<Option<Location>> {
        let location = self.folder(options)?.join(&self.name)?;
        let store: Arc<dyn Store> = match recognise(&location) {
            Ok(Contents::NetCdf(store)) => Arc::new(store),
            Ok(Contents::References(file, json)) => {
                Arc::new(ReferenceStore::new(file, json, &self.folder, options)?)
            }
            Ok(Contents::Unknown) => return Ok(None),
            // It may be a Zarr folder with such a name, which then reports its own errors.
            Err(Error::Store(store::Error::Forbidden { .. })) => return Ok(None),
            Err(Error::Store(store::Error::Io { cause, .. }))
                if self.is_out_of_sight()
                    && [NotFound, PermissionDenied].contains(&cause.kind()) =>
            {
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        Ok(Some(location.through(store).join(&self.within)?))
    }
}

enum Contents {
    NetCdf(FileStore),
    References(Arc<File>, JsonObject),
    Unknown,
}

/// Reads the header of the file whose key is the path of `location`.
fn recognise(location: &Location) -> Result<Contents> {
    let file =
        File::new(location.store().clone(), location.path().into(), location.options().network);
    let (reader, start) = Reader::open(&file, location)?;
    let nodes = match start[..] {
        [b'C', b'D', b'F', version @ (1 | 2 | 5), ..] => {
            reader.run(|| classic::read(&reader, version).map(Some))?
        }
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => {
            let advice = "it is a TIFF file. In Python, give `tifffile.imread(path, aszarr=True)` or \
                a store of virtual-tiff's to zarrkit, in place of the path";
            return Err(refusal(location, advice));
        }
        [0x0e, 0x03, 0x13, 0x01, ..] => {
            return Err(refusal(
                location,
                "it is an HDF4 file; convert it with `h4toh5` or `nccopy`",
            ));
        }
        _ if start.trim_ascii_start().starts_with(b"{") && !hdf5::is_within(&start) => {
            return references(location, file.clone(), &start);
        }
        _ => reader
            .run(|| hdf5::find_superblock(&reader).map(|at| hdf5::read(&reader, at)).transpose())?,
    };
    match nodes.map_err(|fault| refusal(location, fault))? {
        Some(nodes) => Ok(Contents::NetCdf(FileStore::new(&reader, nodes)?)),
        None => Ok(Contents::Unknown),
    }
}

fn references(location: &Location, file: Arc<File>, start: &[u8]) -> Result<Contents> {
    let (size, limit) = (file.size(), location.options().max_metadata_size);
    if size > limit {
        return Err(store::Error::TooLarge { key: file.key.clone(), size, limit }.into());
    }
    let mut text = start.to_vec();
    if size > start.len() as u64 {
        text.extend_from_slice(&file.read_in(location, start.len() as u64..size)?);
    }
    Ok(match Json::parse(&text).map_err(|error| refusal(location, damaged(error)))? {
        Json::Object(json) if is_references(&json) => Contents::References(file, *json),
        _ => Contents::Unknown,
    })
}

fn refusal(location: &Location, problem: impl ToString) -> Error {
    store::Error::Open { location: location.to_string(), problem: problem.to_string() }.into()
}
