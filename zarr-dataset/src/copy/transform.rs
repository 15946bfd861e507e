//! Moves the affine transforms that place a raster along with a crop of it.

use std::collections::{BTreeMap, HashMap};

use zarr_array::store::join;
use zarr_array::{Index, Json, JsonObject};

use super::source::Source;
use crate::dataset::{companions, named_axes};
use crate::pick::Cuts;
use crate::{Dataset, Variable};

/// GDAL's order of the coefficients. The other attributes have rasterio's.
const GDAL: &str = "GeoTransform";
pub(crate) const TRANSFORMS: [&str; 5] =
    [GDAL, "spatial:transform", "proj:transform", "crs_transform", "transform"];
pub(crate) const SHAPES: [&str; 2] = ["spatial:shape", "proj:shape"];
pub(crate) const BOXES: [&str; 2] = ["spatial:bbox", "proj:bbox"];
pub(crate) const COLUMNS: [&str; 7] = ["x", "lon", "longitude", "easting", "col", "column", "rlon"];
pub(crate) const ROWS: [&str; 6] = ["y", "lat", "latitude", "northing", "row", "rlat"];

/// The new attributes of the nodes in which they change, by the nodes' paths, and remarks.
pub(super) fn moved(
    source: &Source,
    cuts: &BTreeMap<String, Cuts>,
) -> (HashMap<String, JsonObject>, Vec<String>) {
    let mut rasters = Vec::new();
    for (folder, dataset) in &source.datasets {
        for (path, variable) in source.kept_in(folder) {
            let crop = Crop::of(dataset, variable, &cuts[folder]);
            rasters.extend(crop.map(|crop| Raster { path, folder, variable, crop }));
        }
    }
    // The rasters that each node describes: an array itself, its grid mapping and its group.
    let mut described = HashMap::<String, Vec<&Raster>>::new();
    for raster in &rasters {
        let named = companions(&raster.variable.attributes);
        let named = named.filter_map(|name| Some(source.find(raster.folder, name)?.0));
        for path in named.chain([raster.path.clone(), raster.folder.to_owned()]) {
            described.entry(path).or_default().push(raster);
        }
    }
    let mut mover = Mover { rasters: &rasters, described, remarks: Vec::new() };
    let mut changed = HashMap::new();
    for (folder, dataset) in &source.datasets {
        let arrays = source.kept_in(folder).map(|(path, it)| (path, it.array().attributes()));
        for (path, attributes) in arrays.chain([(folder.clone(), &dataset.attributes)]) {
            let mut new = attributes.clone();
            mover.node(&mut new, &path, folder, &dataset.attributes);
            if new != *attributes {
                changed.insert(path, new);
            }
        }
    }
    (changed, mover.remarks)
}

struct Raster<'a> {
    path: String,
    folder: &'a str,
    variable: &'a Variable,
    crop: Crop,
}

struct Mover<'a> {
    rasters: &'a [Raster<'a>],
    described: HashMap<String, Vec<&'a Raster<'a>>>,
    remarks: Vec<String>,
}

impl Mover<'_> {
    /// `group` has the attributes of `folder`, which is the node or holds it.
    fn node(&mut self, attributes: &mut JsonObject, path: &str, folder: &str, group: &JsonObject) {
        let registration = [&*attributes, group].map(|of| of.get("spatial:registration"));
        let is_node =
            registration.into_iter().flatten().next().and_then(Json::as_str) == Some("node");
        let levels = attributes.get_mut("multiscales").and_then(|it| it.get_mut("layout"));
        for level in levels.and_then(Json::as_array_mut).into_iter().flatten() {
            let asset = level.get("asset").and_then(Json::as_str).map(|asset| join(path, asset));
            if let Some((asset, level)) = asset.zip(level.as_object_mut()) {
                self.update(level, &asset, &asset, is_node);
            }
        }
        self.update(attributes, path, folder, is_node);
    }

    fn update(&mut self, attributes: &mut JsonObject, path: &str, folder: &str, is_node: bool) {
        let names = TRANSFORMS.iter().filter(|name| Affine::read(attributes, name).is_some());
        let others = SHAPES.iter().chain(&BOXES).filter(|name| attributes.contains_key(**name));
        let names = Vec::from_iter(names.chain(others).copied());
        if names.is_empty() {
            return;
        }
        let crops = self.crops(path, folder);
        if crops.iter().all(|crop| *crop == Crop::Whole) {
            return;
        }
        let (window, cause) = match crops[0] {
            first if crops.iter().any(|crop| *crop != first) => {
                (None, "the arrays that it describes are cut in different ways")
            }
            Crop::Even(window) => {
                (Some(window), "no transform beside it tells where the part lies")
            }
            _ => (None, "no affine transform describes steps that are not evenly spaced"),
        };
        let old = attributes.clone();
        for name in names {
            if let Some(value) = window.and_then(|window| window.value(&old, name, is_node)) {
                attributes.insert(name.into(), value);
            } else {
                attributes.shift_remove(name);
                self.remarks.push(format!("the {name} of \"/{path}\" is left out, since {cause}"));
            }
        }
        // Readers of rasterio's `transform` keep the size of a cell beside it.
        if let Some(Window { columns, rows }) = window
            && let Some(&[width, height]) = old.get("res").and_then(numbers).as_deref()
            && old.contains_key("transform")
        {
            let size = vec![width * columns.step.abs(), height * rows.step.abs()];
            attributes.insert("res".into(), size.into());
        }
    }

    /// A node that no raster refers to describes those in its group, or else all below that.
    fn crops(&self, path: &str, folder: &str) -> Vec<Crop> {
        if let Some(rasters) = self.described.get(path).or_else(|| self.described.get(folder)) {
            return rasters.iter().map(|raster| raster.crop).collect();
        }
        let prefix = format!("{folder}/");
        let below =
            self.rasters.iter().filter(|it| folder.is_empty() || it.path.starts_with(&prefix));
        below.map(|raster| raster.crop).collect()
    }
}

