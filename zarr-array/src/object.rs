//! One stored chunk or shard of an array.

use zarr_grid::{ChunkSpec, Coordinates};
use zarr_shard::Draft;

use crate::Error;
use crate::state::State;
use zarr_memory::{Caching, ObjectCache};

#[derive(Debug, Clone)]
pub(crate) struct Object {
    /// Its coordinates in the array's grid.
    pub chunk: Coordinates,
    pub key: String,
    pub spec: ChunkSpec,
}

impl Object {
    pub fn at(state: &State, chunk: Coordinates) -> Self {
        Self { key: state.key(&chunk), spec: state.grid.chunk(&chunk), chunk }
    }

    /// The shape that the codecs see.
    pub fn shape(&self) -> &[u64] {
        &self.spec.shape
    }

    /// A change to the object that starts from the fill value.
    pub fn draft(&self, state: &State) -> Result<Draft, zarr_shard::Error> {
        Ok(Draft::new(&state.layout, self.shape(), None)?.visible(&self.spec.visible))
    }

    pub fn cache<'a>(&'a self, state: &'a State, caching: Caching) -> ObjectCache<'a> {
        let State { location, metadata, .. } = state;
        let (cache, store) = (&location.options().chunk_cache, &**location.store());
        // Earlier handles' chunks serve only if those surely read alike.
        let name = || {
            let address = store.address().filter(|_| location.options().registry.is_built_in())?;
            let place = (address, location.path(), &metadata.key_encoding);
            let decoding = (&metadata.data_type, &metadata.encoding, metadata.fill_element());
            Some(format!("{place:?}{decoding:?}"))
        };
        let array = *state.number_in_cache.get_or_init(|| cache.number(name()));
        let (object, shape) = (&self.chunk, self.shape());
        ObjectCache { cache, store, array, object, shape, caching, fingerprint: None }
    }

    pub fn error(&self, cause: zarr_shard::Error) -> Error {
        Error::chunk(&self.key, cause)
    }
}
