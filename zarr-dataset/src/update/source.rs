//! Where the values of an update come from.

use zarr_array::{ArrayMetadata, Index, Selection, Values, ZarrFormat};

use super::Job;
use crate::dataset::named_axes;
use crate::{Dataset, Error, Result, Variable};

/// What [`update`](crate::update) and [`append`](crate::append) write. A [`Dataset`] is one.
/// Implement it for values that are computed, or that another library holds.
pub trait Source: Sync {
    /// Describes the variables. `stored` has those of the target, whose dimensions they must
    /// have in the same order. This is asked several times, and the last answer counts.
    fn variables(&self, stored: &Dataset) -> Result<Dataset>;

    /// The values of one of the variables. Each index is a range or a list. Several threads may
    /// ask at once, and the same cells may be asked for twice.
    fn read(&self, variable: &Variable, indices: Vec<Index>) -> Result<Values> {
        Ok(variable.array().read(Selection::axes(indices))?)
    }

    /// The type, attributes, chunks and codecs for a variable that the target lacks. Its shape is
    /// replaced, and it is translated if it is not in the target's `format`.
    fn model(&self, variable: &Variable, format: ZarrFormat) -> Result<ArrayMetadata> {
        let _ = format;
        Ok(variable.array().metadata().clone())
    }
}

impl Source for Dataset {
    fn variables(&self, _: &Dataset) -> Result<Dataset> {
        Ok(self.clone())
    }
}

impl Job<'_> {
    /// The source's variables, if they are sound in themselves.
    pub(super) fn given(self, stored: &Dataset) -> Result<Dataset> {
        let given = self.source.variables(stored)?;
        for variable in given.variables() {
            let name = variable.name();
            if variable.dimensions().contains(&None) {
                return Err(Error::Invalid(format!("{name:?} has an axis with no name")));
            }
            for (dimension, own) in named_axes(variable) {
                let coordinate = given.coordinate(dimension).map(|it| it.array().shape()[0]);
                if let Some(length) = coordinate.or(given.length(dimension)).filter(|&it| it != own)
                {
                    return Err(Error::Invalid(format!(
                        "{name:?} does not have the {length} steps of {dimension:?}"
                    )));
                }
            }
        }
        let known = Vec::from_iter(given.dimensions().into_iter().map(|(name, _)| name));
        if let Some(name) = self.appends_along.filter(|name| given.coordinate(name).is_none()) {
            return Err(match known.contains(&name) {
                true => Error::Invalid(format!(
                    "{name:?} needs a coordinate, by which new steps are told from stored ones"
                )),
                false => Error::unknown("dimension", name, known.into_iter()),
            });
        }
        // A job may pass the same layout to each call, whichever variables that has.
        let also_stored = stored.dimensions().into_iter().map(|(name, _)| name);
        self.layout.check(&Vec::from_iter(known.into_iter().chain(also_stored)))?;
        if self.layout.rank().is_some() {
            return Err(Error::invalid("give the chunks and shards of a dataset by name"));
        }
        Ok(given)
    }

    pub(super) fn read_all(self, variable: &Variable) -> Result<Values> {
        let all = variable.array().shape().iter().map(|&length| (0..length).into());
        self.source.read(variable, all.collect())
    }
}
