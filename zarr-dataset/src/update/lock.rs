//! Lets one call at a time change a dataset, whichever dimensions it grows.
//!
//! In a bucket the lock is an object, and other readers warn of one that lies beside the variables.
//! So it lies in the folder of the first coordinate: `time`, or else the first by name. While there
//! is no coordinate, it is the group's own. A call also locks each coordinate that it may add and
//! that would then be the first, so it holds the dataset's lock wherever that moves.

use zarr_array::Group;
use zarr_array::raw::{self, names};

use super::{Job, Stored};
use crate::{Dataset, Error, Result, Variable};

const TIME: &str = "time";
/// The member name that stands for the group itself.
const ITSELF: &str = "";

enum Stop {
    Failed(Error),
    /// The call needs other locks than were guessed.
    WrongLocks,
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// `work` gets the group and its variables as they are under the lock, and the source's variables.
/// `described` has those for an empty group, if they are known.
pub(super) fn exclusively<T>(
    job: Job,
    group: &Group,
    described: Option<&Dataset>,
    mut work: impl FnMut(&Group, &Stored, Dataset) -> Result<T>,
) -> Result<T> {
    let mut needed = guess(group, described)?;
    let mut has_locked_itself = false;
    loop {
        let held = needed.clone();
        has_locked_itself |= held.iter().any(|member| member == ITSELF);
        let outcome = nested(group, &held, job.consolidate, &mut |group| {
            let stored = Stored::read(group)?;
            let known = described.filter(|_| stored.is_empty()).cloned();
            let given = known.map_or_else(|| job.given(&stored.dataset), Ok)?;
            needed = members(&stored.dataset, &given);
            if needed != held {
                return Err(Stop::WrongLocks);
            }
            Ok(work(group, &stored, given)?)
        });
        match outcome {
            Ok(result) => {
                if has_locked_itself {
                    // The update is stored, and a lease that stays only makes other readers warn.
                    let _ = remove_own_lease(group);
                }
                return Ok(result);
            }
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::WrongLocks) => {}
        }
    }
}

/// The members that a call most likely has to lock. It spares most calls a look at all variables.
fn guess(group: &Group, described: Option<&Dataset>) -> Result<Vec<String>> {
    let none = &Dataset::default();
    Ok(match described {
        Some(given) => members(none, given),
        None if group.array(TIME).is_ok_and(|it| Variable::new(TIME, it).is_index()) => {
            vec![TIME.into()]
        }
        None => members(&Stored::read(group)?.dataset, none),
    })
}

/// The members to lock, in an order that all calls share. The first is the dataset's lock afterwards.
fn members(stored: &Dataset, given: &Dataset) -> Vec<String> {
    let rank = |name: &&str| (*name == ITSELF, *name != TIME, name.to_string());
    let present = coordinates(stored).min_by_key(rank).unwrap_or(ITSELF);
    let mut members = Vec::from_iter(coordinates(given).filter(|it| rank(it) < rank(&present)));
    members.push(present);
    members.sort_by_key(rank);
    members.into_iter().map(String::from).collect()
}

fn coordinates(dataset: &Dataset) -> impl Iterator<Item = &str> {
    dataset.variables().iter().filter(|it| it.is_index()).map(Variable::name)
}

/// Consolidated metadata follows under the outermost lock.
fn nested<T>(
    group: &Group,
    members: &[String],
    consolidate: bool,
    work: &mut dyn FnMut(&Group) -> Result<T, Stop>,
) -> Result<T, Stop> {
    let [member, rest @ ..] = members else { return work(group) };
    group.exclusively(member, consolidate, |group| nested(group, rest, false, work))
}

/// Once there is a coordinate no call works under that lease, so even a late deletion is harmless.
fn remove_own_lease(group: &Group) -> Result<()> {
    let location = group.location();
    if location.store().as_lockable().is_none()
        && coordinates(&Stored::read(&Group::open(location)?)?.dataset).next().is_some()
    {
        raw::delete(location, &location.key(&format!("{}/{}", names::GROUP_LOCK, names::LEASE)))?;
    }
    Ok(())
}
