//! Views that lie one after another along an axis.

use std::ops::Range;
use std::sync::Arc;

use zarr_array::index::Join;
use zarr_array::values::{Rounding, common_type};
use zarr_array::{Error, Index, Result, Selection};

use crate::View;
use crate::view::{Names, Recipe};

/// A join takes over the members of joins within it, up to so many.
const MOST_TAKEN_OVER: usize = 1 << 16;

impl View {
    /// Joins `members` along `axis`. They may differ in store, format, chunks and codecs. Types that
    /// differ become NumPy's common one, and a read fails at an integer that this cannot hold exactly.
    ///
    /// It fails if there are none, if their other axes differ in length or have their names in
    /// another order, if their types have no common one, or unless they all
    /// [mean the same](Self::means_the_same). `zarr_dataset::concat` decodes those that do not.
    pub fn concat(members: &[Self], axis: usize) -> Result<Self> {
        let Some(first) = members.first() else {
            return Err(Error::Invalid("there is nothing to join".into()));
        };
        let rank = first.shape().len();
        let mut data_type = first.data_type().clone();
        let mut names = first.0.names.clone();
        for (nth, member) in members.iter().enumerate() {
            let unfit = |problem| cannot_join(members, nth, problem);
            let (ours, theirs) = (first.shape(), member.shape());
            if theirs.len() != rank || (0..rank).any(|at| at != axis && ours[at] != theirs[at]) {
                let problem = format!("their shapes are {ours:?} and {theirs:?}");
                return Err(Error::WrongShape(unfit(problem)));
            }
            data_type = common_type(&data_type, member.data_type()).ok_or_else(|| {
                Error::Invalid(unfit(format!(
                    "no type holds {data_type} and {}",
                    member.data_type()
                )))
            })?;
            check_order(&names, &member.0.names)
                .map_err(|problem| Error::Invalid(unfit(problem)))?;
            names = names.or_else(|| member.0.names.clone());
        }
        let members = members.iter().map(|member| member.cast(data_type.clone(), Rounding::Never));
        let members = members.collect::<Result<Vec<_>>>()?;
        for (nth, member) in members.iter().enumerate() {
            if let Some(problem) = members[0].0.elements.difference(&member.0.elements) {
                return Err(Error::Invalid(cannot_join(&members, nth, problem)));
            }
        }
        for (at, name) in names.iter_mut().flatten().enumerate() {
            let theirs = members.iter().filter_map(|it| it.dimension_names()?[at].as_ref());
            *name = theirs
                .clone()
                .next()
                .filter(|first| theirs.clone().all(|it| it == *first))
                .cloned();
        }
        let elements = members[0].0.elements.joined(members.iter().map(|it| &*it.0.elements));
        let mut flat = Vec::new();
        for member in &members {
            match &member.0.recipe {
                Recipe::Joined(inner, join)
                    if join.axis() == axis && flat.len() + inner.len() <= MOST_TAKEN_OVER =>
                {
                    flat.extend_from_slice(inner);
                }
                _ => flat.push(member.clone()),
            }
        }
        let (recipe, shape) = joined(flat, axis)?;
        Self::new(recipe, &shape, names, Arc::new(elements))
    }

    /// Joins `members` along a new axis, which is `axis` of the result. It fails as
    /// [`concat`](Self::concat) does.
    pub fn stack(members: &[Self], axis: usize) -> Result<Self> {
        let members = members.iter().map(|member| member.new_axis(axis));
        Self::concat(&members.collect::<Result<Vec<_>>>()?, axis)
    }

    /// The `ranges` of `axis`, one after another, as the rows of a sparse matrix are stored. It fails
    /// unless each is within that axis.
    pub fn ranges(
        &self,
        axis: usize,
        ranges: impl IntoIterator<Item = Range<u64>>,
    ) -> Result<Self> {
        let length = self.shape().get(axis).copied();
        let length = length.ok_or_else(|| Error::WrongShape(format!("there is no axis {axis}")))?;
        let mut runs = Vec::<Range<u64>>::new();
        for range in ranges {
            if range.start > range.end || range.end > length {
                let problem = format!("{range:?} is not within axis {axis} of length {length}");
                return Err(zarr_array::index::Error::Invalid(problem).into());
            }
            match runs.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => runs.push(range),
            }
        }
        let member = |range: Range<u64>| {
            let before = std::iter::repeat_n(Index::from(..), axis);
            self.select(Selection::axes(before.chain([range.into()])))
        };
        if runs.is_empty() {
            return member(0..0);
        }
        let (recipe, shape) = joined(runs.into_iter().map(member).collect::<Result<_>>()?, axis)?;
        Self::new(recipe, &shape, self.0.names.clone(), self.0.elements.clone())
    }

    /// Whether a number stands for the same value in both: they have one packing, one missing
    /// value, and one unit, origin and calendar of time.
    pub fn means_the_same(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.0.elements, &other.0.elements);
        Arc::ptr_eq(ours, theirs) || ours.difference(theirs).is_none()
    }
}

fn cannot_join(members: &[View], nth: usize, problem: String) -> String {
    let [ours, theirs] = [0, nth].map(|at| members[at].origin().location().to_string());
    format!("cannot join member 0 ({ours:?}) and member {nth} ({theirs:?}): {problem}")
}

/// There is at least one member, and their other axes agree.
fn joined(members: Vec<View>, axis: usize) -> Result<(Recipe, Vec<u64>)> {
    let mut shape = members[0].shape().to_vec();
    let lengths = Vec::from_iter(members.iter().filter_map(|it| it.shape().get(axis).copied()));
    let join = Join::new(shape.len(), axis, &lengths)?;
    shape[axis] = join.length();
    Ok((Recipe::Joined(members, join), shape))
}

/// Square arrays would join even if one lies across the other.
fn check_order(ours: &Names, theirs: &Names) -> Result<(), String> {
    let (Some(ours), Some(theirs)) = (ours, theirs) else { return Ok(()) };
    let has_moved = |(our, their): &(&Option<String>, &Option<String>)| {
        our.is_some() && our != their && theirs.contains(our)
    };
    match ours.iter().zip(theirs).find(has_moved) {
        Some((Some(name), _)) => {
            Err(format!("{name:?} is not the same axis in both; transpose one"))
        }
        _ => Ok(()),
    }
}
