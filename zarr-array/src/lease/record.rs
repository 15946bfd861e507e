//! What a lease's object holds.

use std::io;
use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Result;

/// So many claims of ousted holders are kept, which bounds the object's size.
const OUSTED_KEPT: usize = 64;

/// No two states of it have the same bytes, so its version never comes back.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub status: Status,
    /// That of the present holder, or of the last.
    pub token: u64,
    /// How often the object has been written.
    pub writes: u64,
    /// How long it must stay unchanged before a waiter takes it over.
    pub patience_ms: u64,
    /// The change that is under way. Whoever takes over keeps it until it is fenced.
    pub claim: Option<Claim>,
    /// The oldest first.
    pub ousted: Vec<Claim>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    #[default]
    Free,
    Held,
    /// Its holder has given up, and may still have requests under way.
    Abandoned,
}

/// What a holder sets out to do.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub token: u64,
    /// The array's [outline](crate::state::State::outline) once the change is made.
    pub outline: Vec<u64>,
    /// A box in the grid around all objects that it may write.
    pub objects: Vec<Range<u64>>,
    /// Whether it may also write those that are absent.
    pub adds_objects: bool,
    /// For an ousted holder: whether the document has its change.
    pub has_landed: bool,
}

impl Claim {
    pub(super) fn may_write(&self, chunk: &[u64], is_stored: bool) -> bool {
        let is_within = self.objects.iter().zip(chunk).all(|(range, at)| range.contains(at));
        is_within && (is_stored || self.adds_objects)
    }
}

impl Record {
    pub fn parse(key: &str, text: &[u8]) -> Result<Self> {
        serde_json::from_slice(text).map_err(|cause| {
            let problem = format!("it is no lease ({cause}); remove it while nobody appends");
            zarr_store::Error::io("read", key, io::Error::other(problem)).into()
        })
    }

    /// The text of this record as the next state of its object.
    pub fn next_text(mut self) -> Bytes {
        self.writes = self.writes.wrapping_add(1);
        serde_json::to_vec(&self).expect("it has only numbers, lists and names").into()
    }

    pub fn is_held_by(&self, token: u64) -> bool {
        self.status == Status::Held && self.token == token
    }

    pub fn release(&mut self) {
        self.status = Status::Free;
        self.claim = None;
    }

    /// Frees the lease of a holder that can no longer change the document, which has `outline`.
    pub fn release_ousted(&mut self, outline: &[u64]) {
        if let Some(claim) = self.claim.take() {
            self.ousted.push(Claim { has_landed: claim.outline == outline, ..claim });
        }
        self.ousted.drain(..self.ousted.len().saturating_sub(OUSTED_KEPT));
        self.release();
    }
}
