//! Compares what OME's attributes say with the hierarchy.

use zarr_array::tools::{self, Finding, Problem, Progress};
use zarr_array::{Error, Group, Location, Node, Result, ZarrFormat};

use crate::axes::{self, CHANNEL};
use crate::multiscale::{self, TRANSFORMATIONS};
use crate::ome::{MULTISCALES, Ome, version_for};
use crate::{Image, Level, live};

/// Does all that [`tools::verify_at`] does, and also finds OME metadata that disagrees with the
/// arrays and groups that it describes. Versions after 0.5 are not checked for that.
pub fn verify(root: &Location, progress: Progress) -> Result<Vec<Finding>> {
    let mut findings = tools::verify_at(root, progress)?;
    let is_omes = |found: &Finding| found.key.ends_with("OME/METADATA.ome.xml");
    findings.retain(|found| !(matches!(found.problem, Problem::Stray) && is_omes(found)));
    // If the root does not open, that has been found.
    let members = if Group::open(root).is_ok() { tools::members(&live(root))? } else { Vec::new() };
    for member in members {
        let Ok(Node::Group(group)) = member.node else { continue };
        let Some(ome) = Ome::of(&group).filter(Ome::is_known) else { continue };
        let untrue = |text| Finding::new(group.location().path(), Problem::Untrue(text));
        findings.extend(untruths(&group, &ome)?.into_iter().map(untrue));
    }
    findings.sort_by(|first, second| first.key.cmp(&second.key));
    Ok(findings)
}

fn untruths(group: &Group, ome: &Ome) -> Result<Vec<String>> {
    let mut found = Vec::new();
    let format = group.metadata().zarr_format;
    if ome.style != format {
        found.push(format!(
            "its attributes are laid out as in OME-Zarr {}, and its Zarr format needs {}; a copy that is \
             given a Zarr format converts them",
            version_for(ome.style),
            version_for(format)
        ));
    }
    for nth in 0..ome.multiscales().len() {
        match Image::nth(group, ome, nth) {
            Ok(image) => found.extend(of_image(&image).into_iter().chain(unplaced(ome, nth))),
            Err(error) => found.push(cause(error, group)?),
        }
    }
    for (kind, paths) in [
        ("well", ome.paths("plate", "wells")),
        ("image", ome.paths("well", "images")),
        ("label image", ome.labels()),
    ] {
        for path in paths {
            let has_its_field = |member: Group| {
                let field = if kind == "well" { kind } else { MULTISCALES };
                Ome::of(&member).is_some_and(|ome| ome.fields.contains_key(field))
            };
            if !group
                .group(path)
                .map(has_its_field)
                .or_else(|error| cause(error, group).map(|_| false))?
            {
                found.push(format!("it lists the {kind} {path:?}, and there is none"));
            }
        }
    }
    Ok(found)
}

/// A store that fails says nothing about the metadata.
fn cause(error: Error, group: &Group) -> Result<String> {
    let own_name = format!("{:?}: ", group.location().to_string());
    match error {
        Error::Cancelled | Error::Store(zarr_array::store::Error::Io { .. }) => Err(error),
        other => Ok(other.to_string().trim_start_matches(&own_name).to_owned()),
    }
}

fn of_image(image: &Image) -> Vec<String> {
    let mut found = Vec::from_iter(axes::check(image.axes()).err());
    let levels = image.levels();
    for level in levels {
        found.extend(wrong_names(image, level));
        found.extend(wrong_shape(&levels[0], level));
    }
    for pair in levels.windows(2) {
        if pair[1]
            .array
            .shape()
            .iter()
            .zip(pair[0].array.shape())
            .any(|(below, above)| below > above)
        {
            found.push(format!(
                "the level {:?} is larger than {:?} before it",
                pair[1].path, pair[0].path
            ));
        }
    }
    found.extend(wrong_channels(image));
    if image.is_labels() {
        found.extend(wrong_labels(image));
    }
    found
}

/// Before 0.4 no level has a scale.
fn unplaced(ome: &Ome, nth: usize) -> Option<String> {
    let datasets = multiscale::datasets_of(&ome.multiscales()[nth]).ok()?;
    let (path, _) = datasets.iter().find(|(_, entry)| entry.get(TRANSFORMATIONS).is_none())?;
    (ome.version.as_deref()? >= "0.4").then(|| format!("the level {path:?} has no scale"))
}

fn wrong_names(image: &Image, level: &Level) -> Option<String> {
    let names = axes::names(image.axes());
    let path = &level.path;
    match level.array.dimension_names() {
        None if level.array.metadata().zarr_format() == ZarrFormat::V2 => None,
        None => Some(format!("the level {path:?} lacks the dimension names {names:?}")),
        Some(own) if own.iter().map(Option::as_deref).eq(names.iter().copied().map(Some)) => None,
        Some(own) => {
            let own = Vec::from_iter(own.into_iter().map(Option::unwrap_or_default));
            Some(format!("the axes are {names:?}, and the level {path:?} names them {own:?}"))
        }
    }
}

/// All levels cover the same space, to within the cell that rounding adds or takes.
fn wrong_shape(first: &Level, level: &Level) -> Option<String> {
    let is_off = |&axis: &usize| {
        let expected = first.array.shape()[axis] as f64 * first.scale[axis] / level.scale[axis];
        let is_close = (level.array.shape()[axis] as f64 - expected).abs() < 1.0 + expected / 100.0;
        !is_close
    };
    (0..level.scale.len()).find(is_off).map(|_| {
        format!(
            "the level {:?} has the shape {:?} and the scale {:?}, which do not cover the same space as {:?} and {:?}",
            level.path,
            level.array.shape(),
            level.scale,
            first.array.shape(),
            first.scale
        )
    })
}

fn wrong_channels(image: &Image) -> Option<String> {
    let described = image.channels().len() as u64;
    let axis = image.axes().iter().position(|axis| axis.is(CHANNEL))?;
    let count = image.levels()[0].array.shape()[axis];
    (![0, count].contains(&described))
        .then(|| format!("it describes {described} channels, and has {count}"))
}

fn wrong_labels(labels: &Image) -> Vec<String> {
    let mut found = Vec::new();
    if let Some(level) = labels.levels().iter().find(|level| level.array.data_type().is_float()) {
        found.push(format!(
            "labels are integers, and the level {:?} is {}",
            level.path,
            level.array.data_type()
        ));
    }
    let count = labels.levels().len();
    if let Some((host, _)) = Image::host_of(labels.group().location())
        && host.levels().len() != count
    {
        found.push(format!(
            "these labels have {count} levels, and their image has {}",
            host.levels().len()
        ));
    }
    found
}
