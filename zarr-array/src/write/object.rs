//! Changes one stored object without losing anyone else's changes.

use std::sync::Arc;

use bytes::Bytes;
use zarr_grid::{ChunkSpec, Coordinates};
use zarr_index::Part;
use zarr_meta::OddPart;
use zarr_shard::{Cells, Draft, Outcome, Workers};
use zarr_store::{ByteRange, Condition, Fetched};

use crate::state::State;
use crate::{Error, Result, retry};

pub(crate) struct Writer<'a> {
    pub state: &'a Arc<State>,
    pub workers: &'a dyn Workers,
    /// In an append: the axis, and its length before.
    pub appended: Option<(usize, u64)>,
}

/// The stored object that is changed.
#[derive(Debug)]
pub(crate) struct Object {
    pub chunk: Coordinates,
    pub key: String,
    pub spec: ChunkSpec,
}

impl Object {
    pub fn at(state: &State, chunk: Coordinates) -> Self {
        Self { key: state.key(&chunk), spec: state.grid.chunk(&chunk), chunk }
    }
}

/// What a new object takes the place of.
#[derive(Clone, Copy)]
pub(super) enum Replaces<'a> {
    /// Whatever is there, since none of it matters.
    Anything,
    /// This object or this absence, and nothing that another writer has made of it since.
    Seen(Option<&'a Fetched>),
}

impl Writer<'_> {
    pub fn write_object(&self, object: &Object, part: &Part, values: Cells) -> Result<()> {
        let (location, Object { key, spec, .. }) = (&self.state.location, object);
        let (store, can_compare) =
            (location.store(), location.store().capabilities().conditional_put);
        let encode = |old: Option<Bytes>| {
            self.draft(object, old, |draft| draft.write(part, values, self.workers))
        };

        let covers_visible = part.covers(&spec.visible);
        let is_new = self.appended.is_some_and(|(axis, before)| spec.origin[axis] >= before);
        if is_new || (covers_visible && (spec.visible == spec.shape || !can_compare)) {
            return self.commit(object, encode(None)?, Replaces::Anything);
        }
        // What lies past the array's end in this object is its tail. zarr-python drops the tail
        // of a chunk that slices cover, and keeps all others.
        let drops_tail = covers_visible && part.is_box() && !self.state.layout.is_bare_shard();
        retry::on_conflict(location, || {
            if drops_tail {
                let head = store.get(key, ByteRange::NONE, None)?;
                if head.is_none() || self.tail_is_unused(object)? {
                    return self.commit_covering(object, encode(None)?, head.as_ref());
                }
            }
            let seen = self.state.fetch_whole(key)?;
            if !covers_visible {
                self.check_fill_is_not_needed(object, seen.as_ref())?;
            }
            let outcome = match encode(seen.as_ref().map(|seen| seen.bytes.clone())) {
                Err(Error::Chunk { cause, .. })
                    if covers_visible && cause.is_damage() && self.tail_is_unused(object)? =>
                {
                    encode(None)?
                }
                outcome => outcome?,
            };
            if covers_visible {
                return self.commit_covering(object, outcome, seen.as_ref());
            }
            self.commit(object, outcome, Replaces::Seen(seen.as_ref()))
        })
    }

    /// Under a fill value with no clear meaning, a partial write must not invent the other cells.
    fn check_fill_is_not_needed(&self, object: &Object, seen: Option<&Fetched>) -> Result<()> {
        if self.state.metadata.oddity(OddPart::FillValue).is_none() {
            return Ok(());
        }
        let Object { key, spec, .. } = object;
        self.state.check_decodes(key, seen.map(|seen| &seen.bytes[..]), &spec.shape, &spec.visible)
    }

    /// Makes the part's elements the fill value, if they are not already.
    pub fn clear_object(&self, object: &Object, part: &Part) -> Result<()> {
        let (location, key) = (&self.state.location, &object.key);
        retry::on_conflict(location, || {
            let Some(seen) = self.state.fetch_whole(key)? else {
                return Ok(());
            };
            let outcome = self
                .draft(object, Some(seen.bytes.clone()), |draft| draft.clear(part, self.workers))?;
            self.commit(object, outcome, Replaces::Seen(Some(&seen)))
        })
    }

    fn draft(
        &self,
        Object { key, spec, .. }: &Object,
        old: Option<Bytes>,
        change: impl FnOnce(&mut Draft) -> Result<(), zarr_shard::Error>,
    ) -> Result<Outcome> {
        let outcome = Draft::new(&self.state.layout, &spec.shape, old).and_then(|mut draft| {
            change(&mut draft)?;
            draft.finish()
        });
        outcome.map_err(|cause| Error::chunk(key, cause))
    }

    /// Whether no append has put data in the tail of an object that was looked at just before.
    /// One that had would still hold the lock, or would have changed the shape.
    fn tail_is_unused(&self, object: &Object) -> Result<bool> {
        let location = &self.state.location;
        Ok(!location.store().is_locked(&self.state.resize_lock())?
            && self.state.current()?.grid.chunk(&object.chunk).visible == object.spec.visible)
    }

    /// As `commit`, for a write that covers all that is visible. It deletes an empty object even
    /// where that cannot be conditional, since no other write to it could have survived.
    fn commit_covering(
        &self,
        object: &Object,
        outcome: Outcome,
        seen: Option<&Fetched>,
    ) -> Result<()> {
        let cannot_compare = !self.state.location.store().capabilities().conditional_delete;
        if matches!(outcome, Outcome::Empty)
            && seen.is_some()
            && cannot_compare
            && self.tail_is_unused(object)?
        {
            return self.commit(object, outcome, Replaces::Anything);
        }
        self.commit(object, outcome, Replaces::Seen(seen))
    }

    pub(super) fn commit(
        &self,
        object: &Object,
        outcome: Outcome,
        replaces: Replaces,
    ) -> Result<()> {
        let (location, store) = (&self.state.location, self.state.location.store());
        let Object { chunk, key, spec } = object;
        let condition = match (replaces, &outcome) {
            (_, Outcome::Unchanged) | (Replaces::Seen(None), Outcome::Empty) => return Ok(()),
            (Replaces::Anything, _) => Condition::Always,
            (Replaces::Seen(seen), _) => retry::unchanged(location, key, seen)?,
        };
        self.state.cache.forget(chunk);
        let pieces = match outcome {
            Outcome::Stored(pieces) => pieces,
            _ if matches!(condition, Condition::Always)
                || store.capabilities().conditional_delete =>
            {
                return Ok(store.delete(key, condition)?);
            }
            _ if location.options().single_writer => {
                return Ok(store.delete(key, Condition::Always)?);
            }
            // A plain deletion could remove what another writer has just stored.
            _ => {
                let empty = self.state.layout.encode_empty(&spec.shape);
                vec![empty.map_err(|cause| Error::chunk(key, cause))?]
            }
        };
        Ok(store.put(key, &super::slices(&pieces), condition)?)
    }
}
