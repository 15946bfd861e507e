//! Runs several clients of the public API against one bucket, with all timing and all mishaps drawn
//! from a seed, and holds what happens to a plain model.
//!
//! `ZARRKIT_HISTORIES` says how many seeds to run. `ZARRKIT_SEED` replays one and prints its requests.

mod bucket;
mod cells;
mod client;
mod datasets;
mod link;
mod setup;
mod streams;
mod threads;
mod world;

use std::collections::BTreeMap;
use std::panic::catch_unwind;

use rayon::prelude::*;

use self::link::Fault;
pub(crate) use self::threads::system;
use self::world::{History, Kind, Tally};

fn setting(name: &str) -> Option<u64> {
    Some(std::env::var(name).ok()?.parse().expect("it must be a whole number"))
}

fn run(kind: Kind, seed: u64, fault: Option<Fault>, is_traced: bool) -> History {
    catch_unwind(|| world::run(kind, seed, fault, is_traced))
        .unwrap_or_else(|_| panic!("a plan has panicked; replay it with ZARRKIT_SEED={seed}"))
}

fn add(mut all: Tally, more: Tally) -> Tally {
    more.into_iter().for_each(|(name, count)| *all.entry(name).or_default() += count);
    all
}

/// Runs `quick_set` histories, which must have each of `events` among them.
fn assert_sound(kind: Kind, quick_set: u64, events: &[&str]) {
    if let Some(seed) = setting("ZARRKIT_SEED") {
        let history = run(kind, seed, None, true);
        println!("{}", history.trace.join("\n"));
        return assert_eq!(history.violation, None);
    }
    let count = setting("ZARRKIT_HISTORIES").unwrap_or(quick_set);
    let check = |seed| match run(kind, seed, None, false) {
        History { violation: Some(violation), .. } => {
            Err(format!("{violation}; replay it with ZARRKIT_SEED={seed}"))
        }
        History { tally, .. } => Ok(tally),
    };
    let all = (0..count).into_par_iter().map(check).try_reduce(BTreeMap::new, |a, b| Ok(add(a, b)));
    let tally = all.unwrap_or_else(|violation| panic!("{violation}"));
    println!("{count} histories: {tally:#?}");
    for event in [events, &["cancelled", "kill", "pause", "takeover"]].concat() {
        assert!(tally.contains_key(event), "no history has a {event}");
    }
    // An excuse that was needed often would hide a fault.
    let times = |event| tally.get(event).copied().unwrap_or(0);
    assert!(times("excused request") <= 1 + count / 100);
    assert!(times("excused marker") <= 1 + times("create") / 50);
}

#[test]
fn no_history_of_cells_breaks_its_model() {
    assert_sound(Kind::Cells, 400, &["append", "resize", "read", "write"]);
}

#[test]
fn no_history_of_streams_breaks_its_model() {
    assert_sound(Kind::Streams, 200, &["stream", "append", "takeover of a stream"]);
}

#[test]
fn no_history_of_datasets_breaks_its_model() {
    assert_sound(Kind::Datasets, 100, &["update", "create", "takeover of a group"]);
}

#[test]
fn a_seed_replays_its_history() {
    for kind in [Kind::Cells, Kind::Streams, Kind::Datasets] {
        for seed in 0..5 {
            let [first, second] = [(); 2].map(|()| run(kind, seed, None, true).trace);
            assert!(first == second, "{kind:?}, seed {seed}");
        }
    }
}

macro_rules! planted_faults {
    ($($test:ident: $fault:ident in $kind:ident,)*) => {$(
        #[test]
        fn $test() {
            let violation = |seed| run(Kind::$kind, seed, Some(Fault::$fault), false).violation;
            let caught = (0..5000).find_map(|seed| Some((seed, violation(seed)?)));
            println!("{}: {:?}", stringify!($test), caught.expect("the fault goes unnoticed"));
        }
    )*};
}

planted_faults! {
    a_dropped_condition_is_caught: DroppedCondition in Cells,
    an_early_commit_is_caught: EarlyCommit in Cells,
    an_early_commit_of_a_stream_is_caught: EarlyCommit in Streams,
    a_skipped_look_at_the_lease_is_caught: SkippedLook in Cells,
    a_skipped_look_at_the_groups_lease_is_caught: SkippedLookAtGroup in Datasets,
    a_skipped_fence_on_the_document_is_caught: UnfencedDocument in Cells,
    a_skipped_fence_on_absent_objects_is_caught: UnfencedAbsence in Cells,
    a_skipped_fence_on_a_groups_arrays_is_caught: UnfencedMembers in Datasets,
    a_lost_answer_that_is_taken_for_a_failure_is_caught: WrongVerdict in Cells,
    a_cache_that_ignores_versions_is_caught: StaleCache in Cells,
}
