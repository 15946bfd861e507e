//! An array, with what its names and attributes say of it.

use std::fmt;
use std::sync::OnceLock;

use zarr_array::meta::Number;
use zarr_array::{Array, DataType, Json, JsonObject, Selection, Values};
use zarr_view::xarray::Xarray;

use crate::dates::DAY;
use crate::decode::Decoder;
use crate::time::Time;
use crate::{Error, Result};

/// A larger variable is not read only to learn whether its times are all at midnight.
const MOST_TIMES_TO_SCAN: u64 = 1 << 20;

/// One array of a [`Dataset`](crate::Dataset).
#[derive(Clone)]
pub struct Variable {
    name: String,
    array: Array,
    pub(crate) dimensions: Vec<Option<String>>,
    /// The array's attributes. Bounds also get the units and the calendar of their coordinate.
    pub(crate) attributes: JsonObject,
    pub(crate) time: Option<Time>,
    /// Why it has no `time`, though its units are those of one.
    time_problem: Option<String>,
    has_times_of_day: OnceLock<bool>,
    /// Its scale and its offset are known to be `float32`, which JSON does not tell.
    pub(crate) has_single_packing: bool,
    /// Whether the array is a level of an image. It is looked up when first needed.
    pub(crate) is_level: OnceLock<bool>,
}

impl fmt::Debug for Variable {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Variable")
            .field("name", &self.name)
            .field("dimensions", &self.dimensions)
            .field("array", &self.array)
            .finish_non_exhaustive()
    }
}

impl Variable {
    /// `name` is the array's in its group.
    pub fn new(name: &str, array: Array) -> Self {
        let unnamed = || vec![None; array.shape().len()];
        let mut variable = Self {
            name: name.to_owned(),
            dimensions: array.dimension_names().unwrap_or_else(unnamed),
            attributes: array.attributes().clone(),
            time: None,
            time_problem: None,
            has_times_of_day: OnceLock::new(),
            has_single_packing: false,
            is_level: OnceLock::new(),
            array,
        };
        variable.read_units();
        variable
    }

    fn read_units(&mut self) {
        (self.time, self.time_problem) = match Time::of(self.array.data_type(), &self.attributes) {
            Ok(time) => (time, None),
            Err(problem) => (None, Some(problem)),
        };
    }

    /// A variable named after the array's folder, or `values` if the array is at the root of its store.
    pub fn of(array: Array) -> Self {
        let above = array.location().above();
        Self::new(above.as_ref().map_or("values", |(_, name)| name), array)
    }

    /// This variable with `names` for its axes, in place of the array's own. It fails unless each axis
    /// has one.
    pub fn with_dimensions(mut self, names: impl IntoIterator<Item = String>) -> Result<Self> {
        self.dimensions = names.into_iter().map(Some).collect();
        let (count, rank) = (self.dimensions.len(), self.array.shape().len());
        if count != rank {
            return Err(Error::Invalid(format!(
                "{:?} has {rank} axes, and not {count}",
                self.name
            )));
        }
        Ok(self)
    }

    /// For a format whose attributes have types. xarray unpacks into `float32` if the packing has that type.
    #[must_use]
    pub fn with_attribute_types(mut self, type_of: impl Fn(&str) -> Option<DataType>) -> Self {
        let (scale, offset) = (type_of("scale_factor"), type_of("add_offset"));
        let own = self.array.data_type();
        self.has_single_packing = scale == Some(DataType::Float32)
            && *own != DataType::Float64
            && (offset.is_none() || (offset == scale && (own.is_float() || own.size() != Some(4))));
        self
    }

    pub(crate) fn inherit_units(&mut self, coordinate: &JsonObject) {
        for (name, value) in
            coordinate.iter().filter(|(name, _)| *name == "units" || *name == "calendar")
        {
            self.attributes.entry(name.clone()).or_insert_with(|| value.clone());
        }
        self.read_units();
    }

    /// Its name in the group.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The stored array.
    pub fn array(&self) -> &Array {
        &self.array
    }

    /// The name of each axis that has one.
    pub fn dimensions(&self) -> &[Option<String>] {
        &self.dimensions
    }

    /// Whether its numbers are times in one of CF's calendars, or NumPy's.
    pub fn is_time(&self) -> bool {
        self.time.is_some()
    }

    /// Fails if its units are those of a time whose origin or calendar cannot be read for sure. It
    /// then has no [`dates`](Self::dates) and no labels.
    pub fn check_time(&self) -> Result<()> {
        let Some(problem) = &self.time_problem else { return Ok(()) };
        let units = self.attributes.get("units").map(Json::excerpt).unwrap_or_default();
        Err(Error::Invalid(format!("{:?}, in {units}, has no dates: {problem}", self.name)))
    }

