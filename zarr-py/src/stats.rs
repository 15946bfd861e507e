//! The statistics of an array, a view or a dataset.

use pyo3::prelude::*;
use zarr_array::meta::Number;
use zarr_array::{DataType, Node, Values};
use zarr_dataset::{Dataset, Error, Pick, Stats, Summary, Variable};

use crate::error::Result;
use crate::location::Location;
use crate::tools::GivenPicks;
use crate::view::{Read, numpy_type, with_shape};
use crate::watch::watched;

/// The variable's name within a group, the names of the axes that are left, and each column with its type.
type Measured = (Option<String>, Vec<Option<String>>, Vec<(String, Read)>);

#[pyfunction]
pub fn stats(
    py: Python,
    location: &Location,
    picks: GivenPicks,
    over: Option<Vec<String>>,
    is_raw: bool,
) -> Result<Vec<Measured>> {
    let picks = picks.into_picks()?;
    let summaries = watched(py, || measure(&location.0, &picks, over.as_deref(), is_raw))?;
    let mut results = Vec::new();
    for (name, summary) in summaries {
        let typed = |values: Values| Ok((numpy_type(values.data_type()), with_shape(py, values)?));
        let columns = py.detach(|| columns(&summary))?.into_iter().map(typed);
        results.push((name, summary.dimensions().to_vec(), columns.collect::<Result<_>>()?));
    }
    Ok(results)
}

fn measure(
    location: &zarr_array::Location,
    picks: &[Pick],
    over: Option<&[String]>,
    is_raw: bool,
) -> zarr_dataset::Result<Vec<(Option<String>, Summary)>> {
    let Node::Array(array) = Node::open(location)? else {
        let dataset = Dataset::open(location)?;
        let found = dataset.stats(picks, over, is_raw)?.into_iter();
        return Ok(found
            .map(|(variable, _, summary)| (Some(variable.name().into()), summary))
            .collect());
    };
    let variable = Variable::of(array.clone());
    let selection = match picks {
        [] => (..).into(),
        _ => zarr_image::selection(&Dataset::around(&array)?, picks)?,
    };
    let summary = variable.stats_over(selection, over, is_raw)?.ok_or_else(|| {
        Error::Invalid(format!("the array holds {}, and not real numbers", array.data_type()))
    })?;
    Ok(vec![(None, summary)])
}

/// The counts, the missing, the extremes, the means and the deviations. Where no value is left, the last four are NaN.
fn columns(summary: &Summary) -> zarr_array::Result<Vec<Values>> {
    let own = summary.data_type();
    let is_time = matches!(own, DataType::DateTime(_) | DataType::TimeDelta(_));
    let needs_nan = !own.is_float() && !is_time && summary.cells().any(|it| it.count == 0);
    let extreme = if needs_nan { &DataType::Float64 } else { own };
    let nan = Number::Float(f64::NAN);
    let none = if is_time { Number::Int(i64::MIN.into()) } else { nan };
    let types = [
        &DataType::Int64,
        &DataType::Int64,
        extreme,
        extreme,
        &DataType::Float64,
        &DataType::Float64,
    ];
    let columns = types.iter().map(|&data_type| Values::zeros(data_type.clone(), summary.shape()));
    let mut columns = columns.collect::<std::result::Result<Vec<_>, _>>()?;
    let row = |stats: Stats| {
        let [count, missing] = [stats.count, stats.missing].map(|it| Number::Int(it.into()));
        let [mean, deviation] =
            [stats.mean(), stats.deviation()].map(|it| it.map_or(nan, Number::Float));
        [
            count,
            missing,
            stats.minimum.unwrap_or(none),
            stats.maximum.unwrap_or(none),
            mean,
            deviation,
        ]
    };
    for (nth, numbers) in summary.cells().map(row).enumerate() {
        for ((column, data_type), number) in columns.iter_mut().zip(types).zip(numbers) {
            let size = data_type.word_size();
            data_type.store(
                number,
                &mut column.as_bytes_mut().unwrap_or_default()[nth * size..][..size],
            );
        }
    }
    Ok(columns)
}
