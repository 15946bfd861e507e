//! Compares what OME's attributes say with the hierarchy.

use zarr_array::store::ByteRange;
use zarr_array::{Error, Group, IntoLocation, Json, Result, ZarrFormat};
use zarr_tools::{Finding, Problem};
use zarr_view::xarray::Xarray;

use crate::axes::{self, CHANNEL};
use crate::multiscale::{self, TRANSFORMATIONS, kind_of, list};
use crate::ome::{Dialect, MULTISCALES, Ome, version_for};
use crate::{Image, Level, channels};

/// Does all that [`zarr_tools::verify`] does, and also finds OME metadata that disagrees with the
/// arrays and groups that it describes. Versions after 0.6 are not checked for that.
///
/// It fails if there is no node, or a request does. Damage is a finding, and no error.
pub fn verify(root: impl IntoLocation) -> Result<Vec<Finding>> {
    let mut findings = zarr_tools::verify_with(root, untruths)?;
    let is_omes = |found: &Finding| found.key.ends_with("OME/METADATA.ome.xml");
    findings.retain(|found| !(matches!(found.problem, Problem::Stray) && is_omes(found)));
    Ok(findings)
}

fn untruths(group: &Group) -> Result<Vec<String>> {
    let Some(ome) = &Ome::of(group).filter(Ome::is_known) else { return Ok(Vec::new()) };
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
    for multiscale in ome.multiscales() {
        match Image::new(group, ome, multiscale) {
            Ok(image) => found.extend(of_image(&image)),
            Err(_) if has_numbers_in_a_file(group, multiscale) => {}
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
            let is_there = group.group(path).map(has_its_field);
            if !is_there.or_else(|error| cause(error, group).map(|_| false))? {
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
    let stated = multiscale::axes_of(&image.multiscale);
    let mut found = Vec::from_iter(stated.and_then(|axes| axes::check(&axes)).err());
    // Earlier versions have no scales, and SpatialData follows its own rules.
    if image.ome.minor() >= Some(4) && image.ome.dialect() != Dialect::SpatialData {
        found.extend(wrong_transformations(image).into_iter().chain(channels::lack(&image.ome)));
    }
    let levels = image.levels();
    for level in levels {
        found.extend(wrong_names(image, level));
        found.extend(wrong_shape(&levels[0], level));
    }
    for (above, below) in levels.iter().zip(&levels[1..]) {
        if below.array.shape().iter().zip(above.array.shape()).any(|(own, other)| own > other) {
            let [above, below] = [&above.path, &below.path];
            found.push(format!("the level {below:?} is larger than {above:?} before it"));
        }
    }
    found.extend(wrong_channels(image));
    if image.is_labels() {
        found.extend(wrong_labels(image));
    }
    found
}

/// The specification allows a scale or a translation in a file, and does not say how to read that.
fn has_numbers_in_a_file(group: &Group, multiscale: &Json) -> bool {
    let holders = list(multiscale, "datasets").iter().chain([multiscale]);
    let steps = holders.flat_map(|holder| list(holder, TRANSFORMATIONS));
    let mut places = steps.filter_map(|step| group.join(multiscale::path_of(step)?).ok());
    places
        .any(|place| matches!(place.store().get(place.path(), ByteRange::NONE, None), Ok(Some(_))))
}

fn wrong_transformations(image: &Image) -> Option<String> {
    let dialect = image.ome.dialect();
    let has_systems = matches!(dialect, Dialect::WithSystems(_));
    let wrong = |holder: &str, steps: &[Json]| {
        let steps = match steps {
            [only] if has_systems && kind_of(only) == "sequence" => list(only, "transformations"),
            _ => steps,
        };
        match Vec::from_iter(steps.iter().map(kind_of))[..] {
            ["scale"] | ["scale", "translation"] => None,
            ["identity"] if has_systems => None,
            ref kinds if !kinds.contains(&"scale") => Some(format!("{holder} has no scale")),
            ref kinds => Some(format!(
                "{holder} has {kinds:?}, and needs one scale and then at most one translation"
            )),
        }
    };
    let datasets = multiscale::datasets_of(&image.multiscale).ok()?;
    let of_level = |(path, entry): &(&str, &Json)| {
        wrong(&format!("the level {path:?}"), list(entry, TRANSFORMATIONS))
    };
    let (of_all, _) = multiscale::transformations(&image.multiscale, &dialect);
    let has_scale = of_all.iter().any(|step| kind_of(step) == "scale");
    datasets.iter().find_map(of_level).or_else(|| wrong("the image", &of_all).filter(|_| has_scale))
}

fn wrong_names(image: &Image, level: &Level) -> Option<String> {
    let names = axes::names(image.axes());
    let path = &level.path;
    match level.array.dimension_names() {
        // Only 0.5 requires them.
        None if level.array.metadata().zarr_format() == ZarrFormat::V2
            || image.ome.dialect() != Dialect::Plain =>
        {
            None
        }
        None => Some(format!("the level {path:?} lacks the dimension names {names:?}")),
        Some(own) if own.iter().map(Option::as_deref).eq(names.iter().copied().map(Some)) => None,
        Some(own) => {
            let own = Vec::from_iter(own.into_iter().map(Option::unwrap_or_default));
            Some(format!("the axes are {names:?}, and the level {path:?} names them {own:?}"))
        }
    }
}

fn wrong_shape(first: &Level, level: &Level) -> Option<String> {
    (!level.covers_the_same_space_as(first)).then(|| {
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
