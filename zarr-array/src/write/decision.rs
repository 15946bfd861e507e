//! Decides how a write changes one stored object.
//!
//! An object at the array's edge has a *tail*: cells past the array's end. Another writer may have
//! appended into it, so a write that covers all that is visible still cannot simply replace it.

use crate::coordination::Coordination;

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

pub(super) fn decide(covers: Covers, lies: Lies, coordination: Coordination) -> Action {
    match (covers, lies, coordination) {
        (_, Lies::PastEnd, _) => Action::Replace,
        (Covers::Part, _, Coordination::Unprotected) => Action::Refuse,
        (Covers::Part, ..) => Action::Merge,
        (_, Lies::InUnfinishedCopy, _) => Action::Create,
        (Covers::All, ..) => Action::Replace,
        _ if !coordination.has_conditions() => Action::Replace,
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
            let single = Coordination::SingleWriter { has_conditions: false };
            let ways = [Coordination::Lease, single, Coordination::Unprotected];
            assert_eq!(ways.map(|way| decide(covers, lies, way)), actions, "{lies:?}, {covers:?}");
        }
    }
}
