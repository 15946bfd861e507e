//! Writes all levels of an image from one pass over its source.

mod blocks;
mod pass;
mod route;

use zarr_array::{Group, IntoLocation, Location, Monitor, Result};

use self::route::Route;
use crate::level::parts;
use crate::ome::{LABELS, Ome};
use crate::place::list_labels;
use crate::plan::Plan;
use crate::seed::Seed;
use crate::{Image, ImageOptions, live};

/// Makes an image from an array, or from the first level of an image and of each of its labels.
/// Returns remarks for the user.
///
/// The source is read once, within the destination's [memory](zarr_array::Options::memory). Until all is stored, the
/// destination is no image and its levels do not open. A destination in an image's group `labels`
/// gets that image's axes and levels, and is listed there.
///
/// It fails if the source is neither an array nor an image, the options do not fit it, one place is
/// within the other, or something is in the way. It can fail halfway as a read or a write does.
///
/// # Errors
///
/// If the two may [overlap](zarr_tools::check_apart), the memory is too little, a node is in the way
/// or the options do not fit the source, and those of reading and writing.
pub fn pyramid(
    source: impl IntoLocation,
    destination: impl IntoLocation,
    options: &ImageOptions,
) -> Result<Vec<String>> {
    let source = &source.into_location()?;
    let destination = &destination.into_location()?;
    let progress = &Monitor::current().unwrap_or_default();
    progress.uncounted(|| build(source, &live(destination), options, progress))
}

/// `progress` counts the bytes of the source.
fn build(
    source: &Location,
    destination: &Location,
    options: &ImageOptions,
    progress: &Monitor,
) -> Result<Vec<String>> {
    let (seed, image) = Seed::open(&live(source), destination, options)?;
    zarr_tools::check_apart(source, destination, options.overwrite)?;
    let main = Route::choose(Plan::new(seed, destination, options)?, destination.options())?;
    let mut remarks = main.plan.remarks.clone();
    remarks.extend(image.as_ref().and_then(left_out));
    let mut labels = Vec::new();
    if let Some(image) = &image {
        for name in image.labels()? {
            let path = format!("{LABELS}/{name}");
            let source = Image::open(image.group().join(&path)?)?;
            let plan = main.plan.for_labels(image, &source, &destination.join(&path)?, options)?;
            let lost = plan.remarks.iter().cloned().chain(left_out(&source));
            remarks.extend(lost.map(|remark| format!("{path:?}: {remark}")));
            labels.push((name, Route::choose(plan, destination.options())?));
        }
    }

    labels.iter().map(|(_, route)| route).chain([&main]).for_each(|it| progress.expect(it.work()));
    let (group, deferred) = main.plan.create_group(destination, options.overwrite)?;
    let levels = main.write(&group, progress)?;
    for (name, route) in &labels {
        remarks.extend(add_labels(&group, name, route, progress)?);
    }
    if let Some(image) = image.filter(|_| !labels.is_empty()) {
        let others = Ome::of_labels(image.group().group(LABELS)?.attributes()).others;
        if !others.is_empty() {
            group.group(LABELS)?.edit_attributes(&others, &[])?;
        }
    }
    remarks.extend(levels.finish()?);
    remarks.extend(main.plan.announce(group, deferred)?);
    Ok(remarks)
}

fn add_labels(image: &Group, name: &str, route: &Route, progress: &Monitor) -> Result<Vec<String>> {
    let (group, deferred) = route.plan.create_group(&image.join(LABELS)?.join(name)?, false)?;
    let mut warnings = route.write(&group, progress)?.finish()?;
    warnings.extend(route.plan.announce(group, deferred)?);
    list_labels(image, &route.plan.dialect, name, true)?;
    Ok(warnings)
}

/// A note on the image's members that a pyramid leaves out, such as tables. A web server cannot list
/// them.
fn left_out(image: &Image) -> Option<String> {
    let root = image.group().location();
    let mut names = entries(root)?;
    names.retain(|name| name != LABELS && !image.has_level_in(name));
    let listed = image.labels().ok()?;
    let labels = entries(&root.join(LABELS).ok()?).unwrap_or_default().into_iter();
    let is_listed = |name: &str| listed.iter().any(|path| parts(path).next() == Some(name));
    names.extend(labels.filter(|name| !is_listed(name)).map(|name| format!("{LABELS}/{name}")));
    (!names.is_empty())
        .then(|| format!("{names:?} are neither levels nor listed labels, and are left out"))
}

/// The folders and files in a group, without its documents and hidden files.
fn entries(group: &Location) -> Option<Vec<String>> {
    let listing = group.store().list(group.path()).ok()?;
    let names =
        listing.folders.into_iter().chain(listing.objects.into_iter().map(|(name, _)| name));
    Some(names.filter(|name| !name.starts_with('.') && name != "zarr.json").collect())
}
