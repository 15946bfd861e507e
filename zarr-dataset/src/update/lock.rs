//! Lets one call at a time change a dataset, whichever dimensions it grows.
//!
//! In a bucket the lock is an object, and other readers warn of one that lies beside the variables.
//! So it lies in the folder of a coordinate: that of `time`, or else the first by name. A call that
//! adds a coordinate which comes before all stored ones holds both locks.

use zarr_array::Group;

use super::{Job, Stored};
use crate::{Dataset, Error, Result};

enum Stop {
    Failed(Error),
    /// The dataset has gained a coordinate since the locks were chosen.
    WrongLocks,
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// `work` gets the group and its variables as they are under the lock, and the source's variables.
pub(super) fn exclusively<T>(
    job: Job,
    group: &Group,
    mut work: impl FnMut(&Group, &Stored, Dataset) -> Result<T>,
) -> Result<T> {
    let seen = Stored::read(group)?.dataset;
    let mut needed = members(&seen, &job.given(&seen)?);
    loop {
        let held = needed.clone();
        let outcome = nested(group, &held, job.consolidate, &mut |group| {
            let stored = Stored::read(group)?;
            let given = job.given(&stored.dataset)?;
            needed = members(&stored.dataset, &given);
            if !needed.iter().all(|member| held.contains(member)) {
                return Err(Stop::WrongLocks);
            }
            Ok(work(group, &stored, given)?)
        });
        match outcome {
            Ok(result) => return Ok(result),
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::WrongLocks) => {}
        }
    }
}

/// The members to lock, in an order that all calls share. With no coordinate it is the group itself.
fn members(stored: &Dataset, given: &Dataset) -> Vec<String> {
    let first = |dataset: &Dataset| {
        let coordinates = dataset.variables().iter().filter(|variable| variable.is_index());
        coordinates.map(|it| (it.name() != "time", it.name().to_owned())).min()
    };
    match (first(stored), first(given)) {
        (Some(stored), Some(given)) if given < stored => vec![stored.1, given.1],
        (stored, given) => vec![stored.or(given).unwrap_or_default().1],
    }
}

fn nested<T>(
    group: &Group,
    members: &[String],
    consolidate: bool,
    work: &mut dyn FnMut(&Group) -> Result<T, Stop>,
) -> Result<T, Stop> {
    let [member, rest @ ..] = members else { return work(group) };
    group.exclusively(member, consolidate, |group| nested(group, rest, consolidate, work))
}