    pub(crate) fn named_dimensions(&self) -> impl Iterator<Item = &str> {
        self.dimensions.iter().flatten().map(String::as_str)
    }

    pub(crate) fn axis_of(&self, dimension: &str) -> Option<usize> {
        self.dimensions.iter().position(|name| name.as_deref() == Some(dimension))
    }

    pub(crate) fn length_along(&self, dimension: &str) -> Option<u64> {
        Some(self.array.shape()[self.axis_of(dimension)?])
    }

    /// Whether it has the name of its one dimension.
    pub(crate) fn is_index(&self) -> bool {
        self.dimensions.len() == 1 && self.axis_of(&self.name).is_some()
    }

    /// The variables that an attribute such as `coordinates` names.
    pub(crate) fn named_in(&self, attribute: &str) -> impl Iterator<Item = &str> {
        names_in(&self.attributes, attribute)
    }

    /// The dates that stored values stand for, as in ISO 8601, with an empty text for a missing
    /// one. They have a time of day if any of the variable's has. `None` if these are no times.
    /// It fails as [`check_time`](Self::check_time) does, and if the variable cannot be read.
    pub fn dates(&self, stored: &Values) -> Result<Option<Vec<String>>> {
        self.check_time()?;
        let Some(time) = &self.time else { return Ok(None) };
        let Some(decoder) = Decoder::of(self)? else { return Ok(None) };
        let with_time = self.has_times_of_day(time)?;
        let text = |number: Number| time.text(number, with_time).unwrap_or_else(|| plain(number));
        Ok(Some(
            decoder.numbers(stored).map(|number| number.map(text).unwrap_or_default()).collect(),
        ))
    }

    fn has_times_of_day(&self, time: &Time) -> Result<bool> {
        if let Some(known) = self.has_times_of_day.get() {
            return Ok(*known);
        }
        let count = self.array.shape().iter().copied().fold(1, u64::saturating_mul);
        let is_off_midnight = |number| time.moment(number).is_some_and(|moment| moment % DAY != 0);
        let found = count > MOST_TIMES_TO_SCAN
            || self.numbers(..)?.into_iter().flatten().any(is_off_midnight);
        Ok(*self.has_times_of_day.get_or_init(|| found))
    }

    /// A decoded number as text, which for a time is its date.
    pub fn text(&self, number: Number) -> String {
        let date = self.time.as_ref().and_then(|time| time.text(number, false));
        match number {
            Number::Float(value) if date.is_none() && f64::from(value as f32) == value => {
                format!("{:?}", value as f32)
            }
            _ => date.unwrap_or_else(|| plain(number)),
        }
    }

    /// The decoded numbers in `selection`. Times with no sure dates are refused, lest a year be taken
    /// for one of their numbers.
    pub(crate) fn numbers(&self, selection: impl Into<Selection>) -> Result<Vec<Option<Number>>> {
        self.check_time()?;
        self.numbers_in_any_units(selection)
    }

    pub(crate) fn numbers_in_any_units(
        &self,
        selection: impl Into<Selection>,
    ) -> Result<Vec<Option<Number>>> {
        let Some(decoder) = Decoder::of(self)? else {
            let (name, data_type) = (&self.name, self.array.data_type());
            return Err(Error::Invalid(format!(
                "{name:?} holds {data_type}, and not real numbers"
            )));
        };
        let values: Values = self.array.read(selection)?;
        let mut numbers = Vec::new();
        numbers.try_reserve_exact(values.elements().len()).map_err(Error::invalid)?;
        numbers.extend(decoder.numbers(&values));
        Ok(numbers)
    }
}

/// Labels such as `area:` in `cell_measures` are left out. In `grid_mapping` they are names.
pub(crate) fn names_in<'a>(
    attributes: &'a JsonObject,
    attribute: &str,
) -> impl Iterator<Item = &'a str> + use<'a> {
    let words = attributes.get(attribute).and_then(Json::as_str).unwrap_or_default();
    let has_labels = attribute != "grid_mapping";
    let names = words.split_whitespace().filter(move |word| !(has_labels && word.ends_with(':')));
    names.map(|name| name.trim_end_matches(':'))
}

pub(crate) fn plain(number: Number) -> String {
    match number {
        Number::Int(value) => value.to_string(),
        Number::Float(value) => format!("{value:?}"),
    }
}
