//! Writing, resizing and appending.

mod edges;
mod object;
mod resize;
mod stored;
mod stream;

pub use stream::StreamWriter;
use zarr_index::{Part, Selection};
use zarr_meta::OddPart;
use zarr_shard::{Cells, Workers, try_map};

pub(crate) use self::object::{Object, Writer};
use crate::threads::Scoped;
use crate::{Array, Error, Input, Location, Result};

impl Array {
    /// Writes `values` to the selected cells. Of repeated indices the last one wins.
    ///
    /// Each stored object is replaced atomically, and other writers' changes to other cells of it
    /// are kept. A write that spans several objects is not atomic as a whole.
    pub fn write(&self, selection: impl Into<Selection>, values: impl Input) -> Result<()> {
        let view = values.as_view(self.data_type())?;
        let part = view.pair(selection.into().resolve(self.grid())?)?;
        let location = self.location();
        location.check_writable()?;

        let state = self.state.current()?;
        let (ours, stored) = (self.metadata(), &state.metadata);
        if ours.data_type != stored.data_type || ours.shape.len() != stored.shape.len() {
            return Err(state.stale("has been replaced"));
        }
        if ours.shape.iter().zip(&stored.shape).any(|(ours, stored)| stored < ours) {
            return Err(state.stale("has shrunk"));
        }
        Writer { state: &state, workers: &location.options().threads.workers(), appended: None }
            .write(&part, view.cells())
    }
}

impl Writer<'_> {
    fn write(&self, part: &Part, values: Cells) -> Result<()> {
        let (location, grid) = (&self.state.location, &self.state.grid);
        self.state.require(OddPart::Encoder)?;
        let split = part.split(grid.dimensions())?;
        if split.is_empty() {
            return Ok(());
        }
        if !location.store().capabilities().conditional_put && !location.options().single_writer {
            let is_partial =
                |&nth: &usize| !split.part(nth).covers(&grid.chunk(&split.chunk(nth)).visible);
            if let Some(nth) = (0..split.len()).find(is_partial) {
                return Err(Error::UnsafeUpdate { key: self.state.key(&split.chunk(nth)) });
            }
        }
        let size = self.state.layout.decoded_size(&grid.chunk(&split.chunk(0)).shape);
        for_each_object(location, self.workers, split.len(), size, |nth| {
            self.write_object(&Object::at(self.state, split.chunk(nth)), &split.part(nth), values)
        })
    }
}

/// Replacing a file takes about as long as encoding this many bytes.
const OBJECT_COST: u64 = 32 << 10;

/// Runs a task for each of `count` objects of about `size` bytes. In a remote store they run on
/// threads of their own, as many as the network options allow.
pub(crate) fn for_each_object(
    location: &Location,
    workers: &dyn Workers,
    count: usize,
    size: u64,
    task: impl Fn(usize) -> Result<()> + Sync,
) -> Result<()> {
    if !location.store().capabilities().remote {
        return try_map(workers, count, size.saturating_add(OBJECT_COST), task).map(drop);
    }
    let network = location.options().network;
    let at_once = (network.max_bytes / size.max(1)).min(network.max_requests as u64);
    try_map(&Scoped::new(at_once as usize), count, u64::MAX, task).map(drop)
}

/// The same for tasks that move no data. It is safe under a lock.
pub(crate) fn for_each_key(
    location: &Location,
    count: usize,
    task: impl Fn(usize) -> Result<()> + Sync,
) -> Result<()> {
    for_each_object(location, &Scoped::new(location.options().threads.count()), count, 0, task)
}

pub(crate) fn slices(pieces: &[bytes::Bytes]) -> Vec<&[u8]> {
    pieces.iter().map(|piece| &piece[..]).collect()
}
