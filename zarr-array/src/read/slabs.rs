//! Reads a result that is larger than memory, piece by piece.

use zarr_grid::order::{slab_shape, unravel};
use zarr_values::element_count;

use crate::{Array, Result, Selection, Values};

impl Array {
    /// The result of `selection` in consecutive pieces of about `max_bytes`. Their elements, one
    /// piece after another, are the whole result in C order.
    ///
    /// It fails if the selection does not fit the array, and each piece fails as [`read`](Self::read)
    /// does.
    pub fn read_slabs(
        &self,
        selection: &Selection,
        max_bytes: u64,
    ) -> Result<impl Iterator<Item = Result<Values>> + use<'_>> {
        let resolved = selection.resolve(self.grid())?;
        let shape = resolved.shape().to_vec();
        let slab = slab_shape(&shape, max_bytes / self.state.layout.decoded_size(&[]));
        let counts: Vec<u64> =
            shape.iter().zip(&slab).map(|(length, slab)| length.div_ceil(*slab)).collect();
        Ok((0..element_count(&counts)).map(move |nth| {
            let mut places = Vec::new();
            for (axis, at) in unravel(nth, &counts).into_iter().enumerate() {
                let start = at * slab[axis];
                let range = start..shape[axis].min(start.saturating_add(slab[axis]));
                places.push(vec![range]);
            }
            self.read(resolved.narrow(&places)?)
        }))
    }
}
