//! Decides how a write changes one stored object.
//!
//! An object at the array's edge has a *tail*: cells past the array's end. Another writer may have
//! appended into it, so a write that covers all that is visible still cannot simply replace it.

use crate::state::State;
use crate::{Error, Location, Result};

/// How much of the object the write covers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Covers {
    Part,
    /// All but the tail, which zarr-python would keep.
    Visible,
    /// All but the tail, which zarr-python would drop. It does so for slices on a plain chunk.
    VisibleDroppingTail,
    All,
}

/// Where the object lies.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Lies {
    /// Where readers and other writers can see it.
    InArray,
    /// Wholly past the end, during an append. What is there is left from a shrink or a crash.
    PastEnd,
    /// In a copy that nobody can open yet.
    InUnfinishedCopy,
}

/// How other writers' changes are kept.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Guard {
    /// The store has conditional writes.
    Conditions,
    /// It has none, and the user has said that nobody else writes.
    SingleWriter,
    Nothing,
}

impl Guard {
    pub fn of(location: &Location) -> Self {
        if location.store().capabilities().conditional_put {
            Self::Conditions
        } else if location.options().single_writer {
            Self::SingleWriter
        } else {
            Self::Nothing
        }
    }

    pub fn check_reshapable(state: &State) -> Result<()> {
        Self::check(&state.location, &state.location.key(state.document_name()))
    }

    /// Fails unless `key` can be changed without losing another writer's changes.
    pub fn check(location: &Location, key: &str) -> Result<()> {
        location.check_writable()?;
        if Self::of(location) == Self::Nothing {
            return Err(Error::UnsafeUpdate { key: key.to_owned() });
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Action {
    /// Store the new object. There is no old one to delete if it is empty.
    Create,
    /// Store or delete, whatever is there. Under a lease, on condition of its version.
    Replace,
    /// Replace it on condition of its version if its tail is unused, and otherwise merge.
    ReplaceIfTailUnused,
    /// Merge. If the old object is damaged and its tail is unused, replace it.
    MergeOrRepair,
    /// Read the old object, and store the changed one on condition of its version.
    Merge,
    /// It could lose another writer's changes.
    Refuse,
}

pub(super) fn decide(covers: Covers, lies: Lies, guard: Guard) -> Action {
    match (covers, lies, guard) {
        (_, Lies::PastEnd, _) => Action::Replace,
        (Covers::Part, _, Guard::Nothing) => Action::Refuse,
        (Covers::Part, ..) => Action::Merge,
        (_, Lies::InUnfinishedCopy, _) => Action::Create,
        (Covers::All, ..) | (.., Guard::SingleWriter | Guard::Nothing) => Action::Replace,
        (Covers::VisibleDroppingTail, ..) => Action::ReplaceIfTailUnused,
        (Covers::Visible, ..) => Action::MergeOrRepair,
    }
}

#[cfg(test)]
mod tests {
    use super::Action::*;
    use super::*;

    #[test]
    fn every_case_has_its_action() {
        // The columns are conditions, a single writer, and neither.
        let table = [
            (Lies::InArray, Covers::Part, [Merge, Merge, Refuse]),
            (Lies::InArray, Covers::Visible, [MergeOrRepair, Replace, Replace]),
            (Lies::InArray, Covers::VisibleDroppingTail, [ReplaceIfTailUnused, Replace, Replace]),
            (Lies::InArray, Covers::All, [Replace; 3]),
            (Lies::PastEnd, Covers::Part, [Replace; 3]),
            (Lies::PastEnd, Covers::Visible, [Replace; 3]),
            (Lies::PastEnd, Covers::VisibleDroppingTail, [Replace; 3]),
            (Lies::PastEnd, Covers::All, [Replace; 3]),
            (Lies::InUnfinishedCopy, Covers::Part, [Merge, Merge, Refuse]),
            (Lies::InUnfinishedCopy, Covers::Visible, [Create; 3]),
            (Lies::InUnfinishedCopy, Covers::VisibleDroppingTail, [Create; 3]),
            (Lies::InUnfinishedCopy, Covers::All, [Create; 3]),
        ];
        for (lies, covers, actions) in table {
            let guards = [Guard::Conditions, Guard::SingleWriter, Guard::Nothing];
            assert_eq!(
                guards.map(|guard| decide(covers, lies, guard)),
                actions,
                "{lies:?}, {covers:?}"
            );
        }
    }
}
