//! What a lease's object holds.

use std::io;
use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{LeaseKind, Result};

/// The claims of so many earlier holders are kept apart, which bounds the object's size.
const CLAIMS_KEPT: usize = 64;

/// No two states of it have the same bytes, so its version never comes back.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    pub status: Status,
    /// The fencing token of the present holder, or of the last.
    pub token: u64,
    /// How often the object has been written.
    pub writes: u64,
    /// How long it must stay unchanged before a waiter takes it over.
    pub patience_ms: u64,
    /// The change of shape that is under way.
    pub claim: Option<Claim>,
    /// The claims of the holders that were taken over, oldest first.
    #[serde(rename = "ousted")]
    pub lost: Vec<Claim>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    #[default]
    Free,
    Held,
    /// Its holder has given up, and may still have requests under way.
    Abandoned,
}

/// What the holder of an array's lease sets out to do.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub token: u64,
    /// The array's [outline](crate::state::State::outline) once the change is made.
    pub outline: Vec<u64>,
    /// A box in the grid around all objects that it may write.
    pub objects: Vec<Range<u64>>,
    /// Whether it may also write those that are absent.
    pub adds_objects: bool,
    /// For a holder that was taken over: whether the document has its change.
    pub has_landed: bool,
}

impl Record {
    pub(super) fn parse(kind: LeaseKind, key: &str, text: &[u8]) -> Result<Self> {
        if kind == LeaseKind::Turn {
            let text = String::from_utf8_lossy(text);
            let mut numbers = text.split(' ').map(|word| word.parse().unwrap_or(0));
            let [patience_ms, token, writes] = [(); 3].map(|()| numbers.next().unwrap_or(0));
            // An empty object counts as released: the holder could not delete it.
            let status = if text.is_empty() { Status::Free } else { Status::Held };
            return Ok(Self { status, token, writes, patience_ms, ..Self::default() });
        }
        serde_json::from_slice(text).map_err(|cause| {
            let problem = format!("it is no lease ({cause}); remove it while nobody appends");
            zarr_store::Error::io("read", key, io::Error::other(problem)).into()
        })
    }

    /// The text of this record as the next state of its object.
    pub(super) fn next_text(mut self, kind: LeaseKind) -> Bytes {
        self.writes = self.writes.wrapping_add(1);
        match kind {
            LeaseKind::Turn => {
                format!("{} {} {}", self.patience_ms, self.token, self.writes).into()
            }
            _ => serde_json::to_vec(&self).expect("it has only numbers, lists and names").into(),
        }
    }

    pub(super) fn is_held_by(&self, token: u64) -> bool {
        self.status == Status::Held && self.token == token
    }

    /// Frees the lease of a holder that can no longer change the document, which has `outline`.
    pub fn note_takeover(&mut self, outline: &[u64]) {
        self.status = Status::Free;
        if let Some(claim) = self.claim.take() {
            self.lost.push(Claim { has_landed: claim.outline == outline, ..claim });
        }
        if self.lost.len() > CLAIMS_KEPT {
            // A newer claim grows to cover an older one of its kind, which so stays fenced.
            let is_alike =
                |&(a, b): &(usize, usize)| self.lost[a].adds_objects == self.lost[b].adds_objects;
            let (older, newer) = [(0, 1), (0, 2)].into_iter().find(is_alike).unwrap_or((1, 2));
            let covered = self.lost.remove(older).objects;
            for (range, other) in self.lost[newer - 1].objects.iter_mut().zip(covered) {
                *range = range.start.min(other.start)..range.end.max(other.end);
            }
        }
    }

    /// Whether an earlier holder's write could still replace the object at `chunk`. It must then
    /// get a new version before the shape exposes its cells, even if its values stay.
    pub fn must_fence(&self, chunk: &[u64], is_stored: bool) -> bool {
        let mut claims = self.lost.iter().filter(|claim| is_stored || claim.adds_objects);
        claims.any(|claim| claim.objects.iter().zip(chunk).all(|(range, at)| range.contains(at)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_stays_fenced_through_any_number_of_takeovers() {
        let mut record = Record::default();
        let adds = |nth: u64| nth.count_ones().is_multiple_of(2);
        for nth in 0..500 {
            let objects = vec![nth..nth + 1, 0..2];
            let (outline, adds_objects) = (vec![nth], adds(nth));
            record.claim =
                Some(Claim { token: nth, outline, objects, adds_objects, has_landed: false });
            record.note_takeover(&[0]);
            assert!((0..=nth).all(|at| record.must_fence(&[at, 1], !adds(at))));
            assert!(!record.must_fence(&[nth + 1, 1], true) && !record.must_fence(&[0, 2], true));
        }
        assert_eq!(record.lost.len(), CLAIMS_KEPT);
    }
}
