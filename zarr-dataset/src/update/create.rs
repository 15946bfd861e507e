//! Describes the variables that the target lacks.

use zarr_array::meta::Number;
use zarr_array::store::MemoryStore;
use zarr_array::{Array, ArrayBuilder, ArrayMetadata, DataType, Location, Values, ZarrFormat};
use zarr_view::xarray;

use super::align::{Alignments, index};
use super::{Job, Stored};
use crate::encode::Encoder;
use crate::grid::Grid;
use crate::{Dataset, Error, Result, Variable};

/// The steps in a chunk of a coordinate that grows often: half a year of hours.
const COORDINATE_CHUNK: u64 = 4096;

/// A place for a trial, with the codecs and dimensions that `target` knows.
pub(super) fn in_memory(target: &Location) -> Location {
    Location::new(MemoryStore::default()).with_options(|all| *all = target.options().clone())
}

fn with_shape(model: &Variable, shape: &[u64], format: ZarrFormat) -> Result<ArrayBuilder> {
    let mut metadata = model.array().metadata().clone();
    metadata.shape = shape.to_vec();
    Ok(xarray::like(&metadata, format)?)
}

fn cannot_create(variable: &Variable) -> impl Fn(Error) -> Error {
    move |cause| match cause {
        Error::Source(_) => cause,
        _ => Error::Invalid(format!("cannot create {:?}: {cause}", variable.name())),
    }
}

/// What all new variables of one call are made from.
pub(super) struct Creation<'a> {
    pub job: Job<'a>,
    pub given: &'a Dataset,
    pub stored: &'a Stored,
    pub target: &'a Location,
}

impl Creation<'_> {
    /// Each new variable with its stored type and attributes, as an empty array in memory.
    pub fn models(&self) -> Result<Dataset> {
        let model = |variable: &Variable| {
            let mut metadata = self.job.source.model(variable, self.stored.format)?;
            metadata.shape.fill(0);
            let builder = xarray::like(&metadata, self.stored.format)?;
            let mut model = Variable::new(variable.name(), builder.create(in_memory(self.target))?);
            if model.dimensions() != variable.dimensions() {
                return Err(Error::invalid("its metadata lacks the names of its dimensions"));
            }
            if variable.is_time() && model.attributes.get("units").is_none() {
                // Bounds go by the units of their coordinate.
                model.inherit_units(&variable.attributes);
            }
            Ok(model)
        };
        let new =
            self.given.variables().iter().filter(|it| self.stored.dataset.own(it.name()).is_none());
        let models = new.map(|variable| model(variable).map_err(cannot_create(variable)));
        Ok(Dataset::new(models.collect::<Result<_>>()?, Default::default()))
    }

    /// Gives a builder for the variable at the shape `start`, and what that makes, in memory. If it
    /// `has_gaps`, they read as missing.
    pub fn builder(
        &self,
        model: &Variable,
        alignments: &Alignments,
        [start, end]: [&[u64]; 2],
        has_gaps: bool,
    ) -> Result<(ArrayBuilder, Variable)> {
        let build = || {
            let like = |array| {
                let mut variable = Variable::new(model.name(), array);
                variable.inherit_units(&model.attributes);
                variable
            };
            let mut model = model.clone();
            if has_gaps {
                model =
                    like(Array::create_with(in_memory(self.target), with_missing_fill(&model)?)?);
            }
            let mut builder = with_shape(&model, start, self.stored.format)?;
            if model.is_index() && self.job.grows_often(&model) {
                builder = builder.without_grid().chunks([COORDINATE_CHUNK]);
            } else {
                let periods = |name: &str, period| {
                    self.whole_coordinate(name, alignments)?.periods(name, &(..).into(), period)
                };
                builder = Grid::of(&model)?.at(end).with(self.job.layout, &periods)?.apply(builder);
            }
            let trial = like(builder.clone().create(in_memory(self.target))?);
            Ok((builder, trial))
        };
        build().map_err(cannot_create(model))
    }

    /// The coordinate of `name` as it will be after the call, in memory. One step also has its bounds.
    fn whole_coordinate(&self, name: &str, alignments: &Alignments) -> Result<Dataset> {
        let alignment = &alignments[name];
        let Some((labels, given)) = alignment.labels.as_ref().zip(self.given.coordinate(name))
        else {
            return Ok(self.stored.dataset.clone());
        };
        let in_memory = |model: &Variable, shape: &[u64]| -> Result<Variable> {
            let builder = with_shape(model, shape, model.array().metadata().zarr_format())?;
            let chunks = Vec::from_iter(shape.iter().map(|&length| length.max(1)));
            let array = builder
                .without_grid()
                .chunks(chunks)
                .compressors([])
                .create(in_memory(self.target))?;
            Ok(Variable::new(model.name(), array))
        };
        let whole = in_memory(&labels.coordinate, &[alignment.end])?;
        let write = |index, values: Values| {
            whole.array().write(zarr_array::Selection::axes([index]), values.view())
        };
        if alignment.start > 0 {
            write((0..alignment.start).into(), labels.coordinate.array().read(..)?)?;
        }
        if alignment.end > alignment.start {
            let new = alignment.within(&(alignment.start..alignment.end));
            let values = self.job.source.read(given, vec![index(&new.source, 0)])?;
            write(index(&new.target, 0), Encoder::between(given, &whole)?.encode(values)?)?;
        }
        let mut variables = vec![whole.clone()];
        if let Some(bounds) = self.given.bounds_of(given).filter(|_| alignment.end == 1) {
            let mut copy = in_memory(bounds, bounds.array().shape())?;
            copy.inherit_units(&bounds.attributes);
            copy.array().write(.., self.job.read_all(bounds)?.view())?;
            variables.push(copy);
        }
        Ok(Dataset::new(variables, Default::default()))
    }
}

/// The metadata of `model`, with a fill value that reads as missing. Integers that have no missing
/// value get netCDF's default.
fn with_missing_fill(model: &Variable) -> Result<ArrayMetadata> {
    let mut metadata = model.array().metadata().clone();
    let (element, is_declared) = match model.missing_element()? {
        Some(element) => (element, true),
        None => {
            let mut stored = model.stored_type();
            if stored == DataType::Bool {
                (stored, metadata.data_type) = (DataType::Int8, DataType::Int8);
            }
            let Some(range) = stored.int_range() else { return Ok(metadata) };
            let number = if *range.start() < 0 { range.start() + 1 } else { *range.end() };
            let mut element = stored.default_element();
            stored.store(Number::Int(number), &mut element);
            (element, false)
        }
    };
    let json = metadata.data_type.element_to_json(&element);
    metadata.set_fill_value(&json).map_err(Error::invalid)?;
    // In v2 xarray takes the fill value itself for missing.
    if !is_declared && metadata.zarr_format() == ZarrFormat::V3 {
        metadata.attributes.insert("_FillValue".into(), json);
    }
    Ok(metadata)
}
