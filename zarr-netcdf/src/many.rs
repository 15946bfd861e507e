//! Opens many files as one dataset. `zarr-dataset` joins the variables of each group.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use zarr_array::store::{self, StoreOptions};
use zarr_array::{Array, Error, Location, Options, Parallel, Result};
use zarr_dataset::{Dataset, Piece, Variable, combine};

use crate::joined::Hierarchy;
use crate::locate::places;
use crate::node::Details;
use crate::store::FileStore;
use crate::{details, open_in};

/// The NetCDF or HDF5 files at these paths or URLs as one read-only dataset. They are joined by
/// their coordinates, as [`zarr_dataset::combine`] describes, whatever their order here.
///
/// ```
/// use zarr_array::{Group, Options};
///
/// let files = ["tests/files/steps/b.nc", "tests/files/steps/a.nc"];
/// let group = Group::open(zarr_netcdf::open_many(&files, &Default::default(), &Options::default())?)?;
/// assert_eq!(group.array("time")?.read::<Vec<i64>>(..)?, [0, 6, 12, 18, 24, 30]);
/// # Ok::<(), zarr_array::Error>(())
/// ```
///
/// # Errors
///
/// It fails if there are none, if one does not [open](open_in), if they cannot be joined, and if
/// secrets in `access` would go to two servers.
pub fn open_many(
    paths: &[impl AsRef<Path>],
    access: &StoreOptions,
    options: &Options,
) -> Result<Location> {
    let mut folders = HashMap::<PathBuf, Location>::new();
    let mut files = Vec::new();
    let remote = paths.iter().map(AsRef::as_ref).find(|path| store::local_path(path).is_none());
    for path in paths.iter().map(AsRef::as_ref) {
        if remote.is_some_and(|first| access.reach_two_servers(first, path)) {
            let problem =
                "headers and settings may hold secrets, and these files are on two servers";
            return Err(Error::Invalid(problem.into()));
        }
        let place = places(path).next().ok_or_else(|| {
            Error::Invalid(format!("{:?} is no file", store::redact(&path.to_string_lossy())))
        })?;
        if !folders.contains_key(&place.folder) {
            let folder = place.folder(access)?.with_options(|own| *own = options.clone());
            folders.insert(place.folder.clone(), folder);
        }
        files.push(folders[&place.folder].join(&place.name)?);
    }
    match &files[..] {
        [] => Err(Error::Invalid("the list of files is empty".into())),
        [first, others @ ..] => join(&format!("{first} and {} more", others.len()), &files, ""),
    }
}

/// The node at the path `within` the joined `files`, of which there is at least one. Only the
/// innermost group on that path is joined, with those below it.
pub(crate) fn join(name: &str, files: &[Location], within: &str) -> Result<Location> {
    let tasks = Parallel::on(&Vec::from_iter(files));
    let mut groups = tasks.map(files, |_| 0, |file| Source::open(&open_in(file, "")?, &[]))?;
    let mut path = Vec::from_iter(within.split_terminator('/'));
    let mut name = name.to_owned();
    while let Some(inner) = path.first().filter(|it| groups.iter().any(|group| group.has_group(it)))
    {
        groups = tasks.map(&groups, |_| 0, |group| group.below(inner))?;
        name = store::join(&name, path.remove(0));
    }
    let mut hierarchy = Hierarchy::default();
    for store in groups.iter().filter_map(|group| FileStore::of(&group.piece.location)) {
        hierarchy.files.push((store.file.key.clone(), store.file.size()));
    }
    add_group(&mut hierarchy, "", &groups, tasks)?;
    hierarchy.mount(&name, files[0].options())?.join(&path.join("/"))
}

/// A group in one file.
struct Source {
    /// It also has the coordinates of the groups above.
    piece: Piece,
    groups: Vec<String>,
}

