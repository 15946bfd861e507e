//! One entry of `multiscales`, to and from JSON.

use zarr_array::{Array, Json};

use crate::Level;
use crate::axes::{self, Axis};

pub(crate) const TRANSFORMATIONS: &str = "coordinateTransformations";

/// Where the cells of a level are: the centre of cell `i` is at `i * scale + translation`.
#[derive(Debug, Clone)]
pub(crate) struct Placement {
    pub scale: Vec<f64>,
    pub translation: Vec<f64>,
}

impl Placement {
    pub fn identity(rank: usize) -> Self {
        Self { scale: vec![1.0; rank], translation: vec![0.0; rank] }
    }

    /// For the versions that state none. Each step is rounded, since each level's shape was.
    pub fn by_shapes(above: &[Level], level: &Array) -> Self {
        let arrays = above.iter().map(|level| &level.array).chain([level]);
        let shapes = Vec::from_iter(arrays.map(Array::shape));
        let factor = |axis: usize| {
            let step = |pair: &[&[u64]]| pair[0][axis].max(1) as f64 / pair[1][axis].max(1) as f64;
            shapes.windows(2).map(|pair| step(pair).round().max(1.0)).product()
        };
        let rank = level.shape().len();
        Self { scale: (0..rank).map(factor).collect(), ..Self::identity(rank) }
    }

    /// This, and then the transformations that `holder` has.
    pub fn then(mut self, holder: &Json) -> Result<Self, String> {
        let steps = holder.get(TRANSFORMATIONS).and_then(Json::as_array);
        for step in steps.into_iter().flatten() {
            match step.get("type").and_then(Json::as_str) {
                Some("identity") => {}
                Some("scale") => {
                    for (axis, factor) in self.numbers(step, "scale")?.into_iter().enumerate() {
                        self.scale[axis] *= factor;
                        self.translation[axis] *= factor;
                    }
                }
                Some("translation") => {
                    for (axis, shift) in self.numbers(step, "translation")?.into_iter().enumerate()
                    {
                        self.translation[axis] += shift;
                    }
                }
                _ => return Err(format!("{} is no scale or translation", step.excerpt())),
            }
        }
        Ok(self)
    }

    fn numbers(&self, step: &Json, key: &str) -> Result<Vec<f64>, String> {
        let rank = self.scale.len();
        let finite = |item: &Json| item.as_f64().filter(|number| number.is_finite());
        let numbers = step.get(key).and_then(Json::as_array).filter(|items| items.len() == rank);
        numbers.and_then(|items| items.iter().map(finite).collect()).ok_or_else(|| {
            format!("{} does not have a number for each of the {rank} axes", step.excerpt())
        })
    }

    pub fn to_json(&self) -> Json {
        let step = |kind: &str, numbers: &[f64]| {
            Json::object([("type", kind.into()), (kind, numbers.to_vec().into())])
        };
        vec![step("scale", &self.scale), step("translation", &self.translation)].into()
    }
}

/// Before 0.3, every image has the same five.
pub(crate) fn axes_of(multiscale: &Json) -> Result<Vec<Axis>, String> {
    let Some(given) = multiscale.get("axes") else {
        return Ok(["t", "c", "z", "y", "x"].map(Axis::named).to_vec());
    };
    let axes = given.as_array().and_then(|axes| axes.iter().map(Axis::from_json).collect());
    axes.ok_or_else(|| format!("the axes {} are not a list with names", given.excerpt()))
}

/// The path and the entry of each level. There is at least one.
pub(crate) fn datasets_of(multiscale: &Json) -> Result<Vec<(&str, &Json)>, String> {
    let entries = multiscale.get("datasets").and_then(Json::as_array).unwrap_or_default();
    let datasets = entries.iter().map(|entry| Some((entry.get("path")?.as_str()?, entry)));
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
