//! One entry of `multiscales`, to and from JSON.

use zarr_array::{Array, Json, Location, Result};

use crate::axes::{self, Axis};
use crate::first::reordered;
use crate::invalid;
use crate::ome::Dialect;

pub(crate) const TRANSFORMATIONS: &str = "coordinateTransformations";
pub(crate) const SYSTEMS: &str = "coordinateSystems";

/// Where the cells of a level are: the centre of cell `i` is at `i * scale + translation`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Placement {
    pub scale: Vec<f64>,
    pub translation: Vec<f64>,
}

impl Placement {
    pub fn identity(rank: usize) -> Self {
        Self { scale: vec![1.0; rank], translation: vec![0.0; rank] }
    }

    pub fn reordered(&self, order: &[usize]) -> Self {
        let [scale, translation] = [&self.scale, &self.translation].map(|it| reordered(it, order));
        Self { scale, translation }
    }

    /// Infers the placement of a next level that states none, from the two shapes. The factors are
    /// rounded, since the shape was.
    pub fn by_shapes(&self, own: &[u64], next: &[u64]) -> Self {
        let factor = |axis: usize| own[axis].max(1) as f64 / next[axis].max(1) as f64;
        let scale = (0..own.len()).map(|axis| self.scale[axis] * factor(axis).round().max(1.0));
        Self { scale: scale.collect(), translation: self.translation.clone() }
    }

    /// This placement followed by the transformations `steps`, which belong to the node at `holder`.
    pub fn then(mut self, steps: &[Json], holder: &Location) -> Result<Self> {
        for step in steps {
            match kind_of(step) {
                "identity" => {}
                "scale" => {
                    for (axis, factor) in self.numbers(step, holder)?.into_iter().enumerate() {
                        self.scale[axis] *= factor;
                        self.translation[axis] *= factor;
                    }
                }
                "translation" => {
                    for (axis, shift) in self.numbers(step, holder)?.into_iter().enumerate() {
                        self.translation[axis] += shift;
                    }
                }
                "sequence" if !list(step, "transformations").is_empty() => {
                    self = self.then(list(step, "transformations"), holder)?;
                }
                _ => {
                    let cause = format!("{} is no scale or translation", step.excerpt());
                    return Err(invalid(holder, cause));
                }
            }
        }
        Ok(self)
    }

    /// The numbers of a transformation, which are inline or in an array at its `path`.
    fn numbers(&self, step: &Json, holder: &Location) -> Result<Vec<f64>> {
        let rank = self.scale.len();
        let numbers: Option<Vec<f64>> = match path_of(step) {
            None => list(step, kind_of(step)).iter().map(Json::as_f64).collect(),
            Some(path) => {
                let array = Array::open(holder.join(path)?)?;
                let values: Option<zarr_array::Values> =
                    (array.shape() == [rank as u64]).then(|| array.read(..)).transpose()?;
                let number = |element| Some(array.data_type().load(element)?.to_f64());
                values.as_ref().and_then(|values| values.elements().map(number).collect())
            }
        };
        let fits = |all: &Vec<f64>| all.len() == rank && all.iter().all(|it| it.is_finite());
        numbers.filter(fits).ok_or_else(|| {
            let step = step.excerpt();
            invalid(holder, format!("{step} does not have a number for each of the {rank} axes"))
        })
    }

    pub fn to_json(&self) -> Json {
        let step = |kind: &str, numbers: &[f64]| {
            Json::object([("type", kind.into()), (kind, numbers.to_vec().into())])
        };
        vec![step("scale", &self.scale), step("translation", &self.translation)].into()
    }
}

/// Empty unless `holder` has a list under `key`.
pub(crate) fn list<'a>(holder: &'a Json, key: &str) -> &'a [Json] {
    holder.get(key).and_then(Json::as_array).unwrap_or_default()
}

/// The type of a transformation.
pub(crate) fn kind_of(step: &Json) -> &str {
    step.get("type").and_then(Json::as_str).unwrap_or_default()
}

/// Where the numbers of a transformation are stored, unless it has them itself.
pub(crate) fn path_of(step: &Json) -> Option<&str> {
    step.get("path")?.as_str().filter(|_| list(step, kind_of(step)).is_empty())
}