impl Source {
    fn open(location: &Location, above: &[Variable]) -> Result<Self> {
        let store = FileStore::of(location).expect("it was opened as a file");
        let (mut variables, mut refused, mut groups) = (Vec::new(), Vec::new(), Vec::new());
        let members = details(location).map_or(&[][..], |group| &group.members);
        for name in members {
            let place = location.join(name)?;
            let Some(own) = details(&place).filter(|_| !store.is_group(place.path())) else {
                groups.push(name.clone());
                continue;
            };
            let type_of = |wanted: &str| {
                own.attributes.iter().find(|it| it.name == wanted)?.data_type.clone()
            };
            match Array::open(&place) {
                Ok(array) => {
                    variables.push(Variable::new(name, array).with_attribute_types(type_of))
                }
                // Without a coordinate, nobody can tell where the file belongs.
                Err(error) if matches!(error, Error::Cancelled) || is_index(name, own) => {
                    return Err(error);
                }
                Err(error) => refused.push((name.clone(), error.to_string())),
            }
        }
        let is_inherited = |variable: &&Variable| matches!(variable.dimensions(), [Some(name)] if name == variable.name() && !members.contains(name));
        variables.extend(above.iter().filter(is_inherited).cloned());
        let attributes = details(location).into_iter().flat_map(|group| &group.attributes);
        let attributes = attributes.map(|it| (it.name.clone(), it.value.clone()));
        let dataset = Dataset::new(variables, attributes.collect());
        Ok(Self { piece: Piece { location: location.clone(), dataset, refused }, groups })
    }

    fn has_group(&self, name: &str) -> bool {
        self.groups.iter().any(|own| own == name)
    }

    fn below(&self, name: &str) -> Result<Self> {
        let location = self.piece.location.join(name)?;
        if !self.has_group(name) {
            return Err(Error::Invalid(format!(
                "other files have the group, and {:?} is none",
                location.to_string()
            )));
        }
        Self::open(&location, self.piece.dataset.variables())
    }

    /// Of a variable, be it inherited or refused.
    fn details(&self, name: &str) -> Option<Details> {
        match self.piece.dataset.variables().iter().find(|variable| variable.name() == name) {
            Some(variable) => details(variable.array().location()).cloned(),
            None => details(&self.piece.location.join(name).ok()?).cloned(),
        }
    }
}

fn is_index(name: &str, details: &Details) -> bool {
    matches!(&details.dimensions[..], [(dimension, _)] if dimension == name)
}

/// A group below it that cannot be joined is refused, and the rest stays.
fn add_group(all: &mut Hierarchy, path: &str, sources: &[Source], tasks: Parallel) -> Result<()> {
    let pieces = Vec::from_iter(sources.iter().map(|source| source.piece.clone()));
    let mut combined = combine(&pieces).map_err(|error| match error {
        zarr_dataset::Error::Array(error) => error,
        other => Error::Invalid(other.to_string()),
    })?;
    let sorted = Vec::from_iter(combined.order.iter().map(|&nth| &sources[nth]));
    let own = || sorted.iter().filter_map(|source| details(&source.piece.location));
    let mut group = own().next().cloned().unwrap_or_default();
    group.take_attributes(&combined.attributes);
    // A group that is opened by its own path needs the coordinates that it inherits.
    let inherited = combined.variables.keys().filter(|_| path.is_empty());
    let mut seen = HashSet::new();
    let members = own().flat_map(|group| &group.members).chain(inherited);
    group.members = members.filter(|name| seen.insert(*name)).cloned().collect();

    for name in &group.members {
        let inner = store::join(path, name);
        if sources.iter().any(|source| source.has_group(name)) {
            let below = tasks.map(sources, |_| 0, |source| source.below(name));
            match below.and_then(|below| add_group(all, &inner, &below, tasks)) {
                Err(Error::Invalid(cause)) => all.refuse(inner, None, cause),
                outcome => outcome?,
            }
        } else if let Some(outcome) = combined.variables.remove(name) {
            let mut model = sorted.iter().find_map(|it| it.details(name)).unwrap_or_default();
            for (dimension, length) in &mut model.dimensions {
                *length = combined.lengths.get(dimension).copied().unwrap_or(*length);
            }
            match outcome {
                Ok(view) => all.add_variable(inner, model, view),
                Err(cause) => all.refuse(inner, Some(model), cause),
            }
        }
    }
    all.add_group(path.into(), group);
    Ok(())
}
