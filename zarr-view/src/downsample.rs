//! Views in which several cells become one.

use zarr_array::grid::{Bounds, Edges, Run};
use zarr_array::values::{Method, Reducer, element_count};
use zarr_array::{Error, Index, Result, Selection};

use crate::View;
use crate::view::Recipe;

impl View {
    /// Merges `factors[n]` cells along each axis `n`. At an uneven end fewer go into one.
    /// `zarr_dataset::downsample` makes the `reducer` that leaves this view's missing values out.
    ///
    /// It fails unless each axis has a factor from 1 up, if more than [`Reducer::MOST_CELLS`] would go
    /// into one, or if `reducer` is for another type.
    pub fn downsample(&self, factors: &[u64], reducer: Reducer) -> Result<Self> {
        let rank = self.shape().len();
        if factors.len() != rank || factors.contains(&0) {
            let problem =
                format!("give a factor from 1 up for each of {rank} axes, and not {factors:?}");
            return Err(Error::WrongShape(problem));
        }
        if reducer.data_type() != self.data_type() {
            return Err(Error::Invalid(format!("the reducer is not for {}", self.data_type())));
        }
        let pairs = || self.shape().iter().zip(factors);
        let factors = Vec::from_iter(pairs().map(|(&length, &factor)| factor.min(length.max(1))));
        if reducer.method() == Method::Nearest || element_count(&factors) == 1 {
            return self
                .select(Selection::axes(factors.iter().map(|&step| Index::stepped(.., step))));
        }
        if element_count(&factors) > Reducer::MOST_CELLS {
            let most = Reducer::MOST_CELLS;
            return Err(Error::Limit(format!("at most {most} cells can go into one")));
        }
        let shape = Vec::from_iter(pairs().map(|(length, &factor)| length.div_ceil(factor)));
        let recipe = Recipe::Downsampled(self.clone(), factors, reducer);
        Self::new(recipe, &shape, self.0.names.clone(), self.0.elements.clone())
    }
}

/// The cells of `input` that go into `bounds` of the result.
pub(crate) fn cells_within(input: &View, factors: &[u64], bounds: &Bounds) -> Bounds {
    let axes = bounds.iter().zip(factors).zip(input.shape());
    axes.map(|((range, &factor), &length)| {
        range.start * factor..range.end.saturating_mul(factor).min(length)
    })
    .collect()
}

/// Edges in the result that are edges of the input too, if there are such every few chunks.
pub(crate) fn aligned_edges(input: &Edges, extent: u64, factor: u64) -> Option<Edges> {
    if let Edges::Fixed(size) = *input {
        let fewest = factor.div_ceil(size);
        let mut spans = (fewest..fewest + 4).map(|count| count.saturating_mul(size));
        let span = spans.find(|span| span % factor == 0 || *span >= extent)?;
        return Some(Edges::Fixed(span.div_ceil(factor)));
    }
    let runs = input.runs_within(extent);
    let (last, others) = runs.split_last()?;
    let is_even = |run: &Run| run.size.is_multiple_of(factor);
    let divided = runs.iter().map(|run| Run { size: run.size.div_ceil(factor), ..*run });
    (others.iter().all(is_even) && (last.count == 1 || is_even(last)))
        .then(|| Edges::of_runs(divided))
}
