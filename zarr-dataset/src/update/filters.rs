//! Finds out what a stored variable's lossy filters would make of new values.
//!
//! They may round, since the user has chosen them. But one that stores floats as integers wraps a
//! large value around, and turns NaN into a number.

use zarr_array::meta::Number;
use zarr_array::{Array, ArrayBuilder, CodecSpec, DataType, Values};

use super::create::in_memory;
use crate::decode::Decoder;
use crate::{Error, Result, Variable, codecs};

pub(super) struct Filters {
    variable: Variable,
    /// The error that the filters may add to a stored float.
    tolerance: f64,
    offset: f64,
}

impl Filters {
    /// `None` if it has none that can change a value.
    pub fn of(variable: &Variable) -> Option<Self> {
        let all = variable.array().metadata().encoding.all_filters();
        let sums_floats = variable.array().data_type().is_float() || all.iter().any(casts);
        let has_delta = all.iter().any(|codec| codec.short_name() == "delta");
        if codecs::lossy_name(&all, variable).is_none() && !(has_delta && sums_floats) {
            return None;
        }
        let setting = |name| all.iter().find_map(|codec| codec.get(name)?.as_f64());
        let tolerance = match all.iter().filter_map(cast).any(|to| to.int_range().is_some()) {
            true => 0.5001 / setting("scale").unwrap_or(1.0).abs(),
            false => f64::INFINITY,
        };
        Some(Self {
            variable: variable.clone(),
            tolerance,
            offset: setting("offset").unwrap_or(0.0),
        })
    }

    /// The values that a read gives after `values` were written. It fails if they differ by more than
    /// rounding.
    pub fn apply(&self, values: &Values) -> Result<Values> {
        let array = self.variable.array();
        let mut metadata = array.metadata().clone();
        metadata.shape = values.shape().to_vec();
        let builder = ArrayBuilder::like(&metadata, metadata.zarr_format())?;
        let trial: Array = builder
            .without_grid()
            .chunks(values.shape())
            .compressors([])
            .create(in_memory(array.location()))?;
        let refusal =
            |what: String| Error::Invalid(format!("{:?} cannot hold {what}", self.variable.name()));
        trial.write(.., values.view()).map_err(|cause| refusal(format!("its values: {cause}")))?;
        let back: Values = trial.read(..)?;
        let Some(decoder) = Decoder::of(&self.variable)? else { return Ok(back) };
        let load = |element| decoder.stored.load(element);
        let mut pairs = values.elements().filter_map(load).zip(back.elements().filter_map(load));
        let Some(pair) = pairs.find(|&(given, back)| !self.is_near(&decoder, given, back)) else {
            drop(pairs);
            return Ok(back);
        };
        let [given, back] = [pair.0, pair.1].map(|number| {
            decoder.decode(number).map_or("a missing value".into(), |it| self.variable.text(it))
        });
        Err(refusal(format!("{given}: its filters would turn that into {back}")))
    }

    fn is_near(&self, decoder: &Decoder, given: Number, back: Number) -> bool {
        let (a, b) = (given.to_f64(), back.to_f64());
        match (decoder.decode(given), decoder.decode(back)) {
            (Some(_), Some(_)) if given == back => true,
            (Some(_), Some(_)) if decoder.stored.is_float() && !self.variable.is_index() => {
                // A filter may compute in single precision.
                let noise = 1e-6 * (a.abs() + self.offset.abs());
                a.is_finite() && b.is_finite() && (a - b).abs() <= self.tolerance + noise
            }
            (given, back) => given.is_none() && back.is_none(),
        }
    }
}

/// The type that a filter stores, if it names one.
fn cast(filter: &CodecSpec) -> Option<DataType> {
    let name =
        ["astype", "encode_dtype", "data_type"].into_iter().find_map(|key| filter.get(key))?;
    name.as_str()?.parse().ok()
}

fn casts(filter: &CodecSpec) -> bool {
    cast(filter).is_some()
}
