//! How a view lies on the chunks and objects of its arrays.

use std::collections::HashMap;

use zarr_array::grid::{Bounds, Coordinates, Edges};
use zarr_array::index::Part;
use zarr_array::values::element_count;
use zarr_array::{Array, Parallel, Result, Selection};

use crate::View;
use crate::downsample::{aligned_edges, cells_within};
use crate::plan::Plan;
use crate::view::Recipe;

#[derive(Clone, Copy)]
pub(crate) enum Unit {
    Chunk,
    Object,
}

/// The boxes of each array, by its address.
type Found = HashMap<usize, Vec<Bounds>>;

fn address(array: &Array) -> usize {
    std::ptr::from_ref(array.metadata()).addr()
}

fn longest(edges: &Edges) -> u64 {
    edges.sizes().max().unwrap_or(1)
}

impl View {
    /// The edges of blocks that are cheap to read, since they follow the chunks of its arrays. Those
    /// of a join of unequal members vary.
    pub fn chunk_shape(&self) -> &[Edges] {
        self.edges(Unit::Chunk)
    }

    /// The same for the stored objects: the shards, where there are any.
    pub fn object_shape(&self) -> &[Edges] {
        self.edges(Unit::Object)
    }

    fn edges(&self, unit: Unit) -> &[Edges] {
        self.0.edges[unit as usize].get_or_init(|| match (&self.0.recipe, unit) {
            (Recipe::Stored(array), Unit::Chunk) => array.chunk_shape(),
            (Recipe::Stored(array), Unit::Object) => array.metadata().grid.axes.clone(),
            (Recipe::Transformed(input, transform), _) => transform.edges(input.edges(unit)),
            (Recipe::Converted(input, _), _) => input.edges(unit).to_vec(),
            (Recipe::Joined(members, join), _) => {
                let along = |axis: usize| {
                    let mut all = members.iter().map(|member| &member.edges(unit)[axis]);
                    if axis == join.axis() {
                        let runs =
                            all.zip(members).map(|(edges, it)| edges.runs_within(it.shape()[axis]));
                        return Edges::of_runs(runs.flatten());
                    }
                    let (first, coarsest) =
                        (&members[0].edges(unit)[axis], all.clone().map(longest).max());
                    if all.all(|edges| edges == first) {
                        first.clone()
                    } else {
                        Edges::Fixed(coarsest.unwrap_or(1))
                    }
                };
                (0..self.shape().len()).map(along).collect()
            }
            (Recipe::Downsampled(input, factors, _), _) => {
                let axes = input.edges(unit).iter().zip(input.shape()).zip(factors);
                axes.map(|((edges, &extent), &factor)| {
                    aligned_edges(edges, extent, factor)
                        .unwrap_or(Edges::Fixed(longest(edges).div_ceil(factor)))
                })
                .collect()
            }
        })
    }

    /// The bytes in memory of `shape` elements. One of variable length is reckoned at 32.
    pub fn bytes_of(&self, shape: &[u64]) -> u64 {
        element_count(shape).saturating_mul(self.data_type().size().unwrap_or(32).max(1) as u64)
    }

    fn whole(&self) -> Bounds {
        self.shape().iter().map(|&length| 0..length).collect()
    }

    /// The stored arrays that a read of all of it touches, each with a box around what it takes. It
    /// fails if such a read could not be planned.
    pub fn sources(&self) -> Result<Vec<(&Array, Bounds)>> {
        let (mut sources, mut pending) = (Vec::new(), vec![(self, self.whole())]);
        let hull = |parts| Part::union(parts).bounds();
        while !pending.is_empty() {
            let mut plan = Plan::default();
            pending.drain(..).try_for_each(|(view, all)| plan.add(view, Part::uniform(all), 0))?;
            sources
                .extend(plan.stored.into_iter().filter_map(|(it, parts)| Some((it, hull(parts)?))));
            pending.extend(plan.downsampled.into_iter().filter_map(|(job, parts)| {
                Some((job.input, cells_within(job.input, job.factors, &hull(parts)?)))
            }));
        }
        Ok(sources)
    }

