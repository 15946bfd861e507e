//! The ways in which the writers of one store keep out of each other's way.

use crate::{Error, Location, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Coordination {
    /// A folder or memory: a sole right is a lock, which ends with its process.
    Lock,
    /// A bucket: a sole right is a lease, whose holder may have to be fenced off.
    Lease,
    /// Icechunk: it has locks, and nobody else sees a change before the user commits it.
    Transaction,
    /// The user has said that nobody else writes, in a store with no locks or no conditions.
    SingleWriter { has_conditions: bool },
    /// There is no way, so objects can only be replaced whole.
    Unprotected,
}

impl Coordination {
    pub fn of(location: &Location) -> Self {
        let store = location.store().capabilities();
        let has_conditions = store.conditional_put;
        if store.is_transaction {
            Self::Transaction
        } else if has_conditions && location.has_locks() {
            Self::Lock
        } else if location.options().single_writer {
            Self::SingleWriter { has_conditions }
        } else if has_conditions {
            Self::Lease
        } else {
            Self::Unprotected
        }
    }

    /// The same, but fails unless `name` can be changed without losing another writer's changes.
    pub fn to_change(location: &Location, name: &str) -> Result<Self> {
        location.check_writable()?;
        match Self::of(location) {
            Self::Unprotected => Err(Error::UnsafeUpdate { key: location.key(name) }),
            coordination => Ok(coordination),
        }
    }

    pub fn has_conditions(self) -> bool {
        !matches!(self, Self::SingleWriter { has_conditions: false } | Self::Unprotected)
    }

    /// Whether others can see work that is half done. If so, data comes before the document that
    /// announces it, and a marker stands in meanwhile. If not, the store wants the document first.
    pub fn shows_unfinished_work(self) -> bool {
        self != Self::Transaction
    }
}
