//! Decides into which grid and codecs a variable is copied.

use std::cell::RefCell;
use std::collections::BTreeMap;

use zarr_array::grid::Axis;
use zarr_array::{Array, ArrayBuilder, CodecSpec, Index, Selection, ZarrFormat};

use super::Changes;
use crate::codecs::{exemption, for_xarray, harm, lossy_name};
use crate::grid::Grid;
use crate::layout::by_axis;
use crate::periods::Period;
use crate::pick::Cuts;
use crate::{Codecs, Dataset, Error, Layout, Result, Variable};

/// How one variable is copied.
pub(super) struct Fate {
    grid: Grid,
    /// Whether chunks and shards that are given for each axis are for this variable.
    has_their_rank: bool,
    compressors: Option<Vec<CodecSpec>>,
    filters: Option<Vec<CodecSpec>>,
}

impl Fate {
    pub fn apply(&self, builder: ArrayBuilder, layout: &Layout) -> ArrayBuilder {
        let mut builder = self.grid.apply(builder);
        if self.has_their_rank {
            builder = layout.apply_by_axis(builder);
        }
        if let Some(compressors) = &self.compressors {
            builder = builder.compressors(compressors.clone());
        }
        if let Some(filters) = &self.filters {
            builder = builder.filters(filters.clone());
        }
        builder
    }
}

/// `None` if `axes` take all of `array`.
pub(super) fn part_of(array: &Array, axes: &[Index]) -> Option<Selection> {
    let whole = array.shape().iter().map(|&length| Index::from(0..length));
    (!axes.iter().cloned().eq(whole)).then(|| Selection::axes(axes.to_vec()))
}

/// Decides the fates of the variables of one dataset.
pub(super) struct Planner<'a> {
    pub dataset: &'a Dataset,
    pub changes: &'a Changes,
    pub is_one_array: bool,
    /// The selection along each dimension. No cut drops its axis.
    pub cuts: &'a Cuts,
    pub periods: RefCell<BTreeMap<(String, Period), Axis>>,
}

impl Planner<'_> {
    fn periods(&self, dimension: &str, period: Period) -> Result<Axis> {
        let key = (dimension.to_owned(), period);
        if let Some(known) = self.periods.borrow().get(&key) {
            return Ok(known.clone());
        }
        let whole =
            self.cuts.lengths.get(dimension).map_or((..).into(), |&end| Index::from(0..end));
        let index = self.cuts.indices.get(dimension).cloned().unwrap_or(whole);
        let axis = self.dataset.periods(dimension, &index, period)?;
        Ok(self.periods.borrow_mut().entry(key).or_insert(axis).clone())
    }

    pub fn fate(&self, path: &str, variable: &Variable) -> Result<Fate> {
        let Changes { layout, compressors, filters, .. } = self.changes;
        let array = variable.array();
        let periods = |dimension: &str, period| self.periods(dimension, period);
        let mut grid = Grid::of(variable)?;
        if let Some(selection) = part_of(array, &self.cuts.axes(variable)?) {
            grid = grid.cut_to(array, &array.shape_of(&selection)?, &periods)?;
        }
        let choose = |codecs: &Codecs| {
            codecs.named_for(path, variable.name()).or(codecs.all.as_ref()).cloned()
        };
        let mut filters = choose(filters);
        if self.is_in_a_dataset(variable) {
            filters = filters.map(|filters| for_xarray(&filters, variable));
        }
        let has_their_rank = match layout.rank() {
            Some(rank) => self.is_one_array || rank == array.shape().len(),
            None => self.is_one_array || by_axis(&layout.chunks).is_none(),
        };
        let grid = grid.with(layout, &periods)?;
        Ok(Fate { grid, has_their_rank, compressors: choose(compressors), filters })
    }

    fn is_in_a_dataset(&self, variable: &Variable) -> bool {
        let has_names = variable.named_dimensions().next().is_some();
        let is_scalar = variable.dimensions().is_empty();
        has_names || (is_scalar && self.dataset.has_dimensions())
    }

    /// Takes lossy filters that do not suit `variable` out of its `fate`, and returns a remark. For
    /// a variable that the user has named, that is an error instead.
    pub fn spare(
        &self,
        path: &str,
        variable: &Variable,
        fate: &mut Fate,
        format: ZarrFormat,
    ) -> Result<Option<String>> {
        let filters = fate.filters.clone().unwrap_or_default();
        let Some(name) = lossy_name(&filters, variable).filter(|_| self.is_in_a_dataset(variable))
        else {
            return Ok(None);
        };
        let is_named = self.changes.filters.named_for(path, variable.name()).is_some();
        let exemption =
            exemption(self.dataset, variable).filter(|_| !is_named && !self.is_one_array);
        let reason =
            if exemption.is_some() { exemption } else { harm(variable, &filters, format)? };
        match reason {
            Some(reason) if is_named => {
                Err(Error::Invalid(format!("{path:?} cannot take {name}: {reason}")))
            }
            Some(reason) if self.is_one_array => {
                Ok(Some(format!("{name} does not suit {path:?}: {reason}")))
            }
            Some(reason) => {
                fate.filters = None;
                Ok(Some(format!("{path:?} is left without {name}: {reason}")))
            }
            None if format == ZarrFormat::V3
                && filters.iter().any(|filter| filter.name == "bitround") =>
            {
                Ok(Some(format!(
                    "zarr-python cannot read {path:?}, since it has no bitround for integers"
                )))
            }
            None => Ok(None),
        }
    }
}
