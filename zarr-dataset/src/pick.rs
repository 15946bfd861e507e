//! Selections by the names of dimensions.

use std::collections::BTreeMap;

use zarr_array::grid::{ChunkGrid, Edges};
use zarr_array::{Index, Selection};

use crate::labels::Labels;
use crate::{Dataset, Error, Result, Variable};

/// What is selected along one dimension.
#[derive(Debug, Clone)]
pub struct Pick {
    pub(crate) name: String,
    choice: Choice,
}

#[derive(Debug, Clone)]
enum Choice {
    Index(Index),
    Label(String),
}

/// By the name of the dimension. No index is negative or open.
pub(crate) type Indices = BTreeMap<String, Index>;

impl Pick {
    /// By position, as xarray's `isel`.
    pub fn by_index(dimension: &str, index: impl Into<Index>) -> Self {
        Self { name: dimension.to_owned(), choice: Choice::Index(index.into()) }
    }

    /// By the values of a coordinate that has one axis, as xarray's `sel`.
    ///
    /// | `label` | Selects |
    /// |---|---|
    /// | `47.9` | The nearest, unless that is further off than the axis's largest step |
    /// | `2024`, `2024-01`, `2024-01-31T06` | All steps in that year, month or hour |
    /// | `49:47`, `2024-01:2024-03` | All between the two, which are included and can come in either order |
    /// | `49:`, `:2024-03` | From there to the end of the axis, or from its start |
    /// | `Oslo` | The equal text |
    /// | `[850,500]` | Each of these in turn |
    ///
    /// A number or a text drops the axis, and so does a day or a time that has a single step.
    pub fn by_label(coordinate: &str, label: &str) -> Self {
        Self { name: coordinate.to_owned(), choice: Choice::Label(label.to_owned()) }
    }
}

impl Dataset {
    /// The selection in the array of `variable` that `picks` make. Other dimensions are taken whole.
    pub fn selection(&self, variable: &Variable, picks: &[Pick]) -> Result<Selection> {
        for pick in picks {
            if self.dimension_of(pick).and_then(|name| variable.axis_of(name)).is_none() {
                return Err(Error::unknown("dimension", &pick.name, variable.named_dimensions()));
            }
        }
        Ok(Selection::axes(self.axes(variable, &self.indices(picks)?)?))
    }

    /// `None` if the pick does not apply here.
    pub(crate) fn dimension_of<'a>(&'a self, pick: &'a Pick) -> Option<&'a str> {
        if self.length(&pick.name).is_some() {
            return Some(&pick.name);
        }
        match (&pick.choice, self.find(&pick.name)?.dimensions()) {
            (Choice::Label(_), [dimension]) => dimension.as_deref(),
            _ => None,
        }
    }

    pub(crate) fn indices(&self, picks: &[Pick]) -> Result<Indices> {
        let mut indices = Indices::new();
        for pick in picks {
            let Some(dimension) = self.dimension_of(pick) else { continue };
            let length = self.length(dimension).unwrap_or(0);
            let index = match &pick.choice {
                Choice::Index(index) => index.clone(),
                Choice::Label(label) => self.labels(pick, length)?.find(label)?,
            };
            let index = absolute(index, length)
                .map_err(|cause| Error::Invalid(format!("{dimension:?}: {cause}")))?;
            if indices.insert(dimension.to_owned(), index).is_some() {
                return Err(Error::Invalid(format!("{dimension:?} is selected twice")));
            }
        }
        Ok(indices)
    }

    fn labels(&self, pick: &Pick, length: u64) -> Result<Labels<'_>> {
        match self.find(&pick.name).filter(|coordinate| coordinate.dimensions().len() == 1) {
            Some(coordinate) => Labels::read(coordinate, length),
            None => Err(Error::Invalid(format!(
                "the dimension {:?} has no coordinate, so select by position",
                pick.name
            ))),
        }
    }

    /// An index for each axis of `variable`.
    pub(crate) fn axes(&self, variable: &Variable, indices: &Indices) -> Result<Vec<Index>> {
        let along = |(name, &own): (&Option<String>, &u64)| {
            let Some(name) = name else { return Ok(Index::from(0..own)) };
            let length = self.length(name).unwrap_or(own);
            let is_time = self.coordinate(name).is_some_and(Variable::is_time);
            match indices.get(name) {
                None => Ok((0..if is_time { length } else { own }).into()),
                Some(index) if is_time || own == length => Ok(index.clone()),
                Some(_) => Err(Error::Invalid(format!(
                    "the dimension {name:?} has the length {length}, and {own} in {:?}",
                    variable.name()
                ))),
            }
        };
        variable.dimensions().iter().zip(variable.array().shape()).map(along).collect()
    }
}

/// The same positions, for an array that may be longer than `length`.
fn absolute(index: Index, length: u64) -> Result<Index, Box<dyn std::error::Error>> {
    let grid = ChunkGrid::from_edges(&[length], &[Edges::Fixed(1)])?;
    let part = Selection::axes([index]).resolve(&grid)?.into_part();
    let axis = part.axes().into_iter().flatten().next().ok_or("it has no axis")?;
    let Some(slice) = axis.as_slice() else {
        let mut items = Vec::from_iter(axis.indices());
        items.sort_by_key(|&(_, place)| place);
        return Ok(Vec::from_iter(items.into_iter().map(|(index, _)| index)).into());
    };
    let start = i128::from(slice.start);
    if axis.result_axis().is_none() {
        return Ok(Index::At(start));
    }
    let stop = Some(start + i128::from(slice.count) * slice.step).filter(|&stop| stop >= 0);
    Ok(Index::Slice { start: Some(start), stop, step: slice.step })
}
