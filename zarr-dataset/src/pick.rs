//! Selections by the names of dimensions.

use std::collections::{BTreeMap, BTreeSet};

use zarr_array::grid::{ChunkGrid, Edges};
use zarr_array::{Index, Selection};

use crate::dataset::named_axes;
use crate::labels::Labels;
use crate::{Dataset, Error, Label, Result, Variable};

/// What is selected along one dimension.
#[derive(Debug, Clone)]
pub struct Pick {
    pub(crate) name: String,
    choice: Choice,
}

#[derive(Debug, Clone)]
enum Choice {
    Index(Index),
    Label(Label),
    /// A label as the command spells it.
    Text(String),
}

/// What is taken along the dimensions of a dataset, by their names.
#[derive(Debug, Default)]
pub(crate) struct Cuts {
    /// The number of steps that can be selected.
    pub lengths: BTreeMap<String, u64>,
    /// The dimensions along which some variables go on beyond those steps, which is left out.
    pub ended: BTreeSet<String>,
    /// No index is negative, and none is open unless it runs backwards to the start.
    pub indices: BTreeMap<String, Index>,
}

impl Pick {
    /// By position, as xarray's `isel`.
    pub fn by_index(dimension: &str, index: impl Into<Index>) -> Self {
        Self { name: dimension.to_owned(), choice: Choice::Index(index.into()) }
    }

    /// By the values of a coordinate that has one axis, as xarray's `sel`, and spelled as for the
    /// command. The coordinate decides whether a word is a number, a date or a text.
    ///
    /// | `label` | Selects |
    /// |---|---|
    /// | `47.9` | The nearest, unless that is further off than the axis's largest step |
    /// | `1234` | The same, but only the equal one among integers that have no units |
    /// | `2024`, `2024-01`, `2024-01-31T06` | All steps in that year, month or hour |
    /// | `24h` | That duration |
    /// | `49:47`, `2024-01:2024-03` | All between the two, which are included and can come in either order |
    /// | `49:`, `:2024-03` | From there to the end of the axis, or from its start |
    /// | `-10:3` | Among longitudes in any convention, all from the western one to the eastern one |
    /// | `Oslo` | The equal text |
    /// | `[850,500]` | Each of these in turn |
    ///
    /// A label that the coordinate has several times gives all those steps. One that gives a single
    /// step drops the axis, unless it is a year, a month, a range or a list. A label that selects
    /// nothing is an error, and so is a range that has two meanings, such as the longitudes `350:10`.
    pub fn by_label(coordinate: &str, label: &str) -> Self {
        Self { name: coordinate.to_owned(), choice: Choice::Text(label.to_owned()) }
    }

    /// As [`by_label`](Self::by_label), with a [`Label`] that has a type. One of another kind than the
    /// coordinate's values is an error.
    pub fn by_value(coordinate: &str, label: impl Into<Label>) -> Self {
        Self { name: coordinate.to_owned(), choice: Choice::Label(label.into()) }
    }

    pub(crate) fn no_coordinate(&self) -> Error {
        let name = &self.name;
        Error::Invalid(format!("the dimension {name:?} has no coordinate, so select by position"))
    }
}

impl Dataset {
    /// The selection in the array of `variable` that `picks` make. Other dimensions are taken whole,
    /// but for the steps that [`left_out`](Self::left_out) tells of.
    ///
    /// It fails if a pick names no dimension of the variable, if its position or label is not there,
    /// or if the coordinate that a label needs cannot be read.
    pub fn selection(&self, variable: &Variable, picks: &[Pick]) -> Result<Selection> {
        let mut cuts = self.cuts_of(variable);
        for pick in picks {
            let dimension =
                self.dimension_of(pick).and_then(|name| cuts.lengths.get_key_value(name));
            let Some((dimension, &length)) = dimension else {
                return Err(Error::unknown("dimension", &pick.name, variable.named_dimensions()));
            };
            let index = self.index(pick, dimension, length)?;
            cuts.select(&dimension.clone(), index)?;
        }
        Ok(Selection::axes(cuts.axes(variable)?))
    }

    /// Remarks for the user on the steps that `variable` or its coordinate has and the other lacks,
    /// as while an append is under way. No [`selection`](Self::selection) has them.
    pub fn left_out(&self, variable: &Variable) -> Vec<String> {
        let remark = |(name, own): (&str, u64)| {
            let coordinate = self.coordinate(name)?;
            let steps = coordinate.array().shape()[0];
            if own > steps {
                return Some(left_out(variable.name(), name, own, steps));
            }
            (own < steps && coordinate.is_time()).then(|| {
                format!(
                    "{:?} has only the first {own} of the {steps} steps of {name:?}",
                    variable.name()
                )
            })
        };
        named_axes(variable).filter_map(remark).collect()
    }