    /// The stored object that `bounds` are, if they are all of one as it is. A copy can then move its
    /// bytes. It fails unless `bounds` are within the view.
    pub fn stored_object(&self, bounds: &Bounds) -> Result<Option<(&Array, Coordinates)>> {
        let transform = self.resolve(&Selection::axes(bounds.clone()))?;
        let mut plan = Plan::default();
        plan.add(self, transform.apply(&Part::whole(transform.shape()))?, 0)?;
        let ([(array, parts)], [], []) =
            (&plan.stored[..], &plan.conversions[..], &plan.downsampled[..])
        else {
            return Ok(None);
        };
        let split = Part::union(parts.clone()).split(array.grid().dimensions())?;
        let Some((object, part)) = split.iter().next().filter(|_| split.len() == 1) else {
            return Ok(None);
        };
        let is_all = array.grid().chunk(&object).visible[..] == *transform.shape()
            && part.as_whole_chunk(transform.shape()).is_some();
        Ok(is_all.then_some((*array, object)))
    }

    /// Boxes outside which it reads as the fill value of its [metadata](Self::metadata). They may overlap.
    ///
    /// `of_array` gives such boxes for each stored array that it touches, at least for the box that
    /// it is told of. This fails if that does.
    pub fn occupied(
        &self,
        of_array: impl Fn(&Array, &Bounds) -> Result<Vec<Bounds>> + Sync,
    ) -> Result<Vec<Bounds>> {
        let sources = self.sources()?;
        let locations = Vec::from_iter(sources.iter().map(|(array, _)| array.location()));
        let find = |(array, wanted): &(&Array, Bounds)| of_array(array, wanted);
        let mut found = Found::new();
        for ((array, _), boxes) in
            sources.iter().zip(Parallel::on(&locations).map(&sources, |_| 0, find)?)
        {
            found.entry(address(array)).or_default().extend(boxes);
        }
        Ok(self.boxes(&found))
    }

    fn boxes(&self, found: &Found) -> Vec<Bounds> {
        let fill = self.0.elements.fill_element();
        let mut boxes = match &self.0.recipe {
            // Another handle may have been asked in its place.
            Recipe::Stored(array) => {
                found.get(&address(array)).cloned().unwrap_or_else(|| vec![self.whole()])
            }
            Recipe::Transformed(input, transform) => transform.boxes(&input.boxes(found)),
            Recipe::Converted(input, conversion)
                if conversion.of_element(&input.0.elements.fill_element()).as_ref()
                    == Some(&fill) =>
            {
                input.boxes(found)
            }
            Recipe::Converted(..) => vec![self.whole()],
            Recipe::Joined(members, join) => {
                let (mut all, mut start) = (Vec::new(), 0);
                for member in members {
                    let is_alike = member.0.elements.fill_element() == fill;
                    for mut bounds in
                        if is_alike { member.boxes(found) } else { vec![member.whole()] }
                    {
                        let range = &mut bounds[join.axis()];
                        *range = start + range.start..start + range.end;
                        all.push(bounds);
                    }
                    start += member.shape()[join.axis()];
                }
                all
            }
            // Rounding could make a mean of floats differ from its equal cells.
            Recipe::Downsampled(..)
                if self.data_type().is_float() && !is_zero_or_nan(self, &fill) =>
            {
                vec![self.whole()]
            }
            Recipe::Downsampled(input, factors, _) => {
                let along = |(range, &factor): (std::ops::Range<u64>, &u64)| {
                    range.start / factor..range.end.div_ceil(factor)
                };
                input
                    .boxes(found)
                    .into_iter()
                    .map(|it| it.into_iter().zip(factors).map(along).collect())
                    .collect()
            }
        };
        boxes.retain(|bounds| bounds.iter().all(|range| !range.is_empty()));
        boxes
    }
}

fn is_zero_or_nan(view: &View, element: &[u8]) -> bool {
    element.iter().all(|&byte| byte == 0) || view.data_type().has_nan(element)
}
