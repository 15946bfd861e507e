//! Takes parts of views down to parts of stored arrays, with no I/O.

use std::collections::HashMap;
use std::sync::Arc;

use zarr_array::index::Part;
use zarr_array::values::{Conversion, Reducer};
use zarr_array::{Array, Result};

use crate::View;
use crate::view::Recipe;

/// What fills some buffers. The parts are numbered by those.
#[derive(Default)]
pub(crate) struct Plan<'v> {
    /// How many buffers there were at the start.
    given: usize,
    /// The buffers after those. Each is an earlier one, behind a conversion.
    pub conversions: Vec<(usize, &'v Conversion)>,
    pub stored: Vec<(&'v Array, Vec<Part>)>,
    pub downsampled: Vec<(Downsampling<'v>, Vec<Part>)>,
    /// Where each array or view is in its list, by the address of its store or its own.
    positions: HashMap<(usize, &'v str), Vec<usize>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Downsampling<'v> {
    pub view: &'v View,
    pub input: &'v View,
    pub factors: &'v [u64],
    pub reducer: &'v Reducer,
}

impl<'v> Plan<'v> {
    pub fn for_buffers(given: usize) -> Self {
        Self { given, ..Self::default() }
    }

    /// Has `part` of `view` go to the buffer with this number.
    pub fn add(&mut self, view: &'v View, part: Part, buffer: usize) -> Result<()> {
        match &view.0.recipe {
            _ if part.count() == 0 => {}
            Recipe::Stored(array) => self.parts_of(array).push(part.in_buffer(buffer)),
            Recipe::Transformed(input, transform) => {
                self.add(input, transform.apply(&part)?, buffer)?
            }
            Recipe::Converted(input, conversion) => {
                self.conversions.push((buffer, conversion));
                self.add(input, part, self.given + self.conversions.len() - 1)?;
            }
            Recipe::Joined(members, join) => {
                join.cut(&part)?
                    .try_for_each(|(nth, share)| self.add(&members[nth], share, buffer))?;
            }
            Recipe::Downsampled(input, factors, reducer) => {
                let known = self.positions.entry((Arc::as_ptr(&view.0).addr(), "")).or_default();
                if known.is_empty() {
                    known.push(self.downsampled.len());
                    self.downsampled
                        .push((Downsampling { view, input, factors, reducer }, Vec::new()));
                }
                self.downsampled[known[0]].1.push(part.in_buffer(buffer));
            }
        }
        Ok(())
    }

    /// Handles that read the same chunks in the same way share one list.
    pub fn parts_of(&mut self, array: &'v Array) -> &mut Vec<Part> {
        let location = array.location();
        let key = (Arc::as_ptr(location.store()).addr(), location.path());
        let known = self.positions.entry(key).or_default();
        let reads_alike = |other: &Array| {
            std::ptr::eq(other.metadata(), array.metadata())
                || (other.metadata() == array.metadata()
                    && other.location().options().require_chunks
                        == location.options().require_chunks)
        };
        let found = known.iter().copied().find(|&at| reads_alike(self.stored[at].0));
        let at = found.unwrap_or_else(|| {
            known.push(self.stored.len());
            self.stored.push((array, Vec::new()));
            self.stored.len() - 1
        });
        &mut self.stored[at].1
    }
}
