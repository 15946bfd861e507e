//! Writing, resizing and appending.

mod append;
mod commit;
mod decision;
mod edges;
mod object;
mod reshape;
mod resize;
mod stored;
mod stream;
mod turn;

use std::sync::Arc;

pub use stream::{StreamOptions, StreamWriter};
use zarr_index::Part;
use zarr_meta::OddPart;
use zarr_shard::Cells;

use self::decision::{Action, Covers, Lies, decide};
use self::object::{Change, Edit};
pub(crate) use self::stream::Unfilled;
use crate::coordination::Coordination;
use crate::driver::{Io, Scoped, Tasks};
use crate::lease::Lease;
use crate::object::Object;
use crate::read::Compare;
use crate::state::State;
use crate::{Array, Error, Result, Staleness};

/// Replacing a file takes about as long as encoding this many bytes.
const OBJECT_COST: u64 = 32 << 10;
/// So many objects may wait for a disk beside those that are being encoded, with so many bytes in all.
const WAITING_WRITES: u64 = 16;
const WAITING_BYTES: u64 = 64 << 20;

impl Array {
    pub(crate) async fn write_part(
        &self,
        io: Io<'_>,
        part: &Part,
        values: Cells<'_>,
    ) -> Result<()> {
        let state = self.state.current(io).await?;
        self.check_still_fits(&state)?;
        self.state.check_v2_packing(io).await?;
        let groups = Lease::of_groups(io, &state.location).filter(|_| !state.is_unannounced);
        let writer = Writer { lease: groups.as_ref(), ..Writer::new(&state) };
        writer.write(io, part, values, state.expect(io, part)).await?;
        // The chunks that we have just stored are no reason to look at the document again.
        if Arc::ptr_eq(&self.state, &state)
            || self.state.check_can_read(&state, Compare::Everything).is_ok()
        {
            self.state.freshness.note_look();
        }
        Ok(())
    }

    fn check_still_fits(&self, stored: &State) -> Result<()> {
        let shape = &stored.metadata.shape;
        if *self.data_type() != stored.metadata.data_type || self.shape().len() != shape.len() {
            return Err(self.state.stale(Staleness::Replaced));
        }
        self.state.check_not_shrunk(stored)?;
        self.state.check_meaning(stored)
    }
}

/// Writes to the objects of an array as it is stored now, or will be after an append.
#[derive(Clone, Copy)]
pub(crate) struct Writer<'a> {
    state: &'a Arc<State>,
    /// In an append: the axis, and its length before.
    appended: Option<(usize, u64)>,
    lease: Option<&'a Lease<'a>>,
    coordination: Coordination,
}

impl<'a> Writer<'a> {
    pub fn new(state: &'a Arc<State>) -> Self {
        Self { state, appended: None, lease: None, coordination: Coordination::of(&state.location) }
    }

    /// `worth` is its share of the call's progress.
    pub async fn write(self, io: Io<'_>, part: &Part, values: Cells<'_>, worth: u64) -> Result<()> {
        let state = self.state;
        state.require(OddPart::Encoder)?;
        if state.is_unannounced {
            io.expect_sync();
        }
        let split = &part.split(state.grid.dimensions())?;
        if split.is_empty() {
            return Ok(());
        }
        if self.coordination == Coordination::Unprotected {
            for nth in 0..split.len() {
                let object = Object::at(state, split.chunk(nth));
                if self.action(&object, &split.part(nth)) == Action::Refuse {
                    return Err(Error::UnsafeUpdate { key: object.key });
                }
            }
        }
        let first = Object::at(state, split.chunk(0));
        let (tasks, waiters) =
            (self.tasks(split.len(), first.shape()), self.waiters(split.len(), &first));
        let io = waiters.as_ref().map_or(io, |threads| io.waiting_on(threads));
        io.for_each(tasks.worth(worth), |io, nth| async move {
            self.write_object(io, &Object::at(state, split.chunk(nth)), &split.part(nth), values)
                .await
        })
        .await
    }

    /// The tasks that change `count` objects, of which one has `shape`.
    pub fn tasks(self, count: usize, shape: &[u64]) -> Tasks {
        Tasks::new(count, self.state.layout.decoded_size(shape).saturating_add(OBJECT_COST))
    }

    /// More threads than there are cores, if storing `count` objects like `first` waits for a disk.
    pub fn waiters(self, count: usize, first: &Object) -> Option<Scoped> {
        let location = &self.state.location;
        let threads = location.options().threads.count();
        let size = self.state.layout.decoded_size(first.shape());
        let more = (WAITING_BYTES / size.max(1)).min(WAITING_WRITES) as usize;
        let disk =
            location.store().as_disk().filter(|_| 1 < threads && threads < count && more > 0)?;
        disk.write_waits(&first.key).then(|| Scoped::new(threads + more))
    }

    pub async fn write_object(
        self,
        io: Io<'_>,
        object: &Object,
        part: &Part,
        values: Cells<'_>,
    ) -> Result<()> {
        let change = Change::new(self.state, object, part, Edit::Write(values));
        let change = Change { lease: self.lease, ..change };
        change.carry_out(io, self.action(object, part), None).await
    }

    fn action(self, object: &Object, part: &Part) -> Action {
        decide(self.covers(object, part), self.lies(object), self.coordination)
    }

    fn covers(self, Object { spec, .. }: &Object, part: &Part) -> Covers {
        if !part.covers(&spec.visible) {
            Covers::Part
        } else if spec.visible == spec.shape {
            Covers::All
        } else if part.is_box() && !self.state.layout.is_bare_shard() {
            Covers::VisibleDroppingTail
        } else {
            Covers::Visible
        }
    }

    fn lies(self, object: &Object) -> Lies {
        match self.appended {
            Some((axis, before)) if object.spec.origin[axis] >= before => Lies::PastEnd,
            _ if self.state.is_unannounced => Lies::InUnfinishedCopy,
            _ => Lies::InArray,
        }
    }
}
