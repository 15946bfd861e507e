//! Creates the variables that the target of an append lacks.

use zarr_array::store::MemoryStore;
use zarr_array::{Array, ArrayBuilder, Group, Location, Values, ZarrFormat};

use super::{Job, Stored, parallel};
use crate::grid::Grid;
use crate::{Error, Result, Variable};

/// The steps in a chunk of the coordinate: half a year of hours.
const COORDINATE_CHUNK: u64 = 4096;

impl<'a> Job<'a> {
    /// A builder for each of `variables`, which has been tried in memory.
    pub(super) fn builders(
        self,
        variables: impl Iterator<Item = &'a Variable>,
        format: ZarrFormat,
        target: &Location,
    ) -> Result<Vec<(&'a Variable, ArrayBuilder)>> {
        let mut builders = Vec::new();
        for variable in variables {
            let named =
                |cause| Error::Invalid(format!("cannot create {:?}: {cause}", variable.name()));
            let builder = self.builder(variable, format).map_err(named)?;
            let trial = Location::new(MemoryStore::default())
                .with_options(|all| *all = target.options().clone());
            builder.clone().create(trial).map_err(|cause| named(cause.into()))?;
            builders.push((variable, builder));
        }
        Ok(builders)
    }

    fn builder(self, variable: &Variable, format: ZarrFormat) -> Result<ArrayBuilder> {
        let mut metadata = variable.array().metadata().clone();
        if let Some(axis) = variable.axis_of(self.dimension) {
            metadata.shape[axis] = 0;
        }
        let builder = zarr_tools::xarray::like(&metadata, format)?;
        if variable.name() == self.dimension {
            return Ok(builder.without_grid().chunks([COORDINATE_CHUNK]));
        }
        let periods = |name: &str, period| self.source.periods(name, &(..).into(), period);
        Ok(Grid::of(variable)?.with(self.layout, &periods)?.apply(builder))
    }

    /// Says whether there were any. `length` is the number of stored steps.
    pub(super) fn create_missing(
        self,
        group: &Group,
        stored: &Stored,
        length: u64,
    ) -> Result<bool> {
        let is_missing = |variable: &&Variable| stored.dataset.find(variable.name()).is_none();
        let missing = self.source.variables().iter().filter(is_missing);
        let builders = self.builders(missing, group.metadata().zarr_format, group.location())?;
        if length == 0 && group.attributes().is_empty() && !self.source.attributes.is_empty() {
            group.clone().edit_attributes(&self.source.attributes, &[])?;
        }
        parallel::for_each(&builders, group.location(), |(variable, builder), _| {
            let location = group.join(variable.name())?;
            if variable.axis_of(self.dimension).is_some() {
                return Ok(builder.clone().create(location).map(drop)?);
            }
            let values: Values = variable.array().read(..)?;
            let is_unfinished = stored.unfinished.iter().any(|name| name == variable.name());
            builder.clone().overwrite(is_unfinished).create_from(location, values.view())?;
            Ok(())
        })?;
        Ok(!builders.is_empty())
    }

    /// In v2 the attributes are a document of their own, which a killed call may not have reached.
    pub(super) fn completed(self, name: &str, mut array: Array) -> Result<Variable> {
        let is_bare = array.metadata().zarr_format() == ZarrFormat::V2
            && array.attributes().is_empty()
            && array.shape().contains(&0);
        if let Some(model) = self.source.find(name).filter(|_| is_bare) {
            let trial = self.builder(model, ZarrFormat::V2)?.create(&MemoryStore::default())?;
            array.edit_attributes(trial.attributes(), &[])?;
        }
        Ok(Variable::new(name, array))
    }
}
