//! A selection of one variable, with the coordinates that label it.

use anyhow::{Context, Result};
use zarr_array::index::AxisPart;
use zarr_array::{Array, DataType, JsonObject, Selection, Values};
use zarr_dataset::{Dataset, Pick, Variable};

use crate::print;

pub struct Reading {
    /// The variable that is read, followed by its coordinates.
    pub dataset: Dataset,
    pub selection: Selection,
    pub decodes: bool,
}

impl Reading {
    fn of(dataset: Dataset) -> Self {
        Self { dataset, selection: (..).into(), decodes: false }
    }

    pub fn of_variable(variable: Variable) -> Self {
        Self::of(Dataset::new(vec![variable], JsonObject::new()))
    }

    pub fn alone(array: &Array) -> Self {
        Self::of_variable(Variable::of(array.clone()))
    }

    /// The values are worth showing even if a coordinate is damaged, unless `picks` need it.
    pub fn for_display(array: &Array, picks: &[Pick]) -> Result<Self> {
        match Self::with_coordinates(array) {
            Err(_) if picks.is_empty() => Ok(Self::alone(array)),
            reading => reading,
        }
    }

    pub fn with_coordinates(array: &Array) -> Result<Self> {
        Ok(Self::of(Dataset::around(array)?))
    }

    pub fn select(&mut self, by_position: Option<Selection>, picks: &[Pick]) -> Result<()> {
        self.selection = match by_position {
            Some(selection) => selection,
            None => {
                self.dataset.left_out(self.variable()).iter().for_each(|text| print::remark(text));
                zarr_image::selection(&self.dataset, picks)?
            }
        };
        Ok(())
    }

    pub fn variable(&self) -> &Variable {
        &self.dataset.variables()[0]
    }

    pub fn array(&self) -> &Array {
        self.variable().array()
    }

    /// The data type of the result, after any decoding.
    pub fn data_type(&self) -> Result<DataType> {
        let nothing = Values::zeros(self.array().data_type().clone(), &[0])?;
        Ok(self.decoded(nothing)?.data_type().clone())
    }

    /// The stored bytes of so many cells, for a progress bar.
    pub fn bytes_in(&self, shape: &[u64]) -> u64 {
        let element_size = self.array().data_type().size().unwrap_or(1) as u64;
        shape.iter().copied().fold(element_size, u64::saturating_mul)
    }

    pub fn decoded(&self, stored: Values) -> Result<Values> {
        Ok(if self.decodes { self.variable().decode(stored)? } else { stored })
    }

    /// As `decoded`, with dates for the times that are decoded.
    pub fn for_people(&self, stored: Values) -> Result<Values> {
        if self.decodes
            && let Some(dates) = self.variable().dates(&stored)?
        {
            return Ok(Values::new(DataType::String, stored.shape(), dates)?);
        }
        self.decoded(stored)
    }

    /// The coordinate of an axis of the array, unless that is the array itself.
    pub fn coordinate(&self, axis: usize) -> Option<&Variable> {
        let coordinate = self.dataset.coordinate(self.variable().dimensions()[axis].as_ref()?)?;
        (coordinate.name() != self.variable().name()).then_some(coordinate)
    }

    /// For each axis of the result of `selection`, its coordinates if they can be read.
    pub fn axis_labels(&self, selection: &Selection) -> Result<Vec<Option<Vec<String>>>> {
        let labels = |(axis, taken): (usize, AxisPart)| {
            let coordinate = self.coordinate(axis)?;
            let stored = coordinate.array().read(Selection::axes([taken.to_vec()])).ok()?;
            texts(coordinate, stored, true).ok()
        };
        let part = selection.resolve(self.array().grid())?.into_part();
        let axes = part.axes().context("single points have no axes")?.enumerate();
        Ok(axes.filter(|(_, taken)| taken.result_axis().is_some()).map(labels).collect())
    }
}

/// A word for each of the `stored` values of `variable`. Decoded times are dates.
pub fn texts(variable: &Variable, stored: Values, decodes: bool) -> Result<Vec<String>> {
    if decodes && let Some(dates) = variable.dates(&stored)? {
        let or_missing = |date: String| if date.is_empty() { "NaT".into() } else { date };
        return Ok(dates.into_iter().map(or_missing).collect());
    }
    written(variable, stored, decodes, print::text)
}

/// Each of the `stored` values as `text` writes it. Integers keep all their digits, though only a float
/// can be NaN.
pub fn written(
    variable: &Variable,
    stored: Values,
    decodes: bool,
    text: fn(&DataType, &[u8]) -> String,
) -> Result<Vec<String>> {
    if !decodes {
        return Ok(stored.elements().map(|element| text(stored.data_type(), element)).collect());
    }
    let integers = integer_type(variable)?;
    let decoded = variable.decode(stored.clone())?;
    let cell = |(stored, element)| match &integers {
        Some(integers) if !decoded.data_type().has_nan(element) => text(integers, stored),
        _ => text(decoded.data_type(), element),
    };
    Ok(stored.elements().zip(decoded.elements()).map(cell).collect())
}

/// The type of the values that are not missing, if they are the stored integers.
pub fn integer_type(variable: &Variable) -> Result<Option<DataType>> {
    let stored = variable.stored_type();
    Ok((stored.int_range().is_some() && !variable.is_packed()?).then_some(stored))
}