/// What a copy takes of a raster's columns and rows.
#[derive(Clone, Copy, PartialEq)]
enum Crop {
    Whole,
    Even(Window),
    Uneven,
}

#[derive(Clone, Copy, PartialEq)]
struct Window {
    columns: Steps,
    rows: Steps,
}

#[derive(Clone, Copy, PartialEq)]
struct Steps {
    start: f64,
    step: f64,
    count: u64,
}

impl Crop {
    /// `None` if `variable` is no raster.
    fn of(dataset: &Dataset, variable: &Variable, cuts: &Cuts) -> Option<Self> {
        let axes = raster_axes(dataset, variable)?;
        let whole = axes.map(|(_, count)| Some(Steps { start: 0.0, step: 1.0, count }));
        let taken = axes
            .map(|(name, length)| Steps::of(cuts.indices.get(name).unwrap_or(&(0..length).into())));
        Some(match taken {
            _ if taken == whole => Self::Whole,
            [Some(columns), Some(rows)] => Self::Even(Window { columns, rows }),
            _ => Self::Uneven,
        })
    }
}

/// The dimensions of the columns and the rows: those that are declared, those whose coordinates or
/// names say so, or else the last two, as in GDAL.
fn raster_axes<'a>(dataset: &Dataset, variable: &'a Variable) -> Option<[(&'a str, u64); 2]> {
    let axes = Vec::from_iter(named_axes(variable));
    let declared =
        [&variable.attributes, &dataset.attributes].map(|of| of.get("spatial:dimensions"));
    if let Some([.., rows, columns]) =
        declared.into_iter().flatten().next().and_then(Json::as_array)
    {
        let axis = |name: &Json| axes.iter().find(|(own, _)| Some(*own) == name.as_str()).copied();
        return Some([axis(columns)?, axis(rows)?]);
    }
    let find = |letter: &str, names: &[&str]| {
        axes.iter().copied().find(|(name, _)| {
            let text = |key| dataset.coordinate(name)?.attributes.get(key)?.as_str();
            text("axis") == Some(&letter.to_uppercase())
                || text("standard_name") == Some(&format!("projection_{letter}_coordinate"))
                || names.contains(&name.to_lowercase().as_str())
        })
    };
    match (find("x", &COLUMNS), find("y", &ROWS), &axes[..]) {
        (Some(columns), Some(rows), _) => Some([columns, rows]),
        _ if has_known_axes(dataset) || dataset.is_coordinate(variable) => None,
        (x, y, &[.., first, second]) if x == Some(first) || y == Some(second) => {
            Some([first, second])
        }
        (.., &[.., rows, columns]) => Some([columns, rows]),
        _ => None,
    }
}

/// Whether the dataset has columns and rows by name. Its tables, such as time's bounds, are then no rasters.
fn has_known_axes(dataset: &Dataset) -> bool {
    let has = |names: &[&str]| names.iter().any(|name| dataset.length(name).is_some());
    has(&COLUMNS) && has(&ROWS)
}

impl Steps {
    /// `None` unless the selected cells are evenly spaced.
    fn of(index: &Index) -> Option<Self> {
        let (start, step, count) = match *index {
            // Only a slice that runs backwards to the start has no stop.
            Index::Slice { start, stop: None, step } => {
                (start?, step, start?.checked_div(-step)? + 1)
            }
            Index::Slice { start, stop, step } => {
                (start?, step, (stop? - start?).checked_div(step)?)
            }
            Index::List(ref all) => {
                let step = all.get(1).map_or(1, |second| second - all[0]);
                let is_even = step != 0 && all.windows(2).all(|pair| pair[1] - pair[0] == step);
                (*all.first().filter(|_| is_even)?, step, all.len() as i128)
            }
            _ => return None,
        };
        Some(Self { start: start as f64, step: step as f64, count: count.try_into().ok()? })
    }

    /// Where the new origin lies in the old cells. Each cell's centre stays where it is.
    fn origin(self, is_node: bool) -> f64 {
        if is_node { self.start } else { self.start + (1.0 - self.step) / 2.0 }
    }
}

impl Window {
    /// The new value of the attribute `name` in `old`.
    fn value(self, old: &JsonObject, name: &str, is_node: bool) -> Option<Json> {
        let Self { columns, rows } = self;
        let is_node = is_node && name.starts_with("spatial:");
        if SHAPES.contains(&name) {
            let is_plane = old[name].as_array()?.len() == 2;
            return is_plane.then(|| vec![rows.count, columns.count].into());
        }
        if !BOXES.contains(&name) {
            return Some(Affine::read(old, name)?.of(self, is_node).write(name, &old[name]));
        }
        numbers(&old[name]).filter(|corners| corners.len() == 4)?;
        let affine = Affine::read(old, &name.replace("bbox", "transform"))?.of(self, is_node);
        let [width, height] =
            [columns, rows].map(|it| it.count as f64 - f64::from(u8::from(is_node)));
        let corners = [(0.0, 0.0), (width, 0.0), (0.0, height), (width, height)];
        let corners = corners.map(|(column, row)| affine.at(column, row));
        let extreme = |axis: usize, pick: fn(f64, f64) -> f64| {
            corners.iter().map(|corner| corner[axis]).fold(corners[0][axis], pick)
        };
        let [low, high] = [f64::min as fn(f64, f64) -> f64, f64::max];
        Some(vec![extreme(0, low), extreme(1, low), extreme(0, high), extreme(1, high)].into())
    }
}

/// An affine transform. For x and for y, it has the step of a column, the step of a row, and the
/// origin.
#[derive(Clone, Copy)]
struct Affine([[f64; 3]; 2]);

impl Affine {
    fn read(attributes: &JsonObject, name: &str) -> Option<Self> {
        let numbers = numbers(attributes.get(name)?)?;
        match numbers[..] {
            [c, a, b, f, d, e] if name == GDAL => Some(Self([[a, b, c], [d, e, f]])),
            [a, b, c, d, e, f] | [a, b, c, d, e, f, 0.0, 0.0, 1.0] if name != GDAL => {
                Some(Self([[a, b, c], [d, e, f]]))
            }
            _ => None,
        }
    }

    fn at(self, column: f64, row: f64) -> [f64; 2] {
        self.0.map(|[per_column, per_row, origin]| origin + per_column * column + per_row * row)
    }

    fn of(self, Window { columns, rows }: Window, is_node: bool) -> Self {
        let origin = self.at(columns.origin(is_node), rows.origin(is_node));
        // Adding 0 makes -0 a plain 0.
        Self([0, 1].map(|axis| {
            let [per_column, per_row, _] = self.0[axis];
            [per_column * columns.step + 0.0, per_row * rows.step + 0.0, origin[axis]]
        }))
    }

    /// The transform as JSON, spelled as `old` is.
    fn write(self, name: &str, old: &Json) -> Json {
        let [[a, b, c], [d, e, f]] = self.0;
        let mut all = numbers(old).unwrap_or_default();
        all.splice(..6, if name == GDAL { [c, a, b, f, d, e] } else { [a, b, c, d, e, f] });
        let Some(text) = old.as_str() else { return all.into() };
        let separator = if text.contains(',') { ", " } else { " " };
        Vec::from_iter(all.iter().map(|number| format!("{number:?}"))).join(separator).into()
    }
}

/// The numbers in a list, or in a text that separates them with spaces or commas.
fn numbers(value: &Json) -> Option<Vec<f64>> {
    let Some(text) = value.as_str() else {
        return value.as_array()?.iter().map(Json::as_f64).collect();
    };
    let words = text.split(|letter: char| letter == ',' || letter.is_whitespace());
    words.filter(|word| !word.is_empty()).map(|word| word.parse().ok()).collect()
}
