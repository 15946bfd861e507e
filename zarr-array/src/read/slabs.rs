//! Reads a result that is larger than memory, piece by piece.

use crate::data::element_count;
use crate::{Array, Result, Selection, Values};

impl Array {
    /// The result of `selection` in consecutive pieces of about `max_bytes`. Their elements, one
    /// piece after another, are the whole result in C order.
    pub fn read_slabs(
        &self,
        selection: &Selection,
        max_bytes: u64,
    ) -> Result<impl Iterator<Item = Result<Values>> + use<'_>> {
        let resolved = selection.resolve(self.grid())?;
        let shape = resolved.shape().to_vec();
        let (mut slab, mut room) =
            (shape.clone(), (max_bytes / self.state.layout.decoded_size(&[])).max(1));
        for length in slab.iter_mut().rev() {
            (*length, room) = (room.min(*length).max(1), (room / (*length).max(1)).max(1));
        }
        let counts: Vec<u64> =
            shape.iter().zip(&slab).map(|(length, slab)| length.div_ceil(*slab)).collect();
        Ok((0..element_count(&counts)).map(move |mut nth| {
            let mut places = vec![Vec::new(); shape.len()];
            for axis in (0..shape.len()).rev() {
                let start = nth % counts[axis] * slab[axis];
                places[axis].push(start..shape[axis].min(start + slab[axis]));
                nth /= counts[axis];
            }
            self.read(resolved.narrow(&places)?)
        }))
    }
}