/// The transformations of all levels, in two lists. The first are applied one after another. Each of
/// the second leads to another coordinate system, as in 0.6 and SpatialData, and moves no level.
pub(crate) fn transformations(multiscale: &Json, dialect: &Dialect) -> (Vec<Json>, Vec<Json>) {
    let is_applied = |step: &Json| {
        let output = step.get("output").filter(|output| !matches!(output, Json::Null));
        match dialect {
            Dialect::WithSystems(_) => false,
            Dialect::SpatialData => {
                output.is_none() && ["identity", "scale", "translation"].contains(&kind_of(step))
            }
            // SpatialData's first files call themselves 0.4.
            Dialect::Plain => output.is_none_or(|system| system.get("axes").is_none()),
        }
    };
    list(multiscale, TRANSFORMATIONS).iter().cloned().partition(is_applied)
}

/// Names the coordinate systems besides that of the levels, if there are any.
pub(crate) fn other_systems(multiscale: &Json, dialect: &Dialect) -> Option<String> {
    let (_, links) = transformations(multiscale, dialect);
    let outputs = links.iter().filter_map(|step| step.get("output"));
    let mut names =
        Vec::from_iter(list(multiscale, SYSTEMS).iter().chain(outputs).flat_map(name_of));
    let own = own_system(multiscale).and_then(name_of);
    names.retain(|name| Some(*name) != own);
    names.sort_unstable();
    names.dedup();
    match (names.is_empty(), links.first()) {
        (true, link) => link.map(|step| format!("the transformation {}", step.excerpt())),
        (false, _) => Some(format!("the coordinate systems {names:?} with their transformations")),
    }
}

/// The name of a coordinate system, or of a reference to one. In drafts of 0.6 a reference is a bare
/// name.
pub(crate) fn name_of(system: &Json) -> Option<&str> {
    system.get("name").unwrap_or(system).as_str()
}

/// The first transformation of the first level.
pub(crate) fn first_step(multiscale: &Json) -> Option<&Json> {
    list(list(multiscale, "datasets").first()?, TRANSFORMATIONS).first()
}

/// The coordinate system that the levels of 0.6 are placed in.
pub(crate) fn own_system(multiscale: &Json) -> Option<&Json> {
    let output = first_step(multiscale).and_then(|step| name_of(step.get("output")?));
    match list(multiscale, SYSTEMS) {
        [only] if output.is_none() => Some(only),
        systems => systems.iter().find(|system| output.is_some() && name_of(system) == output),
    }
}

/// The axes that the metadata states. Before 0.3, every image has the same five.
pub(crate) fn axes_of(multiscale: &Json) -> Result<Vec<Axis>, String> {
    let given = match own_system(multiscale).unwrap_or(multiscale).get("axes") {
        Some(given) => given,
        None if multiscale.get(SYSTEMS).is_some() => {
            return Err("the levels lead to no coordinate system with axes".into());
        }
        None => return Ok(["t", "c", "z", "y", "x"].map(Axis::named).to_vec()),
    };
    let axes = given.as_array().and_then(|axes| axes.iter().map(Axis::from_json).collect());
    axes.ok_or_else(|| format!("the axes {} are not a list with names", given.excerpt()))
}

/// The path and the entry of each level. There is at least one.
pub(crate) fn datasets_of(multiscale: &Json) -> Result<Vec<(&str, &Json)>, String> {
    let entries = list(multiscale, "datasets").iter();
    let datasets = entries.map(|entry| Some((entry.get("path")?.as_str()?, entry)));
    let datasets = datasets.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
    datasets.ok_or_else(|| "the datasets are not a list of levels with paths".into())
}

pub(crate) fn axes_to_json(axes: &[Axis]) -> Json {
    axes.iter().map(Axis::to_json).collect()
}

/// Fails unless `array` has the rank of `axes`.
pub(crate) fn check_rank(axes: &[Axis], path: &str, array: &Array) -> Result<(), String> {
    if array.shape().len() == axes.len() {
        return Ok(());
    }
    let names = axes::names(axes);
    Err(format!("the axes are {names:?}, and the level {path:?} has the shape {:?}", array.shape()))
}