    /// Cuts for `variable` alone, before any pick is applied.
    pub(crate) fn cuts_of(&self, variable: &Variable) -> Cuts {
        let mut cuts = Cuts::default();
        for (name, own) in named_axes(variable) {
            let coordinate = self.coordinate(name);
            let steps = coordinate.map_or(own, |coordinate| coordinate.array().shape()[0]);
            let is_time = coordinate.is_some_and(Variable::is_time);
            cuts.lengths.insert(name.into(), if is_time { steps.min(own) } else { steps });
            cuts.ended.extend((own > steps).then(|| name.into()));
        }
        cuts
    }

    /// `None` if the pick does not apply here.
    pub(crate) fn dimension_of<'a>(&'a self, pick: &'a Pick) -> Option<&'a str> {
        if self.length(&pick.name).is_some() {
            return Some(&pick.name);
        }
        match (&pick.choice, self.find(&pick.name)?.dimensions()) {
            (Choice::Label(_) | Choice::Text(_), [dimension]) => dimension.as_deref(),
            _ => None,
        }
    }

    fn labels_for(&self, pick: &Pick, dimension: &str) -> Option<&Variable> {
        self.find(&pick.name)
            .filter(|it| it.dimensions().len() == 1 && it.axis_of(dimension).is_some())
    }

    /// Whether the dataset has what it takes to find the steps of `dimension` that `pick` selects.
    pub(crate) fn knows(&self, pick: &Pick, dimension: &str) -> bool {
        matches!(pick.choice, Choice::Index(_)) || self.labels_for(pick, dimension).is_some()
    }

    /// What `pick` selects among the first `length` steps of `dimension`.
    pub(crate) fn index(&self, pick: &Pick, dimension: &str, length: u64) -> Result<Index> {
        let labels = || {
            let labels = self.labels_for(pick, dimension).ok_or_else(|| pick.no_coordinate())?;
            let own = labels.array().shape()[0];
            if own < length || (own > length && self.coordinate(dimension).is_none()) {
                return Err(uneven(labels, dimension, own, length));
            }
            Labels::read(labels, length)
        };
        let index = match &pick.choice {
            Choice::Index(index) => index.clone(),
            Choice::Label(label) => labels()?.find(label)?,
            Choice::Text(text) => labels()?.find_text(text)?,
        };
        absolute(index, length).map_err(|cause| Error::Invalid(format!("{dimension:?}: {cause}")))
    }
}

impl Cuts {
    pub fn select(&mut self, dimension: &str, index: Index) -> Result<()> {
        match self.indices.insert(dimension.to_owned(), index) {
            Some(_) => Err(Error::Invalid(format!("{dimension:?} is selected twice"))),
            None => Ok(()),
        }
    }

    /// Makes each single position a range, so that no axis is dropped.
    pub fn keep_axes(&mut self) {
        for index in self.indices.values_mut() {
            if let Index::At(at) = *index {
                *index = (at..at + 1).into();
            }
        }
    }

    /// An index for each axis of `variable`.
    pub fn axes(&self, variable: &Variable) -> Result<Vec<Index>> {
        let along = |(name, &own): (&Option<String>, &u64)| {
            let Some(name) = name else { return Ok(Index::from(0..own)) };
            let length = self.lengths.get(name).copied().unwrap_or(own);
            let whole = if self.ended.contains(name) { own.min(length) } else { own };
            match self.indices.get(name) {
                None => Ok((0..whole).into()),
                Some(index) if whole == length => Ok(index.clone()),
                Some(_) => Err(uneven(variable, name, own, length)),
            }
        };
        variable.dimensions().iter().zip(variable.array().shape()).map(along).collect()
    }
}

fn uneven(variable: &Variable, dimension: &str, own: u64, length: u64) -> Error {
    let name = variable.name();
    Error::Invalid(format!(
        "the dimension {dimension:?} has the length {length}, and {own} in {name:?}"
    ))
}

pub(crate) fn left_out(variable: &str, dimension: &str, own: u64, length: u64) -> String {
    format!(
        "only the first {length} steps of {dimension:?} are whole, so the rest is left out \
         ({variable:?} has {own}); an append may be under way, or was interrupted"
    )
}

/// `index` with no negative or open ends, so that it selects the same steps in an array that is longer
/// than `length`.
fn absolute(index: Index, length: u64) -> Result<Index, Box<dyn std::error::Error>> {
    let grid = ChunkGrid::from_edges(&[length], &[Edges::Fixed(1)])?;
    let part = Selection::axes([index]).resolve(&grid)?.into_part();
    let axis = part.axes().into_iter().flatten().next().ok_or("it has no axis")?;
    let Some(slice) = axis.as_slice() else { return Ok(axis.to_vec().into()) };
    let start = i128::from(slice.start);
    if axis.result_axis().is_none() {
        return Ok(Index::At(start));
    }
    let stop = Some(start + i128::from(slice.count) * slice.step).filter(|&stop| stop >= 0);
    Ok(Index::Slice { start: Some(start), stop, step: slice.step })
}
