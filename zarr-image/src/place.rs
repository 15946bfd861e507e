//! Where a new image goes, and what the groups above it must learn of it.

use zarr_array::{Error, Group, GroupMetadata, Location, Result};

use crate::ome::{Dialect, LABELS, Ome};
use crate::{Image, invalid, live};

/// The folders above `location`, the nearest first, each with the path down from it.
pub(crate) fn folders_above(
    location: &Location,
) -> impl Iterator<Item = (Location, String)> + use<> {
    let up = |(location, path): &(Location, String)| {
        location.above().map(|(above, name)| (above, format!("{name}/{path}")))
    };
    std::iter::successors(location.above(), up)
}

/// Fails if an image at `location` would spoil one that it is within.
pub(crate) fn check(location: &Location) -> Result<()> {
    // From a label image to its plate.
    for (folder, path) in folders_above(&live(location)).take(5) {
        let Ok(group) = Group::open(folder) else { continue };
        let Ok(Some(image)) = Image::of(&group) else { continue };
        let parts = Vec::from_iter(path.split('/'));
        if parts[0] == LABELS && parts.len() != 2 {
            return Err(invalid(location, "an image's labels need one name, as in labels/nuclei"));
        }
        if image.has_level_in(parts[0]) {
            return Err(invalid(location, "that is an image's level; choose another destination"));
        }
    }
    Ok(())
}

/// Puts `name` on the list of the labels of `image`, or takes it off.
pub(crate) fn list_labels(
    image: &Group,
    dialect: &Dialect,
    name: &str,
    is_listed: bool,
) -> Result<()> {
    let format = image.metadata().zarr_format;
    let location = image.join(LABELS)?;
    let mut group = match Group::create_with(&location, GroupMetadata::new(format)) {
        Err(Error::Occupied { .. }) => Group::open(&location)?,
        created => created?,
    };
    let mut outcome = Ok(());
    group.update_attributes(|attributes| {
        let mut ome = Ome::of_labels(attributes);
        let mut names = Vec::from_iter(ome.labels().into_iter().map(str::to_owned));
        names.retain(|other| is_listed || other != name);
        if is_listed && !names.iter().any(|other| other == name) {
            names.push(name.into());
        }
        ome.fields.insert(LABELS.into(), names.into());
        outcome = ome.into_attributes(format, dialect).map(|changed| *attributes = changed);
    })?;
    outcome.map_err(|cause| invalid(&location, cause))
}
