//! Which elements a variable declares to be missing.

pub(crate) use zarr_array::meta::packing::{element, items, unquoted};
use zarr_array::{Array, Group, Json, Location, ZarrFormat};
use zarr_view::View;
use zarr_view::xarray::Xarray;

use crate::{Result, Variable};

/// If an array has one of these attributes, its fill value marks missing cells even in an image.
const CF_ATTRIBUTES: [&str; 3] = ["_FillValue", "scale_factor", "add_offset"];

/// Besides negative numbers, 9999, 65535 and 1e20 are usual for cells with no data.
const LEAST_HIGH_MARK: f64 = 9999.0;

impl Variable {
    /// The elements that stay out of the means of an image that is made of it: the
    /// [missing values](Self::missing_values) that it would have as a level, and then a fill value
    /// that is negative or at least 9999. Any other is a background, such as black or white.
    ///
    /// It fails as `missing_values` does.
    pub fn missing_in_image(&self) -> Result<Vec<Vec<u8>>> {
        let mut level = self.clone();
        level.is_level = true.into();
        let mut elements = level.missing_values()?;
        let fill = self.array().metadata().fill_element().to_vec();
        let number = self.array().data_type().load(&fill).map(|number| number.to_f64());
        if number
            .is_some_and(|number| !number.is_nan() && !(0.0..LEAST_HIGH_MARK).contains(&number))
            && !elements.contains(&fill)
        {
            elements.push(fill);
        }
        Ok(elements)
    }
}

/// `_FillValue` and then `missing_value`, without NaN. `None` for a number that the type does not have.
pub(crate) fn declared(variable: &Variable) -> Result<Vec<Option<Vec<u8>>>> {
    let array = variable.array();
    let stored = variable.stored_type();
    let of_attribute = |name: &str| {
        let values = variable.attributes.get(name).into_iter().flat_map(items).map(unquoted);
        values.filter_map(|value| {
            let found = element(array.data_type(), &value).or_else(|| element(&stored, &value));
            let is_number = value.as_f64().is_some_and(|number| !number.is_nan());
            (found.is_some() || is_number).then_some(found)
        })
    };
    let is_v2 = array.metadata().zarr_format() == ZarrFormat::V2;
    let mut elements = match array.missing_value() {
        Some(fill) if is_v2 && is_black(variable, &fill)? => Vec::new(),
        Some(fill) => vec![Some(fill)],
        // xarray goes by a fill value of NaN, whatever the attribute says.
        None if masks_fill_value(array) => Vec::new(),
        None => Vec::from_iter(of_attribute("_FillValue")),
    };
    elements.extend(of_attribute("missing_value"));
    elements.retain(|element| !element.as_ref().is_some_and(|it| stored.has_nan(it)));
    Ok(elements)
}

/// Whether `variable` declares any missing value, even if that is only NaN.
pub(crate) fn is_declared(variable: &Variable) -> bool {
    masks_fill_value(variable.array())
        || ["_FillValue", "missing_value"]
            .iter()
            .any(|name| variable.attributes.contains_key(*name))
}

fn masks_fill_value(array: &Array) -> bool {
    array.metadata().zarr_format() == ZarrFormat::V2
        && array.metadata().fill_value.is_some()
        && array.dimension_names().is_some_and(|names| !names.contains(&None))
}

/// OME-Zarr 0.4 names a level's axes as xarray does, and its usual fill value is 0.
fn is_black(variable: &Variable, fill: &[u8]) -> Result<bool> {
    if fill.iter().any(|&byte| byte != 0)
        || variable.dimensions().len() < 2
        || CF_ATTRIBUTES.iter().any(|name| variable.attributes.contains_key(*name))
    {
        return Ok(false);
    }
    if let Some(known) = variable.is_level.get() {
        return Ok(*known);
    }
    let found = is_level(View::of(variable.array()).origin())?;
    Ok(*variable.is_level.get_or_init(|| found))
}

/// Whether a group above lists `array` in OME's `multiscales`.
fn is_level(array: &Array) -> Result<bool> {
    let lists = |multiscale: &Json, path: &str| {
        let datasets = multiscale.get("datasets").and_then(Json::as_array).unwrap_or_default();
        let mut paths = datasets.iter().filter_map(|dataset| dataset.get("path")?.as_str());
        paths.any(|listed| listed.trim_start_matches("./").trim_matches('/') == path)
    };
    // Consolidated metadata grows with the group, and would be read for each of its variables.
    let own = array.location().clone().with_options(|all| all.use_consolidated = Some(false));
    let mut above = own.above();
    while let Some((folder, path)) = above
        && let Some(group) = group_at(&folder)?
    {
        let attributes = group.attributes();
        let in_namespace = || attributes.get("ome")?.get("multiscales");
        let multiscales = attributes.get("multiscales").or_else(in_namespace);
        if multiscales.into_iter().flat_map(items).any(|multiscale| lists(multiscale, &path)) {
            return Ok(true);
        }
        above = folder.above().map(|(next, name)| (next, format!("{name}/{path}")));
    }
    Ok(false)
}

/// `None` also if we may not look, since credentials often reach no further than what was opened.
pub(crate) fn group_at(folder: &Location) -> Result<Option<Group>> {
    use zarr_array::Error::{NotFound, Store, WrongKind};
    use zarr_array::store::Error::{Forbidden, Io};
    match Group::open(folder) {
        Ok(group) => Ok(Some(group)),
        Err(NotFound { .. } | WrongKind { .. } | Store(Forbidden { .. })) => Ok(None),
        Err(Store(Io { cause, .. })) if cause.kind() == std::io::ErrorKind::PermissionDenied => {
            Ok(None)
        }
        Err(error) => Err(error.into()),
    }
}
