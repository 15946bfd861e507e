//! The first level of a new image, and how the others follow from it.

use std::f64::consts::SQRT_2;

use zarr_array::{Error, Json, JsonObject, Result};

use crate::Method;
use crate::axes::{self, Axis, SPACE};
use crate::multiscale::{self, Placement, SYSTEMS, TRANSFORMATIONS, axes_to_json, list, name_of};
use crate::ome::Dialect;
use crate::reduce::halved_shape;
use crate::seed::Seed;

/// By default, levels are added until no spatial axis is longer than this.
const THUMBNAIL: u64 = 256;
/// With more levels, even the longest possible axis would have been halved to nothing.
const MOST_LEVELS: usize = 64;

/// The axes that a level halves.
pub(crate) type Step = Vec<bool>;

/// The first level of a new image, with its axes in OME's order.
pub(crate) struct First {
    pub axes: Vec<Axis>,
    pub shape: Vec<u64>,
    pub placement: Placement,
    grows: bool,
}

pub(crate) fn reordered<T: Clone>(items: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&axis| items[axis].clone()).collect()
}

impl First {
    pub fn new(seed: &Seed, order: &[usize]) -> Result<Self> {
        let axes = reordered(&seed.axes, order);
        axes::check(&axes).map_err(Error::Invalid)?;
        let placement = seed.placement.reordered(order);
        Ok(Self { axes, shape: reordered(seed.array.shape(), order), placement, grows: seed.grows })
    }

    /// For each level after the first, the axes that it halves.
    pub fn steps(&self, levels: Option<usize>) -> Result<Vec<Step>> {
        if levels.is_some_and(|levels| !(1..=MOST_LEVELS).contains(&levels)) {
            return Err(Error::Invalid(format!("an image has from 1 to {MOST_LEVELS} levels")));
        }
        let mut steps = Vec::new();
        let mut shape = self.shape.clone();
        let mut sizes = self.cell_sizes();
        loop {
            let is_small =
                (0..shape.len()).all(|axis| !self.axes[axis].is(SPACE) || shape[axis] <= THUMBNAIL);
            if levels.map_or(is_small && !steps.is_empty(), |levels| steps.len() + 1 == levels) {
                return Ok(steps);
            }
            let step = self.next_step(&shape, &sizes);
            if !step.contains(&true) {
                let too_many =
                    format!("the shape {:?} has room for {} levels", self.shape, steps.len() + 1);
                return if levels.is_some() { Err(Error::Invalid(too_many)) } else { Ok(steps) };
            }
            shape = halved_shape(&shape, &step);
            for axis in (0..step.len()).filter(|&axis| step[axis]) {
                sizes[axis] *= 2.0;
            }
            steps.push(step);
        }
    }

    /// Each level halves the axes with these names, as far as they can be.
    pub fn steps_by_name(&self, halvings: &[Vec<String>]) -> Vec<Step> {
        let mut shape = self.shape.clone();
        let step = |names: &Vec<String>| {
            let is_halved =
                |axis| self.can_halve(&shape, axis) && names.contains(&self.axes[axis].name);
            let step = Step::from_iter((0..shape.len()).map(is_halved));
            shape = halved_shape(&shape, &step);
            step
        };
        halvings.iter().map(step).collect()
    }

    fn can_halve(&self, shape: &[u64], axis: usize) -> bool {
        self.axes[axis].is(SPACE) && (shape[axis] > 1 || (self.grows && axis == 0))
    }

    /// The axes that the next level halves. z is left out while halving only y and x brings the cells
    /// closer to cubes.
    fn next_step(&self, shape: &[u64], sizes: &[f64]) -> Step {
        let mut step = Step::from_iter((0..shape.len()).map(|axis| self.can_halve(shape, axis)));
        if let Some(z) = self.depth_axis() {
            let in_plane =
                (0..shape.len()).filter(|&axis| step[axis] && axis != z).map(|axis| sizes[axis]);
            let is_coarse = in_plane.reduce(f64::max).is_some_and(|size| sizes[z] > size * SQRT_2);
            step[z] &= !is_coarse;
        }
        step
    }

    /// The axis along which planes are stacked, if there are three spatial axes.
    fn depth_axis(&self) -> Option<usize> {
        let in_space =
            Vec::from_iter((0..self.axes.len()).filter(|&axis| self.axes[axis].is(SPACE)));
        let named = in_space.iter().find(|&&axis| self.axes[axis].name.eq_ignore_ascii_case("z"));
        (in_space.len() == 3).then(|| *named.unwrap_or(&in_space[0]))
    }

    /// The size of a cell along each axis. It is in meters if all spatial axes have a known unit.
    fn cell_sizes(&self) -> Vec<f64> {
        let are_known = self.axes.iter().all(|axis| !axis.is(SPACE) || axis.meters().is_some());
        let size = |(axis, scale): (&Axis, &f64)| {
            scale.abs() * axis.meters().filter(|_| are_known).unwrap_or(1.0)
        };
        self.axes.iter().zip(&self.placement.scale).map(size).collect()
    }

    /// The scale and translation of every level.
    fn placements(&self, steps: &[Step], method: Method) -> Vec<Placement> {
        let mut placements = vec![self.placement.clone()];
        for step in steps {
            let mut placement = placements[placements.len() - 1].clone();
            for axis in (0..step.len()).filter(|&axis| step[axis]) {
                // A cell's centre is between those of its two, unless it is only the first.
                if method != Method::Nearest {
                    placement.translation[axis] += placement.scale[axis] / 2.0;
                }
                placement.scale[axis] *= 2.0;
            }
            placements.push(placement);
        }
        placements
    }

    /// The entry of `multiscales`. It keeps the fields of `source` that do not describe the old
    /// levels. `links` are the transformations to other coordinate systems, if those are kept.
    pub fn multiscale(
        &self,
        source: &Json,
        links: Option<Vec<Json>>,
        dialect: &Dialect,
        steps: &[Step],
        method: Method,
    ) -> Json {
        let has_systems = matches!(dialect, Dialect::WithSystems(_));
        let system = multiscale::own_system(source).and_then(name_of).unwrap_or("intrinsic");
        let dataset = |(nth, placement): (usize, &Placement)| {
            let path = nth.to_string();
            let steps = match has_systems {
                true => vec![sequence(source, &path, system, placement)].into(),
                false => placement.to_json(),
            };
            let old = list(source, "datasets").first().filter(|_| nth == 0);
            updated(old, &[], [("path", path.into()), (TRANSFORMATIONS, steps)])
        };
        let datasets = self.placements(steps, method).iter().enumerate().map(dataset).collect();
        let axes = axes_to_json(&self.axes);
        let axes = match (has_systems, &links) {
            (false, _) => ("axes", axes),
            (true, Some(_)) => (SYSTEMS, list(source, SYSTEMS).to_vec().into()),
            (true, None) => {
                (SYSTEMS, vec![Json::object([("name", system.into()), ("axes", axes)])].into())
            }
        };
        let maker = [
            ("method", "zarr_image::pyramid".into()),
            ("version", env!("CARGO_PKG_VERSION").into()),
        ];
        let fields = [
            ("name", source.get("name").and_then(Json::as_str).unwrap_or("image").into()),
            axes,
            ("datasets", datasets),
            ("type", method.to_string().into()),
            (
                "metadata",
                updated(source.get("metadata"), &["description", "args", "kwargs"], maker),
            ),
        ];
        let links =
            links.filter(|links| !links.is_empty()).map(|links| (TRANSFORMATIONS, links.into()));
        updated(Some(source), &["axes", SYSTEMS, TRANSFORMATIONS], fields.into_iter().chain(links))
    }
}

/// `fields`, and then those of `old` that are neither among them nor `outdated`.
fn updated<'a>(
    old: Option<&Json>,
    outdated: &[&str],
    fields: impl IntoIterator<Item = (&'a str, Json)>,
) -> Json {
    let mut all = JsonObject::from_iter(fields.into_iter().map(|(key, value)| (key.into(), value)));
    for (key, value) in old.and_then(Json::as_object).into_iter().flatten() {
        if !outdated.contains(&key.as_str()) {
            all.entry(key.clone()).or_insert_with(|| value.clone());
        }
    }
    all.into()
}

/// The single transformation that a level has in 0.6. Drafts of 0.6 name its input and output with
/// plain strings.
fn sequence(source: &Json, path: &str, system: &str, placement: &Placement) -> Json {
    let is_draft =
        multiscale::first_step(source).and_then(|step| step.get("output")?.as_str()).is_some();
    let end = |key: &str, text: &str| {
        if is_draft { text.into() } else { Json::object([(key, text.into())]) }
    };
    Json::object([
        ("type", "sequence".into()),
        ("input", end("path", path)),
        ("output", end("name", system)),
        ("transformations", placement.to_json()),
    ])
}
